"""One drift model of a table's drift, and the fitted steps that carry it out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.drift.maps import Alignment
from driftwise.drift.maps.concept import LabelShift, RuleTerms
from driftwise.drift.moments import MOST_ROWS
from driftwise.features.transforms import R, Transform

if TYPE_CHECKING:
    from driftwise.drift.maps.fitting import AlignmentFitter

TableFamily = Literal[
    "none",
    "shift",
    "turn",
    "cycle",
    "ageing",
    "rule-trend",
    "rule-cycle",
    "classes",
    "wander",
    "tilting-cycle",
    "glide",
    "affine",
]
ImageFamily = Literal["none", "turn", "zoom", "slide", "shear", "affine"]
ShareModel = Literal["steady", "trend", "level"]


@dataclass(frozen=True)
class DriftSpec:
    """The map learns from period `map_since` on, and the classifier from `since` on."""

    family: str = "none"
    since: int = 0
    map_since: int = 0
    shares: str = "steady"
    refine: bool = False


def from_period(data: Domains, first: int) -> Domains:
    return data.split(min(first, int(data.period.max())) - 1)[1] if first else data


@dataclass(frozen=True)
class DriftPipeline(Transform):
    """From rows as they come to rows as the learners see them, and from their answer to ours."""

    alignment: Alignment
    terms: RuleTerms | None
    label_shift: LabelShift | None

    @classmethod
    def of(
        cls, recent: Domains, fitter: "AlignmentFitter", spec: DriftSpec, seed: int, insist: bool = True
    ) -> Self:
        """`recent` holds the rows from `spec.since` on, and `fitter` those from `spec.map_since` on."""
        from driftwise.drift.maps.descent import refined  # predicting needs no torch

        tilting = spec.family == "tilting-cycle"
        alignment, points = fitter.fit(spec.family, insist)
        if spec.refine and points is not None:
            alignment = refined(alignment, points, fitter.data, spec.since, seed, tilting)
        terms = None
        if spec.family in ("rule-trend", "rule-cycle") or (tilting and alignment.map is not None):
            rates = None if spec.family == "rule-cycle" else alignment.rates
            terms = RuleTerms.of(alignment.apply(recent.sample(MOST_ROWS)), rates)
        label_shift = None if spec.shares == "steady" else LabelShift.of(recent, spec.shares == "level")
        return cls(alignment, terms, label_shift)

    @property
    def rates(self) -> np.ndarray:
        """Radians a period of the cycles of the map, or else of the rule, or else of the class shares."""
        parts = self.alignment, self.terms, self.label_shift and self.label_shift.path
        return next(filter(len, (getattr(part, "rates", ()) for part in parts)), np.zeros(0))

    def apply(self, rows: R) -> R:
        rows = self.alignment.apply(rows)
        return rows if self.terms is None else self.terms.apply(rows)

    def restore(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        return predictions if self.label_shift is None else self.label_shift.restore(predictions, rows)
