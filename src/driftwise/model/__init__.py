"""A fitted model: one frozen value that predicts, explains, monitors and updates."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import as_column, by_index, frame_like, split_target
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.periods import Places
from driftwise.data.table import Columns, Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.schema import Schema
from driftwise.io.outputs import OPEN
from driftwise.io.pages import Page
from driftwise.methods import Method
from driftwise.methods.series.forecaster import Forecaster
from driftwise.model.decisions import (
    Decision,
    Goal,
    class_index,
    flagged_class,
    positive_class,
    prediction_sets,
)
from driftwise.model.events import with_events
from driftwise.model.explain import attribution_of, parts_frame
from driftwise.model.explain.reasons import reason_columns
from driftwise.model.forecast import Forecast
from driftwise.model.forecasting import steps_ahead
from driftwise.model.intervals import Bounds
from driftwise.model.labelled import Labelled, new_table
from driftwise.model.monitor import Monitor
from driftwise.model.monitor.population import FEWEST_FOR_CUT_OFFS
from driftwise.model.monitor.profile import even_sample
from driftwise.model.monitor.rare_values import changed_constants
from driftwise.model.monitor.result import MonitorResult
from driftwise.model.monitor.unusual import warn_of_unusual_cells
from driftwise.model.outputs import COVERAGE, Outputs, check_coverage
from driftwise.model.reference import ReferenceData
from driftwise.model.settings import FitSettings
from driftwise.model.uncertainty import Uncertainty
from driftwise.model.update import Members
from driftwise.model.update.learning import UpdateBatch, learned
from driftwise.model.update.new_labels import NewLabels, refuse_absurd_targets
from driftwise.plan.absent import with_zeros
from driftwise.plan.placement import read_weights
from driftwise.tasks import METRICS, Task
from driftwise.tasks.class_metrics import ranking_scores
from driftwise.tasks.numeric_target import NumericTarget
from driftwise.wording import counted

_ROWS_IN_A_BATCH = 65_536
_NORMAL_EDGES = np.linspace(-3.2, 3.2, 26)  # levels that are dense in the tails, where squared errors lie
_EXPLAINED_BY_MORE = 2.0  # times the usual error


@dataclass(frozen=True)
class TrainingFacts:
    """What a model was fitted on, and for."""

    n_rows: int
    n_periods: int
    class_rows: tuple[int, ...]
    horizon: int
    driftwise_version: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """What a fit makes and a model file holds. A fitted estimator has one in `model_`.

    It never changes: `update` returns another.

    Examples:
        >>> from driftwise import EvolvingClassifier
        >>> from driftwise.datasets import make_drift
        >>> X = make_drift("turn", n_periods=8, rows_per_period=50)
        >>> y, past = X.pop("label"), X["period"] < 7
        >>> model = EvolvingClassifier("linear", time="period", period=1).fit(X[past], y[past]).model_
        >>> model.predict(X[~past]).shape
        (50,)
        >>> model.last_period_covered, model.update(X[~past], y[~past]).last_period_covered
        (7, 8)
    """

    settings: FitSettings
    schema: Schema
    task: Task
    training: TrainingFacts
    method: Method  # a linear model if `series` holds `ets` or `seasonal-naive`
    uncertainty: Uncertainty | None = None  # for numbers, how far a target may lie from its prediction
    decision: Decision | None = None
    series: Forecaster | None = None  # the series' pasts, and what forecasts them
    reference: ReferenceData | None = None  # for `monitor`, `update` and `explain`; None if lean
    format_version: int | None = None  # that of the file that it came from
    file_mode: int = OPEN  # the most open permissions that a file of it may have

    def __repr__(self) -> str:
        rows = counted(self.training.n_rows, "row")
        return f"<Model of {self.task.predicts}: {named_method(self).name}, {rows}>"

    def predict(self, X: Any, events: Any = None) -> np.ndarray:
        """Each row's class, or the mean that it is expected to have, at its own time."""
        return self.answers(self.predict_raw(self.rows(X, events)))

    def forecast(
        self,
        X: Any = None,
        coverage: float = COVERAGE,
        events: Any = None,
        *,
        quantiles: Any = None,
        by: Columns = None,
        cumulative: bool = False,
    ) -> Any:
        """As the regressor's `forecast`."""
        return frame_like(X, Forecast.of(self, X, events).frame(Outputs(coverage, quantiles), by, cumulative))

    def explain(self, X: Any, label: Any = None, events: Any = None) -> Any:
        """Each input column's part in each row's prediction, then the `drift`'s, then the `baseline`."""
        rows = self.rows(X, events)
        output = None if label is None else np.full(len(rows), class_index(self.schema.plan.target, label))
        return frame_like(X, self.contributions(rows, output)[0].set_axis(_index_of(X)))

    def reasons(self, X: Any, n: int = 4, towards: Any = None, events: Any = None) -> Any:
        """As the estimators' `reasons`."""
        table = self.schema.plan.aligned(with_events(self.schema, X, events))
        found = reason_columns(self, table, self.rows(table), Outputs(reasons=n).reasons, towards)
        return frame_like(X, pd.DataFrame(found, _index_of(X)))

    def score_frame(
        self,
        frame: Any,
        events: Any = None,
        *,
        coverage: float | None = None,
        quantiles: Any = None,
        reasons: int = 0,
        towards: Any = None,
    ) -> Any:
        """As the estimators' `score_frame`."""
        from driftwise.model.frames import scored_frame

        return scored_frame(self, frame, events, Outputs(coverage, quantiles, reasons, towards))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The model's report, for a reviewer. It is also written to `path`, if that is given."""
        from driftwise.model.model_page import model_page

        return model_page(self).to_html(path)

    def _repr_html_(self) -> str:
        return Page("Model", self.to_html())._repr_html_()

    def monitor(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        date_format: str | None = None,
        decimal: str | None = None,
        events: Any = None,
        segment: Any = None,
    ) -> MonitorResult:
        """Compare new rows with what was forecast for their time and, given labels, check the score."""
        X, y = split_target(X, y)
        segment = by_index(X, segment, "segment") if np.ndim(segment) else segment
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        spellings = Spellings(date_format, decimal, strict=False)
        if y is not None:
            X, y, sample_weight, source = self._with_absent_rows(X, y, sample_weight, spellings)
            segment = pd.Series(segment).iloc[source] if np.ndim(segment) and source is not None else segment
        X = new_table(self.schema, X, events, spellings, self._now, self.training.n_rows)
        return self._monitor.run(X, y, sample_weight, spellings, decimal or self.settings.decimal, segment)

    def update(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        date_format: str | None = None,
        decimal: str | None = None,
        label_delay: str | float | None = None,
        events: Any = None,
    ) -> Self:
        """The model after it has learned from newly labelled rows. It counts none twice.

        `label_delay` overrules the model's own, for these rows alone.
        """
        reference, schema, (X, y) = self.reference_for("update"), self.schema, split_target(X, y)
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        spellings, mark = Spellings(date_format, decimal), decimal or self.settings.decimal
        X, y, sample_weight, _ = self._with_absent_rows(X, y, sample_weight, spellings)
        X = new_table(schema, X, events, spellings, self._now, self.training.n_rows)
        given = NewLabels.read(schema, X, y, sample_weight, spellings, mark, label_delay, self._now)
        self.refuse_out_of_reach(given.rows.period)
        batch = UpdateBatch.of(schema, reference, given.final)
        if not len(data := (rows := batch.rows).data):
            return self._with_series_moved(given)
        if len(batch.new.rows):
            compared = batch.new.of_known_series(schema, given.table)
            self._monitor.refuse_broken_feed(given.table.take(compared.rows), compared.data)
            given.refuse_open_cases(schema, batch.new, self.predict_raw(batch.new.data), self.training.n_rows)
        self._refuse_absurd_targets(rows, given.table)
        schema, reference = learned(schema, reference, self.members, batch, given.table)
        decision, uncertainty, adaptation = self.decision, self.uncertainty, reference.adaptation
        if uncertainty:
            uncertainty = uncertainty.covering(schema.plan.target.held_in(data.y) / schema.size_of(data))
        if adaptation and self.series:  # its record is of the table's model alone
            adaptation = replace(adaptation, tested=None)
        if adaptation and adaptation.tested and (tested := adaptation.tested).rows:
            if uncertainty and (tested.rows.images is not None or not schema.image or schema.image_encoder):
                uncertainty = uncertainty.refitted(tested.rows, tested.predictions[0, :, 0])
            if decision and decision.goal.given:
                decision = Decision.chosen(decision.positive, decision.goal, reference.tested)
            adaptation = adaptation.blurred()
        reference = replace(reference, adaptation=adaptation, now=given.now)
        model = replace(self, schema=schema, reference=reference, decision=decision, uncertainty=uncertainty)
        if reference.population and len(data) >= FEWEST_FOR_CUT_OFFS:
            predicted = model.predict_raw(data := even_sample(data))
            reference = replace(
                reference,
                population=reference.population.with_cut_offs(predicted, data.weight),
                later=reference.later
                and reference.later.flagging_in(data.y, predicted, data.weight, self.positive),
            )
            model = replace(model, reference=reference)
        return model._with_series_moved(given)

    def _with_absent_rows(self, X: Any, y: Any, weight: Any, spellings: Spellings) -> tuple[Any, ...]:
        """As `Filled`. A longer silence than ever before the new rows means that some were not sent."""
        plan, table = self.schema.plan, self.schema.plan.aligned(X)
        if not (self.settings.absent == "zero" and self.series and plan.series) or np.shape(y)[:1] != (
            len(table),
        ):
            return X, y, weight, None
        with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # they are read again
            places, timed = plan.places(table, replace(spellings, strict=False)), plan.timed(table)
        if not timed.any():
            return X, y, weight, None
        self.refuse_out_of_reach(places.period)
        past = self.series.observed_
        earlier = steps_ahead(self.schema, past.origin, int(places.period[timed].min()) - 1)
        silence = np.diff(np.flatnonzero(np.r_[True, np.nan_to_num(past.values).any(axis=0), True])).max() - 1
        since = past.origin + 1 + len(earlier) * (len(earlier) > 2 * silence)
        weight = None if weight is None else read_weights(weight, len(table))
        return with_zeros(plan, table, as_column(y), weight, places, since)

    def _refuse_absurd_targets(self, rows: Labelled, table: Table) -> None:
        if isinstance(target := (plan := self.schema.plan).target, NumericTarget):
            data = rows.of_known_series(self.schema, table).data
            refuse_absurd_targets(
                target, data, self.predict_raw(data)[:, 0], bool(plan.series or plan.sized_by)
            )

    def _with_series_moved(self, given: NewLabels) -> Self:
        """A series has one value a step, so a row that comes again replaces its own."""
        schema, data = self.schema, given.final.data
        if self.series is None or schema.plan.series is None:
            return self
        self._refuse_absurd_targets(given.final, given.table)
        for alert in changed_constants(schema, given.table.take(given.final.rows), data):
            predictions = self.predict_raw(data)
            if self.task.loss(data.y, predictions) > _EXPLAINED_BY_MORE * self._usual_error(
                data, predictions
            ):
                raise DriftwiseError(
                    f"{alert} The series would take its effect for their new level. Fit again with "
                    "these rows."
                )
        index = schema.plan.series.with_series_of(
            given.table.take(given.final.rows), Places(data.period, data.time, data.days)
        )
        return replace(
            self,
            schema=replace(schema, plan=replace(schema.plan, series=index)),
            series=self.series.updated(replace(data, y=schema.plan.target.held_in(data.y))),
        )

    def with_threshold(self, threshold: float | None) -> Self:
        """The model that predicts the positive class from this probability on. None keeps its own."""
        if threshold is None:
            return self
        if self.uncertainty:
            raise DriftwiseError("--threshold decides between classes, and this model predicts numbers.")
        decision = self.decision or Decision(
            positive_class(self.schema.plan.target, None, self.training.class_rows), 0.5, Goal()
        )
        return replace(self, decision=decision.at(threshold))

    def rows(self, X: Any, events: Any = None, spellings: Spellings | None = None) -> Rows:
        """The input encoded, once its times have been found within the model's reach."""
        table = self.schema.plan.aligned(with_events(self.schema, X, events, spellings))
        rows = self.schema.rows(table, spellings)
        self.refuse_out_of_reach(rows.period)
        self.warn_beyond_horizon(rows.period)
        warn_of_unusual_cells(self, table, rows)
        return rows

    def predict_raw(self, rows: Rows) -> np.ndarray:
        """(row, output) for encoded rows: the probability of each class, or the number."""
        predictions = np.empty((len(rows), self.task.n_outputs))
        adaptation, members = self.reference and self.reference.adaptation, self.members
        for start in range(0, len(rows), _ROWS_IN_A_BATCH):
            at = slice(start, start + _ROWS_IN_A_BATCH)
            batch = rows if len(rows) <= _ROWS_IN_A_BATCH else rows.take(at)
            predictions[at] = adaptation.predict(members, batch) if adaptation else members.frozen(batch)
        if not np.isfinite(predictions).all():
            raise DriftwiseError(
                f"{self.method.name} gave predictions that are not numbers, so the model is damaged or "
                "its training broke down. Fit it again."
            )
        if self.uncertainty is None:
            return predictions
        predictions = self.uncertainty.bounds.clip(predictions) * self.schema.size_of(rows)[:, None]
        if self.series and len(rows):
            predictions = self._floored(self.series.predict(rows, predictions[:, 0])[:, None])
        return self.stated_bounds.clip(predictions)

    def _floored(self, values: np.ndarray) -> np.ndarray:
        return values.clip(0) if self.uncertainty and self.uncertainty.bounds.low == 0 else values

    def answers(self, predictions: np.ndarray) -> np.ndarray:
        """What `predict` makes of `predict_raw`: the user's own labels, or numbers."""
        return (
            predictions[:, 0]
            if self.uncertainty
            else self.schema.plan.target.classes[self.chosen(predictions)]
        )

    def chosen(self, proba: np.ndarray) -> np.ndarray:
        """The index of each row's class."""
        return self.decision.decide(proba) if self.decision else proba.argmax(axis=1)

    def class_sets(self, proba: np.ndarray, coverage: float) -> np.ndarray:
        """Booleans (row, class): the classes that hold the true one in this share of future rows."""
        check_coverage(coverage)
        if (tested := self.reference_for("a set of classes").tested) is None:
            raise DriftwiseError(
                "Sets of classes are calibrated on the newest periods, and this model's past was too short "
                "for that. Fit it again on more rows, or with a shorter --period."
            )
        return prediction_sets(proba, coverage, tested)

    def quantiles(self, rows: Rows, predictions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(row, level) of a numeric target, around what `predict_raw` gave."""
        assert self.uncertainty is not None
        size = self.schema.size_of(rows)
        relative = self.uncertainty.quantiles(rows, predictions[:, 0] / size, levels)
        found = relative * size[:, None]
        if self.series and len(rows):
            found = self._floored(self.series.quantiles(rows, predictions[:, 0], levels, found))
        return self.stated_bounds.clip(found)

    def intervals(self, rows: Rows, predictions: np.ndarray, coverage: float) -> dict[str, np.ndarray]:
        """`lower` and `upper` around what `predict_raw` gave; nothing for classes."""
        if self.uncertainty is None:
            return {}
        check_coverage(coverage)
        lower, upper = self.quantiles(rows, predictions, 0.5 + np.array([-0.5, 0.5]) * coverage).T
        return {"lower": lower, "upper": upper}

    def error_sizes(self, rows: Rows, predictions: np.ndarray) -> np.ndarray:
        """The root mean square error that each row's quantiles imply."""
        middles = ndtr((_NORMAL_EDGES[1:] + _NORMAL_EDGES[:-1]) / 2)
        errors = self.quantiles(rows, predictions, middles) - predictions
        return np.sqrt(np.average(errors**2, axis=1, weights=np.diff(ndtr(_NORMAL_EDGES))))

    def contributions(self, rows: Rows, output: np.ndarray | None = None) -> tuple[pd.DataFrame, np.ndarray]:
        """What `explain` gives for encoded rows, and which output is explained for each."""
        background = self.reference_for("explain").background
        if output is None and self.decision is None and self.task.n_outputs > 2:
            output = self.predict_raw(rows).argmax(axis=1)
        elif output is None:
            output = np.full(len(rows), self.decision.positive if self.decision else self.task.n_outputs - 1)
        parts = attribution_of(self.schema, background, self.predict_raw).parts(rows, output)
        return parts_frame(self.schema, parts), output

    @property
    def positive(self) -> int | None:
        """The class that decisions, cut-offs and constraints are about, if any is."""
        sizes = self.training.class_rows
        rare = np.array(sizes[-1:]) / max(1, sum(sizes))
        return flagged_class(
            self.schema.plan.target.classes, self.decision.positive if self.decision else None, rare
        )

    @property
    def threshold(self) -> float | None:
        """The probability of the positive class at which it is predicted; None if the likeliest class is."""
        return None if self.decision is None else self.decision.threshold

    @property
    def stated_bounds(self) -> Bounds:
        """Those that the user gave a numeric target."""
        return Bounds(*(cast(NumericTarget, self.schema.plan.target).bounds or (-np.inf, np.inf)))

    @property
    def last_period_covered(self) -> int:
        """Updates carry the horizon along, up to three horizons or a third of the training span."""
        last, horizon = self.schema.plan.clock.last, self.training.horizon
        now, learned = self.schema.plan.now, self.newest_period
        newest = max(now, learned + (now - last) * self.schema.plan.timing.late)
        return min(newest, now + max(3 * horizon, last // 3) - horizon) + horizon

    @property
    def members(self) -> Members:
        """The frozen learners, without any update."""
        return Members(self.method, self.task)

    @property
    def needs_torch(self) -> bool:
        """In order to predict."""
        members = getattr(getattr(self.method, "ensemble_", None), "members", ())
        neural = any(hasattr(one, "net_") for one in (self.method, *(member.learner for member in members)))
        return bool(neural or self.schema.sentences or self.schema.image)

    @property
    def private_parts(self) -> list[str]:
        """What it holds about single entities or rows. If anything, its file is for its owner alone."""
        schema, reference = self.schema, self.reference
        parts = [f"the history of each {one.name}" for one in schema.histories]
        parts += [f"the size of each series of {', '.join(schema.sizes.key.names)}"] if schema.sizes else []
        parts += ["each series' name and recent values"] if self.series else []
        if reference and reference.memory:
            parts.append(f"{counted(len(reference.memory.y), 'row')} of its updates, with their labels")
        if reference and reference.labelled_prints:
            parts.append("fingerprints of rows with their labels, from an earlier release")
        return parts

    def reference_for(self, purpose: str) -> ReferenceData:
        """The reference data, or an error that names `purpose` if the model has none."""
        if self.reference is None:
            lean = self.settings.lean
            why, how = (
                ("was fitted with --lean", " without it") if lean else ("is from an earlier release", "")
            )
            raise DriftwiseError(
                f"This model {why}, and lacks what {purpose} needs. Fitting it again{how} mends that."
            )
        return self.reference

    def refuse_out_of_reach(
        self, periods: np.ndarray, row_number: Callable[[int], int] = (1).__add__
    ) -> None:
        """Raise if a row's time is so far from the training data that it is likely mistyped."""
        clock = self.schema.plan.clock
        reach = max(clock.reach, self.training.horizon)
        if (far := (periods > self.last_period_covered + reach) | (periods < -reach)).any():
            period = int(periods[far][0])
            raise DriftwiseError(
                f"The time of row {row_number(int(far.argmax()))} is in {clock.label(period)}, too far from "
                f"the training data, which runs from {clock.label(0)} to {clock.label(clock.last)}. Correct "
                "it if it is mistyped, or fit again with "
                f"{'newer data or a longer --horizon' if period > 0 else 'older data'}."
            )

    def warn_beyond_horizon(self, periods: np.ndarray) -> None:
        """Warn if a row is later than the periods that the model is for."""
        clock, horizon = self.schema.plan.clock, self.training.horizon
        if len(periods) and (furthest := int(periods.max())) > self.last_period_covered:
            warnings.warn(
                f"Some rows are beyond the fitted horizon of {counted(horizon, 'period')}, which ends with "
                f"{clock.label(self.last_period_covered)}. They reach {clock.label(furthest)}, and are "
                "scored less reliably. Fit again with newer data or a longer --horizon.",
                DriftwiseWarning,
                stacklevel=4,
            )

    @property
    def newest_period(self) -> int:
        return self.reference.newest if self.reference else self.schema.plan.clock.last

    @property
    def _now(self) -> float:
        updated = self.reference and self.reference.now
        return max(self.schema.plan.timing.now or self.schema.plan.clock.last, updated or 0.0)

    @property
    def _monitor(self) -> Monitor:
        reference, schema = self.reference_for("monitor"), self.schema
        effects = reference.importances.sizes[:-1] / (schema.sizes.mean if schema.sizes else 1)
        # An older file has not watched the rows that were waiting for their labels.
        waited = (schema.plan.now - schema.plan.clock.last) * (reference.population is None)
        return Monitor(
            schema=schema,
            task=self.task,
            profile=reference.profile,
            seen=reference.seen,
            score_profile=reference.scores,
            tested=reference.tested,
            horizon=self.training.horizon + waited,
            now=self._now,
            positive=self.positive,
            last_period_covered=self.last_period_covered,
            effects=dict(zip(schema.used, effects.tolist(), strict=True)),
            predict=self.predict_raw,
            frozen=self.members.frozen,
            decision=self.decision,
            further_scores=self._further_scores,
            error_sizes=self.error_sizes,
            usual_error=self._usual_error if self.series else None,
            population=reference.population,
            undersampled=reference.undersampled,
        )

    def _usual_error(self, rows: Rows, predictions: np.ndarray) -> float:
        """The RMSE that these rows' intervals imply. It scales a range that already allows for the tails."""
        lower, upper = self.intervals(rows, predictions, COVERAGE).values()
        return float(np.sqrt(np.mean((upper - lower) ** 2)) / (2 * ndtri(0.5 + COVERAGE / 2)))

    def _further_scores(self, data: Domains, predictions: np.ndarray) -> dict[str, float]:
        """Those of the ranking and the decision, or of the intervals."""
        ranking = ranking_scores(data.y, predictions, data.weight)
        if (decision := self.decision) is None:
            return ranking | self.task.interval_scores(
                data.y, self.intervals(data, predictions, COVERAGE), data.weight
            )
        scores = decision.scores(self.task, data.y, predictions, data.weight)
        return ranking | {name: value for name, value in scores.items() if name in METRICS}


def named_method(model: Model) -> Method:
    """The fitted method that the user chose."""
    return model.method if model.series is None or type(model.series) is Forecaster else model.series


def _index_of(X: Any) -> pd.Index:
    table = Table.of(X)
    return pd.RangeIndex(len(table)) if table.index is None else table.index
