"""Empirical risk minimization: blind to time, or told the period as in the DPNets paper's appendix B.2."""

from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Blueprint, Network, PeriodBatch

# With more periods than this, neighbours share a one-hot slot.
_MOST_SLOTS = 40


class ERM(NeuralMethod):
    """One network for all periods, with no notion of time: empirical risk minimization (Vapnik, 1998)."""

    name = "erm"
    tasks = EVERY_TASK


class IndexedClassifier(Network):
    """Joins an index to a table's columns before the encoder, or to an image's features after it."""

    def __init__(self, blueprint: Blueprint, one_hot: bool, outer: bool) -> None:
        super().__init__(blueprint)
        self.one_hot, self.outer = one_hot, outer
        self.index_size = min(len(blueprint.periods), _MOST_SLOTS) if one_hot else 1
        if blueprint.images:
            self.encoder = blueprint.encoder()
            self.head = nn.Linear(self._joined_size(self.encoder.n_features), blueprint.n_outputs)
        else:
            self.encoder = replace(blueprint, shape=(self._joined_size(blueprint.shape[0]),)).encoder()
            self.head = nn.Linear(self.encoder.n_features, blueprint.n_outputs)

    def _joined_size(self, size: int) -> int:
        return size * self.index_size if self.outer else size + self.index_size

    def join(self, values: Tensor, period: Tensor) -> Tensor:
        if self.one_hot:
            slot = self.slot(period) * self.index_size // len(self.periods)
            index = (slot[:, None] == torch.arange(self.index_size, device=slot.device)).to(values)
        else:
            span = (self.periods[-1] - self.periods[0]).clamp(min=1)
            index = (period - self.periods[0]).to(values)[:, None] / span
        if self.outer:
            return (index[:, :, None] * values[:, None]).flatten(1)
        return torch.cat([values, index], dim=1)

    def embed(self, x: Tensor, period: Tensor) -> Tensor:
        if self.blueprint.images:
            return self.join(self.encoder(x), period)
        return self.encoder(self.join(x, period))

    def predict(self, x: Tensor, period: Tensor) -> Tensor:
        return self.head(self.embed(x, period))


class _IndexedERM(NeuralMethod):
    one_hot: ClassVar[bool]
    outer: ClassVar[bool]

    def build(self, blueprint: Blueprint) -> IndexedClassifier:
        return IndexedClassifier(blueprint, self.one_hot, self.outer)

    def loss(self, net: IndexedClassifier, batch: PeriodBatch) -> Tensor:
        period = batch.period[:, None].expand_as(batch.y).flatten()
        return net.risk(net.predict(batch.x.flatten(0, 1), period), batch.y)


class ERMScalar(_IndexedERM):
    """ERM given the period as one more number: 0 to 1 over the training periods, and beyond 1 after them."""

    name = "erm-scalar"
    tasks = EVERY_TASK
    one_hot, outer = False, False


class ERMOneHot(_IndexedERM):
    """ERM given the period as a one-hot vector. A future period gets the newest period's slot."""

    name = "erm-onehot"
    tasks = EVERY_TASK
    one_hot, outer = True, False


class ERMOuter(_IndexedERM):
    """ERM on the outer product of a row and its one-hot period. A future period gets the newest's slot."""

    name = "erm-outer"
    tasks = EVERY_TASK
    one_hot, outer = True, True
