"""Trains several small networks side by side, as one batch of matrix products."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch.optim import Optimizer

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.nn.device import resolve_device
from driftwise.nn.losses import risk, row_risks
from driftwise.nn.presets import Plan
from driftwise.nn.training import Training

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
    return [nn.Parameter(torch.tensor(array, dtype=torch.float32, device=device)) for array in arrays]


def forward(layers: list[Tensor], x: Tensor) -> Tensor:
    """Outputs (member, row, output) of inputs (member, row, column)."""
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
    jitter: np.ndarray | None,
) -> list[list[np.ndarray]]:
    """Each layer's weights and biases: each member's running average that did best on its held-out rows."""
    rng, device = np.random.default_rng(context.seed), resolve_device(context.device)
    batch = int(np.clip(len(x) // 100, 96, 384))
    steps = steps or int(np.clip(12 * len(x) // batch, min(800, 100 + 2 * len(x)), 1400))
    inputs, y = torch.tensor(x, device=device), torch.tensor(data.y, device=device)
    held_out, batches = _draw_rows(data.weight, members, batch, rng)
    held_inputs, held_y = inputs[held_out], y[held_out]
    held_weight = torch.tensor(data.weight[held_out], dtype=torch.float32, device=device)

    layers = random_layers(sizes, members, rng, device)
    averaged = [layer.detach().clone() for layer in layers]
    best = [layer.clone() for layer in averaged]
    best_loss, checks_since_gain = torch.full((members,), torch.inf, device=device), 0

    def update(_: nn.Module, drawn: tuple[Tensor, int], optimizer: Optimizer) -> Tensor:
        rows, done = drawn
        chosen = inputs.index_select(0, rows).view(members, batch, -1)
        if jitter is not None:
            noise = rng.standard_normal((members, batch, len(jitter)), np.float32)
            chosen = chosen + torch.from_numpy(noise @ jitter.astype(np.float32)).to(device)
        optimizer.zero_grad()
        loss = risk(forward(layers, chosen), y[rows])
        loss.backward()
        optimizer.step()
        if done % _STEPS_BETWEEN_AVERAGES == 0 or done == steps:
            for mean, layer in zip(averaged, layers, strict=True):
                mean.lerp_(layer.detach(), max(_AVERAGING, min(1, _STEPS_BETWEEN_AVERAGES / done)))
        return loss

    def keep_the_best(done: int, last: bool) -> bool:
        nonlocal best_loss, checks_since_gain
        loss = (row_risks(forward(averaged, held_inputs), held_y) * held_weight).sum(1) / held_weight.sum(1)
        for kept, mean in zip(best, averaged, strict=True):
            kept[loss < best_loss] = mean[loss < best_loss]
        checks_since_gain = 0 if loss.mean() < best_loss.mean() else checks_since_gain + 1
        best_loss = torch.minimum(loss, best_loss)
        return checks_since_gain >= _PATIENCE or context.seconds_left < 0

    training = Training(
        name="network",
        net=nn.ParameterList(layers),
        optimizer=torch.optim.AdamW(layers, lr, (0.9, 0.99), weight_decay=weight_decay, fused=True),
        sampler=_RowSampler(batches, device),
        update=update,
        plan=Plan(
            steps=steps, lr=lr, batch_size=batch, periods_per_step=1, cosine_decay=False, n_checkpoints=1
        ),
    )
    with torch.enable_grad():  # the deadline is read at checkpoints, so that the average has something in it
        training.run(np.inf, keep_the_best, _STEPS_BETWEEN_CHECKS)
    arrays = [layer.cpu().numpy() for layer in best]
    return [arrays[at : at + 2] for at in range(0, len(arrays), 2)]


@dataclass(frozen=True)
class _RowSampler:
    batches: Iterator[np.ndarray]
    device: torch.device

    def draw(self, step: int) -> tuple[Tensor, int]:
        return torch.from_numpy(next(self.batches)).to(self.device), step + 1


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
