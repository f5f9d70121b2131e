"""Numbers and durations as people write them.

Most cells can be read one way only, and are read that way. The decimal mark that was decided for
a column settles the rest, which look like `1.234` or `1,234`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_mask, distinct, is_missing, is_number, is_text, matches
from driftwise.errors import DriftwiseError
from driftwise.wording import shown

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_POINT = rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+){_EXPONENT}"
_WITH_COMMA = rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}"
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_PLAINLY_POINT = r"-?(?:\d+\.(?:\d{1,2}|\d{4,})|0\.\d+)"
_CURRENCY = (
    r"(?:(?:US|[RACS]|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|CZK|INR|kr\.?|zł|Kč|Fr\.)"
)
_SPACE = r"[\s\p{Zs}]"
_REWRITES = [
    ("[−–]", "-"),
    (r"^'|^=\"(.*)\"$", r"\1"),  # how spreadsheets mark a number as text
    (rf"^([-+(]?){_SPACE}*{_CURRENCY}{_SPACE}*", r"\1"),
    (rf"{_SPACE}*(?:{_CURRENCY}|%)(\)?)$", r"\1"),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),  # accountants' negatives
    (rf"(?:{_SPACE}|['’])(\d{{3}})\b", r"\1"),
]
_WORDS = (
    dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"], 1.0)
    | dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], 0.0)
    | dict.fromkeys(["inf", "+inf", "infinity", "+infinity", "∞"], np.inf)
    | dict.fromkeys(["-inf", "-infinity", "-∞"], -np.inf)
)
_COMMON_MISSING = pa.array(["", "NA", "N/A", "?", "null", "NULL", "None"])
_CELLS_SCREENED = 256
# So many unpadded decimals would not all have three places: each has one chance in ten of fewer.
_CELLS_TO_SHOW_THOUSANDS = 40
_CLOCK = r"\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
# In pandas' P-2DT22H, the sign is that of the days alone.
_ISO = r"P(?:-?\d+D|(?:-?\d+D)?T(?:[\d.]+[HMS])+)"
_SQL_PART = r"[+-]?\d+ (?:year|mon|month|day)s?"
# As PostgreSQL and DuckDB write an interval, in which each part has its own sign.
_INTERVAL = (
    r"^(?:(?P<years>[+-]?\d+) years? ?)?(?:(?P<months>[+-]?\d+) mon(?:th)?s? ?)?"
    rf"(?:(?P<days>[+-]?\d+) days?,? ?)?(?P<rest>[+-]?{_CLOCK})?$"
)
DURATION = rf"{_SQL_PART}(?: {_SQL_PART})*(?:,? [+-]?{_CLOCK})?|-?(?:{_CLOCK}(?: ?[AaPp][Mm])?|{_ISO})"


class _Spelled(NamedTuple):
    """The distinct cells, as read with a decimal point and with a comma: NaN where that is impossible."""

    point: np.ndarray
    comma: np.ndarray
    bare: pa.Array
    present: np.ndarray
    rows: np.ndarray


class Numbers:
    """Cells as numbers. Text is parsed once, when it is first asked about, for both decimal marks."""

    def __init__(self, cells: pa.Array) -> None:
        self.cells = cells

    def read(self, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
        """float64 values, NaN where there is none, and the rows that are neither a number nor missing."""
        if (decimal == "." or not is_text(self.cells)) and self._plain is not None:
            return self._plain, np.empty(0, np.int64)
        spelled = self._spelled
        first, second = (spelled.point, spelled.comma)[:: 1 if decimal == "." else -1]
        values = np.where(np.isnan(first), second, first)
        return values[spelled.rows], np.flatnonzero((np.isnan(values) & spelled.present)[spelled.rows])

    def has_fractions(self, decimal: str = ".") -> bool:
        values = self.read(decimal)[0]
        return bool((np.floor(values) < values).any())

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that the cells prove, if they prove one."""
        if not is_text(self.cells) or len(self.cells) == 0:
            return None
        if matches(self.cells[:_CELLS_SCREENED], _PLAINLY_POINT).mean() > 0.5:
            return "."
        if not self.has_marks:
            return None
        return likelier_mark(*((~np.isnan(values)).sum() for values in self._spelled[:2]))

    @property
    def are_plain(self) -> bool:
        """Whether the cells are numbers by their type, or all written as a program would write them."""
        return self._plain is not None

    @cached_property
    def has_marks(self) -> bool:
        return _contain(self.cells, ".") or _contain(self.cells, ",")

    @cached_property
    def mixed_marks(self) -> tuple[int, ...]:
        """A row that can only have a decimal point and one that can only have a comma, if there are both."""
        if self.are_plain or not (_contain(self.cells, ",") and _contain(self.cells, ".")):
            return ()
        point, comma = (~np.isnan(values)[self._spelled.rows] for values in self._spelled[:2])
        proofs = (point & ~comma, comma & ~point)
        return tuple(int(rows.argmax()) for rows in proofs) if all(map(np.any, proofs)) else ()

    @cached_property
    def percent_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a number with a percent sign, and which one without. Zero counts as neither."""
        values = self.read()[0]
        nonzero = np.isfinite(values) & (values != 0)
        if self.are_plain or not _contain(self.cells, "%"):
            return np.zeros_like(nonzero), nonzero
        signed = as_mask(pc.match_substring(self.cells, "%"))
        return nonzero & signed, nonzero & ~signed

    @property
    def doubtful(self) -> pa.Array:
        """The distinct cells that the two marks read differently."""
        bare = self._spelled.bare if self.has_marks else pa.array([], pa.string())
        return bare.filter(matches(bare, _EITHER_WAY))

    def implied_mark(self, name: str, separator: str | None) -> str:
        """The decimal mark when no cell in the file proves one."""
        doubtful = self.doubtful
        if len(doubtful) == 0:
            return "."
        example = doubtful[0].as_py()
        mark, other = (".", ",") if "." in example else (",", ".")
        beside_whole_numbers = matches(self._spelled.bare, r"[+-]?\d{1,3}").sum() >= 3
        if beside_whole_numbers and len(doubtful) >= _CELLS_TO_SHOW_THOUSANDS:
            return other
        if separator == ",":
            return "."
        if not beside_whole_numbers and (mark == "." or separator == ";"):
            return mark
        raise DriftwiseError(
            f"Column {name!r} has numbers like {shown(example)}, where {mark!r} may mark decimals or "
            "thousands, and nothing else in the data says which. Give the decimal mark: --decimal . or "
            "--decimal ,"
        )

    @cached_property
    def _plain(self) -> np.ndarray | None:
        cells = self.cells
        if pa.types.is_time(cells.type):
            cells = cells.cast(pa.time64("ns")).view(pa.duration("ns"))
        if pa.types.is_duration(cells.type):
            return _floats(cells) / np.timedelta64(1, "s")
        if is_number(cells) or pa.types.is_boolean(cells.type):
            return _floats(cells.cast(pa.float64(), safe=False))
        plain = plain_numbers(cells) if is_text(cells) else None
        return None if plain is None else _floats(plain)

    @cached_property
    def _spelled(self) -> _Spelled:
        text, index = distinct(self.cells)
        bare, words = _bare(text), pc.index_in(pc.utf8_lower(text), pa.array(list(_WORDS)))
        if matches(text.filter(~is_missing(text)), "[tf]").all():  # PostgreSQL's booleans
            bare = pc.replace_substring(pc.replace_substring(bare, "t", "1"), "f", "0")
        readings = []
        for pattern, mark, grouping in ((_WITH_POINT, ".", ","), (_WITH_COMMA, ",", ".")):
            digits = pc.replace_substring(pc.if_else(matches(bare, pattern), bare, None), grouping, "")
            values = pc.replace_substring(digits, mark, ".").cast(pa.float64())
            values = pc.coalesce(values, pa.array(list(_WORDS.values())).take(words))
            readings.append(_floats(values) / np.where(as_mask(pc.match_substring(text, "%")), 100, 1))
        return _Spelled(readings[0], readings[1], bare, ~is_missing(text), index)


def read_numbers(cells: pa.Array, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    return Numbers(cells).read(decimal)


def likelier_mark(points: int, commas: int) -> str | None:
    return None if points == commas else "." if points > commas else ","


def plain_numbers(text: pa.Array) -> pa.Array | None:
    """Text as float64, if a program would have written it so."""
    first = text[:_CELLS_SCREENED]
    if _cast(first) is not None and (values := _cast(text)) is not None:
        return values
    # A cast that fails is slow, so each is tried on a few cells first.
    return None if _cast(_without_missing(first)) is None else _cast(_without_missing(text))


def _contain(cells: pa.Array, sign: str) -> bool:
    return is_text(cells) and bool(pc.any(pc.match_substring(cells, sign)).as_py())


def _bare(text: pa.Array) -> pa.Array:
    """Trimmed text with nothing left around a number but its sign, points and commas."""
    if matches(text, r"-?[\d.,]*|[A-Za-z/?#]*").all():
        return text
    if matches(text, ".*[０-９].*").any():
        text = pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _without_missing(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(text, _COMMON_MISSING), None, text)


def _cast(text: pa.Array) -> pa.Array | None:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _floats(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


def read_durations(text: pa.Array) -> np.ndarray:
    """Seconds of text like `6 days 20:23:23`, `26:30`, `1:30 PM` or `PT90M`; NaN for anything else."""
    # pandas is shown only these: it would take a bare number for nanoseconds.
    text = pc.if_else(matches(text, DURATION), text, None)
    parts = pc.extract_regex(text, _INTERVAL)
    years, months, days = (
        _floats(pc.replace_substring_regex(pc.struct_field(parts, at).fill_null(""), "^$", "0").cast("f8"))
        for at in range(3)
    )
    text = pc.coalesce(pc.replace_substring_regex(pc.struct_field(parts, "rest"), "^$", "0:00"), text)
    afternoon, twelve = matches(text, r".*[Pp][Mm]"), matches(text, r"12:.*[Mm]")
    text = pc.replace_substring_regex(text, r"^\+| ?[AaPp][Mm]$", "")
    text = pc.replace_substring_regex(text, r"^([^:]*:\d\d)$", r"\1:00")
    seconds = pd.to_timedelta(text.to_pylist(), errors="coerce").total_seconds().to_numpy()
    days = days + days_in(12 * years + months) + (afternoon.astype(int) - twelve) / 2
    return seconds + 86_400 * days


def days_in(months: np.ndarray) -> np.ndarray:
    """As SQL counts them: 365.25 for each whole year, and 30 for each further month."""
    return 365.25 * np.trunc(months / 12) + 30 * np.fmod(months, 12)
