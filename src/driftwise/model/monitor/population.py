"""How the newest rows and their scores are distributed, and the stability index of other rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from driftwise.data.blurring import rounded_columns
from driftwise.data.domains import Domains, Rows
from driftwise.errors import require
from driftwise.features.schema import Schema
from driftwise.model.monitor.profile import blocks_in, even_sample
from driftwise.model.monitor.statistics import Watched
from driftwise.tasks.review import SHARES_FLAGGED

LARGE_SHIFT = 0.25  # as lenders read the index
FEWEST_FOR_CUT_OFFS = 200
# The inner nine part the bins.
_QUANTILES = np.r_[0.01, np.arange(1, 10) / 10, 0.99]
_BINS = 19
_FEWEST_ROWS, _MOST_ROWS = 1000, 6000
_MOST_BLOCKS, _DAYS_KEPT = 13, 380
_CHANCE = 0.002


class Shift(NamedTuple):
    """The index of the scores. `like` is a past time at which they were much as now, if there is one."""

    psi: float
    large: bool
    like: float | None


@dataclass(frozen=True, kw_only=True)
class Population:
    """The rows of the newest horizon, labelled or not. Counts are (..., series, bin).

    Attributes:
        quantiles, score_quantiles: (quantile, series) of the `Watched` numbers, and of the scores.
        past_counts, past_times: those of the scores in each block of the newest year, and in each update.
        cut_offs: (share, output) what the deployed model's highest `SHARES_FLAGGED` of the scores reach.
        ranges: (3, encoder) each encoded column's least and most in all the rows, and 1 if any was empty.
    """

    quantiles: np.ndarray
    counts: np.ndarray
    score_quantiles: np.ndarray
    score_means: np.ndarray
    score_counts: np.ndarray
    past_counts: np.ndarray
    past_times: np.ndarray
    cut_offs: np.ndarray
    ranges: np.ndarray

    def __post_init__(self) -> None:
        shaped = self.past_counts.shape == (len(self.past_times), *self.score_counts.shape)
        shaped &= self.score_counts.shape == (self.score_quantiles.shape[1], _BINS + 1)
        shaped &= len(self.quantiles) == len(self.score_quantiles) == len(_QUANTILES)
        shaped &= self.counts.shape[1:] == (_BINS + 1,) and len(self.cut_offs) == len(SHARES_FLAGGED)
        shaped &= self.score_means.shape == self.score_counts.shape[:1]
        counts = (self.counts, self.score_counts, self.past_counts)
        require(shaped and all((one >= 0).all() for one in counts), "the population")

    @classmethod
    def of(
        cls, schema: Schema, rows: Rows, horizon: int, score: Callable[[Rows], np.ndarray], weighted: bool
    ) -> Self:
        """`rows` are in time order. If they are `weighted`, the cut-offs flag shares of their weight."""
        x = rows.x[:, : len(schema.encoders)]
        ends = rounded_columns(
            np.array([np.fmin.reduce(x), np.fmax.reduce(x)]), even_sample(rows).x[:, : x.shape[1]]
        )
        n_newest = max(_FEWEST_ROWS, int((rows.period > rows.period.max() - horizon).sum()))
        most = _MOST_ROWS if rows.images is None else _MOST_ROWS // 20
        newest = _thinned(rows.take(slice(-n_newest, None)), most)
        year = (
            rows.time >= rows.time.max() * 2 / 3
            if rows.days is None
            else rows.days > rows.days.max() - _DAYS_KEPT
        )
        year = _thinned(rows.take(year), most)
        watched, scores = Watched.of(schema, newest), score(newest)
        quantiles, of_scores = _quantiles(watched.numbers), _quantiles(_told(scores))
        found = cls(
            quantiles=quantiles,
            counts=_counts_of(watched, quantiles),
            score_quantiles=of_scores,
            score_means=_told(scores).mean(axis=0),
            score_counts=(counts := _counts(_told(scores), of_scores)),
            past_counts=counts[None][:0],
            past_times=np.zeros(0),
            cut_offs=np.zeros((len(SHARES_FLAGGED), 0)),
            ranges=np.vstack([ends, np.isnan(x).any(axis=0)]),
        )
        weight = newest.weight if weighted and isinstance(newest, Domains) else np.ones(len(newest))
        return found.with_cut_offs(scores, weight).extended(year, score)

    def extended(self, rows: Rows, score: Callable[[Rows], np.ndarray]) -> Self:
        """With these rows' scores among the past ones."""
        if not len(rows := _thinned(rows, _MOST_ROWS)):
            return self
        scores, blocks = _told(score(rows)), blocks_in(rows, _MOST_BLOCKS)
        counts = [*self.past_counts, *(_counts(scores[own], self.score_quantiles) for own in blocks)]
        times = [*self.past_times, *(rows.time[own].mean() for own in blocks)]
        kept = slice(-2 * _MOST_BLOCKS, None)
        return replace(self, past_counts=np.array(counts[kept]), past_times=np.array(times[kept]))

    def with_cut_offs(self, scores: np.ndarray, weight: np.ndarray) -> Self:
        """Numbers need none, and their predictions may lie near single targets."""
        order, shares = np.argsort(-scores, axis=0), weight.sum() * np.array(SHARES_FLAGGED)
        at = np.array([own[weight[own].cumsum().searchsorted(shares)] for own in order.T]).T
        return replace(self, cut_offs=np.take_along_axis(scores, at, 0) * (scores.shape[1] > 1))

    def of_columns(self, schema: Schema, rows: Rows) -> pd.Series:
        """Each column's index, the largest first. Of a text it is that of its length."""
        watched = Watched.of(schema, even_sample(rows))
        indices, found = _index(self.counts, _counts_of(watched, self.quantiles)), dict[str, float]()
        for one in sorted(watched.statistics, key=lambda one: one.measure != "centre"):
            found.setdefault(one.column, indices[one.series])
        return pd.Series(found, dtype=float, name="psi").sort_values(ascending=False, kind="stable")

    def shift_of(self, scores: np.ndarray) -> Shift:
        """`scores` are in time order. A shift is `large` only if so few, or so alike, rows can show that."""
        told = _told(scores)
        counts = _counts(told, self.score_quantiles)
        ranks = stats.rankdata(told[:, 0]) - (len(told) + 1) / 2
        slow = np.clip(
            ranks[1:] @ ranks[:-1] / (ranks @ ranks + 1e-9), 0, 1
        )  # neighbours count as fewer rows
        n_rows = max(1.0, len(told) * (1 - slow) / (1 + slow))
        chance = stats.chi2.isf(_CHANCE / len(counts), 9) * (1 / n_rows + 1 / self.score_counts[0].sum())
        indices = _index(self.score_counts, counts)
        large = (indices > LARGE_SHIFT) & (_pearson(self.score_counts, counts) > chance)
        from_each = _index(self.past_counts, counts).max(axis=1)
        alike = np.flatnonzero(from_each < max(LARGE_SHIFT, chance))
        like = float(self.past_times[alike[from_each[alike].argmin()]]) if len(alike) else None
        return Shift(float(indices.max()), bool(large.any()), like)


