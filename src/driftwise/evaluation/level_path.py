"""A numeric target's level period by period, for one fixed mix of rows, with its forecast."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.dates import DAY
from driftwise.data.periods import Clock
from driftwise.drift.target_model import TargetModel
from driftwise.features.schema import Schema

_MOST_PERIODS = 400
_MOST_ROWS = 100_000
_MOST_ROWS_IN_THE_MIX = 2_000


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
        newest, clock = int(past.period.max()), schema.clock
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
