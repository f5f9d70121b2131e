"""TabM: one small network that acts as an ensemble, and whose inputs time may modulate.

The members share the hidden weights, and differ in a scale for each input, their biases and their last layer:
TabM-mini (Gorishniy, Kotelnikov and Babenko, 2025). The shared weights follow orthogonalized momentum (Muon;
Jordan et al., 2024), which needs a few hundred steps where Adam needs a thousand. At this size autograd would
cost more than the products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from driftwise.data.domains import effective_count
from driftwise.methods import Context, Domains
from driftwise.methods.limits import Choice, Count, LogUniform, Positive, Weight, tunable
from driftwise.methods.tabular.network import NetworkEnsemble
from driftwise.training_loop import run_steps

Losses = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From targets and raw outputs (row, output), each row's loss and its gradient."""

_KNOTS = 8
_SHARED = slice(2)
_ADAM_RATE, _ADAM_DECAY = 0.01, 0.05
_MOMENTUM, _SECOND_MOMENT = 0.9, 0.99
_WARM_UP = 8
_NEWTON_SCHULZ, _ORTHOGONALIZING_STEPS = (3.4445, -4.775, 2.0315), 4
_STEPS_BETWEEN_AVERAGES, _AVERAGING = 3, 0.25
_STEPS_BETWEEN_CHECKS, _PATIENCE = 15, 4
# With fewer passes over the rows it cannot overfit, and a check would only stop it by chance.
_PASSES_TO_OVERFIT = 8
_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 10, 1000
_EPOCHS = 3
_USUAL_STEPS, _MOST_STEPS = 300, 1000
_SMALLEST_BATCH, _LARGEST_BATCH = 64, 192


@dataclass(frozen=True)
class Schedule:
    """`batch` is the rows of each member, and `modulation` how freely time may scale and shift the inputs."""

    members: int
    width: int
    steps: int
    batch: int
    lr: float
    weight_decay: float
    modulation: float


class Examples(NamedTuple):
    """`age` runs from 0 for the newest row to 1 for the oldest."""

    x: np.ndarray
    age: np.ndarray
    targets: np.ndarray
    weight: np.ndarray


class Weights(NamedTuple):
    """The first two are shared; the others have the member as their first axis.

    Attributes:
        modulation: how each block of age changes the inputs' scales, and then their shifts (Cai and Ye,
            2025). At age 0 it changes nothing, so the future is predicted without it.
    """

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    first_bias: np.ndarray
    second_bias: np.ndarray
    last_bias: np.ndarray
    scales: np.ndarray
    modulation: np.ndarray

    def as_layers(self, centre: np.ndarray) -> list[list[np.ndarray]]:
        """Each member as a plain network, of inputs that still have their `centre`."""
        first = self.scales.swapaxes(1, 2) * self.first
        return [
            [first, self.first_bias - centre[None] @ first],
            [np.repeat(self.second[None], len(first), axis=0), self.second_bias],
            [self.last, self.last_bias],
        ]


class Pass:
    """The outputs (member, row, output) for inputs (member, row, column), and what their gradient needs."""

    def __init__(self, weights: Weights, x: np.ndarray, blocks: np.ndarray | None) -> None:
        self.weights, self.x, self.blocks, self.modulated = weights, x, blocks, x
        if blocks is not None:
            change, width = blocks @ weights.modulation, x.shape[2]
            self.modulated = x + x * change[:, :, :width] + change[:, :, width:]
        self.scaled = self.modulated * weights.scales
        self.early, self.early_gate = _silu(self.scaled @ weights.first + weights.first_bias)
        self.late, self.late_gate = _silu(self.early @ weights.second + weights.second_bias)
        self.outputs = self.late @ weights.last + weights.last_bias

    def gradient(self, of_outputs: np.ndarray) -> Weights:
        weights, ones = self.weights, np.ones((1, self.x.shape[1]), self.x.dtype)
        of_late = of_outputs @ weights.last.swapaxes(1, 2) * _silu_slope(self.late, self.late_gate)
        of_early = of_late @ weights.second.T * _silu_slope(self.early, self.early_gate)
        of_scaled, of_modulation = of_early @ weights.first.T, weights.modulation
        if self.blocks is not None:
            of_inputs = of_scaled * weights.scales
            of_modulation = self.blocks.swapaxes(1, 2) @ np.concatenate([of_inputs * self.x, of_inputs], 2)
        return Weights(
            first=_flat(self.scaled).T @ _flat(of_early),
            second=_flat(self.early).T @ _flat(of_late),
            last=self.late.swapaxes(1, 2) @ of_outputs,
            first_bias=ones @ of_early,
            second_bias=ones @ of_late,
            last_bias=ones @ of_outputs,
            scales=ones @ (of_scaled * self.modulated),
            modulation=of_modulation,
        )


