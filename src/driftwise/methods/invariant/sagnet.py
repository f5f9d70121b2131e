from dataclasses import dataclass

import torch
from torch import Tensor, nn

from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Classifier, PeriodBatch
from driftwise.nn.losses import frozen


class StyledClassifier(Classifier):
    """A classifier by content, and a second head that tries to classify by style alone."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.style_head = nn.Linear(self.encoder.n_features, blueprint.n_classes)


@dataclass(kw_only=True)
class SagNet(NeuralMethod):
    """Classify by content, and make style useless for it (Nam et al., 2021).

    A row's style is the mean and spread of its features, and its content is what is left without them.
    """

    name = "sagnet"

    adversary: Weight = tunable(0.1, LogUniform(0.01, 10))

    def build(self, blueprint: Blueprint) -> StyledClassifier:
        return StyledClassifier(blueprint)

    def loss(self, net: StyledClassifier, batch: PeriodBatch) -> Tensor:
        features, y = net.encoder(batch.x).flatten(0, 1), batch.y.flatten()
        mean = features.mean(dim=1, keepdim=True)
        centred = features - mean
        spread = (centred.square().mean(dim=1, keepdim=True) + 1e-5).sqrt()
        content = centred / spread
        other, share = (drawn.to(features.device) for drawn in self.draw_swaps(len(y)))
        restyled = torch.addcmul(mean.lerp(mean[other], share), content, spread.lerp(spread[other], share))
        refilled = torch.addcmul(mean, content.detach()[other], spread)
        confusion = -frozen(net.style_head, refilled).log_softmax(dim=1).mean()
        content_risk, style_risk = (
            net.risk(net.head(restyled), y),
            net.risk(net.style_head(refilled.detach()), y),
        )
        return content_risk + style_risk + self.adversary * confusion

    def draw_swaps(self, n_rows: int) -> tuple[Tensor, Tensor]:
        """Each row's partner, and how much of the partner's style it takes."""
        return torch.randperm(n_rows), torch.rand(n_rows, 1)
