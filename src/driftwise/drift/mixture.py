"""Each class as a mixture of Gaussians, which may travel along a path of its own."""

import warnings
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.forecasts import Curve
from driftwise.drift.moments import MOST_ROWS, Moments, moving_columns
from driftwise.drift.separation import separating_directions
from driftwise.methods.base import Method, State

_MOST_BLOCKS = 512
_ROWS_A_CLASS = 1500
_COMPONENTS = (1, 2, 3, 5, 8)
# Densities get Student's tails, so that one stray value is not taken as proof.
_TAIL_FREEDOM = 25.0
_MOST_VALUES = 256


@dataclass(kw_only=True)
class Mixture(Method):
    """Bayes' rule on p(x - m_k(t) | k). Categories and flags count as independent evidence.

    Attributes:
        moving: give each class its own path m_k; otherwise the classes stand still.
    """

    name: ClassVar[str] = "mixture"

    moving: bool = False

    def fit(self, data: Domains, context: Context) -> Self:
        data = data.sample(MOST_ROWS, context.seed)
        self.columns_ = moving_columns(data)
        self.log_shares_ = np.log(
            np.bincount(data.y, data.weight / data.weight.mean(), data.n_classes) + 1e-3
        )
        self.counts_ = [_count_values(data, at) for at in range(data.x.shape[1]) if at not in self.columns_]
        self.classes_: list[State] = []
        self.centre_, self.directions_ = np.zeros(0), np.zeros((0, 0))
        if len(self.columns_):
            self._fit_densities(data, context.seed)
        return self

    def _fit_densities(self, data: Domains, seed: int) -> None:
        values = data.x[:, self.columns_].astype(np.float64)
        self.centre_ = np.nanmedian(values, axis=0)
        moments = Moments.of(values - self.centre_, data, data.time, _MOST_BLOCKS if self.moving else 1)
        scale = np.diag(moments.variance**-0.5)
        scaled = moments.projected(scale)
        self.directions_ = scale @ separating_directions(
            scaled.residuals, data.y, scaled.contrasts()[scaled.group]
        )
        moments = moments.projected(self.directions_)
        inside = moments.residuals + moments.mean[moments.group]
        for label in np.unique(data.y):
            path = Curve.fit(moments.class_path(label), cycles=2 * self.moving)
            own = data.y == label
            blobs = _fit_blobs(inside[own] - path.at(data.time[own]), data.weight[own], seed)
            self.classes_.append({"label": int(label), "path": vars(path), **blobs})

    def predict_proba(self, rows: Rows) -> np.ndarray:
        logits = np.tile(self.log_shares_, (len(rows), 1))
        for counted in self.counts_:
            values = rows.x[:, counted["column"]]
            at = np.searchsorted(counted["values"], values).clip(max=len(counted["values"]) - 1)
            logits += np.where((counted["values"][at] == values)[:, None], counted["log_likelihood"][at], 0)
        if self.classes_:
            inside = np.nan_to_num(rows.x[:, self.columns_] - self.centre_) @ self.directions_
            densities = np.full_like(logits, -np.inf)
            for own in self.classes_:
                densities[:, own["label"]] = _log_density(inside - Curve(**own["path"]).at(rows.time), own)
            logits += densities
        return softmax(logits, axis=1)

    def get_state(self) -> State:
        return {name: getattr(self, f"{name}_") for name in _STATE}

    def set_state(self, state: State) -> None:
        for name in _STATE:
            setattr(self, f"{name}_", state[name])


_STATE = ("columns", "log_shares", "counts", "classes", "centre", "directions")


def _count_values(data: Domains, column: int) -> State:
    """How likely each value of a column is in each class, drawn toward how likely it is overall."""
    values, at = np.unique(data.x[:, column], return_inverse=True)
    counts = np.zeros((len(values), data.n_classes))
    np.add.at(counts, (at, data.y), data.weight / data.weight.mean())
    smoothed = counts + 10 * counts.sum(axis=0) / counts.sum() + 1e-3
    kept = np.sort(np.argsort(-counts.sum(axis=1))[:_MOST_VALUES])
    return {
        "column": column,
        "values": values[kept],
        "log_likelihood": np.log(smoothed / smoothed.sum(axis=0))[kept],
    }


def _fit_blobs(points: np.ndarray, weight: np.ndarray, seed: int) -> State:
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
    return {"shares": shares, "means": means, "whiteners": np.linalg.cholesky(np.linalg.inv(covariances))}


def _log_density(points: np.ndarray, blobs: State) -> np.ndarray:
    distances = (((points - blobs["means"][:, None]) @ blobs["whiteners"]) ** 2).sum(axis=-1)
    heights = np.log(blobs["shares"]) + np.log(np.diagonal(blobs["whiteners"], axis1=1, axis2=2)).sum(axis=1)
    decay = (_TAIL_FREEDOM + points.shape[1]) / 2 * np.log1p(distances / _TAIL_FREEDOM)
    return logsumexp(heights[:, None] - decay, axis=0)
