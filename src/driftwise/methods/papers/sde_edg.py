import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Beta
from torch.optim import Optimizer

from driftwise.methods.limits import Choice, LogUniform, Positive, Weight, tunable
from driftwise.methods.papers.staged import SequenceMethod
from driftwise.nn import Blueprint, Network, row_risks
from driftwise.nn.predictors import bounded
from driftwise.nn.presets import Plan
from driftwise.nn.stages import Sequences, Stages

_N_PATHS = 16
_START_NOISE = 0.05
_EULER_STEP = 0.05
_AUTHORS_RATE = 1e-3
# The training periods take this much of the equations' time, however far ahead they are later run.
_TRAINING_TIME = 0.5
_FRACTIONS = Beta(torch.tensor(0.2), torch.tensor(0.2))


class Fields(nn.Module):
    """Many two-layer networks side by side: (field, row, input) to (field, row, output)."""

    def __init__(self, n_fields: int, n_inputs: int, width: int, n_outputs: int) -> None:
        super().__init__()
        self.inner, self.inner_bias = _initial(n_fields, n_inputs, width)
        self.outer, self.outer_bias = _initial(n_fields, width, n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(
            self.outer_bias, torch.baddbmm(self.inner_bias, x, self.inner).relu(), self.outer
        )


def _initial(n_fields: int, n_inputs: int, n_outputs: int) -> list[nn.Parameter]:
    shapes = [(n_fields, rows, n_outputs) for rows in (n_inputs, 1)]
    return [nn.Parameter(torch.empty(shape).uniform_(-1, 1) / math.sqrt(n_inputs)) for shape in shapes]


class ClassEquations(Network):
    """An encoder, and for each class an equation dz = f(z, t) dt + g(z, t) dW among its features."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.stages = Stages.spanning(blueprint.periods)
        self.encoder = blueprint.encoder()
        size, n_classes = self.encoder.n_features, blueprint.n_classes
        width = 512 if blueprint.images and blueprint.preset == "paper" else 32
        self.start = nn.Parameter(torch.zeros(n_classes, 1, size))
        # Each holds every class's drift, and then every class's diffusion.
        self.of_state = Fields(2 * n_classes, size, width, size)
        self.of_time = Fields(2 * n_classes, 1, width, size)

    def time_of(self, stage: Tensor) -> Tensor:
        return (stage + 1).to(self.start) * (_TRAINING_TIME / self.stages.count)

    def simulate(self, until: float, noise: Callable[[Tensor], Tensor] = torch.randn_like) -> Tensor:
        """Paths (Euler step, class, path, feature) from time 0 to past `until`."""
        n_steps = math.ceil(until / _EULER_STEP)
        times = _EULER_STEP * torch.arange(n_steps).to(self.start)
        state = self.start.expand(-1, _N_PATHS, -1)
        states = [state + _START_NOISE * noise(state)]
        for forcing in self.of_time(times[:, None].expand(2 * len(state), -1, -1)).split(1, dim=1):
            state = states[-1]
            drift, diffusion = (self.of_state(torch.cat([state, state])) + forcing).chunk(2)
            moved = state.add(drift, alpha=_EULER_STEP)
            moved = moved.addcmul(diffusion, noise(state), value=math.sqrt(_EULER_STEP))
            states.append(moved if self.training else bounded(moved))
        return torch.stack(states)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return self.encoder(x)

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        rng = np.random.default_rng(0)

        def fixed_noise(like: Tensor) -> Tensor:
            """Mirrored in pairs, so that the mean of a few paths is close to the mean of all."""
            half = torch.from_numpy(rng.standard_normal((_N_PATHS // 2, like.shape[2]), np.float32))
            return torch.cat([half, -half]).to(like)

        time = self.time_of(self.stages.of(period))
        paths = self.simulate(float(time.max()) + _EULER_STEP, fixed_noise)
        return _logits(self.encoder(x), at_times(paths.mean(dim=2), time))


def at_times(course: Tensor, time: Tensor) -> Tensor:
    """Values (Euler step, ...) at any times, joined by straight lines."""
    place = time / _EULER_STEP
    before = place.long().clamp(max=len(course) - 2)
    fraction = (place - before).view(*time.shape, *[1] * (course.ndim - 1))
    return course[before].lerp(course[before + 1], fraction)


def _logits(features: Tensor, prototypes: Tensor) -> Tensor:
    """Each row (..., feature) against prototypes (..., class, feature) of its own."""
    return (features.unsqueeze(-2) * prototypes).sum(dim=-1)


@dataclass(kw_only=True)
class SDEEDG(SequenceMethod):
    """Follow each class through time with a stochastic differential equation (Zeng et al., 2024).

    A class's prototype is the mean of its simulated paths, and a logit is a dot product with a prototype.

    Attributes:
        alignment: the weight of the distance from each path to the nearest row of its class.
        interpolation: the weight of classifying rows that are blended between two periods.
        largest_gradient: the norm at which a step's gradient is clipped.
    """

    name = "sde-edg"
    paper_lr = _AUTHORS_RATE

    alignment: Weight = tunable(1.0, LogUniform(0.1, 10))
    interpolation: Weight = tunable(0.3, Choice(0.0, 0.3, 1.0))
    largest_gradient: Positive = 0.05
    weight_decay: Weight = tunable(1e-4, LogUniform(1e-6, 1e-2))

    def build(self, blueprint: Blueprint) -> ClassEquations:
        return ClassEquations(blueprint)

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        """An `mlp` keeps the authors' constant rate, under which it runs on better beyond its rows."""
        plan = super().plan(blueprint, n_rows)
        return (
            replace(plan, lr=self.lr or _AUTHORS_RATE, cosine_decay=False)
            if blueprint.kind == "mlp"
            else plan
        )

    def loss(self, net: ClassEquations, batch: Sequences) -> Tensor:
        features, time = net.encoder(batch.x), net.time_of(batch.seen)
        course = net.simulate(_TRAINING_TIME)
        paths = at_times(course, time)
        risks = net.risk_per_period(features @ paths.mean(dim=2).mT, batch.y)
        loss = batch.weight @ (risks + self.alignment * path_distances(paths, features, batch.y))
        if not self.interpolation:
            return loss
        blended = interpolated_risks(course.mean(dim=2), features, batch.y, time)
        return loss + self.interpolation * batch.weight[1:].minimum(batch.weight[:-1]) @ blended

    def update(self, net: ClassEquations, batch: Sequences, optimizer: Optimizer) -> Tensor:
        optimizer.zero_grad()
        loss = self.loss(net, batch)
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), self.largest_gradient)
        optimizer.step()
        return loss


