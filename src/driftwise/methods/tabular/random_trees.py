"""Boosted trees that are cut at random places, and so are smooth."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar

import numpy as np

from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Count, Limits, Positive, Share, Weight
from driftwise.methods.tabular.complete_trees import DEEPEST
from driftwise.methods.tabular.random_boosting import Booster, Growth
from driftwise.methods.tuning import SelfTuningMethod, favour_recent

_MOST_ROUNDS, _PATIENCE = 300, 15
_ROUNDS_WITHOUT_VALIDATION = 100


@dataclass(kw_only=True)
class RandomTrees(SelfTuningMethod):
    """Trees of one depth whose leaves hold every output, cut at random places. Settings are as for `trees`.

    Attributes:
        cuts: how many more sets of 32 random cuts a tree chooses from. Fewer give smoother fits.
        rows_by_root: a tree's cuts are chosen on this many times the square root of the rows.
    """

    name: ClassVar[str] = "auto/trees"
    tasks = EVERY_TASK
    record = "quick-trees-state"
    reads_both = True

    n_trees: Count | None = None
    depth: Annotated[int, Limits(1, DEEPEST)] = 5
    learning_rate: Positive = 0.12
    column_share: Share = 0.5
    cuts: Annotated[int, Limits(1, 16)] = 1
    l2: Weight = 5.0
    rows_by_root: Count = 40
    half_life: Positive | None = None

    def undecided(self) -> bool:
        return self.n_trees is None

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        newest = self.task_.learnable(newest, past) or newest
        self.trees_ = self._booster(past, context).best_for(
            newest.as_table(), _MOST_ROUNDS, _PATIENCE, context
        )
        self.chosen_ = {"n_trees": self.trees_.rounds or None}

    def learn(self, data: Domains, context: Context) -> None:
        rounds = self.setting("n_trees") or _ROUNDS_WITHOUT_VALIDATION
        self.trees_ = self._booster(data, context).grown(rounds, context)

    def _booster(self, data: Domains, context: Context) -> Booster:
        data = favour_recent(data, self.half_life).as_table()
        growth = Growth(
            self.depth, self.learning_rate, self.column_share, self.cuts, self.l2, self.rows_by_root
        )
        return context.cached(
            data, (repr(self.task_), growth), partial(Booster, self.task_, data, growth, context.seed)
        )

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.task_.link(self.trees_.raw(rows.as_table().x))
