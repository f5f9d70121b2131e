"""The rule by which each input column becomes a feature, or the reason why it does not."""

import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import MISSING_WORDS, distinct, is_missing, is_text, matches
from driftwise.data.parsing.dates import look_like_dates
from driftwise.data.parsing.numbers import decimal_implied, decimal_shown, has_percent_signs, read_numbers
from driftwise.data.table import Table
from driftwise.errors import DriftwiseWarning, require
from driftwise.wording import shown

MOST_CATEGORIES = 255
CODE = r"0\d+"
_LARGEST_VALUE = 1e30
_MOST_STRAY_TEXT = 0.2
_FEW_VALUES = 12
_SEPARATOR_WITH = {".": ",", ",": ";"}
_ROWS_TO_SHOW_IDENTIFIERS = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row|uuid)|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]"
)


@dataclass(frozen=True)
class NumberRule:
    """A numeric or boolean column.

    Attributes:
        percent: whether its cells had percent signs, with which 12% is 0.12.
        typical: the median size of its values other than 0.
        offset, scale: rescue values that float32 would blur or overflow.
    """

    name: str
    decimal: str = "."
    percent: bool = False
    typical: float = 0.0
    offset: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        require(self.decimal in _SEPARATOR_WITH, "the decimal mark")
        require(self.scale > 0 and self.typical >= 0, "the scale of a column")

    @property
    def column(self) -> Column:
        return Column(self.name)

    def encode(self, table: Table, at: int) -> np.ndarray:
        cells = table.column(at)
        values, stray = read_numbers(cells, self.decimal)
        if len(stray):
            first = f"{shown(cells[stray[0]].as_py())} in row {table.row_number(stray[0])}"
            message = (
                f"Column {self.name!r} holds numbers, but has text in {{rows}}, which is read as missing"
            )
            warn_about_rows(message, len(stray), first)
        if self.typical and has_percent_signs(cells) != self.percent:
            values = self._on_training_scale(values)
        values = np.where(np.isinf(values), np.nan, values)
        if (self.offset, self.scale) != (0.0, 1.0):
            values = values / self.scale - self.offset / self.scale
        return values.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=values).astype(np.float32)

    def _on_training_scale(self, values: np.ndarray) -> np.ndarray:
        """Percent signs have come or gone, and 12% may be 12 or 0.12 without its sign."""
        factor, size = 0.01 if self.percent else 100, _typical_size(values)
        if size == 0 or abs(np.log(size * factor / self.typical)) >= abs(np.log(size / self.typical)):
            return values
        change = "lacks the percent signs" if self.percent else "has percent signs, unlike the numbers"
        message = f"Column {self.name!r} {change} that it had in training; took 12% to be 12 in {{rows}}"
        warn_about_rows(message, len(values))
        return values * factor


@dataclass(frozen=True)
class CategoryRule:
    """A column of categories, the commonest first. Any other value is missing."""

    name: str
    categories: tuple[str, ...]

    def __post_init__(self) -> None:
        require(0 < len(self.categories) <= MOST_CATEGORIES, "the number of categories")

    @property
    def column(self) -> Column:
        return Column(self.name, len(self.categories))

    def encode(self, table: Table, at: int) -> np.ndarray:
        text, index = distinct(table.column(at))
        exact, loose = self._codes
        codes = [
            exact[cell] if cell in exact else loose.get(_loosely(cell))
            for cell in map(_tidy, text.to_pylist())
        ]
        return np.array(codes, np.float32)[index]

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {category: code for code, category in enumerate(self.categories)}
        return exact, {_loosely(category): code for category, code in reversed(exact.items())}


Rule = NumberRule | CategoryRule


def learn_rules(table: Table, positions: list[int], decimal: str | None) -> tuple[list[Rule], dict[str, str]]:
    """A rule for each usable column, and for each of the others the reason why it is left out."""
    marks = {} if decimal else _decimals_shown(table, positions)
    usual = decimal or _usual_mark(marks)
    rules: list[Rule] = []
    left_out: dict[str, str] = {}
    for at in positions:
        rule = _learn_rule(table, at, marks.get(at, usual))
        if isinstance(rule, str):
            left_out[table.names[at]] = rule
        else:
            rules.append(rule)
    return rules, left_out


def adapted_rules(
    rules: dict[int, NumberRule], table: Table, decimal: str | None, new_separator: bool
) -> dict[str, NumberRule]:
    """The rules for the columns at these positions, by name, with the decimal marks of new rows."""
    marks = {} if decimal else _decimals_shown(table, list(rules))
    # A column that proves nothing follows the others, if any of them has changed its mark.
    if any(rules[at].decimal != mark for at, mark in marks.items()):
        decimal = _usual_mark(marks)
    adapted = {}
    for at, rule in rules.items():
        mark = marks.get(at, decimal)
        if mark is None and new_separator and not marks and table.separator != _SEPARATOR_WITH[rule.decimal]:
            mark = _likelier_mark(rule, table.column(at))
        adapted[rule.name] = replace(rule, decimal=mark or rule.decimal)
    return adapted


