"""Numbers as people write them: decimal commas, thousands marks, percent and currency signs.

Most cells can be read one way only, and are read that way. The decimal mark that was decided for
a column settles the rest, which look like `1.234` or `1,234`.
"""

import numpy as np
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
_CELLS_AT_A_GLANCE = 256
# So many unpadded decimals would not all have three places: each has one chance in ten of fewer.
_CELLS_TO_SHOW_THOUSANDS = 40


def read_numbers(cells: pa.Array, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """float64 values, NaN where there is none, and the rows that are neither a number nor missing."""
    if is_number(cells) or pa.types.is_boolean(cells.type):
        return _floats(cells.cast(pa.float64(), safe=False)), np.empty(0, np.int64)
    if pa.types.is_duration(cells.type):
        return cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), np.empty(0, np.int64)
    if is_text(cells) and decimal == "." and (plain := plain_numbers(cells)) is not None:
        return _floats(plain), np.empty(0, np.int64)
    text, index = distinct(cells)
    values = _spelled_numbers(text, decimal)
    return values[index], np.flatnonzero((np.isnan(values) & ~is_missing(text))[index])


def plain_numbers(text: pa.Array) -> pa.Array | None:
    """Text as float64, if a program would have written it so."""
    glance = text[:_CELLS_AT_A_GLANCE]
    if _cast(glance) is not None and (values := _cast(text)) is not None:
        return values
    # A cast that fails is slow, so each is tried on a few cells first.
    return None if _cast(_without_missing(glance)) is None else _cast(_without_missing(text))


def decimal_shown(cells: pa.Array) -> str | None:
    """The decimal mark that a column's cells prove, if they prove one."""
    if not is_text(cells) or len(cells) == 0:
        return None
    if matches(cells[:_CELLS_AT_A_GLANCE], _PLAINLY_POINT).mean() > 0.5:
        return "."
    text = distinct(cells)[0]
    bare = _bare(text.filter(pc.match_substring_regex(text, "[.,]")))
    point, comma = matches(bare, _WITH_POINT), matches(bare, _WITH_COMMA)
    lead = int(point.sum()) - int(comma.sum())
    return None if lead == 0 else "." if lead > 0 else ","


def decimal_implied(name: str, cells: pa.Array, separator: str | None) -> str | None:
    """The decimal mark of a column when no cell in the file proves one. None if it makes no difference."""
    if not is_text(cells):
        return None
    bare = _bare(distinct(cells)[0])
    doubtful = bare.filter(matches(bare, _EITHER_WAY))
    if len(doubtful) == 0:
        return None
    example = doubtful[0].as_py()
    mark, other = (".", ",") if "." in example else (",", ".")
    beside_whole_numbers = matches(bare, r"[+-]?\d{1,3}").sum() >= 3
    if beside_whole_numbers and len(doubtful) >= _CELLS_TO_SHOW_THOUSANDS:
        return other
    if separator == ",":
        return "."
    if not beside_whole_numbers and (mark == "." or separator == ";"):
        return mark
    raise DriftwiseError(
        f"Column {name!r} has numbers like {shown(example)}, where {mark!r} may mark decimals or thousands, "
        "and nothing else in the data says which. Give the decimal mark: --decimal . or --decimal ,"
    )


def has_percent_signs(cells: pa.Array) -> bool:
    return is_text(cells) and bool(
        as_mask(pc.match_substring(cells.drop_null()[:_CELLS_AT_A_GLANCE], "%")).any()
    )


def _spelled_numbers(text: pa.Array, decimal: str) -> np.ndarray:
    bare = _bare(text)
    point, comma = matches(bare, _WITH_POINT), matches(bare, _WITH_COMMA)
    comma &= ~point | (decimal == ",")
    point &= ~comma
    values = np.full(len(text), np.nan)
    values[point] = _floats(pc.replace_substring(bare.filter(point), ",", "").cast(pa.float64()))
    ungrouped = pc.replace_substring(bare.filter(comma), ".", "")
    values[comma] = _floats(pc.replace_substring(ungrouped, ",", ".").cast(pa.float64()))
    values[as_mask(pc.match_substring(text, "%"))] /= 100
    words = pc.index_in(pc.utf8_lower(text), pa.array(list(_WORDS)))
    return np.where(as_mask(words.is_valid()), _floats(pa.array(list(_WORDS.values())).take(words)), values)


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
