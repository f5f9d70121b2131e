"""A column of categories, as codes."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import is_missing, matches
from driftwise.data.parsing.dates import look_like_dates
from driftwise.data.table import RawColumn
from driftwise.errors import require
from driftwise.features.column_encoder import ColumnContext
from driftwise.wording import counted

MOST_CATEGORIES = 255
_ROWS_TO_SHOW_FREE_TEXT = 20
# A new category in a row or two is everyday.
_UNSEEN_ROWS_TO_WARN_OF = 3


@dataclass(frozen=True)
class CategoryEncoder:
    """A column of categories, the commonest first. Any other value is missing."""

    name: str
    categories: tuple[str, ...]

    def __post_init__(self) -> None:
        require(0 < len(self.categories) <= MOST_CATEGORIES, "the number of categories")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | str:
        text, index = column.distinct
        sizes, missing = np.bincount(index, minlength=len(text)), is_missing(text)
        if not context.declared:
            n_present, n_distinct = int(sizes[~missing].sum()), int((~missing).sum())
            if look_like_dates(text.filter(~missing)[:200]):
                return "dates"
            most_distinct = 0.5 if n_distinct > MOST_CATEGORIES else 0.9
            if n_present >= _ROWS_TO_SHOW_FREE_TEXT and n_distinct > most_distinct * n_present:
                return "an identifier or free text"
        # Beside empty cells, a lone word such as NA or None is a value: the file spells "missing" otherwise.
        absent = {cell.lower() for cell in text.filter(missing).to_pylist()}
        if column.categorical or absent in ({"", "na"}, {"", "none"}):
            missing = matches(text, "")
        counts: Counter[str] = Counter()
        for category, size in zip(text.filter(~missing).to_pylist(), sizes[~missing].tolist(), strict=True):
            counts[_tidy(category)] += size
        if not counts:
            return "empty"
        if len(counts) == 1 and not missing.any():
            return "constant"
        commonest = sorted(counts, key=lambda category: (-counts[category], category))
        return cls(column.name, tuple(commonest[:MOST_CATEGORIES]))

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.name, len(self.categories)),)

    def describe(self) -> str:
        full = len(self.categories) == MOST_CATEGORIES
        return f"the {MOST_CATEGORIES} commonest" if full else counted(len(self.categories), "value")

    def encode(self, column: RawColumn) -> np.ndarray:
        text, index = column.distinct
        exact = {category: code for code, category in enumerate(self.categories)}
        loose = {_loosely(category): code for category, code in reversed(exact.items())}
        found = [exact.get(cell, loose.get(_loosely(cell))) for cell in map(_tidy, text.to_pylist())]
        codes = np.array(found, np.float32)
        self._warn_if_mostly_unseen(column, (np.isnan(codes) & ~is_missing(text))[index], codes[index])
        return codes[None, index]

    def _warn_if_mostly_unseen(self, column: RawColumn, unseen: np.ndarray, codes: np.ndarray) -> None:
        n_unseen, n_known = int(unseen.sum()), int((~np.isnan(codes)).sum())
        # Where the codes ran out, rare categories were seen and are still missing.
        only_rare = len(self.categories) == MOST_CATEGORIES and n_known > 0
        if n_unseen < _UNSEEN_ROWS_TO_WARN_OF or n_unseen <= n_known or only_rare:
            return
        option = "" if "".join(self.categories).isascii() else ", and --encoding"
        message = (
            f"Most of column {self.name!r} was not seen in training: check its spelling{option}. "
            "It is read as missing in {rows}"
        )
        warn_about_rows(message, n_unseen, column.cite(int(unseen.argmax())))


def _tidy(category: str) -> str:
    """One spelling for text that looks the same: accents composed, and spaces plain and single."""
    return " ".join(unicodedata.normalize("NFC", category).split())


def _loosely(category: str) -> str:
    """What is left of a category once a spreadsheet has changed its case or eaten its zeros."""
    folded = category.casefold()
    code = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", folded)
    return code[1] if code else folded
