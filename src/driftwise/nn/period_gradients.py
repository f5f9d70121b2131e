"""Each period's own gradient, from one forward and one backward pass over all periods."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


def period_gradients(
    net: nn.Module, risks_of: Callable[[], Tensor]
) -> tuple[Tensor, Iterator[tuple[Tensor, Iterator[Tensor]]]]:
    """The risks (period,) that `risks_of` computes with `net`, and each parameter's gradient for each period.

    A layer's gradient is a sum over rows of its input times the gradient of its output. So both are
    recorded, and the sum is taken a period at a time, when it is asked for. Every layer must be called once,
    on rows in period order. Batch normalization mixes rows, so there a period's gradient is the part of the
    whole that flows through its rows.
    """
    layers, inputs, outputs = [], [], []

    def record(layer: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
        layers.append(layer)
        inputs.append(given[0].detach())
        outputs.append(output)
        return output.clone()  # the next layer may work in place

    hooks = [layer.register_forward_hook(record) for layer in net.modules() if list(layer.parameters(False))]
    try:
        risks = risks_of()
    finally:
        for hook in hooks:
            hook.remove()
    upstream = torch.autograd.grad(risks.sum(), outputs)
    return risks.detach(), (
        pair
        for layer, x, gradient in zip(layers, inputs, upstream, strict=True)
        for pair in _layer_gradients(layer, x, gradient, len(risks))
    )


# Blocks of about this many values stay in a CPU's cache while the caller works on them.
_VALUES_IN_A_BLOCK = 2**18


def _layer_gradients(
    layer: Any, x: Tensor, upstream: Tensor, n_periods: int
) -> Iterator[tuple[Tensor, Iterator[Tensor]]]:
    """The weight and the bias, each with its gradients in blocks shaped (period, *parameter.shape)."""

    def sum_by_period(values: Tensor) -> Tensor:
        return values.reshape(n_periods, len(values) // n_periods, values.shape[1], -1).sum(dim=(1, 3))

    if isinstance(layer, nn.Linear):
        x, upstream = x.flatten(0, -2), upstream.flatten(0, -2)
        block = max(1, _VALUES_IN_A_BLOCK // layer.weight.numel())
        left, right = (values.unflatten(0, (n_periods, -1)).split(block) for values in (upstream, x))
        yield layer.weight, (out.mT @ given for out, given in zip(left, right, strict=True))
    elif isinstance(layer, nn.Conv2d):
        blocks = (
            conv2d_weight(given, layer.weight.shape, out, layer.stride, layer.padding)[None]
            for given, out in zip(x.chunk(n_periods), upstream.chunk(n_periods), strict=True)
        )
        yield layer.weight, blocks
    else:
        yield layer.weight, iter([sum_by_period(upstream * _normalized(layer, x))])
    if layer.bias is not None:
        yield layer.bias, iter([sum_by_period(upstream)])


def _normalized(layer: nn.Module, x: Tensor) -> Tensor:
    if isinstance(layer, nn.GroupNorm):
        return F.group_norm(x, layer.num_groups, eps=layer.eps)
    if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
        return F.batch_norm(x, None, None, training=True, eps=layer.eps)
    raise TypeError(f"There is no rule for each period's gradient of {type(layer).__name__}.")
