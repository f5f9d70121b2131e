"""The classes on a plane: where they have been, and where they are forecast to go."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from driftwise.drift.diagnosis.course import Process
from driftwise.drift.diagnosis.timeline import Timeline

_POINTS = 300
_MOST_CLASSES = 6
_POINTS_ALONG_FORECAST = 12


@dataclass(frozen=True)
class ClassPaths:
    """The commonest classes' centres over time, in two dimensions.

    Attributes:
        axes: what runs across and what runs up; None for the two directions in which the centres differ most.
        centres: (class, stretch, 2), NaN where a class is absent.
        forecast: (class, point, 2), from the last stretch to the horizon.
        newest: for each class, (row, 2) places of some rows of the last stretch.
    """

    classes: tuple[str, ...]
    axes: tuple[str, str] | None
    centres: np.ndarray
    forecast: np.ndarray
    newest: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, line: Timeline, process: Process, horizon: int) -> Self:
        places, axes = _plane(line)
        ahead = line.times[-1] + np.linspace(0, max(1, horizon / line.width), _POINTS_ALONG_FORECAST)
        shown = np.sort(pd.Series(line.data.y).value_counts().index[:_MOST_CLASSES])
        sampled = np.zeros(len(places), bool)
        sampled[np.flatnonzero(line.stretch == len(line) - 1)[:_POINTS]] = True
        centres, forecast, newest = [], [], []
        for k in shown:
            own = line.data.y == k
            rows = pd.DataFrame(places[own]).groupby(line.stretch[own])
            path = rows.mean().reindex(range(len(line))).to_numpy()
            noise = (rows.var().mean().fillna(0) / rows.count()).reindex(range(len(line))).to_numpy()
            centres.append(path)
            forecast.append([_extend(process, line.times, path[:, at], noise[:, at], ahead) for at in (0, 1)])
            newest.append(places[own & sampled])
        names = tuple(line.data.classes[k] for k in shown)
        return cls(names, axes, np.array(centres), np.array(forecast).transpose(0, 2, 1), tuple(newest))


def _extend(
    process: Process, times: np.ndarray, values: np.ndarray, noise: np.ndarray, at: np.ndarray
) -> np.ndarray:
    seen = ~np.isnan(values)
    return process.extend(times[seen], values[seen], noise[seen], at) if seen.any() else at * np.nan


def _plane(line: Timeline) -> tuple[np.ndarray, tuple[str, str] | None]:
    columns = line.data.columns
    if len(columns) == 2 and not any(column.categorical for column in columns):
        return line.data.x.astype(np.float64), (columns[0].name, columns[1].name)
    if line.z.shape[1] == 1:
        name = f"{columns[0].name}, standardized" if columns else "nothing"
        return np.column_stack([line.data.period, line.z]), ("time, in periods", name)
    centres = pd.DataFrame(line.z).groupby([line.stretch, line.y]).transform("mean").to_numpy()
    directions = np.linalg.eigh(centres.T @ centres)[1][:, [-1, -2]]
    return line.z @ directions, None
