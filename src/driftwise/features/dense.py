"""Tables as complete numeric matrices, for networks and linear models."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from driftwise.data.blurring import rounded
from driftwise.data.domains import Rows

Scaling = Literal["robust", "log", "standard", "none"]
"""`log` is `robust` after a logarithm of each column that this makes less skewed."""

_ROWS_FOR_STATISTICS, _ROWS_FOR_SHARES = 50_000, 1000
_MOST_INDICATORS, _MOST_INDICATORS_IN_ALL = 48, 600
# Robust scaling is nearly linear within this many spreads of the median, and logarithmic beyond.
_LINEAR_RANGE = 3.0
_LARGEST_VALUE = 1e6
_SKEWED = 0.5


@dataclass(frozen=True)
class DenseEncoder:
    """Scales numbers, fills and flags missing ones, and gives common categories an indicator each."""

    scaling: Scaling
    numeric: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    flagged: np.ndarray
    indicator_column: np.ndarray
    indicator_code: np.ndarray
    knee: np.ndarray | None = None

    @classmethod
    def fit(cls, rows: Rows, scaling: Scaling = "robust", most_indicators: int = _MOST_INDICATORS) -> Self:
        x = rows.x[:: max(1, len(rows) // _ROWS_FOR_STATISTICS)].astype(np.float64)
        numeric = np.flatnonzero([not column.categorical for column in rows.columns])
        knee = np.array([_knee(x[:, at]) for at in numeric]) if scaling == "log" else None
        located = np.array([_locate(values, scaling) for values in _logs(x[:, numeric], knee).T]).reshape(
            -1, 2
        )
        indicators = np.array(
            [
                (at, code)
                for at, column in enumerate(rows.columns)
                for code in range(min(column.n_categories, most_indicators))
            ],
            np.int64,
        ).reshape(-1, 2)
        if len(indicators) > _MOST_INDICATORS_IN_ALL >= 2 * most_indicators:
            few = x[:: 1 + len(x) // _ROWS_FOR_SHARES]
            counts = (few[:, indicators[:, 0]] == indicators[:, 1]).sum(axis=0)
            indicators = indicators[np.sort(np.argsort(-counts, kind="stable")[:_MOST_INDICATORS_IN_ALL])]
        missing = np.isnan(x)
        flagged = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        return cls(
            scaling, numeric, located[:, 0], located[:, 1], flagged, indicators[:, 0], indicators[:, 1], knee
        )

    @property
    def width(self) -> int:
        """Columns of the result: the numbers first, then flags, then indicators. At least one."""
        return max(1, len(self.numeric) + len(self.flagged) + len(self.indicator_column))

    def numbers(self, x: np.ndarray) -> np.ndarray:
        """The numeric columns, scaled, with nothing missing."""
        numbers = _logs(x[:, self.numeric].astype(np.float64), self.knee)
        if self.scaling == "none":
            numbers = np.where(np.isnan(numbers), self.centre, numbers)
        else:
            numbers = (numbers - self.centre) / self.spread
            numbers[np.isnan(numbers)] = 0
        if self.scaling in ("robust", "log"):
            numbers = _LINEAR_RANGE * np.arcsinh(numbers / _LINEAR_RANGE)
        return numbers.clip(-_LARGEST_VALUE, _LARGEST_VALUE)

    def transform(self, x: np.ndarray) -> np.ndarray:
        """float32 (row, `width`), with nothing missing."""
        parts = [
            self.numbers(x),
            np.isnan(x[:, self.flagged]),
            x[:, self.indicator_column] == self.indicator_code.astype(np.float32),
        ]
        dense = np.concatenate(parts, axis=1, dtype=np.float32)
        return np.ascontiguousarray(dense) if dense.shape[1] else np.zeros((len(x), 1), np.float32)

    def restore_numbers(self, dense: np.ndarray) -> np.ndarray:
        """The numeric columns of an encoded matrix, back in their own units."""
        numbers = dense[..., : len(self.numeric)].astype(np.float64)
        if self.scaling in ("robust", "log"):
            numbers = _LINEAR_RANGE * np.sinh(numbers / _LINEAR_RANGE)
        if self.scaling != "none":
            numbers = numbers * np.nan_to_num(self.spread, posinf=0) + self.centre
        if self.knee is not None:
            numbers[..., self.knee > 0] = np.sinh(numbers[..., self.knee > 0]) * self.knee[self.knee > 0]
        return numbers


def _knee(values: np.ndarray) -> float:
    """Below this size a skewed column stays linear, so zeros and stray signs are safe. 0 means no log."""
    values = values[~np.isnan(values)][:: 1 + len(values) // 5000]
    if len(np.unique(values)) < 3:
        return 0.0
    knee = float(f"{0.1 * np.median(abs(values[values != 0])):.2g}")
    before, after = _skewness(values), _skewness(np.arcsinh(values / knee))
    one_sided = np.quantile(values, [0.05, 0.95]).prod() >= 0
    return knee if one_sided and before > max(after, _SKEWED) else 0.0


def _skewness(values: np.ndarray) -> float:
    standard = (values - values.mean()) / values.std()
    return abs(float(standard**2 @ standard)) / len(values)  # a cube would take fifty times as long


def _logs(numbers: np.ndarray, knee: np.ndarray | None) -> np.ndarray:
    if knee is not None and (skewed := knee > 0).any():
        numbers[:, skewed] = np.arcsinh(numbers[:, skewed] / knee[skewed])
    return numbers


def _locate(values: np.ndarray, scaling: Scaling) -> tuple[float, float]:
    """A column's centre and spread."""
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return 0.0, np.inf  # a column that was never seen says nothing later either
    if scaling not in ("robust", "log"):
        return values.mean(), values.std() or np.inf
    low, middle, high = np.percentile(values, [10, 50, 90])
    return float(rounded(middle, high - low)), (
        high - low
    ) / 2.563 or values.std() or np.inf  # 2.563 deviations, for a normal column
