"""What a column is: numbers, categories, dates, free text, entities that come back, or an identifier."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.capacity import MOST_CATEGORIES
from driftwise.data.groups import centred, quantile_groups
from driftwise.data.parsing.cells import CODE, is_missing, is_text, matches
from driftwise.data.parsing.dates import DAY, look_like_dates
from driftwise.data.parsing.times import counted_dates
from driftwise.data.table import RawColumn
from driftwise.data.time_column import DIGITS_OF_A_DAY, TimeColumn
from driftwise.data.tokens import split_words
from driftwise.plan.findings import Finding
from driftwise.plan.names import says_identifier
from driftwise.plan.numbers import (
    FEW_VALUES,
    ODD_SHARE,
    has_codes,
    mostly_numbers,
    offset_and_scale,
    whole_numbers,
)
from driftwise.plan.outcome import Outcome

Role = Literal["number", "category", "date", "text"]
NO_VALUE_TWICE = "an identifier or free text"
# Up to this share of dates after their row's time are taken for slips of the pen.
STRAY_DATES = 0.05
_WHOLE_IN_FLOAT32 = 2**24
_CELLS_SAMPLED = 200
# Fewer cells show neither text nor an identifier, and fewer than the second no even spread.
_FEWEST_CELLS, _FEWEST_TO_LIE_EVENLY = 20, 100
# Numbers that should have had so many ties, and have none, were handed out one by one.
_TIES_MISSED = 7
_WORDS_OF_A_PHRASE, _WORDS_OF_A_SENTENCE = 1.75, 4.0
_FEWEST_ENTITIES = 32
_FEWEST_REPEATS, _SHARE_OF_REPEATS = 20, 0.05
_ROWS_TESTED = 200_000
# The effect of a number's size may drift, and that too makes a value's outcomes alike.
_RANGES_OVER_TIME = 8
# How alike a value's outcomes must be from one visit to the next: in standard errors, and as a correlation.
# Trees can tell a few numbers apart by themselves.
_SURE = 4.5
_OF_CATEGORIES, _OF_NUMBERS, _OF_FEW_NUMBERS = 0.05, 0.1, 0.3


def role_of(column: RawColumn, days: np.ndarray | None) -> Role | None:
    """By its cells, and the `days` of its rows if they are dated. None is for lists and records."""
    if pa.types.is_nested(column.cells.type):
        return None
    if column.categorical:
        return "category"
    if column.holds_durations:
        return "number"
    if holds_dates(column, days):
        return "date"
    if not mostly_numbers(column):
        return "text" if _holds_text(column) else "category"
    values, stray = column.numbers.read()
    if len(stray) > max(1, ODD_SHARE * len(values)) and len(column.distinct[0]) <= FEW_VALUES:
        return "category"  # 1, 2, 3 and 4+
    coded = _padded_with_zeros(column) or _would_lose_digits(column, values[np.isfinite(values)])
    return "category" if coded else "number"


def as_times(column: RawColumn) -> TimeColumn:
    return TimeColumn(column.name, column.cells, column.table)


def holds_dates(column: RawColumn, days: np.ndarray | None) -> bool:
    cells = column.cells
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return True
    if is_text(cells) and not column.numbers.are_plain:
        return look_like_dates(_present(column)[:_CELLS_SAMPLED])
    numbers = column.numbers.read()[0]
    known = np.flatnonzero(np.isfinite(numbers))[:: 1 + len(numbers) // 1000]
    if days is None or len(known) < _FEWEST_CELLS:
        return False
    if (seconds := counted_dates(numbers[known])) is not None:
        # A salary is as large as Excel's days, but does not keep its distance from the row's time.
        lag = seconds / DAY - days[known]
        return bool(lag.std() < 0.75 * days[known].std() and abs(np.median(lag)) < np.ptp(days) + 366)
    if not 19e6 < np.median(numbers[known]) < 21e6:
        return False
    present = _present(column)
    return bool(len(present) > _FEWEST_CELLS and matches(present, DIGITS_OF_A_DAY).mean() > 0.98)


def _holds_text(column: RawColumn) -> bool:
    """Sentences of many kinds, or phrases that seldom come twice."""
    present = _present(column)
    if not is_text(column.cells) or len(present) < _FEWEST_CELLS:
        return False
    sample = present.to_pylist()[:: 1 + len(present) // _CELLS_SAMPLED]
    n_words = np.mean([_words_in(cell) for cell in sample])
    if n_words >= _WORDS_OF_A_SENTENCE:
        return len(present) > min(MOST_CATEGORIES, _n_filled(column) / 2)
    return bool(n_words >= _WORDS_OF_A_PHRASE) and len(present) > 0.8 * _n_filled(column)


def _padded_with_zeros(column: RawColumn) -> bool:
    """Whether more than an odd cell has a leading zero. Among codes of one length, two are enough."""
    if not has_codes(column.cells):
        return False
    text, index = column.distinct
    lengths = {len(cell) for cell in text.filter(matches(text, r"\d+")).to_pylist()}
    one_length = len(lengths) == 1 and min(lengths) > 2
    return matches(text, CODE)[index].sum() > (1 if one_length else max(1, ODD_SHARE * len(index)))


def _would_lose_digits(column: RawColumn, values: np.ndarray) -> bool:
    """Whether these are long whole numbers that recur, as codes do, and of which some would become one."""
    if not _WHOLE_IN_FLOAT32 < np.abs(values).max(initial=0) < 1e38 or (values % 1).any():
        return False
    n_codes, rounded = int((~is_missing(column.distinct[0])).sum()), np.unique(values)
    if 2 * len(rounded) <= n_codes:  # more digits than even float64 holds
        return True
    offset = offset_and_scale(values[:: max(1, len(values) // 10_000)])[0]
    n_kept = len(np.unique((rounded - offset).astype(np.float32)))
    merging = n_kept < n_codes if n_codes <= MOST_CATEGORIES else 2 * n_kept <= n_codes
    return merging and 2 * n_codes <= len(values)


def as_identifier(column: RawColumn, role: Role, outcome: Outcome) -> Finding | None:
    """If its values only tell the rows apart."""
    if role == "category":
        return Finding("identifier", column.name, NO_VALUE_TWICE) if seldom_repeats(column) else None
    values = whole_numbers(column) if role == "number" and column.table.named else None
    if values is None or not ((serial := is_serial(values)) or lie_evenly(values, distinct=True)):
        return None
    counts_rows = column.name == column.table.names[0] or (np.diff(values) > 0).all()
    counts_time = outcome.places.days is not None and follows(values, outcome.places.time)
    numbers_rows = serial and (counts_rows or counts_time or says_identifier(column.name))
    # Its effect may drift, and cancel out over the whole past.
    ranges, age = quantile_groups(values, 8), quantile_groups(outcome.places.time, 3)
    if numbers_rows or not any(outcome.is_told_by(one, 0) for one in (ranges, ranges // 2 * 3 + age)):
        return Finding("identifier", column.name, "an identifier", option="--numeric")
    return Finding("identifier", column.name, "a row's number", "doubtful", "--numeric") if serial else None


def seldom_repeats(column: RawColumn) -> bool:
    n_values, n_rows = len(_present(column)), _n_filled(column)
    return n_rows >= _FEWEST_CELLS and n_values > (0.5 if n_values > MOST_CATEGORIES else 0.9) * n_rows


def is_serial(values: np.ndarray) -> bool:
    """Whether whole numbers never repeat, though they lie so close that amounts would, or in equal steps."""
    known = np.sort(values[~np.isnan(values)])
    if len(known) < _FEWEST_CELLS or not np.diff(known).all():
        return False
    expected = (2 / (known[4:] - known[:-4])).sum()  # half the density at each
    return bool(expected > _TIES_MISSED or not np.ptp(np.diff(known)))


def lie_evenly(values: np.ndarray, distinct: bool) -> bool:
    """As random keys do, where amounts bunch. They never repeat if `distinct`, and else far beyond chance."""
    known = values[~np.isnan(values)]
    ordered = np.unique(known)
    if len(ordered) < _FEWEST_TO_LIE_EVENLY or distinct != (len(ordered) == len(known)):
        return False
    steps = np.diff(ordered)
    sparse = distinct or np.median(steps) > 20 * np.gcd.reduce(steps.clip(max=1e18).astype(np.int64))
    off = abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max()
    return bool(sparse and off < 0.02 + 1.5 / np.sqrt(len(ordered)))


def follows(values: np.ndarray, time: np.ndarray) -> bool:
    """Whether the values rise with the time, nearly without fail."""
    known = np.flatnonzero(~np.isnan(values))[:: 1 + len(values) // 10_000]
    ranks = np.array([np.sort(one[known]).searchsorted(one[known]) for one in (values, time)])
    return bool(len(known) > 2 and np.ptp(ranks, axis=1).all() and np.corrcoef(ranks)[0, 1] > 0.99)


def holds_entities(column: RawColumn, role: Role, outcome: Outcome, decimal: str, share: float = 1.0) -> bool:
    """Whether many values come again. Most numbers, and fewer values, must show that it matters which.

    The rows may be a random `share` of a table.
    """
    numeric = role == "number"
    if (
        role in ("date", "text")
        or column.holds_durations
        or (numeric and column.numbers.has_fractions(decimal))
    ):
        return False
    n_values, n_rows = len(_present(column)), _n_filled(column)
    if n_values < _FEWEST_ENTITIES or n_rows - n_values < max(
        _FEWEST_REPEATS, _SHARE_OF_REPEATS * n_rows * share
    ):
        return False
    numbers = (
        np.nan_to_num(column.numbers.read(decimal)[0], nan=np.nan, posinf=0, neginf=0) if numeric else None
    )
    if n_values > MOST_CATEGORIES and (numbers is None or lie_evenly(numbers, distinct=False)):
        return True
    return _persists(column, numbers, outcome)


def _persists(column: RawColumn, numbers: np.ndarray | None, outcome: Outcome) -> bool:
    """Whether a value's outcome is like its last one, beyond what its period and its size would explain."""
    (text, index), numeric = column.distinct, numbers is not None
    rows = np.flatnonzero(~is_missing(text)[index])
    rows = rows[np.argsort(outcome.places.period[rows], kind="stable")][-_ROWS_TESTED:]
    period, value, y = outcome.places.period[rows], index[rows], outcome.y[rows]
    left = 1.0 * (y == np.bincount(y).argmax() if outcome.n_classes else np.argsort(np.argsort(y)))
    groups = [period - period.min()]
    if numbers is not None:
        numbers = np.nan_to_num(numbers[rows])
        rank = np.searchsorted(np.sort(numbers), numbers) / len(rows)
        fine, coarse = ((rank * count).astype(np.int64) for count in (len(text) // 4, _RANGES_OVER_TIME))
        groups += [fine, groups[0] * _RANGES_OVER_TIME + coarse]
    for group in groups:
        left = centred(left, group)
    order = np.argsort(value, kind="stable")
    again = (np.diff(value[order]) == 0) & (np.diff(period[order]) > 0)
    before, after = left[order[:-1][again]], left[order[1:][again]]
    # A step in a number's effect shows in a few values alone, and those are not let count.
    pairs, products = (
        np.bincount(value[order[1:][again]], each, len(text)) for each in (None, before * after)
    )
    means = products[pairs > 0] / pairs[pairs > 0]
    if numeric and len(means):
        means = means.clip(*np.quantile(means, [0.1, 0.9]))
    likeness = means @ pairs[pairs > 0] / (np.linalg.norm(before) * np.linalg.norm(after) + 1e-12)
    least = _OF_CATEGORIES if not numeric else _OF_NUMBERS if len(text) > MOST_CATEGORIES else _OF_FEW_NUMBERS
    return bool(likeness > least and likeness * np.sqrt(len(before)) > _SURE)


def _words_in(cell: str) -> int:
    """Codes such as AB-12-X are one word, however many marks they have."""
    spelled = [word for word in split_words(cell) if word.isalpha()]
    unspaced = sum(len(word) == 1 and not word.isascii() for word in spelled)
    return min(len(spelled), len(cell.split()) + unspaced // 2)


def _present(column: RawColumn) -> pa.Array:
    text = column.distinct[0]
    return pc.filter(text, ~is_missing(text))


def _n_filled(column: RawColumn) -> int:
    text, index = column.distinct
    return int((~is_missing(text))[index].sum())
