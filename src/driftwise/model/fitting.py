"""Makes a `Model`: encodes the rows, fits the method, and tests it on periods that it had not seen."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from driftwise.data.context import Cache, Context
from driftwise.data.domains import Domains
from driftwise.data.pairing import as_column, by_index
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.fit_schema import Pretrained, fit_schema
from driftwise.features.schema import EventColumns, Schema
from driftwise.methods.base import Method
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.registry import make_method
from driftwise.methods.series.forecaster import NO_SERIES, Forecaster
from driftwise.methods.tabular.linear import Linear
from driftwise.model import Model, TrainingFacts
from driftwise.model.decisions import Decision, affirmative_class, positive_class
from driftwise.model.events import fit_events, read_logs, with_events
from driftwise.model.forecasting import steps_ahead
from driftwise.model.later_scores import LaterScores
from driftwise.model.monitor.rare_values import changed_constants
from driftwise.model.pretrained import names_chronos
from driftwise.model.reference import ReferenceData
from driftwise.model.settings import FitSettings
from driftwise.model.uncertainty import Uncertainty
from driftwise.plan.absent import Filled, with_zeros
from driftwise.plan.infer import infer
from driftwise.plan.label_timing import LabelTiming
from driftwise.plan.labelled_table import LabelledTable, TargetEncoder
from driftwise.plan.placement import read_weights
from driftwise.plan.table_plan import TablePlan
from driftwise.tasks import Regression, task_of
from driftwise.tasks.labels import ClassLabels
from driftwise.tasks.numeric_target import NumericTarget
from driftwise.validation.folds import recent_folds
from driftwise.validation.out_of_time import OutOfTime
from driftwise.version import __version__

_MOST_ROWS, _MOST_ROWS_BESIDE_SERIES = 150_000, 100_000
_MOST_WAITING = 40_000
_BUDGET_FOR_THE_METHOD, _BUDGET_BEFORE_REFERENCE_DATA = 0.7, 0.82


def planned(
    settings: FitSettings,
    X: Any,
    y: Any,
    sample_weight: Any,
    events: Any,
    timing: LabelTiming | None = None,
    only_images: bool = False,
) -> tuple[TablePlan, LabelledTable, EventColumns]:
    """Judge a table. Rows that come with a `timing` are part of one that has been checked as a whole."""
    y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
    target = NumericTarget if settings.task_type is Regression else ClassLabels
    if settings.absent == "zero" and timing is None:
        given, (X, y, sample_weight, _) = with_absent_rows(settings, X, y, sample_weight)
        settings = replace(settings, **settled_by(given))
    past = LabelledTable.of(X, as_column(y), sample_weight, settings, target, timing)
    if settings.absent == "zero" and timing is None:
        # Later rows are spelled as the given ones were.
        clock = replace(past.clock, spelling=given.clock.spelling)
        past = replace(past, placement=replace(past.placement, clock=clock))
    past, made = fit_events(past, read_logs(events, settings.missing))
    plan, past = infer(past, made.telling, settings.time_budget, only_images)
    if names_chronos(settings.encoder) and not (plan.series or past.checked):
        raise DriftwiseError(NO_SERIES.format("chronos-2").replace("choose auto", "leave out --encoder"))
    key = plan.series.key if plan.series else plan.sized_by
    if key and isinstance(plan.target, NumericTarget) and not past.checked:
        plan.target.check_series(past.labels, key.of(past.table), past.table)
    # Directions are those of the last output.
    if (
        plan.directions
        and past.n_classes
        and positive_of(settings, plan.target, np.bincount(past.y).tolist()) == 0
    ):
        plan = replace(plan, directions={name: -sign for name, sign in plan.directions.items()})
    return plan, past, made


def with_absent_rows(settings: FitSettings, X: Any, y: Any, sample_weight: Any) -> tuple[TablePlan, Filled]:
    """The plan of the rows as they are given, and the table with a 0 wherever a series has none."""
    with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # the rows are read again
        past = LabelledTable.of(X, as_column(y), sample_weight, settings, NumericTarget)
        plan = infer(past, {})[0]
        table = plan.aligned(X)
        places = plan.places(table, Spellings(strict=False))
    weight = None if sample_weight is None else read_weights(sample_weight, len(table))
    return plan, with_zeros(plan, table, as_column(y), weight, places)


def settled_by(given: TablePlan) -> dict[str, Any]:
    """What added rows must not change. Their cells would make a column look like a leak."""
    assert given.series is not None
    return {
        "time": list(given.time),
        "period": given.clock.period,
        "series": list(given.series.key.names),
        "keep": list(given.roles),
    }


def encode(
    settings: FitSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    pretrained: Pretrained | None = None,
    timing: LabelTiming | None = None,
    events: Any = None,
) -> tuple[Schema, Domains]:
    """The first half of a fit. After it, a large `X` can be freed."""
    reads_both, pretrained = settings.new_method().reads_both, pretrained or settings.pretrained(X)
    only_images = settings.image is not None and pretrained.images is None and not reads_both
    logs = read_logs(events, settings.missing)
    schema, data = fit_schema(*planned(settings, X, y, sample_weight, logs, timing, only_images), pretrained)
    if timing is None and schema.plan.timing.late and not settings.lean:
        # The model does without them if they cannot be read, as when a log stops before them.
        with suppress(DriftwiseError), warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
            return _with_waiting(schema, data, schema.plan.aligned(X), logs)
    return schema, data


def _with_waiting(schema: Schema, data: Domains, table: Table, logs: Any) -> tuple[Schema, Domains]:
    plan, spellings = schema.plan, Spellings(strict=False)
    time = plan.places(table, spellings).time
    later = np.flatnonzero(plan.timed(table) & (time > data.time.max()) & (time < plan.now + 1))
    later = np.random.default_rng(0).permutation(later)[: _MOST_WAITING // (100 if schema.image else 1)]
    if not len(later):
        return schema, data
    table = table.take(later[np.argsort(time[later], kind="stable")])
    rows = schema.rows(with_events(schema, table, logs), spellings)
    changed = {alert.column for alert in changed_constants(schema, table, rows)}
    constants = {name: value for name, value in plan.constants.items() if name not in changed}
    return replace(schema, plan=replace(plan, constants=constants)), replace(data, waiting=rows)


def positive_of(settings: FitSettings, target: TargetEncoder, class_rows: Sequence[int]) -> int:
    """Constraints are read as being about 1, true or yes, even where that is the commoner class."""
    usual = (
        affirmative_class(target.classes) if settings.monotonic_cst and settings.positive is None else None
    )
    return positive_class(target, settings.positive, class_rows) if usual is None else usual


def fit_model(
    settings: FitSettings,
    schema: Schema,
    data: Domains,
    started: float | None = None,
    cache: Cache | None = None,
) -> Model:
    """The second half. The time budget runs from `started`, a value of `time.monotonic()`."""
    chosen, horizon, numeric = make_method(settings.method), int(settings.horizon), not data.classes
    waiting, (schema, whole) = data.waiting, _with_series_for(chosen, schema, replace(data, waiting=None))
    # A forecaster leaves new series to a linear model.
    method, data = Linear() if isinstance(chosen, Forecaster) else chosen, schema.learnable(whole)
    method.check_periods(data)
    if schema.plan.series:  # series need every row, and the table's model beside them only the newest
        data = data.take(slice(-_MOST_ROWS_BESIDE_SERIES, None))
    class_rows = tuple(int((data.y == code).sum()) for code in range(data.n_classes))
    positive = positive_of(settings, schema.plan.target, class_rows) if settings.decides else None
    context = Context(
        seed=settings.seed(),
        device=settings.device,
        horizon=horizon,
        deadline=(time.monotonic() if started is None else started) + (settings.time_budget or math.inf),
        cache=None if settings.time_budget else cache,  # work that was cut short must not reach other fits
    )
    context = context.caching().share(1 if settings.lean else _BUDGET_BEFORE_REFERENCE_DATA)
    n_folds = 1 + (data.images is None) if numeric else int(settings.goal.given or not settings.lean)
    # A method that keeps no record of its own is fitted once more, which takes its share of the budget.
    more_to_fit = numeric or (n_folds > 0 and type(method).out_of_time is Method.out_of_time)
    for_table = context.share(0.5 if schema.plan.series else 1)
    method.fit(data, for_table.share(_BUDGET_FOR_THE_METHOD if more_to_fit else 1))
    tested = held_out(method, data, for_table, n_folds)
    foreseeable = tested and tested.of_known_classes(data)
    model = Model(
        settings=settings,
        schema=schema,
        task=task_of(data),
        training=TrainingFacts(len(whole), len(whole.periods), class_rows, horizon, __version__),
        method=method,
        uncertainty=_uncertainty(settings, schema, data, tested, for_table) if numeric else None,
        decision=None if positive is None else Decision.chosen(positive, settings.goal, foreseeable),
    )
    if schema.plan.series:
        model, tested = _with_series(model, chosen, whole, tested, context)
    if settings.lean:
        return model
    kept = tested if numeric else foreseeable
    reference = ReferenceData.of(schema, whole, horizon, kept, model.predict_raw, model.members, waiting)
    return replace(model, reference=replace(reference, later=LaterScores.of(model, tested)))


def _with_series_for(method: Method, schema: Schema, data: Domains) -> tuple[Schema, Domains]:
    """A method that takes the rows as independent keeps no series' name."""
    if isinstance(method, Forecaster) and schema.plan.series is None:
        raise DriftwiseError(NO_SERIES.format(method.name))
    if method.series_members or schema.plan.series is None:
        return schema, data
    return replace(schema, plan=replace(schema.plan, series=None)), replace(data, series=None, step=None)