def _likelier_mark(rule: NumberRule, cells: pa.Array) -> str | None:
    """For `1,234` in a file from elsewhere: the mark that gives numbers of the size seen in training."""
    readings = {mark: read_numbers(cells, mark)[0] for mark in ".,"}
    differ = (readings["."] != readings[","]) & np.isfinite(readings["."])
    if not (differ.any() and rule.typical):
        return None
    mark = min(readings, key=lambda mark: abs(np.log(_typical_size(readings[mark][differ]) / rule.typical)))
    warnings.warn(
        f"In column {rule.name!r}, read {shown(cells[int(differ.argmax())].as_py())} as "
        f"{readings[mark][differ][0]:g}, going by its size in training. If that is wrong, give --decimal.",
        DriftwiseWarning,
        stacklevel=2,
    )
    return mark


def _decimals_shown(table: Table, positions: list[int]) -> dict[int, str]:
    """The decimal mark of each column that proves its own, and is not text with a number here and there."""
    marks = {}
    for at in positions:
        cells = table.column(at)
        if (mark := decimal_shown(cells)) and _mostly_numbers(*read_numbers(cells[:200], mark)):
            marks[at] = mark
    return marks


def _usual_mark(marks: dict[int, str]) -> str | None:
    """The mark that most columns show, or None on a tie."""
    lead = sum(1 if mark == "." else -1 for mark in marks.values())
    return None if lead == 0 else "." if lead > 0 else ","


def _mostly_numbers(values: np.ndarray, stray: np.ndarray) -> bool:
    return len(stray) <= _MOST_STRAY_TEXT * (len(stray) + int((~np.isnan(values)).sum()))


def _learn_rule(table: Table, at: int, decimal: str | None) -> Rule | str:
    name, cells = table.names[at], table.column(at)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "dates"
    if pa.types.is_nested(cells.type):
        return "lists or records"
    if has_codes(cells):
        return _category_rule(name, cells)
    values, stray = read_numbers(cells, decimal or ".")
    if len(stray) and (not _mostly_numbers(values, stray) or len(cells.unique()) <= _FEW_VALUES):
        return _category_rule(name, cells)
    if decimal is None and (decimal := decimal_implied(name, cells, table.separator)) == ",":
        values = read_numbers(cells, decimal)[0]
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return "empty"
    if len(finite) == len(values) and finite.min() == finite.max():
        return "constant"
    if table.named and _numbers_rows(name, at, finite):
        return "an identifier"
    sample = finite[:: max(1, len(finite) // 10_000)]
    return NumberRule(
        name, decimal or ".", has_percent_signs(cells), _typical_size(sample), *_offset_and_scale(sample)
    )


def has_codes(cells: pa.Array) -> bool:
    """Whether digits start with a zero, in a column that is not mostly fractions."""
    if not is_text(cells) or matches(cells[:200], r".*\d[.,]\d.*").sum() > min(len(cells), 200) / 2:
        return False
    return bool(matches(cells.unique(), rf"\s*{CODE}\s*").any())


def _numbers_rows(name: str, at: int, values: np.ndarray) -> bool:
    """Whether whole numbers only tell rows apart: by the column's name, or as a counter in first place."""
    named_so = _IDENTIFIER_NAME.fullmatch(name) is not None
    if len(values) < _ROWS_TO_SHOW_IDENTIFIERS or not (named_so or at == 0) or (values % 1).any():
        return False
    if named_so:
        return len(np.unique(values)) == len(values)
    return len(values) >= 100 and bool((np.diff(values) == 1).all())


def _typical_size(values: np.ndarray) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)]).clip(1e-100, 1e100)
    return float(np.median(sizes)) if len(sizes) else 0.0


def _offset_and_scale(sample: np.ndarray) -> tuple[float, float]:
    low, middle, high = map(float, np.percentile(sample, [5, 50, 95], method="nearest"))
    spread = high / 2 - low / 2
    offset = middle if 0 < spread < 1e-5 * abs(middle) else 0.0
    return offset, spread if spread > 1e15 or 1e-300 < spread < 1e-20 else 1.0


def _category_rule(name: str, cells: pa.Array) -> CategoryRule | str:
    text, index = distinct(cells)
    sizes, missing = np.bincount(index, minlength=len(text)), is_missing(text)
    n_present, n_distinct = int(sizes[~missing].sum()), int((~missing).sum())
    if look_like_dates(text.filter(~missing)[:200]):
        return "dates"
    most_distinct = 0.5 if n_distinct > MOST_CATEGORIES else 0.9
    if n_present >= _ROWS_TO_SHOW_IDENTIFIERS and n_distinct > most_distinct * n_present:
        return "an identifier or free text"
    # Beside empty cells, a lone word such as NA or None is a value: the file spells "missing" otherwise.
    absent = {cell.lower() for cell in text.filter(missing).to_pylist()}
    if "" in absent and len(absent) == 2 and absent & MISSING_WORDS & {"na", "none"}:
        missing = matches(text, "")
    counts: Counter[str] = Counter()
    for category, size in zip(text.filter(~missing).to_pylist(), sizes[~missing].tolist(), strict=True):
        counts[_tidy(category)] += size
    if not counts:
        return "empty"
    if len(counts) == 1 and not missing.any():
        return "constant"
    commonest = sorted(counts, key=lambda category: (-counts[category], category))
    return CategoryRule(name, tuple(commonest[:MOST_CATEGORIES]))


def _tidy(category: str) -> str:
    """One spelling for text that looks the same: accents composed, and spaces plain and single."""
    return " ".join(unicodedata.normalize("NFC", category).split())


def _loosely(category: str) -> str:
    """What is left of a category once a spreadsheet has changed its case or eaten its zeros."""
    folded = category.casefold()
    code = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", folded)
    return code[1] if code else folded
