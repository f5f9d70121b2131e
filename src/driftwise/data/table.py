"""One view of pandas frames, polars frames, Arrow tables and arrays, read a column at a time."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.capacity import MOST_COLUMNS
from driftwise.data.parsing.cells import (
    MOST_STRAY_TEXT,
    as_mask,
    as_text,
    distinct,
    is_missing,
    is_text,
    matches,
)
from driftwise.data.parsing.codes import without_codes
from driftwise.data.parsing.numbers import DURATION, Numbers, days_in, read_durations
from driftwise.errors import DriftwiseError, suggest
from driftwise.wording import shown

_FEW_LETTERS = 8
_LONGEST_SECONDS = 9e12  # in 64 bits of microseconds

Columns = str | int | Sequence[str | int] | None

PERIODS, INTERVALS = "pandas.period", "pandas.interval"
_NAMES_A_TIME = re.compile(
    r"(?i)(?:[a-z]{1,9}[ _-]?|q\d[ -]|\d\d?[-/.](?:\d\d?[-/.])?)?"
    r"(?:19|20)\d\d(?:[-/. ]?[mqw]?\d\d?){0,2}(?: [\[(0].*)?"
    r"|\d\d?/\d\d?/\d\d|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}(?:[ -]\d\d)?"
)


@dataclass(frozen=True)
class Table:
    """Named columns. Choosing rows copies nothing until a column is asked for.

    Attributes:
        rows: the chosen rows of `sources`, or None for all.
        named: False when the names are made up, as for an array.
        rows_before: the rows of the file that came before these, for messages.
        separator: what parted the cells, if they come from a text file.
        index: that of a pandas frame, for all the rows of `sources`.
        integer_names: the names that were integers, which a user may mean by an integer.
        missing: the codes that are read as empty cells.
        keys: the columns that name rows or entities, where a code such as 9999 is a name like any other.
    """

    names: tuple[str, ...]
    sources: tuple[Any, ...]
    length: int
    rows: np.ndarray | None = None
    named: bool = True
    rows_before: int = 0
    separator: str | None = None
    index: pd.Index | None = None
    integer_names: frozenset[int] = frozenset()
    missing: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, X: Any) -> "Table":
        if isinstance(X, Table):
            return X
        if isinstance(X, pa.Table | pa.RecordBatch):
            separator = (X.schema.metadata or {}).get(b"separator", b"").decode() or None
            return cls(distinct_names(X.column_names), tuple(X.columns), X.num_rows, separator=separator)
        if isinstance(X, pd.DataFrame):
            return cls(
                distinct_names(X.columns),
                tuple(cells for _, cells in X.items()),
                len(X),
                separator=X.attrs.get("separator"),
                index=X.index,
                integer_names=frozenset(int(name) for name in X.columns if isinstance(name, Integral)),
            )
        if (isinstance(X, Mapping) and not hasattr(X, "toarray")) or (
            isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)
        ):
            return cls._of_columns(_as_columns(X))
        if nw.dependencies.is_into_dataframe(X):
            frame = nw.from_native(X, eager_only=True)
            return cls(distinct_names(frame.columns), tuple(map(nw.to_native, frame.iter_columns())), len(X))
        refuse_lazy(X, "X")
        array = _as_matrix(X)
        names = distinct_names(f"x{at}" for at in range(array.shape[1]))
        return cls(names, tuple(array.T), len(array), named=False)

    @classmethod
    def _of_columns(cls, columns: dict[Any, Any]) -> "Table":
        lengths = set(map(len, columns.values()))
        if len(lengths) != 1:
            raise DriftwiseError("A dictionary must give each column one value, or lists of one length.")
        return cls(distinct_names(columns), tuple(columns.values()), lengths.pop())

    def __len__(self) -> int:
        return self.length if self.rows is None else len(self.rows)

    def take(self, rows: np.ndarray) -> Self:
        """The rows with these indices."""
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def column(self, at: int, as_time: bool = False) -> pa.Array:
        """A time may be an interval, and no number among times is a code for missing."""
        cells = self._cells(at, (PERIODS, INTERVALS) if as_time else (PERIODS,))
        codes = [one for one in self.missing if not (one.isdigit() and at in map(self.position, self.keys))]
        return without_codes(cells, self.names[at], codes, not as_time) if codes else cells

    def _cells(self, at: int, by_start: Collection[str]) -> pa.Array:
        source = self.sources[at]
        dtype = getattr(source, "dtype", None)
        if self.rows is not None and isinstance(dtype, np.dtype) and dtype.kind == "f":
            return as_arrow(
                np.asanyarray(source)[self.rows], by_start
            )  # spares a search of every row for NaN
        cells = as_arrow(source, by_start)
        return cells if self.rows is None else cells.take(self.rows)

    def raw(self, at: int) -> "RawColumn":
        return RawColumn(self.names[at], self.column(at), self, is_categorical(self.sources[at]))

    def with_index(self) -> Self:
        """The levels of a pandas index as further columns, named as `reset_index` would name them."""
        index = self.index
        if index is None or (isinstance(index, pd.RangeIndex) and index.name is None):
            return self
        levels = {
            (f"level_{at}" if index.nlevels > 1 else "index") if name is None else str(name).strip(): at
            for at, name in enumerate(index.names)
        }
        added = {name: index.get_level_values(at) for name, at in levels.items() if name not in self.names}
        return replace(self, names=(*self.names, *added), sources=(*self.sources, *added.values()))

    def with_columns(self, added: Mapping[str, pa.Array]) -> Self:
        """They take the place of any that have their names."""
        if self.rows is not None:
            places = np.zeros(self.length, np.int64)
            places[self.rows] = np.arange(len(self.rows))
            added = {name: cells.take(places) for name, cells in added.items()}
        columns = dict(zip(self.names, self.sources, strict=True)) | dict(added)
        return replace(self, names=tuple(columns), sources=tuple(columns.values()))

    def objects(self, at: int) -> list[Any]:
        """A column as Python objects, for what Arrow cannot hold."""
        source = self.sources[at]
        cells = source.to_pylist() if isinstance(source, pa.Array | pa.ChunkedArray) else list(source)
        return cells if self.rows is None else [cells[row] for row in self.rows]

    def row_number(self, row: int) -> int:
        """A row's number in the input, counting from 1 below the header."""
        return self.rows_before + int(row if self.rows is None else self.rows[row]) + 1

    def position(self, name: str) -> int | None:
        """Where a column is. Letter case and spaces count only if they tell two columns apart."""
        return self._exact[name] if name in self._exact else self._loose.get(fold_name(name))

    def find(self, column: str | int, role: str) -> int:
        """The position of a column that the user gave by name or index."""
        if isinstance(column, bool | np.bool_):
            raise DriftwiseError(f"Give the {role} column by its name or index, not as {column}.")
        if isinstance(column, Integral) and column in self.integer_names:
            named = self.names.index(str(column))
            if len(self.integer_names) < len(self.names) > int(column) >= 0 and named != column:
                raise DriftwiseError(
                    f"The {role} column {column} may be the one of that name, or {self.names[column]!r} in "
                    f"that place. Give the name as text: '{column}' or {self.names[column]!r}."
                )
            return named
        if isinstance(column, Integral):
            if -len(self.names) <= int(column) < len(self.names):
                return int(column) % len(self.names)
            raise DriftwiseError(
                f"The {role} column is number {column}, but there are {len(self.names)} columns. "
                "Count from 0."
            )
        at = self.position(str(column))
        if at is not None:
            return at
        advice = suggest(str(column), self.names) if self.named else "Name an array's column by its index."
        self.refuse_times_across(f"There is no {role} column {column!r}.")
        raise DriftwiseError(f"There is no {role} column {column!r}. {advice}")

    def refuse_times_across(self, lack: str) -> None:
        """Where a column is lacking, the cause may be that each year or month has a column of its own."""
        times = [name for name in self.names if _NAMES_A_TIME.fullmatch(name)]
        if len(times) >= max(3, len(self.names) / 3):
            raise DriftwiseError(
                f"{lack} The times run across the columns, from {shown(times[0])} to {shown(times[-1])}, and "
                "driftwise needs a row for each time. Reshape the table so that one column holds the time "
                "and one the value: melt in pandas, or unpivot in a spreadsheet."
            )

    def find_all(self, columns: Columns, role: str) -> list[int]:
        """The positions of one column, of several, or of several named in one text with commas."""
        if columns is None:
            return []
        if isinstance(columns, str | tuple) and self.position(str(columns)) is not None:
            return [self.find(str(columns), role)]  # a name may have commas, or be a tuple
        if isinstance(columns, str):
            columns = columns.split(",")
        return [
            self.find(column, role) for column in (columns if isinstance(columns, Iterable) else [columns])
        ]

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        loose: dict[str, int | None] = {}
        for at, name in enumerate(map(fold_name, self.names)):
            loose[name] = None if name in loose else at
        return loose


