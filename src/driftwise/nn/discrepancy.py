"""The maximum mean discrepancy between samples."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

POWERS_OF_TEN = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
# A kernel below exp(-30) is lost in rounding, and far smaller numbers are slow to compute with.
_LOWEST_EXPONENT = -30.0


def mean_discrepancy(samples: Tensor, precisions: Sequence[float] = POWERS_OF_TEN) -> Tensor:
    """The squared MMD under Σ exp(−γd²), averaged over all pairs of the samples (sample, row, feature)."""
    return _MeanDiscrepancy.apply(samples, precisions)


class _MeanDiscrepancy(torch.autograd.Function):
    """One weighted sum over the kernel of every two rows.

    The weights are symmetric, so the gradient takes one matrix product, and none of the kernels is kept. A
    row is not compared with itself: that would add a bias, large in small batches, that is least when all
    features are equal.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, precisions: Sequence[float]) -> Tensor:
        n_samples, n_rows, _ = features.shape
        rows = features.flatten(0, 1)
        rows = rows - rows.mean(dim=0)
        lengths = rows.square().sum(dim=1)
        distances = torch.addmm(lengths + lengths[:, None], rows, rows.T, alpha=-2).clamp_(min=0)
        kernel, slope = torch.zeros_like(distances), torch.zeros_like(distances)
        term = torch.empty_like(distances)
        for precision in precisions:
            torch.mul(distances, -precision, out=term).clamp_(min=_LOWEST_EXPONENT).exp_()
            kernel.add_(term)
            slope.add_(term, alpha=-precision)
        same_sample = torch.eye(n_samples, dtype=rows.dtype, device=rows.device)[:, None, :, None]
        within, between = 1 / (n_rows * (n_rows - 1)), -1 / ((n_samples - 1) * n_rows**2)
        weights = (same_sample * within + (1 - same_sample) * between) * (2 / n_samples)
        blocks = (n_samples, n_rows, n_samples, n_rows)
        slope.fill_diagonal_(0).view(blocks).mul_(weights)
        context.save_for_backward(rows, slope)
        context.shape = features.shape
        return kernel.fill_diagonal_(0).view(blocks).mul_(weights).sum()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None]:
        rows, slope = context.saved_tensors
        pull = torch.addmm(slope.sum(dim=1, keepdim=True) * rows, slope, rows, alpha=-1)
        return pull.mul_(4 * upstream).view(context.shape), None
