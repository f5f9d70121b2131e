"""`auto`'s losses and costs beside their references, in one run. Run it on an idle machine.

    OMP_NUM_THREADS=1 python benchmarks/scorecard.py [PART ...]

The parts are tables, still, steady, domains, findings, groups, budget, backtest and jobs.
It reads the real tables under DRIFTWISE_DATA, and exits with 1 if a ratio is beyond its bound.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import false_findings
import few_domains
import grouped_drifts
import numpy as np
import pandas as pd
import real_tables
import without_drift
from printing import markdown
from scipy.stats import gmean
from shapes import SHAPES, table
from speed import jobs
from table_files import Split, splits_of
from timing import Ratio, measure_parts

from driftwise import EvolvingClassifier, EvolvingRegressor, backtest

SMALL_TABLE, LARGE_TABLE = 50_000, 100_000
BUDGETS = (5, 20)
ORIGINS = 6
BACKTESTED = {"noaa_weather": "tables", "food_inspections": "records", "bike_sharing": "regression"}


def tables(_: Path) -> Iterator[Ratio]:
    results = real_tables.results(["tables", "records", "regression"])
    real_tables.report(results)
    loss, cpu, folder = results["÷ better peer"], results["÷ peers' CPU"], results["folder"]
    peer, worst = "the better dated peer", loss.nlargest(3)
    yield Ratio("The worst table", peer, worst.max(), 1.01, _listed(worst))
    yield Ratio("Log loss on `gas_drift`", peer, loss["gas_drift"], 0.4, "")
    for what, own, bound in (
        ("Log loss on the rest of `tables/`", loss[folder == "tables"].drop("gas_drift"), 0.915),
        ("Log loss on `records/`", loss[folder == "records"], 0.912),
        ("RMSE on `regression/`", loss[folder == "regression"], 0.93),
    ):
        yield Ratio(what, peer, gmean(own), bound, f"median {own.median():.3f}, worst {own.max():.3f}")
    covered = results["coverage"].dropna()
    yield Ratio("Rows inside 90% intervals, mean", "all rows", covered.mean(), 0.88, "", True)
    yield Ratio("The same, least", "all rows", covered.min(), 0.84, _listed(covered.nsmallest(2)), True)
    for what, own, bound in (
        ("under 50,000 rows", cpu[results["rows"] < SMALL_TABLE], 4),
        ("over 100,000 rows", cpu[results["rows"] > LARGE_TABLE], 1.5),
    ):
        detail = f"{len(own)} tables, from {own.min():.1f} to {own.max():.1f}"
        yield Ratio(f"CPU time {what}", "both dated peers", gmean(own), bound, detail)


def still(_: Path) -> Iterator[Ratio]:
    ratios = without_drift.shuffled_ratios(["tables", "regression"])
    detail = f"geometric mean {gmean(ratios):.3f}; {_listed(ratios.nlargest(3))}"
    yield Ratio("The worst table with shuffled times", "the better dated peer", ratios.max(), 1.02, detail)


def steady(_: Path) -> Iterator[Ratio]:
    losses, changed = pd.Series(without_drift.short_past()), pd.Series(without_drift.changed_decisions())
    ratio = losses["auto"] / losses["linear"]
    yield Ratio("Log loss after five days of occupancy", "`linear`", ratio, 1.3, _listed(losses))
    ratio = changed["auto"] / changed["LightGBM"]
    yield Ratio("Declined loans that a new seed changes", "the careful peer", ratio, 1, _listed(changed))


def domains(_: Path) -> Iterator[Ratio]:
    results = few_domains.results()
    print(markdown(results, "set", 3), end="\n\n")
    yield Ratio("AUC on `few_domains/`", "1", results.loc["mean", "auto, AUC"], 0.82, "", True)


def findings(_: Path) -> Iterator[Ratio]:
    claimed = pd.DataFrame(false_findings.cases()).groupby("luck", sort=False)["claimed"].mean()
    yield Ratio("Tables with a false finding", "all that have none", claimed.mean(), 0.05, _listed(claimed))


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
    parts: dict[str, Callable[[Path], Iterator[Ratio]]] = {
        one.__name__: one for one in (tables, still, steady, domains, findings, groups, budget)
    }
    parts |= {"backtest": backtests, "jobs": jobs}
    sys.exit(measure_parts(parts, __doc__))
