"""Each class as a mixture of Gaussians, which may travel along a path of its own."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.maps.separation import separating_directions
from driftwise.drift.moments import MOST_ROWS, Moments, moving_columns
from driftwise.drift.series import Curve
from driftwise.features.transforms import R, Transform

_MOST_BLOCKS = 512
_ROWS_A_CLASS = 1500
_COMPONENTS = (1, 2, 3, 5, 8)
# Densities get Student's tails, so that one stray value is not taken as proof.
_TAIL_FREEDOM = 25.0
# Far from all past rows, the class with the widest Gaussian would be certain. So each also has one that is
# wider still, and alike for all.
_STRAY_SHARE, _STRAY_SPREAD = 1e-3, 6.0
_MOST_VALUES = 256
_LEAST_LOG_ODDS = -30.0


@dataclass(frozen=True)
class ValueCounts:
    """The commonest values of a column, and the log likelihood (value, class) of each."""

    column: int
    values: np.ndarray
    log_likelihood: np.ndarray


@dataclass(frozen=True)
class ClassDensity:
    """A class's path, and the Gaussians about it."""

    label: int
    path: Curve
    shares: np.ndarray
    means: np.ndarray
    whiteners: np.ndarray

    def log_density(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        distances = (((points - self.path.at(time) - self.means[:, None]) @ self.whiteners) ** 2).sum(axis=-1)
        heights = np.log(self.shares) + np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        decay = (_TAIL_FREEDOM + points.shape[1]) / 2 * np.log1p(distances / _TAIL_FREEDOM)
        return np.logaddexp.reduce(heights[:, None] - decay, axis=0)


@dataclass(frozen=True, kw_only=True)
class ClassDensities(Transform):
    """p(x - m_k(t) | k). As a transform, it replaces the measurements by what they say for each class.

    Attributes:
        moving: give each class its own path m_k; otherwise the classes stand still.
        columns: the measurements, which `directions` projects once `centre` is taken off.
    """

    moving: bool = False
    columns: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    log_shares: np.ndarray = field(default_factory=lambda: np.zeros(0))
    centre: np.ndarray = field(default_factory=lambda: np.zeros(0))
    directions: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    counts: tuple[ValueCounts, ...] = ()
    classes: tuple[ClassDensity, ...] = ()

    def fit(self, data: Domains, context: Context) -> Self:
        data = data.sample(MOST_ROWS, context.seed)
        columns = moving_columns(data)
        counted = type(self)(
            moving=self.moving,
            columns=columns,
            log_shares=np.log(np.bincount(data.y, data.weight / data.weight.mean(), data.n_classes) + 1e-3),
            counts=tuple(_count_values(data, at) for at in range(data.x.shape[1]) if at not in columns),
        )
        if not len(columns):
            return counted
        values = data.x[:, columns].astype(np.float64)
        centre = np.nanmedian(values, axis=0)
        moments = Moments.of(values - centre, data, data.time, _MOST_BLOCKS if self.moving else 1)
        scale = np.diag(moments.variance**-0.5)
        scaled = moments.projected(scale)
        directions = scale @ separating_directions(scaled.residuals, data.y, scaled.contrasts()[scaled.group])
        moments = moments.projected(directions)
        inside, classes = moments.residuals + moments.mean[moments.group], []
        for label in np.unique(data.y).tolist():
            path, own = Curve.fit(moments.class_path(label), cycles=2 * self.moving), data.y == label
            blobs = _fit_blobs(inside[own] - path.at(data.time[own]), data.weight[own], context.seed)
            classes.append(ClassDensity(label, path, *_with_strays(*blobs)))
        return replace(counted, centre=centre, directions=directions, classes=tuple(classes))

    def apply(self, rows: R) -> R:
        kept = np.setdiff1d(np.arange(len(rows.columns)), self.columns)
        evidence = log_softmax(self._log_densities(rows), axis=1).clip(_LEAST_LOG_ODDS).round(5)
        rest = replace(rows, x=rows.x[:, kept], columns=tuple(rows.columns[at] for at in kept))
        return rest.with_columns(evidence, [f"evidence of class {k}" for k in range(evidence.shape[1])])

    def predict_raw(self, rows: Rows) -> np.ndarray:
        """Bayes' rule, in which categories and flags count as independent evidence."""
        logits = self.log_shares + self._log_densities(rows)
        for counted in self.counts:
            values = rows.x[:, counted.column]
            at = np.searchsorted(counted.values, values).clip(max=len(counted.values) - 1)
            logits += np.where((counted.values[at] == values)[:, None], counted.log_likelihood[at], 0)
        return softmax(logits, axis=1)

    def _log_densities(self, rows: Rows) -> np.ndarray:
        densities = np.full((len(rows), len(self.log_shares)), -np.inf if self.classes else 0.0)
        inside = np.nan_to_num(rows.x[:, self.columns] - self.centre) @ self.directions
        for own in self.classes:
            densities[:, own.label] = own.log_density(inside, rows.time)
        return densities


def _count_values(data: Domains, column: int) -> ValueCounts:
    """How likely each value of a column is in each class, drawn toward how likely it is overall."""
    values, at = np.unique(data.x[:, column], return_inverse=True)
    counts = np.zeros((len(values), data.n_classes))
    np.add.at(counts, (at, data.y), data.weight / data.weight.mean())
    smoothed = counts + 10 * counts.sum(axis=0) / counts.sum() + 1e-3
    kept = np.sort(np.argsort(-counts.sum(axis=1))[:_MOST_VALUES])
    return ValueCounts(column, values[kept], np.log(smoothed / smoothed.sum(axis=0))[kept])


def _with_strays(
    shares: np.ndarray, means: np.ndarray, whiteners: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        np.append((1 - _STRAY_SHARE) * shares, _STRAY_SHARE),
        np.vstack([means, shares @ means]),
        np.vstack([whiteners, np.eye(means.shape[1])[None] / _STRAY_SPREAD]),
    )


def _fit_blobs(
    points: np.ndarray, weight: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As many Gaussians as lower the BIC, each drawn toward unit spread when it has few rows."""
    width = points.shape[1]
    if np.ptp(weight) > 0 or len(points) > _ROWS_A_CLASS:
        count = min(len(points), _ROWS_A_CLASS)
        points = points[np.searchsorted(weight.cumsum(), (np.arange(count) + 0.5) * weight.sum() / count)]
    shares, means = np.ones(1), points.mean(axis=0, keepdims=True)
    covariances = ((points - means).T @ (points - means) / len(points))[None]
    best = np.inf
    for count in (count for count in _COMPONENTS if 10 * count <= len(points) // width):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted = GaussianMixture(
                count, reg_covar=0.003, tol=3e-3, max_iter=30, random_state=seed % 2**32
            ).fit(points)
        if (bic := fitted.bic(points)) >= best:
            break
        best, shares, means, covariances = bic, fitted.weights_, fitted.means_, fitted.covariances_
    rows = (shares * len(points))[:, None, None]
    covariances = (rows * covariances + width * np.eye(width)) / (rows + width)
    return shares, means, np.linalg.cholesky(np.linalg.inv(covariances))
