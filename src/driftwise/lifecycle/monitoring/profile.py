"""The past of every reading, which is all that a model keeps in order to watch new rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.domains import Rows
from driftwise.drift.moments import blocks_of
from driftwise.errors import require
from driftwise.features.schema import Schema
from driftwise.lifecycle.monitoring.partners import Partners
from driftwise.lifecycle.monitoring.readings import Watched

MOST_BLOCKS = 96
_MOST_ROWS, _MOST_IMAGES, _MOST_CELLS = 40_000, 3_000, 3_000_000
_FEWEST_ROWS = 30
ROWS_IN_A_RUN, _MOST_RUNS = 30, 40


@dataclass(frozen=True, kw_only=True)
class Profile:
    """A block is a period, or a run of periods where they are many or small.

    Attributes:
        usual_deviation: for each series of numbers, the standard deviation within a block.
        time, counts, means: each block's mean time, and (block, gauge) its readings' number and mean.
        variance, skew: of one row's reading within a block.
        wobble: the standard deviation, beyond chance, of the mean of a few neighbouring rows about their
            block's.
        block_length, tick: the periods in a block, and those from one time to the next.
        novelty: for each series of codes, the largest share of new ones that a horizon has lately brought.
    """

    usual_deviation: np.ndarray
    time: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    variance: np.ndarray
    skew: np.ndarray
    wobble: np.ndarray
    block_length: float
    tick: float
    novelty: np.ndarray
    partners: Partners

    def __post_init__(self) -> None:
        shape = (len(self.time), len(self.variance))
        require(self.counts.shape == self.means.shape == shape and 0 < shape[0] <= MOST_BLOCKS, "the profile")
        sizes = np.concatenate([self.variance, self.skew, self.wobble, self.novelty, self.counts.ravel()])
        require(self.skew.shape == self.wobble.shape == shape[1:] and (sizes >= 0).all(), "the profile")
        in_order = (np.diff(self.time) > 0).all() and (abs(self.time) < 3 * MOST_PERIODS).all()
        require(in_order and min(self.block_length, *self.usual_deviation, 1) > 0, "the profile")

    @classmethod
    def of(cls, schema: Schema, rows: Rows, horizon: int) -> Self:
        """`rows` are in time order."""
        sample = even_sample(rows)
        watched, blocks = Watched.of(schema, sample), blocks_in(sample, MOST_BLOCKS)
        recent = blocks[-max(1, len(blocks) // 3) :]
        usual = _usual_deviation([watched.take(block) for block in recent], watched)
        readings = [watched.take(block).readings(usual) for block in blocks]
        counts, means = map(np.array, zip(*map(counts_and_means, readings), strict=True))
        centred = np.concatenate(
            [one - mean for one, mean in zip(readings[-len(recent) :], means[-len(recent) :], strict=True)]
        )
        variance, third = (np.nan_to_num(counts_and_means(centred**power)[1]) for power in (2, 3))
        time, ticks = (
            np.array([sample.time[block].mean() for block in blocks]),
            np.diff(np.unique(sample.time)),
        )
        profile = cls(
            usual_deviation=usual,
            time=time,
            counts=counts,
            means=means,
            variance=variance,
            skew=np.nan_to_num(abs(third) / (variance**1.5 + 1e-300)),
            wobble=0 * variance,
            block_length=float(np.ptp(sample.period) + 1) / len(blocks),
            tick=float(np.median(ticks)) if len(ticks) else 1.0,
            novelty=_novelty(watched.codes, sample.period, horizon),
            partners=Partners.of([watched.numbers[block] for block in blocks]),
        )
        return replace(profile, wobble=profile._wobble(schema, rows))

    def extended(self, schema: Schema, rows: Rows) -> Self:
        """With the readings of newer rows. The oldest blocks make room."""
        rows = even_sample(rows.take(rows.time > self.time[-1]))
        time, counts, means = list(self.time), list(self.counts), list(self.means)
        watched, block = (
            Watched.of(schema, rows),
            ((rows.period - self.time[-1]) // self.block_length).astype(int),
        )
        for own in (np.flatnonzero(block == number) for number in np.unique(block)):
            count, mean = counts_and_means(watched.take(own).readings(self.usual_deviation))
            moment = rows.time[own].mean()
            if moment - time[-1] < self.block_length / 2:  # the rest of the newest block
                before, old = counts.pop(), means.pop()
                share = count / (count + before).clip(1)
                mean = np.where(before > 0, old + share * np.nan_to_num(mean - old), mean)
                moment, count = (
                    np.average([time.pop(), moment], weights=[before.max(), len(own)]),
                    count + before,
                )
            time.append(moment), counts.append(count), means.append(mean)  # type: ignore[func-returns-value]
        time_, counts_, means_ = (np.array(part[-MOST_BLOCKS:]) for part in (time, counts, means))
        return replace(self, time=time_, counts=counts_, means=means_)

    def _wobble(self, schema: Schema, rows: Rows) -> np.ndarray:
        """Neighbouring rows share their hour and their weather, so a short batch strays more than chance."""
        n_runs = min(_MOST_RUNS, len(rows) // (2 * ROWS_IN_A_RUN))
        if n_runs < 2:
            return 0 * self.variance
        starts = np.linspace(len(rows) // 2, len(rows) - ROWS_IN_A_RUN, n_runs).astype(int)
        runs = rows.take((starts[:, None] + np.arange(ROWS_IN_A_RUN)).ravel())
        watched, excess = Watched.of(schema, runs), []
        for run in np.arange(len(runs)).reshape(n_runs, -1):
            count, mean = counts_and_means(watched.take(run).readings(self.usual_deviation))
            block = abs(self.time - runs.time[run].mean()).argmin()
            excess.append((mean - self.means[block]) ** 2 - self.variance / count.clip(1))
        return np.sqrt(np.nan_to_num(counts_and_means(np.array(excess))[1]).clip(0))


def even_sample(rows: Rows) -> Rows:
    most = min(_MOST_ROWS if rows.images is None else _MOST_IMAGES, _MOST_CELLS // max(1, rows.x.shape[1]))
    return rows if len(rows) <= most else rows.take(np.linspace(0, len(rows) - 1, most).astype(int))


def blocks_in(rows: Rows, at_most: int) -> list[np.ndarray]:
    """The rows of each block of periods, the oldest first. A block of very few joins the one before it."""
    block = blocks_of(rows.period, max(1, min(at_most, len(rows) // _FEWEST_ROWS)))
    large = np.bincount(block) >= _FEWEST_ROWS // 2
    block = (large.cumsum() - 1).clip(0)[block]
    return [np.flatnonzero(block == number) for number in range(block.max() + 1)]


def counts_and_means(readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's values other than NaN."""
    counts = (~np.isnan(readings)).sum(axis=0)
    return counts, np.nansum(readings, axis=0) / np.where(counts, counts, np.nan)


