"""Columns as small whole numbers, which is all that a tree needs of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from driftwise.data.domains import Domains
from driftwise.errors import require
from driftwise.tasks import task_of

MOST_BINS = 64  # a set of them is one word
_BINS_OF_A_NUMBER, _BINS_OF_A_STATISTIC = 48, 24
_ROWS_FOR_EDGES = 20_000
_MOST_STATISTICS = 3
_PRIOR_ROWS = 3.0
_FEWEST_CODES, _MOST_CODES, _ROWS_A_CODE = 10, 1000, 10
_JAGGED = 1.5  # three times the median of noise


@dataclass(frozen=True)
class Binning:
    """Each feature is a step function of one column. A missing value has a step of its own, the last.

    Attributes:
        n_edges: how many of `edges` are each feature's. It has two more `bins` than that.
    """

    n_columns: int
    column: np.ndarray
    n_edges: np.ndarray
    edges: np.ndarray
    bins: np.ndarray

    def __post_init__(self) -> None:
        counts = self.n_edges
        sizes = len(counts), counts.sum(), counts.sum() + 2 * len(counts)
        require(sizes == (len(self.column), len(self.edges), len(self.bins)), "the trees' bins")
        require((counts >= 0).all() and np.isin(self.column, range(self.n_columns)).all(), "the trees' bins")
        require(np.isin(self.bins, range(MOST_BINS)).all(), "the trees' bins")

    @classmethod
    def fit(cls, data: Domains, seed: int, only_statistics: bool = False) -> tuple[Self, np.ndarray]:
        """The binning, and the bins (feature, row) to learn from.

        Categories, and numbers that act as codes, also give ordered target statistics (Prokhorenkova et al.,
        2018): a training row is binned by the targets of the rows before it in a random order, never its own.
        """
        rng, weight = np.random.default_rng(seed), data.weight / data.weight.mean()
        responses, features = _informative_responses(data) * weight, []
        for at, (column, values) in enumerate(zip(data.columns, np.ascontiguousarray(data.x.T), strict=True)):
            present = values[~np.isnan(values)]
            sample = np.sort(present[:: 1 + len(present) // _ROWS_FOR_EDGES])
            if column.n_categories > 2:
                between = np.arange(column.n_categories - 1, dtype=np.float32) + 0.5
                features += _of_codes(at, between, values, responses, weight, rng)
            elif len(sample):
                features += [] if only_statistics else [_of_numbers(at, sample, values)]
                if (
                    column.role == "value"
                    and not column.direction
                    and (edges := _between_codes(sample, values, responses[0], weight)) is not None
                ):
                    features += _of_codes(at, edges, values, responses, weight, rng)
        features = [one for one in features if np.ptp(one.binned) and (one.statistic or not only_statistics)]
        binning = cls(
            n_columns=len(data.columns),
            column=np.array([one.column for one in features], np.int64),
            n_edges=np.array([len(one.edges) for one in features], np.int64),
            edges=np.concatenate([np.zeros(0, np.float32), *(one.edges for one in features)]),
            bins=np.concatenate([np.zeros(0, np.uint8), *(one.bins for one in features)]),
        )
        binned = np.array([one.binned for one in features], np.uint8).reshape(len(features), len(data))
        return binning, binned

    def apply(self, x: np.ndarray, features: np.ndarray | None = None) -> np.ndarray:
        """uint8 (feature, row), of all features or the chosen ones."""
        require(x.shape[1] == self.n_columns, "the trees' columns")
        chosen = range(len(self.column)) if features is None else features.tolist()
        binned = np.empty((len(chosen), len(x)), np.uint8)
        for row, feature in zip(binned, chosen, strict=True):
            column, ends, bins = self._features[feature]
            bins.take(ends.searchsorted(x[:, column]), out=row)
        return binned

    @cached_property
    def _features(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        ends = [_with_end(edges) for edges in np.split(self.edges, self.n_edges.cumsum()[:-1])]
        bins = np.split(self.bins.astype(np.uint8), (self.n_edges + 2).cumsum()[:-1])
        return list(zip(self.column.tolist(), ends, bins, strict=False))


def _with_end(edges: np.ndarray) -> np.ndarray:
    """NaN sorts after infinity, so it gets the place after that of every number."""
    return np.append(edges, np.float32(np.inf))


class _Feature(NamedTuple):
    column: int
    edges: np.ndarray
    bins: np.ndarray
    binned: np.ndarray
    statistic: bool = False


def _of_numbers(column: int, sample: np.ndarray, values: np.ndarray) -> _Feature:
    """Missing values get the lowest bin or, if training has none, that of the median."""
    edges = _edges(sample, _BINS_OF_A_NUMBER)
    bins = np.arange(1, len(edges) + 3, dtype=np.uint8)
    bins[-1] = 0 if np.isnan(values).any() else bins[edges.searchsorted(sample[len(sample) // 2])]
    return _Feature(column, edges, bins, bins.take(_with_end(edges).searchsorted(values)))


def _of_codes(
    column: int,
    between: np.ndarray,
    values: np.ndarray,
    responses: np.ndarray,
    weight: np.ndarray,
    rng: np.random.Generator,
) -> list[_Feature]:
    """A bin for each of the commonest codes and one for the rest, and then the target statistics."""
    code, n_codes = _with_end(between).searchsorted(values).astype(np.int16), len(between) + 2
    sizes = np.bincount(code, minlength=n_codes)
    n_bins = min(MOST_BINS, int(np.count_nonzero(sizes)))
    rank = np.argsort(np.argsort(-sizes, kind="stable")).clip(max=n_bins - 1)
    features = [_Feature(column, between, rank.astype(np.uint8), rank.take(code))]
    for final, earlier in _statistics(code, n_codes, responses, weight, rng):
        cuts = _edges(np.sort(final[code[:: 1 + len(code) // _ROWS_FOR_EDGES]]), _BINS_OF_A_STATISTIC)
        features.append(
            _Feature(
                column, between, cuts.searchsorted(final).astype(np.uint8), cuts.searchsorted(earlier), True
            )
        )
    return features


def _between_codes(
    sample: np.ndarray, values: np.ndarray, response: np.ndarray, weight: np.ndarray
) -> np.ndarray | None:
    """Edges between a number's values, if its effect jumps from each to the next, as a postcode's does."""
    n_values = np.count_nonzero(np.diff(sample)) + 1
    if not _FEWEST_CODES <= n_values <= min(_MOST_CODES, len(sample) // _ROWS_A_CODE) or (sample % 1).any():
        return None
    between = _edges(sample, _MOST_CODES)
    code = _with_end(between).searchsorted(values)
    mass, total, squares = (np.bincount(code, each)[:n_values] for each in (weight, response, response**2))
    common = mass >= _ROWS_A_CODE
    means, noise = (
        total[common] / mass[common],
        (squares / mass + squares.sum() / mass.sum())[common] / mass[common] / 2,
    )
    bends = (
        np.diff(means, 2) ** 2 / (np.convolve(noise, [1, 4, 1], "valid") + 1e-12)
        if common.sum() >= _FEWEST_CODES
        else 0
    )
    return between if np.median(bends) > _JAGGED else None


def _edges(ordered: np.ndarray, n_bins: int) -> np.ndarray:
    """Midway between distinct values, at about equal shares of the rows."""
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    below = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        cuts = ordered[np.arange(1, n_bins) * len(ordered) // n_bins]
        below = np.unique(distinct.searchsorted(cuts).clip(max=len(distinct) - 2))
    middle = distinct[below] / 2 + distinct[below + 1] / 2
    return np.where(middle < distinct[below + 1], middle, distinct[below]).astype(np.float32)


def _informative_responses(data: Domains) -> np.ndarray:
    """(response, row), centred. Of two classes one says all."""
    task = task_of(data)
    responses = task.responses(data).T[task.free_outputs]
    responses = responses[np.argsort(-responses.var(axis=1), kind="stable")[:_MOST_STATISTICS]]
    return responses - np.average(responses, axis=1, weights=data.weight)[:, None]


def _statistics(
    code: np.ndarray, n_codes: int, responses: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each response, its shrunk mean for each code, and for each row that of its code's earlier rows."""
    shuffled = rng.permutation(len(code))
    order = shuffled[np.argsort(code[shuffled], kind="stable")]
    sizes = np.bincount(code, minlength=n_codes)
    first = np.repeat(sizes.cumsum() - sizes, sizes)

    def sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        running, earlier = values[order].cumsum() - values[order], np.empty(len(code))
        earlier[order] = running - running[first]
        return np.bincount(code, values, n_codes), earlier

    mass, earlier_mass = sums(weight)
    return [
        (total / (mass + _PRIOR_ROWS), earlier / (earlier_mass + _PRIOR_ROWS))
        for total, earlier in map(sums, responses)
    ]
