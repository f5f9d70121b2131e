"""The rows that one export repeats from another, as against rows that are alike by chance."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from driftwise.data.parsing.cells import is_missing
from driftwise.data.table import Table
from driftwise.data.time_column import date_columns
from driftwise.errors import DriftwiseError

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def repeated_rows(
    table: Table, sizes: Mapping[str, int], time: Collection[str], target: str | None
) -> np.ndarray:
    """A mask of the rows that repeat one of an earlier part. `sizes` are the parts' names and lengths.

    Two parts overlap where, at the times that both hold, far more of their rows agree than chance would give.
    """
    repeats, places = np.zeros(len(table), bool), set(range(len(table.names)))
    times = {table.position(name) for name in time or date_columns(table)[:1]} & places
    part = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    when = _keys(table, times)
    if pd.Series(part).groupby(when).nunique().max() < 2 or not len(table):
        return repeats
    targets = {table.position(target or "")} & places
    inputs, outcome = _keys(table, places - times - targets), _keys(table, targets)
    cells = inputs * _MIXER + outcome
    shuffled = np.random.default_rng(0).permutation(cells)
    for number, name in enumerate(sizes):
        earlier, own = np.flatnonzero((part < number) & ~repeats), np.flatnonzero(part == number)
        earlier, own = earlier[np.isin(when[earlier], when[own])], own[np.isin(when[own], when[earlier])]
        known, rows = (when[at] * _MIXER + cells[at] for at in (earlier, own))
        again, by_chance = _among(rows, known), _among(when[own] * _MIXER + shuffled[own], known)
        fewer = min(len(earlier), len(own))
        # Where a time has many rows and no two are alike, even one that comes again is no accident.
        distinct = len(np.unique(rows)) == len(rows) > 2 * len(np.unique(when[own]))
        apart = distinct and bool(times) and len(np.unique(cells[own])) == len(rows)
        same = fewer > 0 and again.sum() == len(own) == len(earlier) == sizes[name]
        if not (same or (apart and again.any()) or 4 * again.sum() > 3 * fewer + by_chance.sum()):
            continue
        repeats[own[again]] = True
        if targets:
            labelled = ~table.raw(table.find(str(target), "target")).empty
            old, new = earlier[~_among(known, rows) & labelled[earlier]], own[~again & labelled[own]]
            if (revised := _among(*(when[at] * _MIXER + inputs[at] for at in (new, old)))).any():
                row = new[revised.argmax()] - np.searchsorted(part, number) + 1
                raise DriftwiseError(
                    f"{name} repeats rows that came before it, and gives another {target!r} in some, such "
                    f"as its row {row}. Remove the outdated rows, or give the newer table alone."
                )
    return repeats


def _among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which keys have a partner among the `known`, each of which serves once."""
    own = pd.Series(keys)
    return (own.groupby(own).cumcount() < own.map(pd.Series(known).value_counts())).to_numpy()


def _keys(table: Table, places: Collection[int | None]) -> np.ndarray:
    """A hash of each row's cells in these columns. 1.50 is 1.5, and every missing cell is alike."""
    keys = np.zeros(len(table), np.uint64)
    for column in (table.raw(at) for at in places if at is not None):
        numbers, stray = column.numbers.read()
        if len(stray) or np.nanmax(abs(numbers), initial=0) >= 2**53:
            text, index = column.distinct
            hashes = pd.util.hash_array(np.where(is_missing(text), "", text.to_pylist()).astype(object))[
                index
            ]
        else:
            hashes = pd.util.hash_array(np.where(np.isnan(numbers), np.nan, numbers + 0.0))
        keys = keys * _MIXER + hashes
    return keys
