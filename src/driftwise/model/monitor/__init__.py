"""`monitor`: new rows, and any labels, against what a model forecast for their time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.as_of import as_of
from driftwise.data.blurring import ROWS_IN_A_GROUP
from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.schema import Schema
from driftwise.model.decisions import Decision
from driftwise.model.labelled import Labelled, weights_of
from driftwise.model.monitor.column_alerts import Alert
from driftwise.model.monitor.estimate import estimated_scores
from driftwise.model.monitor.forecast import Forecast
from driftwise.model.monitor.label_alerts import label_alerts
from driftwise.model.monitor.population import LARGE_SHIFT, Population
from driftwise.model.monitor.profile import Profile, blocks_in, even_sample
from driftwise.model.monitor.rare_values import changed_constants, rescaled_among_zeros
from driftwise.model.monitor.result import MonitorResult
from driftwise.model.monitor.score_range import score_against_backtest
from driftwise.model.monitor.statistics import Watched
from driftwise.model.monitor.undersampling import like_the_population
from driftwise.model.monitor.watch import Watch
from driftwise.model.update.seen import NEW, SeenRows
from driftwise.tasks import Task
from driftwise.tasks.review import cut_offs, segment_scores, segments_of
from driftwise.validation.out_of_time import OutOfTime
from driftwise.wording import counted, listed, shown

_MOST_PERIODS_SCORED = 24
# A change matters if its effect on the predictions, were it an error, would add this share to the loss.
_MATERIAL = 0.05
_FEWEST_TO_CLEAR = 100


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """What a model expects of new rows, and of its score on them.

    Attributes:
        tested: its predictions of periods that it had not seen.
        score_profile: the past of its `frozen` predictions, which are those without any update.
        now: the newest time that it knows of.
        positive: the class that cut-offs are for, if any.
        effects: how far each input column moves a prediction, on average.
        further_scores: those of its decision, or of its intervals.
        error_sizes: for numbers, what it expects of each row.
        usual_error: for series, what it expects of some rows, which depends on the season.
    """

    schema: Schema
    task: Task
    profile: Profile
    seen: SeenRows
    tested: OutOfTime | None
    horizon: int
    last_period_covered: int
    score_profile: Profile | None
    now: float
    positive: int | None
    effects: dict[str, float]
    frozen: Callable[[Rows], np.ndarray]
    predict: Callable[[Rows], np.ndarray]
    decision: Decision | None
    further_scores: Callable[[Domains, np.ndarray], dict[str, float]]
    error_sizes: Callable[[Rows, np.ndarray], np.ndarray]
    usual_error: Callable[[Rows, np.ndarray], float] | None
    population: Population | None
    undersampled: bool

    def run(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        spellings: Spellings,
        decimal: str | None,
        segment: Any = None,
    ) -> MonitorResult:
        schema = self.schema
        table, absent = _completed(schema, schema.plan.aligned(X))
        every, segments = (
            schema.rows(table, spellings),
            None if segment is None else segments_of(table, segment),
        )
        if not len(every):
            raise DriftwiseError("There are no rows to monitor. Check that the data is not just a header.")
        labelled = None if y is None else Labelled.of(schema, table, every, y, sample_weight, decimal)
        whole, new = table, self._not_learned(table, every)
        table, rows = table.take(np.flatnonzero(new)), every if new.all() else every.take(new)
        ends = (rows if len(rows) else every).period
        result = MonitorResult(
            alerts=(),
            scores={},
            n_rows=len(rows),
            n_learned=int((~new).sum()),
            n_columns=len(schema.used),
            first_period=schema.plan.clock.label(ends.min()),
            last_period=schema.plan.clock.label(ends.max()),
            by_period=pd.DataFrame(columns=["index", "period"]),
            traces=(),
        )
        if not len(rows):
            return result
        watch = Watch(schema=schema, profile=self.profile, horizon=self.horizon, table=table, rows=rows)
        if self.undersampled:
            kept = like_the_population(weights_of(schema, whole, sample_weight, decimal)[new])
            watch = replace(watch, table=table.take(kept), rows=rows.take(kept))
        found = [Alert(name, "missing", f"Column {shown(name)} is missing.", broken=True) for name in absent]
        found += [alert for alert in self._of_columns(watch) if alert.column not in absent]
        found += [*changed_constants(schema, table, rows), *self._of_times(table, rows)]
        if self.score_profile and not any(alert.broken for alert in found):
            found += watch.of_predictions(self.score_profile, self.frozen)
        result = replace(
            result, traces=watch.traces(sorted(self.effects, key=lambda name: -self.effects[name]))
        )
        result, shifted = self._before_labels(result, watch, broken=any(alert.broken for alert in found))
        found, cleared = found + shifted, False
        if labelled is not None:
            found += (
                [Alert(None, "new_class", labelled.about_unseen_labels)] if labelled.unseen_labels else []
            )
            if len(data := (final := self._final(labelled.take(new[labelled.rows]), whole, every)).data):
                result, of_labels = self._with_scores(
                    result, data, None if segments is None else segments.iloc[final.rows]
                )
                found += of_labels
                # Labels clear a change only if they are of the rows that have it.
                recent = (data.period >= watch.rows.period[watch.groups[-1]].min()).sum()
                cleared = (
                    not of_labels
                    and "high" in result.scores
                    and recent >= min(_FEWEST_TO_CLEAR, len(watch.groups[-1]) / 2)
                )
        if segments is not None and not result.scores:
            result = replace(
                result,
                by_segment=self._unlabelled_segments(segments[new].reset_index(drop=True), rows),
                segment=str(segments.name),
            )
        # A column that has shifted the scores is not harmless.
        causes = (
            result.column_psi[result.column_psi > LARGE_SHIFT] if any(one.shift for one in shifted) else ()
        )
        harmless = [one for one in found if one.column not in causes and self._harmless(one, cleared)]
        alerts = sorted(
            (alert for alert in found if alert not in harmless), key=lambda alert: not alert.broken
        )
        return replace(result, alerts=tuple(alerts), notes=tuple(harmless))

    def _before_labels(
        self, result: MonitorResult, watch: Watch, broken: bool
    ) -> tuple[MonitorResult, list[Alert]]:
        """With the stability indices and the estimated score; and a large shift, if there is one."""
        rows = watch.rows.take(np.argsort(watch.rows.time, kind="stable"))
        if self.tested and not broken:
            predictions = self.predict(sample := even_sample(rows))
            sizes = self.error_sizes(sample, predictions) if self.task.n_outputs == 1 else None
            result = replace(result, estimates=estimated_scores(self.task, predictions, sizes, self.tested))
        if (population := self.population) is None:
            return result, []
        result = replace(result, column_psi=population.of_columns(self.schema, rows))
        if self.schema.plan.series:  # their forecasts follow their own pasts, and not a population
            return result, []
        rows = even_sample(rows)
        scores = self.frozen(rows) * self.schema.size_of(rows)[:, None]
        # A shift may begin in the last period alone.
        parts = [np.arange(len(rows)), blocks_in(rows, _MOST_PERIODS_SCORED)[-1]]
        shifts = [population.shift_of(scores[own]) for own in parts]
        result, label = replace(result, score_psi=shifts[0].psi), self.schema.plan.clock.label
        shift, own = max(zip(shifts, parts, strict=True), key=lambda one: (one[0].large, one[0].like is None))
        if broken or not shift.large:
            return result, []
        text = f"The scores have a stability index of {shift.psi:.2f}"
        text += f" from {label(rows.period[own].min())} on" * (len(own) < len(rows))
        if shift.like is None and self._as_forecast(rows.take(own), population):
            return result, [Alert(None, "stability", f"{text}, and have moved as was forecast.", shift=0.0)]
        if shift.like is not None:
            message = f"{text}, but are much as they were in {label(int(shift.like // 1))}."
            return result, [Alert(None, "stability", message, shift=0.0)]
        text += f", where over {LARGE_SHIFT} is a large shift."
        if moved := [shown(name) for name, index in result.column_psi.items() if index > LARGE_SHIFT]:
            text += f" Look at {listed(moved)}."
        return result, [Alert(None, "stability", text)]

    def _as_forecast(self, rows: Rows, population: Population) -> bool:
        """Whether the scores' means have moved far, and mostly as the model said that they would."""
        if self.score_profile is None or self.schema.sizes:
            return False
        expected = Forecast.of(self.score_profile, self.horizon).curve.at(rows.time).mean(axis=0)[::2]
        now, usual = (
            Watched.of_scores(self.frozen(rows)).numbers.mean(axis=0),
            self.score_profile.usual_deviation,
        )
        missed, moved = (np.max(abs(now - one) / usual) for one in (expected, population.score_means))
        return bool(
            missed < min(moved, 1) / 2 and moved**2 > LARGE_SHIFT / 2
        )  # the index of a shift is its square

    def _not_learned(self, table: Table, rows: Rows) -> np.ndarray:
        """A mask of the rows that can test the model. Without the columns that name them, all can."""
        plan, new, order = self.schema.plan, np.ones(len(rows), bool), np.argsort(rows.time, kind="stable")
        if plan.id_name is None or (
            table.position(plan.id_name) is not None and not plan.column(table, plan.id_name).empty.any()
        ):
            prints = self.schema.prints(table, rows, np.zeros(len(rows)))[order]
            new[order] = (
                self.seen.repeats(prints, rows.period[order] * bool(plan.time), bool(plan.id_name)).batch
                == NEW
            )
        return (new & ~plan.of_the_sample(rows.time)) | ~plan.timed(table)

    def refuse_broken_feed(self, table: Table, rows: Rows) -> None:
        watch = Watch(schema=self.schema, profile=self.profile, horizon=self.horizon, table=table, rows=rows)
        for alert in self._of_columns(watch):
            named = alert.column in [one.name for one in self.schema.derived]
            named |= alert.column in self.schema.plan.keys and bool(np.isfinite(alert.shift))
            new_entities = alert.kind == "unseen" and named
            # A column that has gone blank misleads an update only by as much as it used to tell.
            slight = (
                len(rows) < ROWS_IN_A_GROUP
                or self._added_loss(self.effects.get(str(alert.column), np.inf)) < _MATERIAL
            )
            if (
                alert.broken
                and not (new_entities or (slight and alert.kind in ("empty", "constant")))
                and not self._harmless(alert, cleared=False)
            ):
                raise DriftwiseError(
                    f"The feed looks broken, so nothing was learned. {alert} Mend it or, if the change is "
                    "meant to stay, fit again on rows that all have it."
                )

    def _of_columns(self, watch: Watch) -> list[Alert]:
        alerts = {name: alert for name, (alert, _) in watch.troubles.items()}
        alerts |= {str(alert.column): alert for alert in rescaled_among_zeros(self.schema, watch.rows)}
        if (index := self.schema.plan.series) and np.isin(np.asarray(watch.rows.series), index.keys).all():
            # The encoders have not seen a series that an update brought, but the model knows it.
            alerts = {
                name: one
                for name, one in alerts.items()
                if not (one.kind == "unseen" and name in index.cells)
            }
        return [*self._of_events(alerts), *alerts.values()]

    def _of_events(self, alerts: dict[str, Alert]) -> list[Alert]:
        """Takes out those about each log's features, which move together, and gives the weightiest of them.

        A window may rightly be empty or constant, so only numbers of another size show a broken log.
        """
        found = []
        for encoder in self.schema.events.encoders:
            own = [
                alerts.pop(name)
                for name in self.schema.events.names
                if name.startswith(f"{encoder.name}: ") and name in alerts
            ]
            own = [
                one if one.kind == "units" else replace(one, broken=False, shift=min(one.shift, 1.0))
                for one in own
            ]
            found += sorted(
                own, key=lambda one: (not one.broken, -one.shift * self.effects.get(str(one.column), 0))
            )[:1]
        return found

    def _harmless(self, alert: Alert, cleared: bool) -> bool:
        if alert.broken and np.isinf(alert.shift):
            return False
        if alert.kind == "stability":
            return not alert.shift
        if cleared and alert.kind in ("moved", "unseen", "predictions", "horizon"):
            return True
        effect = alert.shift * self.effects.get(str(alert.column), 1.0)
        return bool(np.isfinite(alert.shift) and self._added_loss(effect) < _MATERIAL)

    def _added_loss(self, effect: float) -> float:
        """As a share of the usual loss, if predictions were off by so much."""
        if self.tested is None:
            return np.inf
        loss, [predicted] = (
            float(self.tested.losses()[0]) + self.task.negligible_loss,
            self.tested.predictions,
        )
        if self.task.n_outputs == 1:
            return (effect / loss) ** 2 / 2
        likeliest = np.average(predicted.max(axis=1), weights=self.tested.weight)
        return float(effect**2 / (2 * likeliest * (1 - likeliest) + 1e-9) / loss)

    def _final(self, labelled: Labelled, table: Table, rows: Rows) -> Labelled:
        """The rows whose labels are final.

        A file that is all labelled and has no such row was saved later.
        """
        data = labelled.with_delays(self.schema, self.schema.plan.timing, table).data
        final = as_of(max(self.now, rows.time.max()), data.time, data.delay)
        labelled = replace(labelled, data=data)
        return labelled if not final.any() and (labelled.index >= 0).all() else labelled.take(final)

    def _unlabelled_segments(self, segments: pd.Series, rows: Rows) -> pd.DataFrame:
        groups = pd.Series(self.predict(rows)[:, self.positive or 0]).groupby(
            segments.rename("segment"), observed=True
        )
        found = groups.agg(n_rows="size", predicted="mean").reset_index()
        return (
            found
            if self.positive is not None or self.task.n_outputs == 1
            else found.drop(columns="predicted")
        )

    def _with_scores(
        self, result: MonitorResult, data: Domains, segments: pd.Series | None
    ) -> tuple[MonitorResult, list[Alert]]:
        predictions = self.predict(data)
        scores, by_period = self._scored(data, predictions)
        result = replace(result, scores=scores, by_period=by_period)
        if (positive := self.positive) is not None:
            cuts = cut_offs(data.y == positive, predictions[:, positive], data.weight)
            result = replace(result, cut_offs=cuts, flagged=data.classes[positive])
        if segments is not None:
            decided = self.decision.decide(predictions) if self.decision else None
            parts = segment_scores(self.task, segments, data.y, predictions, data.weight, positive, decided)
            result = replace(result, by_segment=parts, segment=str(segments.name))
        worse = scores[scores["metric"]] > scores.get("high", np.inf)
        alerts = [Alert(None, "score", result.score_line)] * worse
        relative = predictions / self.schema.size_of(data)[:, None]
        return result, [*alerts, *label_alerts(self.schema.relative(data), relative, self.tested)]

    def _of_times(self, table: Table, rows: Rows) -> list[Alert]:
        schema, last, alerts = self.schema, self.last_period_covered, []
        name = schema.plan.time[0] if schema.plan.time else None
        if (untimed := int((~schema.plan.timed(table)).sum())) > max(1, 0.05 * len(rows)) or untimed == len(
            rows
        ):
            alerts.append(
                Alert(name, "empty", f"Column {shown(name)} has no time in {counted(untimed, 'row')}.", True)
            )
        if beyond := int((rows.period > last).sum()):
            message = (
                f"The model is for periods up to {schema.plan.clock.label(last)}, "
                f"and there are {counted(beyond, 'later row')}, "
                f"up to {schema.plan.clock.label(rows.period.max())}."
            )
            alerts.append(Alert(name, "horizon", message))
        return alerts

    def _scored(self, data: Domains, predictions: np.ndarray) -> tuple[dict[str, Any], pd.DataFrame]:
        task, tested = self.task, self.tested

        def scored(rows: Domains, predicted: np.ndarray) -> dict[str, Any]:
            found = as_backtested(rows, predicted)
            if self.usual_error and found.get("expected"):
                harder = max(1.0, self.usual_error(rows, predicted) / found["expected"])
                found |= {end: harder * found[end] for end in ("expected", "high")}
            return found

        def as_backtested(rows: Domains, predicted: np.ndarray) -> dict[str, Any]:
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
            {
                "index": int(data.period[own].min()),
                "period": self.schema.plan.clock.label(data.period[own].min()),
            }
            | scored(data.take(own), predictions[own])
            | self.further_scores(data.take(own), predictions[own])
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
