"""The blend of learners that `transport` fits to a table in the common frame."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.mixture import ClassDensities
from driftwise.features.transforms import Transform
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.registry import make_method
from driftwise.methods.stored import RecordedMethod
from driftwise.model_selection.out_of_time import OutOfTime, without_slivers
from driftwise.tasks import task_of

LEARNERS = ("linear", "mixture", "network", "trees")
_SMALLEST_WEIGHT = 0.1


@dataclass(kw_only=True)
class Mixture(RecordedMethod):
    """Bayes' rule on each class's density, which travels along a path of its own if `moving`."""

    name: ClassVar[str] = "transport/mixture"
    record = "mixture-state"

    moving: bool = False

    def fit(self, data: Domains, context: Context) -> Self:
        self.densities_ = ClassDensities(moving=self.moving).fit(data, context)
        return self

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.densities_.predict_proba(rows)


def fit_learners(
    data: Domains, drift: Transform, classes_move: bool, blend: dict[str, float], context: Context
) -> Ensemble:
    """Fit the learners named in `blend`. With `context.validation`, choose their weights afresh."""
    newest, data = context.validation, drift.apply(data)
    carried = newest and drift.apply(newest)
    members: list[Pipeline] = []
    for done, name in enumerate(blend):
        if members and context.seconds_left < 0:
            break
        if name == "mixture":
            member = Pipeline(name, Mixture(moving=classes_move))
        else:
            member = Pipeline(name, make_method(name), (ClassDensities(moving=True),) * classes_move)
        members.append(
            member.fitted(data, replace(context.share(1 / (len(blend) - done)), validation=carried))
        )
    weights = np.array([blend[member.label] for member in members], np.float64)
    if newest and carried:
        predictions = np.array([drift.restore(member.predict(carried), newest) for member in members])
        tested = OutOfTime.of(task_of(data), predictions, newest, data.period.max())
        weights = without_slivers(tested.best_weights(), _SMALLEST_WEIGHT)
    return Ensemble(tuple(members), weights).only(np.flatnonzero(weights))
