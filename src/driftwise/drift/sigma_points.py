"""Fits a map so that each class is as alike as possible in all periods."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from driftwise.drift.maps import Map
from driftwise.drift.moments import Moments, group_means
from driftwise.nn.lbfgs import minimize

M = TypeVar("M", bound=Map)


@dataclass(frozen=True)
class SigmaPoints:
    """A few points for each group that have its mean and covariance, so they stand in for all its rows.

    Attributes:
        membership: (class, group) shares of all rows.
        floor: added to each variance, so that no map gains by flattening a class.
    """

    points: Tensor
    time: Tensor
    membership: Tensor
    floor: Tensor
    correlated: bool
    n_rows: int

    @classmethod
    def of(cls, moments: Moments, correlated: bool) -> Self:
        if correlated:
            spread, axes = np.linalg.eigh(moments.covariances())
            arms = (axes * np.sqrt(spread.clip(0) * spread.shape[1])[:, None]).swapaxes(1, 2)
        else:
            arms = np.sqrt(group_means(moments.residuals**2, moments.group, np.ones(len(moments.group))))[
                :, None
            ]
        shares = (moments.label == np.unique(moments.label)[:, None]) * moments.count
        return cls(
            points=torch.tensor(moments.mean[:, None] + np.concatenate([arms, -arms], axis=1)),
            time=torch.tensor(moments.time),
            membership=torch.tensor(shares / shares.sum()),
            floor=torch.tensor(0.01 * moments.variance),
            correlated=correlated,
            n_rows=len(moments.group),
        )

    def _scatter(self, points: Tensor) -> Tensor:
        """Negative log likelihood a row, up to a constant, if each class is one Gaussian at all times."""
        shares = self.membership.sum(dim=1)
        average = self.membership / shares[:, None]
        mean = average @ points.mean(dim=1)
        if not self.correlated:
            variance = average @ points.square().mean(dim=1) - mean.square()
            return shares @ (variance + self.floor).log().sum(dim=1) / 2
        second = torch.einsum("kg,gij->kij", average, points.mT @ points) / points.shape[1]
        covariance = second - mean[:, :, None] * mean[:, None] + self.floor.diag()
        return shares @ torch.linalg.slogdet(covariance)[1] / 2

    def _unrest(self, points: Tensor) -> float:
        """The part of the scatter that is due to means that still move, beyond what sampling explains."""
        shares, means = self.membership.sum(dim=0), points.mean(dim=1)
        of_class = self.membership.argmax(dim=0)
        moves = means - (self.membership @ means / self.membership.sum(dim=1, keepdim=True))[of_class]
        within = shares @ points.var(dim=1, correction=0) + self.floor
        chance = (len(means) - len(self.membership)) / max(self.n_rows - len(means), 1)
        return max(0.0, float(((shares @ moves.square() / within).log1p() - np.log1p(chance)).sum() / 2))

    def misfit(self, trained: Map) -> Tensor:
        """How unlike the periods still are after a map of tensors: negative log likelihood a row."""
        swelling = self.membership.sum(dim=0) @ trained.log_volume(self.time)
        return self._scatter(trained.carry(self.points, self.time)) - swelling

    @torch.no_grad()
    def gain(self, fitted: Map) -> float:
        """The log likelihood that the map adds to a row."""
        return (self._scatter(self.points) - self.misfit(trainable(fitted))).item()

    def steadiness(self, fitted: Map) -> float:
        """The share of all change between periods that the map accounts for."""
        gain, carried = max(0.0, self.gain(fitted)), fitted.carry(self.points.numpy(), self.time.numpy())
        return gain / (gain + self._unrest(torch.from_numpy(carried)) + 1e-12)

    def aligned(self, start: M) -> M:
        trained = trainable(start)
        # A flow starts near its best and each step is dear. Gains of columns creep along a flat valley.
        minimize(lambda: self.misfit(trained), parameters(trained), 60, 3e-6 if self.correlated else 1e-8)
        return frozen(trained)


def trainable(fitted: M) -> M:
    """A copy of a map with tensors for its arrays."""
    tensors = {
        name: torch.tensor(value, dtype=torch.float64, requires_grad=name in fitted.learned)
        for name, value in vars(fitted).items()
        if isinstance(value, np.ndarray)
    }
    return type(fitted)(**vars(fitted) | tensors)


def parameters(trained: Map) -> list[Tensor]:
    return [getattr(trained, name) for name in trained.learned]


def frozen(trained: M) -> M:
    arrays = {name: value.detach().numpy() for name, value in vars(trained).items() if torch.is_tensor(value)}
    return type(trained)(**vars(trained) | arrays)