def train_tabm(
    rows: Examples,
    constant: np.ndarray,
    losses: Losses,
    schedule: Schedule,
    jitter: np.ndarray | None,
    context: Context,
) -> list[list[np.ndarray]]:
    """The layers of the running average that did best on some held-out rows. Outputs start at `constant`."""
    rng, centre = np.random.default_rng(context.seed), rows.x.mean(axis=0)
    x, (held_out, batches) = rows.x - centre, _draw_rows(rows.weight, schedule, rng)
    blocks = schedule.modulation * (_KNOTS * rows.age[:, None] - np.arange(_KNOTS)).clip(0, 1)
    blocks = blocks.astype(np.float32)
    optimizer = _Optimizer(initial_weights(x.shape[1], constant, schedule, rng), schedule)
    average = best = Weights(*map(np.copy, optimizer.weights))
    best_loss, checks_since_gain = np.inf, 0
    checking = batches.size > _PASSES_TO_OVERFIT * effective_count(rows.weight)

    def run(
        weights: Weights, chosen: np.ndarray, noise: np.ndarray | int = 0
    ) -> tuple[Pass, np.ndarray, np.ndarray]:
        times = blocks.take(chosen, axis=0) if schedule.modulation else None
        done = Pass(weights, x.take(chosen, axis=0) + noise, times)
        return done, *losses(rows.targets.take(chosen.ravel()), _flat(done.outputs))

    def take_into_average(step: int) -> None:
        nonlocal average
        share, pairs = (
            max(_AVERAGING, min(1, _STEPS_BETWEEN_AVERAGES / step)),
            zip(average, optimizer.weights, strict=True),
        )
        average = Weights(*(old + share * (new - old) for old, new in pairs))

    def update(step: int) -> None:
        chosen = batches[step - 1]
        noise = (
            0 if jitter is None else rng.standard_normal((*chosen.shape, len(jitter)), np.float32) @ jitter
        )
        done, _, gradients = run(optimizer.weights, chosen, noise)
        optimizer.step(done.gradient(gradients.reshape(done.outputs.shape) / schedule.batch), step)
        if step % _STEPS_BETWEEN_AVERAGES == 0:
            take_into_average(step)

    def keep_the_best(step: int, last: bool) -> bool:
        nonlocal best, best_loss, checks_since_gain
        if last and step % _STEPS_BETWEEN_AVERAGES:
            take_into_average(step)
        loss = run(average, held_out)[1] @ rows.weight[held_out.ravel()]
        best, checks_since_gain = (average, 0) if loss < best_loss else (best, checks_since_gain + 1)
        best_loss = min(loss, best_loss)
        return checks_since_gain >= _PATIENCE

    interval = _STEPS_BETWEEN_CHECKS if checking else len(batches)
    run_steps(update, keep_the_best, steps=len(batches), interval=interval, deadline=context.deadline)
    return best.as_layers(centre)


def initial_weights(
    n_inputs: int, constant: np.ndarray, schedule: Schedule, rng: np.random.Generator
) -> Weights:
    members, width = schedule.members, schedule.width
    drawn = Weights(
        first=rng.normal(0, n_inputs**-0.5, (n_inputs, width)),
        second=rng.normal(0, width**-0.5, (width, width)),
        last=rng.normal(0, 0.1 * width**-0.5, (members, width, len(constant))),
        first_bias=rng.normal(0, 0.3, (members, 1, width)),
        second_bias=rng.normal(0, 0.3, (members, 1, width)),
        last_bias=np.tile(constant, (members, 1, 1)),
        scales=rng.choice([-1, 1], (members, 1, n_inputs)),
        modulation=np.zeros((members, _KNOTS if schedule.modulation else 0, 2 * n_inputs)),
    )
    return Weights(*(part.astype(np.float32) for part in drawn))


