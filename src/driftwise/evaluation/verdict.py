"""What to deploy, and how fast a model goes stale, in plain sentences."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from driftwise.evaluation.candidates import RETRAINED, TRAINED_ONCE, USUAL
from driftwise.evaluation.comparison import CONFIDENCE, FEWEST_UNITS, Comparison, compare
from driftwise.evaluation.scoring import average, ranked
from driftwise.tasks import METRICS
from driftwise.wording import counted, listed

Outcome = Literal["switch", "keep", "too_few_periods", "no_challenger"]

# With fewer periods than this, a lead that is not proven says more about the data than the method.
_PERIODS_TO_DISMISS_A_LEAD = 5
_PERIODS_FOR_A_CLEAN_SWEEP = 6


@dataclass(frozen=True)
class Verdict:
    """Whether any challenger beat `baseline`, the best usual approach.

    Attributes:
        outcome: "switch", "keep", "too_few_periods", or "no_challenger" when none was scored.
        recommended: the winner, or else the best usual approach.
        comparisons: each challenger against the baseline, the one that `text` speaks of first.
    """

    outcome: Outcome
    headline: str
    reason: str
    recommended: str
    baseline: str
    comparisons: tuple[Comparison, ...]

    @property
    def text(self) -> str:
        return f"{self.headline} {self.reason}"

    def __str__(self) -> str:
        return self.text


def decide(
    scores: pd.DataFrame, metric: str, challengers: Sequence[str], external: Collection[str] = ()
) -> Verdict:
    """The verdict on a table of scores. `external` names the challengers that are the user's own."""
    baseline = next(name for name in ranked(scores, metric) if name in USUAL)
    scored = [name for name in challengers if (scores["method"] == name).any()]
    comparisons = sorted(
        (compare(scores, name, baseline, metric, len(scored)) for name in scored), key=_order
    )
    usual = f"the best usual approach, {USUAL[baseline]}"

    def verdict(outcome: Outcome, headline: str, reason: str, recommended: str = baseline) -> Verdict:
        return Verdict(outcome, headline, reason, recommended, baseline, tuple(comparisons))

    if not comparisons:
        why = (
            f"{listed(challengers)} failed at every origin" if challengers else "no other method was entered"
        )
        return verdict("no_challenger", f"No verdict: {why}.", f"That leaves {usual}.")
    leader = comparisons[0]
    if leader.finding == "better":
        return verdict(
            "switch", f"Use {leader.method}.", f"It beat {usual}: {_evidence(leader)}.", leader.method
        )
    if not leader.has_interval:
        return verdict("too_few_periods", "Too few periods to tell.", _shortage(leader, usual))
    if leader.gain > 0 and leader.n_periods < _PERIODS_TO_DISMISS_A_LEAD:
        reason = f"Against {usual}, the lead of {leader.method} could be luck: {_evidence(leader)}."
        return verdict("too_few_periods", "Too few periods to tell.", reason)
    if any(rival.method in external and rival.finding == "worse" for rival in comparisons):
        headline = f"Use {USUAL[baseline]}."  # what the user has is not worth keeping
    else:
        headline = "Keep what you have."
    if len(comparisons) > 1:
        reason = f"Nothing clearly beat {usual}; {leader.method} came closest"
    else:
        reason = (
            f"{leader.method} {'lost to' if leader.finding == 'worse' else 'did not clearly beat'} {usual}"
        )
    return verdict("keep", headline, f"{reason}: {_evidence(leader)}.")


def staleness(scores: pd.DataFrame, metric: str) -> str:
    """What it cost never to retrain. Comparing on the same periods cancels how hard each one was."""
    first_origin = scores.loc[scores["method"] == TRAINED_ONCE, "origin"].head(1)
    later = scores[~scores["origin"].isin(first_origin)].dropna(subset=metric)
    fresh = next(
        (name for name in ranked(later, metric) if name in USUAL and name != TRAINED_ONCE), RETRAINED
    )
    stale = compare(later, TRAINED_ONCE, fresh, metric)
    if math.isnan(stale.difference):
        return "Too few periods or origins to tell."
    pair = later[later["method"].isin([TRAINED_ONCE, fresh])]
    by_period = average(pair, "period").pivot(index="period", columns="method", values=metric).dropna()
    behind = METRICS[metric].merit(by_period[fresh] - by_period[TRAINED_ONCE]) > 0
    # A loss that keeps growing has a wide interval, though it never once changes sign.
    always = len(behind) >= _PERIODS_FOR_A_CLEAN_SWEEP and behind.all()
    newest = pair.groupby("origin", sort=False).filter(lambda rows: rows["method"].nunique() == 2)
    newest = newest[newest["origin"] == newest["origin"].iloc[-1]]
    last = average(newest).set_index("method")[metric]
    opening = {
        "worse": "Retraining pays.",
        "better": "Retraining did not pay.",
        "unclear": "Retraining paid in every period." if always else "The gain from retraining is not clear.",
        "too few periods": "Too few periods to be sure.",
    }[stale.finding]
    return (
        f"{opening} By the time they were {counted(int(newest['age'].max()), 'period')} old, trees trained "
        f"once had {METRICS[metric].title} {last[TRAINED_ONCE]:.3f}, "
        f"against {last[fresh]:.3f} for {USUAL[fresh]}."
    )


def _order(comparison: Comparison) -> tuple[bool, bool, int, float]:
    """Proven wins first, then challengers that failed least, then the largest gain."""
    gain = -math.inf if math.isnan(comparison.gain) else comparison.gain
    return comparison.finding != "better", not comparison.has_interval, -comparison.n_origins, -gain


def _evidence(comparison: Comparison) -> str:
    digits = 3 if max(abs(comparison.low), abs(comparison.high)) >= 0.01 else 4
    return (
        f"{METRICS[comparison.metric].title} {comparison.difference:+.{digits}f} "
        f"({CONFIDENCE:.0%} interval {comparison.low:+.{digits}f} to {comparison.high:+.{digits}f}) "
        f"over {counted(comparison.n_periods, 'test period')}"
    )


def _shortage(leader: Comparison, usual: str) -> str:
    return (
        f"A verdict takes {FEWEST_UNITS} test periods from {FEWEST_UNITS} origins, and {leader.method} was "
        f"scored by {METRICS[leader.metric].title} on {counted(leader.n_periods, 'period')} from "
        f"{counted(leader.n_origins, 'origin')}; try more origins or a shorter period, and until then stay "
        f"with {usual}."
    )
