"""A table as matrices of bounded width, so that a search costs no more on many categories or classes."""

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.features.dense import DenseEncoder
from driftwise.tasks import task_of

_MOST_INPUTS = 400
_MOST_RESPONSES = 12
_ROWS_AT_ONCE = 2000


def varied_inputs(encoder: DenseEncoder, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Which encoded columns vary most, which leaves out rare categories first, and their values."""
    parts = 1 + len(rows) // _ROWS_AT_ONCE
    kept = np.sort(_most_varied(encoder.transform(rows.x[::parts]), _MOST_INPUTS))
    return kept, np.vstack([encoder.transform(part)[:, kept] for part in np.array_split(rows.x, parts)])


def narrow_inputs(rows: Rows) -> np.ndarray:
    """(row, input), centred."""
    rows = rows.as_table()
    x = varied_inputs(DenseEncoder.fit(rows), rows)[1]
    return x - x.mean(axis=0)


def main_inputs(rows: Rows, count: int) -> np.ndarray:
    """float64 (row, direction): the principal components of the inputs that vary most."""
    x = narrow_inputs(rows)
    x = x[:, _most_varied(x, 2 * count)].astype(np.float64)
    return x @ np.linalg.eigh(x.T @ x)[1][:, -count:]


def narrow_responses(data: Domains) -> np.ndarray:
    """(row, response), centred: the target's columns that vary most, so the commonest classes first."""
    responses = task_of(data).responses(data).astype(np.float32)
    responses = responses[:, _most_varied(responses, _MOST_RESPONSES)]
    return responses - responses.mean(axis=0)


def _most_varied(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-values.var(axis=0), kind="stable")[:count]