@dataclass(frozen=True)
class RawColumn:
    """The cells of a column, parsed once however much is asked of them.

    Attributes:
        table: where they came from, by which messages count rows.
        categorical: whether their type said that they are categories.
    """

    name: str
    cells: pa.Array
    table: Table
    categorical: bool = False

    @cached_property
    def distinct(self) -> tuple[pa.Array, np.ndarray]:
        return distinct(self.cells)

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.cells)

    @cached_property
    def empty(self) -> np.ndarray:
        """Which rows have no value, however that is spelled."""
        text, index = self.distinct
        return is_missing(text)[index]

    @cached_property
    def holds_durations(self) -> bool:
        """Whether the cells are durations or times of day, by their type or as nearly all are written."""
        if not is_text(self.cells):
            return pa.types.is_duration(self.cells.type) or pa.types.is_time(self.cells.type)
        if self.numbers.are_plain:
            return False
        text, index = self.distinct
        found = matches(text, DURATION)
        if not matches(text.filter(found), r".*(?::|mons?\b|[a-z] -?\d).*").any():
            found &= ~matches(text, r".*(?:year|month)s?")  # terms such as "36 months" are categories
        return bool(found[index].sum() > (1 - MOST_STRAY_TEXT) * (~self.empty).sum())

    @cached_property
    def seconds(self) -> tuple[np.ndarray, np.ndarray]:
        """Durations and times of day as `Numbers.read` gives numbers. A bare number is of seconds."""
        if self.numbers.are_plain:
            return self.numbers.read()
        text, index = self.distinct
        seconds = read_durations(text)
        return seconds[index], np.flatnonzero((np.isnan(seconds) & ~is_missing(text))[index])

    def cite(self, row: int) -> str:
        return f"{shown(as_text(self.cells[row : row + 1])[0].as_py())} in row {self.table.row_number(row)}"


