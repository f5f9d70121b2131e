"""A common frame: which columns move, in what units, and by which map."""

from dataclasses import dataclass, replace

import numpy as np

from driftwise.data.domains import Rows
from driftwise.drift.maps import Array, Flow, Map, Shift
from driftwise.features.transforms import R, Transform

_ROWS_AT_ONCE = 8192
_LARGEST_VALUE = 1e30


@dataclass(frozen=True, kw_only=True)
class Alignment(Transform):
    """Carries rows to where they would lie in the newest past period.

    Attributes:
        now: the time of that period.
        basis: orthonormal directions, in scaled columns, within which the map acts; None is all of them.
    """

    now: float
    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray | None = None
    map: Map | None = None

    @property
    def rates(self) -> np.ndarray:
        """Radians a period of each of the map's cycles or turns."""
        if isinstance(self.map, Flow):
            turns = np.linalg.eigvals(self.map.generator()).imag / self.map.span
            return turns[turns > 1e-6]
        return self.map.rates / self.map.span if isinstance(self.map, Shift) else np.zeros(0)

    def scaled(self, rows: Rows) -> np.ndarray:
        return (rows.x[:, self.columns].astype(np.float64) - self.centre) / self.scale

    def apply(self, rows: R) -> R:
        if self.map is None:
            return rows
        x = rows.x.copy()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            batch = slice(start, start + _ROWS_AT_ONCE)
            scaled = self.scaled(rows.take(batch))
            alone, time = np.nan_to_num(scaled)[:, None], rows.time[batch] - self.now
            moved = moved_within(self.basis, self.map, alone, time)[:, 0]
            values = (moved * self.scale + self.centre).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
            x[batch, self.columns] = np.where(np.isnan(scaled), np.nan, values)
        return replace(rows, x=x)


def moved_within(basis: Array | None, by: Map, scaled: Array, time: Array) -> Array:
    """Carry scaled values (group, row, column) with none missing, seen at `time` (group,) from the newest."""
    if basis is None:
        return by.carry(scaled, time)
    inside = scaled @ basis
    return scaled + (by.carry(inside, time) - inside) @ basis.T
