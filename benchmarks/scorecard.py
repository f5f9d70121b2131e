"""`auto`'s losses and costs beside their references, in one run. Run it on an idle machine.

    OMP_NUM_THREADS=1 python benchmarks/scorecard.py [tables] [groups] [budget] [backtest] [jobs]

It reads the real tables under DRIFTWISE_DATA, and exits with 1 if a ratio is beyond its bound.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import grouped_drifts
import numpy as np
import pandas as pd
import real_tables
from printing import markdown
from scipy.stats import gmean
from shapes import SHAPES, table
from speed import jobs
from table_files import Split, splits_of
from timing import Ratio, measure_parts

from driftwise import EvolvingClassifier, EvolvingRegressor, backtest

SMALL_TABLE = 50_000
BUDGETS = (5, 20)
ORIGINS = 6
BACKTESTED = {"noaa_weather": "tables", "food_inspections": "records", "bike_sharing": "regression"}


def tables(_: Path) -> Iterator[Ratio]:
    results = real_tables.results(["tables", "records", "regression"])
    real_tables.report(results)
    loss, cpu, folder = results["÷ better peer"], results["÷ peers' CPU"], results["folder"]
    usual = loss[folder == "tables"].drop("gas_drift")
    yield Ratio("Log loss on `tables/` without `gas_drift`", "the better dated peer", gmean(usual), 0.9, "")
    yield Ratio("Log loss on `gas_drift`", "the better dated peer", loss["gas_drift"], 0.45, "")
    of_all = results["÷ best of all"].nlargest(3)
    yield Ratio("The worst table", "the best of those and AutoGluon", of_all.max(), 1.01, _listed(of_all))
    for name, own in (("classes", folder != "regression"), ("numbers", folder == "regression")):
        small = cpu[own & (results["rows"] < SMALL_TABLE)]
        detail = f"{len(small)} tables, from {small.min():.1f} to {small.max():.1f}"
        yield Ratio(f"CPU time under 50,000 rows, {name}", "both dated peers", gmean(small), 3, detail)
    for name in ("rain_australia", "hotel_bookings"):
        detail = f"{results.loc[name, 'CPU s a fit']:.1f} s"
        yield Ratio(f"CPU time on `{name}`", "both dated peers", cpu[name], 1, detail)


def groups(_: Path) -> Iterator[Ratio]:
    results = grouped_drifts.results()
    print(markdown(results, "drift", 3), end="\n\n")
    least, detail = results["recovered"].min(), f"the least of {len(results)} drifts"
    yield Ratio("Recovered where groups drift apart", "what it costs the peers", least, 0.75, detail, True)


def budget(_: Path) -> Iterator[Ratio]:
    ratios = {}
    for name, shape in SHAPES.items():
        for kind, of_numbers in ((EvolvingClassifier, False), (EvolvingRegressor, True)):
            X, y = shape(of_numbers)
            for seconds in BUDGETS:
                started = time.perf_counter()
                kind(time="period", period=1, horizon=2, time_budget=seconds).fit(X, y)
                what = f"{name} for {kind.__name__} in {seconds} s"
                ratios[what] = (time.perf_counter() - started) / seconds
    worst = pd.Series(ratios).nlargest(3)
    yield Ratio(
        f"The slowest of {len(ratios)} fits under a budget", "the budget", worst.max(), 1.2, _listed(worst)
    )


def backtests(_: Path) -> Iterator[Ratio]:
    ratios = pd.Series(
        {name: _backtest_cost(next(splits_of(name, folder))) for name, folder in BACKTESTED.items()}
    )
    yield Ratio(
        "CPU time of `backtest` with six origins", "separate fits", gmean(ratios), 0.6, _listed(ratios)
    )


def _backtest_cost(split: Split) -> float:
    """Over that of fitting each of its methods at each origin. Stops if their predictions differ."""
    reading = {name: split.setup[name] for name in ("time", "period", "horizon")}
    task = "regression" if split.of_numbers else "classification"
    started = time.process_time()
    result = backtest(split.frame, split.y, **reading, origins=ORIGINS, task=task)
    together, separate = time.process_time() - started, 0.0
    for (method, _), rows in result.predictions.groupby(["method", "origin"]):
        if method != result.baselines.once:
            at = replace(split, origin=split.period[rows["row"]].min() - 1)
            started = time.process_time()
            model = at.fitted(method)
            separate += time.process_time() - started
            alone = split.predicted(model, split.frame.iloc[rows["row"]])
            if not np.allclose(alone, rows["prediction"] if split.of_numbers else rows.filter(like="proba_")):
                sys.exit(f"The backtest's {method} differs from a separate fit at period {at.origin}.")
    return together / separate


def _listed(ratios: pd.Series) -> str:
    return ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for estimator in (EvolvingClassifier, EvolvingRegressor):  # a first fit imports much, which is start-up
        estimator(time="period").fit(*table(estimator is EvolvingRegressor, rows=2000))
    parts = {"tables": tables, "groups": groups, "budget": budget, "backtest": backtests, "jobs": jobs}
    sys.exit(measure_parts(parts, __doc__))
