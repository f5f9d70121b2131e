"""Drift that moves no row: a decision rule that trends or cycles, and class shares that change."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from scipy.stats import chi2_contingency

from driftwise.data.domains import Domains, Rows
from driftwise.drift.moments import blocks_of, group_means, varied_inputs
from driftwise.drift.series import Curve, Level, Series
from driftwise.features.dense import DenseEncoder
from driftwise.features.transforms import R, Transform

_MOST_BLOCKS = 512
_MOST_DIRECTIONS = 4
_MOST_LINKS = 2000


@dataclass(frozen=True, kw_only=True)
class RuleTerms(Transform):
    """Columns that let a classifier's weights change: terms of time, alone and times a few directions of x.

    Attributes:
        rates: radians a period of each cycle; with none, the one term is time itself.
    """

    now: float
    span: float
    rates: np.ndarray
    encoder: DenseEncoder
    directions: np.ndarray

    @classmethod
    def of(cls, data: Domains, rates: np.ndarray | None) -> Self | None:
        """With `rates` None, look for cycles, and give None if there are none."""
        encoder = DenseEncoder.fit(data)
        (kept, x), block = varied_inputs(encoder, data), blocks_of(data.period, _MOST_BLOCKS)
        common = np.argsort(-np.bincount(data.y, minlength=data.n_classes))
        labels = (
            data.y[:, None] == common[: max(1, min(data.n_classes - 1, _MOST_LINKS // x.shape[1]))]
        ) * 1.0
        shares, count = group_means(labels, block, data.weight), np.bincount(block).astype(np.float64)
        x, labels = x - group_means(x, block, data.weight)[block], labels - shares[block]
        # How each column goes with each label in each block, and the ways in which that changes most.
        links = np.stack([group_means(x * label[:, None], block, data.weight) for label in labels.T], axis=1)
        changes = (links - np.average(links, axis=0, weights=count)) * np.sqrt(count)[:, None, None]
        axes = np.linalg.svd(changes.reshape(-1, x.shape[1]), full_matrices=False)[2][:_MOST_DIRECTIONS].T
        if rates is None:
            values = np.hstack([(links @ axes).reshape(len(count), -1), shares])
            variance = np.append(np.outer(labels.var(axis=0), (x @ axes).var(axis=0)), labels.var(axis=0))
            time = group_means(data.time[:, None], block, data.weight)[:, 0]
            rates = Curve.fit(Series(time, values, count, variance), cycles=2).rates
            if not len(rates):
                return None
        directions = np.zeros((encoder.width, axes.shape[1]))
        directions[kept] = np.linalg.solve(x.T @ x / len(x) + 0.05 * np.eye(x.shape[1]), axes)
        span = max(float(np.ptp(data.time)), 1.0)
        return cls(now=float(data.time.max()), span=span, rates=rates, encoder=encoder, directions=directions)

    def apply(self, rows: R) -> R:
        angles = np.outer(rows.time - self.now, self.rates)
        trend = (rows.time[:, None] - self.now) / self.span + 0.5
        terms = np.hstack([np.cos(angles), np.sin(angles)]) if len(self.rates) else trend
        factors = np.column_stack([np.ones(len(rows)), self.encoder.transform(rows.x) @ self.directions])
        values = (terms[:, :, None] * factors[:, None]).reshape(len(rows), terms.shape[1] * factors.shape[1])
        return rows.with_columns(values, [f"rule term {number}" for number in range(values.shape[1])])


@dataclass(frozen=True)
class LabelShift(Transform):
    """A forecast of the log class shares, and those of the rows that a classifier learned from."""

    path: Curve | Level
    learned: np.ndarray

    @classmethod
    def of(cls, data: Domains, wandering: bool) -> Self:
        block = blocks_of(data.period, _MOST_BLOCKS)
        counts = _class_counts(data, block)
        overall = (counts.sum(axis=0) + 0.5) / (counts.sum() + 0.5 * data.n_classes)
        smoothed = counts + data.n_classes * overall
        logs = np.log(smoothed / smoothed.sum(axis=1, keepdims=True) / overall)
        time = group_means(data.time[:, None], block, data.weight)[:, 0]
        series = Series(time, logs - (logs @ overall)[:, None], counts.sum(axis=1), 1 / overall - 1)
        path = Level.fit(series, data.period.max() + 1.0) if wandering else Curve.fit(series, cycles=1)
        return cls(path, np.log(overall))

    def at(self, time: np.ndarray) -> np.ndarray:
        return softmax(self.learned + self.path.at(time), axis=1)

    def restore(self, predictions: np.ndarray, rows: Rows) -> np.ndarray:
        """Bayes' rule: swap the shares that the classifier learned for those forecast."""
        return softmax(np.log(np.maximum(predictions, 1e-12)) + self.path.at(rows.time).clip(-8, 8), axis=1)


def shares_vary(data: Domains) -> bool:
    """Whether the class shares differ by more than chance, between periods or between thirds of the past."""
    tables = (_class_counts(data, blocks_of(data.period, blocks)) for blocks in (3, _MOST_BLOCKS))
    return any(chi2_contingency(counts[:, counts.any(axis=0)]).pvalue < 0.002 for counts in tables)


def _class_counts(data: Domains, block: np.ndarray) -> np.ndarray:
    counts = np.zeros((block.max() + 1, data.n_classes))
    np.add.at(counts, (block, data.y), data.weight / data.weight.mean())
    return counts
