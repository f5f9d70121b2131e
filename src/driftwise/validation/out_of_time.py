"""Candidates' predictions of periods that they had not seen, and the blend that these call for."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.blurring import ROWS_IN_A_GROUP
from driftwise.data.domains import Domains, effective_count
from driftwise.tasks.base import Task

_OLDER_FOLD_WEIGHT = 0.5
# Losses that differ by this share count as alike, however many rows show it.
ALIKE = 0.01
# All rows of a fold share its luck with the level, so this much of a mean error says nothing of the next.
_LUCK_OF_THE_LEVEL = 0.6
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

    def of_known_classes(self, data: Domains) -> Self | None:
        """Without rows of a class that `data` lacked at their origin, which no threshold or set can find."""
        if not data.classes:
            return self
        known = pd.Series(data.period).groupby(data.y).min().reindex(self.y).to_numpy() <= self.origin
        return self.of_rows(known) if known.any() else None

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

    def losses(self) -> np.ndarray:
        weight = self._weight_by_age
        return np.array([self.task.loss(self.y, own, weight) for own in self.predictions])

    def best_weights(self) -> np.ndarray:
        return self.task.pooling_weights(self.y, self.predictions, self._weight_by_age)

    def behind(self, leader: int) -> tuple[np.ndarray, np.ndarray]:
        """The log of each candidate's loss over the leader's, and its standard error.

        The rows of a period share its luck, so the error counts periods where that makes it larger.
        """
        power, weight = self.task.metrics[self.task.loss_name].power, self._weight_by_age
        weight, period = weight / weight.sum(), np.unique(self.period, return_inverse=True)[1]
        losses = np.array([self.task.row_losses(self.y, own) for own in self.predictions])
        means, mass = losses @ weight + self.task.negligible_loss**power, np.bincount(period, weight)
        excess = (losses - losses[leader] - (means - means[leader])[:, None]) * weight
        by_period = np.array([np.bincount(period, own) ** 2 for own in excess]) @ (1 / mass)
        variance = np.maximum(by_period / max(effective_count(mass) - 1, 0.5), (excess**2).sum(axis=1))
        return np.log(means / means[leader]) / power, np.sqrt(variance) / power / means

    def weights(self, prior: np.ndarray | float = 1.0, alike: float = ALIKE) -> np.ndarray:
        """A candidate's weight falls by a factor of e for each standard error that it is behind."""
        judged = self._without_luck() if self.task.n_outputs == 1 else self
        gap, error = judged.behind(int(judged.losses().argmin()))
        weights = prior * np.exp(-gap / (error + alike))
        return without_slivers(weights / weights.sum(), _SMALLEST_WEIGHT)

    def _without_luck(self) -> Self:
        fold, errors = np.unique(self.origin, return_inverse=True)[1], self.predictions[:, :, 0] - self.y
        bias = np.array([np.bincount(fold, own * self.weight) for own in errors]) / np.bincount(
            fold, self.weight
        )
        return replace(self, predictions=self.predictions - _LUCK_OF_THE_LEVEL * bias[:, fold, None])

    @property
    def _weight_by_age(self) -> np.ndarray:
        """A fold counts by its age, whatever its number of rows."""
        age = np.unique(-self.origin, return_inverse=True)[1]
        return _OLDER_FOLD_WEIGHT**age * self.weight / np.bincount(age, self.weight)[age]


def without_slivers(weights: np.ndarray, smallest: float) -> np.ndarray:
    """The weights less those too small to be worth a fit, scaled back to a sum of 1."""
    kept = np.where(weights >= min(smallest, weights.max()), weights, 0.0)
    return kept / kept.sum()