def _usual_deviation(blocks: list[Watched], whole: Watched) -> np.ndarray:
    """Without the wildest hundredth. A series that is steady within blocks goes by all its values."""
    found = np.zeros(whole.numbers.shape[1])
    for sizes in (abs(np.concatenate([block.deviations() for block in blocks])), abs(whole.deviations())):
        ordered, n_present = np.sort(sizes, axis=0), (~np.isnan(sizes)).sum(axis=0)
        wild = ordered[(0.99 * (n_present - 1)).clip(0).astype(int), np.arange(len(found))]
        squares = np.minimum(sizes, np.where(wild > 0, wild, np.inf)) ** 2
        found = np.where(found > 0, found, np.sqrt(np.nan_to_num(counts_and_means(squares)[1])))
    return np.where(found > 0, found, 1.0)


def _novelty(codes: np.ndarray, period: np.ndarray, horizon: int) -> np.ndarray:
    periods, shares = np.unique(period), np.zeros(codes.shape[1])
    for origin in periods[len(periods) // 2 : -1][:: 1 + len(periods) // 12]:
        past, later = period <= origin, (period > origin) & (period <= origin + horizon)
        for at, values in enumerate(codes.T if later.any() else ()):
            new = ~np.isin(values[later], values[past]) & ~np.isnan(values[later])
            shares[at] = max(shares[at], new.mean())
    return shares
