"""CSV and its kin, as batches of text. Arrow reads regular blocks, and Python's `csv` the others."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from driftwise.data import capacity
from driftwise.data.notices import warn_about_rows
from driftwise.data.table import refuse_too_many_columns
from driftwise.errors import DriftwiseError
from driftwise.io.layout import ROWS_AT_THE_TOP, find_header, is_datum, is_value, whole_header
from driftwise.io.sources import count_lines

DELIMITED = {b"delimited": b"true"}
"""Marks a column that holds the cells of a delimited file as they were written."""

_SEPARATORS = "\t;|,"
_DECLARATION = re.compile(rb'\s*"?sep=(\\t|[\t -/:-@|~^])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_BYTES_AT_THE_TOP = 1 << 17


def read_delimited(blocks: Iterator[bytes], wanted: Collection[str] = ()) -> Iterator[pa.Table]:
    """Batches of text columns from blocks of whole UTF-8 lines. An empty cell is null."""
    first = next(blocks, b"")
    line = 1
    if declared := _DECLARATION.match(first):
        first, line = first[declared.end() :], line + count_lines(declared[0])
    top = _top_lines(first)
    separator = declared[1].decode().replace("\\t", "\t") if declared else _find_separator(top)
    rows, ends = _parse_top(top, separator)
    at = find_header(rows)
    header, at = whole_header(rows, at, wanted)
    names = _names(header, [row for row in rows[at + 1 :] if any(row)], top[ends[at] :])
    refuse_too_many_columns(len(names))
    body = first[len("".join(top[: ends[at]]).encode()) :]
    records = _whole_records(chain([body], blocks), separator, line + ends[at])
    for block, start in records:
        yield _parse(block, names, separator, start).replace_schema_metadata({"separator": separator})


def _top_lines(block: bytes) -> list[str]:
    """Enough of the first lines to find the layout by; few, if they are very long."""
    text = io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="")
    lines = [*islice(text, 12), *text.readlines(_BYTES_AT_THE_TOP)][: 5 * ROWS_AT_THE_TOP]
    if lines and (cells := max(line.count(mark) for line in lines[:12] for mark in _SEPARATORS)) > 1_000_000:
        refuse_too_many_columns(cells + 1)
    return lines


def _reader(lines: Iterator[str] | list[str], separator: str) -> "csv._reader":  # type: ignore[name-defined]
    csv.field_size_limit(max(csv.field_size_limit(), 4 * capacity.MOST_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _parse_top(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines there are up to the end of each."""
    reader = _reader(lines, separator)
    parsed = [(row, reader.line_num) for row in islice(reader, ROWS_AT_THE_TOP)]
    return [row for row, _ in parsed], [end for _, end in parsed]


def _find_separator(lines: list[str]) -> str:
    """The one that gives rows of one length, whose cells hold no other separator."""
    lines = [re.sub(r'"[^"]*"', "q", line) for line in lines]

    parsed = {mark: _parse_top(lines, mark)[0] for mark in f"{_SEPARATORS} "}
    scores = {mark: _fitness(parsed[mark]) for mark in _SEPARATORS}
    # A mark that the header lacks is inside the cells, if another parts the header and the rows alike.
    spans = {mark: _full_rows(parsed[mark]) for mark in _SEPARATORS if scores[mark]}
    for mark, own in spans.items():
        for rival, other in spans.items():
            parted = {at for at, row in enumerate(parsed[rival]) if len(row) > 1}
            if other[0] == own[0] - 1 and len(parsed[mark][other[0]]) == 1 and parted.issuperset(own):
                scores[mark] = 0
    best = max(scores, key=scores.__getitem__)
    return " " if scores[best] < 0.1 and _fitness(parsed[" "]) > 0.8 else best


def _full_rows(rows: list[list[str]]) -> list[int]:
    """Which rows have the commonest length above 1."""
    lengths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    usual = max(lengths, key=lengths.__getitem__, default=None)
    return [at for at, row in enumerate(rows) if len(row) == usual and any(row)]


def _fitness(rows: list[list[str]]) -> float:
    rows = [row for row in rows if any(row)]
    if not (full := _full_rows(rows)):
        return 0
    cells = [cell for at in full for cell in rows[at][:50]]
    whole = sum(not re.search(r"[\t;|]", cell) and ("," not in cell or _is_number(cell)) for cell in cells)
    return len(full) / len(rows) * (0.1 + whole / len(cells)) * (1.5 if full[0] == 0 else 1)


def _is_number(cell: str) -> bool:
    return is_value(cell.strip()) and re.search(r",\d*[-/:]|[-/:]\d+,|,\d{0,2},", cell) is None


