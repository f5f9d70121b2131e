"""Several files, such as one export a month, as one table."""

import glob
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import as_text, is_missing, is_number
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.table import Table, as_arrow, distinct_names, fold_name
from driftwise.data.time_column import TimeColumn, date_columns
from driftwise.errors import DriftwiseError
from driftwise.io.databases import Database, Location
from driftwise.plan.numbers import marks_shown
from driftwise.wording import listed

_MIXER = np.uint64(0x9E3779B97F4A7C15)
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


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
    keys, dated = np.zeros(len(table), np.uint64), date_columns(table)
    for column in (table.raw(at) for at in places if at is not None):
        numbers, stray = column.numbers.read()
        if len(stray) and column.name in dated:  # one file may add midnight to its dates
            with suppress(DriftwiseError):
                times = TimeColumn.called(table, (column.name,))
                numbers, stray = TimeSpelling.fit(times, True, None, None).read(times), stray[:0]
        if len(stray) or np.nanmax(abs(numbers), initial=0) >= 2**53:
            text, index = column.distinct
            hashes = pd.util.hash_array(np.where(is_missing(text), "", text.to_pylist()).astype(object))[
                index
            ]
        else:
            hashes = pd.util.hash_array(np.where(np.isnan(numbers), np.nan, numbers + 0.0))
        keys = keys * _MIXER + hashes
    return keys


def expanded(given: Paths, query: str | None = None) -> list[Location]:
    """The files and databases that are named, each once. A pattern's come in the order of their numbers."""
    found: dict[object, Location] = {}
    for source in [given] if isinstance(given, str | os.PathLike) else given:
        if database := Database.at(source, query):
            found[database] = database
            continue
        path = os.fspath(source)
        pattern = not os.path.lexists(path) and re.search(r"[*?]|\[.+\]", path)
        matched = sorted(glob.glob(path, recursive=True), key=_in_natural_order) if pattern else [path]
        if not matched:
            raise DriftwiseError(f"No file matches {path}. Check the pattern and the folder.")
        for one in matched:
            found.setdefault(os.path.realpath(one), Database.at(one, query) or Path(one))
    if not found:
        raise DriftwiseError("Name a file to read.")
    if query is not None and not any(isinstance(one, Database) for one in found.values()):
        cause = "is no database" if os.path.exists(first := next(iter(found.values()))) else "does not exist"
        raise DriftwiseError(
            f"{first} {cause}. --query is for a file of SQLite or DuckDB, or a postgresql:// URL."
        )
    return list(found.values())


def stacked(
    tables: Mapping[str, pa.Table], time: Collection[str] = (), target: str | None = None
) -> pa.Table:
    """The rows of files or sheets in turn, under the first one's header, less those that they repeat.

    Columns may differ in order and in case.
    """
    first_name, first = next(iter(tables.items()))
    if len(tables) == 1:
        return first
    names, about = distinct_names(first.column_names), dict(first.schema.metadata or {})
    parts = [_in_order(table, name, names, first_name) for name, table in tables.items()]
    _check_marks(tables)
    filled = [part for part, table in zip(parts, tables.values(), strict=True) if table.num_rows] or parts
    about = {key: value for key, value in about.items() if key not in (b"rows", b"kept")}
    whole = pa.Table.from_arrays([*map(_joined, zip(*filled, strict=True))], list(names), metadata=about)
    sizes = {name: table.num_rows for name, table in tables.items()}
    repeats = repeated_rows(Table.of(whole), sizes, time, target)
    if not repeats.any():
        return whole
    warn_about_rows("The tables overlap, so {rows} that they repeat are counted once", int(repeats.sum()))
    kept = np.flatnonzero(~repeats)
    return whole.take(kept).replace_schema_metadata(about | {b"kept": kept.tobytes()})


def _in_order(table: pa.Table, path: str, names: Sequence[str], first: str) -> list[pa.ChunkedArray]:
    own = Table.of(table)
    places = [own.position(name) for name in names]
    lacking = [repr(name) for name, at in zip(names, places, strict=True) if at is None]
    extra = [repr(name) for at, name in enumerate(own.names) if at not in places]
    if lacking or extra:
        ways = [
            f"{verb} {listed(found)}" for verb, found in (("lacks", lacking), ("also has", extra)) if found
        ]
        raise DriftwiseError(
            f"The columns of {path} are not those of {first}: it {', and '.join(ways)}. Make the headers "
            "agree, or leave such columns out with --drop."
        )
    return [table.column(at) for at in places]


def _check_marks(tables: Mapping[str, pa.Table]) -> None:
    """Once the files are joined, nothing could say which way a number like 1,234 was meant."""
    marks: dict[tuple[str, str], str] = {}
    for path, table in tables.items():
        sample = Table.of(table.slice(0, 2000))
        for name, mark in marks_shown([sample.raw(at) for at in range(len(sample.names))])[0].items():
            marks.setdefault((fold_name(name), mark), path)
            if other := marks.get((fold_name(name), ",."[mark == ","])):
                raise DriftwiseError(
                    f"Column {name!r} has decimal points in one of {other} and {path}, and decimal commas in "
                    "the other. Export them alike."
                )


def _joined(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Types that differ become numbers if they all are, and otherwise text, which any encoder can read."""
    chunks = [chunk for part in parts for chunk in part.chunks]
    filled = [chunk for chunk in chunks if chunk.null_count < len(chunk)] or chunks[:1]
    kinds = {chunk.type for chunk in filled} or {parts[0].type}
    if len(kinds) == 1:
        [kind] = kinds
        return pa.chunked_array(
            [one if one.type == kind else pa.nulls(len(one), kind) for one in chunks], kind
        )
    if any(map(pa.types.is_decimal, kinds)):
        return _joined([pa.chunked_array([as_arrow(part)]) for part in parts])
    if all(map(is_number, filled)):
        kind = pa.int64() if all(map(pa.types.is_integer, kinds)) else pa.float64()
        return pa.chunked_array([chunk.cast(kind, safe=False) for chunk in chunks])
    return pa.chunked_array([_unmistakable(chunk).cast(pa.large_string()) for chunk in chunks])


def _unmistakable(cells: pa.Array) -> pa.Array:
    """As text, in which a number's point cannot pass for a thousands mark."""
    text = as_text(cells)
    return pc.replace_substring_regex(text, r"^(-?\d+\.\d{3})$", r"\10") if is_number(cells) else text


def _in_natural_order(path: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]
