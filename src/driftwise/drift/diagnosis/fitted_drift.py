"""The drift as `transport` models it, and the Jensen-Shannon divergence that its map leaves.

A classifier that tells two samples apart with log loss L on rows it has not seen shows that their
divergence is at least log 2 - L. The estimates are of that bound, in bits, for inputs and label jointly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.diagnosis.timeline import Timeline, features, with_products
from driftwise.drift.maps.fitting import AlignmentFitter
from driftwise.drift.maps.pipeline import DriftPipeline, DriftSpec, from_period
from driftwise.drift.maps.selection import Selection
from driftwise.drift.maps.warps import Warp, simplest_warp, warp_errors
from driftwise.drift.moments import group_means
from driftwise.drift.series import Curve, evidence_of_a_curve
from driftwise.drift.series.change_points import abrupt_change
from driftwise.drift.series.evidence import cycle_holds
from driftwise.validation.folds import recent_folds

_LEAST_EVIDENCE = 3.0
_LEAST_SHARE = 0.01
_WITHOUT_A_COURSE = ("none", "wander")
_MAPLESS = (*_WITHOUT_A_COURSE, "classes", "rule-trend", "rule-cycle")
_REFITS = 3
_CLASSES_WITH_A_RULE = 4
_FOLDS = 4
_FEATURES_KEPT = 30
_RIDGE = 0.05
_LEAST_VARIANCE = 0.25
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class FittedDrift:
    """`transport`'s drift model of a timeline.

    Attributes:
        followed: whether that drift model extends the drift into the future.
        evidence: the log odds that the classes' centres and shares follow lines and cycles.
        rates: radians a period of the cycles.
    """

    line: Timeline
    spec: DriftSpec
    followed: bool
    evidence: float
    rates: np.ndarray

    @classmethod
    def of(cls, line: Timeline, spec: DriftSpec) -> Self:
        followed, rates = spec.family not in _WITHOUT_A_COURSE or spec.shares == "trend", np.zeros(0)
        if line.data.images is None:
            rates = _pipeline(line.data, spec).rates
        else:
            followed = followed or Warp.of(line.data, spec.family).tones is not None
        paths = [*line.class_paths(line.z).values(), line.share_path()]
        curves = [Curve.fit(path, 2, rates) for path in paths]
        evidence = evidence_of_a_curve(paths, curves)
        return cls(line, spec, followed, evidence, rates if len(rates) else curves[0].rates)

    @property
    def exists(self) -> bool:
        """A fitted that the label does not care about, or that no map can follow, is still a course."""
        return self.followed or self.evidence > _LEAST_EVIDENCE

    @property
    def cycle(self) -> float | None:
        """In periods, if later rows bore it out. Less than two turns could as well be a bend in a trend."""
        line, time = self.line, self.line.data.time
        lengths = [float(2 * np.pi / rate) for rate in self.rates if rate * np.ptp(time) > 3.6 * np.pi]
        if not lengths:
            return None
        if self.spec.family not in _WITHOUT_A_COURSE:  # it was chosen on later rows
            return lengths[0]
        labels = np.eye(line.n_classes)[line.y][:, :_CLASSES_WITH_A_RULE]
        rules = (labels - labels.mean(axis=0))[:, :, None] * line.z[:, None]
        signals = np.hstack([line.z, labels, rules.reshape(len(time), -1)])
        return next((one for one in lengths if cycle_holds(time, signals, np.ones(len(time)), one)), None)

    def carried(self, origin: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's features in the common frame, and a weight that undoes the change of class shares.

        Both are learned from the blocks before `origin` alone.
        """
        line, data = self.line, self.line.data
        past, weight = data.take(line.block < origin), np.ones(len(data))
        if data.images is not None:
            return features(Warp.of(past, self.spec.family).apply(data)), weight
        pipeline = _pipeline(past, self.spec)
        z = features(pipeline.alignment.apply(data))
        if self.exists and self.spec.family in _MAPLESS:
            # No one map moves all rows, so each class goes along its own path.
            z = line.z.copy()
            for k, path in line.class_paths(z, before=origin).items():
                curve = Curve.fit(path, 2)
                z[line.y == k] += curve.at(path.time[-1:]) - curve.at(data.time[line.y == k])
        if pipeline.label_shift is not None:
            weight /= pipeline.label_shift.at(data.time)[np.arange(len(data)), data.y].clip(_LEAST_SHARE)
            weight *= np.exp(pipeline.label_shift.learned)[data.y]
        return z, weight


def choose_drift_model(data: Domains, horizon: int, seed: int) -> DriftSpec:
    """`transport`'s choice, among maps that are learned from the whole past and not refined."""
    regime = abrupt_change(data) if data.images is None else None
    for past, newest in recent_folds(data, horizon, regime=regime):
        if data.images is not None:
            return DriftSpec(simplest_warp(warp_errors(past, newest)))
        selection = Selection(past, newest, Context(seed=seed), {"refine": False, "map_since": 0})
        return selection.screen() or selection.choose()
    return DriftSpec()


def _pipeline(data: Domains, spec: DriftSpec) -> DriftPipeline:
    return DriftPipeline.of(from_period(data, spec.since), AlignmentFitter(data), spec, seed=0)


def divergences(line: Timeline, fitted: FittedDrift, first: int) -> tuple[list[float], list[float]]:
    """From `first` on, each block's divergence from the last: as they came, and in the common frame."""
    steps = np.arange(first, len(line))
    before = _between_blocks(line, steps, line.z, np.ones(len(line.z)))
    if not fitted.exists and fitted.spec.family == "none":
        return before, before
    runs = [run for run in np.array_split(steps, _REFITS) if len(run)]
    return before, [found for run in runs for found in _between_blocks(line, run, *fitted.carried(run[0]))]


def _between_blocks(line: Timeline, steps: np.ndarray, z: np.ndarray, weight: np.ndarray) -> list[float]:
    within = z - group_means(z, line.block, np.ones(len(z)))[line.block]
    z, y = z / within.std(axis=0).clip(_LEAST_SPREAD), np.eye(line.n_classes)[line.y]
    pairs = ((step, np.isin(line.block, [step - 1, step])) for step in steps)
    return [
        _jensen_shannon(z[rows], y[rows], weight[rows], np.where(line.block[rows] == step, 1, -1))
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
