"""An ensemble of small networks on robustly scaled columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from driftwise.drift.moments import mean_moves
from driftwise.features.dense import DenseEncoder, Scaling
from driftwise.features.transforms import PiecewiseLinearEncoding
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Count, LogUniform, Positive, Weight, check_settings, tunable
from driftwise.methods.stored import RecordedMethod
from driftwise.methods.tuning import favour_recent
from driftwise.tasks import task_of

_MOST_CELLS = 30_000_000
_ROWS_FOR_STATISTICS = 20_000
_ROWS_AT_ONCE = 4096


@dataclass(kw_only=True)
class NetworkEnsemble(RecordedMethod):
    """An ensemble of small networks on robustly scaled columns, blind to time.

    Unlike trees, it follows values outside their past range. Each member holds out its own random rows
    to know when to stop.

    Attributes:
        steps: the most training steps; None scales them with the rows.
        jitter: noise on each row, as a multiple of how class means have moved between periods.
        ramps: also give it each numeric column as ramps between quantiles.
        half_life: periods over which a row's weight halves; None weights all rows alike.
    """

    name: ClassVar[str] = "network"
    tasks = EVERY_TASK
    record = "network-state"
    reads_both = True

    members: Count = 4
    width: Count = tunable(64, Choice(32, 64, 128))
    steps: Count | None = None
    lr: Positive = tunable(0.006, LogUniform(1e-3, 2e-2))
    weight_decay: Weight = tunable(0.05, LogUniform(1e-3, 1.0))
    scaling: Scaling = "log"
    jitter: Weight = 0.0
    ramps: bool = False
    half_life: Positive | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        check_settings(self)
        self.task_ = task_of(data)
        data = favour_recent(data, self.half_life).as_table()
        self.ramps_ = PiecewiseLinearEncoding().fit(data, context) if self.ramps else None
        self.encoder_ = DenseEncoder.fit(self._extended(data.sample(_ROWS_FOR_STATISTICS)), self.scaling)
        data = data.sample(_MOST_CELLS // self.encoder_.width, context.seed)
        x = np.concatenate(list(self._encoded(data)))
        jitter = (self.jitter * mean_moves(x, data)).astype(np.float32) if self.jitter else None
        self.layers_ = self.train(x, data, jitter, context)
        return self

    def train(
        self, x: np.ndarray, data: Domains, jitter: np.ndarray | None, context: Context
    ) -> list[list[np.ndarray]]:
        """Each layer's weights (member, in, out) and biases, for the rows of `data` encoded as `x`."""
        from driftwise.nn.batch_ensemble import train_ensemble  # predicting needs no torch

        return train_ensemble(
            x,
            replace(data, y=self.task_.targets(data)),
            context,
            sizes=(x.shape[1], self.width, self.width, self.task_.n_outputs),
            members=self.members,
            steps=self.steps,
            lr=self.lr,
            weight_decay=self.weight_decay,
            jitter=jitter,
        )

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return np.concatenate([self._forward(x) for x in self._encoded(rows.as_table())])

    def _encoded(self, rows: Rows) -> Iterator[np.ndarray]:
        for start in range(0, max(1, len(rows)), _ROWS_AT_ONCE):
            batch = rows if len(rows) <= _ROWS_AT_ONCE else rows.take(slice(start, start + _ROWS_AT_ONCE))
            yield self.encoder_.transform(self._extended(batch).x)

    def _extended(self, rows: Rows) -> Rows:
        return rows if self.ramps_ is None else self.ramps_.apply(rows)

    def _forward(self, x: np.ndarray) -> np.ndarray:
        hidden = x.astype(np.float64)
        for depth, (weights, bias) in enumerate(self.layers_):
            hidden = (hidden * expit(hidden) if depth else hidden) @ weights.astype(np.float64) + bias
        return self.task_.link(hidden).mean(axis=0)
