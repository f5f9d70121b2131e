"""A table as its likeness to a few hundred of its rows, so that a linear model draws smooth boundaries.

This is the Nyström approximation of a Gaussian kernel (Williams and Seeger, 2001).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from driftwise.data.context import Context
from driftwise.data.domains import Domains, numbered_columns
from driftwise.features.dense import DenseEncoder
from driftwise.features.transforms import R, Transform

_LANDMARKS = 300
_ROWS_FOR_STATISTICS = 10_000
_SMALLEST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class KernelFeatures(Transform):
    """`whitener` (landmark, feature) makes the features' dot products those of the kernel."""

    encoder: DenseEncoder | None = None
    landmarks: np.ndarray | None = None
    precision: float = 1.0
    whitener: np.ndarray | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        encoder = DenseEncoder.fit(data.sample(_ROWS_FOR_STATISTICS), "log")
        landmarks = encoder.transform(data.sample(_LANDMARKS, context.seed).x).astype(np.float64)
        precision = 0.5 / float(landmarks.var(axis=0).sum() or 1.0)
        values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=precision))
        kept = values > _SMALLEST_EIGENVALUE
        whitener = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        return type(self)(encoder, landmarks.astype(np.float32), precision, whitener)

    def apply(self, rows: R) -> R:
        assert self.encoder is not None
        x, (landmarks, lengths, whitener) = (
            self.encoder.transform(rows.x).astype(np.float64),
            self._in_float64,
        )
        distances = (x**2).sum(axis=1)[:, None] + lengths - 2 * x @ landmarks.T
        features = (np.exp(-self.precision * distances) @ whitener).astype(np.float32)
        return replace(rows, x=features, columns=numbered_columns(features.shape[1], "likeness "))

    @cached_property
    def _in_float64(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        landmarks, whitener = (np.asarray(part, np.float64) for part in (self.landmarks, self.whitener))
        return landmarks, (landmarks**2).sum(axis=1), whitener
