"""Any table file, as a stream of Arrow batches or whole."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data import capacity
from driftwise.data.parsing.cells import is_text
from driftwise.data.parsing.numbers import Numbers, plain_numbers
from driftwise.data.table import fold_name
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.io import folders
from driftwise.io.arff import read_arff
from driftwise.io.databases import Database, Location
from driftwise.io.delimited import read_delimited
from driftwise.io.json_lines import read_json_lines
from driftwise.io.layout import tidied
from driftwise.io.parquet import Parts, read_parquet
from driftwise.io.several import stacked
from driftwise.io.sources import Source, open_source
from driftwise.io.workbooks import read_sheets
from driftwise.plan.numbers import has_codes
from driftwise.wording import listed, shown

_ARFF = re.compile(rb"(?i)(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)\s")
_JSON = re.compile(rb'(?:\s*+(?:#|//|```)[^\r\n]*+)*+\s*(?:\{\s*["}]|\[\s*\{)')
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,20}[^\0-\x7f](?:[A-Za-z]|[^\0-\x7f]){0,20}")

_BYTES_KEPT_AS_READ = 128 << 20

Keep = Callable[[pa.Table], pa.Table]
"""Takes each batch as it is read, and gives those of its rows that are wanted."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user says about a file.

    Attributes:
        time: the names of the time columns. A row with a time is never taken for a note or a total.
        target: the name of the column to predict.
        needed: the names of other columns that must come. All these choose among sheets and header rows.
    """

    encoding: str | None = None
    sheet: str | None = None
    time: Collection[str] = ()
    target: str | None = None
    needed: Collection[str] = ()

    @property
    def wanted(self) -> list[str]:
        return [*self.time, *filter(None, [self.target]), *self.needed]

    def __post_init__(self) -> None:
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError) as error:
            raise DriftwiseError(
                f"There is no encoding {self.encoding!r}. Give --encoding a name such as utf-8, "
                "windows-1250, windows-1251, shift_jis or gb18030."
            ) from error


def read_batches(path: Location, reading: Reading | None = None) -> Iterator[pa.Table]:
    """The rows of a file, a folder, a database or standard input (`-`), in at least one batch.

    Columns keep their names, blank or repeated. They have the type that the file declares, or are text as
    it was written. The schema's metadata may give the `separator`, the count of `rows`, and the name of a
    last column that holds `weights`.
    """
    reading = reading or Reading()
    if isinstance(path, Database):
        yield from path.batches()
        return
    if str(path) != "-" and path.is_dir():
        parts = folders.parquet_parts(path)
        yield from Parts.of(path, parts).batches() if parts else [folders.read_folder(path)]
        return
    with open_source(path) as source:
        kind = source.kind()
        if reading.sheet is not None and kind != "workbook":
            raise DriftwiseError("This is not a workbook, so it has no sheets. Leave out --sheet.")
        if kind == "text":
            yield from _read_text(source, reading)
            return
        with source.unpacked() as plain:
            if kind == "parquet":
                yield from read_parquet(plain)
            else:
                sheets = {
                    f"the sheet {shown(name)}": pa.concat_tables(tidied(iter([table]), reading.time))
                    for name, table in read_sheets(plain, reading.sheet, reading.wanted).items()
                }
                yield stacked(sheets, reading.time, reading.target)


def read_whole(
    path: Location, reading: Reading | None = None, verbatim: Collection[str] = (), keep: Keep | None = None
) -> pa.Table:
    """A file to train on. In a large one, numbers outside the `verbatim` columns are stored compactly."""
    batches = map(keep, read_batches(path, reading)) if keep else read_batches(path, reading)
    first = next(batches)
    names, about = first.column_names, first.schema.metadata or {}
    kept = set(map(fold_name, [*verbatim, about.get(b"weights", b"").decode()]))
    chunks: list[list[pa.Array]] = [[] for _ in names]
    size = n_rows = 0
    for batch in chain([first], batches):
        size, n_rows = size + batch.nbytes, n_rows + batch.num_rows
        if max(n_rows, 0 if keep else int(about.get(b"rows", 0))) * len(names) > capacity.MOST_TRAINING_CELLS:
            raise DriftwiseError(
                f"The table has more than {capacity.MOST_TRAINING_CELLS:,} cells, the limit for training. "
                "Train on a sample of its rows."
            )
        for name, column, parts in zip(names, batch.columns, chunks, strict=True):
            shrink = size > _BYTES_KEPT_AS_READ and fold_name(name) not in kept
            parts.extend(map(_shrunk, column.chunks) if shrink else column.chunks)
    columns = [_unified(chunks.pop(0), field.type) for field in first.schema]
    return pa.Table.from_arrays(columns, names, metadata=about)


def can_be_read_again(path: Location) -> bool:
    """Standard input and pipes cannot."""
    return isinstance(path, Database) or (str(path) != "-" and (path.is_file() or path.is_dir()))


def gathered(batches: Iterator[pa.Table], n_rows: int) -> Iterator[pa.Table]:
    """Joined, so that all but the last have so many rows or more."""
    waiting: list[pa.Table] = []
    for batch in batches:
        if sum(map(len, waiting)) >= n_rows or (waiting and not batch.schema.equals(waiting[0].schema)):
            yield pa.concat_tables(waiting)
            waiting = []
        waiting.append(batch)
    yield pa.concat_tables(waiting)


def split_weights(table: pa.Table) -> tuple[pa.Table, np.ndarray | None]:
    """The table's own columns, and the rows' weights if its file gave any."""
    if b"weights" not in (table.schema.metadata or {}):
        return table, None
    return table.remove_column(table.num_columns - 1), table.columns[-1].to_numpy()


def _read_text(source: Source, reading: Reading) -> Iterator[pa.Table]:
    encoding = reading.encoding or source.encoding()
    if reading.encoding is None and encoding.lower() == "windows-1252":
        _warn_of_guess(source.lines(encoding))
    blocks = filter(None, source.lines(encoding))
    first = next(blocks, b"")
    if _JSON.match(first):
        return read_json_lines(lambda: source.lines(encoding))
    if _ARFF.match(first):
        return read_arff(lambda: source.lines(encoding))
    return tidied(read_delimited(chain([first], blocks), reading.wanted), reading.time)


def _warn_of_guess(blocks: Iterator[bytes]) -> None:
    """Nearly any bytes are valid Windows-1252, so only the user can tell that they were meant otherwise."""
    text = next((block.decode() for block in blocks if not block.isascii()), "")
    words = list(dict.fromkeys(_ACCENTED_WORD.findall(text)))[:3]
    if not words:
        return
    warnings.warn(
        f"The file is not UTF-8, and was read as Windows-1252: {listed([shown(word) for word in words])}. "
        "If that is garbled, name the encoding with --encoding; if not, --encoding windows-1252 says so.",
        DriftwiseWarning,
        stacklevel=2,
    )


def _shrunk(cells: pa.Array) -> pa.Array:
    """Numbers as floats, if they can be read one way only."""
    if is_text(cells):
        numbers = plain_numbers(cells)
        has_points = b"." in bytes(cells.buffers()[2] or b"")
        if numbers is None or has_codes(cells) or (has_points and Numbers(cells).mark != "."):
            return cells
    elif cells.type in (pa.float64(), pa.int64()):
        numbers = cells
    else:
        return cells
    # Features end up as float32, but large or close-lying values must first be told apart or rescaled.
    low, high = (bound.as_py() or 0 for bound in pc.min_max(numbers).values())
    size = max(abs(low), abs(high))
    if size >= 2**24 and is_text(cells) and not has_points:  # long codes keep every digit
        return cells
    fits = size < 1e7 and high - low >= max(1e-2 * size, 1e-15)
    return numbers.cast(pa.float32()) if fits else numbers


def _unified(chunks: list[pa.Array], original: pa.DataType) -> pa.ChunkedArray:
    """One column of chunks, of which some may have been shrunk, and not all alike."""
    if all(chunk.type == original for chunk in chunks):
        return pa.chunked_array(chunks, original)
    chunks = [_shrunk(chunk) if chunk.type == original else chunk for chunk in chunks]
    kinds = {chunk.type for chunk in chunks}
    widest = next((kind for kind in (original, pa.float64()) if kind in kinds), pa.float32())
    return pa.chunked_array([chunk.cast(widest) for chunk in chunks])
