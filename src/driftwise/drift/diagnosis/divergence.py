"""The Jensen-Shannon divergence between consecutive stretches, before and after the learned map.

A classifier that tells two samples apart with log loss L on rows it has not seen shows that their
divergence is at least log 2 - L. The estimates are of that bound, in bits, for inputs and label jointly.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from driftwise.drift.diagnosis.course import Course
from driftwise.drift.diagnosis.timeline import Timeline, with_products
from driftwise.drift.moments import group_means

_REFITS = 3
_FOLDS = 4
_FEATURES_KEPT = 30
_RIDGE = 0.05
_LEAST_VARIANCE = 0.25
_LEAST_SPREAD = 0.05


def divergences(line: Timeline, course: Course, first: int) -> tuple[list[float], list[float]]:
    """From `first` on, each stretch's divergence from the last: as they came, and in the common frame."""
    steps = np.arange(first, len(line))
    before = _between_stretches(line, steps, line.z, np.ones(len(line.z)))
    if not course.exists and course.spec.family == "none":
        return before, before
    runs = [run for run in np.array_split(steps, _REFITS) if len(run)]
    return before, [found for run in runs for found in _between_stretches(line, run, *course.carried(run[0]))]


def _between_stretches(line: Timeline, steps: np.ndarray, z: np.ndarray, weight: np.ndarray) -> list[float]:
    within = z - group_means(z, line.stretch, np.ones(len(z)))[line.stretch]
    z, y = z / within.std(axis=0).clip(_LEAST_SPREAD), np.eye(line.n_classes)[line.y]
    pairs = ((step, np.isin(line.stretch, [step - 1, step])) for step in steps)
    return [
        _jensen_shannon(z[rows], y[rows], weight[rows], np.where(line.stretch[rows] == step, 1, -1))
        for step, rows in pairs
    ]


def _jensen_shannon(z: np.ndarray, y: np.ndarray, weight: np.ndarray, side: np.ndarray) -> float:
    """Between the rows whose `side` is -1 and those whose side is 1. Each side is in random order."""
    z = z - z.mean(axis=0)
    # Each class has its own copy of the features, so that a turning rule shows while the inputs stand still.
    own = np.column_stack([np.ones(len(z)), with_products(z)]).astype(np.float32)
    joint = (y[:, :, None].astype(np.float32) * own[:, None, :]).reshape(len(z), -1)
    # Without a floor, a column that is constant here would give away a map that moved it by a hair.
    joint = (joint - joint.mean(axis=0)) / np.sqrt(joint.var(axis=0) + _LEAST_VARIANCE)
    fold, weight = np.arange(len(z)) % _FOLDS, _balanced(weight, side)
    clues = np.empty((len(z), 2))
    for held_out in fold == np.arange(_FOLDS)[:, None]:
        seen = _balanced(weight * ~held_out, side)
        clues[held_out, 0] = _discriminant(joint, side, seen)[held_out]
        clues[held_out, 1] = (_obeys(z, y, seen * (side > 0)) - _obeys(z, y, seen * (side < 0)))[held_out]
    clues *= side[:, None]

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        return weight @ np.logaddexp(0, -clues @ slopes), -(weight * expit(-clues @ slopes)) @ clues

    fitted = minimize(loss, np.zeros(2), jac=True, bounds=[(0, 30)] * 2, tol=1e-6)
    return max(0.0, 1 - float(fitted.fun) / np.log(2))


def _balanced(weight: np.ndarray, side: np.ndarray) -> np.ndarray:
    return weight / (2 * np.where(side > 0, weight[side > 0].sum(), weight[side < 0].sum()))


def _discriminant(features: np.ndarray, side: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Fisher's discriminant between the sides, on the features whose means differ most."""
    contrast = (weight * side).astype(np.float32) @ features
    kept = np.argsort(-np.abs(contrast))[:_FEATURES_KEPT]
    chosen = features[:, kept] - weight @ features[:, kept]
    return chosen @ np.linalg.solve((chosen.T * weight) @ chosen + _RIDGE * np.eye(len(kept)), contrast[kept])


def _obeys(z: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """1 for each row whose label follows the linear rule that the weighted rows follow, and else 0."""
    inputs = np.column_stack([np.ones(len(z)), z])
    weighted = inputs.T * weight
    rule = np.linalg.solve(weighted @ inputs + 1e-3 * np.eye(len(weighted)), weighted @ y)
    return y[np.arange(len(y)), (inputs @ rule).argmax(axis=1)]
