"""Batches of rows to CSV, TSV, Parquet, Excel or JSON Lines, chosen by the file's name."""

import csv
import gzip
import io
import math
import re
import sys
import tempfile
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

from driftwise.data.parsing.cells import as_text
from driftwise.data.table import distinct_names
from driftwise.errors import DriftwiseError
from driftwise.io.atomic import atomic_write

Writer = Callable[[Iterator[pa.Table], IO[bytes]], None]

_EXCEL_LETTERS = 32_767
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d{0,14}[1-9])?")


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
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DriftwiseError(
            f"Cannot write the output: {error.strerror}. Free some space, or use --out."
        ) from error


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
        ".xlsx": _write_workbook,
        ".jsonl": _write_json_lines,
        ".ndjson": _write_json_lines,
    }
    return writers.get(suffix, _write_delimited)


def _opened(path: Path | None) -> Any:
    if path is None:  # in a notebook, standard output takes no bytes
        decoding = SimpleNamespace(write=lambda data: sys.stdout.write(data.decode()), flush=sys.stdout.flush)
        return nullcontext(getattr(sys.stdout, "buffer", decoding))
    # A device or a pipe must not be replaced.
    return path.open("wb") if path.exists() and not path.is_file() else atomic_write(path)


def _write_delimited(batches: Iterator[pa.Table], file: IO[bytes], separator: str = ",") -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            file.write(_lines([pa.array([name]) for name in batch.column_names], separator))
        file.write(_lines([_written(cells) for cells in batch.columns], separator))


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


def _written(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = as_text(cells).cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return pc.utf8_capitalize(text) if pa.types.is_boolean(cells.type) else text


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    renamed = (batch.rename_columns(list(distinct_names(batch.column_names))) for batch in batches)
    first = next(renamed)
    with pyarrow.parquet.ParquetWriter(file, first.schema.remove_metadata()) as writer:
        for batch in chain([first], renamed):
            writer.write_table(batch)


def _rows(batch: pa.Table) -> Iterator[tuple[Any, ...]]:
    """Rows of numbers, booleans, text and None."""
    plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    columns = [
        cells if any(test(cells.type) for test in plain) else _written(cells) for cells in batch.columns
    ]
    return zip(*(map(_finite, cells.to_pylist()) for cells in columns), strict=True)


def _finite(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


def _write_json_lines(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    """Not by pandas, which rounds numbers to 15 places."""
    for batch in batches:
        names = distinct_names(batch.column_names)
        file.write(
            msgspec.json.Encoder().encode_lines(dict(zip(names, row, strict=True)) for row in _rows(batch))
        )


def _write_workbook(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    """Not by pandas, which holds every cell in memory and takes `{=1+1}` for a formula."""
    import xlsxwriter

    first, packed = next(batches), io.BytesIO()
    rows = chain([first.column_names], chain.from_iterable(map(_rows, chain([first], batches))))
    try:
        with (
            tempfile.TemporaryDirectory(prefix="driftwise-") as folder,
            xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder}) as workbook,
        ):
            sheet = workbook.add_worksheet("predictions")
            sheet.add_write_handler(str, _write_text)
            sheet.add_write_handler(int, _write_text)
            for number, row in enumerate(rows):
                if sheet.write_row(number, 0, row):
                    raise DriftwiseError(
                        "There are more rows or columns than Excel holds. Write .csv or .parquet."
                    )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError, which the caller explains
    file.write(packed.getbuffer())


def _write_text(sheet: Any, row: int, column: int, cell: str | int, _format: None = None) -> int:
    """Text stays text, so `=1+1` is never a formula, unless it is a number that Excel shows unchanged."""
    text = str(cell)
    if row and len(text) <= 16 and _SHORT_NUMBER.fullmatch(text):
        return sheet.write_number(row, column, float(text))
    if len(text) > _EXCEL_LETTERS:
        raise DriftwiseError(f"A cell in row {row} is longer than Excel holds. Write .csv or .parquet.")
    # The library takes text in these tags for ready-made XML; as a rich string it is escaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    return sheet.write_string(row, column, text)
