from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import kl_divergence

from driftwise.methods.limits import LogUniform, Share, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Network, PeriodBatch, risk
from driftwise.nn.losses import gaussian, reconstruction_error, standard_normal


class DIVANetwork(Network):
    """Three encoders, for the class, the period and the rest, with one decoder and two auxiliary heads."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        size, n_periods = blueprint.code_size, len(blueprint.periods)
        self.class_encoder, self.period_encoder, self.rest_encoder = (
            blueprint.encoder_to(2 * size) for _ in range(3)
        )
        self.class_priors = nn.Parameter(torch.zeros(blueprint.n_classes, 2 * size))
        self.period_priors = nn.Parameter(torch.zeros(n_periods, 2 * size))
        self.decoder = blueprint.decoder(3 * size)
        self.class_head = nn.Linear(size, blueprint.n_classes)
        self.period_head = nn.Linear(size, n_periods)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        return gaussian(self.class_encoder(x)).mean

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        return self.class_head(self.embed(x, period))


@dataclass(kw_only=True)
class DIVA(NeuralMethod):
    """An autoencoder with separate codes for class, period and the rest (Ilse et al., 2020).

    Attributes:
        beta: the weight of the three KL terms, which rises from 0 over the share `warm_up` of the steps.
    """

    name = "diva"
    min_periods = 2

    class_penalty: Weight = tunable(3500.0, LogUniform(100, 1e5))
    period_penalty: Weight = tunable(2000.0, LogUniform(100, 1e5))
    beta: Weight = tunable(1.0, LogUniform(0.1, 10))
    warm_up: Share = 0.2

    def build(self, blueprint: Blueprint) -> DIVANetwork:
        return DIVANetwork(blueprint)

    def loss(self, net: DIVANetwork, batch: PeriodBatch) -> Tensor:
        slots = net.slot(batch.period)[:, None].expand_as(batch.y)
        encoders = (net.class_encoder, net.period_encoder, net.rest_encoder)
        posteriors = [gaussian(encoder(batch.x)) for encoder in encoders]
        priors = [
            gaussian(torch.embedding(net.class_priors, batch.y)),
            gaussian(torch.embedding(net.period_priors, slots)),
            standard_normal(batch.x),
        ]
        codes = [posterior.rsample() for posterior in posteriors]
        divergence = torch.cat(list(map(kl_divergence, posteriors, priors)), dim=2).sum(dim=2).mean()
        beta = self.beta * min(1, (batch.step + 1) / max(1, self.warm_up * batch.steps))
        return (
            reconstruction_error(net.decoder, torch.cat(codes, dim=2), batch.x).mean()
            + beta * divergence
            + self.class_penalty * net.risk(net.class_head(codes[0]), batch.y)
            + self.period_penalty * risk(net.period_head(codes[1]), slots)
        )