def _thinned(rows: Rows, most: int) -> Rows:
    """At random, since every nth row may be of one hour or one shop."""
    return rows.take(np.sort(np.random.default_rng(0).permutation(len(rows))[:most]))


def _told(scores: np.ndarray) -> np.ndarray:
    return Watched.of_scores(scores).numbers


def _quantiles(numbers: np.ndarray) -> np.ndarray:
    found = pd.DataFrame(numbers).quantile(_QUANTILES, interpolation="nearest").to_numpy(np.float64)
    return rounded_columns(found, numbers)


def _counts(numbers: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """A value that fills a tenth of the rows has a bin of its own, and the last is for empty cells."""
    counts = np.zeros((numbers.shape[1], _BINS + 1), np.int64)
    for own, values, edges in zip(counts, numbers.T, quantiles.T, strict=True):
        inner = edges[1:-1]
        common = np.isin(values, edges[1:][np.diff(edges) == 0])
        bins = inner.searchsorted(values) + np.where(
            common, inner.searchsorted(values, "right"), inner.searchsorted(values)
        )
        own += np.bincount(np.where(np.isnan(values), _BINS, bins), minlength=_BINS + 1)
    return counts


def _counts_of(watched: Watched, quantiles: np.ndarray) -> np.ndarray:
    """In the order by which a `Statistic` counts its series. Rare categories share a bin."""
    codes = np.nan_to_num(watched.codes.clip(0, _BINS - 1), nan=_BINS).astype(np.int64).T[::-1]
    return np.vstack(
        [_counts(watched.numbers, quantiles), *(np.bincount(one, minlength=_BINS + 1) for one in codes)]
    )


def _index(then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Half a row is added to each bin that either has, since an empty one would count without limit."""
    used = then + now > 0
    p, q = ((one + 0.5 * used) / (one + 0.5 * used).sum(axis=-1, keepdims=True) for one in (then, now))
    return ((p - q) * np.log(np.where(used, p, 1) / np.where(used, q, 1))).sum(axis=-1)


def _pearson(then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Near the index, but without the long tail that a nearly empty bin gives that by chance."""
    p, q, pooled = (one / one.sum(axis=-1, keepdims=True) for one in (then, now, then + now))
    return ((p - q) ** 2 / np.where(pooled > 0, pooled, 1)).sum(axis=-1)
