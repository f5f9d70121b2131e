"""A fold as a model of its time would have read it."""

from dataclasses import replace

import numpy as np

from driftwise.data.domains import Domains


def as_known_then(past: Domains, newest: Domains) -> tuple[Domains, Domains]:
    """The fold with its categories numbered by how common they were in `past`, and any later one missing.

    So a fold's past is the very table that a fit at that origin gets, and a backtest learns from it once.
    """
    columns, tables = list(past.columns), {}
    for at, column in enumerate(past.columns):
        if not column.categories:
            continue
        sizes = np.bincount(_codes(past, at), minlength=column.n_categories + 1)[:-1]
        order = sorted(np.flatnonzero(sizes), key=lambda code: (-sizes[code], column.categories[code]))
        if order and order != list(range(column.n_categories)):
            tables[at] = np.full(column.n_categories + 1, np.nan, np.float32)
            tables[at][order] = np.arange(len(order))
            names = tuple(column.categories[code] for code in order)
            columns[at] = replace(column, n_categories=len(order), categories=names)

    def recoded(rows: Domains) -> Domains:
        x = rows.x.copy()
        for at, table in tables.items():
            x[:, at] = table[_codes(rows, at)]
        return replace(rows, x=x, columns=tuple(columns))

    return (recoded(past), recoded(newest)) if tables else (past, newest)


def _codes(rows: Domains, at: int) -> np.ndarray:
    """A missing value gets the code after the last."""
    return np.nan_to_num(rows.x[:, at], nan=rows.columns[at].n_categories).astype(np.int64)
