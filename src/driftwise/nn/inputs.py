"""Rows as the tensors that networks read, and a trained network run over any number of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from driftwise.data.domains import Rows
from driftwise.features.dense import DenseEncoder, Scaling
from driftwise.nn.architectures import Shape
from driftwise.nn.networks import Network

_MOST_VALUES_KEPT = 50_000_000
_ROWS_AT_ONCE = 8192

Reader = Callable[[np.ndarray], Tensor]
"""Takes row numbers in any shape, and gives their inputs with that shape in front."""
_TABLE_CHUNK = 2048
_IMAGE_CHUNK = 32


@dataclass(frozen=True)
class Inputs:
    """The shape of one input, and for a table the encoding that was learned from the training rows."""

    shape: Shape
    dense: DenseEncoder | None = None

    @classmethod
    def fit(cls, rows: Rows, scaling: Scaling) -> Self:
        if rows.images is not None:
            return cls(rows.images.shape)
        dense = DenseEncoder.fit(rows, scaling)
        return cls((dense.width,), dense)

    def read(self, rows: Rows, chosen: np.ndarray | slice = slice(None)) -> Tensor:
        if self.dense is not None:
            return torch.from_numpy(self.dense.transform(rows.x[chosen]))
        assert rows.images is not None
        return torch.from_numpy(rows.images.read(chosen))

    def reader(self, rows: Rows, device: torch.device) -> Reader:
        """A table of modest size is encoded once. Images and huge tables are read a batch at a time."""
        if self.dense is None or len(rows) * self.dense.width > _MOST_VALUES_KEPT:
            return lambda chosen: self.read(rows, chosen.ravel()).to(device).unflatten(0, chosen.shape)
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        kept = torch.cat([self.read(rows, slice(at, at + _ROWS_AT_ONCE)) for at in starts]).to(device)
        return lambda chosen: torch.embedding(kept, torch.from_numpy(chosen).to(device))

    def restore(self, x: np.ndarray) -> np.ndarray:
        """A decoder's output as pixels from 0 to 1, or as a table's numeric columns in their own units."""
        return x if self.dense is None else self.dense.restore_numbers(x)


@torch.no_grad()
def map_rows(
    function: Callable[[Tensor, Tensor], Tensor], net: Network, inputs: Inputs, rows: Rows
) -> np.ndarray:
    """`function(x, period)` of every row, as float64, a chunk at a time. No row affects another."""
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
