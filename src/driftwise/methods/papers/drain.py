from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from driftwise.methods import Domains
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Limits, Share, Uniform, tunable
from driftwise.methods.papers.staged import VisitingMethod
from driftwise.nn import Blueprint
from driftwise.nn.predictors import WeightForecaster, perceptron
from driftwise.nn.stages import Visit

_LATENT = 16
_BOTTLENECK = 8


class WeightGenerator(WeightForecaster):
    """An LSTM that reads one stage's predictor and writes the next.

    The buffers hold the weights and the LSTM's state after each stage. Their first row is the random start.
    """

    weights: Tensor
    states: Tensor

    def __init__(self, blueprint: Blueprint, skip: float, window: int) -> None:
        super().__init__(blueprint)
        self.skip, self.window = skip, window
        self.encoder = perceptron([self.n_weights, _BOTTLENECK, _LATENT])
        self.lstm = nn.LSTMCell(_LATENT, _LATENT)
        self.decoder = perceptron([_LATENT, _BOTTLENECK, self.n_weights])
        for parameter in self.decoder[-1].parameters():
            nn.init.zeros_(parameter)
        n_rows = self.stages.count + 1
        self.register_buffer("weights", self.initial_weights().repeat(n_rows, 1))
        self.register_buffer("states", torch.randn(2, _LATENT).tanh().repeat(n_rows, 1, 1))
        self.newest_visited = -1

    def generate(self, after: int, until: int) -> list[tuple[Tensor, Tensor]]:
        """The weights and state of each stage after `after`, which is stored, up to `until`."""
        recent = self.weights[[max(0, after + 1 - back) for back in range(self.window)]]
        state, generated = self.states[after + 1].clone(), []
        for _ in range(after, until):
            state = torch.stack(self.lstm(self.encoder(recent[0] / self.n_weights**0.5), state.unbind()))
            weights = self.decoder(state[0]) + self.skip * recent.mean(dim=0)
            recent = torch.cat([weights[None], recent[:-1]])
            generated.append((weights, state))
        return generated

    def advance(self, after: int, until: int) -> Tensor:
        """Generate and store the stages up to `until`, and give the weights of the last."""
        for row, (weights, state) in enumerate(self.generate(after, until), start=after + 2):
            self.weights[row], self.states[row] = weights.detach(), state.detach()
        return weights

    def weights_at(self, stages: list[int]) -> list[Tensor]:
        future = self.generate(self.stages.count - 1, stages[-1])
        course = [*self.weights[1:], *(weights for weights, _ in future)]
        return [course[stage] for stage in stages]


@dataclass(kw_only=True)
class DRAIN(VisitingMethod):
    """Generate each period's predictor from those before it with an LSTM (Bai et al., 2023).

    Attributes:
        skip, skip_window: `skip` times the mean of this many earlier predictors is added to each new one.
            They are the paper's λτ and τ.
    """

    name = "drain"
    tasks = EVERY_TASK

    skip: Share = tunable(0.9, Uniform(0, 1))
    skip_window: Annotated[int, Limits(1, 40)] = tunable(1, Choice(1, 2, 3))

    def build(self, blueprint: Blueprint) -> WeightGenerator:
        return WeightGenerator(blueprint, self.skip, self.skip_window)

    def loss(self, net: WeightGenerator, batch: Visit) -> Tensor:
        net.newest_visited = batch.stage
        return net.risk(net.outputs(net.backbone(batch.x), net.advance(batch.previous, batch.stage)), batch.y)

    def summarize(self, net: WeightGenerator, data: Domains) -> None:
        """If time ran out, the stages that were not reached keep the last predictor that was learned."""
        for stored in (net.weights, net.states):
            stored[net.newest_visited + 2 :] = stored[net.newest_visited + 1]
