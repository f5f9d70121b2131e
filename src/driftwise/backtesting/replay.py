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
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.estimators import as_estimator
from driftwise.features.schema import Schema
from driftwise.methods.series.panel import Panel
from driftwise.model import Model
from driftwise.model.explain import Importances, importance_history, importance_series
from driftwise.model.fitting import fit_model
from driftwise.parallel import run_tasks
from driftwise.progress import track
from driftwise.validation.splitter import Fold, FoldPlan


@dataclass(frozen=True)
class Job:
    """Fit some candidates at the origin of fold number `fold`."""

    fold: int
    candidates: list[Candidate]
    keep_models: bool
    coverage: float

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
    coverage: float,
    jobs: int,
    scheduler: str | None,
) -> Replayed:
    """Every candidate at every origin. A fit that fails is recorded, and the others go on."""
    groups = [[candidate] for candidate in candidates if not candidate.is_baseline]
    groups.append([candidate for candidate in candidates if candidate.is_baseline])
    # Challengers and new origins take longest, and starting with them keeps workers evenly busy.
    folds = range(len(history.plan.folds))[::-1]
    work = [Job(fold, group, keep_models, coverage) for group in groups for fold in folds]
    ended = run_tasks(replay, [("history", job) for job in work], {"history": history}, jobs, scheduler)
    outcome = Replayed()
    for at, found in track(ended, "Fitting at each origin", len(work)):
        if isinstance(found, Exception):
            duties = (duty for one in work[at].candidates for duty in work[at].duties(one, history.plan))
            found = Replayed(failures={(name, fold.origin): _explain(found) for name, fold in duties})
        outcome.absorb(found)
    baselines = [candidate.name for candidate in groups[-1]]
    if not any(name in baselines for name, _ in outcome.predictions):
        reason = outcome.failures[baselines[0], history.plan.folds[-1].origin]
        raise DriftwiseError(f"Trees could not be fitted and scored at any origin. {reason}")
    return outcome


def replay(history: History, job: Job) -> Replayed:
    fold, outcome = history.plan.folds[job.fold], Replayed()
    schema, data = history.encode(fold.train)
    if schema.series:
        panel = Panel.of(
            data, schema.absolute(data).y, schema.series.seasons, len(np.unique(np.asarray(data.step)))
        )
        series = panel.places_of(
            schema.rows(history.rows(fold.test), Spellings(decimal=history.settings.decimal, strict=False))
        )[0]
        outcome.naive_errors[fold.origin] = np.append(panel.naive_errors(), np.nan)[series]
    for candidate in job.candidates:
        duties = job.duties(candidate, history.plan)
        try:
            model = _fit(history, candidate, fold, schema, data, lean=not job.keep_models)
            if fold is history.plan.folds[-1] and not candidate.external:
                outcome.importances[candidate.name] = _importances(
                    model, data if model.schema is schema else data.only()
                )
            for name, tested in duties:
                if candidate.external:
                    predictions = model.predictions(history.given(tested.test), history.classes)
                else:
                    rows = encoded(model, history.rows(tested.test))
                    predictions = predicted(model, rows, history.classes)
                    outcome.thresholds[name, tested.origin] = model.threshold
                    outcome.intervals[name, tested.origin] = model.intervals(rows, predictions, job.coverage)
                    if history.probe is not None and tested is history.plan.folds[-1]:
                        outcome.probed[name] = predicted(
                            model, encoded(model, history.probe), history.classes
                        )
                if not np.isfinite(predictions).all():
                    raise DriftwiseError("It gave predictions that are not finite.")
                outcome.predictions[name, tested.origin] = predictions
                if job.keep_models:
                    outcome.models[name, tested.origin] = (
                        model.model if candidate.external else as_estimator(model)
                    )
        except Exception as error:  # one method's failure must not cost the others their results
            keys = ((name, tested.origin) for name, tested in duties)
            outcome.failures |= {key: _explain(error) for key in keys if key not in outcome.predictions}
    return outcome


def _explain(error: Exception) -> str:
    """An error's first line, with its type unless it was written for users."""
    text = error.message if isinstance(error, DriftwiseError) else f"{type(error).__name__}: {error}"
    return text.strip().partition("\n")[0][:400]


def _fit(
    history: History, candidate: Candidate, fold: Fold, schema: Schema, data: Domains, lean: bool
) -> Any:
    if candidate.external:
        return SklearnAdapter(candidate.model, schema, data, history.seed, history.leaks).fit(
            history.given(fold.train), history.labels(fold.train), history.weights(fold.train)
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


def _importances(model: Model, data: Domains) -> tuple[pd.Series, pd.DataFrame]:
    """Overall and over time. A lean model has kept none, so they come from the rows that it was fitted on."""
    found = (
        model.reference.importances
        if model.reference
        else Importances.of(model.schema, data, model.predict_raw)
    )
    return importance_series(model.schema, found), importance_history(model.schema, found)


def encoded(model: Model, table: Table) -> Rows:
    return model.schema.rows(table, Spellings(decimal=model.settings.decimal, strict=False))


def predicted(model: Model, rows: Rows, classes: np.ndarray) -> np.ndarray:
    return model.task.widened(model.predict_raw(rows), model.schema.target.classes, classes)
