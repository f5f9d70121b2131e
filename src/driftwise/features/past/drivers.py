"""Columns that are known only up to now, such as a shop's customers. They are used through their lags."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.errors import require
from driftwise.features.past.lags import Requests, values_at
from driftwise.features.past.panel import Panel, smoothed

_LONGEST_LEAD, _SPANS = 26, (3, 12)


@dataclass(frozen=True, eq=False)
class Driver:
    """`panel` has the series and steps of the target's. Its changes come `lead` steps before the target's."""

    panel: Panel
    lead: int

    def __post_init__(self) -> None:
        require(0 < self.lead <= _LONGEST_LEAD, "the lead of a column")

    @classmethod
    def all_of(cls, target: Panel, rows: Rows) -> tuple[Self, ...]:
        found, blank = [], replace(target, values=np.full_like(target.values, np.nan))
        for values in () if rows.past_only is None else rows.past_only.T:
            panel = blank.with_values(rows, values)
            own, theirs = (_standardized(np.diff(one.values, axis=1)) for one in (panel, target))
            links = [abs(np.sum(own[:, :-lead] * theirs[:, lead:])) for lead in range(1, _LONGEST_LEAD + 1)]
            found.append(cls(panel, 1 + int(np.argmax(links))))
        return tuple(found)

    def columns(self, asked: Requests) -> list[np.ndarray]:
        """How it has moved lately, and how it moved over the steps that lead those from the origin on."""
        (series, origin, _), (short, long) = asked, self._levels
        leading = values_at(self.panel.values, series, np.minimum(asked.step - self.lead, origin))
        before = [values_at(one, series, origin - self.lead) for one in (self.panel.values, long)]
        moves = [self.panel.values[series, origin] - short[series, origin], (short - long)[series, origin]]
        moves += [np.where(asked.ahead <= self.lead, leading - one, np.nan) for one in before]
        return [one / self._unrest[series, origin] for one in [*moves, leading - before[0]]]

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        return [smoothed(self.panel.values, span) for span in _SPANS]

    @cached_property
    def _unrest(self) -> np.ndarray:
        changes = smoothed(abs(np.diff(self.panel.values, axis=1, prepend=np.nan)), 60)
        return np.where(changes > 0, changes, np.nan)


def _standardized(values: np.ndarray) -> np.ndarray:
    frame = pd.DataFrame(values.T)
    return ((frame - frame.mean()) / frame.std()).fillna(0).clip(-4, 4).to_numpy().T
