"""Fits a map by gradient descent: so that each class is alike in all periods, then with a classifier."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftwise.data.domains import Domains
from driftwise.drift.maps import Alignment, Map, Shift, moved_within
from driftwise.drift.maps.separation import separating_directions
from driftwise.drift.moments import Moments, blocks_of, group_means
from driftwise.nn.batch_ensemble import forward, random_layers
from driftwise.nn.lbfgs import minimize

M = TypeVar("M", bound=Map)
_MOST_ROWS = 3000
_MOST_TIMES = 128
_WIDTH = 16
_ROWS_IN_A_BUNDLE = 16
_ALIGNMENT_WEIGHT = 0.03
_WEIGHT_DECAY = 0.02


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


def refined(
    alignment: Alignment, sigma_points: SigmaPoints, data: Domains, since: int, seed: int, tilting: bool
) -> Alignment:
    """The alignment after minimizing the classifier's loss, with the alignment kept as a penalty.

    Rows before period `since` follow another rule, so they get outputs of their own.
    With `tilting`, the classifier also gets weights that follow the cycles of the map.
    """
    data = data.sample(_MOST_ROWS, seed)
    assert alignment.map is not None
    trained, basis = (
        trainable(alignment.map),
        None if alignment.basis is None else torch.tensor(alignment.basis),
    )
    scaled = torch.tensor(np.nan_to_num(alignment.scaled(data)).clip(-1e3, 1e3))
    time, y = torch.tensor(_coarse(data.time) - alignment.now), torch.tensor(data.y)
    weight = torch.tensor(data.weight / data.weight.sum(), dtype=torch.float32)
    bundles, places = _bundles(time.numpy())
    bundled, bundle_time = scaled[bundles], time[bundles[:, 0]]

    def carry() -> Tensor:
        return moved_within(basis, trained, bundled, bundle_time).flatten(0, 1).index_select(0, places)

    with torch.no_grad():
        carried = carry().numpy()
    regime = (data.period < since).astype(np.int64)
    group = data.y + data.n_classes * regime
    means = group_means(carried, group, data.weight)[group]
    axes = separating_directions(carried - means, group, means - carried.mean(axis=0))
    directions = torch.tensor(axes / ((carried @ axes).std(axis=0) + 1e-9))
    sizes = (directions.shape[1], _WIDTH, _WIDTH, data.n_classes * (1 + regime.max()))
    layers = random_layers(sizes, 1, np.random.default_rng(seed), torch.device("cpu"))

    tilts = torch.zeros(2 * len(alignment.rates) * tilting, *sizes[::3], requires_grad=True)

    def risk(points: Tensor) -> Tensor:
        inside = points @ directions
        inside = (inside - inside.mean(dim=0)).float()
        logits = forward(layers, inside[None])[0]
        if tilting and isinstance(trained, Shift):
            logits = logits + torch.einsum("rw,wrk->rk", trained.waves(time).float(), inside @ tilts)
        logits = logits.view(len(y), -1, data.n_classes)[np.arange(len(y)), regime]
        size = sum(weights.square().sum() for weights in layers[::2])
        return cross_entropy(logits, y, reduction="none") @ weight + decay * size / len(y)

    decay = 1.0
    fixed = torch.tensor(carried)
    minimize(lambda: risk(fixed), layers, 40)
    # Clean labels allow a sharp boundary; noisy ones would only be learned by heart.
    decay = float(np.clip(4 * risk(fixed).item() ** 2, _WEIGHT_DECAY, 1.0))
    aligned = sigma_points.misfit(trained).item()

    def joint_loss() -> Tensor:
        # The square keeps the map near where the moments put it, however much the labels would gain.
        strayed = sigma_points.misfit(trained) - aligned
        return risk(carry()) + _ALIGNMENT_WEIGHT * strayed + strayed.clamp(min=0).square()

    minimize(joint_loss, [*layers, tilts, *parameters(trained)], 160)
    return replace(alignment, map=frozen(trained))


def _coarse(time: np.ndarray) -> np.ndarray:
    """Times rounded to a few values, since a flow pays a matrix exponential for each."""
    block = blocks_of(time, _MOST_TIMES)
    return (np.bincount(block, time) / np.bincount(block))[block]


def _bundles(time: np.ndarray) -> tuple[Tensor, Tensor]:
    """Rows of one time (bundle, row), which share the cost of their map, and each row's place among them."""
    of_each_time = (np.flatnonzero(time == one) for one in np.unique(time))
    rows = np.concatenate([np.resize(own, len(own) + -len(own) % _ROWS_IN_A_BUNDLE) for own in of_each_time])
    return torch.tensor(rows).view(-1, _ROWS_IN_A_BUNDLE), torch.tensor(np.unique(rows, return_index=True)[1])
