"""A calendar's holidays, and the days around them, as columns. The library `holidays` knows the dates."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.capacity import MOST_CATEGORIES
from driftwise.data.domains import Column
from driftwise.errors import DriftwiseError, require, suggest

_STEPS_AROUND, _FARTHEST = 2, 7
_FIRST_YEAR, _LAST_YEAR = 1800, 2200


def calendar_named(name: str) -> tuple[str, str | None]:
    """The country, and any part of it."""
    import holidays

    known, (country, _, part) = holidays.list_supported_countries(), str(name).strip().upper().partition("-")
    if country not in known:
        raise DriftwiseError(
            f"There is no --holidays {name!r}. Give a country's code, such as DE, or with one of "
            "its parts, such as US-NY."
        )
    parts = {one.upper(): one for one in known[country]}
    if part and part not in parts:
        advice = suggest(part, parts) if parts else f"Give {country} alone."
        raise DriftwiseError(f"--holidays knows no part {part!r} of {country}. {advice}")
    return country, parts.get(part)


@dataclass(frozen=True)
class Holidays:
    """A row lasts `span` days. `names` are the holidays that were seen, each with a row's distance."""

    calendar: str
    span: float
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(1 <= self.span < 1e5 and len(self.names) <= MOST_CATEGORIES, "the holidays")

    @classmethod
    def fit(cls, calendar: str, days: np.ndarray | None, span: float) -> Self:
        if days is None:
            raise DriftwiseError(
                "--holidays needs dates, and the times are none. Give --time, or leave it out."
            )
        blank = cls("-".join(filter(None, calendar_named(calendar))), max(1.0, span))
        counts = blank._of_days(np.unique(np.floor(days)))[2].value_counts()
        return replace(
            blank,
            names=tuple(
                counts.sort_index().sort_values(ascending=False, kind="stable").index[:MOST_CATEGORIES]
            ),
        )

    def columns(self, time: str) -> list[Column]:
        near = Column("holiday nearby", max(1, len(self.names)), time, "calendar", self.names)
        return [
            Column("holidays", 0, time, "calendar"),
            Column("steps from a holiday", 0, time, "calendar"),
            near,
        ]

    def encode(self, days: np.ndarray) -> np.ndarray:
        """float32 (column, row)."""
        distinct, index = np.unique(np.floor(days), return_inverse=True)
        count, distance, names = self._of_days(distinct)
        code = pd.Index(self.names, dtype=object).get_indexer(pd.Index(names))
        return np.array([count, distance, np.where(code < 0, np.nan, code)], np.float32)[:, index]

    def _of_days(self, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, pd.Series]:
        years = (1970 + days // 365.2425).clip(_FIRST_YEAR, _LAST_YEAR).astype(int)
        found = dict(
            pair
            for year in np.unique([years - 1, years, years + 1]).tolist()
            for pair in _of_year(self.calendar, year)
        )
        dates, names = (
            np.array(part) for part in zip((-np.inf, ""), *sorted(found.items()), (np.inf, ""), strict=True)
        )
        after = dates.searchsorted(days)
        with np.errstate(invalid="ignore"):
            steps = -np.floor((dates[[after - 1, after]] - days) / self.span)
        side = (abs(steps[1]) <= abs(steps[0])).astype(np.int64)
        distance, nearest = (
            steps[side, np.arange(len(days))].clip(-_FARTHEST, _FARTHEST),
            names[after - 1 + side],
        )
        around = _STEPS_AROUND if self.span == 1 else 1
        named = [
            f"{name} {far:+.0f}" if abs(far) <= around else None
            for name, far in zip(nearest, distance + 0, strict=True)
        ]
        return (
            dates.searchsorted(days + np.floor(self.span)) - after,
            distance,
            pd.Series(named, dtype=object),
        )


@cache
def _of_year(calendar: str, year: int) -> list[tuple[float, str]]:
    """Days since 1970, with their names in one language, whatever the machine's."""
    import holidays

    country, part = calendar_named(calendar)
    found = holidays.country_holidays(country, subdiv=part, years=year, language="en_US")
    return [(float(np.datetime64(date, "D").astype(np.int64)), name) for date, name in found.items()]
