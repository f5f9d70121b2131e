"""Batches of rows to CSV, TSV, Parquet, Excel or JSON Lines, chosen by the file's name."""

import csv
import gzip
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from driftwise.data.table import distinct_names
from driftwise.errors import DriftwiseError, output_error
from driftwise.io.delimited import DELIMITED
from driftwise.io.outputs import atomic_write
from driftwise.io.values import LITERAL, MIXED, plain_values, spelled
from driftwise.io.xlsx_writer import write_workbook
from driftwise.wording import printable

Writer = Callable[[Iterator[pa.Table], IO[bytes]], None]


def write_batches(batches: Iterable[pa.Table], path: Path | None) -> None:
    """Write to `path`, which is replaced only once all is written, or as CSV to standard output."""
    write = _write_delimited if path is None else writer_for(path)
    batches = iter(batches)
    batches = chain([next(batches)], batches)  # most mistakes show in the first batch: write nothing then
    try:
        with _opened(path) as file:
            packed = path is not None and path.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 3, file, 0) if packed else nullcontext(file) as out:
                write(batches, out)  # type: ignore[arg-type]
            file.flush()
    except OSError as error:
        raise output_error(error) from error


def writer_for(path: Path) -> Writer:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xls", ".ods", ".arff", ".json", ".zip", ".bz2", ".xz", ".zst", ".feather"):
        raise DriftwiseError(
            f"Cannot write {suffix} files. End --out in .csv, .tsv, .parquet, .xlsx or .jsonl."
        )
    writers: dict[str, Writer] = {
        ".tsv": partial(_write_delimited, separator="\t"),
        ".parquet": _write_parquet,
        ".pq": _write_parquet,
        ".xlsx": write_workbook,
        ".jsonl": _write_json_lines,
        ".ndjson": _write_json_lines,
    }
    return writers.get(suffix, _write_delimited)


def _opened(path: Path | None) -> Any:
    if path is None:  # in a notebook, standard output takes no bytes
        decoding = SimpleNamespace(
            write=lambda data: sys.stdout.write(data.decode()),
            flush=sys.stdout.flush,
            isatty=sys.stdout.isatty,
        )
        return nullcontext(getattr(sys.stdout, "buffer", decoding))
    # A device or a pipe must not be replaced.
    return path.open("wb") if path.exists() and not path.is_file() else atomic_write(path)


def _write_delimited(batches: Iterator[pa.Table], file: IO[bytes], separator: str = ",") -> None:
    """Cells that were read from such a file are copied as they are, and no other becomes a formula."""
    to_terminal = file.isatty()

    def safe(cells: pa.Array, field: pa.Field) -> pa.Array:
        cells = cells if field.metadata == DELIMITED else _never_formulas(cells)
        if to_terminal:
            return pa.array([cell and printable(cell) for cell in cells.to_pylist()], pa.string())
        return cells

    for number, batch in enumerate(batches):
        if number == 0:
            file.write(_lines([safe(pa.array([field.name]), field) for field in batch.schema], separator))
        file.write(_lines(list(map(safe, map(spelled, batch.columns), batch.schema)), separator))


def _never_formulas(cells: pa.Array) -> pa.Array:
    """An apostrophe makes a spreadsheet show the rest as text. Words such as -ve or @home can run nothing."""
    return pc.replace_substring_regex(cells, r"(?s)^(\s*(?:=.|[-+@].*[(|!]))", r"'\1")


def _lines(columns: list[pa.Array], separator: str) -> bytes:
    """Arrow is the faster by far, but only pandas can quote just the cells that need it."""
    table, lines = pa.table(columns, list(map(str, range(len(columns))))), io.BytesIO()
    try:
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        pyarrow.csv.write_csv(table, lines, options)
    except pa.ArrowInvalid:
        write = partial(
            table.to_pandas().to_csv, sep=separator, header=False, index=False, lineterminator="\n"
        )
        # Before Python 3.13, a carriage return alone does not count as a reason to quote.
        return (write(quoting=csv.QUOTE_ALL) if re.search("\r(?!\n)", text := write()) else text).encode()
    return lines.getvalue()


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    first = next(batches)
    schema = pa.schema(map(pa.Field.with_name, first.schema, distinct_names(first.column_names)))
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(pa.Table.from_arrays(batch.columns, schema=schema))


def _write_json_lines(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    """Not by pandas, which rounds numbers to 15 places."""
    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    for batch in batches:
        names, columns = distinct_names(batch.column_names), map(_json_values, batch.schema, batch.columns)
        file.write(
            encoder.encode_lines(dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
        )


def _json_values(field: pa.Field, cells: pa.ChunkedArray) -> list[Any]:
    if field.metadata == MIXED:
        return [msgspec.Raw(cell) if cell and LITERAL.fullmatch(cell) else cell for cell in cells.to_pylist()]
    if pa.types.is_nested(field.type) or pa.types.is_decimal(field.type):
        return cells.to_pylist()
    return plain_values(cells)
