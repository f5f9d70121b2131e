"""Candidates' predictions of periods that they had not seen, and the blend that these call for."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.blurring import ROWS_IN_A_GROUP
from driftwise.data.domains import Domains, effective_count
from driftwise.tasks.base import Calibration, Task

_OLDER_FOLD_WEIGHT = 0.5
_LEAST_SHRINKAGE = 0.15
_ROWS_FOR_HALF_TRUST = 300
# Losses that differ by this share count as alike: always, and by the luck of a single period.
_ALIKE, _LUCK_OF_ONE_PERIOD = 0.003, 0.1
_SMALLEST_WEIGHT = 0.04
_MOST_ROWS_KEPT = 5000
_MOST_VALUES_KEPT = 250_000
_BY_ROW = ("y", "weight", "period", "origin")


@dataclass(frozen=True)
class OutOfTime:
    """Rows of one or more folds.

    Attributes:
        predictions: (candidate, row, output).
        origin: the newest period that the candidates had learned from when they predicted each row.
        rows: the rows themselves, which a model file does not keep.
    """

    task: Task
    predictions: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    period: np.ndarray
    origin: np.ndarray
    rows: Domains | None = None

    @classmethod
    def of(cls, task: Task, predictions: np.ndarray, rows: Domains, origin: int) -> Self:
        return cls(task, predictions, rows.y, rows.weight, rows.period, np.full(len(rows), origin), rows)

    def joined(self, other: Self) -> Self:
        rows: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(other, name)) for name in _BY_ROW
        }
        rows["rows"] = self.rows and other.rows and self.rows.joined(other.rows)
        return replace(self, predictions=np.concatenate([self.predictions, other.predictions], 1), **rows)

    def of_candidates(self, chosen: np.ndarray | list[int]) -> Self:
        return replace(self, predictions=self.predictions[chosen])

    def blended(self, weights: np.ndarray) -> Self:
        """With the candidates' weighted mean as the only candidate."""
        return replace(self, predictions=np.tensordot(weights, self.predictions, 1)[None])

    def bounded(self) -> Self:
        """An even sample that is small enough for a model file.

        A rare class keeps more, at less weight each.
        """
        most = min(_MOST_ROWS_KEPT, max(1, _MOST_VALUES_KEPT // self.predictions[:, 0].size))
        if len(self.y) <= most:
            return self
        group = self.y if self.task.n_outputs > 1 else np.zeros(len(self.y), np.int64)
        sizes = np.bincount(group)
        even = np.diff(most * sizes.cumsum() // len(group), prepend=0)
        counts = np.clip(np.maximum(even, most // 5 // len(sizes)), 1, None).clip(max=sizes)
        members = (np.flatnonzero(group == number) for number in range(len(sizes)))
        chosen = [
            own[np.linspace(0, len(own) - 1, count).astype(int)]
            for own, count in zip(members, counts, strict=True)
        ]
        kept = np.sort(np.concatenate(chosen))
        stands_for = (sizes / counts.clip(1))[group[kept]]
        return replace(self.of_rows(kept), weight=self.weight[kept] * stands_for / stands_for.mean())

    def blurred(self) -> Self | None:
        """One candidate's `bounded` record for a model file, in which no label can be traced to its row.

        Each row is replaced by the mean of several that fared alike. None if there are too few for that.
        """
        own = self.bounded()
        [predicted], of_classes = own.predictions, self.task.n_outputs > 1
        label = own.y if of_classes else np.zeros(len(own.y), np.int64)
        right = predicted.argmax(axis=1) == label
        merit = predicted[np.arange(len(label)), label] + right if of_classes else own.y - predicted[:, 0]
        rank = np.unique(own.period, return_inverse=True)[1]
        # Every other period runs backward, so that a group that straddles two is still of like rows.
        order = np.lexsort((merit * (1 - 2 * (rank % 2)), rank, label))
        order = order[np.bincount(label)[label[order]] >= ROWS_IN_A_GROUP]
        if not len(order):
            return None
        own, label = replace(own, rows=None).of_rows(order), label[order]
        place = np.arange(len(label)) - label.searchsorted(label)
        place = np.minimum(place // ROWS_IN_A_GROUP, np.bincount(label)[label] // ROWS_IN_A_GROUP - 1)

        def means(values: np.ndarray) -> np.ndarray:
            return (
                pd.DataFrame(values)
                .groupby([label, place])
                .transform("mean")
                .to_numpy()
                .reshape(values.shape)
            )

        y = own.y if of_classes else means(own.y)
        return replace(own, predictions=means(own.predictions[0])[None], y=y, weight=means(own.weight))

    def of_rows(self, kept: np.ndarray) -> Self:
        rows = {name: getattr(self, name)[kept] for name in _BY_ROW}
        return replace(
            self, predictions=self.predictions[:, kept], rows=self.rows and self.rows.take(kept), **rows
        )

    @property
    def n_periods(self) -> int:
        return len(np.unique(self.period))

    def losses(self) -> np.ndarray:
        weight = self._weight_by_age
        return np.array([self.task.loss(self.y, own, weight) for own in self.predictions])

    def best_weights(self) -> np.ndarray:
        return self.task.pooling_weights(self.y, self.predictions, self._weight_by_age)

    def behind(self, leader: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log of each candidate's loss over the leader's; its standard error; and that of rows alone.

        The rows of a period share its luck, so the first error counts periods.
        """
        power, weight = self.task.metrics[self.task.loss_name].power, self._weight_by_age
        weight, period = weight / weight.sum(), np.unique(self.period, return_inverse=True)[1]
        losses = np.array([self.task.row_losses(self.y, own) for own in self.predictions])
        means = losses @ weight + self.task.negligible_loss**power
        excess = (losses - losses[leader] - (means - means[leader])[:, None]) * weight
        by_period = np.array([np.bincount(period, own) ** 2 for own in excess]) @ (
            1 / np.bincount(period, weight)
        )
        variances = np.array([by_period / max(self._effective_periods - 1, 0.5), (excess**2).sum(axis=1)])
        error, of_rows = np.sqrt([variances.max(axis=0), variances[1]]) / power / means
        return np.log(means / means[leader]) / power, error, of_rows

    def weights(self, prior: np.ndarray | float = 1.0) -> np.ndarray:
        """The best weights, shrunk toward safe ones as far as periods have luck of their own.

        A safe weight falls with the standard errors by which a candidate is behind.
        """
        gap, error, of_rows = self.behind(int(self.losses().argmin()))
        luck = float(np.median(1 - (of_rows[error > 0] / error[error > 0]) ** 2)) if error.any() else 1.0
        luck = max(luck, 1 / self._effective_periods, 1 - self._trust)
        doubt = (
            (1 + (self.task.doubt - 1) * luck) * error
            + _ALIKE
            + _LUCK_OF_ONE_PERIOD / self._effective_periods**2
        )
        safe = prior * np.exp(-gap.clip(0) / doubt)
        shrinkage = np.interp(
            luck,
            (0, 1),
            (_LEAST_SHRINKAGE, self.task.shrinkage + (1 - self.task.shrinkage) * (1 - self._trust)),
        )
        shrunk = (1 - shrinkage) * self.best_weights() + shrinkage * safe / safe.sum()
        return without_slivers(shrunk, _SMALLEST_WEIGHT)

    @property
    def _effective_periods(self) -> float:
        return effective_count(
            np.bincount(np.unique(self.period, return_inverse=True)[1], self._weight_by_age)
        )

    def calibration(self, weights: np.ndarray) -> Calibration | None:
        [blended] = self.blended(weights).predictions
        folds = self.origin == np.unique(self.origin)[:, None]
        return self.task.calibration(
            [(self.y[at], blended[at], self.weight[at]) for at in folds], self._trust
        )

    @property
    def _trust(self) -> float:
        return len(self.y) / (len(self.y) + _ROWS_FOR_HALF_TRUST)

    @property
    def _weight_by_age(self) -> np.ndarray:
        """A fold counts by its age, whatever its number of rows."""
        age = np.unique(-self.origin, return_inverse=True)[1]
        return _OLDER_FOLD_WEIGHT**age * self.weight / np.bincount(age, self.weight)[age]


def without_slivers(weights: np.ndarray, smallest: float) -> np.ndarray:
    """The weights less those too small to be worth a fit, scaled back to a sum of 1."""
    kept = np.where(weights >= min(smallest, weights.max()), weights, 0.0)
    return kept / kept.sum()
