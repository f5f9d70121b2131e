"""Compares new rows with a model's forecast, period by period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.data.parsing.cells import is_missing
from driftwise.data.table import Table
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.schema import Schema
from driftwise.lifecycle.monitoring.column_alerts import Alert, column_alerts
from driftwise.lifecycle.monitoring.comparison import Comparison
from driftwise.lifecycle.monitoring.outlook import Outlook
from driftwise.lifecycle.monitoring.profile import Profile, blocks_in
from driftwise.lifecycle.monitoring.readings import SHARES, Watched
from driftwise.lifecycle.monitoring.result import Course

# How often sound rows may raise an alert, over all their readings and periods.
_CHANCE = 0.01
_MOST_GROUPS, _MOST_ROWS_EACH = 12, 20_000
_MOST_COURSES = 8
_MEASURES = {
    "centre": "mean",
    "spread": "spread, against the usual",
    "blank": "share that is empty or unknown",
    "same": "share of the commonest value",
    "category": "share",
    "new": "share that is new",
}


@dataclass(frozen=True, kw_only=True)
class Watch:
    """`rows` are those of `table`, as `schema` encodes them."""

    schema: Schema
    profile: Profile
    horizon: int
    table: Table
    rows: Rows

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """A fault may begin in the last period alone, and the others must not hide it."""
        return [group[:: 1 + len(group) // _MOST_ROWS_EACH] for group in blocks_in(self.rows, _MOST_GROUPS)]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        outlook, found = Outlook.of(self.profile, self.horizon), []
        for group in self.groups:
            watched = Watched.of(self.schema, self.rows.take(group))
            chance = _CHANCE / len(self.groups) / (len(watched.gauges) + len(self.profile.partners.pairs))
            found.append(Comparison.of(watched, self.rows.time[group], self.profile, outlook, chance))
        return found

    @cached_property
    def troubles(self) -> dict[str, tuple[Alert, int]]:
        """Each column's alert and its gauge: of the first period that shows a broken feed, or else any."""
        found: dict[str, tuple[Alert, int]] = {}
        for group, compared in zip(self.groups, self.comparisons, strict=True):
            unseen = dict(self._unseen(group))
            for name, (alert, at) in column_alerts(compared, self.profile, unseen, len(group)).items():
                if name not in found or alert.broken > found[name][0].broken:
                    since = f" First in {self.schema.clock.label(self.rows.period[group].min())}."
                    message = alert.message + since * (len(self.groups) > 1)
                    found[name] = Alert(name, alert.kind, message, alert.broken), at
        return found

    def courses(self, important: Sequence[str]) -> tuple[Course, ...]:
        gauges, shown = (
            self.comparisons[0].watched.gauges,
            {name: at for name, (_, at) in self.troubles.items()},
        )
        plain = {
            one.column: at
            for at, one in reversed([*enumerate(gauges)])
            if one.measure not in ("blank", "same")
        }
        shown |= {name: plain[name] for name in important if name in plain and name not in shown}
        return tuple(map(self._course, [*shown.values()][:_MOST_COURSES]))

    def _course(self, at: int) -> Course:
        gauge = self.comparisons[0].watched.gauges[at]
        past = pd.DataFrame({"observed": self.profile.means[:, at]}, self.profile.time)
        new = pd.DataFrame(
            {
                name: [getattr(one, name)[at] for one in self.comparisons]
                for name in ("observed", "low", "high")
            },
            [one.time for one in self.comparisons],
        )
        table = pd.concat([past, new])
        if gauge.measure == "spread":
            table = np.exp(table - past["observed"].mean())
        table = table.clip(0, 1) if gauge.measure in SHARES else table
        table["period"] = [self.schema.clock.label(int(time // 1)) for time in table.index]
        detail = f" of {gauge.detail}" if gauge.detail and gauge.measure != "blank" else ""
        return Course(gauge.column, _MEASURES[gauge.measure] + detail, table)

    def _unseen(self, group: np.ndarray) -> Iterator[tuple[str, list[str]]]:
        """Where a column's rare values have no code, it is their history that tells a new one."""
        table = self.table.take(group)
        for at, rule in enumerate(self.schema.rules):
            unknown = np.isnan(self.rows.x[group, at])
            if isinstance(rule, CategoryEncoder) and not rule.partial and unknown.any():
                text, index = self.schema.column(table, rule.name).distinct
                if cells := text.take(index[unknown & ~is_missing(text)[index]]).to_pylist():
                    yield rule.name, cells
