"""Batches of rows to CSV, TSV, Parquet, Excel or JSON Lines, chosen by the file's name."""

import gzip
import json
import math
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_text
from driftwise.data.table import distinct_names
from driftwise.errors import DriftwiseError
from driftwise.io.atomic import atomic_write

Writer = Callable[[Iterator[pa.Table], IO[bytes]], None]

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_LETTERS = 1_048_576, 16_384, 32_767
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d{0,14}[1-9])?")


def write_batches(batches: Iterable[pa.Table], path: Path | None) -> None:
    """Write to `path`, which is replaced only once all is written, or as CSV to standard output."""
    write = _write_delimited if path is None else writer_for(path)
    batches = iter(batches)
    batches = chain([next(batches)], batches)  # most mistakes show in the first batch: write nothing then
    if path is None:
        _write_to_stream(write, batches, getattr(sys.stdout, "buffer", None) or _TextStream())
    elif path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb", buffering=0) as stream:
            _write_to_stream(write, batches, stream)
    else:
        compressed = path.suffix.lower() == ".gz"
        with (
            atomic_write(path) as file,
            gzip.GzipFile("", "wb", 3, file, 0) if compressed else nullcontext(file) as out,
        ):
            write(batches, out)  # type: ignore[arg-type]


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


class _TextStream:
    """Standard output in a notebook, which takes no bytes."""

    def write(self, data: bytes) -> None:
        sys.stdout.write(bytes(data).decode())

    def flush(self) -> None:
        sys.stdout.flush()


def _write_to_stream(write: Writer, batches: Iterator[pa.Table], stream: Any) -> None:
    try:
        write(batches, stream)
        stream.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DriftwiseError(
            f"Cannot write the output: {error.strerror}. Free some space, or use --out."
        ) from error


def _write_delimited(batches: Iterator[pa.Table], file: IO[bytes], separator: str = ",") -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            file.write(_lines([pa.array([name]) for name in batch.column_names], separator))
        if batch.num_rows:
            file.write(_lines([_written(cells.combine_chunks()) for cells in batch.columns], separator))


def _written(cells: pa.Array) -> pa.Array:
    text = as_text(cells).cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return pc.utf8_capitalize(text) if pa.types.is_boolean(cells.type) else text


def _lines(columns: list[pa.Array], separator: str) -> bytes:
    """Rows of text, with quotation marks only where they are needed. Arrow would quote all or nothing."""
    special = f'"\r\n{separator}'
    for at, text in enumerate(columns):
        letters = bytes(text.buffers()[2] or b"")
        if any(letter in letters for letter in special.encode()):
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
            columns[at] = pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)
    lines = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
    return (
        pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer().to_pybytes()
        + b"\n"
    )


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import pyarrow.parquet

    renamed = (batch.rename_columns(list(distinct_names(batch.column_names))) for batch in batches)
    first = next(renamed)
    with pyarrow.parquet.ParquetWriter(file, first.schema.remove_metadata()) as writer:
        for batch in chain([first], renamed):
            writer.write_table(batch)


def _rows(batch: pa.Table) -> Iterator[tuple[Any, ...]]:
    """Rows of numbers, booleans, text and None."""
    plain = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    columns = [
        (cells if any(test(cells.type) for test in plain) else _written(cells.combine_chunks())).to_pylist()
        for cells in batch.columns
    ]
    return zip(*([_finite(cell) for cell in cells] for cells in columns), strict=True)


def _finite(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


def _write_json_lines(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    for batch in batches:
        names = distinct_names(batch.column_names)
        for row in _rows(batch):
            file.write(json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False).encode() + b"\n")


def _write_workbook(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="driftwise-") as folder:
        workbook = xlsxwriter.Workbook(
            Path(folder, "sheet.xlsx"), {"constant_memory": True, "tmpdir": folder}
        )
        sheet = workbook.add_worksheet("predictions")
        first = next(batches)
        rows = chain([first.column_names], chain.from_iterable(map(_rows, chain([first], batches))))
        try:
            for number, row in enumerate(rows):
                if number >= _EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
                    raise DriftwiseError(
                        "There are more rows or columns than Excel holds. Write .csv or .parquet."
                    )
                for at, cell in enumerate(row):
                    _write_cell(sheet, number, at, cell)
        finally:
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # the OSError, which the caller explains
        file.write(Path(folder, "sheet.xlsx").read_bytes())


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    """Text stays text, so `=1+1` is never a formula, unless it is a number that Excel shows unchanged."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, float) or (row and len(str(cell)) <= 16 and _SHORT_NUMBER.fullmatch(str(cell))):
        sheet.write_number(row, column, float(cell))
    elif len(str(cell)) > _EXCEL_LETTERS:
        raise DriftwiseError(f"A cell in row {row} is longer than Excel holds. Write .csv or .parquet.")
    elif cell is not None:
        # The library takes text in these tags for ready-made XML; as a rich string it is escaped.
        text = str(cell)
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)
