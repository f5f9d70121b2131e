"""Any table file, as a stream of Arrow batches or whole."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data import capacity
from driftwise.data.parsing.cells import is_text
from driftwise.data.parsing.numbers import Numbers, plain_numbers
from driftwise.data.table import fold_name
from driftwise.errors import DriftwiseError
from driftwise.features.columns import has_codes
from driftwise.io.delimited import read_delimited
from driftwise.io.folders import read_folder
from driftwise.io.parquet import read_parquet
from driftwise.io.records import read_arff, read_json_lines
from driftwise.io.sources import Source, open_source
from driftwise.io.workbooks import read_workbook

_ARFF = re.compile(rb"(?i)(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)\s")
_JSON = re.compile(rb'\s*(?:\{\s*["}]|\[\s*\{)')

_BYTES_KEPT_AS_READ = 128 << 20


def read_batches(path: Path, sheet: str | None = None) -> Iterator[pa.Table]:
    """The rows of a file, of a folder of images or of standard input (`-`), in at least one batch.

    Text files give text, exactly as it was written. Columns keep their names, blank or repeated.
    """
    if str(path) != "-" and path.is_dir():
        yield read_folder(path)
        return
    with open_source(path) as source:
        kind = source.kind()
        if sheet is not None and kind != "workbook":
            raise DriftwiseError("This is not a workbook, so it has no sheets. Leave out --sheet.")
        if kind == "text":
            yield from _read_text(source)
            return
        with source.unpacked() as plain:
            yield from read_parquet(plain) if kind == "parquet" else read_workbook(plain, sheet)


def read_table(path: Path, sheet: str | None = None, verbatim: Collection[str] = ()) -> pa.Table:
    """A whole file. In a large one, columns other than the `verbatim` ones are stored compactly."""
    batches = read_batches(path, sheet)
    first = next(batches)
    names, kept = first.column_names, set(map(fold_name, verbatim))
    chunks: list[list[pa.Array]] = [[] for _ in names]
    size = cells = 0
    for batch in chain([first], batches):
        size, cells = size + batch.nbytes, cells + batch.num_rows * batch.num_columns
        if cells > capacity.MOST_TRAINING_CELLS:
            raise DriftwiseError(
                f"The table has more than {capacity.MOST_TRAINING_CELLS:,} cells, the limit for training. "
                "Train on a sample of its rows."
            )
        for name, column, parts in zip(names, batch.columns, chunks, strict=True):
            shrink = size > _BYTES_KEPT_AS_READ and fold_name(name) not in kept
            parts.extend(map(_shrunk, column.chunks) if shrink else column.chunks)
    columns = [_unified(chunks.pop(0), field.type) for field in first.schema]
    return pa.Table.from_arrays(columns, names, metadata=first.schema.metadata)


def _read_text(source: Source) -> Iterator[pa.Table]:
    encoding = source.encoding()
    blocks = filter(None, source.lines(encoding))
    first = next(blocks, b"")
    if _JSON.match(first):
        return read_json_lines(lambda: source.lines(encoding))
    return (read_arff if _ARFF.match(first) else read_delimited)(chain([first], blocks))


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
