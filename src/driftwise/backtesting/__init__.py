"""The backtest: plan the folds, replay the past from each origin, score the predictions, give a verdict."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.backtesting.candidates import Baselines, Candidate, Methods, candidates_for
from driftwise.backtesting.drift_study import DriftStudy
from driftwise.backtesting.fit_command import FitCommand
from driftwise.backtesting.known_ahead import about_known_ahead, known_ahead
from driftwise.backtesting.plan import History
from driftwise.backtesting.plot_data import Boundaries, Gallery
from driftwise.backtesting.record import Setup
from driftwise.backtesting.replay import replay_all
from driftwise.backtesting.result import BacktestResult
from driftwise.backtesting.retraining import Retraining
from driftwise.backtesting.scoring import check_metric, period_name, ranked, review_tables, score_replay
from driftwise.backtesting.verdict import Verdict, decide, staleness
from driftwise.data.domains import Domains
from driftwise.data.pairing import by_index, split_target
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.schema import Schema
from driftwise.model.fitting import settled_by, with_absent_rows
from driftwise.model.outputs import COVERAGE, Outputs
from driftwise.model.settings import FitSettings
from driftwise.plan.findings import Finding
from driftwise.plan.options import named_by
from driftwise.plan.placement import read_weights
from driftwise.plan.suspects import suspect_columns
from driftwise.tasks import Classification, Task, guess_task, task_named, task_of
from driftwise.tasks.class_metrics import DECISION_METRICS, RANKING_METRICS
from driftwise.tasks.regression import SERIES_METRICS
from driftwise.tasks.review import segments_of

_OF_NUMBERS = ("bounds", "series", "absent", "past_only")


def backtest(
    X: Any,
    y: Any,
    *,
    methods: Methods = ("auto",),
    origins: int | Sequence[Any] | None = None,
    gap: int = 0,
    metric: str | None = None,
    coverage: float = COVERAGE,
    quantiles: Any = None,
    sample_weight: Any = None,
    events: Any = None,
    segment: Any = None,
    retraining: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    keep_models: bool = False,
    **arguments: Any,
) -> BacktestResult:
    """Find out whether any of `methods` would have beaten the baselines on periods that it had not seen.

    Trees trained once, retrained trees and recency-weighted trees always take part; for numbers they are
    given the time and the calendar. For series, so do seasonal naive and exponential smoothing.

    Args:
        methods: names, configured methods and scikit-learn estimators, in a list or by name in a dictionary.
        origins/gap: as for `RollingOrigin`.
        metric: the one that decides. For classes, log_loss (the default), accuracy, balanced_accuracy,
            brier, roc_auc, average_precision, gini or ks; for numbers, rmse (the default), mae or pinball;
            for series also mase or wape.
        coverage: for numbers, the share of targets that the intervals are meant to hold.
        quantiles: for numbers, those whose pinball loss is given. None takes the median and the interval.
        sample_weight: weights rows in training and in scoring alike.
        events: logs of `Events`, whose features every method is given.
        segment: a column, or a value for each row, by which the results are also given in `by_segment`.
        retraining: also replay this many of the last periods with the recommended model frozen, updated
            each period, and fitted again each period.
        jobs: local processes, each taking an origin at a time; -1 for every core.
        scheduler: the address of a Dask scheduler to use instead.
        keep_models: keep what was fitted at each origin, in `models`.
        arguments: those of `FitSettings`, such as `time`, `period` and `horizon`. Without `task`, a
            continuous target means regression. `time_budget` is for each fit of a driftwise challenger.

    Examples:
        >>> from driftwise.datasets import make_drift
        >>> X = make_drift("turn", n_periods=8, rows_per_period=50)
        >>> y = X.pop("label")
        >>> result = backtest(X, y, time="period", period=1, methods="linear", origins=2)
        >>> sorted(result.overall["method"])
        ['linear', 'recent-trees', 'trees', 'trees-once']
    """
    check_metric(metric)
    outputs, (X, y) = Outputs(coverage, quantiles), split_target(X, y)
    y, weight = _paired(X, y, sample_weight)
    settings = _settings(y, weight, arguments)
    metric = _checked_scoring(settings.task_type, metric, outputs)
    candidates = candidates_for(methods, Baselines.of(settings.task_type))
    for candidate in candidates:
        candidate.check_suits(settings.task_type)
        if settings.monotonic_cst and not candidate.external:
            candidate.model.check_monotone()
    segments = (
        None
        if segment is None
        else segments_of(Table.of(X), by_index(X, segment, "segment") if np.ndim(segment) else segment)
    )

    asked = settings
    if settings.absent == "zero":  # the added rows are scored too
        given, (filled, y, weight, source) = with_absent_rows(settings, X, y, weight)
        X = pd.DataFrame({name: filled.column(at).to_pandas() for at, name in enumerate(filled.names)})
        X.attrs["separator"] = filled.separator
        settings = replace(settings, absent="unknown", **settled_by(given))
        segments = None if segments is None else segments.iloc[source].reset_index(drop=True)

    # Plan: place the folds, and look at the rows up to the last origin before the long wait.
    history = History.of(X, y, weight, settings, origins, gap, events).with_positive(
        metric in DECISION_METRICS
    )
    if metric in RANKING_METRICS and len(history.classes) != 2:
        raise DriftwiseError(f"The metric {metric!r} is for two classes. Choose roc_auc.")
    if retraining is not None:
        Retraining.periods(history, retraining, gap)
    table, gallery = history.table, Gallery.of(history)
    history = history.for_workers(keep_input=any(candidate.external for candidate in candidates))
    schema, past = history.encode(history.plan.folds[-1].origin)
    if metric in SERIES_METRICS and schema.plan.series is None:
        raise DriftwiseError(f"The metric {metric!r} is for series, and none were found. Give --series.")
    history = replace(history, series=schema.plan.series.key.names if schema.plan.series else None)
    baselines = Baselines.of(settings.task_type, history.series is not None)
    candidates = candidates_for(methods, baselines)
    flagged, task = _flagged_columns(history, schema, past), task_of(past)
    without = {one.column for one in flagged if (one.kind, one.certainty) == ("time", "sure")}
    diagnosis, level = DriftStudy(history, schema, past, without, coverage).run()
    ahead = known_ahead(schema)
    del past
    boundaries, history = _boundaries(history, schema)

    replayed = replay_all(history, candidates, keep_models, outputs, jobs, scheduler)
    names = [candidate.name for candidate in candidates] + [baselines.once]
    score_table, predictions, calibration, failures = score_replay(history, task, replayed, names, outputs)
    verdict, chosen, own = _recommended(score_table, metric, candidates, baselines)
    if ahead:
        about = about_known_ahead(ahead, history, task, own, score_table, metric, outputs, jobs, scheduler)
        verdict = replace(verdict, reason=f"{verdict.reason} {about}")
    cut_offs, by_segment = review_tables(history, task, replayed, names, segments)

    clock, task_given = history.plan.clock, bool(arguments.get("task"))
    importances, over_time = replayed.importances.get(own.name, (pd.Series(dtype=float), pd.DataFrame()))
    to_fit = replace(
        asked,
        period=clock.period,
        time=history.settings.time,
        horizon=history.settings.horizon,
        encoder=history.settings.encoder,
    )
    result = BacktestResult(
        setup=Setup.of(history, gap, metric, coverage, None if segments is None else str(segments.name)),
        verdict=verdict,
        staleness=staleness(score_table, metric, baselines),
        diagnosis=diagnosis,
        warnings=tuple(flagged),
        failures=failures,
        predictions=predictions,
        calibration=calibration,
        cut_offs=cut_offs,
        by_segment=by_segment,
        recipe=None
        if chosen.external
        else FitCommand.of(chosen, to_fit, table, history.target, task_given, schema.events),
        models={(name, period_name(clock, at)): model for (name, at), model in replayed.models.items()},
        score_table=score_table,
        boundaries=boundaries and boundaries.with_predictions(replayed.probed),
        gallery=gallery,
        level=level,
        retraining=Retraining.of(history, task, own, metric, retraining, gap) if retraining else None,
        explained=own.name,
        importances=importances,
        importance_history=over_time,
    )
    for note in result.failure_notes:
        warnings.warn(note, DriftwiseWarning, stacklevel=2)
    return result


def _paired(X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray | None]:
    """The targets as one column, and the weights, each with an entry for every row."""
    y, sample_weight, n_rows = by_index(X, y), by_index(X, sample_weight, "sample_weight"), len(Table.of(X))
    if np.ndim(y) == 0 or np.shape(y)[1:] not in ((), (1,)):
        raise DriftwiseError("y must hold one label for each row of X.")
    if len(y) != n_rows:
        raise DriftwiseError(f"X has {n_rows:,} rows and y has {len(y):,}. Give one label a row.")
    weight = None if sample_weight is None else read_weights(sample_weight, n_rows)
    return y if np.ndim(y) == 1 else np.asarray(y).ravel(), weight


def _settings(y: Any, weight: np.ndarray | None, arguments: dict[str, Any]) -> FitSettings:
    """With the task settled, and one seed for every fit."""
    if "method" in arguments:
        raise DriftwiseError("A backtest compares several methods. Name them in `methods`, not in `method`.")
    of_numbers = any(arguments.get(name) is not None and arguments[name] is not False for name in _OF_NUMBERS)
    named = arguments.get("task") or ("regression" if of_numbers else None)
    task = task_named(named) if named else guess_task(y, weight, missing_codes(arguments.get("missing")))
    arguments = arguments | {"task": task.name}
    settings = FitSettings(Baselines.of(task).retrained, **arguments)
    return settings if settings.random_state is None else replace(settings, random_state=settings.seed())


def _checked_scoring(task: type[Task], metric: str | None, asked: Outputs) -> str:
    """The name of the metric that decides."""
    if asked.levels != Outputs().levels and "coverage" not in task.metrics:
        raise DriftwiseError(
            "--coverage and --quantiles are for numbers, and this backtest is of classes. Leave them out, or "
            "give --task regression."
        )
    return (
        check_metric(
            metric,
            task.metrics | (DECISION_METRICS | RANKING_METRICS if task is Classification else SERIES_METRICS),
        )
        or task.loss_name
    )


def _flagged_columns(history: History, schema: Schema, past: Domains) -> list[Finding]:
    """Each is warned of now, since it may make the replay pointless. The table's leaks have been."""
    plan = schema.plan
    trusted = {*named_by(history.settings, "keep", history.table, before_events=True), *plan.keys}
    found = [one for one in plan.findings if one.kind in ("leak", "identifier")]
    found = [
        one
        for one in (*found, *suspect_columns(schema.learnable(past), trusted))
        if one.column in schema.given
    ]
    for one in found:
        warnings.warn(str(one), DriftwiseWarning, stacklevel=3)
    return [*history.leaks, *sorted(found, key=lambda one: one.kind != "leak")]


