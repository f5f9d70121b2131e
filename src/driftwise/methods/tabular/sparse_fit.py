"""Fits a linear model to texts and dense columns together, by L-BFGS."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from driftwise.data.context import Context
from driftwise.data.words import Words
from driftwise.tasks import Task

_MOST_STEPS, _TOLERANCE = 80, 3e-4
# A text's weights are small, so a feature's sum of squares is about this share of its sum.
_SQUARES_FOR_MASS = 0.15


@dataclass(frozen=True)
class Design:
    """A matrix (row, feature): each text's features, and then the dense columns."""

    texts: tuple[Words, ...]
    dense: np.ndarray

    def times(self, weights: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        *own, last = np.split(weights, np.cumsum([words.width for words in self.texts]))
        parts = (words.times(part, dtype) for words, part in zip(self.texts, own, strict=True))
        return sum(parts, self.dense @ last.astype(dtype))

    def summed(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([*(words.summed(values) for words in self.texts), self.dense.T @ values])

    def squares(self, weight: np.ndarray) -> np.ndarray:
        """Roughly, each feature's weighted sum of squares."""
        of_texts = [_SQUARES_FOR_MASS * words.summed(weight) for words in self.texts]
        return np.concatenate([*of_texts, np.einsum("r,rc,rc->c", weight, self.dense, self.dense)])


@dataclass(frozen=True, kw_only=True)
class SparseFit:
    """`targets` are as the task gives them to a learner.

    Attributes:
        offset: raw outputs (row, output) that the model adds to.
        freedom: for each feature, the size of a weight that is penalized as 1 is.
    """

    task: Task
    design: Design
    targets: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    freedom: np.ndarray

    def solve(self, l2: float, context: Context) -> np.ndarray:
        """float32 (feature, output)."""
        # Measuring each weight by its own hessian cuts the steps from hundreds to about twenty.
        hessian = self.task.typical_hessian * self.design.squares(self.weight) * self.freedom**2 + l2
        unit = (hessian**-0.5).astype(np.float32)[:, None]
        freedom, shape = self.freedom.astype(np.float32)[:, None], (len(unit), self.task.n_outputs)

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            penalized = point.reshape(shape).astype(np.float32) * unit
            raw = self.design.times(penalized * freedom) + self.offset
            losses, gradients = self.task.losses_and_gradients(self.targets, raw)
            gradient = self.design.summed((gradients * self.weight[:, None]).astype(np.float32))
            loss = float(losses @ self.weight) + l2 * float(np.vdot(penalized, penalized)) / 2
            return loss, ((gradient * freedom + l2 * penalized) * unit).ravel().astype(np.float64)

        def stop_in_time(_: np.ndarray) -> None:
            if context.seconds_left < 0:
                raise StopIteration

        options = {"maxiter": _MOST_STEPS, "ftol": _TOLERANCE, "maxcor": 5}
        start = np.zeros(np.prod(shape))
        found = minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options, callback=stop_in_time
        )
        return found.x.reshape(shape).astype(np.float32) * unit * freedom
