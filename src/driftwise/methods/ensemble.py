"""Methods put together: transforms before a learner, and a weighted blend of several such."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.base import clone

from driftwise.features.transforms import Transform
from driftwise.methods import Context, Domains, Method, Rows
from driftwise.tasks import task_of
from driftwise.tasks.base import Task
from driftwise.tasks.probabilities import Temperature
from driftwise.validation.out_of_time import OutOfTime


@dataclass(frozen=True)
class Pipeline:
    """Transforms and a learner, fitted or not.

    Attributes:
        label: how the evidence names it.
        prior: what it counts for beside other candidates, before any is tested.
        memory: the learner's half-life, as a share of the span of whichever rows it is fitted on.
    """

    label: str
    learner: Method
    transforms: tuple[Transform, ...] = ()
    task: Task | None = None
    prior: float = 1.0
    memory: float | None = None

    def fitted(self, data: Domains, context: Context) -> Self:
        transforms = []
        for unfitted in self.transforms:
            transforms.append(transform := unfitted.fit(data, context))
            data = transform.apply(data)
            context = replace(context, validation=context.validation and transform.apply(context.validation))
        learner = clone(self.learner)
        if self.memory is not None:
            learner.set_params(half_life=self.memory * float(np.ptp(data.period) + 1))
        return replace(
            self, learner=learner.fit(data, context), transforms=tuple(transforms), task=task_of(data)
        )

    def tuned(self) -> Self:
        return replace(self, learner=self.learner.tuned())

    def predict(self, rows: Rows) -> np.ndarray:
        assert self.task is not None
        stages = [rows.unlabelled()]
        for transform in self.transforms:
            stages.append(transform.apply(stages[-1]))
        predictions = self.task.predictions_of(self.learner, stages.pop())
        for transform in reversed(self.transforms):
            predictions = transform.restore(predictions, stages.pop())
        return predictions


@dataclass(frozen=True)
class Ensemble:
    """Fitted members and their weights.

    Attributes:
        calibration: that of an older file.
        out_of_time: a bounded sample of what the members predicted before their refit; None if they were
            never tested, or come from a file that did not keep it.
    """

    members: tuple[Pipeline, ...]
    weights: np.ndarray
    calibration: Temperature | None = None
    out_of_time: OutOfTime | None = None

    def predict(self, rows: Rows) -> np.ndarray:
        return self.blend(np.array([member.predict(rows) for member in self.members]), self.weights)

    def blend(self, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """From the members' predictions (member, row, output)."""
        blended = (predicted * weights[:, None, None]).sum(axis=0) / weights.sum()
        return blended if self.calibration is None else self.calibration.apply(blended)

    def only(self, kept: np.ndarray | list[int]) -> Self:
        """The members at these places, with their weights scaled up to a sum of 1."""
        return replace(
            self,
            members=tuple(self.members[at] for at in kept),
            weights=self.weights[kept] / self.weights[kept].sum(),
            out_of_time=self.out_of_time and self.out_of_time.of_candidates(kept),
        )