def _boundaries(history: History, schema: Schema) -> tuple[Boundaries | None, History]:
    """A grid around the last test period, and the history that has each method predict on it."""
    plan, test = history.plan, history.plan.folds[-1].test
    final = test[plan.period[test] == plan.period[test].max()]
    if history.logs:  # each origin makes its own columns of them
        return None, history
    newest = history.rows(final)
    boundaries = Boundaries.around(schema, newest, history.y[final], plan.clock.label(plan.period[final[0]]))
    return boundaries, replace(history, probe=None if boundaries is None else boundaries.probe(newest))


def _recommended(
    score_table: pd.DataFrame, metric: str, candidates: list[Candidate], baselines: Baselines
) -> tuple[Verdict, Candidate, Candidate]:
    """The verdict, the candidate to fit, and the one that stands in for it where it is the user's own."""
    by_name = {candidate.name: candidate for candidate in candidates}
    external = [name for name, candidate in by_name.items() if candidate.external]
    verdict = decide(
        score_table, metric, [name for name in by_name if name not in baselines], external, baselines
    )
    best = verdict.recommended
    if verdict.outcome != "switch":  # no lead is proven, and whoever has no model yet should fit the best
        best = next(name for name in ranked(score_table, metric) if name not in external)
    chosen = by_name[baselines.retrained if best == baselines.once else best]
    return verdict, chosen, by_name[baselines.retrained] if chosen.external else chosen
