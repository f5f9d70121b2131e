"""Generated tables of awkward shapes, on which a time budget is hard to keep."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd


def table(
    of_numbers: bool,
    rows: int = 20_000,
    numbers: int = 10,
    categorical: int = 0,
    levels: int = 250,
    classes: int = 2,
    periods: int = 24,
    words: int = 0,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Inputs with a `period` column, and a target whose rule turns."""
    rng = np.random.default_rng(0)
    period, x = np.arange(rows) * periods // rows, rng.standard_normal((rows, numbers), np.float32)
    angle, columns = 2 * period / periods, {f"x{at}": values for at, values in enumerate(x.T)}
    score = np.cos(angle) * x[:, 0] + np.sin(angle) * x[:, 1] + 0.5 * rng.normal(size=rows)
    names = np.array([f"v{level}" for level in range(levels)], object)
    for at in range(categorical):
        codes = rng.integers(levels, size=rows)
        columns[f"c{at}"], score = names[codes], score + rng.normal(0, 1 / (at + 1), levels)[codes]
    if words:
        vocabulary = np.array(["".join(word) for word in rng.choice(list("abcdefghijklm"), (20_000, 6))])
        chosen = (rng.random((rows, words)) ** 3 * len(vocabulary)).astype(int)
        columns["note"], score = np.array([*map(" ".join, vocabulary[chosen])]), score + (chosen < 50).sum(1)
    labels = np.argsort(np.argsort(score)) * classes // rows
    return pd.DataFrame(columns | {"period": period}), score if of_numbers else labels


SHAPES: dict[str, Callable[[bool], tuple[pd.DataFrame, np.ndarray]]] = {
    "plain": table,
    "many categories": partial(table, categorical=100),
    "many entities": partial(table, rows=200_000, categorical=5, levels=30_000),
    "many classes": partial(table, categorical=5, classes=300),
    "many columns": partial(table, rows=3000, numbers=3000),
    "many rows": partial(table, rows=3_000_000, numbers=20),
    "many periods": partial(table, periods=5000),
    "text": partial(table, rows=100_000, words=20, classes=10),
}
