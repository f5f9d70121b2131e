from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Limits, LogUniform, Weight, tunable
from driftwise.methods.papers.staged import SequenceMethod
from driftwise.nn import Blueprint
from driftwise.nn.predictors import WeightForecaster, bounded, perceptron
from driftwise.nn.stages import Sequences

# The training periods take this much of the equation's time.
_TRAINING_TIME = 25.0
# The predictors learn faster than the system that follows them.
_SYSTEM_LR_RATIO = 1 / 3
_PREDICTOR_LR_RATIO = 3
# The terms are means over a predictor's weights. With far fewer than this they would pin all periods to one.
_USUAL_WEIGHTS = 1000


class KoopmanSystem(WeightForecaster):
    """A predictor θ for each stage that has rows, and a space z = φ(θ) in which dz/dt = Kz."""

    def __init__(self, blueprint: Blueprint, periodic: bool) -> None:
        super().__init__(blueprint)
        self.periodic = periodic
        self.seen = np.unique(self.stages.of(blueprint.periods))
        sizes = [self.n_weights, *([1024, 512, 128, 32] if blueprint.preset == "paper" else [64, 16])]
        self.weights = nn.Parameter(self.initial_weights().repeat(len(self.seen), 1))
        self.encoder, self.decoder = perceptron(sizes), perceptron(sizes[::-1])
        self.operator = nn.Parameter(torch.zeros(sizes[-1], sizes[-1]))

    def parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        system = [self.operator, *self.encoder.parameters(), *self.decoder.parameters()]
        return [
            {"params": self.backbone.parameters(), "lr": lr},
            {"params": [self.weights], "lr": lr * _PREDICTOR_LR_RATIO},
            {"params": system, "lr": lr * _SYSTEM_LR_RATIO},
        ]

    def carry(self, code: Tensor, lags: list[int]) -> Tensor:
        """exp(Kt) z, so many stages later. The lags ascend."""
        operator = self.operator - self.operator.T if self.periodic else self.operator
        # MPS has no matrix exponential, and this matrix is small.
        one_stage = torch.linalg.matrix_exp(
            (operator.cpu() if operator.is_mps else operator) * (_TRAINING_TIME / self.stages.count)
        ).to(code.device)
        course = [code]
        for _ in range(lags[-1]):
            course.append(one_stage @ course[-1])
        return torch.stack([course[lag] for lag in lags])

    def weights_at(self, stages: list[int]) -> list[Tensor]:
        """Each is carried from the newest predictor that is not after it."""
        found = []
        for stage, slot in zip(stages, np.searchsorted(self.seen, stages, side="right") - 1, strict=True):
            [code] = self.carry(self.encoder(self.weights[slot]), [stage - self.seen[slot]])
            found.append(self.decoder(bounded(code)))
        return found


@dataclass(kw_only=True)
class Koodos(SequenceMethod):
    """Find a space in which the periods' predictors move linearly, and run it forward (Cai et al., 2024).

    Attributes:
        window: a step carries one period's predictor through this many periods, its own included.
        reconstruction: the weight of the autoencoder's error on the predictors.
        consistency: the weight of the distance from a forecast predictor to the period's own.
        dynamics: the weight of that distance in the linear space.
        periodic: keep K antisymmetric, so that the course turns and neither grows nor fades.
    """

    name = "koodos"
    tasks = EVERY_TASK
    paper_lr = 3e-3

    window: Annotated[int, Limits(2)] = 10
    reconstruction: Weight = tunable(100.0, LogUniform(10, 100))
    consistency: Weight = tunable(100.0, LogUniform(10, 100))
    dynamics: Weight = tunable(10.0, LogUniform(1, 100))
    periodic: bool = tunable(False, Choice(False, True))

    def build(self, blueprint: Blueprint) -> KoopmanSystem:
        return KoopmanSystem(blueprint, self.periodic)

    def loss(self, net: KoopmanSystem, batch: Sequences) -> Tensor:
        features, codes = net.backbone(batch.x), net.encoder(net.weights)
        start = int(torch.randint(max(1, len(net.seen) + 1 - self.window), ()))
        window = slice(start, start + self.window)
        carried = net.carry(codes[start], list(net.seen[window] - net.seen[start]))
        rebuilt, forecast = net.decoder(torch.cat([codes, carried])).split([len(codes), len(carried)])

        own_risks = net.risk_per_period(net.outputs(features, net.weights), batch.y)
        forecast_risks = net.risk_per_period(net.outputs(features[window], forecast), batch.y[window])
        ties = (
            self.reconstruction * (rebuilt - net.weights).square().mean()
            + self.consistency * (forecast - net.weights[window]).square().mean()
            + self.dynamics * (carried - codes[window]).square().mean()
        )
        return (
            batch.weight @ own_risks
            + batch.weight[window] @ forecast_risks / batch.weight[window].sum()
            + min(1, net.n_weights / _USUAL_WEIGHTS) * ties
        )
