"""Makes a `Model`: encodes the rows, fits the method, and tests it on periods that it had not seen."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from driftwise.data.context import Cache, Context
from driftwise.data.domains import Domains
from driftwise.data.pairing import as_column, by_index
from driftwise.errors import DriftwiseError
from driftwise.features.fit_schema import KINDS, Pretrained, fit_schema
from driftwise.features.label_timing import LabelTiming
from driftwise.features.schema import EventColumns, Schema
from driftwise.methods.base import Method
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.registry import make_method
from driftwise.methods.series.fitting import fit_forecaster
from driftwise.model import Model, TrainingFacts
from driftwise.model.decisions import Decision
from driftwise.model.events import fit_events
from driftwise.model.forecasting import steps_ahead
from driftwise.model.monotone import directions_for, positive_of
from driftwise.model.reference import ReferenceData
from driftwise.model.settings import FitSettings
from driftwise.model.uncertainty import Uncertainty
from driftwise.tasks import task_of
from driftwise.validation.folds import recent_folds
from driftwise.validation.out_of_time import OutOfTime
from driftwise.version import __version__

_MOST_ROWS, _MOST_ROWS_BESIDE_SERIES = 150_000, 100_000
_BUDGET_FOR_THE_METHOD, _BUDGET_BEFORE_REFERENCE_DATA = 0.7, 0.82


def encode(
    settings: FitSettings,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    pretrained: Pretrained | None = None,
    timing: LabelTiming | None = None,
    events: Any = None,
) -> tuple[Schema, Domains]:
    """The first half of a fit. After it, a large `X` can be freed.

    Rows that come with a `timing` are part of a table that has been checked as a whole. `events` are the
    user's
    logs, or else the `EventColumns` that `X` has already.
    """
    method = settings.new_method()
    y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
    X, events = (X, events) if isinstance(events, EventColumns) else fit_events(settings, X, events)
    return fit_schema(
        X,
        as_column(y),
        sample_weight,
        **settings.table_keywords,
        vetted=timing is not None,
        timing=timing,
        pretrained=pretrained or settings.pretrained(X),
        kinds={kind: getattr(settings, kind) for kind in KINDS},
        beside_images=method.reads_both,
        budget=settings.time_budget,
        series=settings.series,
        events=events,
        monotone=partial(directions_for, settings),
    )


def fit_model(
    settings: FitSettings,
    schema: Schema,
    data: Domains,
    started: float | None = None,
    cache: Cache | None = None,
) -> Model:
    """The second half. The time budget runs from `started`, a value of `time.monotonic()`."""
    method, horizon, numeric = make_method(settings.method), int(settings.horizon), not data.classes
    method.check_periods(data)
    schema, data = _with_series_for(method, schema, data)
    # Series need every row, and the table's model beside them only the newest.
    whole, data = data, data.take(slice(-_MOST_ROWS_BESIDE_SERIES, None)) if schema.series else data
    class_rows = tuple(int((data.y == code).sum()) for code in range(data.n_classes))
    positive = positive_of(settings, schema.target, class_rows) if settings.decides else None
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
    for_table = context.share(0.5 if schema.series else 1)
    method.fit(data, for_table.share(_BUDGET_FOR_THE_METHOD if more_to_fit else 1))
    tested = held_out(method, data, for_table, n_folds)
    model = Model(
        settings=settings,
        schema=schema,
        task=task_of(data),
        training=TrainingFacts(len(whole), len(whole.periods), class_rows, horizon, __version__),
        method=method,
        uncertainty=_uncertainty(settings, schema, data, tested, for_table) if numeric else None,
        decision=None if positive is None else Decision.chosen(positive, settings.goal, tested),
    )
    if schema.series:
        model, tested = _with_series(model, whole, tested, context)
    if settings.lean:
        return model
    return replace(
        model,
        reference=ReferenceData.of(schema, whole, horizon, tested, model.predict_raw, model.members),
    )


def _with_series_for(method: Method, schema: Schema, data: Domains) -> tuple[Schema, Domains]:
    """A method that takes the rows as independent keeps no series' name."""
    if method.series_members and "table" not in method.series_members and schema.series is None:
        raise DriftwiseError(
            f"{method.name} forecasts series, and none were found. Name their columns with --series, or "
            "choose auto."
        )
    if method.series_members or schema.series is None:
        return schema, data
    return replace(schema, series=None), replace(data, series=None, step=None)


def _with_series(
    model: Model, data: Domains, tested: OutOfTime | None, context: Context
) -> tuple[Model, OutOfTime | None]:
    """With its forecaster; and the newest fold of `tested`, as the whole blend would have predicted it."""
    schema, fold = model.schema, tested and tested.of_rows(tested.origin == tested.origin.max())
    assert schema.series is not None and data.step is not None
    size = schema.size_of(fold.rows)[:, None] if fold and fold.rows else np.ones((1, 1))
    in_units = fold and replace(fold, predictions=fold.predictions * size)
    horizon = len(steps_ahead(schema, int(data.step.max()), model.last_period_covered, idle=True))
    series, predicted = fit_forecaster(
        schema.absolute(data),
        schema.series.seasons,
        max(1, horizon),
        model.method.series_members,
        in_units,
        context,
    )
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
