"""Any fitted method as a blend: `auto` of its members, and any other of itself alone."""

from dataclasses import dataclass

import numpy as np

from driftwise.data.domains import Rows
from driftwise.methods.auto.method import Auto
from driftwise.methods.base import Method
from driftwise.methods.ensemble import Ensemble
from driftwise.tasks import Task


@dataclass(frozen=True)
class Members:
    method: Method
    task: Task

    @property
    def weights(self) -> np.ndarray:
        return np.ones(1) if self._ensemble is None else self._ensemble.weights

    def predict(self, rows: Rows) -> np.ndarray:
        """(member, row, output)."""
        if self._ensemble is None:
            return self.task.predictions_of(self.method, rows)[None]
        return np.array([member.predict(rows) for member in self._ensemble.members])

    def blend(self, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (
            predicted[0].astype(np.float64)
            if self._ensemble is None
            else self._ensemble.blend(predicted, weights)
        )

    @property
    def _ensemble(self) -> Ensemble | None:
        """A user's subclass may do more than blend, so it counts as one."""
        return self.method.ensemble_ if type(self.method) is Auto else None
