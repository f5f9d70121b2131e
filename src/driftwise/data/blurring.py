"""Keeps single rows out of a model: values are rounded, and alike rows are averaged."""

import numpy as np

ROWS_IN_A_GROUP = 5


def rounded(values: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
    """To a power of ten that is at most a fiftieth of the `spread`.

    A quantile is otherwise some row's cell.
    """
    sound = np.isfinite(spread) & (spread > 1e-100)
    step = 10.0 ** np.floor(np.log10(np.where(sound, spread, 1.0) / 50))
    steps = np.round(values / step)
    return np.where(sound, np.where(step < 1, steps / np.round(1 / step).clip(1), steps * step), values)


def rounded_columns(x: np.ndarray, of: np.ndarray) -> np.ndarray:
    """`x` (row, column), rounded by the spread of each column `of` many rows. Small whole numbers stay."""
    ordered, n_present = np.sort(of, axis=0).astype(np.float64), (~np.isnan(of)).sum(axis=0)
    least, low, high, most = (
        ordered[(share * (n_present - 1)).clip(0).round().astype(int), np.arange(of.shape[1])]
        for share in (0, 0.1, 0.9, 1)
    )
    return rounded(x.astype(np.float64), np.where(high > low, high - low, most - least)).astype(x.dtype)


def alike_groups(dense: np.ndarray, most: int) -> list[np.ndarray]:
    """Up to `most` groups of rows that are like one another, of `ROWS_IN_A_GROUP` or more each."""
    groups = [np.arange(len(dense))]
    while 2 * len(groups) <= min(most, len(dense) // ROWS_IN_A_GROUP):
        groups = [half for group in groups for half in _halves(dense, group)]
    return groups


def _halves(dense: np.ndarray, group: np.ndarray) -> list[np.ndarray]:
    """Cut across the direction in which the rows differ most, which a few power iterations find."""
    centred = dense[group] - dense[group].mean(axis=0)
    places = np.random.default_rng(0).normal(size=len(group))
    for _ in range(6):
        places = centred @ (places @ centred)
        places /= np.linalg.norm(places) or 1.0
    return np.array_split(group[np.argsort(places, kind="stable")], 2)
