"""What the report shows besides scores: decision boundaries, images and the target's level."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from driftwise.backtesting.plan import History
from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.periods import Clock
from driftwise.data.table import Table
from driftwise.drift.target import TargetModel
from driftwise.features.cells.number import NumberEncoder
from driftwise.features.image_column import ImageColumn, Sample
from driftwise.features.schema import Schema

_GRID_SIDE = 70
_POINTS = 300
_GALLERY_PERIODS = 6
_GALLERY_CLASSES = 5
_MOST_PERIODS = 400
_MOST_ROWS = 100_000
_MOST_ROWS_IN_THE_MIX = 2_000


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
        plain = [
            encoder
            for encoder in schema.encoders
            if isinstance(encoder, NumberEncoder) and not encoder.offset
        ]
        if (
            not len(schema.plan.target.classes)
            or schema.image
            or schema.derived
            or len(schema.encoders) != 2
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
    def of(cls, history: History) -> Self | None:
        """None unless the rows have images and classes."""
        if history.settings.image is None or not len(history.classes):
            return None
        period, column = history.plan.period, history.table.find(history.settings.image, "image")
        present = np.unique(period[period >= 0])
        periods = present[np.unique(np.linspace(0, len(present) - 1, _GALLERY_PERIODS).astype(int))].tolist()
        classes = np.sort(pd.Series(history.y[period >= 0]).value_counts().index[:_GALLERY_CLASSES])
        reader = ImageColumn.of(Sample.of(history.table.take(history.plan.folds[0].train), column))

        def first(rows: np.ndarray) -> np.ndarray | None:
            if not rows.any():
                return None
            return (
                reader.images(history.table.take(np.flatnonzero(rows)[:1]), column)
                .source[0]
                .transpose(1, 2, 0)
            )

        images = {
            str(history.classes[k]): [first((period == at) & (history.y == k)) for at in periods]
            for k in classes
        }
        return cls(tuple(map(history.plan.clock.label, periods)), images)


@dataclass(frozen=True)
class LevelPath:
    """All in the target's units.

    Attributes:
        table: for each `period` and its `index`: the `level`, which is the mean target that a sample of
            all past rows would have had then; its error band `low` to `high`, from the origin on; the plain
            `mean` of the period's own rows; that mean `adjusted` to the sample's mix; and whether the level
            is a `forecast`.
    """

    table: pd.DataFrame

    @classmethod
    def of(cls, model: TargetModel, past: Domains, later: Domains, schema: Schema, coverage: float) -> Self:
        """`model` has seen only the `past`."""
        newest, clock = int(past.period.max()), schema.plan.clock
        periods = np.union1d(past.periods[-_MOST_PERIODS:], later.periods)
        mix = past.sample(min(_MOST_ROWS_IN_THE_MIX, _MOST_ROWS // len(periods))).as_table()
        mix = schema.with_own_weights(mix)
        additive, errors = model.additive(mix), ndtri(0.5 + coverage / 2) * np.array([[0], [-1], [1]])
        levels = []
        for period in periods:
            rows = _moved(mix, period, clock)
            linked = additive + model.common(rows) + model.particular(rows)
            band = model.unlinked(linked + errors * model.error_at(rows.time))
            levels.append(np.average(band * schema.size_of(mix), axis=1, weights=mix.weight))
        table = pd.DataFrame(levels, periods, ["level", "low", "high"])
        table.loc[periods < newest, ["low", "high"]] = np.nan
        seen = pd.concat([_means(model, schema, rows) for rows in (past, later)]).reindex(periods)
        if model.link == "log":
            adjusted = table["level"] * seen["mean"] / seen["expected"]
        else:
            adjusted = table["level"] + seen["mean"] - seen["expected"]
        table = table.assign(mean=seen["mean"], adjusted=adjusted, forecast=periods > newest)
        table.insert(0, "period", [clock.label(int(period)) for period in periods])
        return cls(table.reset_index())


def _moved(rows: Rows, period: int, clock: Clock) -> Rows:
    """The rows as far into another period as they were into their own."""
    days = rows.days
    if days is not None:
        own, index = np.unique(rows.period, return_inverse=True)
        days = days + (clock.start(period) - np.array([*map(clock.start, own)]))[index] / DAY
    return replace(rows, period=np.full(len(rows), period), time=rows.time - rows.period + period, days=days)


def _means(model: TargetModel, schema: Schema, data: Domains) -> pd.DataFrame:
    """Each period's `mean` target, and the mean that the model `expected` of the same rows."""
    data = schema.with_own_weights(data.sample(_MOST_ROWS)).as_table()
    values = pd.DataFrame({"mean": data.y, "expected": model.mean(data)})
    totals = values.mul(data.weight * schema.size_of(data), axis=0).groupby(data.period).sum()
    return totals.div(pd.Series(data.weight).groupby(data.period).sum(), axis=0)