def fold_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def alike_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each text, the commonest of those that differ from it only in case, spaces or a last full stop."""
    folded = {text: fold_name(text).rstrip(". ") or text for text in counts}
    if sum(len(one) == 1 and one.isalpha() for one in set(folded.values())) > _FEW_LETTERS:
        folded |= {text: text for text in counts if len(text) == 1}  # in an alphabet, a is not A
    commonest: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], len(text), text)):
        commonest.setdefault(folded[text], text)
    return {text: commonest[folded[text]] for text in counts}


def distinct_names(names: Iterable[object]) -> tuple[str, ...]:
    """Trimmed names. A repeat of `a` becomes `a.1` and a blank `Unnamed: 3`, as in pandas."""
    given = [str(name).strip().lstrip("\ufeff") or f"Unnamed: {at}" for at, name in enumerate(names)]
    taken, repeats = set(given), dict.fromkeys(given, -1)
    result = []
    for name in given:
        repeats[name] += 1
        while repeats[name] and f"{name}.{repeats[name]}" in taken:
            repeats[name] += 1
        result.append(f"{name}.{repeats[name]}" if repeats[name] else name)
    return tuple(result)


def refuse_too_many_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise DriftwiseError(
            f"There are {count:,} columns, and the limit is {MOST_COLUMNS:,}. Keep the ones that matter."
        )


def is_categorical(values: Any) -> bool:
    """Whether a column's type is one of categories or of intervals."""
    kind = getattr(values, "dtype", None)
    if isinstance(kind, pd.CategoricalDtype | pd.IntervalDtype):
        return True
    kind = getattr(kind, "pyarrow_dtype", getattr(values, "type", None))
    if hasattr(values, "to_arrow"):
        kind = _from_polars(values[:0]).type
    return isinstance(kind, pa.DictionaryType) or getattr(kind, "extension_name", "") == INTERVALS


def as_arrow(values: Any, by_start: Collection[str] = (PERIODS,)) -> pa.Array:
    """Any column as a plain Arrow array, with NaN as null. Mixed objects become text.

    So do pandas' `PERIODS` and `INTERVALS`, but for those `by_start`, which become the values they start at.
    """
    if hasattr(values, "to_arrow"):
        values = _from_polars(values)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            values = _printed(values)
    values = pa.chunked_array(values)
    if pa.types.is_dictionary(values.type):
        parts = values.chunks or [values.combine_chunks()]
        values = pa.chunked_array([_decoded(part, by_start) for part in parts])
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array(_without_extension(values, by_start))
    if pa.types.is_string_view(values.type) or (pa.types.is_string(values.type) and values.nbytes >= 1 << 30):
        values = values.cast(pa.large_string())
    if pa.types.is_decimal(values.type) and values.type.scale == 0:  # how databases keep long codes
        values = _whole_numbers(values)
    if pa.types.is_decimal(values.type):  # a direct cast can miss the nearest float
        values = values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float16(values.type):
        values = values.cast(pa.float64())
    values = without_intervals(values)
    values = without_infinity(values.chunk(0) if values.num_chunks == 1 else values.combine_chunks())
    if pa.types.is_floating(values.type) and pc.any(pc.is_nan(values)).as_py():
        values = pc.if_else(pc.is_nan(values), None, values)
    return values


