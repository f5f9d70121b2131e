"""The backtest: replay the past from several origins, then score, judge and diagnose."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.pairing import by_index
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.table import Columns, Table
from driftwise.errors import DriftwiseError, DriftwiseWarning, suggest
from driftwise.estimators.encoders import EncoderNames
from driftwise.estimators.loading import ESTIMATORS
from driftwise.estimators.regressor import COVERAGE
from driftwise.evaluation.candidates import Methods, Usual, candidates_for
from driftwise.evaluation.drift_study import DriftStudy
from driftwise.evaluation.fit_command import FitCommand
from driftwise.evaluation.history import History
from driftwise.evaluation.leakage import ColumnWarning, check_columns
from driftwise.evaluation.plot_data import Boundaries, Gallery
from driftwise.evaluation.record import Setup
from driftwise.evaluation.replay import replay_all
from driftwise.evaluation.result import BacktestResult
from driftwise.evaluation.retraining import Retraining
from driftwise.evaluation.scoring import period_name, ranked, score_replay
from driftwise.evaluation.verdict import decide, staleness
from driftwise.features.labelled_table import about_a_leak
from driftwise.features.schema import TimeColumns
from driftwise.features.usable_rows import read_weights
from driftwise.model_selection.decisions import Goal
from driftwise.model_selection.splitter import RollingOrigin
from driftwise.tasks import METRICS, Classification, Metric, task_of
from driftwise.tasks.choice import guess_task, task_named
from driftwise.tasks.decision_metrics import DECISION_METRICS
from driftwise.wording import listed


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
    coverage: float = COVERAGE,
    sample_weight: Any = None,
    image: str | int | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    encoder: EncoderNames = None,
    categorical: Columns = None,
    numeric: Columns = None,
    text: Columns = None,
    keep: Columns = None,
    missing: Any = None,
    bounds: Any = None,
    positive: Any = None,
    cost: tuple[float, float] | str | None = None,
    recall: float | None = None,
    precision: float | None = None,
    retraining: int | None = None,
    time_budget: float | None = None,
    random_state: int | np.random.RandomState | None = None,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
    keep_models: bool = False,
) -> BacktestResult:
    """Find out whether any of `methods` would have beaten the usual approaches on periods it had not seen.

    Trees trained once, retrained trees and recency-weighted trees always take part; for numbers they are
    given the time and the calendar. Arguments that are not listed here are those of the estimators.

    Args:
        methods: names, configured methods and scikit-learn estimators, in a list or by name in a dictionary.
        origins, gap: as for `RollingOrigin`.
        metric: the one that decides. For classes, log_loss (the default), accuracy, balanced_accuracy,
            brier, roc_auc or average_precision; for numbers, rmse (the default) or mae.
        task: "classification" or "regression". None takes a continuous target as regression.
        coverage: for numbers, the share of targets that the intervals are meant to hold.
        sample_weight: weights rows in training and in scoring alike.
        retraining: also replay this many of the last periods with the recommended model frozen, updated
            each period, and fitted again each period.
        time_budget: seconds for each fit of a driftwise challenger; the usual approaches always finish.
        jobs: local processes, each taking an origin at a time; -1 for every core.
        scheduler: the address of a Dask scheduler to use instead.
        keep_models: keep what was fitted at each origin, in `models`.
    """
    check_metric(metric)
    y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
    y, weight = _paired(len(Table.of(X)), y, sample_weight)
    task = task or (None if bounds is None else "regression")
    task_type = guess_task(y, weight, missing_codes(missing)) if task is None else task_named(task)
    metric = (
        check_metric(metric, task_type.metrics | (DECISION_METRICS if task_type is Classification else {}))
        or task_type.loss_name
    )
    usual = Usual.of(task_type)
    candidates = candidates_for(methods, usual)
    for candidate in candidates:
        candidate.check_suits(task_type)
    reading: dict[str, Any] = {"time": time, "period": period, "date_format": date_format, "decimal": decimal}
    splitter = RollingOrigin(origins, horizon=horizon, gap=gap, **reading)
    splitter.check_settings()
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    estimator = ESTIMATORS[task_type.name](
        usual.retrained,
        horizon=horizon + gap,
        image=image,
        encoder=encoder,
        categorical=categorical,
        numeric=numeric,
        text=text,
        keep=keep,
        missing=missing,
        bounds=bounds,
        positive=positive,
        cost=cost,
        recall=recall,
        precision=precision,
        time_budget=time_budget,
        random_state=random_state,
        device=device,
        **reading,
    )
    estimator.check_settings()
    if coverage != COVERAGE and "coverage" not in task_type.metrics:
        raise DriftwiseError(
            "--coverage sets the intervals of numbers, "
            "and this backtest is of classes. Leave it out, or give "
            "--task regression."
        )
    estimator.check_coverage(None if coverage == COVERAGE else coverage)
    history = History.of(X, y, weight, estimator, splitter).with_positive(wanted=metric in DECISION_METRICS)
    if retraining is not None:
        Retraining.periods(history, retraining, gap)
    table, plan, target = history.table, history.plan, history.target
    clock, last = plan.clock, plan.folds[-1]
    estimator.set_params(period=clock.period, time=history.estimator.time)
    gallery = None
    if image is not None:
        gallery = Gallery.of(history, table.find(image, "image")) if len(history.classes) else None
        history = history.with_images_read()
    if not any(candidate.external for candidate in candidates):
        history = replace(history, X=None)

    schema, past = history.encode(last.train)
    kept = [table.names[at] for at in table.find_all(keep, "--keep")]
    flagged = [one for one in check_columns(past, schema, kept) if one.column in table.names]
    flagged[:0] = [
        ColumnWarning(name, "leak", about_a_leak(why)) for name, why in (history.leaks | schema.leaks).items()
    ]
    for one in flagged:  # before the long wait, which they may make pointless
        warnings.warn(str(one), DriftwiseWarning, stacklevel=2)
    without = {one.column for one in flagged if one.only_tells_rows_apart}
    diagnosis, level = DriftStudy(
        history=history, schema=schema, past=past, without=without, coverage=coverage
    ).run()
    scorer = task_of(past)
    del past

    final = last.test[plan.period[last.test] == plan.period[last.test].max()]
    newest = history.rows(final)
    boundaries = Boundaries.around(schema, newest, history.y[final], clock.label(plan.period[final[0]]))
    history = replace(history, probe=None if boundaries is None else boundaries.probe(newest))
    outcome = replay_all(history, candidates, keep_models, coverage, jobs, scheduler)
    names = [candidate.name for candidate in candidates] + [usual.once]
    ledger, predictions, calibration, failures = score_replay(history, scorer, outcome, names)

    external = [candidate.name for candidate in candidates if candidate.external]
    verdict = decide(ledger, metric, [name for name in names if name not in usual], external, usual)
    best = verdict.recommended
    if verdict.outcome != "switch":  # no lead is proven, and whoever has no model yet should fit the best
        best = next(name for name in ranked(ledger, metric) if name not in external)
    deployed = usual.retrained if best == usual.once else best
    chosen = candidates[names.index(deployed)]
    own = candidates[names.index(usual.retrained)] if chosen.external else chosen
    importances, over_time = outcome.importances.get(own.name, (pd.Series(dtype=float), pd.DataFrame()))
    goal = Goal.of(cost, recall, precision)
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
            task=task_type.name,
            coverage=float(coverage) if "coverage" in task_type.metrics else None,
            positive=None if history.positive is None else str(history.classes[history.positive]),
            threshold_for=goal.describe() if goal.given else None,
        ),
        verdict=verdict,
        staleness=staleness(ledger, metric, usual),
        diagnosis=diagnosis,
        warnings=tuple(flagged),
        failures=failures,
        predictions=predictions,
        calibration=calibration,
        recipe=None if chosen.external else FitCommand.of(chosen, estimator, table, target, task is not None),
        models={
            (name, period_name(clock, origin)): model for (name, origin), model in outcome.models.items()
        },
        ledger=ledger,
        boundaries=boundaries and boundaries.with_predictions(outcome.probed),
        gallery=gallery,
        level=level,
        retraining=Retraining.of(history, scorer, own, metric, retraining, gap) if retraining else None,
        explained=own.name,
        importances=importances,
        importance_history=over_time,
    )
    for note in result.notes:
        warnings.warn(note, DriftwiseWarning, stacklevel=2)
    return result


def check_metric(metric: str | None, known: Mapping[str, Metric] = METRICS) -> str | None:
    """The metric's proper name. Before the rows have shown their task, that of any task will do."""
    if metric is None:
        return None
    name = str(metric).strip().lower().replace("-", "_").replace(" ", "_")
    deciding = [key for key, one in known.items() if one.decides]
    if name in deciding:
        return name
    if name in METRICS and not METRICS[name].decides:
        choices = "average_precision" if name in DECISION_METRICS else "rmse or mae"
        raise DriftwiseError(
            f"The metric {name!r} is reported but cannot decide, since a poor model can score well on it. "
            f"Choose {choices}."
        )
    if name in METRICS:
        choices = listed(deciding, len(deciding), " or ")
        raise DriftwiseError(
            f"There is no metric {metric!r} for this task. Choose {choices}, or another --task."
        )
    raise DriftwiseError(f"There is no metric {metric!r}. {suggest(name, deciding)}")


def _paired(n_rows: int, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray | None]:
    """The targets as one column, and the weights, each with an entry for every row."""
    if np.ndim(y) == 0 or np.shape(y)[1:] not in ((), (1,)):
        raise DriftwiseError("y must hold one label for each row of X.")
    if len(y) != n_rows:
        raise DriftwiseError(f"X has {n_rows:,} rows and y has {len(y):,}. Give one label a row.")
    weight = None if sample_weight is None else read_weights(sample_weight, n_rows)
    return y if np.ndim(y) == 1 else np.asarray(y).ravel(), weight
