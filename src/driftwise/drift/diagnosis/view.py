"""The classes on a plane: where they have been, and where they are forecast to go."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.drift.diagnosis.fitted_drift import FittedDrift
from driftwise.drift.diagnosis.timeline import Timeline
from driftwise.drift.moments import group_means
from driftwise.drift.series import Curve, Level

_POINTS = 300
_MOST_CLASSES = 6
_POINTS_ALONG_FORECAST = 12


@dataclass(frozen=True)
class ClassPaths:
    """The commonest classes' centres over time, in two dimensions.

    Attributes:
        axes: what runs across and what runs up; None for the two directions in which the centres differ most.
        centres: (class, block, 2), NaN where a class is absent.
        forecast: (class, point, 2), from the last block to the horizon.
        newest: for each class, (row, 2) places of some rows of the last block.
    """

    classes: tuple[str, ...]
    axes: tuple[str, str] | None
    centres: np.ndarray
    forecast: np.ndarray
    newest: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, line: Timeline, fitted: FittedDrift | None, horizon: int) -> Self:
        """With no `fitted` to follow, the forecast is a smoothed level."""
        places, axes = _plane(line)
        last = line.block == len(line) - 1
        ahead = line.data.time[last].mean() + np.linspace(0, max(line.width, horizon), _POINTS_ALONG_FORECAST)
        paths, first_rows = line.class_paths(places), np.unique(line.y, return_index=True)[1]
        shown = np.argsort(line.data.y[first_rows[:_MOST_CLASSES]])
        fits = [
            Curve.fit(paths[k], 2, fitted.rates) if fitted else Level.fit(paths[k], -np.inf) for k in shown
        ]
        own = [np.where((line.y == k)[:, None], places, np.nan) for k in shown]
        return cls(
            classes=tuple(line.data.classes[label] for label in line.data.y[first_rows[shown]]),
            axes=axes,
            centres=np.array([group_means(values, line.block, line.data.weight) for values in own]),
            forecast=np.array([fit.at(ahead) for fit in fits]),
            newest=tuple(places[last][:_POINTS][line.y[last][:_POINTS] == k] for k in shown),
        )


def _plane(line: Timeline) -> tuple[np.ndarray, tuple[str, str] | None]:
    columns = line.data.columns
    if len(columns) == 2 and not any(column.categorical for column in columns):
        return line.data.x.astype(np.float64), (columns[0].name, columns[1].name)
    if line.z.shape[1] == 1:
        name = f"{columns[0].name}, standardized" if columns else "nothing"
        return np.column_stack([line.data.period, line.z]), ("time, in periods", name)
    cell = line.block * line.n_classes + line.y
    centres = group_means(line.z, cell, line.data.weight)[cell]
    directions = np.linalg.eigh(centres.T @ centres)[1][:, [-1, -2]]
    return line.z @ directions, None
