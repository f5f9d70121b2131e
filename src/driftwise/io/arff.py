"""Weka's ARFF, dense or sparse, read as its header declares."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.table import distinct_names, refuse_too_many_columns
from driftwise.errors import DriftwiseError
from driftwise.io.delimited import check_cell_length
from driftwise.io.sources import numbered_lines
from driftwise.wording import shown

_CELLS_IN_A_BATCH = 2_000_000
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CELL = re.compile(rf"\s*+({_QUOTED}|[^,%\t]*+) *+(,|\t|%.*|$)")
_SPARSE_CELL = re.compile(rf"(?<!\d)(\d{{1,9}}+)\s++({_QUOTED}|[^,}}]*+)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w*)\s*(.*)")
_WEIGHT = re.compile(r"[,\s]\{\s*+(\d*+\.?\d*+(?<=[\d.])(?:[eE][+-]?\d++)?)\s*+\}\s*+(?:%[^'\"]*+)?$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's SimpleDateFormat as strptime. A longer run of a letter than is listed counts as the longest one.
_DATE_FIELDS = (
    {"y": "%Y", "yy": "%y", "yyy": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d"}
    | {"D": "%j", "E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
    | {"Z": "%z", "X": "%z"}
)


@dataclass(frozen=True)
class _Attribute:
    """One line of the header.

    Attributes:
        kind: in lower case, and `{` for a nominal attribute.
        detail: what follows the kind: a nominal attribute's values, or a date's format.
    """

    name: str
    kind: str
    detail: str

    @property
    def zero(self) -> str | None:
        """What a sparse row leaves out."""
        return _cells(self.detail.rstrip("} "))[0] if self.kind == "{" else "0"

    def column(self, cells: Sequence[str | None]) -> pa.Array:
        text = pa.array(cells, pa.string())
        check_cell_length(self.name, text)
        if self.kind == "{":
            return text.dictionary_encode()
        if self.kind == "date":
            return self._dates(text)
        if self.kind in ("numeric", "real", "integer"):  # as text every digit is kept, but 007 is no code
            return pc.replace_substring_regex(text, r"^0+(\d)", r"\1")
        return text

    def _dates(self, text: pa.Array) -> pa.Array:
        declared = _cells(self.detail)[0] or "yyyy-MM-dd'T'HH:mm:ss"
        if (pattern := _as_strptime(declared)) is None:
            return text
        encoded = text.dictionary_encode()
        stamps = [self._stamp(cell, pattern, declared) for cell in encoded.dictionary.to_pylist()]
        if "%z" in pattern:  # a timestamp column has one zone, and these may have several
            return pa.array(map(str, stamps), pa.string()).take(encoded.indices)
        has_hours = "%H" in pattern or "%I" in pattern
        return pa.array(stamps, pa.timestamp("us") if has_hours else pa.date32()).take(encoded.indices)

    def _stamp(self, cell: str, pattern: str, declared: str) -> date:
        try:
            # Weka's default format is often declared for dates that are ISO's in another form.
            return datetime.strptime(cell, pattern) if self.detail else datetime.fromisoformat(cell)
        except (ValueError, re.error) as error:
            raise DriftwiseError(
                f"The attribute {self.name!r} is declared as dates like {declared!r}, but has {shown(cell)}. "
                "Correct the value or the declaration."
            ) from error


def read_arff(open_blocks: Callable[[], Iterator[bytes]]) -> Iterator[pa.Table]:
    """Weights, if any row has one, are a last column, which the schema's `weights` names."""
    attributes, lines = _split(open_blocks())
    n_rows, weighted = 0, False
    for _, line in lines:
        n_rows, weighted = n_rows + 1, weighted or ("{" in line and _WEIGHT.search(line) is not None)
    names, zeros = [attribute.name for attribute in attributes], [attribute.zero for attribute in attributes]
    about = {"separator": ",", "rows": str(n_rows)}
    if weighted:
        about["weights"] = distinct_names([*names, "sample_weight"])[-1]
        names.append(about["weights"])
    rows = (_row(number, line, zeros) for number, line in _split(open_blocks())[1])
    size = max(1, _CELLS_IN_A_BATCH // len(names))
    for batch in chain([list(islice(rows, size))], iter(lambda: list(islice(rows, size)), [])):
        *cells, weights = zip(*batch, strict=True) if batch else [()] * (len(attributes) + 1)
        columns = list(map(_Attribute.column, attributes, cells))
        if weighted:
            columns.append(pa.array(weights, pa.string()).cast(pa.float64()))
        yield pa.Table.from_arrays(columns, names, metadata=about)


def _split(blocks: Iterator[bytes]) -> tuple[list[_Attribute], Iterator[tuple[int, str]]]:
    """The header's attributes, and the numbered lines of data."""
    lines = ((number, line) for number, line in numbered_lines(blocks) if not line.startswith("%"))
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := _ATTRIBUTE.match(line):
            if found[2].lower() == "relational":
                raise DriftwiseError(f"Line {number} declares a table within a cell. Flatten it first.")
            attributes.append(_Attribute(_unquoted(found[1]) or "", found[2].lower(), found[3]))
            refuse_too_many_columns(len(attributes))
    if not attributes:
        raise DriftwiseError("The ARFF file has no @attribute lines. Check that it is whole.")
    return attributes, lines


def _row(number: int, line: str, zeros: list[str | None]) -> list[str | None]:
    """A value for each attribute, and then the row's weight."""
    weight = "1"
    if "{" in line and (found := _WEIGHT.search(line)):
        line, weight = line[: found.start()], found[1]
    if line.startswith("{"):
        given = {int(at): _unquoted(cell.strip()) for at, cell in _SPARSE_CELL.findall(line)}
        if max(given, default=0) < len(zeros):
            row = [*zeros, weight]
            for at, cell in given.items():
                row[at] = cell
            return row
    elif len(cells := _cells(line)) >= len(zeros) and not any(cells[len(zeros) :]):
        return [*cells[: len(zeros)], weight]
    raise DriftwiseError(
        f"Line {number} does not have one value for each of {len(zeros)} attributes. Correct it."
    )


def _cells(line: str) -> list[str | None]:
    cells, at = [], 0
    while cell := _CELL.match(line, at):
        cells.append(_unquoted(cell[1].strip()))
        at = cell.end()
        if cell[2] not in (",", "\t"):
            break
    return cells


def _unquoted(cell: str) -> str | None:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
    return None if cell in ("", "?") else cell


def _as_strptime(declared: str) -> str | None:
    """None if the format has a field that strptime lacks."""
    parts = []
    for found in re.finditer(r"([A-Za-z])\1*|'([^']*)'|.", declared):
        if found[1] is None:
            parts.append((found[2] or found[0][0]).replace("%", "%%"))
        elif runs := [run for run in _DATE_FIELDS if found[0].startswith(run)]:
            parts.append(_DATE_FIELDS[max(runs, key=len)])
        else:
            return None
    return "".join(parts)
