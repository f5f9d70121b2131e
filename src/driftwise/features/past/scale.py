"""Series of very different sizes. A method learns each target as a multiple of its series' usual size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftwise.data.domains import Column, Rows
from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.errors import require
from driftwise.features.cells import Encoded
from driftwise.features.dense import DenseEncoder
from driftwise.features.past.known import Known, Labels
from driftwise.plan.keys import Key, places_among
from driftwise.wording import listed

# A size stays within so many times its series' long-run mean, and a target within so many sizes.
MOST_TIMES_USUAL = 30
_HALF_LIVES, _ROUNDS = 6, 5
# What all series do together is believed half-way from so many rows of a period.
_ROWS_OF_A_LEVEL = 2


@dataclass(frozen=True, eq=False)
class SeriesSizes:
    """The logarithm of the recent mean absolute target of each series.

    Attributes:
        keys: the sorted hashes of the series.
        encoder, coefficients: a linear model of `logs` from the plain columns, for a series that is new.
    """

    key: Key
    keys: np.ndarray
    logs: np.ndarray
    encoder: DenseEncoder | None = None
    coefficients: np.ndarray | None = None

    def __post_init__(self) -> None:
        require(
            self.key.names and 0 < len(self.keys) == len(self.logs) and (abs(self.logs) < 700).all(),
            "the series",
        )
        if self.encoder is not None:
            fits = self.coefficients is not None and self.coefficients.shape == (self.encoder.width + 1,)
            require(fits, "the sizes of new series")

    @classmethod
    def fit(cls, key: Key, known: Known) -> tuple[Self, Encoded] | None:
        """A row with no past at its origin takes what it has by its own period, or else NaN."""
        keys, series = np.unique(key.of(known.table), return_inverse=True)
        half_lives = np.geomspace(known.places.period.max() + 1, max(1, known.horizon / 4), _HALF_LIVES)
        sizes, newest = _RunningSizes(series, half_lives).replayed(known)
        if known.horizon > 1:
            sooner = _RunningSizes(series, half_lives).replayed(replace(known, horizon=1))[0]
            sizes = np.where(np.isnan(sizes), sooner, sizes)
        if np.isnan(sizes).mean() > 0.5:
            return None
        return cls(key, keys, np.log(newest)), Encoded(np.log(sizes).astype(np.float32)[None])

    def with_fallback(self, plain: Rows, logs: np.ndarray) -> Self:
        from sklearn.linear_model import Ridge

        few = np.flatnonzero(~np.isnan(logs))[:: 1 + len(plain) // 20_000]
        encoder = DenseEncoder.fit(plain.take(few), "log")
        # A series' rows are all one piece of evidence.
        fitted = Ridge(len(few) / len(self.keys)).fit(encoder.transform(plain.x[few]), logs[few])
        return replace(self, encoder=encoder, coefficients=np.append(fitted.coef_, fitted.intercept_))

    @property
    def mean(self) -> float:
        return float(np.exp(self.logs).mean())

    @property
    def column(self) -> Column:
        return Column(f"{self.key.names[0]}: usual size", 0, self.key.names[0], "history")

    def describe(self) -> str:
        return f"{listed(self.key.names, 4)} ({len(self.keys):,} series, each at its own size)"

    def encode(self, table: Table, places: Places) -> Encoded:
        """NaN for a series that is new."""
        at = places_among(self.keys, self.key.of(table))
        return Encoded(np.append(self.logs, np.nan)[at].astype(np.float32)[None])

    def guessed(self, plain: np.ndarray) -> np.ndarray:
        """The logarithms of new series, from their plain columns as (row, column)."""
        assert self.encoder is not None and self.coefficients is not None
        logs = self.encoder.transform(plain) @ self.coefficients[:-1] + self.coefficients[-1]
        return logs.clip(self.logs.min(), self.logs.max())

    def updated(self, known: Known, multiple: Callable[[np.ndarray], np.ndarray] = np.ones_like) -> Self:
        """With the series that are new. The others keep the sizes that the learners know them by.

        `multiple` gives what the learners predict for the rows, if these are the logarithms of their sizes.
        """
        of_rows, amount = self.key.of(known.table), np.zeros(len(known.table))
        for labels in known.at_the_end():
            amount[labels.rows] = abs(labels.y)
        old = (at := places_among(self.keys, of_rows)) >= 0
        if old.all():
            return self
        new, series = np.unique(of_rows[~old], return_inverse=True)
        of_each, logs = self.logs[at], np.full(len(new), self.logs.mean())
        for _ in range(_ROUNDS):  # a learner reads the size too
            of_each[~old] = logs[series]
            expected = abs(multiple(of_each)).clip(1 / MOST_TIMES_USUAL)
            # What the learners miss of the other series is no part of a new one's size.
            level = amount[old].sum() / (np.exp(of_each[old]) @ expected[old]) if amount[old].any() else 1.0
            means = np.bincount(series, amount[~old]) / np.bincount(series, level * expected[~old])
            logs = np.log(np.where(means > 0, means, np.exp(self.logs.min())))
        order = np.argsort(keys := np.append(self.keys, new))
        return replace(self, keys=keys[order], logs=np.append(self.logs, logs)[order])


class _RunningSizes:
    """Each series' fading mean at several half-lives, of which the one counts that has erred least so far.

    What all series do together is divided out, and so left for the model of drift to find.
    """

    def __init__(self, series: np.ndarray, half_lives: np.ndarray) -> None:
        self.series, self.fading = series, 0.5 ** (1 / half_lives)[:, None]
        self.sums, self.counts = np.zeros((2, len(half_lives), series.max() + 1))
        self.foreseen = np.full((len(half_lives), len(series)), np.nan, np.float32)
        self.errors, self.level = np.zeros(len(half_lives)), 1.0

    def replayed(self, known: Known) -> tuple[np.ndarray, np.ndarray]:
        """Each row's size as it was known, and each series' newest."""
        found = np.empty(len(self.series))
        # A mean that fades follows the seasons a little, so its phase must be that of the newest one.
        for due, rows in known.replay(in_blocks=True):
            for labels in due:
                self._enter(labels)
            self.foreseen[:, rows] = sizes = self._sizes(self.series[rows])
            found[rows] = sizes[self.errors.argmin()]
        return found, self._sizes(np.arange(self.sums.shape[1]))[self.errors.argmin()]

    def _sizes(self, series: np.ndarray) -> np.ndarray:
        """(half-life, row). A series that has had only zeros is a small one."""
        with np.errstate(invalid="ignore"):
            sizes = self.sums[:, series] / self.counts[:, series]
        sizes = np.maximum(sizes, sizes[0] / MOST_TIMES_USUAL)
        if (idle := sizes[0] == 0).any():
            active = self.sums[0] > 0
            sizes[:, idle] = (
                np.quantile(self.sums[0, active] / self.counts[0, active], 0.05) if active.any() else np.nan
            )
        return sizes

    def _enter(self, labels: Labels) -> None:
        own, amount = self.series[labels.rows], abs(labels.y)
        if (started := self.sums[0, own] > 0).any():
            sizes, amounts = self._sizes(own[started]), amount[started]
            weight = sizes[0] ** -0.5
            shown = amounts.sum() / sizes[self.errors.argmin()].sum()
            self.level += len(weight) / (len(weight) + _ROWS_OF_A_LEVEL) * (shown - self.level)
            self.errors += (
                np.nan_to_num(abs(amounts - self.level * self.foreseen[:, labels.rows[started]])) @ weight
            )
        seen, index = np.unique(own, return_inverse=True)
        # A series starts with its first amount.
        fading = self.fading * (self.sums[0, seen] > 0)
        self.sums[:, seen] = fading * self.sums[:, seen] + np.bincount(index, amount)
        self.counts[:, seen] = fading * self.counts[:, seen] + max(self.level, 1e-9) * np.bincount(index)
