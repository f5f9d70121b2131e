"""What `transport` fits in the common frame: to classes, to numbers and to images."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.maps.mixture import ClassDensities
from driftwise.drift.maps.pipeline import DriftPipeline, DriftSpec, from_period
from driftwise.drift.target.detrending import Detrend
from driftwise.features.transforms import Transform
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.stored import RecordedMethod
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import NetworkEnsemble
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.tasks import task_of
from driftwise.validation.out_of_time import OutOfTime, without_slivers

_SMALLEST_WEIGHT = 0.1
_ROWS_FOR_A_QUICK_FIT = 6000
_WORTHWHILE = 0.9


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
        return self.densities_.predict_raw(rows)


def class_learners(spec: DriftSpec) -> dict[str, Pipeline]:
    """Only the mixture can follow classes that move apart, so the others then get its densities."""
    moving = spec.family == "classes"
    before = (ClassDensities(moving=True),) * moving
    methods = {
        "linear": Linear(),
        "network": NetworkEnsemble(),
        "tabm": TabM(ramps=False, weight_decay=0.1),
        "trees": RandomTrees(cuts=2),
    }
    learners = {name: Pipeline(name, method, before) for name, method in methods.items()}
    return dict(sorted((learners | {"mixture": Pipeline("mixture", Mixture(moving=moving))}).items()))


def fit_learners(
    data: Domains, drift: Transform, learners: dict[str, Pipeline], blend: dict[str, float], context: Context
) -> Ensemble:
    """Fit the learners named in `blend`. With `context.validation`, choose their weights afresh."""
    newest, data, context = context.validation, drift.apply(data), context.caching()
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


def number_learners(spec: DriftSpec) -> dict[str, Pipeline]:
    return {
        "linear": Pipeline("linear", Linear(), (Detrend(additive=True),)),
        "network": Pipeline("network", NetworkEnsemble(), (Detrend(),)),
        "tabm": Pipeline("tabm", TabM(weight_decay=0.1), (Detrend(),)),
        "trees": Pipeline("trees", RandomTrees(cuts=2), (Detrend(additive=True),)),
    }


def helps(spec: DriftSpec, past: Domains, newest: Domains, context: Context) -> bool:
    """Whether a drift model that was chosen on the target's strata clearly helps with the numbers themselves.

    Strata cannot tell inputs that drift under a steady rule from inputs whose meaning drifts.
    """
    from driftwise.drift.maps.fitting import AlignmentFitter

    if spec.family == "classes":
        return False
    task, past = task_of(past), past.sample(_ROWS_FOR_A_QUICK_FIT)
    recent, fitter = (
        from_period(past, spec.since),
        AlignmentFitter(from_period(task.as_classes(past), spec.map_since)),
    )

    def loss(rows: Domains, *before: Transform) -> float:
        quick = Pipeline(
            "", RandomTrees(n_trees=40, learning_rate=0.2, cuts=2), (*before, Detrend(additive=True))
        )
        return task.loss(
            newest.y, quick.fitted(rows, replace(context, validation=None)).predict(newest), newest.weight
        )

    drift = DriftPipeline.of(task.as_classes(recent), fitter, spec, context.seed)
    return loss(recent, drift) < _WORTHWHILE * loss(past)
