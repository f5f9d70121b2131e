"""`monitor`: new rows, and any labels, against what a model forecast for their time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.cells import is_missing
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.schema import Schema
from driftwise.model.labelled import Labelled
from driftwise.model.monitor.column_alerts import Alert, column_alerts
from driftwise.model.monitor.forecast import BatchCheck, Forecast
from driftwise.model.monitor.profile import Profile, blocks_in
from driftwise.model.monitor.result import MonitorResult, Trace
from driftwise.model.monitor.score_range import score_against_backtest
from driftwise.model.monitor.statistics import SHARES, Watched
from driftwise.tasks import Task
from driftwise.validation.out_of_time import OutOfTime
from driftwise.wording import counted, shown

# How often sound rows may raise an alert, over all their statistics and periods.
_CHANCE = 0.01
_MOST_GROUPS, _MOST_ROWS_EACH = 12, 20_000
_MOST_TRACES = 8
_MEASURES = {
    "centre": "mean",
    "spread": "spread, against the usual",
    "blank": "share that is empty or unknown",
    "same": "share of the commonest value",
    "category": "share",
    "new": "share that is new",
}
_MOST_PERIODS_SCORED = 24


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
        forecast, found = Forecast.of(self.profile, self.horizon), []
        for group in self.groups:
            watched = Watched.of(self.schema, self.rows.take(group))
            chance = (
                _CHANCE / len(self.groups) / (len(watched.statistics) + len(self.profile.correlated.pairs))
            )
            found.append(BatchCheck.of(watched, self.rows.time[group], self.profile, forecast, chance))
        return found

    @cached_property
    def troubles(self) -> dict[str, tuple[Alert, int]]:
        """Each column's alert and its statistic: of the first period with a broken feed, or else any."""
        found: dict[str, tuple[Alert, int]] = {}
        for group, compared in zip(self.groups, self.comparisons, strict=True):
            unseen = dict(self._unseen(group))
            for name, (alert, at) in column_alerts(compared, self.profile, unseen, len(group)).items():
                if name not in found or alert.broken > found[name][0].broken:
                    since = f" First in {self.schema.clock.label(self.rows.period[group].min())}."
                    message = alert.message + since * (len(self.groups) > 1)
                    found[name] = Alert(name, alert.kind, message, alert.broken), at
        return found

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
        table["period"] = [self.schema.clock.label(int(time // 1)) for time in table.index]
        detail = f" of {statistic.detail}" if statistic.detail and statistic.measure != "blank" else ""
        return Trace(statistic.column, _MEASURES[statistic.measure] + detail, table)

    def _unseen(self, group: np.ndarray) -> Iterator[tuple[str, list[str]]]:
        """Where a column's rare values have no code, it is their history that tells a new one."""
        table = self.table.take(group)
        for at, encoder in enumerate(self.schema.encoders):
            unknown = np.isnan(self.rows.x[group, at])
            if isinstance(encoder, CategoryEncoder) and not encoder.partial and unknown.any():
                text, index = self.schema.column(table, encoder.name).distinct
                if cells := text.take(index[unknown & ~is_missing(text)[index]]).to_pylist():
                    yield encoder.name, cells


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """What a model expects of new rows, and of its score on them.

    Attributes:
        tested: its predictions of periods that it had not seen.
        important: its input columns, those that matter most first.
        further_scores: those of its decision, or of its intervals.
    """

    schema: Schema
    task: Task
    profile: Profile
    tested: OutOfTime | None
    horizon: int
    last_period_covered: int
    important: Sequence[str]
    predict: Callable[[Rows], np.ndarray]
    further_scores: Callable[[Domains, np.ndarray], dict[str, float]]

    def run(
        self, X: Any, y: Any, sample_weight: Any, spellings: Spellings, decimal: str | None
    ) -> MonitorResult:
        schema = self.schema
        table, absent = _completed(schema, schema.aligned(X))
        rows = schema.rows(table, spellings)
        if not len(rows):
            raise DriftwiseError("There are no rows to monitor. Check that the data is not just a header.")
        watch = Watch(schema=schema, profile=self.profile, horizon=self.horizon, table=table, rows=rows)
        alerts = [Alert(name, "missing", f"Column {shown(name)} is missing.", broken=True) for name in absent]
        alerts += [alert for name, (alert, _) in watch.troubles.items() if name not in absent]
        alerts += self._of_times(table, rows)
        scores: dict[str, Any] = {}
        by_period = pd.DataFrame(columns=["index", "period"])
        if y is not None:
            labelled = Labelled.of(schema, table, rows, y, sample_weight, decimal)
            alerts += (
                [Alert(None, "new_class", labelled.about_unseen_labels)] if labelled.unseen_labels else []
            )
            if len(labelled.data):
                scores, by_period = self._scored(labelled.data)
        result = MonitorResult(
            alerts=tuple(sorted(alerts, key=lambda alert: not alert.broken)),
            scores=scores,
            n_rows=len(rows),
            n_columns=len(schema.used),
            first_period=schema.clock.label(rows.period.min()),
            last_period=schema.clock.label(rows.period.max()),
            by_period=by_period,
            traces=watch.traces(self.important),
        )
        if scores and scores[scores["metric"]] > scores.get("high", np.inf):
            return replace(result, alerts=(*result.alerts, Alert(None, "score", result.score_line)))
        return result

    def _of_times(self, table: Table, rows: Rows) -> list[Alert]:
        schema, last, alerts = self.schema, self.last_period_covered, []
        name = schema.time[0] if schema.time else None
        if (untimed := int((~schema.timed(table)).sum())) > max(1, 0.05 * len(rows)) or untimed == len(rows):
            alerts.append(
                Alert(name, "empty", f"Column {shown(name)} has no time in {counted(untimed, 'row')}.", True)
            )
        if beyond := int((rows.period > last).sum()):
            message = (
                f"The model is for periods up to {schema.clock.label(last)}, "
                f"and there are {counted(beyond, 'later row')}, "
                f"up to {schema.clock.label(rows.period.max())}."
            )
            alerts.append(Alert(name, "horizon", message))
        return alerts

    def _scored(self, data: Domains) -> tuple[dict[str, Any], pd.DataFrame]:
        task, tested, predictions = self.task, self.tested, self.predict(data)

        def scored(rows: Domains, predicted: np.ndarray) -> dict[str, Any]:
            if not self.schema.sizes:
                return score_against_backtest(task, rows, predicted, tested)
            # The backtest is of multiples of each series' size, so its range is brought to these rows' units.
            size = self.schema.size_of(rows)[:, None]
            found = score_against_backtest(task, self.schema.relative(rows), predicted / size, tested)
            own = task.scores(rows.y, predicted, rows.weight)
            unit = own[task.loss_name] / (found[task.loss_name] or 1.0)
            return (
                found | own | {end: unit * found[end] for end in ("expected", "low", "high") if end in found}
            )

        periods = [
            {"index": int(data.period[own].min()), "period": self.schema.clock.label(data.period[own].min())}
            | scored(data.take(own), predictions[own])
            for own in blocks_in(data, _MOST_PERIODS_SCORED)
        ]
        scores = scored(data, predictions) | self.further_scores(data, predictions)
        return scores, pd.DataFrame(periods).drop(columns="metric")


def _completed(schema: Schema, table: Table) -> tuple[Table, list[str]]:
    """The table with an empty column for each that it lacks, and their names.

    The time and images must come.
    """
    names = [name for name in schema.used if not (schema.image and name == schema.image.name)]
    absent = [name for name in names if table.position(name) is None]
    blanks = [pa.nulls(table.length, pa.string())] * len(absent)
    return replace(table, names=(*table.names, *absent), sources=(*table.sources, *blanks)), absent
