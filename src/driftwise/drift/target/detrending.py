"""A numeric target's drift as a transform: taken out before a learner, and forecast back in after it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.series.phases import CyclePhases
from driftwise.drift.target import Link, TargetModel
from driftwise.drift.target.fitting import fit_target
from driftwise.features.transforms import R, Transform


@dataclass(frozen=True, kw_only=True)
class Detrend(Transform):
    """With η the drift at a row's time, the learner sees y - η, or y / exp(η) where the drift multiplies.

    A ratio needs no correction on the way back, as a logarithm would, and takes zeros and counts as they are.

    Attributes:
        link: None takes the one that fits the past better. A target that can be negative always adds.
        additive: take out the additive model too, so that the learner has only what that leaves.
    """

    link: Link | None = None
    additive: bool = False
    model: TargetModel | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        data = data.without_constrained()
        can_multiply = data.y.min() >= 0 and np.ptp(data.y) > 0
        link = self.link if can_multiply else "identity"

        def fitted() -> TargetModel:
            cycles = CyclePhases(turns=1.0).fit(data, context).lengths  # the model ignores an idle one
            return fit_target(data, link, list(cycles), context)

        return replace(self, model=context.cached(data.as_table(), ("target", link), fitted))

    @property
    def fitted(self) -> TargetModel:
        assert self.model is not None
        return self.model

    def apply(self, rows: R) -> R:
        """Tables also get the seasons' phases, since a season may change what a column means."""
        rows = self._detrended(rows) if isinstance(rows, Domains) else rows  # type: ignore[assignment]
        return rows if rows.images is not None else self.phases.apply(rows)

    @property
    def phases(self) -> CyclePhases:
        return CyclePhases(tuple(season.length for season in self.fitted.seasons))

    def _detrended(self, rows: Domains) -> Domains:
        base = self._base(rows)
        if self.fitted.link == "identity":
            return replace(rows, y=rows.y - base)
        # Errors in a ratio count by the size of what it multiplies, as they do in a model of counts.
        return replace(rows, y=rows.y / base, weight=rows.weight * base / np.exp(self.fitted.intercept))

    def restore(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        base = self._base(rows)[:, None]
        return predictions + base if self.fitted.link == "identity" else predictions.clip(0) * base

    def _base(self, rows: Rows) -> np.ndarray:
        return self.fitted.mean(rows.as_table().without_constrained(), self.additive)
