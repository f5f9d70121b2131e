"""JSON Lines and ARFF, and columns made of Python values."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from driftwise.data.table import refuse_too_many_columns
from driftwise.errors import DriftwiseError
from driftwise.io.delimited import check_cell_length
from driftwise.wording import shown

_CELLS_IN_A_BATCH = 500_000
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ARFF_CELL = re.compile(rf"\s*+({_QUOTED}|[^,%\t]*+) *+(,|\t|%.*|$)")
_ARFF_SPARSE_CELL = re.compile(rf"(?<!\d)(\d{{1,9}}+)\s++({_QUOTED}|[^,}}]*+)")
_ARFF_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")


def column_of(name: str, values: Sequence[Any], kinds: set[type] | None = None) -> pa.Array:
    """Values of one kind in their own type, and mixed ones as text. `kinds` are those of the whole column."""
    kinds = (set(map(_kind, values)) if kinds is None else kinds) - {type(None)}
    if kinds in ({int}, {bool}):
        return pa.array(values, pa.int64() if int in kinds else pa.bool_())
    if kinds and kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    cells = pa.array([None if value is None else _as_text(value) for value in values], pa.string())
    check_cell_length(name, cells)
    return cells


def _kind(value: Any) -> type:
    return str if type(value) is int and abs(value) >= 2**63 else type(value)


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", str(value)):
        return f"{value}0"  # so that the point cannot pass for a thousands mark
    return str(value).encode(errors="replace").decode()


def read_json_lines(open_blocks: Callable[[], Iterator[bytes]]) -> Iterator[pa.Table]:
    """Two passes, since any line may bring a new key or another type."""
    kinds: dict[str, set[type]] = defaultdict(set)
    for record in _json_records(open_blocks()):
        for key, value in record.items():
            kinds[key].add(_kind(value))
        refuse_too_many_columns(len(kinds))
    if not kinds:
        raise DriftwiseError("The JSON objects are empty. Give each row's cells as keys and values.")
    records = _json_records(open_blocks())
    while batch := list(islice(records, max(1, _CELLS_IN_A_BATCH // len(kinds)))):
        columns = [column_of(key, [record.get(key) for record in batch], kinds[key]) for key in kinds]
        yield pa.Table.from_arrays(columns, list(map(_as_text, kinds)))


def _json_records(blocks: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    for number, line in _lines(blocks):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DriftwiseError(
                f"Line {number} is not one JSON object: {shown(line)}. JSON Lines has an object on each "
                "line, as pandas writes with to_json(orient='records', lines=True)."
            )
        yield record


def read_arff(blocks: Iterator[bytes]) -> Iterator[pa.Table]:
    """Dense or sparse ARFF, as text columns."""
    lines = ((number, line) for number, line in _lines(blocks) if not line.startswith("%"))
    names, zeros = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ARFF_ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]) or "")
            # What a sparse row leaves out is 0, or a nominal attribute's first value.
            nominal = attribute[2].startswith("{")
            zeros.append(_arff_cells(attribute[2].strip("{} "))[0] if nominal else "0")
            refuse_too_many_columns(len(names))
    if not names:
        raise DriftwiseError("The ARFF file has no @attribute lines. Check that it is whole.")
    rows = (_arff_row(number, line, zeros) for number, line in lines)
    size = max(1, _CELLS_IN_A_BATCH // len(names))
    for batch in chain([list(islice(rows, size))], iter(lambda: list(islice(rows, size)), [])):
        columns = [column_of(name, [row[at] for row in batch]) for at, name in enumerate(names)]
        yield pa.Table.from_arrays(columns, names, metadata={"separator": ","})


def _arff_row(number: int, line: str, zeros: list[str | None]) -> list[str | None]:
    if line.startswith("{"):
        given = {int(at): _unquoted(cell.strip()) for at, cell in _ARFF_SPARSE_CELL.findall(line)}
        if max(given, default=0) < len(zeros):
            return [given.get(at, zero) for at, zero in enumerate(zeros)]
    elif len(cells := _arff_cells(line)) >= len(zeros) and not any(cells[len(zeros) :]):
        return cells[: len(zeros)]
    raise DriftwiseError(
        f"Line {number} does not have one value for each of {len(zeros)} attributes. Correct it."
    )


def _arff_cells(line: str) -> list[str | None]:
    cells, at = [], 0
    while cell := _ARFF_CELL.match(line, at):
        cells.append(_unquoted(cell[1].strip()))
        at = cell.end()
        if cell[2] not in (",", "\t"):
            break
    return cells


def _unquoted(cell: str) -> str | None:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    return None if cell in ("", "?") else cell


def _lines(blocks: Iterator[bytes]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, blocks)), start=1):
        if text := line.decode().strip():
            yield number, text
