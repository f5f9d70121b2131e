"""Trains a map together with a small classifier, since labels place a boundary better than moments do."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from driftwise.data.domains import Domains
from driftwise.drift.alignment import Alignment, moved_within
from driftwise.drift.maps import Shift
from driftwise.drift.moments import blocks_of, group_means
from driftwise.drift.separation import separating_directions
from driftwise.drift.sigma_points import SigmaPoints, frozen, parameters, trainable
from driftwise.nn.batch_ensemble import forward, random_layers
from driftwise.nn.lbfgs import minimize

_MOST_ROWS = 3000
_MOST_TIMES = 128
_WIDTH = 16
_ROWS_IN_A_BUNDLE = 16
_ALIGNMENT_WEIGHT = 0.03
_WEIGHT_DECAY = 0.02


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
