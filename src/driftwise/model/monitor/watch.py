"""The statistics of new rows, period by period, against their forecasts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from driftwise.data.calendar import calendar_part
from driftwise.data.domains import Rows
from driftwise.data.parsing.cells import is_missing
from driftwise.data.table import Table
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.number import NumberEncoder
from driftwise.features.schema import Schema
from driftwise.model.monitor.column_alerts import Alert, column_alerts
from driftwise.model.monitor.forecast import BatchCheck, Forecast
from driftwise.model.monitor.profile import Profile, blocks_in
from driftwise.model.monitor.result import Trace
from driftwise.model.monitor.statistics import SHARES, Watched
from driftwise.text_tables import amount_cell
from driftwise.wording import shown

# How often sound rows may raise an alert, over all their statistics and periods.
_CHANCE = 0.01
_MOST_GROUPS, _MOST_ROWS_EACH = 12, 20_000
_MOST_TRACES = 8
_MOST_WIDENING, _MOST_TIMES_TYPICAL = 2.0, 12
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
    def comparisons(self) -> list[BatchCheck]:
        return self._compared(self.profile, partial(Watched.of, self.schema))

    def _compared(self, profile: Profile, watch: Callable[[Rows], Watched]) -> list[BatchCheck]:
        forecast, found = Forecast.of(profile, self.horizon), []
        for group in self.groups:
            watched = watch(self.rows.take(group))
            chance = (
                _CHANCE / len(self.groups) / max(1, len(watched.statistics) + len(profile.correlated.pairs))
            )
            found.append(BatchCheck.of(watched, self.rows.time[group], profile, forecast, chance))
        return found

    def of_predictions(self, profile: Profile, predict: Callable[[Rows], np.ndarray]) -> Iterator[Alert]:
        """At most one alert, if the predictions are no longer distributed as they were forecast to be."""
        classes = self.schema.plan.target.classes
        for compared in self._compared(profile, lambda rows: Watched.of_scores(predict(rows))):
            for at in np.flatnonzero(compared.outside):
                series = compared.watched.statistics[at].series
                values, usual = compared.watched.numbers[:, series], profile.usual_deviation[series]
                what = (
                    f"chances of {shown(classes[series + (len(classes) == 2)])}" if len(classes) else "values"
                )
                if compared.watched.statistics[at].measure == "centre":
                    now, then = (
                        amount_cell(one[at], usual) for one in (compared.observed, compared.expected)
                    )
                    how = f"average {now}, where {then} was forecast"
                    shift = abs(compared.observed[at] - compared.expected[at])
                elif not 1 / _MOST_WIDENING < values.std() / usual < _MOST_WIDENING:
                    how = f"have {values.std() / usual:.2g} times their usual spread"
                    shift = abs(values.std() - usual)
                else:
                    continue
                yield Alert(None, "predictions", f"The predicted {what} {how}.", shift=float(shift))
                return

    @cached_property
    def troubles(self) -> dict[str, tuple[Alert, int]]:
        """Each column's alert and its statistic: of the first period with a broken feed, or else any."""
        found: dict[str, tuple[Alert, int]] = {}
        for group, compared in zip(self.groups, self.comparisons, strict=True):
            unseen = dict(self._unseen(group))
            for name, (alert, at) in column_alerts(compared, self.profile, unseen, len(group)).items():
                if name in self.profile.calendar and self._as_the_calendar_has_it(alert, group):
                    continue
                if name not in found or (alert.broken, alert.shift) > (
                    found[name][0].broken,
                    2 * found[name][0].shift,
                ):
                    since = f" First in {self.schema.plan.clock.label(self.rows.period[group].min())}."
                    message = alert.message + since * (len(self.groups) > 1)
                    found[name] = replace(alert, message=message), at
        return found

    def _as_the_calendar_has_it(self, alert: Alert, group: np.ndarray) -> bool:
        assert self.rows.days is not None
        if alert.kind == "constant":
            return (
                len(np.unique(calendar_part(self.profile.calendar[str(alert.column)], self.rows.days[group])))
                < 3
            )
        at, encoder = next(pair for pair in enumerate(self.schema.encoders) if pair[1].name == alert.column)
        if alert.kind in ("units", "sign") and isinstance(encoder, NumberEncoder):
            return bool(0 <= np.nanmean(self.rows.x[group, at]) <= _MOST_TIMES_TYPICAL * encoder.typical)
        return alert.kind != "empty"

    def traces(self, important: Sequence[str]) -> tuple[Trace, ...]:
        statistics, shown = (
            self.comparisons[0].watched.statistics,
            {name: at for name, (_, at) in self.troubles.items()},
        )
        plain = {
            one.column: at
            for at, one in reversed([*enumerate(statistics)])
            if one.measure not in ("blank", "same")
        }
        shown |= {name: plain[name] for name in important if name in plain and name not in shown}
        return tuple(map(self._trace, [*shown.values()][:_MOST_TRACES]))

    def _trace(self, at: int) -> Trace:
        statistic = self.comparisons[0].watched.statistics[at]
        past = pd.DataFrame({"observed": self.profile.means[:, at]}, self.profile.time)
        new = pd.DataFrame(
            {
                name: [getattr(one, name)[at] for one in self.comparisons]
                for name in ("observed", "low", "high")
            },
            [one.time for one in self.comparisons],
        )
        table = pd.concat([past, new])
        if statistic.measure == "spread":
            table = np.exp(table - past["observed"].mean())
        table = table.clip(0, 1) if statistic.measure in SHARES else table
        table["period"] = [self.schema.plan.clock.label(int(time // 1)) for time in table.index]
        detail = f" of {statistic.detail}" if statistic.detail and statistic.measure != "blank" else ""
        return Trace(statistic.column, _MEASURES[statistic.measure] + detail, table)

    def _unseen(self, group: np.ndarray) -> Iterator[tuple[str, list[str]]]:
        """Where a column's rare values have no code, it is their history that tells a new one."""
        table = self.table.take(group)
        for at, encoder in enumerate(self.schema.encoders):
            unknown = np.isnan(self.rows.x[group, at])
            if isinstance(encoder, CategoryEncoder) and not encoder.partial and unknown.any():
                text, index = self.schema.plan.column(table, encoder.name).distinct
                if cells := text.take(index[unknown & ~is_missing(text)[index]]).to_pylist():
                    yield encoder.name, cells