def _with_series(
    model: Model, chosen: Method, data: Domains, tested: OutOfTime | None, context: Context
) -> tuple[Model, OutOfTime | None]:
    """With its forecaster; and the newest fold of `tested`, as the whole blend would have predicted it."""
    schema, fold = model.schema, tested and tested.of_rows(tested.origin == tested.origin.max())
    assert schema.plan.series is not None and data.step is not None
    size = schema.size_of(fold.rows)[:, None] if fold and fold.rows else np.ones((1, 1))
    in_units = fold and replace(
        fold, predictions=fold.predictions * size, rows=fold.rows and schema.absolute(fold.rows)
    )
    horizon = len(steps_ahead(schema, int(data.step.max()), model.last_period_covered))
    context = replace(
        context,
        seasons=schema.plan.series.seasons,
        steps_ahead=max(1, horizon),
        pretrained_forecaster=names_chronos(model.settings.encoder),
    )
    series = chosen if isinstance(chosen, Forecaster) else Forecaster()
    predicted = series.fit_beside(schema.absolute(data), context, chosen.series_members, in_units)
    if fold and predicted is not None:
        tested = replace(fold, predictions=(predicted[:, None] / size)[None])
    return replace(model, series=series), tested


def _uncertainty(
    settings: FitSettings, schema: Schema, data: Domains, tested: OutOfTime | None, context: Context
) -> Uncertainty:
    data = replace(data, columns=tuple(replace(column, direction=0) for column in data.columns))
    if schema.sizes:  # a small series' interval is to hold as often as a large one's
        data = schema.with_own_weights(data)
        tested = tested and replace(tested, rows=tested.rows and schema.with_own_weights(tested.rows))
    return Uncertainty.fit(data, tested, context, bounded=settings.bounds is not None)


def held_out(method: Method, data: Domains, context: Context, n_folds: int) -> OutOfTime | None:
    """The method's own record or, if it keeps none, that of fits before the newest folds of `data`."""
    if (found := method.out_of_time()) is not None:
        return found
    for past, newest in recent_folds(data.sample(_MOST_ROWS), context.horizon, n_folds):
        if len(past.periods) >= method.min_periods and context.seconds_left > 0:
            try:
                predictions = Pipeline("", method.tuned()).fitted(past, context.share(0.7)).predict(newest)
            except DriftwiseError:  # the older rows alone may be too few for it, though all were enough
                continue
            fold = OutOfTime.of(task_of(past), predictions[None], newest, past.period.max())
            found = fold if found is None else found.joined(fold)
    return found
