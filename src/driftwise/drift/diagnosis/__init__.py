"""Whether the data drifts, what moves, and whether the movement can be foreseen."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from driftwise.data.domains import Domains
from driftwise.drift.diagnosis.fitted_drift import FittedDrift, choose_drift_model, divergences
from driftwise.drift.diagnosis.movement import Movement, column_movement, find_movement
from driftwise.drift.diagnosis.timeline import Timeline
from driftwise.drift.diagnosis.view import ClassPaths
from driftwise.drift.diagnosis.word_trends import TREND_COLUMNS
from driftwise.drift.maps.pipeline import DriftSpec

__all__ = ["Diagnosis", "diagnose"]
Kind = Literal["steady", "jumps", "none", "unknown"]

_FEWEST_BLOCKS = 5
_SURE_EVIDENCE = 8.0
_MOST_LEFT, _DIVERGENCE_NOISE = 0.75, 0.015
_CAVEATS = {
    ("steady", False): "Following it did not help to predict the newest labels.",
    ("jumps", True): "Extending its course did help with the newest labels, but that may not last.",
}


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """What drifts, and whether it can be foreseen. Every figure is an estimate from a sample of the rows.

    Attributes:
        kind: "steady" (a trend or a cycle that earlier periods foretell), "jumps" (any other movement),
            "none", or "unknown" (too few periods).
        family: the kind of drift that `transport` chooses on these rows.
        followed: whether `transport` would extend a course into the future.
        periods: the first period of each block that was compared.
        width: the periods in a block.
        evidence: the log odds that the movement follows a course, rather than jumps or a random walk.
        cycle: the length in periods of the cycle that the forecast follows, if it follows one.
        divergence: for each `period`, the Jensen-Shannon divergence in bits from the one before it,
            `before` and `after` the map learned from earlier periods.
        columns: how far each column moves; see `column_movement`.
        class_shares: a row for each block, a column for each class.
        words: those of the text columns that rose and fell; see `word_trends`.
    """

    kind: Kind
    family: str = "none"
    followed: bool = False
    movement: Movement | None = None
    periods: tuple[str, ...] = ()
    width: int = 1
    evidence: float = math.nan
    cycle: float | None = None
    divergence: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["period", "before", "after"])
    )
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    class_shares: pd.DataFrame = field(default_factory=pd.DataFrame)
    paths: ClassPaths | None = None
    words: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TREND_COLUMNS))

    @property
    def js_before(self) -> float:
        return float(self.divergence["before"].mean())

    @property
    def js_after(self) -> float:
        return float(self.divergence["after"].mean())

    @property
    def spread(self) -> float:
        """λ of DPNets' definition 1: the most by which two steps' divergences differ after the map."""
        return float(self.divergence["after"].max() - self.divergence["after"].min())

    @property
    def moving_columns(self) -> list[str]:
        """The columns that move by more than noise, the furthest first."""
        if self.kind == "none" or self.columns.empty:
            return []
        return list(self.columns.loc[self.columns["moves"], "column"])

    @property
    def predictability(self) -> str:
        if self.kind == "steady":
            fitted = "steady" if self.cycle is None else f"cyclic (about {self.cycle:.3g} periods a turn)"
            return (
                f"The drift is {fitted} and looks predictable: earlier periods foretold where the next lay."
            )
        if self.kind == "jumps":
            return "The data drifts, but in irregular jumps. Earlier periods did not foretell the next one."
        if self.kind == "none":
            return "No drift found. The periods differ no more than random samples of one table would."
        if self.movement is None:
            return "Too few past periods or rows to look for drift."
        return "The data drifts, but there are too few past periods to tell whether that can be foreseen."

    @property
    def what_moves(self) -> str:
        moved = self.movement
        if moved is None or not moved.any:
            return ""
        if moved.shares and not moved.classes:
            return "The class shares move, while each class looks as it did."
        if moved.inputs and moved.rule:
            cause = "Both the inputs and the rule move: the same inputs get other labels in other periods."
        elif moved.inputs:
            cause = "The inputs move. Where periods overlap, the rule from inputs to label appears to hold."
        else:
            cause = "The rule moves while the inputs stand still: the same inputs get other labels later on."
        return f"{cause} The class shares {'move too' if moved.shares else 'are stable'}."

    @property
    def moving_words(self) -> str:
        risen = self.words["after"] > self.words["before"]
        ways = {"rose": self.words.loc[risen, "word"], "fell": self.words.loc[~risen, "word"]}
        return " ".join(
            f"Words that {way}: {', '.join(words[:5])}." for way, words in ways.items() if len(words)
        )

    @property
    def text(self) -> str:
        caveat = _CAVEATS.get((self.kind, self.followed), "")
        return " ".join(filter(None, [self.predictability, caveat, self.what_moves, self.moving_words]))

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "family": self.family,
            "text": self.text,
            "moves": None if self.movement is None else vars(self.movement),
            "evidence": self.evidence,
            "cycle": self.cycle,
            "js_before": self.js_before,
            "js_after": self.js_after,
            "lambda": self.spread,
            "periods": list(self.periods),
            "periods_per_stretch": self.width,
            "divergence": self.divergence.to_dict("records"),
            "columns": self.columns.to_dict("records"),
            "class_shares": self.class_shares.to_dict("list"),
            "words": self.words.to_dict("records"),
        }


def diagnose(
    data: Domains,
    *,
    horizon: int = 1,
    label: Callable[[int], str] = str,
    categories: Mapping[str, Sequence[str]] | None = None,
    without: Collection[str] = (),
    seed: int = 0,
) -> Diagnosis:
    """Diagnose the drift in `data`, less the columns named in `without`.

    `label` names a period, and `categories` the codes of each categorical column.
    """
    rng = np.random.default_rng(seed)
    line = Timeline.of(data, without, rng)
    if line is None:
        return Diagnosis(kind="unknown")
    periods = line.labels(label, data.period.min())
    movement = find_movement(line, rng)
    fitted = FittedDrift.of(
        line, choose_drift_model(line.data, horizon, seed) if movement.any else DriftSpec()
    )
    first = max(2, len(line) // 3)  # the blocks before it only teach the map
    before, after = divergences(line, fitted, first)
    kind: Kind = "unknown" if movement.any else "none"
    if movement.any and len(line) >= _FEWEST_BLOCKS:
        # A random walk can pass for a course, but a map of it does not carry one period to the next.
        carries = np.mean(after) <= _MOST_LEFT * np.mean(before) + _DIVERGENCE_NOISE
        # The slightest error of a warp can tell clean images apart, so that test is not put to it.
        carries |= data.images is not None and fitted.followed
        kind = "steady" if fitted.evidence > _SURE_EVIDENCE or (fitted.exists and carries) else "jumps"
    shares = pd.crosstab(line.block, line.data.y, normalize="index")
    return Diagnosis(
        kind=kind,
        movement=movement,
        periods=periods,
        width=line.width,
        family=fitted.spec.family,
        followed=fitted.followed,
        cycle=fitted.cycle if kind == "steady" else None,
        columns=column_movement(line, categories or {}) if data.images is None else pd.DataFrame(),
        class_shares=pd.DataFrame(shares.to_numpy(), periods, [data.classes[k] for k in shares.columns]),
        paths=ClassPaths.of(line, fitted if kind == "steady" else None, horizon),
        evidence=fitted.evidence,
        divergence=pd.DataFrame({"period": periods[first:], "before": before, "after": after}),
    )
