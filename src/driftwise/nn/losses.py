"""Loss terms that several methods share."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Normal

POWERS_OF_TEN = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
# A kernel below exp(-30) is lost in rounding, and far smaller numbers are slow to compute with.
_LOWEST_EXPONENT = -30.0


def row_risks(logits: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
    """Each row's loss, in the shape of `y`: cross-entropy for class numbers, and squared error for floats.

    Outputs are the last dimension of `logits`. The share `smoothing` of a label is spread over all classes.
    """
    if y.is_floating_point():
        return (logits[..., 0] - y).square() / 2
    risks = F.cross_entropy(logits.flatten(0, -2), y.flatten(), reduction="none", label_smoothing=smoothing)
    return risks.view(y.shape)


def risk(logits: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
    """The mean loss of all rows."""
    if y.is_floating_point():
        return row_risks(logits.flatten(0, -2), y.flatten()).mean()
    return F.cross_entropy(logits.flatten(0, -2), y.flatten(), label_smoothing=smoothing)


def risk_per_period(logits: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
    """The mean loss of each period, from (period, row, output) and (period, row)."""
    return row_risks(logits, y, smoothing).mean(dim=1)


def scale_gradients(logits: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
    """The derivative of each row's loss by a factor on its outputs, at 1.

    For numbers it is a tenth of that, since a weight that suits classes would flatten the outputs to zero.
    """
    if y.is_floating_point():
        return (logits[..., 0] - y) * logits[..., 0] / 10
    labelled = logits.gather(-1, y[..., None])[..., 0].lerp(logits.mean(dim=-1), smoothing)
    return (logits.softmax(dim=-1) * logits).sum(dim=-1) - labelled


def reconstruction_error(decoder: nn.Module, codes: Tensor, x: Tensor) -> Tensor:
    """The squared error of decoding (period, row, code), summed within each row."""
    return (decoder(codes.flatten(0, 1)).reshape(x.shape) - x).square().flatten(2).sum(dim=2)


def gaussian(parameters: Tensor) -> Normal:
    """The normal distribution whose means and unbounded scales are the two halves of the last dimension."""
    mean, scale = parameters.chunk(2, dim=-1)
    return Normal(mean, F.softplus(scale) + 1e-4, validate_args=False)


def standard_normal(like: Tensor) -> Normal:
    return Normal(like.new_zeros(()), like.new_ones(()), validate_args=False)


def frozen(module: nn.Module, *inputs: Tensor) -> Tensor:
    """A module's output, with gradients for its inputs and none for its parameters: an adversary's view."""
    fixed = {name: value.detach() for name, value in module.named_parameters()}
    return torch.func.functional_call(module, fixed, inputs)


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
