"""Running a trained network over any number of rows, so that no row's result depends on the others."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from driftwise.data.domains import Rows
from driftwise.nn.inputs import Inputs
from driftwise.nn.networks import Network

_TABLE_CHUNK = 2048
_IMAGE_CHUNK = 32


def place(net: Network, device: torch.device, dtype: torch.dtype) -> Network:
    """Move a network, and give its convolutions the faster channels-last layout."""
    return net.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def settle(net: Network) -> Network:
    """Put a network in the form that predicts: on the CPU, and for tables in double precision."""
    net.zero_grad()
    return place(
        net.cpu().eval(), torch.device("cpu"), torch.float32 if net.blueprint.images else torch.float64
    )


@torch.no_grad()
def map_rows(
    function: Callable[[Tensor, Tensor], Tensor], net: Network, inputs: Inputs, rows: Rows
) -> np.ndarray:
    """`function(x, period)` of every row, as float64, a chunk at a time."""
    size = _IMAGE_CHUNK if net.blueprint.images else _TABLE_CHUNK
    weight, results = next(net.parameters()), []
    for start in range(0, max(len(rows), 1), size):
        chosen = np.arange(start, min(start + size, len(rows)))
        x, period = inputs.read(rows, chosen), torch.from_numpy(rows.period[chosen])
        # Single-precision kernels round differently at each batch size, so images always fill a chunk.
        n_blanks = size - len(x) if net.blueprint.images else int(len(x) == 0)
        if n_blanks:
            x = torch.cat([x, x.new_zeros(n_blanks, *x.shape[1:])])
            period = torch.cat([period, period.new_zeros(n_blanks)])
        results.append(function(x.to(weight), period.to(weight.device))[: len(chosen)].cpu())
    return torch.cat(results).double().numpy()
