"""Boosted trees that see the date, as a practitioner's would."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from driftwise.drift.phases import CyclePhases, calendar_cycles
from driftwise.features.transforms import R, TimeAsColumn
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.tabular.trees import RecentTrees, Trees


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
