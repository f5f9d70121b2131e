"""Small models of what a frozen model gets wrong on new rows. Each gives a change to its raw outputs."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.optimize import minimize_scalar

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.series.phases import CyclePhases, calendar_cycles
from driftwise.features.dense import DenseEncoder
from driftwise.features.transforms import KernelFeatures
from driftwise.methods.tabular.array_copy import ArrayCopy
from driftwise.methods.tabular.sparse_fit import Design, SparseFit
from driftwise.tasks import Task

# Penalties, as the rows that it takes to be half believed.
_OF_A_LEVEL, _OF_A_COLUMN, _OF_A_WORD = 2.0, 60.0, 4.0
_MOST_STRETCH = 0.7
_COLUMNS_FOR_A_SPLIT, _OUTPUTS_AS_COLUMNS, _MOST_OUTPUTS = 20, 8, 100


class Correction(Protocol):
    def suits(self, task: Task, data: Domains) -> bool: ...

    def fit(self, task: Task, data: Domains, raw: np.ndarray) -> Self:
        """`raw` (row, output) is what the model makes of the rows so far."""

    def change(self, task: Task, rows: Rows, raw: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class LevelChange:
    """A constant for each output. An older file's may be `moving`: a line in time, as far as `reach`."""

    moving: bool = False
    weights: np.ndarray | None = None
    middle: float = 0.0
    reach: float = 1.0

    def suits(self, task: Task, data: Domains) -> bool:
        return True

    def fit(self, task: Task, data: Domains, raw: np.ndarray) -> Self:
        design = Design((), np.ones((len(data), 1), np.float32))
        return replace(self, weights=_solved(task, data, raw, design, np.array([_OF_A_LEVEL])))

    def change(self, task: Task, rows: Rows, raw: np.ndarray) -> np.ndarray:
        assert self.weights is not None
        place = ((rows.time - self.middle) / self.reach).clip(-1, 1)
        return (place if self.moving else np.ones(len(rows)))[:, None] @ self.weights


@dataclass(frozen=True)
class Recalibration:
    """Stretches the raw outputs about their mean: a temperature for classes, and a gain for numbers."""

    centre: np.ndarray | None = None
    gain: float = 0.0

    def suits(self, task: Task, data: Domains) -> bool:
        return True

    def fit(self, task: Task, data: Domains, raw: np.ndarray) -> Self:
        centre = np.average(raw, axis=0, weights=data.weight)
        return type(self)(centre, best_step(task, data, raw, raw - centre, (-_MOST_STRETCH, _MOST_STRETCH)))

    def change(self, task: Task, rows: Rows, raw: np.ndarray) -> np.ndarray:
        return self.gain * (raw - self.centre)


@dataclass(frozen=True)
class LinearCorrection:
    """A linear model of the columns and the words. An older file's may be `curved`: one of a `kernel`."""

    curved: bool = False
    encoder: DenseEncoder | None = None
    kernel: KernelFeatures | None = None
    weights: np.ndarray | None = None

    def suits(self, task: Task, data: Domains) -> bool:
        return _has_a_table(data) or (len(data) >= 100 and bool(data.texts))

    def fit(self, task: Task, data: Domains, raw: np.ndarray) -> Self:
        data = data.without_constrained()
        ready = replace(self, encoder=DenseEncoder.fit(data, "log"))
        design = ready._design(data)
        widths = sum(words.width for words in design.texts), design.dense.shape[1]
        penalties = np.repeat([_OF_A_WORD, _OF_A_COLUMN], widths)
        return replace(ready, weights=_solved(task, data, raw, design, penalties))

    def change(self, task: Task, rows: Rows, raw: np.ndarray) -> np.ndarray:
        assert self.weights is not None
        return self._design(rows.without_constrained()).times(self.weights, np.float64)

    def _design(self, rows: Rows) -> Design:
        if self.kernel is not None:
            return Design((), self.kernel.apply(rows).x)
        assert self.encoder is not None
        return Design(tuple(words.compacted() for words in rows.texts), self.encoder.transform(rows.x))


@dataclass(frozen=True)
class ForestCorrection:
    """A few trees on the errors, from the columns, the calendar and the model's own outputs."""

    calendar: CyclePhases | None = None
    forest: ArrayCopy | None = None

    def suits(self, task: Task, data: Domains) -> bool:
        return _has_a_table(data) and task.n_outputs <= _MOST_OUTPUTS and not data.directions.any()

    def fit(self, task: Task, data: Domains, raw: np.ndarray) -> Self:
        from sklearn.ensemble import ExtraTreesRegressor

        ready = replace(self, calendar=CyclePhases(tuple(calendar_cycles(data, 2.0))))
        x, errors = ready._inputs(data, raw), -task.losses_and_gradients(task.targets(data), raw)[1]
        share = min(1.0, _COLUMNS_FOR_A_SPLIT / x.shape[1])
        trees = ExtraTreesRegressor(
            20, max_leaf_nodes=64, min_samples_leaf=10, max_features=share, random_state=0
        )
        trees.fit(x, errors.squeeze(), data.weight)
        return replace(ready, forest=ArrayCopy.read(trees, x[:5], task.n_outputs))

    def change(self, task: Task, rows: Rows, raw: np.ndarray) -> np.ndarray:
        assert self.forest is not None
        return self.forest.predict(self._inputs(rows, raw)) / task.damped_hessian(raw)

    def _inputs(self, rows: Rows, raw: np.ndarray) -> np.ndarray:
        assert self.calendar is not None
        x = np.hstack([self.calendar.apply(rows).x, raw[:, :_OUTPUTS_AS_COLUMNS].round(4).clip(-1e6, 1e6)])
        return np.nan_to_num(x, nan=-1.0).astype(np.float32)


def best_step(
    task: Task, data: Domains, raw: np.ndarray, change: np.ndarray, bounds: tuple[float, float]
) -> float:
    """The multiple of a change that has the least loss."""
    targets = task.targets(data)
    found = minimize_scalar(
        lambda step: task.losses_and_gradients(targets, raw + step * change)[0] @ data.weight,
        bounds=bounds,
        options={"xatol": 0.02},
    )
    return float(found.x)


def _has_a_table(data: Domains) -> bool:
    return len(data) >= 100 and any(column.role != "topic" for column in data.columns)


def _solved(task: Task, data: Domains, raw: np.ndarray, design: Design, penalties: np.ndarray) -> np.ndarray:
    problem = SparseFit(
        task=task,
        design=design,
        targets=task.targets(data),
        weight=data.weight.astype(np.float32),
        offset=raw.astype(np.float32),
        freedom=penalties**-0.5,
    )
    return problem.solve(task.typical_hessian, Context())
