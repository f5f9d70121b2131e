"""Which rows can be learned from or scored: those with a label, a time and some weight."""

from typing import Any

import numpy as np

from driftwise.data.notices import warn_about_rows
from driftwise.data.table import Table
from driftwise.data.time_column import TimeColumn
from driftwise.errors import DriftwiseError

_FEW_ROWS, _MOST_WITHOUT_A_TIME = 10, 0.2


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.asarray(sample_weight, np.float64)
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,) or not np.isfinite(weight).all() or (weight < 0).any():
        raise DriftwiseError(
            f"sample_weight must hold a finite number, 0 or more, for each of {n_rows} rows."
        )
    if n_rows and not weight.any():
        raise DriftwiseError("Every sample weight is zero. Give some rows a positive weight.")
    return weight


def usable_rows(table: Table, times: TimeColumn | None, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The rows that have a label, a time and some weight. The others are counted in a warning."""
    if len(labels) != len(table):
        raise DriftwiseError(
            f"X has {len(table):,} rows and y has {len(labels):,}. Give one label for each row."
        )
    if len(table) == 0:
        raise DriftwiseError("There are no rows to learn from. Check that the data is not just a header.")
    usable = weight > 0
    timed = times.present if times else usable.copy()
    for has, lack, option in ((labels >= 0, "no label", "--target"), (timed, "no time", "--time")):
        if not (usable & has).any():
            raise DriftwiseError(f"Every row has {lack} (the cells are empty or NaN). Check {option}.")
        if option == "--time" and (usable & ~has).sum() > max(_FEW_ROWS, _MOST_WITHOUT_A_TIME * usable.sum()):
            raise DriftwiseError(
                f"{(usable & ~has).sum():,} of the {usable.sum():,} rows have no time, from row "
                f"{table.row_number(int((usable & ~has).argmax()))} on. If a time is written once for the "
                "rows below it, fill it down; otherwise remove those rows, or check --time."
            )
        warn_about(usable & ~has, table, f"Left out {{rows}} with {lack}")
        usable &= has
    return np.flatnonzero(usable)


def warn_about(rows: np.ndarray, table: Table, message: str) -> None:
    if rows.any():
        warn_about_rows(message, int(rows.sum()), f"row {table.row_number(int(rows.argmax()))}")
