"""The boosted trees that a careful practitioner would fit, which `auto` always has in its blend."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from driftwise.features.transforms import R
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Count, Positive, Share, Weight
from driftwise.methods.tabular.binning import Binning
from driftwise.methods.tabular.boosting import grow_trees
from driftwise.methods.tuning import SelfTuningMethod, favour_recent

_MOST_ROUNDS, _MOST_TREES, _PATIENCE, _ROUNDS_WITHOUT_VALIDATION = 400, 900, 15, 60
_ROOT_ROWS_A_ROUND = 5


@dataclass(kw_only=True)
class CarefulTrees(SelfTuningMethod):
    """As `trees`, with ordered target statistics of the categories beside them."""

    name: ClassVar[str] = "auto/careful-trees"
    tasks = EVERY_TASK
    record = "careful-trees-state"
    reads_both = True
    monotone = True

    n_trees: Count | None = None
    learning_rate: Positive = 0.1
    max_leaves: Count = 31
    column_share: Share = 0.6
    l2: Weight = 5.0
    half_life: Positive | None = None

    def undecided(self) -> bool:
        return self.n_trees is None

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        most = min(_MOST_ROUNDS, _MOST_TREES // len(self.task_.free_outputs) + 20)
        self._grow(past, most, replace(context, validation=newest))
        self.chosen_ = {"n_trees": self.trees_.rounds or None}

    def learn(self, data: Domains, context: Context) -> None:
        self._grow(
            data, self.setting("n_trees") or _ROUNDS_WITHOUT_VALIDATION, replace(context, validation=None)
        )

    def _grow(self, data: Domains, rounds: int, context: Context) -> None:
        data = favour_recent(data, self.half_life).as_table()
        self.statistics_, ordered = Binning.fit(data, context.seed, only_statistics=True)
        self.trees_ = grow_trees(
            self.task_,
            self._extended(data, ordered),
            replace(context, validation=context.validation and self._extended(context.validation.as_table())),
            rounds,
            _PATIENCE,
            # One odd time block can make very few rounds look best, though many rows always bear more.
            fewest=int(len(data) ** 0.5 / _ROOT_ROWS_A_ROUND),
            learning_rate=self.learning_rate,
            max_leaf_nodes=int(np.clip(len(data) // 100, 4, self.max_leaves)),
            max_features=float(min(self.column_share, 40 / data.x.shape[1])) if data.x.shape[1] > 4 else 1.0,
            min_samples_leaf=int(np.clip(len(data) // 20, 1, 20)),
            l2_regularization=self.l2 * self.task_.typical_hessian,
        )

    def _extended(self, rows: R, statistics: np.ndarray | None = None) -> R:
        statistics = self.statistics_.apply(rows.x) if statistics is None else statistics
        return rows.with_columns(statistics.T, ["statistic"] * len(statistics))

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.task_.link(self.trees_.raw(self._extended(rows.as_table()).x))
