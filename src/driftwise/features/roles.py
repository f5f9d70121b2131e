"""What a column may be besides numbers or a few categories: dates, free text, or entities that come back."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import is_missing, is_text, matches
from driftwise.data.parsing.dates import look_like_dates
from driftwise.data.parsing.times import could_count_dates
from driftwise.data.table import RawColumn
from driftwise.features.category_column import MOST_CATEGORIES
from driftwise.features.column_encoder import ColumnContext
from driftwise.features.number_column import IDENTIFIER_NAME
from driftwise.features.tokens import split_words

_DIGIT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_NUMBERING_NAME = re.compile(r"(?i:.*[\W_](no|nr|code)\.?|.*[a-z][\W_]?number)")
_DATE_WORD = re.compile(r"(?i:(?<![a-z])(date|datum|fecha|timestamp)(?![a-z]))|[a-z]Date")
_CELLS_SAMPLED = 200
_FEWEST_TEXTS = 20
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


def holds_dates(column: RawColumn, context: ColumnContext) -> bool:
    cells = column.cells
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return True
    if is_text(cells) and not column.numbers.are_plain:
        return look_like_dates(_present(column)[:_CELLS_SAMPLED])
    numbers = column.numbers.read()[0]
    known = np.flatnonzero(np.isfinite(numbers))[:: 1 + len(numbers) // 1000]
    if context.spelling is None or not context.spelling.dated or len(known) < _FEWEST_TEXTS:
        return False
    middle, days = np.median(numbers[known]), context.places.time[known]
    if could_count_dates(middle) and np.ptp(numbers[known]) and np.ptp(days):
        # A salary is as large as Excel's days, so they must be named so, or be spelled as the time and follow
        # it.
        spelled_alike = str(context.spelling.date_format).startswith(("excel", "epoch"))
        return bool(
            _DATE_WORD.search(column.name)
            or (spelled_alike and np.corrcoef(numbers[known], days)[0, 1] > 0.8)
        )
    if not 19e6 < middle < 21e6:
        return False
    present = _present(column)
    return bool(len(present) > _FEWEST_TEXTS and matches(present, _DIGIT_DATE).mean() > 0.98)


def holds_text(column: RawColumn) -> bool:
    """Sentences of many kinds, or phrases that seldom come twice."""
    present = _present(column)
    if not is_text(column.cells) or len(present) < _FEWEST_TEXTS:
        return False
    sample = present.to_pylist()[:: 1 + len(present) // _CELLS_SAMPLED]
    n_words = np.mean([_words_in(cell) for cell in sample])
    if n_words >= _WORDS_OF_A_SENTENCE:
        return len(present) > min(MOST_CATEGORIES, _n_filled(column) / 2)
    return bool(n_words >= _WORDS_OF_A_PHRASE) and len(present) > 0.8 * _n_filled(column)


def holds_entities(column: RawColumn, context: ColumnContext, numeric: bool) -> bool:
    """Whether many values come again. Numbers, and fewer values, must show that it matters which."""
    if numeric and column.numbers.has_fractions(context.decimal or "."):
        return False
    n_values, n_rows = len(_present(column)), _n_filled(column)
    if n_values < _FEWEST_ENTITIES or n_rows - n_values < max(_FEWEST_REPEATS, _SHARE_OF_REPEATS * n_rows):
        return False
    named_so = IDENTIFIER_NAME.fullmatch(column.name) or _NUMBERING_NAME.fullmatch(column.name)
    return (n_values > MOST_CATEGORIES and bool(named_so or not numeric)) or _persists(
        column, context, numeric
    )


def _persists(column: RawColumn, context: ColumnContext, numeric: bool) -> bool:
    """Whether a value's outcome is like its last one, beyond what its period and its size would explain."""
    text, index = column.distinct
    rows = np.flatnonzero(~is_missing(text)[index])
    rows = rows[np.argsort(context.places.period[rows], kind="stable")][-_ROWS_TESTED:]
    period, value, y = context.places.period[rows], index[rows], context.y[rows]
    outcome = y == np.bincount(y).argmax() if context.n_classes else np.argsort(np.argsort(y))
    groups = [period - period.min()]
    if numeric:
        numbers = np.nan_to_num(column.numbers.read(context.decimal or ".")[0][rows])
        rank = np.searchsorted(np.sort(numbers), numbers) / len(rows)
        fine, coarse = ((rank * count).astype(np.int64) for count in (len(text) // 4, _RANGES_OVER_TIME))
        groups += [fine, groups[0] * _RANGES_OVER_TIME + coarse]
    left = outcome.astype(np.float64)
    for group in groups:
        left -= (np.bincount(group, left) / np.bincount(group).clip(1))[group]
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
