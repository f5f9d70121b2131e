"""The paired difference between two methods, with an interval whose units are periods and origins."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, stats

from driftwise.tasks import METRICS

CONFIDENCE = 0.95
FEWEST_UNITS = 3
_MOST_CARRY_OVER = 0.5
# Scores that differ by rounding alone have no spread either, which would make the difference "certain".
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Comparison:
    """`method` minus `baseline`, on the test periods where both have a score.

    `low` and `high` are NaN when there are too few periods or origins for an interval.
    """

    method: str
    baseline: str
    metric: str
    difference: float
    low: float
    high: float
    n_periods: int
    n_origins: int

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
        if self.low > _ROUNDING or self.high < -_ROUNDING:
            return "better" if self.gain > 0 else "worse"
        return "unclear"


def compare(scores: pd.DataFrame, method: str, baseline: str, metric: str, tries: int = 1) -> Comparison:
    """Compare two methods of a `scores` table. The interval holds for `tries` comparisons at once."""
    ours, theirs = (scores[scores["method"] == name] for name in (method, baseline))
    pairs = ours.merge(theirs, on=["origin", "steps_ahead", "period"], suffixes=("", "_baseline"))
    pairs = pairs.assign(difference=pairs[metric] - pairs[f"{metric}_baseline"]).dropna(subset="difference")
    n_periods, n_origins = pairs["period"].nunique(), pairs["origin"].nunique()
    difference = float(np.average(pairs["difference"], weights=pairs["weight"])) if len(pairs) else math.nan
    margin = math.nan
    if min(n_periods, n_origins) >= FEWEST_UNITS:
        # The rows of a period share its luck, and the periods of an origin share one fitted model.
        tail = (1 - CONFIDENCE) / 2 / tries
        margin = max(_margin(pairs, "period", tail), _margin(pairs, "origin", tail))
    return Comparison(
        method, baseline, metric, difference, difference - margin, difference + margin, n_periods, n_origins
    )


def _margin(pairs: pd.DataFrame, unit: str, tail: float) -> float:
    """Half the width of a jackknife t interval over the units."""
    units = pairs.assign(total=pairs["difference"] * pairs["weight"]).groupby(unit, sort=False)
    total, weight = units["total"].sum().to_numpy(), units["weight"].sum().to_numpy()
    without_each = (total.sum() - total) / (weight.sum() - weight)
    deviation = without_each - without_each.mean()
    carry_over = _carry_over(deviation) if unit == "period" else 0.0
    variance = (len(weight) - 1) * deviation.var() * (1 + carry_over) / (1 - carry_over)
    effective_units = max(FEWEST_UNITS, weight.sum() ** 2 / (weight @ weight))
    return float(stats.t.isf(tail, effective_units - 1)) * math.sqrt(variance)


def _carry_over(series: np.ndarray) -> float:
    """How much of one period's luck lasts into the next. A lead that grows steadily is not luck."""
    left = signal.detrend(series)
    bias = 2 / len(series)  # of an autocorrelation about a fitted line
    return float(np.clip(left[1:] @ left[:-1] / max(left @ left, 1e-300) + bias, 0, _MOST_CARRY_OVER))