def _names(header: list[str], rows: list[list[str]], lines: list[str]) -> list[str]:
    """The header, with a blank name for R's row labels. A separator that ends every line adds no column."""
    if (
        rows
        and all(len(row) == len(header) + 1 for row in rows[:-1] or rows)
        and any(row[-1] for row in rows)
    ):
        labels = [row[0] for row in rows]
        quoted = all(line.startswith('"') for line in lines[:1])
        if len(set(labels)) == len(labels) and (quoted or all(map(str.isdigit, labels))):
            return ["", *header]
    return header


def _whole_records(blocks: Iterator[bytes], separator: str, line: int) -> Iterator[tuple[bytes, int]]:
    """Blocks that do not end inside quotes, each with the number of its first line."""
    mark = re.escape(separator).encode()
    quoted = rb'(?<![^%s\r\n ])"(?:[^"]++|"")*+"(?= *(?:[%s\r\n]|\Z))' % (mark, mark)
    stray = rb'"(?:[^"\r\n]++|"")*+"|(?<=[^%s\r\n])"' % mark
    records = re.compile(rb'(?:(?:[^"\r\n]++|%s|%s)*+(?:[\r\n]|\Z))*+' % (quoted, stray))
    rest = b""
    for block in blocks:
        block = rest + block
        end = len(block) if b'"' not in block else len(records.findall(block)[0])
        rest = block[end:]
        yield block[:end], line
        line += count_lines(block[:end])
        if len(rest) > capacity.MOST_LINE_BYTES:
            break
    if rest:
        raise DriftwiseError(
            f"Line {line} opens a quotation mark that is not closed. Close it, or remove it; "
            "if the file is cut short, get a fresh copy."
        )


def _parse(block: bytes, names: list[str], separator: str, line: int) -> pa.Table:
    columns = _parse_regular(block, names, separator) or _parse_ragged(block, names, separator, line)
    for name, cells in zip(names, columns, strict=True):
        check_cell_length(name, cells)
    return pa.Table.from_arrays(
        columns, schema=pa.schema(pa.field(name, pa.string(), metadata=DELIMITED) for name in names)
    )


def check_cell_length(name: str, cells: pa.Array) -> None:
    if (
        cells.nbytes > capacity.MOST_CELL_BYTES
        and (pc.max(pc.binary_length(cells)).as_py() or 0) > capacity.MOST_CELL_BYTES
    ):
        raise DriftwiseError(
            f"A cell of column {name!r} is longer than {capacity.MOST_CELL_BYTES >> 20} MiB, the limit. "
            "Shorten it, or look for a stray quotation mark."
        )


def _parse_regular(block: bytes, names: list[str], separator: str) -> list[pa.ChunkedArray] | None:
    if separator == " " or (b'"' in block and f'{separator} "'.encode() in block):
        return None
    keys = [str(at) for at in range(len(names))]
    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=len(block) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).columns
    except pa.ArrowInvalid:
        return None


def _parse_ragged(block: bytes, names: list[str], separator: str, first_line: int) -> list[pa.Array]:
    width, rows, short, comments = len(names), [], [], []
    reader = _reader(io.StringIO(block.decode(), newline=""), separator)
    for row in reader:
        line = first_line + reader.line_num - 1
        if len(row) < 2 and not any(row):
            continue
        if len(row) != width and _is_comment(row):
            comments.append(line)
            continue
        if any(cell.strip() for cell in row[width:]):
            raise DriftwiseError(
                f"Line {line} has {len(row)} cells, and the header has {width}. Put quotation marks around "
                f"any cell that holds a {separator!r}, or add the missing names to the header. If another "
                "table starts there, give each a file of its own."
            )
        if len(row) < width and any(names[len(row) :]) and any(row[1:]):
            short.append(line)
        rows.append(row[:width] + [""] * (width - len(row)))
        if len(rows) * width > capacity.MOST_SHEET_CELLS:
            raise DriftwiseError(
                f"Lines such as {line} have far fewer cells than the header's {width:,}. Check it."
            )
    if comments:
        warn_about_rows("Skipped {rows} of comments that start with #", len(comments), f"line {comments[0]}")
    if short:
        message = "Found {rows} with fewer cells than the header, and took the last cells as empty"
        warn_about_rows(message, len(short), f"line {short[0]}")
    return [pa.array([row[at] or None for row in rows], pa.string()) for at in range(width)]


def _is_comment(row: list[str]) -> bool:
    """An order `#1001` or a tag `#red` is data, and so is any row with a number or a date in a later cell."""
    marked = re.match(r"#+(\s|$)", row[0]) or (row[0].startswith("#") and len(row) == 1)
    return bool(marked) and not any(map(is_datum, row[1:]))
