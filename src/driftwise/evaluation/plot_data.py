"""What the report shows besides scores: calibration and, for classes only, decision boundaries and images."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.table import Table
from driftwise.evaluation.history import History
from driftwise.features.image_column import ImageRule
from driftwise.features.number_column import NumberEncoder
from driftwise.features.schema import Schema

_CALIBRATION_BINS = 10
_ROWS_A_BIN = 30
_GRID_SIDE = 70
_POINTS = 300
_GALLERY_PERIODS = 6
_GALLERY_CLASSES = 5


def calibration(stated: np.ndarray, came_about: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """Stated probability against observed frequency, in bins of equal size."""
    n_bins = int(np.clip(len(stated) // _ROWS_A_BIN, 1, _CALIBRATION_BINS))
    bins = np.searchsorted(np.quantile(stated, np.arange(1, n_bins) / n_bins), stated)
    rows = pd.DataFrame({"predicted": stated * weight, "observed": came_about * weight, "weight": weight})
    sums = rows.groupby(bins).sum()
    means = sums[["predicted", "observed"]].div(sums["weight"], axis=0)
    return means.assign(n_rows=rows.groupby(bins).size()).reset_index(drop=True)


@dataclass(frozen=True)
class Boundaries:
    """For a table of two columns: the last test period, and what each method expected of it.

    Attributes:
        across, up: the grid's coordinates.
        points, y: some of the period's rows, and their classes.
        proba: by method, probabilities as (up, across, class).
    """

    period: str
    axes: tuple[str, str]
    across: np.ndarray
    up: np.ndarray
    points: np.ndarray
    y: np.ndarray
    proba: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def around(cls, schema: Schema, table: Table, y: np.ndarray, period: str) -> Self | None:
        """A grid around the rows of one period, or None unless they have classes and two numeric columns."""
        plain = [rule for rule in schema.rules if isinstance(rule, NumberEncoder) and not rule.offset]
        if (
            not len(schema.target.classes)
            or schema.image
            or schema.derived
            or len(schema.rules) != 2
            or len(plain) != 2
        ):
            return None
        rows = schema.rows(table)
        complete = np.flatnonzero(~np.isnan(rows.x).any(axis=1))
        if len(complete) == 0:
            return None
        low, high = np.percentile(rows.x[complete], [0.5, 99.5], axis=0)
        margin = np.where(high > low, 0.15 * (high - low), 1.0)
        across, up = np.linspace(low - margin, high + margin, _GRID_SIDE).T
        shown = np.random.default_rng(0).permutation(complete)[:_POINTS]
        return cls(period, (plain[0].name, plain[1].name), across, up, rows.x[shown], y[shown])

    def probe(self, table: Table) -> Table:
        """The grid as rows, which are otherwise copies of the middle row of `table`."""
        table = table.with_index()  # which may hold the time
        grid = dict(zip(self.axes, np.meshgrid(self.across, self.up), strict=True))
        copies = np.full(_GRID_SIDE**2, len(table) // 2)
        sources = tuple(
            grid[name].ravel() if name in grid else table.column(at).take(copies)
            for at, name in enumerate(table.names)
        )
        return Table(table.names, sources, len(copies), named=table.named)

    def with_predictions(self, probed: dict[str, np.ndarray]) -> Self:
        return replace(
            self, proba={name: p.reshape(_GRID_SIDE, _GRID_SIDE, -1) for name, p in probed.items()}
        )


@dataclass(frozen=True)
class Gallery:
    """For each of the commonest classes, one uint8 (height, width, channel) image a period, or None."""

    periods: tuple[str, ...]
    images: dict[str, list[np.ndarray | None]]

    @classmethod
    def of(cls, history: History, column: int) -> Self:
        period = history.plan.period
        present = np.unique(period[period >= 0])
        periods = present[np.unique(np.linspace(0, len(present) - 1, _GALLERY_PERIODS).astype(int))].tolist()
        classes = np.sort(pd.Series(history.y[period >= 0]).value_counts().index[:_GALLERY_CLASSES])
        rule = ImageRule.fit(history.table.take(history.plan.folds[0].train), column, encoder=None)

        def first(rows: np.ndarray) -> np.ndarray | None:
            if not rows.any():
                return None
            return (
                rule.images(history.table.take(np.flatnonzero(rows)[:1]), column).source[0].transpose(1, 2, 0)
            )

        images = {
            str(history.classes[k]): [first((period == at) & (history.y == k)) for at in periods]
            for k in classes
        }
        return cls(tuple(map(history.plan.clock.label, periods)), images)
