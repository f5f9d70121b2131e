"""Acting on probabilities: a threshold for one class, or a set of classes. Both are chosen out of time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from driftwise.errors import DriftwiseError, DriftwiseWarning, require, suggest
from driftwise.plan.labelled_table import TargetEncoder
from driftwise.tasks import Task
from driftwise.tasks.class_metrics import decision_scores
from driftwise.tasks.probabilities import logistic_penalty
from driftwise.tasks.review import accuracies
from driftwise.validation.out_of_time import OutOfTime
from driftwise.wording import shown

_FEWEST_FLAGGED = 10
_POSITIVES_FOR_HALF_TRUST = 30
_EDGE = 1e-9


@dataclass(frozen=True)
class Goal:
    """What a threshold is chosen for. With none of these, it is one half.

    Attributes:
        cost: that of a false positive, and that of a false negative.
    """

    cost: tuple[float, ...] | None = None
    recall: float | None = None
    precision: float | None = None

    @classmethod
    def of(cls, cost: Any, recall: Any, precision: Any) -> Self:
        """From the user's values, which are checked. `cost` may be text, as in "1,5"."""
        if sum(value is not None for value in (cost, recall, precision)) > 1:
            raise DriftwiseError("A threshold serves one goal. Give one of --cost, --recall and --precision.")
        for name, share in (("recall", recall), ("precision", precision)):
            if share is not None and not (isinstance(share, Real) and 0 < float(share) <= 1):
                raise DriftwiseError(f"--{name} must lie between 0 and 1, as 0.8 does, not {share!r}.")
        return cls(
            None if cost is None else _costs(cost), recall and float(recall), precision and float(precision)
        )

    @property
    def given(self) -> bool:
        return self != Goal()

    def describe(self) -> str:
        if self.cost:
            return f"costs of {self.cost[0]:g} a false positive and {self.cost[1]:g} a false negative"
        return f"a recall of {self.recall:g}" if self.recall else f"a precision of {self.precision:g}"