class _Optimizer:
    """Muon for the shared weights and AdamW for the others, at a rate that warms up and then falls to 0."""

    def __init__(self, weights: Weights, schedule: Schedule) -> None:
        self.schedule, shared, own = schedule, weights[_SHARED], weights[_SHARED.stop :]
        self.momenta = [np.zeros_like(part) for part in shared]
        # The members' own weights are views of one vector, so that Adam is a few operations.
        self.own = np.concatenate([part.ravel() for part in own])
        views = np.split(self.own, np.cumsum([part.size for part in own])[:-1])
        self.weights = Weights(
            *shared, *(view.reshape(part.shape) for view, part in zip(views, own, strict=True))
        )
        self.mean, self.square = np.zeros_like(self.own), np.zeros_like(self.own)

    def step(self, gradient: Weights, step: int) -> None:
        pace = min(1, step / _WARM_UP, 2 * (1 - (step - 1) / self.schedule.steps))
        rate = pace * self.schedule.lr
        for weights, momentum, slope in zip(
            self.weights[_SHARED], self.momenta, gradient[_SHARED], strict=True
        ):
            momentum += (1 - _MOMENTUM) * (slope - momentum)
            weights *= 1 - rate * self.schedule.weight_decay
            ahead = _MOMENTUM * momentum + (1 - _MOMENTUM) * slope
            weights -= rate * max(1, weights.shape[1] / weights.shape[0]) ** 0.5 * _orthogonalized(ahead)
        slope = np.concatenate([part.ravel() for part in gradient[_SHARED.stop :]])
        self.mean += (1 - _MOMENTUM) * (slope - self.mean)
        self.square += (1 - _SECOND_MOMENT) * (slope**2 - self.square)
        unbiased = (1 - _SECOND_MOMENT**step) ** 0.5 / (1 - _MOMENTUM**step)
        self.own *= 1 - pace * _ADAM_RATE * _ADAM_DECAY
        self.own -= pace * _ADAM_RATE * unbiased * self.mean / (np.sqrt(self.square) + 1e-8)


def _orthogonalized(matrix: np.ndarray) -> np.ndarray:
    """The matrix with its singular values brought near 1."""
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    matrix, (linear, cubic, quintic) = matrix / (np.linalg.norm(matrix) + 1e-12), _NEWTON_SCHULZ
    for _ in range(_ORTHOGONALIZING_STEPS):
        gram = matrix.T @ matrix
        matrix = linear * matrix + matrix @ (cubic * gram + quintic * (gram @ gram))
    return matrix


def _draw_rows(
    weight: np.ndarray, schedule: Schedule, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out rows (member, row), and batches (step, member, row) of the others, drawn by weight."""
    order, count = rng.permutation(len(weight)), min(int(_HELD_OUT_SHARE * len(weight)), _MOST_HELD_OUT)
    held_out, kept = (order[:count], order[count:]) if count >= _FEWEST_HELD_OUT else (order, order)
    totals, n_drawn = weight[kept].cumsum(), schedule.steps * schedule.members * schedule.batch
    drawn = kept[np.searchsorted(totals, (np.arange(n_drawn) + 0.5) / n_drawn * totals[-1])]
    batches = rng.permutation(drawn).reshape(schedule.steps, schedule.members, schedule.batch)
    return np.tile(held_out, (schedule.members, 1)), batches


def _silu(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gate = np.tanh(0.5 * values)
    gate += 1
    gate *= 0.5
    return values * gate, gate


def _silu_slope(output: np.ndarray, gate: np.ndarray) -> np.ndarray:
    return gate + output * (1 - gate)


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, values.shape[-1])


@dataclass(kw_only=True)
class TabM(NetworkEnsemble):
    """One small network that acts as an ensemble (TabM), trained in a few hundred steps on the CPU.

    Attributes:
        batch: rows a step for each member; None scales them with the table.
        fewest_steps: how many it takes on a small table, unless `steps` is given.
        modulation: how freely each block of the past may scale and shift the columns; 0 is blind to time.
            The future is read as the newest block is.
    """

    name: ClassVar[str] = "tabm"

    width: Count = tunable(48, Choice(32, 48, 96))
    lr: Positive = tunable(0.06, LogUniform(0.02, 0.12))
    weight_decay: Weight = tunable(0.3, LogUniform(0.03, 1.0))
    batch: Count | None = None
    fewest_steps: Count = 100
    ramps: bool = True
    modulation: Weight = tunable(0.0, Choice(0.0, 0.3, 1.0))

    def train(
        self, x: np.ndarray, data: Domains, jitter: np.ndarray | None, context: Context
    ) -> list[list[np.ndarray]]:
        drawn = _EPOCHS * effective_count(data.weight)
        batch = self.batch or int(np.clip(drawn / _USUAL_STEPS, _SMALLEST_BATCH, _LARGEST_BATCH))
        steps = self.steps or int(np.clip(drawn / batch, self.fewest_steps, _MOST_STEPS))
        schedule = Schedule(
            self.members, self.width, steps, batch, self.lr, self.weight_decay, self.modulation
        )
        age = (data.time.max() - data.time) / (np.ptp(data.time) or 1)
        rows = Examples(x, age, self.task_.targets(data), data.weight)
        start, losses = self.task_.constant(data), self.task_.losses_and_gradients
        train = partial(train_tabm, rows, start, losses, schedule, jitter, context)
        return context.cached(data, (repr(self.task_), repr(self)), train)
