"""One account of a table's drift, and the fitted steps that carry it out."""

from dataclasses import dataclass
from typing import Literal, Self, TypeVar, get_args

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.drift.alignment import Alignment, AlignmentFitter
from driftwise.drift.moments import MOST_ROWS
from driftwise.drift.refine import refined
from driftwise.drift.rules import LabelShift, RuleTerms
from driftwise.methods.base import State

R = TypeVar("R", bound=Rows)

# Both from the simplest to the freest.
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
ShareModel = Literal["steady", "trend", "level"]


@dataclass(frozen=True)
class DriftSpec:
    """The map learns from period `map_since` on, and the classifier from `since` on."""

    family: str = "none"
    since: int = 0
    map_since: int = 0
    shares: str = "steady"
    refine: bool = False

    @property
    def freedom(self) -> tuple[int, ...]:
        """Sorts simpler accounts first."""
        parts = (self.family != "none") + (self.since > 0) + (self.shares != "steady")
        family = get_args(TableFamily).index(self.family)
        return parts, family, self.map_since, self.since, self.shares == "level", not self.refine


def from_period(data: Domains, first: int) -> Domains:
    return data.split(min(first, int(data.period.max())) - 1)[1] if first else data


@dataclass(frozen=True)
class DriftPipeline:
    """From rows as they come to rows as the classifiers see them, and from their answer to ours."""

    frame: Alignment
    terms: RuleTerms | None
    shares: LabelShift | None

    @classmethod
    def fit(
        cls, recent: Domains, fitter: AlignmentFitter, option: DriftSpec, seed: int, insist: bool = True
    ) -> Self:
        """`recent` holds the rows from `option.since` on, and `fitter` those from `option.map_since` on."""
        tilting = option.family == "tilting-cycle"
        frame, outline = fitter.fit("cycle" if tilting else option.family, insist)
        if option.refine and outline is not None:
            frame = refined(frame, outline, fitter.data, option.since, seed, tilting)
        terms = None
        if option.family in ("rule-trend", "rule-cycle") or (tilting and frame.motion is not None):
            rates = None if option.family == "rule-cycle" else frame.rates
            terms = RuleTerms.fit(frame.carry(recent.sample(MOST_ROWS)), rates)
        shares = None if option.shares == "steady" else LabelShift.fit(recent, option.shares == "level")
        return cls(frame, terms, shares)

    def inward(self, rows: R) -> R:
        rows = self.frame.carry(rows)
        return rows if self.terms is None else self.terms.extend(rows)

    def outward(self, proba: np.ndarray, rows: Rows) -> np.ndarray:
        return proba if self.shares is None else self.shares.adjust(proba, rows.time)

    def get_state(self) -> State:
        return {name: part and part.get_state() for name, part in vars(self).items()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            Alignment.from_state(state["frame"]),
            state["terms"] and RuleTerms.from_state(state["terms"]),
            state["shares"] and LabelShift.from_state(state["shares"]),
        )