@dataclass(frozen=True)
class Decision:
    """Predict the class `positive` wherever its probability reaches `threshold`, and nowhere else."""

    positive: int
    threshold: float
    goal: Goal

    def __post_init__(self) -> None:
        require(0 <= self.threshold <= 1 and self.positive >= 0, "the threshold")

    @classmethod
    def chosen(cls, positive: int, goal: Goal, tested: OutOfTime | None) -> Self:
        if not goal.given:
            return cls(positive, 0.5, goal)
        hit = np.zeros(0, bool) if tested is None else tested.y == positive
        even = goal.cost[0] / sum(goal.cost) if goal.cost else 0.5
        if tested is None or hit.all() or not hit.any():
            if not goal.cost:
                raise DriftwiseError(
                    f"A threshold for {goal.describe()} is chosen on the newest periods, and they are too "
                    "few, lack the positive class or are the first to have it. Give more data or a shorter "
                    "--period, or give --cost."
                )
            return cls(positive, even, goal)
        chance = tested.predictions[0, :, positive]
        choose = _for_costs if goal.cost else _for_recall if goal.recall else _for_precision
        return cls(positive, choose(chance, hit, tested.weight, goal.recall or goal.precision or even), goal)

    def at(self, threshold: Any) -> Self:
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise DriftwiseError(f"The threshold must lie between 0 and 1, as 0.2 does, not {threshold!r}.")
        return replace(self, threshold=float(threshold))

    def scores(self, task: Task, y: np.ndarray, proba: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        """Those that depend on the threshold."""
        flagged = decision_scores(y == self.positive, proba[:, self.positive], self.threshold, weight)
        return flagged | accuracies(task, y, self.decide(proba), weight)

    def decide(self, proba: np.ndarray) -> np.ndarray:
        """Each row's class. Below the threshold, that is the likeliest of the others."""
        others = np.where(np.arange(proba.shape[1]) == self.positive, -1, proba).argmax(axis=1)
        return np.where(proba[:, self.positive] >= self.threshold, self.positive, others)


def prediction_sets(proba: np.ndarray, coverage: float, tested: OutOfTime) -> np.ndarray:
    """(row, class): the likeliest class, and each other one that is as likely as out-of-time rows called for.

    This is split conformal prediction by least ambiguous sets (Sadinle, Lei and Wasserman, 2019).
    """
    [past] = tested.predictions
    given = np.where(past.argmax(axis=1) == tested.y, np.inf, past[np.arange(len(past)), tested.y])
    order = np.argsort(given, kind="stable")
    # The new row counts as one more, which may be the worst.
    missed = tested.weight[order].cumsum() / (tested.weight.sum() + tested.weight.mean())
    n_spared = int(np.searchsorted(missed, 1 - coverage, side="right"))
    least = given[order[n_spared - 1]] if n_spared else 0.0
    return (proba >= least) | (np.arange(proba.shape[1]) == proba.argmax(axis=1)[:, None])


def _costs(cost: Any) -> tuple[float, ...]:
    try:
        costs = tuple(map(float, cost.split(",") if isinstance(cost, str) else cost))
    except (TypeError, ValueError):
        costs = ()
    if len(costs) != 2 or not all(0 < one < np.inf for one in costs):
        raise DriftwiseError(
            "--cost takes two numbers above 0: that of a false positive and that of a false negative, as in "
            f"--cost 1,5. It was {cost!r}."
        )
    return costs


def _log_odds(chance: np.ndarray) -> np.ndarray:
    return logit(chance.clip(_EDGE, 1 - _EDGE))


def _frequency_curve(chance: np.ndarray, hit: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of the observed log odds in the predicted ones (Platt, 1999)."""
    curve = LogisticRegression(**logistic_penalty(0.01)).fit(
        _log_odds(chance)[:, None], hit, weight / weight.mean()
    )
    return curve.coef_.item(), curve.intercept_.item()


def _for_costs(chance: np.ndarray, hit: np.ndarray, weight: np.ndarray, even: float) -> float:
    """Where the observed frequency is `even`, by a smooth curve: the cheapest cut itself is mostly noise."""
    slope, intercept = _frequency_curve(chance, hit, weight)
    if slope <= 0:
        return even
    observed = (logit(even) - intercept) / slope
    rarer = min(hit.sum(), (~hit).sum())
    trust = rarer / (rarer + _POSITIVES_FOR_HALF_TRUST)
    return float(expit(trust * observed + (1 - trust) * logit(even)))


def _for_recall(chance: np.ndarray, hit: np.ndarray, weight: np.ndarray, wanted: float) -> float:
    order = np.argsort(-chance[hit], kind="stable")
    found = weight[hit][order].cumsum() / (weight[hit].sum() + weight[hit].mean())
    return float(chance[hit][order[min(int(np.searchsorted(found, wanted)), len(order) - 1)]])


def _for_precision(chance: np.ndarray, hit: np.ndarray, weight: np.ndarray, wanted: float) -> float:
    """The lowest threshold that had it. Half of each row's outcome is taken from a smooth curve."""
    slope, intercept = _frequency_curve(chance, hit, weight)
    smoothed = (hit + expit(slope * _log_odds(chance) + intercept)) / 2
    cuts, place = np.unique(-chance, return_inverse=True)
    flagged, right, n_rows = (np.bincount(place, each).cumsum() for each in (weight, weight * smoothed, None))
    precision = np.where(n_rows >= min(_FEWEST_FLAGGED, hit.sum()), right / flagged, 0)
    if precision.max() < wanted:
        warnings.warn(
            f"No threshold had a precision of {wanted:g} on the newest periods. The one chosen had the best, "
            f"{precision.max():.2f}.",
            DriftwiseWarning,
            stacklevel=2,
        )
    return float(-cuts[np.flatnonzero(precision >= min(wanted, precision.max()))[-1]])


def affirmative_class(classes: np.ndarray) -> int | None:
    """Of two classes that say no and yes, the one that says yes."""
    words = [str(label).strip().lower().removesuffix(".0") for label in classes]
    pairs = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"))
    return next((words.index(yes) for no, yes in pairs if sorted(words) == [no, yes]), None)


def flagged_class(classes: np.ndarray, positive: int | None, y: np.ndarray) -> int | None:
    """The positive class, if there is one. Otherwise, of two, the one that says yes, or else the rarer."""
    if positive is not None or len(classes) != 2:
        return positive
    return int(np.mean(y) <= 0.5) if (usual := affirmative_class(classes)) is None else usual


def positive_class(target: TargetEncoder, named: Any, class_rows: Sequence[int]) -> int:
    """The class that was named, or else the rarer of two."""
    if named is not None:
        return class_index(target, named)
    if len(class_rows) > 2:
        raise DriftwiseError(
            f"A threshold is for one class, and there are {len(class_rows)}. Name it with --positive at fit."
        )
    return int(class_rows[1] <= class_rows[0])


def class_index(target: TargetEncoder, label: Any) -> int:
    codes, known = target.encode_new(np.array([label], object))
    if not known[0]:
        classes = [str(one) for one in target.classes]
        raise DriftwiseError(f"There is no class {shown(label)}. {suggest(str(label), classes)}")
    return int(codes[0])
