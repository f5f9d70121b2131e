"""What to deploy, and how fast a model goes stale, in plain sentences."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from driftwise.evaluation.candidates import Usual
from driftwise.evaluation.comparison import CONFIDENCE, FEWEST_UNITS, Comparison, compare
from driftwise.evaluation.scoring import average, ranked
from driftwise.tasks import METRICS, Classification
from driftwise.wording import counted, listed

Outcome = Literal["switch", "keep", "too_few_periods", "no_challenger"]

# With fewer periods than this, a lead that is not proven says more about the data than the method.
_PERIODS_TO_DISMISS_A_LEAD = 5
_PERIODS_FOR_A_CLEAN_SWEEP = 6
_USUAL_FOR_CLASSES = Usual.of(Classification)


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
    scores: pd.DataFrame,
    metric: str,
    challengers: Sequence[str],
    external: Collection[str] = (),
    usual: Usual = _USUAL_FOR_CLASSES,
) -> Verdict:
    """The verdict on a table of scores. `external` names the challengers that are the user's own."""
    baseline = next(name for name in ranked(scores, metric) if name in usual)
    scored = [name for name in challengers if (scores["method"] == name).any()]
    comparisons = sorted(
        (compare(scores, name, baseline, metric, len(scored)) for name in scored), key=_order
    )
    best = f"the best usual approach, {usual.titles[baseline]}"

    def verdict(outcome: Outcome, headline: str, reason: str, recommended: str = baseline) -> Verdict:
        return Verdict(outcome, headline, reason, recommended, baseline, tuple(comparisons))

    if not comparisons:
        why = (
            f"{listed(challengers)} failed at every origin" if challengers else "no other method was entered"
        )
        return verdict("no_challenger", f"No verdict: {why}.", f"That leaves {best}.")
    leader = comparisons[0]
    if leader.finding == "better":
        return verdict(
            "switch", f"Use {leader.method}.", f"It beat {best}: {_evidence(leader)}.", leader.method
        )
    if not leader.has_interval:
        return verdict("too_few_periods", "Too few periods to tell.", _shortage(leader, best))
    if leader.gain > 0 and leader.n_periods < _PERIODS_TO_DISMISS_A_LEAD:
        reason = f"Against {best}, the lead of {leader.method} could be luck: {_evidence(leader)}."
        return verdict("too_few_periods", "Too few periods to tell.", reason)
    if any(rival.method in external and rival.finding == "worse" for rival in comparisons):
        headline = f"Use {usual.titles[baseline]}."  # what the user has is not worth keeping
    else:
        headline = "Keep what you have."
    if len(comparisons) > 1:
        reason = f"Nothing clearly beat {best}; {leader.method} came closest"
    else:
        reason = (
            f"{leader.method} {'lost to' if leader.finding == 'worse' else 'did not clearly beat'} {best}"
        )
    return verdict("keep", headline, f"{reason}: {_evidence(leader)}.")


def next_step(verdict: Verdict, usual: Usual, horizon: int, fitted: str | None) -> str:
    """`fitted` is the method that the command fits; None if the user's own estimator is recommended."""
    name, periods = usual.titles.get(verdict.recommended, verdict.recommended), counted(horizon, "period")
    if fitted is None:
        return (
            f"Your own {name} did best, by more than luck would explain. "
            "Fit it on all your rows, as you do now."
        )
    best = f"{usual.titles.get(fitted, fitted)}, which did best"
    upkeep = (
        f"It is good for {periods}: run monitor on each new batch of rows, "
        "and it will say when to update or fit again."
    )
    return {
        "switch": f"On periods that it had not seen, {name} did better "
        "than boosted trees by more than luck would "
        f"explain. Fit it on all your rows with the command below, and use it in their place. {upkeep}",
        "keep": "Nothing here would have done clearly better than boosted trees, "
        "so a switch is not worth the "
        f"trouble. If you have such a model, keep it; if not, the command below fits "
        f"{best}. {upkeep}",
        "too_few_periods": "This backtest is too short to rank the methods, "
        "so do not switch on its word. Run it again "
        "with a shorter --period, more --origins or a longer history. "
        f"Until then, the command below fits {best}.",
        "no_challenger": "Only boosted trees were scored, so there is nothing "
        "to switch to. Mend what failed, or enter a "
        "method with --methods, and run it again. The command below fits the trees.",
    }[verdict.outcome]


def staleness(scores: pd.DataFrame, metric: str, usual: Usual = _USUAL_FOR_CLASSES) -> str:
    """What it cost never to retrain. Comparing on the same periods cancels how hard each one was."""
    first_origin = scores.loc[scores["method"] == usual.once, "origin"].head(1)
    later = scores[~scores["origin"].isin(first_origin)].dropna(subset=metric)
    fresh = next(
        (name for name in ranked(later, metric) if name in usual and name != usual.once), usual.retrained
    )
    stale = compare(later, usual.once, fresh, metric)
    if math.isnan(stale.difference):
        return "Too few periods or origins to tell."
    pair = later[later["method"].isin([usual.once, fresh])]
    by_period = average(pair, "period").pivot(index="period", columns="method", values=metric).dropna()
    behind = METRICS[metric].merit(by_period[fresh] - by_period[usual.once]) > 0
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
    old, new = (METRICS[metric].written(last[name], stale.size) for name in (usual.once, fresh))
    return (
        f"{opening} By the time they were {counted(int(newest['age'].max()), 'period')} old, "
        f"{usual.titles[usual.once]} had {METRICS[metric].title} {old}, "
        f"against {new} for {usual.titles[fresh]}."
    )


def _order(comparison: Comparison) -> tuple[bool, bool, int, float]:
    """Proven wins first, then challengers that failed least, then the largest gain."""
    gain = -math.inf if math.isnan(comparison.gain) else comparison.gain
    return comparison.finding != "better", not comparison.has_interval, -comparison.n_origins, -gain


def _evidence(comparison: Comparison) -> str:
    metric, values = METRICS[comparison.metric], (comparison.difference, comparison.low, comparison.high)
    if metric.unit == "target":
        difference, low, high = (metric.written(value, comparison.size, "+") for value in values)
        difference += f", or {comparison.difference / comparison.size:+.1%}"
    else:
        digits = 3 if max(abs(comparison.low), abs(comparison.high)) >= 0.01 else 4
        difference, low, high = (f"{value:+.{digits}f}" for value in values)
    return (
        f"{metric.title} {difference} ({CONFIDENCE:.0%} interval {low} to {high}) "
        f"over {counted(comparison.n_periods, 'test period')}"
    )


def _shortage(leader: Comparison, best: str) -> str:
    return (
        f"A verdict takes {FEWEST_UNITS} test periods from {FEWEST_UNITS} origins, and {leader.method} was "
        f"scored by {METRICS[leader.metric].title} on {counted(leader.n_periods, 'period')} from "
        f"{counted(leader.n_origins, 'origin')}; try more origins or a shorter period, and until then stay "
        f"with {best}."
    )
