import math
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Count, LogUniform, Positive, Uniform, Weight, tunable
from driftwise.methods.papers.staged import SequenceMethod
from driftwise.nn import Blueprint, Network
from driftwise.nn.batches import Feed
from driftwise.nn.predictors import backbone_and_sizes, perceptron
from driftwise.nn.presets import Plan
from driftwise.nn.stages import Sequences, SequenceSampler, Stages, Visit, VisitSampler

_TIME_FEATURES = 8
_TIME_UNITS = 16
_FIRST_SHIFT = 0.1
# Half the interval over which the derivative in time is taken.
_HALF_INTERVAL = 0.01
_MOST_FINE_TUNING = 0.25


class TimeReLU(nn.Module):
    """A leaky ReLU whose threshold and slope, for each unit, are functions of the time."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.threshold = perceptron([_TIME_FEATURES, _TIME_UNITS, width])
        self.slope = perceptron([_TIME_FEATURES, _TIME_UNITS, width])

    def forward(self, a: Tensor, time_features: Tensor) -> Tensor:
        return a + (1 - self.slope(time_features)) * (self.threshold(time_features) - a).relu()


class TimeSensitiveNetwork(Network):
    """F(x, t). Times broadcast against the features, and the training stages lie from 0 to 1."""

    shift: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.stages = Stages.spanning(blueprint.periods)
        self.backbone, (n_features, *hidden, n_outputs) = backbone_and_sizes(blueprint)
        sizes = [n_features + 1, *hidden]
        self.time_embedding = nn.Linear(1, _TIME_FEATURES)
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.activations = nn.ModuleList(map(TimeReLU, hidden))
        self.head = nn.Linear(sizes[-1], n_outputs)
        self.register_buffer("shift", torch.zeros(()))  # δ, carried from batch to batch

    def time_of(self, stage: Tensor) -> Tensor:
        return stage.to(self.shift) / self.stages.count

    def hidden(self, features: Tensor, time: Tensor) -> Tensor:
        straight, bent = self.time_embedding(time).tensor_split([_TIME_FEATURES // 4], dim=-1)
        time_features = torch.cat([straight, bent.sin()], dim=-1)
        a = torch.cat([features, time.expand(*features.shape[:-1], 1)], dim=-1)
        for layer, activation in zip(self.layers, self.activations, strict=True):
            a = F.dropout(activation(layer(a), time_features), self.blueprint.dropout, self.training)
        return a

    def forward(self, features: Tensor, time: Tensor) -> Tensor:
        return self.head(self.hidden(features, time))

    def extrapolate(self, features: Tensor, time: Tensor, shift: Tensor) -> Tensor:
        """F(x, t − δ) + δ ∂F/∂t(x, t − δ), by a central difference: one pass, for any number of outputs."""
        times = time - shift + time.new_tensor([-_HALF_INTERVAL, _HALF_INTERVAL])
        before, after = self(features.expand(2, -1, -1), times[:, None, None])
        return (before + after) / 2 + shift * (after - before) / (2 * _HALF_INTERVAL)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return self.hidden(self.backbone(x), self.time_of(self.stages.of(period))[:, None])

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        return self.head(self.embed(x, period))


class TwoPhases:
    """Every stage at once, and then the two newest in turn."""

    def __init__(self, feed: Feed, plan: Plan, epochs: int) -> None:
        self.everything = SequenceSampler(feed, plan.batch_size, plan.steps)
        since = int(self.everything.seen[-2])
        passes = epochs * self.everything.groups.sizes[since:].sum() / plan.rows_per_step
        n_fine = math.ceil(min(passes, _MOST_FINE_TUNING * plan.steps))
        self.newest = VisitSampler(feed, plan.rows_per_step, n_fine, since)
        self.n_pretraining = plan.steps - n_fine

    def draw(self, step: int) -> Sequences | Visit:
        pretraining = step < self.n_pretraining
        return self.everything.draw(step) if pretraining else self.newest.draw(step - self.n_pretraining)


@dataclass(kw_only=True)
class GI(SequenceMethod):
    """Make a network of the row and the time nearly linear in time near the present (Nasery et al., 2021).

    Gradient interpolation: after plain training, the newest periods must also be predicted from a time δ
    away, along the network's slope in time, for the worst δ.

    Attributes:
        largest_shift: the paper's Δ, as a share of the training span.
        ascent_steps, ascent_rate: its k and η, which search for δ.
        plain_weight: its λ, the weight of the loss at the period's own time.
        fine_tuning_epochs: passes over the two newest periods, in at most a quarter of the steps.
    """

    name = "gi"
    tasks = EVERY_TASK
    paper_lr = 1e-3

    largest_shift: Positive = tunable(0.2, Uniform(0.1, 0.5))
    ascent_steps: Count = 5
    ascent_rate: Positive = 0.1
    plain_weight: Weight = tunable(1.0, LogUniform(1e-4, 1))
    fine_tuning_epochs: Count = 25
    fine_tuning_lr: Positive = 5e-4
    weight_decay: Weight = tunable(1e-3, LogUniform(1e-6, 1e-2))

    def build(self, blueprint: Blueprint) -> TimeSensitiveNetwork:
        return TimeSensitiveNetwork(blueprint)

    def plan(self, blueprint: Blueprint, n_rows: int) -> Plan:
        """Each phase has a rate of its own, and a checkpoint before the end would lack the second."""
        return replace(super().plan(blueprint, n_rows), cosine_decay=False, n_checkpoints=1)

    def sampler(self, feed: Feed, plan: Plan) -> TwoPhases:
        return TwoPhases(feed, plan, self.fine_tuning_epochs)

    def update(self, net: TimeSensitiveNetwork, batch: Sequences | Visit, optimizer: Optimizer) -> Tensor:
        if isinstance(batch, Visit) and batch.progress == 0:
            optimizer.state.clear()
            for group in optimizer.param_groups:
                group["lr"] = self.fine_tuning_lr
        return super().update(net, batch, optimizer)

    def loss(self, net: TimeSensitiveNetwork, batch: Sequences | Visit) -> Tensor:
        features = net.backbone(batch.x)
        if isinstance(batch, Sequences):
            return batch.weight @ net.risk_per_period(
                net(features, net.time_of(batch.seen)[:, None, None]), batch.y
            )
        time = net.time_of(torch.tensor([batch.stage]))
        shift = self.worst_shift(net, features.detach(), time, batch.y)
        extrapolated = net.risk(net.extrapolate(features, time, shift), batch.y)
        return extrapolated + self.plain_weight * net.risk(net(features, time), batch.y)

    def worst_shift(self, net: TimeSensitiveNetwork, features: Tensor, time: Tensor, y: Tensor) -> Tensor:
        """Ascend from the last batch's δ, or from a new one if that is stuck at zero or at the limit."""
        stuck = (net.shift.abs() < _HALF_INTERVAL) | (net.shift.abs() >= self.largest_shift)
        shift = torch.empty_like(net.shift).uniform_(-_FIRST_SHIFT, _FIRST_SHIFT).where(stuck, net.shift)
        for _ in range(self.ascent_steps):
            [slope] = torch.autograd.grad(
                net.risk(net.extrapolate(features, time, shift.requires_grad_()), y), shift
            )
            shift = (shift.detach() + self.ascent_rate * slope).clamp(-self.largest_shift, self.largest_shift)
        net.shift.copy_(shift)
        return shift
