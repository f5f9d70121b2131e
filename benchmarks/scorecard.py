"""`auto`'s losses and costs beside their references, in one run. Run it on an idle machine.

    OMP_NUM_THREADS=1 python benchmarks/scorecard.py [PART ...] [--store FOLDER]

The parts are tables, corpus, longer, still, steady, domains, findings, groups, budget, backtest and jobs.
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
from corpus import ORDINARY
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
PREPARED, LONG_BUDGET = ["tables", "records", "regression"], 300
BACKTESTED = {"noaa_weather": "tables", "food_inspections": "records", "bike_sharing": "regression"}


def tables(store: Path) -> Iterator[Ratio]:
    results = real_tables.results(PREPARED, store)
    real_tables.report(results)
    loss, cpu, folder = results["÷ better peer"], results["÷ peers' CPU"], results["folder"]
    peer, worst = "the better dated peer", loss.nlargest(3)
    yield Ratio("The worst table", peer, worst.max(), 1.03, _listed(worst))
    yield Ratio("Log loss on `gas_drift`", peer, loss["gas_drift"], 0.4, "")
    for what, own, bound in (
        ("Log loss on the rest of `tables/`", loss[folder == "tables"].drop("gas_drift"), 0.945),
        ("Log loss on `records/`", loss[folder == "records"], 0.92),
        ("RMSE on `regression/`", loss[folder == "regression"], 0.94),
    ):
        yield Ratio(what, peer, gmean(own), bound, f"median {own.median():.3f}, worst {own.max():.3f}")
    covered = results["coverage"].dropna()
    yield Ratio("Rows inside 90% intervals, mean", "all rows", covered.mean(), 0.86, "", True)
    yield Ratio("The same, least", "all rows", covered.min(), 0.7, _listed(covered.nsmallest(2)), True)
    for what, own, bound in (
        ("under 50,000 rows", cpu[results["rows"] < SMALL_TABLE], 3),
        ("over 100,000 rows", cpu[results["rows"] > LARGE_TABLE], 1.7),
    ):
        detail = f"{len(own)} tables, from {own.min():.1f} to {own.max():.1f}"
        yield Ratio(f"CPU time {what}", "both dated peers", gmean(own), bound, detail)


def corpus(store: Path) -> Iterator[Ratio]:
    every, peer = real_tables.results([*PREPARED, ORDINARY], store), "the better dated peer"
    for aside, results in every.groupby("set aside"):
        which = f"{len(results)} tables that {'were set aside' if aside else 'were in view'}"
        loss, covered = results["÷ better peer"], results["coverage"].dropna()
        yield Ratio(
            f"The median of the {which}", peer, loss.median(), 0.93, f"geometric mean {gmean(loss):.3f}"
        )
        yield Ratio("The worst of them", peer, loss.max(), 2.8, _listed(loss.nlargest(4)))
        yield Ratio("Those under 1.02", "all", (loss < 1.02).mean(), 0.82, "", True)
        detail = f"{(covered < 0.85).sum()} cover less and {(covered > 0.95).sum()} more, of {len(covered)}"
        yield Ratio(
            "Those whose 90% intervals cover 85% to 95%",
            "all of numbers",
            covered.between(0.85, 0.95).mean(),
            0.45,
            detail,
            True,
        )


def longer(store: Path) -> Iterator[Ratio]:
    usual = real_tables.results(PREPARED, store)
    usual = usual[usual["set aside"] & (usual["series"] == 0)]
    bought = real_tables.results(list(usual.index), store, time_budget=LONG_BUDGET)
    loss, cpu = (bought[name] / usual[name] for name in ("auto", "CPU s a fit"))
    detail = f"{gmean(cpu):.1f} times the CPU time; {_listed(loss)}"
    yield Ratio(f"Loss with a budget of {LONG_BUDGET} seconds", "no budget", gmean(loss), 0.99, detail)


def still(_: Path) -> Iterator[Ratio]:
    ratios = without_drift.shuffled_ratios(["tables", "regression"])
    detail = f"geometric mean {gmean(ratios):.3f}; {_listed(ratios.nlargest(3))}"
    yield Ratio("The worst table with shuffled times", "the better dated peer", ratios.max(), 1.13, detail)


def steady(_: Path) -> Iterator[Ratio]:
    losses, changed = pd.Series(without_drift.short_past()), pd.Series(without_drift.changed_decisions())
    ratio = losses["auto"] / losses["linear"]
    yield Ratio("Log loss after five days of occupancy", "`linear`", ratio, 2, _listed(losses))
    ratio = changed["auto"] / changed["LightGBM"]
    yield Ratio("Declined loans that a new seed changes", "the careful peer", ratio, 0.7, _listed(changed))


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
        "CPU time of `backtest` with six origins", "separate fits", gmean(ratios), 0.95, _listed(ratios)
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
        one.__name__: one
        for one in (tables, corpus, longer, still, steady, domains, findings, groups, budget)
    }
    parts |= {"backtest": backtests, "jobs": jobs}
    sys.exit(measure_parts(parts, __doc__))
