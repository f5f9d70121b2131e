"""Classes as clouds of particles, which a velocity field of any shape carries into the periods to come."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist

from driftwise.data.blurring import alike_groups
from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.moments import blocks_of
from driftwise.methods.stored import RecordedMethod

if TYPE_CHECKING:
    from driftwise.drift.maps.velocity import VelocityField

_MOST_COLUMNS, _FEWEST_VALUES, _MOST_CLASSES = 8, 9, 8
_MOST_BLOCKS, _ROWS_A_BLOCK, _FEWEST_ROWS_A_BLOCK = 12, 100, 30
_MOST_PARTICLES, _MOST_ROWS, _KNOTS = 128, 2000, 25
_WIDTHS = np.geomspace(0.08, 1.2, 9)
_WIDENING = 0.1  # for each block ahead
_LEAST_GAIN, _MUCH_NEARER, _NEIGHBOURS = 0.1, 0.7, 8
# A field is dear, so time must first leave at most these shares of the wrong neighbours or of their distance.
_VOTERS, _WORTH_A_FIELD = 3, np.array([0.92, 0.75])


@dataclass(kw_only=True)
class Particles(RecordedMethod):
    """A row gets the classes of the particles that are near it at its time.

    Each is the mean of several rows.
    """

    name: ClassVar[str] = "auto/particles"
    record = "particles-state"
    tells_of_drift = True
    min_periods = 2

    def fit(self, data: Domains, context: Context) -> Self:
        cloud = _Cloud.of(data)
        field, now = cloud.field(context), float(data.time.max())
        self.columns_, self.centre_, self.scale_ = cloud.columns, cloud.centre, cloud.scale
        self.step_, self.width_ = cloud.step, cloud.best_width(field)[0]
        x = field.carried(cloud.x, cloud.y, (now - cloud.time) / cloud.step)
        groups = [
            own[group]
            for own in (np.flatnonzero(cloud.y == label) for label in np.unique(cloud.y))
            for group in alike_groups(x[own], _MOST_PARTICLES)
        ]
        labels = cloud.y[[group[0] for group in groups]]
        recency = 0.5 ** ((now - cloud.time) / cloud.step / 3)
        self.votes_ = (
            np.eye(data.n_classes)[labels] * np.array([recency[group].sum() for group in groups])[:, None]
        )
        self.times_ = now + np.linspace(-cloud.step, 2.0 * context.horizon + 1, _KNOTS)
        paths = [np.array([x[group].mean(axis=0) for group in groups])]
        for length in np.diff(self.times_, prepend=now):
            paths.append(field.carried(paths[-1], labels, length / cloud.step).clip(-1e3, 1e3))
        self.paths_ = np.array(paths[1:])
        return self

    def predict_raw(self, rows: Rows) -> np.ndarray:
        x = np.nan_to_num((rows.x[:, self.columns_] - self.centre_) / self.scale_).clip(-1e3, 1e3)
        place = np.interp(rows.time, self.times_, np.arange(len(self.times_)))
        place, proba = np.round(8 * place) / 8, np.empty((len(rows), self.votes_.shape[1]))
        for one in np.unique(place):
            before = min(int(one), len(self.paths_) - 2)
            particles = self.paths_[before] + (one - before) * (self.paths_[before + 1] - self.paths_[before])
            ahead = max(0.0, (self.times_[before] - self.times_[0]) / self.step_ - 2)
            proba[place == one] = _vote(
                x[place == one], particles, self.votes_, self.width_ * (1 + _WIDENING * ahead)
            )
        return proba

    def findings(self) -> list[str]:
        return ["The classes travel along smooth paths, which are carried forward."]


def carried_by_a_field(data: Domains, context: Context) -> bool:
    """Whether a field that half of the rows propose makes the other half's labels much easier to foresee."""
    n_columns = len(_measured(data))
    if not (0 < n_columns <= _MOST_COLUMNS and 1 < data.n_classes <= _MOST_CLASSES and len(data.periods) > 2):
        return False
    if len(data) < 6 * _FEWEST_ROWS_A_BLOCK or context.seconds_left < 1:
        return False
    half = np.random.default_rng(0).random(len(data)) < 0.5
    frame = _Cloud.of(data)
    proposing, confirming = (_Cloud.of(data.take(own), frame) for own in (half, ~half))
    if not confirming.changes_as(proposing):
        return False
    (_, still, far), (_, moving, near) = map(confirming.best_width, (None, proposing.field(context)))
    # Classes that lie far apart are easy either way, and only the distances show that they are followed.
    return bool(moving < (1 - _LEAST_GAIN) * still or (moving < 1.05 * still and near < _MUCH_NEARER * far))


