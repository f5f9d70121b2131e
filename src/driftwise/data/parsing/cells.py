"""Cells as text: their distinct values, and the spellings of "missing"."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Words that may be a real value (Namibia, no insurance), and marks that never are.
MISSING_WORDS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "none", "null", "nil", "missing", "nan", "nat", "k.a.", "n/d", "n.d."}
    | {"-", "--", "---", "–", "—", "."}
)
MISSING_MARKS = frozenset(
    {"", "?", "<na>", "\\n", "(null)", "(blank)", "#n/a", "#na", "#nv", "#n/d", "#n/b", "#null!", "#div/0!"}
    | {"#value!", "#num!", "#ref!", "#name?", "#wert!"}
)
# The share of its cells that may be other text in a column of numbers or durations.
MOST_STRAY_TEXT = 0.2
CODE = r"0\d+"
_MISSING = pa.array(sorted(MISSING_WORDS | MISSING_MARKS))


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def is_number(cells: pa.Array) -> bool:
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as text."""
    if is_text(cells):
        return cells
    # Arrow cannot cast lists, structures and some bytes, and would give a duration as a count of its unit.
    if not pa.types.is_duration(cells.type):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.string())
    return pa.array([None if cell is None else _printed(cell) for cell in cells.to_pylist()], pa.string())


def _printed(cell: object) -> str:
    """Bytes that are text stay so, whatever the other rows hold."""
    with suppress(UnicodeDecodeError):
        return cell.decode() if isinstance(cell, bytes) else str(cell)
    return str(cell)


def distinct(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct cells as trimmed text, with null as empty text, and each cell's index among them."""
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        cells = as_text(cells)
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    values = as_text(encoded.dictionary).cast(pa.string())
    if pa.types.is_floating(cells.type):  # pandas makes floats of codes with gaps, and 1e+10 is no code
        numbers = encoded.dictionary.to_numpy(zero_copy_only=False)
        whole = (np.abs(numbers) < 2**63) & (np.floor(numbers) == numbers)
        values = pc.if_else(whole, as_text(pa.array(np.where(whole, numbers, 0).astype(np.int64))), values)
    return pc.utf8_trim_whitespace(values.fill_null("")), encoded.indices.to_numpy()


def is_missing(trimmed: pa.Array) -> np.ndarray:
    return as_mask(pc.is_in(pc.utf8_lower(trimmed), _MISSING))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match the whole of a regular expression."""
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def as_mask(flags: pa.Array) -> np.ndarray:
    return pc.fill_null(flags, False).to_numpy(zero_copy_only=False)
