"""One origin's work: learn everything afresh from the rows up to it, then predict the rows after it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from driftwise.data.domains import Domains
from driftwise.errors import DriftwiseError
from driftwise.evaluation.candidates import RETRAINED, TRAINED_ONCE, USUAL, Candidate
from driftwise.evaluation.history import History
from driftwise.evaluation.sklearn_adapter import SklearnAdapter
from driftwise.features.schema import Schema
from driftwise.model_selection.splitter import Fold, FoldPlan
from driftwise.parallel import run_tasks
from driftwise.progress import track


@dataclass(frozen=True)
class Job:
    """Fit some candidates at the origin of fold number `fold`."""

    fold: int
    candidates: list[Candidate]
    keep_models: bool

    def duties(self, candidate: Candidate, plan: FoldPlan) -> list[tuple[str, Fold]]:
        """The folds that a fit is tested on, and the name that each score goes under."""
        once = plan.folds if self.fold == 0 and candidate.name == RETRAINED else ()
        return [(candidate.name, plan.folds[self.fold]), *((TRAINED_ONCE, fold) for fold in once)]


@dataclass
class Replayed:
    """By method and origin: probabilities for the test rows, reasons for failure, and fitted models."""

    proba: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    failures: dict[tuple[str, int], str] = field(default_factory=dict)
    models: dict[tuple[str, int], Any] = field(default_factory=dict)
    probed: dict[str, np.ndarray] = field(default_factory=dict)

    def absorb(self, other: "Replayed") -> None:
        for name, found in vars(other).items():
            getattr(self, name).update(found)


def replay_all(
    history: History, candidates: list[Candidate], keep_models: bool, jobs: int, scheduler: str | None
) -> Replayed:
    """Every candidate at every origin. A fit that fails is recorded, and the others go on."""
    groups = [[candidate] for candidate in candidates if candidate.name not in USUAL]
    groups.append([candidate for candidate in candidates if candidate.name in USUAL])
    # Challengers and new origins take longest, and starting with them keeps workers evenly busy.
    folds = range(len(history.plan.folds))[::-1]
    tasks = [Job(fold, group, keep_models) for group in groups for fold in folds]
    ended = run_tasks(replay, [("history", task) for task in tasks], {"history": history}, jobs, scheduler)
    outcome = Replayed()
    for at, found in track(ended, "Fitting at each origin", len(tasks)):
        if isinstance(found, Exception):
            duties = (duty for one in tasks[at].candidates for duty in tasks[at].duties(one, history.plan))
            found = Replayed(failures={(name, fold.origin): _explain(found) for name, fold in duties})
        outcome.absorb(found)
    if not any(name in USUAL for name, _ in outcome.proba):
        reason = outcome.failures[RETRAINED, history.plan.folds[-1].origin]
        raise DriftwiseError(f"Trees could not be fitted and scored at any origin. {reason}")
    return outcome


def replay(history: History, task: Job) -> Replayed:
    fold, outcome = history.plan.folds[task.fold], Replayed()
    schema, data = history.encode(fold.train)
    for candidate in task.candidates:
        duties = task.duties(candidate, history.plan)
        try:
            model = _fit(history, candidate, fold, schema, data)
            for name, tested in duties:
                if candidate.external:
                    proba = model.predict_proba(_safe_indexing(history.X, tested.test))
                else:
                    proba = model.predict_encoded(schema.rows(history.rows(tested.test)))
                    if history.probe is not None and tested is history.plan.folds[-1]:
                        probed = model.predict_encoded(schema.rows(history.probe))
                        outcome.probed[name] = _for_all_classes(probed, model.classes_, history.classes)
                outcome.proba[name, tested.origin] = _for_all_classes(proba, model.classes_, history.classes)
                if task.keep_models:
                    outcome.models[name, tested.origin] = model.model if candidate.external else model
        except Exception as error:  # one method's failure must not cost the others their results
            keys = ((name, tested.origin) for name, tested in duties)
            outcome.failures |= {key: _explain(error) for key in keys if key not in outcome.proba}
    return outcome


def _explain(error: Exception) -> str:
    """An error's first line, with its type unless it was written for users."""
    line = str(error).strip().partition("\n")[0][:400]
    return line if isinstance(error, DriftwiseError) else f"{type(error).__name__}: {line}"


def _fit(history: History, candidate: Candidate, fold: Fold, schema: Schema, data: Domains) -> Any:
    if candidate.external:
        return SklearnAdapter(candidate.model, schema, data, history.seed).fit(
            _safe_indexing(history.X, fold.train), history.labels(fold.train), history.weights(fold.train)
        )
    model = clone(history.estimator).set_params(method=candidate.model)
    if candidate.name in USUAL:  # a win over trees that were cut short would be no win
        model.set_params(time_budget=None)
    return model.fit_encoded(schema, data)


def _for_all_classes(proba: np.ndarray, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Probabilities with a column for every class; one that a model never saw gets 0."""
    if not np.isfinite(proba).all():
        raise DriftwiseError("It gave probabilities that are not finite.")
    full = np.zeros((len(proba), len(classes)))
    full[:, pd.Index(classes).get_indexer(pd.Index(known))] = proba
    return full