@dataclass(frozen=True)
class _Cloud:
    """The newest rows, standardized, in blocks of time that are `step` periods long."""

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    x: np.ndarray
    y: np.ndarray
    time: np.ndarray
    block: np.ndarray
    step: float
    n_classes: int

    @classmethod
    def of(cls, data: Domains, like: "_Cloud | None" = None) -> Self:
        data = data.sample(_MOST_ROWS)
        block = blocks_of(data.period, int(np.clip(len(data) // _FEWEST_ROWS_A_BLOCK, 2, _MOST_BLOCKS)))
        block = np.unique(block, return_inverse=True)[1]
        columns = _measured(data) if like is None else like.columns
        x = data.x[:, columns].astype(np.float64)
        centre = np.nan_to_num(np.nanmean(x, axis=0)) if like is None else like.centre
        scale = np.nan_to_num(np.nanstd(x, axis=0)) + 1e-30 if like is None else like.scale
        if like is None and scale.max(initial=0) < 2 * scale.min(
            initial=np.inf
        ):  # likely in one unit, so a turn stays one
            scale = np.full(len(scale), scale.mean() if len(scale) else 1.0)
        times = np.bincount(block, data.time) / np.bincount(block)
        step = float(np.ptp(times) / max(1, len(times) - 1)) or 1.0
        standardized = np.nan_to_num((x - centre) / scale).clip(-6, 6)
        return cls(columns, centre, scale, standardized, data.y, data.time, block, step, data.n_classes)

    def changes_as(self, other: "_Cloud") -> bool:
        """Whether the other's rows of the same block tell the classes better than as many of any time do."""
        apart = cdist(self.x, other.x)

        def misses(block: np.ndarray) -> np.ndarray:
            within = np.where(self.block[:, None] == block, apart, np.inf)
            nearest = np.argpartition(within, _VOTERS)[:, :_VOTERS]
            distance = np.take_along_axis(within, nearest, axis=1)
            return np.array([np.mean(other.y[nearest] != self.y[:, None]) + 0.01, np.median(distance)])

        shuffled = np.random.default_rng(1).permutation(other.block)
        return bool((misses(other.block) < _WORTH_A_FIELD * misses(shuffled)).any())

    def field(self, context: Context) -> "VelocityField":
        from driftwise.drift.maps.velocity import VelocityField  # only fitting needs torch

        rng, size = np.random.default_rng(0), min(_ROWS_A_BLOCK, np.bincount(self.block).max())
        drawn = [
            np.resize(rng.permutation(np.flatnonzero(self.block == at)), size) for at in np.unique(self.block)
        ]
        return VelocityField.fit([(self.x[rows], self.y[rows]) for rows in drawn], self.n_classes, context)

    def best_width(self, field: "VelocityField | None") -> tuple[float, float, float]:
        """The kernel width with which two blocks best foresee the next, and that loss.

        Last comes the sum of the distances from each row to the carried ones of its class.
        """
        losses, distance = np.zeros(len(_WIDTHS)), 0.0
        for at in range(1, self.block.max() + 1):
            later, earlier = self.block == at, (self.block < at) & (self.block >= at - 2)
            x, y = self.x[earlier], self.y[earlier]
            x = (
                x
                if field is None
                else field.carried(x, y, (self.time[later].mean() - self.time[earlier]) / self.step)
            )
            apart = np.where(self.y[later, None] == y, cdist(self.x[later], x), 10.0)
            distance += np.sort(apart, axis=1)[:, :_NEIGHBOURS].mean(axis=1).sum()
            for place, width in enumerate(_WIDTHS):
                proba = _vote(self.x[later], x, np.eye(self.n_classes)[y], width)
                losses[place] -= np.log(proba[np.arange(len(proba)), self.y[later]]).sum()
        return float(_WIDTHS[losses.argmin()]), float(losses.min()), distance


def _measured(data: Domains) -> np.ndarray:
    numeric = [at for at, one in enumerate(data.columns) if one.role == "value" and not one.categorical]
    return np.array(
        [at for at in numeric if len(np.unique(data.x[:_MOST_ROWS, at])) >= _FEWEST_VALUES], np.int64
    )


def _vote(x: np.ndarray, particles: np.ndarray, votes: np.ndarray, width: float) -> np.ndarray:
    """The kernel's tails are heavy, so that a row far from every particle still goes to the nearest."""
    sums = (1 + cdist(x, particles, "sqeuclidean") / (8 * width**2)) ** -(
        4.0 + x.shape[1] / 2
    ) @ votes + 1e-300
    return 0.999 * sums / sums.sum(axis=1, keepdims=True) + 0.001 / votes.shape[1]
