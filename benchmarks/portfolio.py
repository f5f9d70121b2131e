"""Chooses `auto`'s candidates from stored predictions, and says what each part is worth.

    OMP_NUM_THREADS=1 python benchmarks/portfolio.py [--jobs 2] [--store FOLDER]

It first fills the store, or goes on filling it. Candidates are then added one at a time, each the one that
most improves the blend for its cost, as in TabRepo (Salinas and Erickson, 2024). Changes are in percent of
the loss of today's usual candidates, with the drift models that each table calls for.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from corpus import GENERATED, Entry, entries, unless_refused
from joblib import Parallel, delayed
from prediction_store import Predicted, Problem, filled
from printing import markdown

from driftwise.methods.auto.fitting import CANDIDATES
from driftwise.tasks import Classification, task_of
from driftwise.validation.out_of_time import OutOfTime

Rule = Callable[[OutOfTime, np.ndarray], np.ndarray]
RULES: dict[str, Rule] = {
    "equal weights": lambda tested, prior: np.full(len(prior), 1 / len(prior)),
    "the fold's best weights": lambda tested, prior: tested.best_weights(),
    "the fold's best candidate alone": lambda tested, prior: np.eye(len(prior))[tested.losses().argmin()],
}
# A change counts less and less past this many percent, so that no one table decides.
_LARGE_CHANGE = 5.0
_WORTH_OF_A_SECOND = 0.3
_LENGTH, _GROUPS, _ROWS_OF_A_SURE_FUTURE = 8, 3, 2000


@dataclass(frozen=True)
class Case:
    """One cutoff. Of classes it keeps only the chance of the true one, which is all that a loss needs."""

    entry: Entry
    predicted: pd.DataFrame
    drifting: dict[str, float]
    fold: OutOfTime
    future: OutOfTime

    @classmethod
    def of(cls, entry: Entry, problem: Problem, predicted: dict[str, Predicted]) -> Self:
        def record(
            given: list[np.ndarray], y: np.ndarray, weight: np.ndarray, period: np.ndarray
        ) -> OutOfTime:
            task, predictions = task_of(problem.data), np.array(given, np.float64)
            if problem.data.classes:
                true = predictions[:, np.arange(len(y)), y]
                task, predictions, y = Classification(2), np.stack([true, 1 - true], axis=-1), 0 * y
            return OutOfTime(task, predictions, y, weight, period, 0 * period)

        newest, each = problem.newest, predicted.values()
        fold = record([one.fold for one in each], newest.y, newest.weight, newest.period)
        sized = [one.future * problem.size[:, None] for one in each]
        future = record(sized, problem.y, np.ones(len(problem.y)), problem.future.period)
        seconds = pd.DataFrame([one[2:] for one in each], list(predicted), ["fold", "refit"])
        return cls(entry, seconds, {one.label: one.prior for one in problem.drifting}, fold, future)

    def outcome(
        self, labels: Sequence[str], rule: Rule = OutOfTime.weights, drift: bool = True
    ) -> tuple[float, float]:
        """The logarithm of the blend's loss in the future, and its seconds."""
        priors = dict.fromkeys(labels, 1.0) | (self.drifting if drift else {})
        chosen, future = self.predicted.index.get_indexer(pd.Index(priors)), self.future
        weights = rule(self.fold.of_candidates(chosen), np.array([*priors.values()]))
        loss = future.task.loss(future.y, np.tensordot(weights, future.predictions[chosen], 1))
        fold, refit = self.predicted.to_numpy()[chosen].T
        return float(np.log(loss + future.task.negligible_loss)), float(fold.sum() + refit @ (weights > 0))


class Judge:
    """Compares blends with the usual one on some cases. A future of more rows is surer, and counts more."""

    def __init__(self, cases: list[Case]) -> None:
        self.cases, self.usual = (
            cases,
            [one.label for one in CANDIDATES[cases[0].fold.task.name].FOR_TABLES[0]],
        )
        self.weight = np.sqrt([min(len(one.future.y), _ROWS_OF_A_SURE_FUTURE) for one in cases])
        self.reference = np.array([one.outcome(self.usual)[0] for one in cases])

    def __call__(
        self, labels: Sequence[str], rule: Rule = OutOfTime.weights, drift: bool = True
    ) -> dict[str, float]:
        losses, seconds = np.array([one.outcome(labels, rule, drift) for one in self.cases]).T
        change = _LARGE_CHANGE * np.arcsinh(100 * (losses - self.reference) / _LARGE_CHANGE)
        return {"change": float(np.average(change, weights=self.weight)), "CPU s": float(seconds.mean())}

    def chosen(self, length: int) -> dict[str, dict[str, float]]:
        field = [one for one in self.cases[0].predicted.index if one not in self.cases[0].drifting]
        found: dict[str, dict[str, float]] = {}
        for _ in range(length):
            tried = {label: self([*found, label]) for label in field if label not in found}
            best = min(tried, key=lambda one: tried[one]["change"] + _WORTH_OF_A_SECOND * tried[one]["CPU s"])
            found[best] = tried[best]
        return found


def left_out_change(cases: list[Case]) -> float:
    """That of lists of the usual length, each on tables that did not choose it."""
    names, changes = sorted({one.entry.name for one in cases}), []
    for group in (names[at::_GROUPS] for at in range(_GROUPS)):
        choosing, judging = (
            Judge([one for one in cases if (one.entry.name in group) == own]) for own in (False, True)
        )
        changes.append(judging(list(choosing.chosen(len(choosing.usual))))["change"])
    return float(np.mean(changes))


def worth(cases: list[Case]) -> pd.Series:
    judge = Judge(cases)
    found = {f"without {label}": judge([one for one in judge.usual if one != label]) for label in judge.usual}
    found["without drift models"] = judge(judge.usual, drift=False)
    return pd.DataFrame(found | {name: judge(judge.usual, rule) for name, rule in RULES.items()}).loc[
        "change"
    ]


def cases_of(entry: Entry, store: Path) -> list[Case]:
    return [Case.of(entry, *one) for one in filled(entry, store)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--store", type=Path, default=Path("driftwise-predictions"))
    options = parser.parse_args()
    work = partial(unless_refused, partial(cases_of, store=options.store))
    every = [case for own in Parallel(options.jobs)(map(delayed(work), entries())) for case in own]
    for task in CANDIDATES:
        cases = [one for one in every if one.fold.task.name == task]
        choosing = [one for one in cases if not one.entry.set_aside]
        print(markdown(pd.DataFrame(Judge(choosing).chosen(_LENGTH)).T, f"{task}: added", 2), end="\n\n")
        print(f"On tables that did not choose it, such a list changes by {left_out_change(choosing):.2f}.\n")
        real = [one for one in cases if one.entry.source != GENERATED]
        groups = {
            "chose": [one for one in real if not one.entry.set_aside],
            "set aside": [one for one in real if one.entry.set_aside],
            "generated": [one for one in cases if one.entry.source == GENERATED],
        }
        parts = {f"{name} ({len({one.entry for one in own})})": worth(own) for name, own in groups.items()}
        print(markdown(pd.DataFrame(parts), task, 2), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
