"""`auto` on dated tables of numbers: RMSE against dated LightGBM, intervals, an ablation, and no drift.

    python benchmarks/regression_tables.py [TABLE ...] [--seed N] [--parts real,still,generated]

It reads `regression/tables.json` and the tables beside it, under DRIFTWISE_DATA. `still` shuffles each
table's times, so that nothing drifts, and `generated` scores each kind of generated drift.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from peers import careful_peer, default_peer
from printing import markdown
from table_files import Split, splits, table_path, table_setup, table_setups

from driftwise.datasets import REGRESSION_DRIFT_KINDS, make_regression_drift
from driftwise.drift.series.trajectories import Trajectories
from driftwise.drift.target import TargetModel, Varying
from driftwise.drift.target.detrending import Detrend
from driftwise.methods.auto import Auto
from driftwise.methods.ensemble import Ensemble, Pipeline

FOLDER = "regression"
TAILS = (0.05, 0.95)
PEERS = ["dated default", "dated careful"]


def interval_scores(split: Split, lower: np.ndarray, upper: np.ndarray) -> tuple[float, float]:
    """The coverage, and Winkler's score: the width, plus each miss over the share of its tail."""
    y = split.y[split.future]
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return float(np.mean(misses == 0)), float(np.mean(upper - lower + misses / TAILS[0]))


def measure(split: Split, seed: int) -> dict[str, float]:
    past, future = split.for_peers(), split.frame[split.future]
    peers = default_peer(past, seed), careful_peer(past, seed, split.calendar)
    result = {name: split.loss(split.predicted_by(peer)) for name, peer in zip(PEERS, peers, strict=True)}
    tails = [split.predicted_by(default_peer(past, seed, objective="quantile", alpha=tail)) for tail in TAILS]
    result["peer coverage"], result["peer score"] = interval_scores(split, *np.sort(tails, axis=0))
    started = time.process_time()
    model = split.fitted("auto", seed)
    result["CPU s"], result["auto"] = time.process_time() - started, split.loss(model.predict(future))
    result["coverage"], result["score"] = interval_scores(split, *model.predict_interval(future).T)
    assert isinstance(model.method_, Auto)
    rows = model.schema_.rows(future)
    for name, blend in ablated(model.method_.ensemble_).items():
        result[name] = (
            split.loss(model.model_.uncertainty.bounds.clip(blend.predict(rows))) if blend else np.nan
        )
    print(split.setup["target"], split.origin, result, *model.describe()["findings"], file=sys.stderr)
    return result


def ablated(blend: Ensemble) -> dict[str, Ensemble | None]:
    """The fitted blend, with less and less of its forecast."""

    def held(paths: Trajectories) -> Trajectories:
        return replace(paths, values=paths.values[np.arange(len(paths.time)).clip(max=len(paths.past) - 1)])

    def all_held(model: TargetModel) -> TargetModel:
        parts = {name: getattr(model, name) for name in ("entities", "effects")}
        still: Any = {
            name: [Varying(one.column, held(one.paths)) for one in part] for name, part in parts.items()
        }
        return replace(model, level=held(model.level), **still)

    def changed(member: Pipeline, change: Callable[[TargetModel], TargetModel]) -> Pipeline:
        steps = [
            replace(one, model=change(one.fitted)) if isinstance(one, Detrend) else one
            for one in member.transforms
        ]
        return replace(member, transforms=tuple(steps))

    blind = [
        at for at, one in enumerate(blend.members) if "level" not in one.label and one.label != "transport"
    ]
    return {
        "drift held at its newest value": replace(
            blend, members=tuple(changed(one, all_held) for one in blend.members)
        ),
        "only members with no model of drift": blend.only(blind) if blind else None,
    }


def report(results: pd.DataFrame, corner: str) -> None:
    best = results[PEERS].min(axis=1)
    shown = results[[*PEERS, "auto"]].map(lambda value: f"{value:,.0f}" if value > 1000 else f"{value:#.4g}")
    ratios = results[["auto", *results.columns[results.columns.get_loc("score") + 1 :]]].div(best, axis=0)
    intervals = results[["coverage", "peer coverage"]].assign(
        **{"score ÷ peer's": results["score"] / results["peer score"]}
    )
    intervals.loc["mean"] = intervals.mean()
    shown["÷ better peer"], shown["CPU s a fit"] = ratios["auto"], results["CPU s"].round().astype(int)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    for table in (shown, intervals, ratios):
        print(markdown(table, corner, 3), end="\n\n", flush=True)


def without_drift(split: Split, seed: int) -> dict[str, float]:
    """`auto`'s RMSE over that of each model that ignores time."""
    past, future = split.for_peers(dated=False), split.frame[split.future]
    blind = {"LightGBM": default_peer(past, seed), "careful LightGBM": careful_peer(past, seed)}
    losses = {name: split.loss(split.predicted_by(peer)) for name, peer in blind.items()}
    losses |= {name: split.loss(split.fitted(name, seed).predict(future)) for name in ("network", "linear")}
    ours = split.loss(split.fitted("auto", seed).predict(future))
    return {name: ours / loss for name, loss in losses.items()}


def generated(kind: str, seed: int) -> Split:
    setup = {"target": "target", "time": "period", "period": 1, "horizon": 3, "cutoffs": [20]}
    return next(splits(make_regression_drift(kind, seed=seed), setup, True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parts", default="real,still,generated")
    options = parser.parse_args()
    seed, tables = options.seed, {}
    for name in options.tables or table_setups(FOLDER):
        tables[name] = pd.read_csv(table_path(name, FOLDER)), table_setup(name, FOLDER)
    if "real" in options.parts:
        means = {
            name: pd.DataFrame(measure(one, seed) for one in splits(*table, True)).mean(skipna=False)
            for name, table in tables.items()
        }
        report(pd.DataFrame(means).T, "table")
    if "still" in options.parts:
        still = {"generated": generated("none", 2000 + seed)}
        for name, (frame, setup) in tables.items():
            times = frame[setup["time"]].sample(frac=1, random_state=seed).to_numpy()
            still[name] = next(splits(frame.assign(**{setup["time"]: times}), setup, True))
        ratios = pd.DataFrame({name: without_drift(split, seed) for name, split in still.items()}).T
        print(markdown(ratios, "auto ÷", 3), end="\n\n", flush=True)
    if "generated" in options.parts:
        kinds = enumerate(REGRESSION_DRIFT_KINDS, start=1000 + 100 * seed)
        report(pd.DataFrame({kind: measure(generated(kind, own), seed) for own, kind in kinds}).T, "drift")


if __name__ == "__main__":
    main()
