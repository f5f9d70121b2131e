"""The forecasts that are blended for a series, the table that their learners see, and the model of errors."""

from dataclasses import dataclass

import numpy as np

from driftwise.data.domains import Rows, numbered_columns
from driftwise.errors import require
from driftwise.features.past.lags import Lags, Requests
from driftwise.features.past.panel import Panel
from driftwise.methods.ensemble import Pipeline

MEMBERS = ("smoothing", "trees", "table", "naive")
LEVELS = np.r_[0.0005, 0.002, 0.005, np.linspace(0.01, 0.99, 99), 0.995, 0.998, 0.9995]
KNOWN_SPAN = 12


@dataclass(frozen=True)
class ErrorModel:
    """`size` learns the scaled absolute error. `shapes` (kind, level) are quantiles of errors over that.

    Attributes:
        edges: the forecasts, in sizes of an error, that part the kinds. Errors near zero are lopsided.
    """

    size: Pipeline
    least: float
    edges: np.ndarray
    shapes: np.ndarray

    def __post_init__(self) -> None:
        require(self.shapes.shape == (len(self.edges) + 1, len(LEVELS)) and self.least > 0, "the intervals")

    def sizes(self, table: Rows) -> np.ndarray:
        return self.size.predict(table)[:, 0].clip(self.least)

    def offsets(self, table: Rows, forecast: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(row, level), over the scale, as `forecast` is."""
        size = self.sizes(table)
        shapes = np.array([np.interp(levels, LEVELS, one) for one in self.shapes])
        return size[:, None] * shapes[self.edges.searchsorted(forecast / size)]


def every_request(panel: Panel) -> Requests:
    series, ahead = np.divmod(np.arange(len(panel.keys) * panel.reach), panel.reach)
    return Requests(series, np.full(len(series), panel.length - 1), ahead + 1)


def table_of(lags: Lags, asked: Requests, base: np.ndarray, known: np.ndarray, usual: np.ndarray) -> Rows:
    relative = (base / lags.panel.scale[asked.series, asked.origin]).clip(-3, 3)[:, None]
    x = np.hstack([*lags.columns(asked, base), (known - usual) * relative, known]).astype(np.float32)
    return Rows(x=x, columns=numbered_columns(x.shape[1]), period=0 * asked.ahead, time=np.zeros(len(x)))


def members_of(
    lags: Lags,
    asked: Requests,
    base: np.ndarray,
    table: Rows | None,
    trees: Pipeline | None,
    by_table: np.ndarray,
) -> np.ndarray:
    """(member, request)."""
    missed = trees.predict(table)[:, 0] if trees and table is not None else 0.0
    return np.array(
        [base, base + lags.panel.scale[asked.series, asked.origin] * missed, by_table, lags.naive(asked)]
    )
