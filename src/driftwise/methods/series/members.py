"""The forecasts that are blended for a series, the table that their learners see, and the model of errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftwise.data.domains import Rows, numbered_columns
from driftwise.errors import require
from driftwise.features.past.drivers import Driver
from driftwise.features.past.lags import Lags, Requests
from driftwise.features.past.panel import Panel
from driftwise.methods.ensemble import Pipeline

MEMBERS = ("smoothing", "trees", "table", "naive", "pretrained")
# A unit is about so many usual errors, which learners are scaled for.
ERRORS_IN_A_UNIT, _SHARE_OF_THE_ERROR = 5, 0.75
_FAR_OUT = 2 / ERRORS_IN_A_UNIT
LEVELS = np.r_[0.0005, 0.002, 0.005, np.linspace(0.01, 0.99, 99), 0.995, 0.998, 0.9995]
KNOWN_SPAN = 12
# So many steps ahead, a series' newest values say little that its columns and seasons do not.
LONG_HORIZON = 400


@dataclass(frozen=True)
class ErrorModel:
    """`size` learns the scaled absolute error. `shapes` (kind, level) are quantiles of errors over that.

    Attributes:
        edges: the forecasts, in sizes of an error, that part the kinds. Errors near zero are lopsided.
        power: errors grow as the forecast does, over its series' scale, to this power.
    """

    size: Pipeline
    least: float
    edges: np.ndarray
    shapes: np.ndarray
    power: float

    def __post_init__(self) -> None:
        require(self.shapes.shape == (len(self.edges) + 1, len(LEVELS)) and self.least > 0, "the intervals")

    @staticmethod
    def level_of(forecast: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.nan_to_num(abs(forecast) / scale, nan=1).clip(0.2, 50)

    def usual(self, examples: "Examples", forecast: np.ndarray) -> np.ndarray:
        """Each request's mean absolute error."""
        unit = examples.unit * self.level_of(forecast, examples.scale) ** self.power
        return unit * self.size.predict(examples.table)[:, 0].clip(self.least)

    def offsets(self, examples: "Examples", forecast: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(row, level): each quantile less the `forecast`."""
        size = self.usual(examples, forecast)
        shapes = np.array([np.interp(levels, LEVELS, one) for one in self.shapes])
        return size[:, None] * shapes[self.edges.searchsorted(forecast / size)]


def every_request(panel: Panel) -> Requests:
    series, ahead = np.divmod(np.arange(len(panel.keys) * panel.reach), panel.reach)
    return Requests(series, np.full(len(series), panel.length - 1), ahead + 1)


class Examples(NamedTuple):
    """Requests, with what smoothing forecast, the `unit` of its errors, and the table that learners see."""

    asked: Requests
    base: np.ndarray
    unit: np.ndarray
    scale: np.ndarray
    table: Rows

    def take(self, kept: np.ndarray) -> Self:
        return type(self)(
            self.asked.take(kept), self.base[kept], self.unit[kept], self.scale[kept], self.table.take(kept)
        )

    @classmethod
    def of(
        cls,
        lags: Lags,
        asked: Requests,
        base: np.ndarray,
        unit: np.ndarray,
        known: np.ndarray,
        usual: np.ndarray,
        drivers: Sequence[Driver],
    ) -> Self:
        """`known` are the columns that are known ahead, and `usual` their recent means."""
        scale = lags.panel.scale[asked.series, asked.origin]
        led = [column[:, None] for driver in drivers for column in driver.columns(asked)]
        parts = [
            *lags.columns(asked, base, unit),
            (known - usual) * (base / scale).clip(-3, 3)[:, None],
            known,
        ]
        x = np.hstack([*parts, *led]).astype(np.float32)
        table = Rows(x=x, columns=numbered_columns(x.shape[1]), period=0 * asked.ahead, time=np.zeros(len(x)))
        return cls(asked, base, unit, scale, table)

    def members(
        self, lags: Lags, trees: Pipeline | None, by_table: np.ndarray, pretrained: np.ndarray | None = None
    ) -> np.ndarray:
        """(member, request). One that takes no part is as smoothing is."""
        missed = trees.predict(self.table)[:, 0] if trees else 0.0
        others = [self.base + self.unit * missed, by_table, lags.naive(self.asked)]
        return np.array([self.base, *others, self.base if pretrained is None else pretrained])

    def reined_in(self, members: np.ndarray) -> np.ndarray:
        """A learned member that strays from two others, which agree, is drawn back to them."""
        (smoothing, trees, table, naive, pretrained), room = (
            members,
            _FAR_OUT * self.unit * np.sqrt(self.asked.ahead),
        )

        def near(own: np.ndarray, *others: np.ndarray) -> np.ndarray:
            return own.clip(np.min(others, axis=0) - room, np.max(others, axis=0) + room)

        trees = near(trees, smoothing, table)
        return np.array([smoothing, trees, table, naive, near(pretrained, smoothing, trees)])

    def blended(self, members: np.ndarray, weights: np.ndarray, errors: ErrorModel) -> np.ndarray:
        """Unless it leads, the table's model counts less where it is far off a series of small errors."""
        table, share = members[MEMBERS.index("table")], weights[MEMBERS.index("table")]
        others = ((weights * (np.array(MEMBERS) != "table"))[:, None] * members).sum(axis=0) / max(
            1 - share, 1e-12
        )
        apart = (1 - share) * (table - others) / (ERRORS_IN_A_UNIT * errors.usual(self, others))
        return others + share * (table - others) / (1 + apart**2)


def units_of(errors: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """What learners count a series' errors in: mostly their usual size, which a few of them tell badly."""
    return (ERRORS_IN_A_UNIT * (errors + 1e-4 * scale)) ** _SHARE_OF_THE_ERROR * scale ** (
        1 - _SHARE_OF_THE_ERROR
    )
