"""One origin's work: learn everything afresh from the rows up to it, then predict the rows after it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.backtesting.candidates import Candidate
from driftwise.backtesting.plan import History
from driftwise.backtesting.sklearn_adapter import SklearnAdapter
from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.errors import DriftwiseError
from driftwise.estimators import as_estimator
from driftwise.features.past.panel import Panel
from driftwise.features.schema import Schema
from driftwise.methods.series.forecaster import Forecaster
from driftwise.model import Model
from driftwise.model.explain import Importances, importance_history, importance_series
from driftwise.model.fitting import fit_model
from driftwise.model.outputs import Outputs
from driftwise.parallel import run_tasks
from driftwise.progress import track
from driftwise.validation.splitter import Fold, FoldPlan

MEDIAN = "q0.5"


@dataclass(frozen=True)
class Job:
    """Fit some candidates at the origin of fold number `fold`."""

    fold: int
    candidates: list[Candidate]
    keep_models: bool
    asked: Outputs

    def duties(self, candidate: Candidate, plan: FoldPlan) -> list[tuple[str, Fold]]:
        """The folds that a fit is tested on, and the name that each score goes under."""
        once = [(candidate.once, fold) for fold in plan.folds] if self.fold == 0 and candidate.once else []
        return [(candidate.name, plan.folds[self.fold]), *once]


@dataclass
class Replayed:
    """By method and origin: the test rows' predictions and intervals, thresholds, failures, and models.

    `probed` and `importances` are by method alone, at the last origin. `naive_errors` are by origin.
    """

    predictions: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    intervals: dict[tuple[str, int], dict[str, np.ndarray]] = field(default_factory=dict)
    failures: dict[tuple[str, int], str] = field(default_factory=dict)
    models: dict[tuple[str, int], Any] = field(default_factory=dict)
    thresholds: dict[tuple[str, int], float | None] = field(default_factory=dict)
    naive_errors: dict[int, np.ndarray] = field(default_factory=dict)
    probed: dict[str, np.ndarray] = field(default_factory=dict)
    importances: dict[str, tuple[pd.Series, pd.DataFrame]] = field(default_factory=dict)

    def absorb(self, other: "Replayed") -> None:
        for name, found in vars(other).items():
            getattr(self, name).update(found)


def replay_all(
    history: History,
    candidates: list[Candidate],
    keep_models: bool,
    asked: Outputs,
    jobs: int,
    scheduler: str | None,
) -> Replayed:
    """Every candidate at every origin. A user's method that fails at one is compared at none."""
    groups = [[candidate] for candidate in candidates if not candidate.is_baseline]
    groups.append([candidate for candidate in candidates if candidate.is_baseline])
    # Challengers and new origins take longest, and starting with them keeps workers evenly busy.
    folds = range(len(history.plan.folds))[::-1]
    work = [Job(fold, group, keep_models, asked) for group in groups for fold in folds]
    ended = run_tasks(replay, [("history", job) for job in work], {"history": history}, jobs, scheduler)
    outcome = Replayed()
    for at, found in track(ended, "Fitting at each origin", len(work)):
        if isinstance(found, Exception):
            duties = (duty for one in work[at].candidates for duty in work[at].duties(one, history.plan))
            found = Replayed(failures={(name, fold.origin): _explain(found) for name, fold in duties})
        for (name, origin), reason in found.failures.items():
            if all(one.built_in for one in candidates if name in (one.name, one.once)):
                raise DriftwiseError(
                    f"{name} failed at the origin {history.plan.clock.label(origin)}: {reason}"
                )
        outcome.absorb(found)
    failed = {name for name, _ in outcome.failures}
    outcome.predictions = {key: one for key, one in outcome.predictions.items() if key[0] not in failed}
    return outcome


