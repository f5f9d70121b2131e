"""Methods that penalize a distance between the features of each two periods."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import LogUniform, Weight, tunable
from driftwise.methods.neural import NeuralMethod
from driftwise.nn import Classifier, PeriodBatch, risk

_PRECISIONS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
# A kernel below exp(-30) is lost in rounding, and far smaller numbers are slow to compute with.
_LOWEST_EXPONENT = -30.0


@dataclass(kw_only=True)
class _FeatureMatching(NeuralMethod):
    min_periods = 2

    penalty: Weight = tunable(1.0, LogUniform(0.1, 10))

    def mismatch(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, net: Classifier, batch: PeriodBatch) -> Tensor:
        features = net.encoder(batch.x)
        return risk(net.head(features), batch.y) + self.penalty * self.mismatch(features)


class CORAL(_FeatureMatching):
    """Align the means and covariances of the features of each two periods (Sun and Saenko, 2016)."""

    name = "coral"
    tasks = EVERY_TASK

    def mismatch(self, features: Tensor) -> Tensor:
        return moment_mismatch(features)


class MMD(_FeatureMatching):
    """Penalize the maximum mean discrepancy between the features of each two periods (Li et al., 2018)."""

    name = "mmd"
    tasks = EVERY_TASK

    def mismatch(self, features: Tensor) -> Tensor:
        return _MeanDiscrepancy.apply(features)


def moment_mismatch(features: Tensor) -> Tensor:
    """The mean squared difference of means plus that of covariances, averaged over all pairs of periods.

    Over pairs, the mean of (a - b)² is twice the variance, which needs only each covariance's norm and the
    norm of their sum. The former equals that of the period's small Gram matrix.
    """
    n_periods, n_rows, n_features = features.shape
    means = features.mean(dim=1, keepdim=True)
    centred = (features - means) / (n_rows - 1) ** 0.5
    pooled = centred.flatten(0, 1)
    scatter = (centred @ centred.mT).square().sum() - (pooled.T @ pooled).square().sum() / n_periods
    return 2 * (means.var(dim=0).mean() + scatter / ((n_periods - 1) * n_features**2))


class _MeanDiscrepancy(torch.autograd.Function):
    """The squared MMD under a sum of Gaussian kernels, averaged over all pairs of periods.

    It is one weighted sum over the kernel of every two rows. The weights are symmetric, so the gradient
    takes one matrix product, and none of the seven kernels is kept. A row is not compared with itself: that
    would add a bias, large in small batches, that is least when all features are equal.
    """

    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        n_periods, n_rows, _ = features.shape
        rows = features.flatten(0, 1)
        rows = rows - rows.mean(dim=0)
        lengths = rows.square().sum(dim=1)
        distances = torch.addmm(lengths + lengths[:, None], rows, rows.T, alpha=-2).clamp_(min=0)
        kernel, slope = torch.zeros_like(distances), torch.zeros_like(distances)
        term = torch.empty_like(distances)
        for precision in _PRECISIONS:
            torch.mul(distances, -precision, out=term).clamp_(min=_LOWEST_EXPONENT).exp_()
            kernel.add_(term)
            slope.add_(term, alpha=-precision)
        same_period = torch.eye(n_periods, dtype=rows.dtype, device=rows.device)[:, None, :, None]
        within, between = 1 / (n_rows * (n_rows - 1)), -1 / ((n_periods - 1) * n_rows**2)
        weights = (same_period * within + (1 - same_period) * between) * (2 / n_periods)
        blocks = (n_periods, n_rows, n_periods, n_rows)
        slope.fill_diagonal_(0).view(blocks).mul_(weights)
        context.save_for_backward(rows, slope)
        context.shape = features.shape
        return kernel.fill_diagonal_(0).view(blocks).mul_(weights).sum()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> Tensor:
        rows, slope = context.saved_tensors
        pull = torch.addmm(slope.sum(dim=1, keepdim=True) * rows, slope, rows, alpha=-1)
        return pull.mul_(4 * upstream).view(context.shape)
