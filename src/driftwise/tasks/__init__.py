"""All that differs between classes and numbers, and which of them a target is."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from driftwise.data.domains import Domains
from driftwise.data.parsing.cells import CODE, as_text, matches
from driftwise.data.table import as_arrow
from driftwise.errors import DriftwiseError, suggest
from driftwise.plan.names import target_kind
from driftwise.tasks.base import Metric, Task
from driftwise.tasks.class_metrics import DECISION_METRICS, RANKING_METRICS
from driftwise.tasks.classification import Classification
from driftwise.tasks.labels import are_continuous, as_numbers, read_labels
from driftwise.tasks.regression import SERIES_METRICS, Regression
from driftwise.wording import the_target

__all__ = ["METRICS", "Classification", "Metric", "Regression", "Task", "task_of"]

METRICS: dict[str, Metric] = (
    Classification.metrics | RANKING_METRICS | DECISION_METRICS | Regression.metrics | SERIES_METRICS
)
"""The metrics of every task, by the names under which results hold them."""
TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}

_FEWEST_COUNTS = 4
_MOST_NUMBERED_CLASSES = 20
# The largest count is this many times rarer than the average one, where numbered classes are alike.
_THINNING = 4


def task_of(data: Domains) -> Task:
    """The task that these rows pose. Nothing else asks what kind of target they have."""
    return Classification(data.n_classes) if data.classes else Regression.of(data)


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise DriftwiseError(f"There is no task {name!r}. {suggest(str(name), TASKS)}")
    return TASKS[name]


def guess_task(y: Any, weight: np.ndarray | None = None, missing: Collection[str] = ()) -> type[Task]:
    """Numbers if the target is continuous or a count, or else classes. What may be either is refused."""
    values, index = read_labels(y, missing)
    used = index[index >= 0 if weight is None else (index >= 0) & (weight > 0)]
    present, sizes = np.unique(used, return_counts=True)
    if len(present) > 1 and are_continuous(values[present], len(used)):
        return Regression
    name = getattr(y, "name", None)
    if len(present) < 3 or (numbers := as_numbers(values[present])) is None:
        return Classification
    if matches(as_text(as_arrow(values[present])), CODE).any():
        return Classification
    order = np.argsort(np.nan_to_num(numbers, nan=-np.inf))
    sizes, steps = sizes[order], np.diff(numbers[order])
    thins_out = _THINNING * sizes[-1] < sizes.mean()
    long_tail = thins_out and len(sizes) > 2 * _FEWEST_COUNTS and steps[-3:].min() > 2 * steps[:3].max()
    seldom_twice = len(sizes) > max(2 * _FEWEST_COUNTS, sizes.sum() / 2)
    many = len(sizes) > _MOST_NUMBERED_CLASSES or (thins_out and len(sizes) > _FEWEST_COUNTS)
    peaked, called = (
        thins_out and len(sizes) >= _FEWEST_COUNTS and _has_one_peak(sizes),
        target_kind(str(name)),
    )
    # A name that speaks against the cells is a reason to ask.
    if seldom_twice or long_tail or peaked or (many and _thins_toward_the_ends(sizes)):
        if called != "classes":
            return Regression
    elif many and called:
        return Classification if called == "classes" else Regression
    elif not many and called != "counts":
        return Classification
    raise DriftwiseError(
        f"{the_target(name)} has {len(sizes):,} different numbers, which may be amounts or may name "
        "classes. Say which, with --task regression or --task classification."
    )


def _has_one_peak(sizes: np.ndarray) -> bool:
    """Whether the rows thin out both ways from one value, but for chance and for a heap of zeros."""
    roots = np.sqrt(sizes[1:])  # the root of a count varies by a half
    peak = int(roots.argmax())
    sides = roots[peak:], roots[peak::-1]
    return all((side - np.minimum.accumulate(side) < 2.5 + 0.1 * side).all() for side in sides)


def _thins_toward_the_ends(sizes: np.ndarray) -> bool:
    """Whether values get rarer away from the median.

    How rare a class is has nothing to do with its number.
    """
    away = abs(np.arange(len(sizes)) - sizes.cumsum().searchsorted(sizes.sum() / 2))
    rare_top = 3 * np.median(sizes[-max(3, len(sizes) // 10) :]) <= np.median(sizes.repeat(sizes))
    return bool(rare_top and spearmanr(sizes, away).statistic * len(sizes) ** 0.5 < -2.5)