def replay(history: History, job: Job) -> Replayed:
    fold, outcome = history.plan.folds[job.fold], Replayed()
    as_found = of_series = history.encode(fold.origin)
    if history.series is not None and any(isinstance(one.model, Forecaster) for one in job.candidates):
        if as_found[0].plan.series is None:  # the past may be too short to show what later origins do
            of_series = history.encode(fold.origin, series=list(history.series))
        outcome.naive_errors[fold.origin] = _naive_errors(history, fold, *of_series)
    for candidate in job.candidates:
        duties = job.duties(candidate, history.plan)
        try:
            schema, data = of_series if isinstance(candidate.model, Forecaster) else as_found
            model = _fit(history, candidate, fold, schema, data, lean=not job.keep_models)
            if fold is history.plan.folds[-1] and not candidate.external:
                outcome.importances[candidate.name] = _importances(model, schema, data)
            for name, tested in duties:
                if candidate.external:
                    predictions = model.predictions(history.given(schema, tested.test), history.classes)
                else:
                    rows = history.encoded(model.schema, tested.test)
                    predictions = predicted(model, rows, history.classes)
                    outcome.thresholds[name, tested.origin] = model.threshold
                    if model.uncertainty:
                        levels = job.asked.levels | {MEDIAN: 0.5}
                        found = model.quantiles(rows, predictions, np.array([*levels.values()]))
                        outcome.intervals[name, tested.origin] = dict(zip(levels, found.T, strict=True))
                    if history.probe is not None and tested is history.plan.folds[-1]:
                        probe = model.schema.rows(history.probe, Spellings(strict=False))
                        outcome.probed[name] = predicted(model, probe, history.classes)
                if not np.isfinite(predictions).all():
                    raise DriftwiseError("It gave predictions that are not finite.")
                outcome.predictions[name, tested.origin] = predictions
                if job.keep_models:
                    outcome.models[name, tested.origin] = (
                        model.model if candidate.external else as_estimator(model)
                    )
        except Exception as error:  # a user's method must not cost the others their results
            outcome.failures |= {(name, tested.origin): _explain(error) for name, tested in duties}
    return outcome


def _naive_errors(history: History, fold: Fold, schema: Schema, data: Domains) -> np.ndarray:
    """For each test row, that of its series."""
    assert schema.plan.series is not None
    n_steps = len(np.unique(np.asarray(data.step)))
    panel = Panel.of(data, schema.absolute(data).y, schema.plan.series.seasons, n_steps)
    return np.append(panel.naive_errors(), np.nan)[panel.places_of(history.encoded(schema, fold.test))[0]]


def _explain(error: Exception) -> str:
    """An error's first line, with its type unless it was written for users."""
    text = error.message if isinstance(error, DriftwiseError) else f"{type(error).__name__}: {error}"
    return text.strip().partition("\n")[0][:400]


def _fit(
    history: History, candidate: Candidate, fold: Fold, schema: Schema, data: Domains, lean: bool
) -> Any:
    if candidate.external:
        return SklearnAdapter(candidate.model, schema, data, history.seed).fit(
            history.given(schema, fold.train), history.labels(fold.train), history.weights(fold.train)
        )
    # A win over trees that were cut short would be no win.
    budget = None if candidate.is_baseline else history.settings.time_budget
    settings = replace(history.settings, method=candidate.model, lean=lean, time_budget=budget)
    if data.images is not None and not candidate.model.reads_both:
        schema, data = (
            schema.without_table(),
            schema.absolute(data).only(),
        )
    return fit_model(settings, schema, data, cache=history.cache)


def _importances(model: Model, schema: Schema, data: Domains) -> tuple[pd.Series, pd.DataFrame]:
    """Overall and over time. A lean model has kept none, so they come from the rows that it was fitted on."""
    data = schema.learnable(data) if model.schema.columns == schema.columns else schema.absolute(data).only()
    found = (
        model.reference.importances
        if model.reference
        else Importances.of(model.schema, data, model.predict_raw)
    )
    return importance_series(model.schema, found), importance_history(model.schema, found)


def predicted(model: Model, rows: Rows, classes: np.ndarray) -> np.ndarray:
    return model.task.widened(model.predict_raw(rows), model.schema.plan.target.classes, classes)
