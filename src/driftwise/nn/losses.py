"""Loss terms that several methods share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Normal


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


def scale_slopes(logits: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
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
