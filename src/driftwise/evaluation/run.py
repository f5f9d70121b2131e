"""The backtest: replay the past from several origins, then score, judge and diagnose."""

import os
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftwise.data.table import Columns
from driftwise.drift.diagnosis import diagnose
from driftwise.errors import DriftwiseError, DriftwiseWarning, suggest
from driftwise.estimators.classifier import EvolvingClassifier
from driftwise.evaluation.candidates import RETRAINED, TRAINED_ONCE, USUAL, Methods, candidates_for
from driftwise.evaluation.fit_command import FitCommand
from driftwise.evaluation.history import History
from driftwise.evaluation.leakage import check_columns
from driftwise.evaluation.plot_data import Boundaries, Gallery
from driftwise.evaluation.record import Setup
from driftwise.evaluation.replay import replay_all
from driftwise.evaluation.result import BacktestResult
from driftwise.evaluation.scoring import period_name, score_replay
from driftwise.evaluation.verdict import decide, staleness
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.schema import TimeColumns
from driftwise.model_selection.splitter import RollingOrigin
from driftwise.tasks import METRICS, task_of


def backtest(
    X: Any,
    y: Any,
    *,
    time: TimeColumns = None,
    period: str | float | None = None,
    horizon: int = 1,
    methods: Methods = ("auto",),
    origins: int | Sequence[Any] | None = None,
    gap: int = 0,
    metric: str | None = None,
    task: str | None = None,
    sample_weight: Any = None,
    image: str | int | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoder: str | os.PathLike[str] | None = None,
    categorical: Columns = None,
    numeric: Columns = None,
    time_budget: float | None = None,
    random_state: int | np.random.RandomState | None = None,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
    keep_models: bool = False,
) -> BacktestResult:
    """Find out whether any of `methods` would have beaten the usual approaches on periods it had not seen.

    Trees trained once, retrained trees and recency-weighted trees always take part. Arguments that are not
    listed here are those of `EvolvingClassifier`.

    Args:
        methods: names, configured methods and scikit-learn classifiers, in a list or by name in a dictionary.
        origins, gap: as for `RollingOrigin`.
        metric: the one that decides: log_loss (the default), accuracy, balanced_accuracy, brier or roc_auc.
        sample_weight: weights rows in training and in scoring alike.
        time_budget: seconds for each fit of a driftwise challenger; the usual approaches always finish.
        jobs: local processes, each taking an origin at a time; -1 for every core.
        scheduler: the address of a Dask scheduler to use instead.
        keep_models: keep what was fitted at each origin, in `models`.
    """
    check_metric(metric)
    candidates = candidates_for(methods)
    reading: dict[str, Any] = {"time": time, "period": period, "date_format": date_format, "decimal": decimal}
    splitter = RollingOrigin(origins, horizon=horizon, gap=gap, **reading)
    splitter.check_settings()
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    estimator = EvolvingClassifier(
        RETRAINED,
        horizon=horizon + gap,
        image=image,
        encoder=encoder,
        categorical=categorical,
        numeric=numeric,
        time_budget=time_budget,
        random_state=random_state,
        device=device,
        **reading,
    )
    estimator.check_settings()
    target = getattr(y, "name", None)
    history = History.of(X, y, sample_weight, estimator, splitter)
    table, plan = history.table, history.plan
    clock, last = plan.clock, plan.folds[-1]
    estimator.set_params(period=clock.period)
    gallery = None
    if image is not None:
        gallery = Gallery.of(history, table.find(image, "image")) if len(history.classes) else None
        history = history.with_images_read()
    if not any(candidate.external for candidate in candidates):
        history = replace(history, X=None)

    schema, past = history.encode(last.train)
    task = task_of(past)
    metric = check_metric(metric, task.metrics) or task.loss_name
    for candidate in candidates:
        candidate.check_suits(task)
    flagged = [one for one in check_columns(past, schema.left_out) if one.column in table.names]
    for one in flagged:  # before the long wait, which they may make pointless
        warnings.warn(str(one), DriftwiseWarning, stacklevel=2)
    diagnosis = diagnose(
        past,
        horizon=horizon + gap,
        label=clock.label,
        categories={rule.name: rule.categories for rule in schema.rules if isinstance(rule, CategoryEncoder)},
        without={one.column for one in flagged if one.only_tells_rows_apart},
        seed=history.seed,
    )
    del past

    final = last.test[plan.period[last.test] == plan.period[last.test].max()]
    newest = history.rows(final)
    boundaries = Boundaries.around(schema, newest, history.y[final], clock.label(plan.period[final[0]]))
    history = replace(history, probe=None if boundaries is None else boundaries.probe(newest))
    outcome = replay_all(history, candidates, keep_models, jobs, scheduler)
    names = [candidate.name for candidate in candidates] + [TRAINED_ONCE]
    ledger, predictions, calibration, failures = score_replay(history, task, outcome, names)

    external = [candidate.name for candidate in candidates if candidate.external]
    verdict = decide(ledger, metric, [name for name in names if name not in USUAL], external)
    deployed = RETRAINED if verdict.recommended == TRAINED_ONCE else verdict.recommended
    chosen = candidates[names.index(deployed)]
    result = BacktestResult(
        setup=Setup(
            target=None if target is None else str(target),
            classes=tuple(map(str, history.classes)),
            n_rows=int((plan.period >= 0).sum()),
            rows_left_out=history.left_out,
            period=clock.describe(),
            first_period=clock.label(0),
            last_period=clock.label(clock.last),
            origins=tuple(period_name(clock, fold.origin) for fold in plan.folds),
            horizon=horizon,
            gap=gap,
            metric=metric,
        ),
        verdict=verdict,
        staleness=staleness(ledger, metric),
        diagnosis=diagnosis,
        warnings=tuple(flagged),
        failures=failures,
        predictions=predictions,
        calibration=calibration,
        recipe=None if chosen.external else FitCommand.of(chosen, estimator, table, target),
        models={
            (name, period_name(clock, origin)): model for (name, origin), model in outcome.models.items()
        },
        ledger=ledger,
        boundaries=boundaries and boundaries.with_predictions(outcome.probed),
        gallery=gallery,
    )
    for note in result.notes:
        warnings.warn(note, DriftwiseWarning, stacklevel=2)
    return result


def check_metric(metric: str | None, known: Collection[str] = METRICS) -> str | None:
    """The metric's proper name. Before the rows have shown their task, that of any task will do."""
    name = str(metric).strip().lower().replace("-", "_").replace(" ", "_")
    if metric is not None and name not in known:
        raise DriftwiseError(f"There is no metric {metric!r}. {suggest(name, known)}")
    return metric and name
