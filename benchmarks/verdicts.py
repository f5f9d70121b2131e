"""How often the backtest claims a win, and how often its diagnosis names the right kind of drift.

    python benchmarks/verdicts.py [verdicts] [diagnosis] [--runs N] [--first-seed N]

It exits with 1 if equal methods win over 10% of their runs, or if strong steady drift wins under 90%.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.linear_model import LogisticRegression

from driftwise import DriftwiseWarning, RollingOrigin, backtest
from driftwise.backtesting.verdict import decide
from driftwise.data.domains import Domains
from driftwise.datasets.drifts import make_drift
from driftwise.drift.diagnosis import diagnose
from driftwise.methods import Context, make_method
from driftwise.methods.tabular.trees import RecentTrees, Trees
from driftwise.tasks.class_metrics import METRICS, row_losses

MOST_FALSE_WINS, FEWEST_TRUE_WINS = 0.10, 0.90
CHEAP_RUNS_FOR_ONE = 10


@dataclass(kw_only=True)
class TwinTrees(Trees):
    """The usual trees with another seed, so neither better nor worse."""

    def fit(self, data: Domains, context: Context) -> Self:
        return super().fit(data, replace(context, seed=context.seed + 1))


@dataclass(kw_only=True)
class TwinRecentTrees(TwinTrees, RecentTrees):
    """The same for recency-weighted trees."""


def wins(frame: pd.DataFrame, methods: list, seed: int) -> bool:
    result = backtest(
        frame.drop(columns="label"),
        frame["label"],
        time="period",
        horizon=2,
        methods=methods,
        random_state=seed,
    )
    if len(result.failures):
        raise RuntimeError(result.notes)
    return result.verdict.outcome == "switch"


def twins(kind: str, seed: int) -> bool:
    frame = make_drift(kind, n_periods=14, rows_per_period=80, seed=seed)
    return wins(frame, [TwinTrees(), TwinRecentTrees()], seed)


def steady(seed: int) -> bool:
    kind = ("shift", "turn", "classes")[seed % 3]
    frame = make_drift(kind, n_periods=20, rows_per_period=100, n_features=2, strength=1.5, seed=seed)
    return wins(frame, [make_method("transport", classifier="mixture", refine=False)], seed)


def sensors(lasting: float, horizon: int, seed: int) -> tuple[bool, bool]:
    """Whether the verdict, and a test over rows, find a winner among three models that are equal by symmetry.

    Each reads its own sensor, whose quality changes at random from period to period. One model stands in
    for the baselines, so the verdict gains no caution from picking the best of three.
    """
    rng = np.random.default_rng(seed)
    period = np.repeat(np.arange(16), 200)
    y = rng.integers(0, 2, len(period))
    shocks = signal.lfilter([np.sqrt(1 - lasting**2)], [1, -lasting], rng.normal(size=(36, 3)), axis=0)[20:]
    x = (2 * y[:, None] - 1) * (0.8 + 0.3 * shocks[period]) + rng.normal(size=(len(y), 3))
    names, scores, losses = ("trees", "first", "second"), [], []
    for fold in RollingOrigin(time=0, horizon=horizon).plan(period[:, None]).folds:
        models = [LogisticRegression().fit(x[fold.train][:, [at]], y[fold.train]) for at in range(3)]
        probas = [model.predict_proba(x[fold.test][:, [at]]) for at, model in enumerate(models)]
        losses.append([row_losses(y[fold.test], proba) for proba in probas])
        for tested in np.unique(period[fold.test]):
            rows = period[fold.test] == tested
            place = {"origin": fold.origin, "period": tested, "steps_ahead": tested - fold.origin}
            place |= {"n_rows": rows.sum(), "weight": rows.sum()}
            place |= dict.fromkeys(METRICS, np.nan)
            for name, loss in zip(names, losses[-1], strict=True):
                scores.append({"method": name} | place | {"log_loss": loss[rows].mean()})
    usual, *others = np.hstack(losses)
    by_rows = any(stats.ttest_rel(other, usual, alternative="less").pvalue < 0.025 / 2 for other in others)
    return decide(pd.DataFrame(scores), "log_loss", names[1:]).outcome == "switch", by_rows


def report_verdicts(seeds: range) -> bool:
    print("| truth | data | runs | claims a win | a test over rows would |\n|---|---|---|---|---|")
    equal = []
    for data, kind in (("no drift", "none"), ("random jumps", "jumps")):
        equal.append(np.mean([twins(kind, seed) for seed in seeds]))
        print(f"| equal: the usual trees, reseeded | {data} | {len(seeds)} | {equal[-1]:.0%} | |", flush=True)
    many = range(seeds.start, seeds.start + CHEAP_RUNS_FOR_ONE * len(seeds))
    for data, lasting, horizon in (
        ("a shock each period", 0.0, 1),
        ("shocks that last (correlation 0.5), overlapping windows", 0.5, 3),
    ):
        ours, by_rows = np.mean([sensors(lasting, horizon, seed) for seed in many], axis=0)
        equal.append(ours)
        print(f"| equal: one sensor each | {data} | {len(many)} | {ours:.0%} | {by_rows:.0%} |", flush=True)
    power = np.mean([steady(seed) for seed in seeds])
    print(f"| `transport` should win | strong steady drift | {len(seeds)} | {power:.0%} | |\n")
    return bool(max(equal) <= MOST_FALSE_WINS and power >= FEWEST_TRUE_WINS)


def drifting(kinds: tuple[str, ...], seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return make_drift(
        kinds[seed % len(kinds)],
        n_periods=int(rng.integers(10, 21)),
        rows_per_period=int(rng.choice([100, 200])),
        n_features=int(rng.choice([2, 6, 20])),
        n_classes=int(rng.choice([2, 3])),
        seed=seed,
    )


def turning_rule(seed: int) -> pd.DataFrame:
    frame = drifting(("none",), seed)
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(len(frame), frame.shape[1] - 2))
    angle = rng.uniform(0.05, 0.3) * frame["period"]
    frame.iloc[:, 1:-1] = x
    return frame.assign(label=1 * (x[:, 0] * np.cos(angle) + x[:, 1] * np.sin(angle) > 0))


def random_walk(seed: int) -> pd.DataFrame:
    frame = drifting(("none",), seed)
    steps = np.random.default_rng(seed).normal(size=(frame["period"].max() + 1, 2))
    frame[["x1", "x2"]] += steps.cumsum(axis=0)[frame["period"]]
    return frame


def report_diagnosis(seeds: range) -> None:
    cases: dict[str, Callable[[int], pd.DataFrame]] = {
        "steady drift": partial(drifting, ("shift", "turn", "ageing", "classes", "cycle")),
        "a rule that turns over still inputs": turning_rule,
        "random jumps": partial(drifting, ("jumps",)),
        "a random walk": random_walk,
        "no drift": partial(drifting, ("none",)),
    }
    print("| truth | steady | jumps | none | divergence before | after | λ |\n|---|---|---|---|---|---|---|")
    for truth, make in cases.items():
        found = [
            diagnose(Domains.from_arrays(rows[:, 1:-1], rows[:, -1], rows[:, 0]))
            for rows in (make(seed).to_numpy() for seed in seeds)
        ]
        kinds = Counter(one.kind for one in found)
        means = np.mean([(one.js_before, one.js_after, one.spread) for one in found], axis=0)
        cells = [truth, kinds["steady"], kinds["jumps"], kinds["none"], *(f"{mean:.3f}" for mean in means)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["verdicts", "diagnosis"])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000, help="thresholds were set on seeds below 100")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    warnings.simplefilter("ignore", DriftwiseWarning)
    held = report_verdicts(seeds) if "verdicts" in arguments.parts else True
    if "diagnosis" in arguments.parts:
        report_diagnosis(range(seeds.start, seeds.start + 2 * len(seeds)))
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
