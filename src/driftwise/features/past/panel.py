"""Series side by side, with an empty cell wherever one has no row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.errors import require
from driftwise.plan.keys import places_among

_FEWEST_STEPS_KEPT, _SEASONS_KEPT, _HORIZONS_KEPT = 400, 8, 12
_MOST_CELLS = 20_000_000
_STEPS_TO_END = 12


@dataclass(frozen=True, eq=False)
class Panel:
    """`values` (series, step) are in the order of the sorted `keys`, and end at the step `origin`.

    Attributes:
        floor: a small amount, below which no series' scale falls.
        horizon: the steps ahead that are to be forecast.
    """

    keys: np.ndarray
    values: np.ndarray
    origin: int
    seasons: tuple[int, ...]
    horizon: int
    floor: float

    def __post_init__(self) -> None:
        shaped = self.values.ndim == 2 and 0 < len(self.keys) == len(self.values) and self.values.size > 0
        require(shaped and self.floor > 0 and all(1 < one < 5000 for one in self.seasons), "the series")
        require(0 < self.horizon * len(self.keys) <= 50 * _MOST_CELLS, "the horizon of the series")

    @classmethod
    def of(cls, rows: Rows, y: np.ndarray, seasons: tuple[int, ...], horizon: int) -> Self:
        assert rows.series is not None and rows.step is not None
        sizes = np.nan_to_num(abs(y))
        older = sizes[(rows.step <= (rows.step.min() + rows.step.max()) / 2) & (sizes > 0)]
        floor = float(np.quantile(older, 0.05) / 2) if len(older) else float(sizes.mean() or 1.0)
        blank = np.full((1, 1), np.nan)
        return cls(rows.series[:1], blank, int(rows.step.min()), seasons, horizon, floor).with_values(rows, y)

    def with_values(self, rows: Rows, y: np.ndarray) -> Self:
        """They replace any that it has for the same series and step. The oldest steps make room."""
        assert rows.series is not None and rows.step is not None
        keys, origin = np.union1d(self.keys, rows.series), max(self.origin, int(rows.step.max()))
        for_origins = min(_HORIZONS_KEPT * self.horizon, 2 * (self.horizon + _FEWEST_STEPS_KEPT))
        wanted = max(_FEWEST_STEPS_KEPT, _SEASONS_KEPT * max(self.seasons, default=0), for_origins)
        length = min(
            origin - min(self.first, int(rows.step.min())) + 1, wanted, max(30, _MOST_CELLS // len(keys))
        )
        values, kept = (
            np.full((len(keys), length), np.nan),
            max(0, min(self.length, length - origin + self.origin)),
        )
        end = length - origin + self.origin
        if kept:
            values[keys.searchsorted(self.keys), end - kept : end] = self.values[:, -kept:]
        recent = rows.step > origin - length
        values[keys.searchsorted(rows.series[recent]), rows.step[recent] - origin + length - 1] = y[recent]
        return replace(self, keys=keys, values=values, origin=origin)

    @property
    def length(self) -> int:
        return self.values.shape[1]

    @property
    def first(self) -> int:
        return self.origin - self.length + 1

    @property
    def reach(self) -> int:
        """The steps ahead for which forecasts are made. Later ones repeat the last season."""
        return max(
            2 * self.horizon, self.horizon + max((one for one in self.seasons if one < 200), default=1)
        )

    def places_of(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's series, or -1; and its place among the steps."""
        assert rows.series is not None and rows.step is not None
        return places_among(self.keys, rows.series), rows.step - self.first

    @cached_property
    def last_seen(self) -> np.ndarray:
        """(series, step): the newest step that had a value by then, or -1."""
        steps = np.where(np.isnan(self.values), -1, np.arange(self.length, dtype=np.int32))
        return np.maximum.accumulate(steps, axis=1)

    @cached_property
    def varied(self) -> np.ndarray:
        """(series, step): whether it had changed by then. Before that, its errors have no usual size."""
        return np.fmax.accumulate(self.values, axis=1) > np.fmin.accumulate(self.values, axis=1)

    @cached_property
    def ended(self) -> np.ndarray:
        """Which series have had no value for far longer than they ever paused."""
        waited = np.where(self.last_seen < 0, 0, np.arange(self.length) - self.last_seen)
        paused = (waited * (self.last_seen < self.last_seen[:, -1:])).max(axis=1)
        least = max(_STEPS_TO_END, 2 * self.horizon)
        return (self.last_seen[:, -1] < 0) | (waited[:, -1] > np.maximum(least, 2 * paused))

    @cached_property
    def scale(self) -> np.ndarray:
        """(series, step): the usual size by then."""
        sizes = abs(self.values)
        running = np.nancumsum(sizes, axis=1) / (~np.isnan(sizes)).cumsum(axis=1).clip(1)
        recent = smoothed(sizes, max(12, *self.seasons[:1], 0))
        return (np.nan_to_num(recent) + 0.05 * running + self.floor).astype(np.float32)

    def naive_errors(self) -> np.ndarray:
        """MASE's unit: each series' mean change over its shortest season, or over one week of weeks."""
        lag = self.seasons[0] if self.seasons and self.seasons[0] not in (26, 52) else 1
        changes = pd.DataFrame(abs(self.values[:, lag:] - self.values[:, :-lag])).mean(axis=1)
        return changes.where(changes > 0).to_numpy()


def smoothed(values: np.ndarray, span: float) -> np.ndarray:
    """(series, step): the fading mean of the values so far."""
    return pd.DataFrame(values.T).ewm(span=span, ignore_na=True).mean().to_numpy(np.float32).T
