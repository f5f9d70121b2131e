"""Which task a target poses, when the user has not said."""

import warnings
from typing import Any

import numpy as np

from driftwise.errors import DriftwiseError, DriftwiseWarning, suggest
from driftwise.tasks.base import Task
from driftwise.tasks.classification import Classification
from driftwise.tasks.labels import are_continuous, as_numbers, read_labels
from driftwise.tasks.regression import Regression
from driftwise.wording import the_target

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression)}

_FEWEST_COUNTS = 5
_MOST_NUMBERED_CLASSES = 20
# The largest count is this many times rarer than the average one, where numbered classes are alike.
_THINNING = 4


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise DriftwiseError(f"There is no task {name!r}. {suggest(str(name), TASKS)}")
    return TASKS[name]


def guess_task(y: Any, weight: np.ndarray | None = None) -> type[Task]:
    """Classes, unless the target is numbers that a classifier would refuse as continuous."""
    values, index = read_labels(y)
    used = index[index >= 0 if weight is None else (index >= 0) & (weight > 0)]
    present, sizes = np.unique(used, return_counts=True)
    if len(present) > 1 and are_continuous(values[present], len(used)):
        return Regression
    if _look_like_counts(values[present], sizes):
        warnings.warn(
            f"{the_target(getattr(y, 'name', None))} looks like a count or an amount, but is taken as "
            f"{len(present):,} classes. To predict it as a number, give --task regression; to keep the "
            "classes, --task classification.",
            DriftwiseWarning,
            stacklevel=3,
        )
    return Classification


def _look_like_counts(classes: np.ndarray, sizes: np.ndarray) -> bool:
    if len(classes) < _FEWEST_COUNTS or (numbers := as_numbers(classes)) is None:
        return False
    largest = np.nan_to_num(numbers, nan=-np.inf).argmax()
    return len(classes) > _MOST_NUMBERED_CLASSES or bool(_THINNING * sizes[largest] < sizes.mean())
