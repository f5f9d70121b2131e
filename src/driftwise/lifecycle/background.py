"""A few typical rows, against which a row's own values are weighed. None is a row of the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.data.domains import Domains
from driftwise.errors import require
from driftwise.features.dense import DenseEncoder

_MOST_TYPES = 8
_ROWS_SAMPLED = 2000
_ROWS_OF_A_TYPE = 5
_IMAGES_AVERAGED = 200


@dataclass(frozen=True)
class Background:
    """Each is the median of an equal share of the newest rows, which are like one another.

    Attributes:
        days: a moment of the newest year for each, which gives it an hour, a weekday and a season.
        image: the mean image, if the rows have any.
    """

    x: np.ndarray
    days: np.ndarray | None
    image: np.ndarray | None

    def __post_init__(self) -> None:
        require(self.x.ndim == 2 and 0 < len(self.x) <= _MOST_TYPES, "the typical rows")

    @classmethod
    def of(cls, data: Domains) -> Self:
        newest = newest_rows(data, _MOST_TYPES * _ROWS_OF_A_TYPE).sample(_ROWS_SAMPLED)
        dense, groups = DenseEncoder.fit(newest).transform(newest.x), [np.arange(len(newest))]
        while 2 * len(groups) <= min(_MOST_TYPES, len(newest) // _ROWS_OF_A_TYPE):
            groups = [half for group in groups for half in _halves(dense, group)]
        x = np.array([_typical(newest, group, place) for place, group in enumerate(groups)], np.float32)
        if data.texts:  # an empty text has neither length nor topics
            x[:, [column.role == "topic" for column in data.columns]] = 0
        x[:, [column.role == "calendar" for column in data.columns]] = 0  # an ordinary day
        days = None
        if data.days is not None:
            year = data.days[data.days > data.days.max() - 365]
            days = year[
                ((np.arange(len(x)) + np.random.default_rng(0).random(len(x))) * len(year) / len(x)).astype(
                    int
                )
            ]
        images = newest.sample(_IMAGES_AVERAGED).images
        return cls(x, days, None if images is None else images.read().mean(axis=0))


def newest_rows(data: Domains, fewest: int) -> Domains:
    """Those of the newest period, and earlier ones only where it has too few."""
    return data.take(slice(-max(fewest, int((data.period == data.period.max()).sum())), None))


def _halves(dense: np.ndarray, group: np.ndarray) -> list[np.ndarray]:
    """Cut across the direction in which the rows differ most, which a few power iterations find."""
    centred = dense[group] - dense[group].mean(axis=0)
    places = np.random.default_rng(0).normal(size=len(group))
    for _ in range(6):
        places = centred @ (places @ centred)
        places /= np.linalg.norm(places) or 1.0
    return np.array_split(group[np.argsort(places, kind="stable")], 2)


def _typical(data: Domains, group: np.ndarray, place: int) -> np.ndarray:
    """Each column's value at a quantile of its own, so that the types together spread as the rows do."""
    ordered = np.sort(data.x[group], axis=0)
    # Steps of the golden ratio cover the quantiles evenly, and differently in each column.
    quantile = ((place + 0.5) * 0.382 + np.arange(ordered.shape[1]) * 0.618) % 1
    return ordered[((0.05 + 0.9 * quantile) * len(group)).astype(int), np.arange(ordered.shape[1])]
