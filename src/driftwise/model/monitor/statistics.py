"""What is watched of a table. Every statistic is a mean over rows, so one test serves them all."""

import warnings
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from driftwise.data.domains import Rows
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.features.schema import Schema

Measure = Literal["centre", "spread", "blank", "same", "category", "new"]
SHARES = ("blank", "same", "category", "new")

_CATEGORIES_WATCHED = 6
_TOPICS_WATCHED = 4
_CLASSES_WATCHED = 10
# Values count as at most this many usual deviations from their group's median, so that outliers move nothing.
_WIDEST = 5.0
SMALLEST_DEVIATION = 0.05


class Statistic(NamedTuple):
    """One statistic of an input column.

    Attributes:
        measure: the mean of its numbers, or the log of their spread; or the share of rows that are empty,
            that have the commonest value, that have one category, or that have a new entity.
        series: its place among the `Series`' numbers, or its codes.
        detail: the category; or what was measured, where that is not the column's own number.
    """

    column: str
    measure: Measure
    series: int
    detail: str = ""


@dataclass(frozen=True)
class Watched:
    """A table's series, as (row, series): numbers in the user's units, and codes.

    Attributes:
        statistics: in the order of the columns of `values`.
    """

    numbers: np.ndarray
    codes: np.ndarray
    statistics: list[Statistic]

    @classmethod
    def of(cls, schema: Schema, rows: Rows) -> "Watched":
        numbers: list[np.ndarray] = []
        codes: list[np.ndarray] = []
        statistics: list[Statistic] = []

        def add_number(name: str, values: np.ndarray, detail: str = "") -> None:
            measures: tuple[Measure, ...] = ("centre",) if detail else ("centre", "spread", "blank", "same")
            statistics.extend(Statistic(name, measure, len(numbers), detail) for measure in measures)
            numbers.append(values)

        def add_codes(name: str, values: np.ndarray, *own: tuple[Measure, str]) -> None:
            statistics.extend(Statistic(name, measure, ~len(codes), detail) for measure, detail in own)
            codes.append(values)

        first: dict[tuple[str, str], int] = {}
        for at, column in enumerate(rows.columns):
            first.setdefault((column.input_name, column.role), at)
        for at, encoder in enumerate(schema.encoders):
            values = rows.x[:, at].astype(np.float64)
            if isinstance(encoder, NumberEncoder):
                add_number(encoder.name, values * encoder.scale + encoder.offset)
            elif isinstance(encoder, CategoryEncoder):
                common: list[tuple[Measure, str]] = [
                    ("category", one) for one in encoder.categories[:_CATEGORIES_WATCHED]
                ]
                add_codes(encoder.name, values, ("blank", ""), ("same", ""), *common)
        for derived in schema.derived:
            name, at = derived.name, first[derived.name, derived.columns[0].role]
            if derived.kind == "date":
                add_number(name, rows.x[:, at].astype(np.float64))
            elif derived.kind == "entity":
                state = np.where(np.isnan(rows.x[:, at]), np.nan, np.isnan(rows.x[:, at + 1]))
                add_codes(name, state, ("blank", "entity"), ("new", ""))
            else:
                texts = np.where(rows.x[:, at, None] > 0, rows.x[:, at : at + len(derived.columns)], np.nan)
                add_codes(name, texts.sum(axis=1), ("blank", ""), ("same", ""))
                add_number(name, np.expm1(texts[:, 0].astype(np.float64)), "length in words")
                for topic in texts.T[1 : 1 + _TOPICS_WATCHED]:
                    add_number(name, topic.astype(np.float64), "wording")
        if schema.image is not None:
            for detail, values in _looks(rows, first.get((schema.image.name, "feature"), 0)):
                add_number(schema.image.name, values, detail)
        return cls(_matrix(numbers, len(rows)), _matrix(codes, len(rows)), statistics)

    @classmethod
    def of_scores(cls, predictions: np.ndarray) -> "Watched":
        """The predicted number, or the chances of the first few classes. Of two, one says it all."""
        numbers = predictions[:, predictions.shape[1] == 2 :][:, :_CLASSES_WATCHED]
        measures: tuple[Measure, ...] = ("centre", "spread")
        statistics = [Statistic(str(at), one, at) for at in range(numbers.shape[1]) for one in measures]
        return cls(numbers, np.zeros((len(numbers), 0)), statistics)

    def take(self, rows: np.ndarray) -> "Watched":
        return Watched(self.numbers[rows], self.codes[rows], self.statistics)

    def deviations(self) -> np.ndarray:
        """Each number's distance from the median of its series."""
        with warnings.catch_warnings(action="ignore"):  # a series may be all empty
            return self.numbers - np.nanmedian(self.numbers, axis=0)

    def values(self, usual_deviation: np.ndarray) -> np.ndarray:
        """(row, statistic), NaN where a row gives no statistic. The rows are taken as one group."""
        deviations, every = self.deviations(), np.hstack([self.numbers, self.codes[:, ::-1]])
        widest = _WIDEST * usual_deviation
        by_measure = {
            "centre": self.numbers - deviations + deviations.clip(-widest, widest),
            "spread": np.log(abs(deviations) / usual_deviation + SMALLEST_DEVIATION),
            "blank": np.isnan(every),
            "same": np.where(np.isnan(every), np.nan, every == _commonest(every)),
        }
        found, rank = np.empty((len(every), len(self.statistics))), 0
        for at, statistic in enumerate(self.statistics):
            if statistic.measure in by_measure:
                found[:, at], rank = by_measure[statistic.measure][:, statistic.series], 0
            else:
                codes = every[:, statistic.series]
                found[:, at] = np.where(
                    np.isnan(codes), np.nan, codes == (1 if statistic.measure == "new" else rank)
                )
                rank += 1
        return found


def _commonest(values: np.ndarray) -> np.ndarray:
    """Each column's most frequent value, NaN apart."""
    ordered, places = np.sort(values, axis=0), np.arange(len(values))[:, None]
    starts = np.maximum.accumulate(places * (np.diff(ordered, axis=0, prepend=np.nan) != 0), axis=0)
    return ordered[(places - starts).argmax(axis=0), np.arange(values.shape[1])]


def _looks(rows: Rows, first_feature: int) -> list[tuple[str, np.ndarray]]:
    if rows.images is None:
        features = rows.x[:, first_feature:].astype(np.float64)
        return [("content", part.mean(axis=1)) for part in np.array_split(features, _TOPICS_WATCHED, axis=1)]
    pixels = rows.images.thumbnails().astype(np.float64)
    return [("brightness", pixels.mean(axis=1)), ("contrast", pixels.std(axis=1))]


def _matrix(columns: list[np.ndarray], n_rows: int) -> np.ndarray:
    return np.array(columns, np.float64).reshape(len(columns), n_rows).T
