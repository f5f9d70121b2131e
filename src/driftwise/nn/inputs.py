"""Rows as the tensors that networks read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from driftwise.data.domains import Rows
from driftwise.features.dense import DenseEncoder, Scaling
from driftwise.nn.encoders import Shape

_MOST_VALUES_KEPT = 50_000_000
_ROWS_AT_ONCE = 8192

Reader = Callable[[np.ndarray], Tensor]
"""Takes row numbers in any shape, and gives their inputs with that shape in front."""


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
