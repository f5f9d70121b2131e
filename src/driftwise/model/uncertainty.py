"""How far a number may lie from its prediction, whichever method made that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.series.phases import CyclePhases
from driftwise.drift.target import TargetModel
from driftwise.drift.target.claims import with_claims
from driftwise.drift.target.detrending import Detrend
from driftwise.drift.target.fitting import fit_target
from driftwise.features.transforms import R
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.model.intervals import Bounds, ErrorScale, Intervals
from driftwise.validation.out_of_time import OutOfTime

_MOST_ROWS = 10_000
_BLOCKS = 40
_FEWEST_TESTED_ROWS = 20
_RANGE_FOR_A_POWER = 0.3
_FEWEST_ROWS_FOR_TREES = 300
# Trees may move a row's usual error this many times from what the smooth model says.
_MOST_CORRECTION = 4.0
_FEWEST_ZEROS, _SHARE_OF_ZEROS = 5, 0.02
_POWER_OF_AN_AMOUNT, _RANGE_OF_AN_AMOUNT, _FALLING = 0.25, 3.0, 0.5
_WIDENINGS, _ROWS_FOR_HALF_TRUST = (0.6, 10.0), 60


@dataclass(frozen=True)
class Spread:
    """The usual size of a row's error on each side of the prediction, as a forecast for its time.

    Attributes:
        power, floor: errors grow as (|prediction| + floor) to this power, also past the predictions seen.
        size: a model of what that leaves of the absolute error, from the columns and the prediction.
        sides: trees that correct it, for errors below and for errors above.
        most: a limit on `size`, which a few wild errors could otherwise send anywhere.
    """

    power: float
    floor: float
    size: TargetModel
    sides: tuple[Pipeline, ...]
    most: float = np.inf

    @classmethod
    def fit(cls, data: Domains, predicted: np.ndarray, cycles: CyclePhases, context: Context) -> Self:
        errors = data.y - predicted
        least = 1e-3 * np.median(abs(errors)) or 1e-3 * abs(errors).mean() or 1e-12
        floor = float(np.quantile(abs(predicted), 0.05) + abs(errors).min() + least)
        logs, power = np.log(abs(predicted) + floor), 0.0
        if data.y.min() >= 0 and np.ptp(logs) > _RANGE_FOR_A_POWER:
            power = float(np.polyfit(logs, np.log(abs(errors) + least), 1)[0].clip(0, 1))
        sizes = _with_prediction(data, predicted).with_numbers((abs(errors) + least) / np.exp(power * logs))
        size = with_claims(fit_target(sizes, "log", list(cycles.lengths), context, particular=False), sizes)
        most = _MOST_CORRECTION * float(sizes.y.max())
        ratios = replace(sizes, y=sizes.y / size.mean(sizes).clip(max=most))
        sides = []
        for own in (errors < 0, errors >= 0):
            side = ratios.take(own) if own.any() else ratios
            enough = len(side) >= _FEWEST_ROWS_FOR_TREES
            trees = RandomTrees(n_trees=None if enough else 1, depth=3, cuts=2, l2=20.0)
            held_out = _alternate(side) & enough
            testing = replace(context, validation=side.take(held_out) or None)
            sides.append(Pipeline("trees", trees, (cycles,)).fitted(side.take(~held_out), testing))
        return cls(power, floor, size, tuple(sides), most)

    def at(self, rows: Rows, predicted: np.ndarray) -> list[np.ndarray]:
        rows = _with_prediction(rows, predicted)
        size = self.size.mean(rows).clip(max=self.most) * (abs(predicted) + self.floor) ** self.power
        return [
            size * side.predict(rows)[:, 0].clip(1 / _MOST_CORRECTION, _MOST_CORRECTION)
            for side in self.sides
        ]


@dataclass(frozen=True)
class Zeros:
    """A hurdle model for a target that is often exactly 0. The spread is then that of its other values.

    Attributes:
        chance: trees that give a row's chance of 0.
        negative: the share of the other values that lie below 0.
        least, most: the range of those, which the mean that is implied for them does not leave by itself.
    """

    chance: Pipeline
    negative: float
    least: float
    most: float

    @classmethod
    def fit(cls, data: Domains, predicted: np.ndarray, cycles: CyclePhases, context: Context) -> Self | None:
        zero = data.y == 0
        if zero.sum() < max(_FEWEST_ZEROS, _SHARE_OF_ZEROS * len(data)) or zero.all():
            return None
        rows = replace(_with_prediction(data, predicted), y=1 * zero, classes=("other", "zero"))
        held_out = _alternate(rows)
        trees = Pipeline(
            "trees", RandomTrees(depth=3, cuts=3, column_share=1.0, learning_rate=0.2), (cycles,)
        )
        tuned = trees.fitted(rows.take(~held_out), replace(context, validation=rows.take(held_out))).tuned()
        least, most = (f"{end:.3g}" for end in np.quantile(data.y[~zero], [0.05, 0.95]))
        return cls(tuned.fitted(rows, context), float(np.mean(data.y[~zero] < 0)), float(least), float(most))

    def apart(self, rows: Rows, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's chance of a value other than 0, and its mean if it has one."""
        other = self.chance.predict(_with_prediction(rows, predicted))[:, 0].clip(1e-6)
        low = self.least if self.negative == 0 else np.minimum(predicted, self.least)
        low = np.where(other > 0.5, np.minimum(predicted, low), low)
        return other, (predicted / other).clip(low, np.maximum(predicted, self.most))

    def levels_among_others(self, levels: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(row, level) twice: where each level falls among the other values; and their sign, or 0."""
        below, zero = (self.negative * other)[:, None], (1 - other)[:, None]
        sign = (levels > below + zero) * 1.0 - (levels < below)
        return ((levels - zero * (sign > 0)) / other[:, None]).clip(1e-9, 1 - 1e-9), sign


@dataclass(frozen=True)
class Uncertainty:
    """`drift` is the model of the target from which the level's forecast error, and the findings, come.

    Attributes:
        widening: by which updates have found that the intervals must be multiplied.
    """

    drift: TargetModel
    spread: Spread
    intervals: Intervals
    bounds: Bounds
    newest: int
    widening: float = 1.0
    zeros: Zeros | None = None

    @classmethod
    def fit(cls, data: Domains, tested: OutOfTime | None, context: Context, bounded: bool = False) -> Self:
        """`tested` is what the method predicted for the newest of `data` before it saw them.

        Unless the user has `bounded` the target, one that behaves as an amount is kept from falling below 0.
        """
        detrend, sample = Detrend(additive=True).fit(data, context), data.sample(_MOST_ROWS).as_table()
        predicted = _cross_fitted(detrend, sample, context.share(0.2))
        zeros = Zeros.fit(sample, predicted, detrend.phases, context.share(0.2))
        rows, predicted = _without_zeros(zeros, sample, predicted)
        spread = Spread.fit(rows, predicted, detrend.phases, context.share(0.25))
        amount = not bounded and _is_amount(data, zeros, spread, predicted)
        bounds, newest = Bounds(0.0 if amount else -np.inf, np.inf), int(data.period.max())
        bounds = bounds if np.ptp(data.y) else Bounds(float(data.y[0]), float(data.y[0]))
        unscaled = cls(
            with_claims(detrend.fitted, data),
            spread,
            Intervals(np.zeros(1), 0.0, 1.0),
            bounds,
            newest,
            zeros=zeros,
        )

        tested = tested and _between_jumps(tested, detrend.fitted.level.jumps[:, 0])
        tested = tested.of_rows(tested.y != 0) if tested and zeros else tested
        if tested is None or len(tested.y) < _FEWEST_TESTED_ROWS:
            ahead = np.zeros(len(rows))
        else:
            assert tested.rows is not None
            rows, predicted = _without_zeros(zeros, tested.rows, bounds.clip(tested.predictions[0, :, 0]))
            ahead = tested.period - tested.origin
        # The level's error is taken as it would be as far from today as those rows were from their origin.
        scale = unscaled._scale(rows, predicted, rows.time - rows.period + unscaled.newest + ahead)
        return replace(
            unscaled, intervals=Intervals.fit(rows.y - predicted, rows.weight, rows.period, ahead, scale)
        )

    def quantiles(self, rows: Rows, predicted: np.ndarray, levels: np.ndarray) -> np.ndarray:
        sign = None
        if self.zeros:
            other, predicted = self.zeros.apart(rows, predicted)
            levels, sign = self.zeros.levels_among_others(levels, other)
        scale = self._scale(rows, predicted, rows.time)
        found = predicted[:, None] + self.widening * self.intervals.offsets(
            levels, rows.period - self.newest, scale
        )
        return self.bounds.clip(found if sign is None else np.where(found * sign > 0, found, 0.0))

    def covering(self, y: np.ndarray) -> Self:
        """Without any bound that these targets have passed."""
        low, high = self.bounds.low, self.bounds.high
        return replace(
            self, bounds=Bounds(low if y.min() >= low else -np.inf, high if y.max() <= high else np.inf)
        )

    def refitted(self, rows: Domains, predicted: np.ndarray) -> Self:
        """Widened or narrowed most of the way to what an updated model's errors on these rows call for."""
        rows, predicted = _without_zeros(self.zeros, rows, predicted)
        if not len(rows):
            return self
        scale, errors = self._scale(rows, predicted, rows.time), rows.y - predicted
        ends = self.intervals.offsets(np.array([0.05, 0.95]), rows.period - self.newest, scale)
        reach = abs(np.where(errors < 0, *ends.T))
        needed = np.quantile(abs(errors) / (reach + 1e-300), 0.9).clip(*_WIDENINGS)
        return replace(self, widening=float(needed ** (0.8 * len(rows) / (len(rows) + _ROWS_FOR_HALF_TRUST))))

    def _scale(self, rows: Rows, predicted: np.ndarray, time: np.ndarray) -> ErrorScale:
        below, above = self.spread.at(rows, predicted)
        multiplies = self.drift.link == "log"
        unit = abs(predicted) + (below + above) / 20 if multiplies else np.ones(len(rows))
        return ErrorScale(below, above, unit * self.drift.error_at(time), unit, multiplies)


def _without_zeros(zeros: Zeros | None, data: Domains, predicted: np.ndarray) -> tuple[Domains, np.ndarray]:
    """The rows that the spread is of, and the mean that each was given as such a row."""
    if zeros is None:
        return data, predicted
    return data.take(data.y != 0), zeros.apart(data, predicted)[1][data.y != 0]


def _is_amount(data: Domains, zeros: Zeros | None, spread: Spread, predicted: np.ndarray) -> bool:
    """Whether the past shows that 0 cannot be passed: values stop at it, or their errors shrink toward it.

    That none has been negative yet shows nothing, least of all for a target that is on its way down.
    """
    if data.y.min() < 0:
        return False
    if zeros:
        return len(np.unique(data.period[data.y == 0])) > 2
    low, high = np.quantile(predicted, [0.02, 0.98])
    falling = data.y[data.period == data.period.max()].mean() < _FALLING * data.y.mean()
    return bool(spread.power > _POWER_OF_AN_AMOUNT and high > _RANGE_OF_AN_AMOUNT * low and not falling)


def _between_jumps(tested: OutOfTime, jumps: np.ndarray) -> OutOfTime:
    """Less the rows that a jump parted from their origin: an interval cannot allow for so rare a thing."""
    in_order = np.sort(jumps)
    return tested.of_rows(
        np.searchsorted(in_order, tested.origin + 1) == np.searchsorted(in_order, tested.period + 1)
    )


def _cross_fitted(detrend: Detrend, data: Domains, context: Context) -> np.ndarray:
    """Each row's prediction by trees that saw the times around it, so that its error is its own."""
    trees = Pipeline("trees", RandomTrees(n_trees=min(40, 1 + len(data) // 90), learning_rate=0.2, cuts=2))
    carried, predicted, odd = detrend.apply(data), np.empty((len(data), 1)), _alternate(data)
    for own in (odd, ~odd):
        others = carried.take(~own) or carried
        predicted[own] = trees.fitted(others, context.share(0.5)).predict(carried.take(own))
    return detrend.restore(predicted, data)[:, 0]


def _alternate(rows: Rows) -> np.ndarray:
    return np.argsort(np.argsort(rows.time, kind="stable")) * min(_BLOCKS, len(rows)) // len(rows) % 2 == 1


def _with_prediction(rows: R, predicted: np.ndarray) -> R:
    return rows.as_table().with_columns(predicted[:, None].clip(-1e30, 1e30), ["the prediction"])
