"""Each challenger against the best baseline, and from that what to deploy, in plain sentences."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import signal, stats

from driftwise.backtesting.candidates import Baselines
from driftwise.backtesting.scoring import average, ranked
from driftwise.data.domains import effective_count
from driftwise.tasks import METRICS, Classification, Metric
from driftwise.wording import counted, listed

CONFIDENCE = 0.95
FEWEST_UNITS = 3
_MOST_CARRY_OVER = 0.5
# Scores that differ by rounding alone have no spread either, which would make the difference "certain".
_ROUNDING = 1e-6
# A perfect score has no logarithm.
_TINY, _LARGEST_LOG = 1e-200, 500.0
Outcome = Literal["switch", "keep", "too_few_periods", "no_challenger"]

# With fewer periods than this, a lead that is not proven says more about the data than the method.
_PERIODS_TO_DISMISS_A_LEAD = 5
_PERIODS_FOR_A_CLEAN_SWEEP = 6
_BASELINES_FOR_CLASSES = Baselines.of(Classification)


@dataclass(frozen=True)
class Comparison:
    """`method` minus `baseline`, on the test periods where both have a score.

    `low` and `high` are NaN when there are too few periods or origins for an interval. `size` is the
    baseline's own score where that has the target's units, and otherwise 1.
    """

    method: str
    baseline: str
    metric: str
    difference: float
    low: float
    high: float
    n_periods: int
    n_origins: int
    size: float = 1.0

    @property
    def gain(self) -> float:
        """The difference, signed so that more is better."""
        return METRICS[self.metric].merit(self.difference)

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    @property
    def finding(self) -> str:
        """One of "better", "worse", "unclear" and "too few periods"."""
        if not self.has_interval:
            return "too few periods"
        if max(self.low, -self.high) > _ROUNDING * self.size:
            return "better" if self.gain > 0 else "worse"
        return "unclear"


def compare(scores: pd.DataFrame, method: str, baseline: str, metric: str, tries: int = 1) -> Comparison:
    """Compare two methods of a `scores` table. The interval holds for `tries` comparisons at once."""
    ours, theirs = (scores[scores["method"] == name] for name in (method, baseline))
    pairs = ours.merge(theirs, on=["origin", "steps_ahead", "period"], suffixes=("", "_baseline"))
    kind = METRICS[metric]
    base = pairs[f"{metric}_baseline"] ** kind.power
    pairs = pairs.assign(base=base, difference=pairs[metric] ** kind.power - base).dropna(subset="difference")
    n_periods, n_origins = pairs["period"].nunique(), pairs["origin"].nunique()
    contrast, margin, size = math.nan, math.nan, 1.0
    if len(pairs):
        pooled, excess = (np.average(pairs[key], weights=pairs["weight"]) for key in ("base", "difference"))
        contrast = _contrast(kind, pooled, excess)
    if min(n_periods, n_origins) >= FEWEST_UNITS:
        # The rows of a period share its luck, and the periods of an origin share one fitted model.
        tail = (1 - CONFIDENCE) / 2 / tries
        margin = max(_margin(pairs, kind, "period", tail), _margin(pairs, kind, "origin", tail))
    found = contrast + np.array([0, -margin, margin])
    if len(pairs) and kind.unit == "target":
        size = float(kind.root(pooled)) or 1.0
        found = kind.root(max(pooled, _TINY)) * np.expm1(found.clip(max=_LARGEST_LOG))
    difference, low, high = found.tolist()
    return Comparison(method, baseline, metric, difference, low, high, n_periods, n_origins, size)


def _contrast(metric: Metric, base: Any, excess: Any) -> Any:
    """What the interval is built on, from the baseline's mean power and the other's excess over it.

    Errors in the target's units grow with it, and so do their differences. Their ratio does not, so for
    them it is the logarithm of that.
    """
    if metric.unit != "target":
        return excess
    return (np.log(np.maximum(base + excess, _TINY)) - np.log(np.maximum(base, _TINY))) / metric.power


def _margin(pairs: pd.DataFrame, metric: Metric, unit: str, tail: float) -> float:
    """Half the width of a jackknife t interval over the units."""
    totals = {key: pairs[key] * pairs["weight"] for key in ("base", "difference")}
    units = pairs.assign(**totals).groupby(unit, sort=False)
    base, excess, weight = (units[key].sum().to_numpy() for key in (*totals, "weight"))
    rest = weight.sum() - weight
    without_each = _contrast(metric, (base.sum() - base) / rest, (excess.sum() - excess) / rest)
    deviation = without_each - without_each.mean()
    carry_over = _carry_over(deviation) if unit == "period" else 0.0
    variance = (len(weight) - 1) * deviation.var() * (1 + carry_over) / (1 - carry_over)
    effective_units = max(FEWEST_UNITS, effective_count(weight))
    return float(stats.t.isf(tail, effective_units - 1)) * math.sqrt(variance)


def _carry_over(series: np.ndarray) -> float:
    """How much of one period's luck lasts into the next. A lead that grows steadily is not luck."""
    left = signal.detrend(series)
    bias = 2 / len(series)  # of an autocorrelation about a fitted line
    return float(np.clip(left[1:] @ left[:-1] / max(left @ left, 1e-300) + bias, 0, _MOST_CARRY_OVER))


