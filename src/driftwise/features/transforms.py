"""Steps between encoded rows and a learner."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from sklearn.utils.extmath import randomized_svd

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.features.dense import DenseEncoder

R = TypeVar("R", bound=Rows)

_MOST_COMPONENTS = 12
_ROWS_FOR_COMPONENTS = 10_000


class Transform:
    """A frozen dataclass, whose fields are its state. By default a step does nothing."""

    def fit(self, data: Domains, context: Context) -> Self:
        """A fitted copy; itself if it has nothing more to learn."""
        return self

    def apply(self, rows: R) -> R:
        """The rows as the learner is to see them."""
        return rows

    def restore(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        """The learner's predictions, as predictions for the rows that `apply` was given."""
        return predictions


@dataclass(frozen=True)
class TimeAsColumn(Transform):
    """Time itself, which trees take to mean "as in the newest rows"."""

    def apply(self, rows: R) -> R:
        return rows.with_columns(rows.time[:, None], ["time"])


@dataclass(frozen=True)
class Components(Transform):
    """Principal components of the numeric columns, so that trees can cut along diagonals."""

    encoder: DenseEncoder | None = None
    axes: np.ndarray | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        data = data.sample(_ROWS_FOR_COMPONENTS)
        none = np.zeros(0, np.int64)
        plain = DenseEncoder.fit(data.only("value", "history", "topic", "feature"))  # phases come last
        encoder = replace(plain, flagged=none, indicator_column=none, indicator_code=none)
        x = encoder.transform(data.x).astype(np.float64)
        axes = randomized_svd(x - x.mean(axis=0), min(_MOST_COMPONENTS, *x.shape), random_state=0)[2]
        return replace(self, encoder=encoder, axes=np.ascontiguousarray(axes.T))

    def apply(self, rows: R) -> R:
        assert self.encoder is not None and self.axes is not None
        values = (self.encoder.transform(rows.x) @ self.axes).round(5)
        return rows.with_columns(values, [f"component {number}" for number in range(values.shape[1])])
