"""The course of a drift as `transport` models it: the account that it chooses, and the map that it fits."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.alignment_fitter import AlignmentFitter
from driftwise.drift.change_points import abrupt_change
from driftwise.drift.diagnosis.timeline import Timeline, features
from driftwise.drift.forecasts import Curve, evidence_of_a_course
from driftwise.drift.pipeline import DriftPipeline, DriftSpec, from_period
from driftwise.drift.selection import Selection
from driftwise.drift.warps import Warp, simplest_warp, warp_errors
from driftwise.model_selection.origins import recent_folds

_LEAST_EVIDENCE = 3.0
_LEAST_SHARE = 0.01
_MAPLESS = ("none", "wander", "classes", "rule-trend", "rule-cycle")


@dataclass(frozen=True)
class Course:
    """`transport`'s account of a timeline.

    Attributes:
        followed: whether that account extends the drift into the future.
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
        followed, rates = spec.family not in ("none", "wander") or spec.shares == "trend", np.zeros(0)
        if line.data.images is None:
            rates = _pipeline(line.data, spec).rates
        else:
            followed = followed or Warp.of(line.data, spec.family).tones is not None
        paths = [*line.class_paths(line.z).values(), line.share_path()]
        curves = [Curve.fit(path, 2, rates) for path in paths]
        evidence = evidence_of_a_course(paths, curves)
        return cls(line, spec, followed, evidence, rates if len(rates) else curves[0].rates)

    @property
    def exists(self) -> bool:
        """A course that the label does not care about, or that no map can follow, is still a course."""
        return self.followed or self.evidence > _LEAST_EVIDENCE

    @property
    def cycle(self) -> float | None:
        """In periods. Less than two turns could as well be a bend in a trend."""
        lengths = [
            2 * np.pi / rate for rate in self.rates if rate * np.ptp(self.line.data.time) > 3.6 * np.pi
        ]
        return float(lengths[0]) if lengths else None

    def carried(self, origin: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's features in the common frame, and a weight that undoes the change of class shares.

        Both are learned from the stretches before `origin` alone.
        """
        line, data = self.line, self.line.data
        past, weight = data.take(line.stretch < origin), np.ones(len(data))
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


def choose_account(data: Domains, horizon: int, seed: int) -> DriftSpec:
    """`transport`'s choice, among maps that are learned from the whole past and not refined."""
    regime = abrupt_change(data) if data.images is None else None
    for past, newest in recent_folds(data, horizon, regime=regime):
        if data.images is not None:
            return DriftSpec(simplest_warp(warp_errors(past, newest)))
        selection = Selection(past, newest, Context(seed=seed), {"refine": False, "map_since": 0})
        return selection.glance() or selection.choose()
    return DriftSpec()


def _pipeline(data: Domains, spec: DriftSpec) -> DriftPipeline:
    return DriftPipeline.of(from_period(data, spec.since), AlignmentFitter(data), spec, seed=0)