@dataclass(frozen=True)
class Verdict:
    """Whether any challenger beat `baseline`, the best baseline.

    Attributes:
        outcome: "switch", "keep", "too_few_periods", or "no_challenger" when none was scored.
        recommended: the winner, or else the best baseline.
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
    baselines: Baselines = _BASELINES_FOR_CLASSES,
) -> Verdict:
    """The verdict on a table of scores. `external` names the challengers that are the user's own."""
    baseline = next(name for name in ranked(scores, metric) if name in baselines)
    scored = [name for name in challengers if (scores["method"] == name).any()]
    comparisons = sorted(
        (compare(scores, name, baseline, metric, len(scored)) for name in scored), key=_order
    )
    best = f"the best baseline, {baselines.titles[baseline]}"

    def verdict(outcome: Outcome, headline: str, reason: str, recommended: str = baseline) -> Verdict:
        return Verdict(outcome, headline, reason, recommended, baseline, tuple(comparisons))

    if not comparisons:
        why = f"{listed(challengers)} failed" if challengers else "no other method was entered"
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
        headline = f"Use {baselines.titles[baseline]}."  # what the user has is not worth keeping
    else:
        headline = "Keep what you have."
    if len(comparisons) > 1:
        reason = f"Nothing clearly beat {best}; {leader.method} came closest"
    else:
        reason = (
            f"{leader.method} {'lost to' if leader.finding == 'worse' else 'did not clearly beat'} {best}"
        )
    return verdict("keep", headline, f"{reason}: {_evidence(leader)}.")


def next_step(verdict: Verdict, baselines: Baselines, horizon: int, fitted: str | None) -> str:
    """`fitted` is the method that the command fits; None if the user's own estimator is recommended."""
    name, periods = baselines.titles.get(verdict.recommended, verdict.recommended), counted(horizon, "period")
    if fitted is None:
        return (
            f"Your own {name} did best, by more than luck would explain. "
            "Fit it on all your rows, as you do now."
        )
    best = f"{baselines.titles.get(fitted, fitted)}, which did best of driftwise's methods"
    afterwards = (
        f"It is good for {periods}: run monitor on each new batch of rows, "
        "and it will say when to update or fit again."
    )
    return {
        "switch": f"On periods that it had not seen, {name} did better "
        f"than {baselines.in_words} by more than luck would "
        f"explain. Fit it on all your rows with the command below, and use it in their place. {afterwards}",
        "keep": f"Nothing here would have done clearly better than {baselines.in_words}, "
        "so a switch is not worth the "
        f"trouble. If you have such a model, keep it; if not, the command below fits "
        f"{best}. {afterwards}",
        "too_few_periods": "This backtest is too short to rank the methods, "
        "so do not switch on its word. Run it again "
        "with a shorter --period, more --origins or a longer history. "
        f"Until then, the command below fits {best}.",
        "no_challenger": f"Only {baselines.in_words} were scored, so there is nothing "
        "to switch to. Mend what failed, or enter a "
        f"method with --methods, and run it again. The command below fits {best}.",
    }[verdict.outcome]


def staleness(scores: pd.DataFrame, metric: str, baselines: Baselines = _BASELINES_FOR_CLASSES) -> str:
    """What it cost never to retrain. Comparing on the same periods cancels how hard each one was."""
    first_origin = scores.loc[scores["method"] == baselines.once, "origin"].head(1)
    later = scores[~scores["origin"].isin(first_origin)].dropna(subset=metric)
    fresh = next(
        (name for name in ranked(later, metric) if name in (baselines.retrained, baselines.recent)),
        baselines.retrained,
    )
    stale = compare(later, baselines.once, fresh, metric)
    if math.isnan(stale.difference):
        return "Too few periods or origins to tell."
    pair = later[later["method"].isin([baselines.once, fresh])]
    by_period = average(pair, "period").pivot(index="period", columns="method", values=metric).dropna()
    behind = METRICS[metric].merit(by_period[fresh] - by_period[baselines.once]) > 0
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
    old, new = (METRICS[metric].written(last[name], stale.size) for name in (baselines.once, fresh))
    return (
        f"{opening} By the time they were {counted(int(newest['age'].max()), 'period')} old, "
        f"{baselines.titles[baselines.once]} had {METRICS[metric].title} {old}, "
        f"against {new} for {baselines.titles[fresh]}."
    )


def _order(comparison: Comparison) -> tuple[bool, bool, float]:
    """Proven wins first, then the largest gain."""
    gain = -math.inf if math.isnan(comparison.gain) else comparison.gain
    return comparison.finding != "better", not comparison.has_interval, -gain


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
