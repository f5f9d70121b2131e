"""Boosted trees on all past rows: with or without recency weights, and with or without the date."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from driftwise.drift.series.phases import CyclePhases, calendar_cycles
from driftwise.features.transforms import R, TimeAsColumn
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Choice, Count, Limits, LogUniform, Positive, Weight, tunable
from driftwise.methods.tabular.boosted_trees import BoostedTrees
from driftwise.methods.tabular.boosting import grow_trees
from driftwise.methods.tuning import SelfTuningMethod, favour_recent
from driftwise.tasks import task_of

_MOST_ROUNDS = 600
_MOST_TREES = 1500
_MOST_FEATURES = 128
_TREES_WITHOUT_VALIDATION = 100


@dataclass(kw_only=True)
class Trees(SelfTuningMethod):
    """Boosted trees on all past rows, blind to time (scikit-learn's histogram boosting).

    Attributes:
        n_trees: boosting rounds; None chooses them on the newest periods.
        half_life: periods over which a row's weight halves; None weights all rows alike.
    """

    name: ClassVar[str] = "trees"
    tasks = EVERY_TASK
    record = "trees-state"
    reads_both = True
    monotone = True

    n_trees: Count | None = None
    learning_rate: Positive = tunable(0.08, LogUniform(0.02, 0.2))
    max_leaves: Annotated[int, Limits(2)] = tunable(31, Choice(7, 15, 31, 63))
    column_share: Annotated[float, Limits(0, 1, open_low=True)] = tunable(0.5, Choice(0.3, 0.5, 1.0))
    l2: Weight = tunable(1.0, LogUniform(0.1, 30.0))
    half_life: Positive | None = None

    def undecided(self) -> bool:
        return self.n_trees is None

    def half_lives(self, data: Domains) -> list[float | None]:
        return [self.half_life]

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        self.task_, past, newest = task_of(past), past.as_table(), newest.as_table()
        options, most = self.half_lives(past), min(_MOST_ROUNDS, 50 + _MOST_TREES // self.task_.n_outputs)
        context = replace(context, validation=newest if self.n_trees is None else None)
        grown = [
            self._grow(past, context.share(1 / (len(options) - done)), self.n_trees or most, half_life)
            for done, half_life in enumerate(options)
        ]
        losses = [
            self.task_.loss(newest.y, self.task_.link(one.raw(newest.x)), newest.weight) for one in grown
        ]
        best = int(np.argmin(losses))
        self.trees_ = grown[best]
        self.chosen_ = {"n_trees": self.n_trees or self.trees_.rounds or None, "half_life": options[best]}

    def learn(self, data: Domains, context: Context) -> None:
        self.task_ = task_of(data)
        rounds = self.setting("n_trees") or _TREES_WITHOUT_VALIDATION
        context = replace(context, validation=None)
        self.trees_ = self._grow(data.as_table(), context, rounds, self.setting("half_life"))

    def _grow(self, data: Domains, context: Context, rounds: int, half_life: float | None) -> BoostedTrees:
        data = favour_recent(data, half_life)
        if data.of_photographs:  # thousands of features, which repeat one another, would take hours
            features = np.flatnonzero([column.role == "feature" for column in data.columns])
            unused = np.isin(np.arange(data.x.shape[1]), features[:-_MOST_FEATURES])
            data = replace(data, x=np.where(unused, 0, data.x))
        return grow_trees(
            self.task_,
            data,
            context,
            rounds,
            patience=20,
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.max_leaves,
            max_features=float(self.column_share) if data.x.shape[1] > 4 else 1.0,
            min_samples_leaf=int(np.clip(len(data) // 20, 1, 20)),
            l2_regularization=self.l2,
        )

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.task_.link(self.trees_.raw(rows.as_table().x))

    def findings(self) -> list[str]:
        half_life = self.setting("half_life")
        weights = "" if half_life is None else f"; a row's weight halves every {half_life:.3g} periods"
        return [f"Grew {self.trees_.rounds} rounds of trees{weights}."]


class RecentTrees(Trees):
    """Boosted trees that favour recent rows; the half-life is chosen on the newest periods."""

    name: ClassVar[str] = "recent-trees"

    def undecided(self) -> bool:
        return self.n_trees is None or self.half_life is None

    def half_lives(self, data: Domains) -> list[float | None]:
        if self.half_life is not None:
            return [self.half_life]
        span = float(np.ptp(data.period) + 1)
        return [3 * span, span / 3, span / 10]


class DatedTrees(Trees):
    """Boosted trees that are also given the time, and each row's place in the day, week and year."""

    name: ClassVar[str] = "dated-trees"
    record = "dated-trees-state"

    def fit(self, data: Domains, context: Context) -> Self:
        self.calendar_ = CyclePhases(tuple(calendar_cycles(data, turns=1)))
        validation = context.validation and self._dated(context.validation)
        return super().fit(self._dated(data), replace(context, validation=validation))

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return super().predict_raw(self._dated(rows))

    def _dated(self, rows: R) -> R:
        return TimeAsColumn().apply(self.calendar_.apply(rows))


class RecentDatedTrees(DatedTrees, RecentTrees):
    """Dated trees that favour recent rows; the half-life is chosen on the newest periods."""

    name: ClassVar[str] = "recent-dated-trees"
