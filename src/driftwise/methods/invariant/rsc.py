from dataclasses import dataclass

import torch
from torch import Tensor

from driftwise.methods.limits import Fraction, Share, Uniform, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch


@dataclass(kw_only=True)
class RSC(NeuralMethod):
    """Mute the features that a prediction leans on, in the rows that lean most (Huang et al., 2020)."""

    name = "rsc"

    feature_drop: Fraction = tunable(1 / 3, Uniform(0, 0.5))
    row_drop: Share = tunable(1 / 3, Uniform(0, 0.5))

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        features, y = net.encoder(batch.x).flatten(0, 1), batch.y.flatten()
        return net.risk(net.head(features * self._kept(net, features, y)), y)

    @torch.no_grad()
    def _kept(self, net: Classifier, features: Tensor, y: Tensor) -> Tensor:
        """1 for each feature of each row, or 0 where it is muted."""
        slopes = net.head.weight  # a linear head's gradient of a class's logit by the features
        strongest = slopes.topk(round(self.feature_drop * slopes.shape[1])).indices
        kept = torch.ones_like(slopes).scatter_(1, strongest, 0)[y]
        lost = net.head(features).softmax(dim=1) - net.head(features * kept).softmax(dim=1)
        spared = lost.gather(1, y[:, None])[:, 0].argsort(descending=True)[round(self.row_drop * len(y)) :]
        return kept.index_fill_(0, spared, 1)
