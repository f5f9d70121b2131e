"""`transport` on a table: a frame, a blend of classifiers within it, and a forecast of class shares."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.alignment import AlignmentFitter
from driftwise.drift.mixture import Mixture
from driftwise.drift.pipeline import DriftPipeline, DriftSpec, from_period
from driftwise.methods.base import Method, State
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import Network
from driftwise.methods.tabular.trees import Trees
from driftwise.model_selection.blending import mixture_weights, without_slivers

CLASSIFIERS: dict[str, type[Method]] = {
    "linear": Linear,
    "mixture": Mixture,
    "network": Network,
    "trees": Trees,
}
_SMALLEST_WEIGHT = 0.1


@dataclass(frozen=True)
class TableModel:
    route: DriftPipeline
    classifiers: list[Method]
    weights: np.ndarray

    @classmethod
    def fit(cls, data: Domains, option: DriftSpec, blend: dict[str, float], context: Context) -> Self:
        """Fit the classifiers named in `blend`. With `context.validation`, choose their weights afresh."""
        recent = from_period(data, option.since)
        route = DriftPipeline.fit(
            recent, AlignmentFitter(from_period(data, option.map_since)), option, context.seed
        )
        data = route.inward(recent)
        newest = context.validation and route.inward(context.validation)
        classifiers: list[Method] = []
        for done, name in enumerate(blend):
            if classifiers and context.seconds_left < 0:
                break
            classifier = (
                Mixture(moving=option.family == "classes") if name == "mixture" else CLASSIFIERS[name]()
            )
            classifiers.append(
                classifier.fit(data, replace(context.share(1 / (len(blend) - done)), validation=newest))
            )
        weights = np.array([blend[classifier.name] for classifier in classifiers], np.float64)
        if newest is not None:
            answers = [route.outward(classifier.predict_proba(newest), newest) for classifier in classifiers]
            given = np.array([proba[np.arange(len(newest)), newest.y] for proba in answers])
            weights = without_slivers(mixture_weights(given, newest.weight), _SMALLEST_WEIGHT)
        kept = np.flatnonzero(weights)
        return cls(route, [classifiers[at] for at in kept], weights[kept] / weights.sum())

    @property
    def blend(self) -> dict[str, float]:
        return {
            classifier.name: float(weight)
            for classifier, weight in zip(self.classifiers, self.weights, strict=True)
        }

    def predict_proba(self, rows: Rows) -> np.ndarray:
        rows = self.route.inward(rows)
        proba = np.average(
            [classifier.predict_proba(rows) for classifier in self.classifiers], 0, self.weights
        )
        return self.route.outward(proba, rows)

    def get_state(self) -> State:
        return {
            "route": self.route.get_state(),
            "classifiers": [{"name": each.name, "state": each.get_state()} for each in self.classifiers],
            "weights": self.weights,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        classifiers = [CLASSIFIERS[stored["name"]]() for stored in state["classifiers"]]
        for classifier, stored in zip(classifiers, state["classifiers"], strict=True):
            classifier.set_state(stored["state"])
        return cls(DriftPipeline.from_state(state["route"]), classifiers, state["weights"])
