"""The Jensen-Shannon divergence between consecutive stretches, before and after the learned map.

A classifier that tells two samples apart with log loss L on rows it has not seen shows that their
divergence is at least log 2 - L. The estimates are of that bound, in bits, for inputs and label jointly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from driftwise.drift.diagnosis.course import Forecasts
from driftwise.drift.diagnosis.timeline import FEW_FEATURES, Timeline

_FOLDS = 4
_FEATURES_KEPT = 30
_RIDGE = 0.05
_LEAST_SHARE = 0.01
_LEAST_VARIANCE = 0.25
_LEAST_SPREAD = 0.03


@dataclass(frozen=True)
class _Sample:
    """Weighted rows, in random order."""

    z: np.ndarray
    y: np.ndarray
    weight: np.ndarray


def divergences(line: Timeline, forecasts: Forecasts, first: int) -> np.ndarray:
    """(step, 2): from `first` on, each stretch's divergence from the last, as that was and once carried."""
    samples = [
        _Sample(line.z[rows], line.y[rows], np.ones(rows.sum()))
        for rows in line.stretch == np.arange(len(line))[:, None]
    ]
    found = []
    for step in range(first, len(line)):
        *moments, shares = (steps[step] for steps in forecasts.steps)
        earlier = samples[step - 1], _carry(line, samples[step - 1], np.array(moments), shares)
        found.append([_jensen_shannon(line, sample, samples[step]) for sample in earlier])
    return np.array(found)


def _jensen_shannon(line: Timeline, first: _Sample, second: _Sample) -> float:
    z, y = np.vstack([first.z, second.z]), np.eye(line.n_classes)[np.r_[first.y, second.y]]
    z = (z - z.mean(axis=0)) / line.spread
    # Each class has its own copy of the features, so that a turning rule shows while the inputs stand still.
    own = np.column_stack([np.ones(len(z)), line.expand(z)]).astype(np.float32)
    joint = (y[:, :, None].astype(np.float32) * own[:, None, :]).reshape(len(z), -1)
    # Without a floor, a column that is constant here would give away a map that moved it by a hair.
    joint = (joint - joint.mean(axis=0)) / np.sqrt(joint.var(axis=0) + _LEAST_VARIANCE)
    side = np.r_[-np.ones(len(first.y)), np.ones(len(second.y))]
    fold = np.r_[np.arange(len(first.y)), np.arange(len(second.y))] % _FOLDS
    weight = _balanced(np.r_[first.weight, second.weight], side)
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


def _carry(line: Timeline, sample: _Sample, moments: np.ndarray, shares: np.ndarray) -> _Sample:
    """The learned map: turn all rows as the class centres turn, then move and stretch each class.

    `moments` is (class, 2, moment) and `shares` (2, class): as they are now, and as they are forecast.
    """
    width = sample.z.shape[1]
    centres, spreads = moments[:, :, :width], moments[:, :, width:]
    share_now, share_next = np.maximum(shares, _LEAST_SHARE)
    turn = _turn(centres[:, 0], centres[:, 1], share_now / share_now.sum())
    carried = (sample.z - centres[sample.y, 0]) @ turn
    for k in np.unique(sample.y):
        carried[sample.y == k] @= _stretch(line, turn, *spreads[k])
    return _Sample(carried + centres[sample.y, 1], sample.y, (share_next / share_now)[sample.y])


def _turn(now: np.ndarray, forecast: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The smallest rotation that lines the centres up with their forecast (Procrustes)."""
    overlap = ((now - shares @ now).T * shares) @ (forecast - shares @ forecast)
    left, _, right = np.linalg.svd(overlap + 0.02 * np.eye(len(overlap)))
    return left @ right


def _stretch(line: Timeline, turn: np.ndarray, now: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """The matrix that gives a class, once turned, its forecast covariances."""
    before, after = np.zeros((2, len(turn), len(turn)))
    for matrix, covariances in ((before, now), (after, forecast)):
        matrix[line.factors] = matrix[line.factors[::-1]] = covariances
    if len(turn) > FEW_FEATURES:
        variances = np.maximum([np.diag(before), np.diag(after)], _LEAST_SPREAD**2)
        return np.diag(np.sqrt(variances[1] / variances[0]).clip(0.5, 2))
    return _power(turn.T @ before @ turn, -0.5) @ _power(after, 0.5)


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.maximum(values, _LEAST_SPREAD**2) ** exponent) @ vectors.T
