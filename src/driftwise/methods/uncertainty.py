"""How far a number may lie from its prediction, whichever method made that."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.detrending import Detrend
from driftwise.drift.phases import CyclePhases
from driftwise.drift.target_fitting import fit_target
from driftwise.drift.target_model import TargetModel
from driftwise.features.transforms import R
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.quick_trees import QuickTrees
from driftwise.model_selection.intervals import Bounds, ErrorScale, Intervals
from driftwise.model_selection.out_of_time import OutOfTime

_MOST_ROWS = 10_000
_STRETCHES = 40
_FEWEST_TESTED_ROWS = 20
_RANGE_FOR_A_POWER = 0.3
_FEWEST_ROWS_FOR_TREES = 300
# Trees may move a row's usual error this many times from what the smooth model says.
_MOST_CORRECTION = 4.0
_WIDENINGS, _ROWS_FOR_HALF_TRUST = (0.6, 10.0), 60


@dataclass(frozen=True)
class Spread:
    """The usual size of a row's error on each side of the prediction, as a forecast for its time.

    Attributes:
        power, floor: errors grow as (|prediction| + floor) to this power, also past the predictions seen.
        size: a model of what that leaves of the absolute error, from the columns and the prediction.
        sides: trees that correct it, for errors below and for errors above.
    """

    power: float
    floor: float
    size: TargetModel
    sides: tuple[Pipeline, ...]

    @classmethod
    def fit(cls, data: Domains, predicted: np.ndarray, cycles: CyclePhases, context: Context) -> Self:
        errors = data.y - predicted
        least = 1e-3 * np.median(abs(errors)) or 1e-3 * abs(errors).mean() or 1e-12
        floor = float(np.quantile(abs(predicted), 0.05) + abs(errors).min() + least)
        logs, power = np.log(abs(predicted) + floor), 0.0
        if data.y.min() >= 0 and np.ptp(logs) > _RANGE_FOR_A_POWER:
            power = float(np.polyfit(logs, np.log(abs(errors) + least), 1)[0].clip(0, 1))
        sizes = _with_prediction(data, predicted).with_numbers((abs(errors) + least) / np.exp(power * logs))
        size = fit_target(sizes, "log", list(cycles.lengths), context, particular=False)
        ratios = replace(sizes, y=sizes.y / size.mean(sizes))
        sides = []
        for own in (errors < 0, errors >= 0):
            side = ratios.take(own) if own.any() else ratios
            enough = len(side) >= _FEWEST_ROWS_FOR_TREES
            trees = QuickTrees(n_trees=None if enough else 1, depth=3, cut_share=0.5, l2=20.0)
            held_out = _alternate(side) & enough
            testing = replace(context, validation=side.take(held_out) or None)
            sides.append(Pipeline("trees", trees, (cycles,)).fitted(side.take(~held_out), testing))
        return cls(power, floor, size, tuple(sides))

    def at(self, rows: Rows, predicted: np.ndarray) -> list[np.ndarray]:
        rows = _with_prediction(rows, predicted)
        size = self.size.mean(rows) * (abs(predicted) + self.floor) ** self.power
        return [
            size * side.predict(rows)[:, 0].clip(1 / _MOST_CORRECTION, _MOST_CORRECTION)
            for side in self.sides
        ]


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

    @classmethod
    def fit(cls, data: Domains, tested: OutOfTime | None, context: Context) -> Self:
        """`tested` is what the method predicted for the newest of `data` before it saw them."""
        detrend, bounds = Detrend(additive=True).fit(data, context), Bounds.of(data)
        sample = data.sample(_MOST_ROWS).as_table()
        predicted = bounds.clip(_cross_fitted(detrend, sample, context.share(0.2)))
        spread = Spread.fit(sample, predicted, detrend.phases, context.share(0.25))
        unscaled = cls(
            detrend.fitted, spread, Intervals(np.zeros(1), 0.0, 1.0), bounds, int(data.period.max())
        )
        tested = tested and _between_jumps(tested, detrend.fitted.level.jumps[:, 0])
        if tested is None or len(tested.y) < _FEWEST_TESTED_ROWS:
            rows, ahead = sample, np.zeros(len(sample))
        else:
            assert tested.rows is not None
            rows, predicted, ahead = (
                tested.rows,
                bounds.clip(tested.predictions[0, :, 0]),
                tested.period - tested.origin,
            )
        # The level's error is taken as it would be as far from today as those rows were from their origin.
        scale = unscaled._scale(rows, predicted, rows.time - rows.period + unscaled.newest + ahead)
        return replace(
            unscaled, intervals=Intervals.fit(rows.y - predicted, rows.weight, rows.period, ahead, scale)
        )

    def quantiles(self, rows: Rows, predicted: np.ndarray, levels: np.ndarray) -> np.ndarray:
        scale = self._scale(rows, predicted, rows.time)
        offsets = self.intervals.offsets(levels, rows.period - self.newest, scale)
        return self.bounds.clip(predicted[:, None] + self.widening * offsets)

    def covering(self, y: np.ndarray) -> Self:
        """Without any bound that these targets have passed."""
        low, high = self.bounds.low, self.bounds.high
        return replace(
            self, bounds=Bounds(low if y.min() >= low else -np.inf, high if y.max() <= high else np.inf)
        )

    def refitted(self, rows: Domains, predicted: np.ndarray) -> Self:
        """Widened or narrowed most of the way to what an updated model's errors on these rows call for."""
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


def _between_jumps(tested: OutOfTime, jumps: np.ndarray) -> OutOfTime:
    """Less the rows that a jump parted from their origin: an interval cannot allow for so rare a thing."""
    in_order = np.sort(jumps)
    return tested.of_rows(
        np.searchsorted(in_order, tested.origin + 1) == np.searchsorted(in_order, tested.period + 1)
    )


def _cross_fitted(detrend: Detrend, data: Domains, context: Context) -> np.ndarray:
    """Each row's prediction by trees that saw the times around it, so that its error is its own."""
    trees = Pipeline(
        "trees", QuickTrees(n_trees=min(40, 1 + len(data) // 90), learning_rate=0.2, cut_share=0.5)
    )
    carried, predicted, odd = detrend.apply(data), np.empty((len(data), 1)), _alternate(data)
    for own in (odd, ~odd):
        others = carried.take(~own) or carried
        predicted[own] = trees.fitted(others, context.share(0.5)).predict(carried.take(own))
    return detrend.restore(predicted, data)[:, 0]


def _alternate(rows: Rows) -> np.ndarray:
    return np.argsort(np.argsort(rows.time, kind="stable")) * min(_STRETCHES, len(rows)) // len(rows) % 2 == 1


def _with_prediction(rows: R, predicted: np.ndarray) -> R:
    return rows.as_table().with_columns(predicted[:, None].clip(-1e30, 1e30), ["the prediction"])