def path_distances(paths: Tensor, features: Tensor, y: Tensor) -> Tensor:
    """For each stage, the mean squared distance from a path to the nearest row of its class, if any."""
    n_classes = paths.shape[1]
    classes = torch.arange(n_classes, device=y.device).repeat_interleave(paths.shape[2])
    paths = paths.flatten(1, 2)
    nearest, found = _nearest_classmates(paths, classes, features, y)
    return _mean_where(F.mse_loss(paths, nearest, reduction="none").mean(dim=2), found)


def interpolated_risks(prototypes: Tensor, features: Tensor, y: Tensor, time: Tensor) -> Tensor:
    """For each stage but the last, the risk of its rows part of the way to their nearest later classmates."""
    later, found = _nearest_classmates(features[:-1], y[:-1], features[1:], y[1:])
    fraction = _FRACTIONS.sample((len(later),)).to(time)
    blends = features[:-1].lerp(later, fraction[:, None, None])
    logits = blends @ at_times(prototypes, time[:-1].lerp(time[1:], fraction)).mT
    return _mean_where(row_risks(logits, y[:-1]), found)


def _nearest_classmates(points: Tensor, classes: Tensor, rows: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """For points (stage, point, feature), the nearest row of that stage and class, and whether any is."""
    same = classes[..., None] == y[:, None]
    with torch.no_grad():
        distances = rows.square().sum(dim=2)[:, None] - 2 * points @ rows.mT  # less a constant for each point
        nearest = distances.where(same, math.inf).argmin(dim=2)
    return rows.gather(1, nearest[..., None].expand_as(points)), same.any(dim=2)


def _mean_where(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum(dim=1) / counted.sum(dim=1).clamp(min=1)
