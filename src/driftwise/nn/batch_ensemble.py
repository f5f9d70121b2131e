"""Trains several small networks side by side, as one batch of matrix products."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, silu

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.errors import TrainingError
from driftwise.nn.device import resolve_device
from driftwise.progress import track

_STEPS_BETWEEN_CHECKS = 40
_PATIENCE = 4
_STEPS_BETWEEN_AVERAGES = 4
_AVERAGING = 0.12
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 2500
_FEWEST_HELD_OUT = 10


def random_layers(
    sizes: tuple[int, ...], members: int, rng: np.random.Generator, device: torch.device
) -> list[Tensor]:
    """Weights (member, in, out) and biases (member, 1, out), alternating."""
    arrays = []
    for fan_in, fan_out in pairwise(sizes):
        arrays += [
            rng.normal(0, fan_in**-0.5, (members, fan_in, fan_out)),
            rng.normal(0, 0.3, (members, 1, fan_out)),
        ]
    return [torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True) for array in arrays]


def forward(layers: list[Tensor], x: Tensor) -> Tensor:
    """Logits (member, row, class) of inputs (member, row, column)."""
    for at in range(0, len(layers), 2):
        x = torch.baddbmm(layers[at + 1], silu(x) if at else x, layers[at])
    return x


def train_ensemble(
    x: np.ndarray,
    data: Domains,
    context: Context,
    *,
    sizes: tuple[int, ...],
    members: int,
    steps: int | None,
    lr: float,
    weight_decay: float,
    shakes: np.ndarray | None,
) -> list[list[np.ndarray]]:
    """Each layer's weights and biases: each member's running average that did best on its held-out rows."""
    rng, device = np.random.default_rng(context.seed), resolve_device(context.device)
    batch = int(np.clip(len(x) // 100, 96, 384))
    steps = steps or int(np.clip(12 * len(x) // batch, min(800, 100 + 2 * len(x)), 1400))
    inputs, labels = torch.tensor(x, device=device), torch.tensor(data.y, device=device)
    held_out, batches = _draw_rows(data.weight, members, batch, rng)
    held_inputs, held_labels = inputs[held_out], labels[held_out]
    held_weight = torch.tensor(data.weight[held_out], dtype=torch.float32, device=device)

    layers = random_layers(sizes, members, rng, device)
    optimizer = torch.optim.AdamW(layers, lr, (0.9, 0.99), weight_decay=weight_decay, fused=True)
    averaged = [layer.detach().clone() for layer in layers]
    best = [layer.clone() for layer in averaged]
    best_loss, checks_since_gain = torch.full((members,), torch.inf, device=device), 0
    for step in track(range(1, steps + 1), "network"):
        rows = torch.from_numpy(next(batches)).to(device)
        chosen = inputs.index_select(0, rows).view(members, batch, -1)
        if shakes is not None:
            shaken = rng.standard_normal((members, batch, len(shakes)), np.float32) @ shakes.astype(
                np.float32
            )
            chosen = chosen + torch.from_numpy(shaken).to(device)
        optimizer.zero_grad()
        cross_entropy(forward(layers, chosen).flatten(0, 1), labels[rows]).backward()
        optimizer.step()
        with torch.no_grad():
            if step % _STEPS_BETWEEN_AVERAGES == 0 or step == steps:
                for mean, layer in zip(averaged, layers, strict=True):
                    mean.lerp_(layer, max(_AVERAGING, min(1, _STEPS_BETWEEN_AVERAGES / step)))
            if step % _STEPS_BETWEEN_CHECKS and step < steps:
                continue
            losses = cross_entropy(
                forward(averaged, held_inputs).transpose(1, 2), held_labels, reduction="none"
            )
            loss = (losses * held_weight).sum(1) / held_weight.sum(1)
            if not loss.isfinite().all():
                raise TrainingError(
                    f"network: the loss is not finite at step {step}. Lower lr with --set lr=..."
                )
            gained = loss < best_loss
            checks_since_gain = 0 if loss.mean() < best_loss.mean() else checks_since_gain + 1
            best_loss = torch.minimum(loss, best_loss)
            for kept, mean in zip(best, averaged, strict=True):
                kept[gained] = mean[gained]
        if checks_since_gain >= _PATIENCE or context.seconds_left < 0:
            break
    arrays = [layer.cpu().numpy() for layer in best]
    return [arrays[at : at + 2] for at in range(0, len(arrays), 2)]


def _draw_rows(
    weight: np.ndarray, members: int, batch: int, rng: np.random.Generator
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Each member's held-out rows, and endless batches of its other rows, drawn by their weights."""
    count = min(int(_HELD_OUT_SHARE * len(weight)), _MOST_HELD_OUT)
    orders = np.array([rng.permutation(len(weight)) for _ in range(members)])
    held_out, kept = (orders[:, :count], orders[:, count:]) if count >= _FEWEST_HELD_OUT else (orders, orders)

    def batches() -> Iterator[np.ndarray]:
        length = batch * max(20, kept.shape[1] // batch)
        while True:
            # Evenly spaced draws see each row about as often as its weight asks, as an epoch would.
            totals = weight[kept].cumsum(axis=1)
            spots = (np.arange(length) + rng.random()) / length
            epochs = [
                rng.permutation(rows[np.searchsorted(total, spots * total[-1])])
                for rows, total in zip(kept, totals, strict=True)
            ]
            yield from (
                np.stack(epochs).reshape(members, -1, batch).swapaxes(0, 1).reshape(-1, members * batch)
            )

    return held_out, batches()
