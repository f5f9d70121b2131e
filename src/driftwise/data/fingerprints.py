"""Hashes by which `update` knows a row again. They depend on its cells alone, and not on the machine."""

import os
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.notices import warn_about_rows
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError

MIXER = np.uint64(0x9E3779B97F4A7C15)


def mixed(parts: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """One hash for each row of these columns, which hold numbers or hashes."""
    hashes = np.full(n_rows, MIXER)
    for part in parts:
        plain = part if part.dtype == np.uint64 else np.nan_to_num(part.astype(np.float64), nan=np.pi) + 0.0
        hashes ^= plain.view(np.uint64)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= MIXER
    return hashes ^ (hashes >> np.uint64(32))


def of_bytes(cells: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(blake2b(cell, digest_size=8).digest() for cell in cells), "<u8")


def of_images(cells: list[Any]) -> np.ndarray:
    """By their content, since a file may be moved, and a name may be used again."""
    return of_bytes(
        Path(cell).read_bytes()
        if isinstance(cell, str | os.PathLike)
        else np.asarray(getattr(cell, "features", cell)).tobytes()
        for cell in cells
    )


def of_ids(table: Table, name: str) -> np.ndarray:
    """17, 017 and 17.0 are one, as a spreadsheet would make them. Letter case counts."""
    column = table.raw(table.find(name, "--id"))
    if column.empty.any():
        raise DriftwiseError(
            f"The --id column {name!r} is empty in row {table.row_number(int(column.empty.argmax()))}. Give "
            "every row its own id."
        )
    text, index = column.distinct
    cells = (
        pd.Series(text.to_pylist(), dtype=object)
        .str.strip()
        .str.replace(r"^0*(\d+)(\.0+)?$", r"\1", regex=True)
    )
    return of_bytes(str(cell).encode(errors="replace") for cell in cells)[index]


def latest_of_each(table: Table, name: str, time: np.ndarray) -> np.ndarray:
    """A mask without the rows whose id comes again further down, as a correction does."""
    ids = pd.Series(of_ids(table, name))
    if (moved := ids.duplicated() & ~pd.DataFrame({"id": ids, "time": time}).duplicated()).any():
        column = table.raw(table.find(name, "--id"))
        raise DriftwiseError(
            f"The --id column {name!r} has {column.cite(int(moved.argmax()))} at more than one time. An id "
            "names one row, and not a customer who comes back. Name another column, or leave --id out."
        )
    if (outdated := ids.duplicated(keep="last").to_numpy()).any():
        warn_about_rows("Left out {rows} whose id comes again further down", int(outdated.sum()))
    return ~outdated
