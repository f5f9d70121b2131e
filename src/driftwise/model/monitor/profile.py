"""The past of every statistic, which is all that a model keeps in order to watch new rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.blurring import ROWS_IN_A_GROUP
from driftwise.data.calendar import CALENDAR_PARTS, repeated_parts
from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.domains import Rows
from driftwise.drift.moments import blocks_of
from driftwise.errors import require
from driftwise.features.schema import Schema
from driftwise.features.transforms import R
from driftwise.model.monitor.statistics import Watched

_MOST_SERIES = 500
_MOST_PAIRS = 4
_LEAST_CORRELATION = 0.15
_MOST_SPANS, _FEWEST_ROWS_A_SPAN = 6, 100
MOST_BLOCKS = 96
_MOST_ROWS, _MOST_IMAGES, _MOST_CELLS = 40_000, 3_000, 3_000_000
_FEWEST_ROWS = 30
ROWS_IN_A_RUN, _MOST_RUNS = 30, 40
_MOST_PEAKS = 60
_STEADY = 0.9

Watch = Callable[[Rows], Watched]


@dataclass(frozen=True)
class CorrelatedColumns:
    """`pairs` (pair, 2) are series of numbers, and `correlation` the weakest that each had at any time.

    A column that lies evenly about zero shows a lost sign in no other way.
    """

    pairs: np.ndarray
    correlation: np.ndarray

    @classmethod
    def of(cls, blocks: list[np.ndarray]) -> Self:
        """From the numbers (row, series) of each block. A link that is fading may turn, and is not kept."""
        scaled = [standardized(block[:, :_MOST_SERIES]) for block in blocks]
        n_spans = min(_MOST_SPANS, len(blocks), sum(map(len, blocks)) // _FEWEST_ROWS_A_SPAN)
        if n_spans < 3 or scaled[0].shape[1] < 2:
            return cls(np.zeros((0, 2), np.int64), np.zeros(0))
        spans = (
            np.concatenate([scaled[at] for at in own]) for own in np.array_split(range(len(blocks)), n_spans)
        )
        links = np.array([z.T @ z / len(z) for z in spans])
        sign = np.sign(links[-1])
        ahead = links[-1] + (links[-1] - links[-3]) / 2
        strength = np.minimum((sign * links).min(axis=0), sign * ahead) * (1 - np.eye(len(sign)))
        best = np.argsort(-strength, axis=1, kind="stable")[:, :_MOST_PAIRS]
        pairs = np.unique(
            np.sort(np.column_stack([np.repeat(range(len(sign)), best.shape[1]), best.ravel()])), axis=0
        )
        pairs = pairs[strength[*pairs.T] > _LEAST_CORRELATION]
        return cls(pairs, (sign * strength)[*pairs.T])

    def turned(self, numbers: np.ndarray, z: float) -> list[tuple[int, int, bool]]:
        """Each series whose links have turned, by `z` standard errors: a other, and whether it alone is to
        blame.
        """
        scaled = standardized(numbers)
        now = (scaled[:, self.pairs[:, 0]] * scaled[:, self.pairs[:, 1]]).mean(axis=0) * np.sign(
            self.correlation
        )
        fall = np.arctanh(abs(self.correlation).clip(max=0.99)) - np.arctanh(now.clip(-0.99, 0.99))
        # Two columns that change slowly go together by chance, as if the rows were fewer (Bartlett).
        slow = ((scaled[1:] * scaled[:-1]).sum(axis=0) / len(scaled)).clip(0, 1)[self.pairs].prod(axis=1)
        n_rows = len(numbers) * (1 - slow) / (1 + slow)
        turned = (now < -abs(self.correlation) / 2) & (fall * np.sqrt((n_rows - 3).clip(0)) > z)
        found = []
        while turned.any():
            against = np.bincount(self.pairs.ravel(), np.repeat(-now, 2))
            suspects = np.unique(self.pairs[turned])
            worst = suspects[against[suspects].argmax()]
            own = turned & (self.pairs == worst).any(axis=1)
            other = int(self.pairs[own][0].sum() - worst)
            sure = bool(against[worst] > against[other] + 1e-9)
            found += [(int(worst), other, sure), *([] if sure else [(other, int(worst), False)])]
            turned &= ~own
        return found


def standardized(numbers: np.ndarray) -> np.ndarray:
    """With empty cells at the mean, and outliers held in."""
    present = ~np.isnan(numbers)
    centred = np.nan_to_num(numbers - np.nansum(numbers, axis=0) / present.sum(axis=0).clip(1))
    held = (centred / (centred.std(axis=0) + 1e-300)).clip(-3, 3)
    return (held - held.mean(axis=0)) / (held.std(axis=0) + 1e-9)


@dataclass(frozen=True, kw_only=True)
class Profile:
    """A block is a period, or a run of periods where they are many or small.

    Attributes:
        usual_deviation: for each series of numbers, the standard deviation within a block.
        time, counts, means: each block's mean time, and (block, statistic) its statistics' number and mean.
        variance, skew: of one row's statistic within a block.
        variability: the standard deviation, beyond chance, of the mean of a few neighbouring rows about their
            block's.
        block_length, tick: the periods in a block, and those from one time to the next.
        novelty: for each series of codes, the largest share of new ones that a horizon has lately brought.
        peaks: the most that each statistic has been in a single period of the newer past.
        calendar: the part of the calendar that each column only repeats, if any does.
    """

    usual_deviation: np.ndarray
    time: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    variance: np.ndarray
    skew: np.ndarray
    variability: np.ndarray
    block_length: float
    tick: float
    novelty: np.ndarray
    correlated: CorrelatedColumns
    peaks: np.ndarray | None = None
    calendar: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shape = (len(self.time), len(self.variance))
        require(self.counts.shape == self.means.shape == shape and 0 < shape[0] <= MOST_BLOCKS, "the profile")
        sizes = np.concatenate(
            [self.variance, self.skew, self.variability, self.novelty, self.counts.ravel()]
        )
        require(self.skew.shape == self.variability.shape == shape[1:] and (sizes >= 0).all(), "the profile")
        require(self.peaks is None or self.peaks.shape == shape[1:], "the profile")
        require(set(self.calendar.values()) <= set(CALENDAR_PARTS), "the profile")
        in_order = (np.diff(self.time) > 0).all() and (abs(self.time) < 3 * MOST_PERIODS).all()
        require(in_order and min(self.block_length, *self.usual_deviation, 1) > 0, "the profile")

    @classmethod
    def of(cls, watch: Watch, rows: Rows, horizon: int) -> Self:
        """`rows` are in time order."""
        sample = even_sample(rows)
        watched, blocks = watch(sample), blocks_in(sample, MOST_BLOCKS)
        recent = blocks[-max(1, len(blocks) // 3) :]
        usual = _usual_deviation([watched.take(block) for block in recent], watched)
        statistics = [watched.take(block).values(usual) for block in blocks]
        counts, means = map(np.array, zip(*map(counts_and_means, statistics), strict=True))
        centred = np.concatenate(
            [one - mean for one, mean in zip(statistics[-len(recent) :], means[-len(recent) :], strict=True)]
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
            variability=0 * variance,
            block_length=float(np.ptp(sample.period) + 1) / len(blocks),
            tick=float(np.median(ticks)) if len(ticks) else 1.0,
            novelty=_novelty(watched.codes, sample.period, horizon),
            correlated=CorrelatedColumns.of([watched.numbers[block] for block in blocks]),
        )
        peaks = _peaks(watched, sample.period, usual)
        return replace(profile, variability=profile._variability(watch, rows), peaks=peaks)

    def knowing_calendar(self, schema: Schema, rows: Rows) -> Self:
        sample = even_sample(rows)
        if sample.days is None:
            return self
        parts = repeated_parts(sample.x, sample.days, [one.columns[0].categorical for one in schema.encoders])
        return replace(
            self, calendar={one.name: part for one, part in zip(schema.encoders, parts, strict=True) if part}
        )

    @cached_property
    def range_seen(self) -> np.ndarray:
        """(2, statistic): the least and the most of the blocks' means; NaN where they move steadily."""
        means = pd.DataFrame(self.means)
        with np.errstate(all="ignore"):
            steady = means.corrwith(pd.Series(self.time)).abs() > _STEADY if len(means) > 2 else False
        return np.where(steady, np.nan, [means.min(), means.max()])

    def extended(self, watch: Watch, rows: Rows) -> Self:
        """With the statistics of newer rows. The oldest blocks make room."""
        rows = even_sample(rows.take(rows.time > self.time[-1]))
        if not len(rows):
            return self
        time, counts, means = list(self.time), list(self.counts), list(self.means)
        watched, block = (
            watch(rows),
            ((rows.period - self.time[-1]) // self.block_length).astype(int),
        )
        for own in (np.flatnonzero(block == number) for number in np.unique(block)):
            if len(own) < ROWS_IN_A_GROUP:  # their mean would give them away
                continue
            count, mean = counts_and_means(watched.take(own).values(self.usual_deviation))
            moment = rows.time[own].mean()
            if moment - time[-1] < self.block_length / 2:  # the rest of the newest block
                before, old = counts.pop(), means.pop()
                share = count / (count + before).clip(1)
                mean = np.where(before > 0, old + share * np.nan_to_num(mean - old), mean)
                moment, count = (
                    np.average([time.pop(), moment], weights=[before.max(initial=1), len(own)]),
                    count + before,
                )
            time.append(moment), counts.append(count), means.append(mean)  # type: ignore[func-returns-value]
        time_, counts_, means_ = (np.array(part[-MOST_BLOCKS:]) for part in (time, counts, means))
        return replace(self, time=time_, counts=counts_, means=means_)

    def _variability(self, watch: Watch, rows: Rows) -> np.ndarray:
        """Neighbouring rows share their hour and their weather, so a short batch strays more than chance."""
        n_runs = min(_MOST_RUNS, len(rows) // (2 * ROWS_IN_A_RUN))
        if n_runs < 2:
            return 0 * self.variance
        starts = np.linspace(len(rows) // 2, len(rows) - ROWS_IN_A_RUN, n_runs).astype(int)
        runs = rows.take((starts[:, None] + np.arange(ROWS_IN_A_RUN)).ravel())
        watched, excess = watch(runs), []
        for run in np.arange(len(runs)).reshape(n_runs, -1):
            count, mean = counts_and_means(watched.take(run).values(self.usual_deviation))
            block = abs(self.time - runs.time[run].mean()).argmin()
            excess.append((mean - self.means[block]) ** 2 - self.variance / count.clip(1))
        return np.sqrt(np.nan_to_num(counts_and_means(np.array(excess))[1]).clip(0))


def even_sample(rows: R) -> R:
    most = min(_MOST_ROWS if rows.images is None else _MOST_IMAGES, _MOST_CELLS // max(1, rows.x.shape[1]))
    return rows if len(rows) <= most else rows.take(np.linspace(0, len(rows) - 1, most).astype(int))


def blocks_in(rows: Rows, at_most: int) -> list[np.ndarray]:
    """The rows of each block of periods, the oldest first. A block of very few joins the one before it."""
    block = blocks_of(rows.period, max(1, min(at_most, len(rows) // _FEWEST_ROWS)))
    large = np.bincount(block) >= _FEWEST_ROWS // 2
    block = (large.cumsum() - 1).clip(0)[block]
    return [np.flatnonzero(block == number) for number in range(block.max() + 1)]


def counts_and_means(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's values other than NaN."""
    counts = (~np.isnan(statistics)).sum(axis=0)
    return counts, np.nansum(statistics, axis=0) / np.where(counts, counts, np.nan)


def _usual_deviation(blocks: list[Watched], whole: Watched) -> np.ndarray:
    """Without the wildest hundredth. A series that is steady within blocks goes by all its values."""
    found = np.zeros(whole.numbers.shape[1])
    for sizes in (abs(np.concatenate([block.deviations() for block in blocks])), abs(whole.deviations())):
        ordered, n_present = np.sort(sizes, axis=0), (~np.isnan(sizes)).sum(axis=0)
        wild = ordered[(0.99 * (n_present - 1)).clip(0).astype(int), np.arange(len(found))]
        squares = np.minimum(sizes, np.where(wild > 0, wild, np.inf)) ** 2
        found = np.where(found > 0, found, np.sqrt(np.nan_to_num(counts_and_means(squares)[1])))
    return np.where(found > 0, found, 1.0)


def _peaks(watched: Watched, period: np.ndarray, usual_deviation: np.ndarray) -> np.ndarray:
    """A column may be constant or empty for a whole period now and then, which a block of several hides."""
    periods, sizes = np.unique(period[period >= period.max() / 3], return_counts=True)
    periods, peaks = periods[sizes >= 2 * ROWS_IN_A_GROUP], np.zeros(len(watched.statistics))
    for one in periods[:: 1 + len(periods) // _MOST_PEAKS]:
        means = counts_and_means(watched.take(period == one).values(usual_deviation))[1]
        peaks = np.fmax(peaks, means)
    return peaks * [statistic.measure in ("blank", "same") for statistic in watched.statistics]


def _novelty(codes: np.ndarray, period: np.ndarray, horizon: int) -> np.ndarray:
    periods, shares = np.unique(period), np.zeros(codes.shape[1])
    for origin in periods[len(periods) // 2 : -1][:: 1 + len(periods) // 12]:
        past, later = period <= origin, (period > origin) & (period <= origin + horizon)
        for at, values in enumerate(codes.T if later.any() else ()):
            new = ~np.isin(values[later], values[past]) & ~np.isnan(values[later])
            shares[at] = max(shares[at], new.mean())
    return shares
