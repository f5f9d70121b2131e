"""One group of new rows beside the forecast for their time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats
from scipy.special import rel_entr

from driftwise.lifecycle.monitoring.outlook import Outlook
from driftwise.lifecycle.monitoring.profile import ROWS_IN_A_RUN, Profile, counts_and_means
from driftwise.lifecycle.monitoring.readings import SHARES, Watched

# However many rows show it, a smaller move is not worth an alert: in usual deviations, logs, or shares.
_LEAST_MOVES = {"centre": 0.5, "spread": 0.4, "blank": 0.15, "same": 0.15, "category": 0.2, "new": 0.2}
_FEWEST_ROWS_FOR_A_SPREAD = 12
_PRIOR_MISSES, _MOST_ERRORS = 5, 7.0


@dataclass(frozen=True)
class Comparison:
    """For each gauge. A reading outside `low` to `high` is no chance, and no drift that was to be expected.

    Attributes:
        growth: for a centre, how many times the recent spread its column is forecast to have.
        z: the standard errors that chance is allowed.
    """

    watched: Watched
    time: float
    counts: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    growth: np.ndarray
    z: float

    @classmethod
    def of(
        cls, watched: Watched, time: np.ndarray, profile: Profile, outlook: Outlook, chance: float
    ) -> Self:
        """`chance` is how often one reading of sound rows may fall outside its range."""
        measures = np.array([gauge.measure for gauge in watched.gauges])
        centre, share = measures == "centre", np.isin(measures, SHARES)
        counts, observed = counts_and_means(watched.readings(profile.usual_deviation))
        expected = outlook.at(np.quantile(time, np.linspace(0.05, 0.95, 10), method="nearest")).mean(axis=0)
        expected = np.where(share, expected.clip(0, 1), expected)
        z = float(stats.norm.isf(chance / 2))
        t = min(_MOST_ERRORS, float(stats.t.isf(chance / 2, outlook.n_misses + _PRIOR_MISSES)))
        covered = min(1.0, (np.ptp(time) + profile.tick) / profile.block_length)
        # Runs of neighbours even out, though more slowly than independent rows would.
        wobble = profile.wobble * np.sqrt(1 - covered) / max(1, len(time) / ROWS_IN_A_RUN) ** 0.25
        drift = np.hypot(t * outlook.error_at(time.max()), z * wobble)
        unit = np.ones(len(measures))
        unit[centre] = profile.usual_deviation
        least = unit * [_LEAST_MOVES[measure] for measure in measures]
        # Where the spread is forecast to have grown, so has the noise of the mean.
        grown, spreads = np.ones(len(unit)), np.flatnonzero(measures == "spread")
        grown[spreads - 1] = np.exp((expected - counts_and_means(profile.means[-3:])[1])[spreads].clip(-3, 3))
        n = counts.clip(1)
        # A mean of few skewed values has a long tail, as the Cornish-Fisher expansion says.
        noise = (
            np.fmax(grown, 1)
            * np.sqrt(profile.variance)
            * (z / np.sqrt(n) + (1 + profile.skew) * (z**2 - 1) / (6 * n))
        )
        margin = np.maximum(np.hypot(drift, noise), least)
        margin[(measures == "spread") & (counts < _FEWEST_ROWS_FOR_A_SPREAD)] = np.inf
        low, high = expected - margin, expected + margin
        for side, ends in ((-1, low), (1, high)):
            widened = share_bound((expected + side * drift)[share], n[share], side * z)
            ends[share] = side * np.maximum(side * widened, side * expected[share] + least[share])
        return cls(
            watched,
            float(time.mean()),
            counts,
            observed,
            expected,
            low,
            high,
            np.nan_to_num(grown, nan=1.0),
            z,
        )

    @property
    def outside(self) -> np.ndarray:
        return (self.observed < self.low) | (self.observed > self.high)


def share_bound(share: np.ndarray, n_rows: np.ndarray | int, z: float) -> np.ndarray:
    """The share of so many rows that is `z` standard errors from this one, by Chernoff's bound."""
    share = np.clip(share, 1e-3, 1 - 1e-3)
    near, far = share, np.full_like(share, 1.001 if z > 0 else -0.001)
    for _ in range(20):
        middle = (near + far) / 2
        held = middle.clip(0, 1)
        beyond = 2 * n_rows * (rel_entr(held, share) + rel_entr(1 - held, 1 - share)) > z**2
        near, far = np.where(beyond, near, middle), np.where(beyond, middle, far)
    return far
