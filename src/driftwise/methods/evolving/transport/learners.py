"""The blend of learners that `transport` fits to a table in the common frame."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.mixture import ClassDensities
from driftwise.drift.pipeline import DriftSpec
from driftwise.features.transforms import Transform
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.stored import RecordedMethod
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import Network
from driftwise.methods.tabular.quick_trees import QuickTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.model_selection.out_of_time import OutOfTime, without_slivers
from driftwise.tasks import task_of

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


def class_learners(spec: DriftSpec) -> dict[str, Pipeline]:
    """Only the mixture can follow classes that move apart, so the others then get its densities."""
    moving = spec.family == "classes"
    before = (ClassDensities(moving=True),) * moving
    methods = {
        "linear": Linear(),
        "network": Network(),
        "tabm": TabM(ramps=False, weight_decay=0.1),
        "trees": QuickTrees(cut_share=0.3),
    }
    learners = {name: Pipeline(name, method, before) for name, method in methods.items()}
    return dict(sorted((learners | {"mixture": Pipeline("mixture", Mixture(moving=moving))}).items()))


def fit_learners(
    data: Domains, drift: Transform, learners: dict[str, Pipeline], blend: dict[str, float], context: Context
) -> Ensemble:
    """Fit the learners named in `blend`. With `context.validation`, choose their weights afresh."""
    newest, data, context = context.validation, drift.apply(data), context.remembering()
    carried = newest and drift.apply(newest)
    members: list[Pipeline] = []
    for done, name in enumerate(blend):
        if members and context.seconds_left < 0:
            break
        members.append(
            learners[name].fitted(data, replace(context.share(1 / (len(blend) - done)), validation=carried))
        )
    weights = np.array([blend[member.label] for member in members], np.float64)
    if newest and carried:
        predictions = np.array([drift.restore(member.predict(carried), newest) for member in members])
        tested = OutOfTime.of(task_of(data), predictions, newest, data.period.max())
        weights = without_slivers(tested.best_weights(), _SMALLEST_WEIGHT)
    return Ensemble(tuple(members), weights).only(np.flatnonzero(weights))
