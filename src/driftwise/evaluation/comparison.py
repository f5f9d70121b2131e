"""The paired difference between two methods, with an interval whose units are periods and origins."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, stats

from driftwise.data.weights import effective_count
from driftwise.tasks import METRICS, Metric

CONFIDENCE = 0.95
FEWEST_UNITS = 3
_MOST_CARRY_OVER = 0.5
# Scores that differ by rounding alone have no spread either, which would make the difference "certain".
_ROUNDING = 1e-6
# A perfect score has no logarithm.
_TINY, _LARGEST_LOG = 1e-200, 500.0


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