def _from_polars(series: Any) -> pa.Array:
    """Arrow has no integers of 128 bits, and would get objects as their addresses."""
    if "Int128" not in str(series.dtype) and str(series.dtype) != "Object":
        return series.to_arrow()
    if series.dtype.is_nested():
        return pa.array([cell and [str(cell)] for cell in series.to_list()], pa.list_(pa.string()))
    return as_arrow(series.to_list())


def without_intervals(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """SQL's intervals as durations."""
    if cells.type != pa.month_day_nano_interval():
        return cells
    parts = np.array([one or (0, 0, 0) for one in cells.to_pylist()], np.int64).reshape(-1, 3)
    return pa.chunked_array([as_durations(parts // [1, 1, 1000], cells.is_null())])


def as_durations(parts: np.ndarray, null: pa.Array) -> pa.Array:
    """From rows of months, days and microseconds. One that Arrow cannot hold is as good as infinite."""
    seconds = (days_in(parts[:, 0]) + parts[:, 1]) * 86_400
    null = as_mask(null) | (np.abs(seconds) > _LONGEST_SECONDS)
    return pa.array(seconds.astype(np.int64) * 10**6 + parts[:, 2], pa.duration("us"), mask=null)


def without_infinity(cells: pa.Array) -> pa.Array:
    """DuckDB keeps a date of infinity as the largest count. In nanoseconds that is a real date."""
    if cells.type != pa.date32() and not (pa.types.is_timestamp(cells.type) and cells.type.unit != "ns"):
        return cells
    counts = cells.view(pa.int32() if cells.type == pa.date32() else pa.int64())
    endless = pc.equal(pc.abs(counts), 2 ** (cells.type.bit_width - 1) - 1)
    return pc.if_else(endless, None, cells) if pc.any(endless).as_py() else cells


def refuse_lazy(given: Any, name: str) -> None:
    """NumPy would make an array of it, without its names or its index."""
    lazy = hasattr(type(given), "__dask_graph__") and hasattr(type(given), "index")
    if lazy or any(hasattr(type(given), mark) for mark in ("columns", "read_next_batch", "sql_query")):
        raise DriftwiseError(
            f"{name} is a lazy {type(given).__name__}, whose rows are not at hand. Only score_frame "
            "takes one, "
            "and fit with the name of its target. Otherwise fetch the rows first, as with compute() in Dask, "
            "collect() in Polars, df() in DuckDB or toPandas() in Spark."
        )


def _decoded(cells: pa.DictionaryArray, by_start: Collection[str]) -> pa.Array:
    # The categories are converted first: pandas cannot hold a gap among intervals of whole numbers.
    return as_arrow(cells.dictionary, by_start).take(cells.indices)


def _without_extension(values: pa.ChunkedArray, by_start: Collection[str]) -> pa.Array:
    kind = values.type.extension_name
    if kind in by_start:
        cells = values.to_pandas().array
        return pa.array(cells.to_timestamp() if kind == PERIODS else cells.left, from_pandas=True)
    return _printed(values.to_pandas() if kind in (PERIODS, INTERVALS) else values.to_pylist())


def _printed(cells: Iterable[Any]) -> pa.Array:
    return pa.array([None if is_null(cell) else str(cell) for cell in cells], pa.string())


def _whole_numbers(decimals: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return decimals.cast(pa.int64())
    except pa.ArrowInvalid:
        return decimals.cast(pa.string())


def is_null(cell: Any) -> bool:
    return pd.api.types.is_scalar(cell) and pd.isna(cell)


def _as_columns(X: Any) -> dict[Any, Any]:
    """One row as a dictionary, a list of such rows, or a dictionary of columns.

    A key that a row lacks is empty.
    """
    if isinstance(X, Mapping):
        is_row = not all(isinstance(cells, list | tuple | np.ndarray | pd.Series) for cells in X.values())
        return {name: [cells] if is_row else cells for name, cells in X.items()}
    if not all(isinstance(row, Mapping) for row in X):
        raise DriftwiseError("Some rows of X are dictionaries, and some are not. Give them all one form.")
    return {name: [row.get(name) for row in X] for name in dict.fromkeys(name for row in X for name in row)}


def _as_matrix(X: Any) -> np.ndarray:
    if hasattr(X, "toarray"):
        raise TypeError("Sparse input is not supported. Make it dense with X.toarray().")
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise DriftwiseError("The rows of X differ in length. Pass a frame or a 2D array.") from error
    if array.dtype.kind == "U" and isinstance(X, Sequence):
        array = np.array(X, dtype=object)
    if array.dtype.kind == "c":
        raise DriftwiseError("Complex data not supported. Give the real and imaginary parts a column each.")
    if array.ndim != 2:
        raise DriftwiseError(
            f"Expected a frame or a 2D array, and X has {array.ndim} dimensions. Reshape your data to "
            "(row, column), or put images in a column of a frame and name it with `image`."
        )
    if array.shape[1] == 0:
        raise DriftwiseError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array
