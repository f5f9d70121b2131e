"""A column of categories, as codes."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from driftwise.data.capacity import MOST_CATEGORIES
from driftwise.data.domains import Column
from driftwise.data.notices import warn_about_rows
from driftwise.data.parsing.cells import is_missing, matches
from driftwise.data.plain_cells import is_empty
from driftwise.data.table import RawColumn, alike_spellings
from driftwise.errors import DriftwiseError, require
from driftwise.features.cells import ColumnContext
from driftwise.plan.findings import Finding
from driftwise.plan.keys import loose_spelling, tidy
from driftwise.plan.roles import NO_VALUE_TWICE
from driftwise.wording import counted, shown

_NUMBER = r"-?\d+(?:[.,]\d+)?"
_FEWEST_TO_JUDGE, _COMMON = 30, 0.002
# A new category in a row or two is everyday.
_UNSEEN_ROWS_TO_WARN_OF = 3


@dataclass(frozen=True)
class CategoryEncoder:
    """A column of categories, the commonest first. Any other value is missing.

    Attributes:
        partial: whether training had many rarer values too, which are known at most by their history.
        exact: whether letter case tells its values apart.
    """

    name: str
    categories: tuple[str, ...]
    partial: bool = False
    exact: bool = False

    def __post_init__(self) -> None:
        require(0 < len(self.categories) <= MOST_CATEGORIES, "the number of categories")

    @classmethod
    def fit(cls, column: RawColumn, context: ColumnContext) -> Self | Finding:
        text, index = column.distinct
        sizes, missing = np.bincount(index, minlength=len(text)), is_missing(text)
        if column.categorical:
            missing = matches(text, "")
        elif len({cell.lower() for cell in text.filter(missing).to_pylist()}) > 1:
            missing = missing & ~matches(text, "(?i)na|none")  # the column spells "missing" otherwise
        counts: Counter[str] = Counter()
        for category, size in zip(text.filter(~missing).to_pylist(), sizes[~missing].tolist(), strict=True):
            counts[tidy(category)] += size
        for spelling, usual in () if context.exact else alike_spellings(counts).items():
            counts[usual] += counts.pop(spelling) if spelling != usual else 0
        if not counts:
            return Finding("constant", column.name, "empty")
        if len(counts) == 1 and not missing.any():
            return Finding("constant", column.name, "constant")
        commonest = sorted(counts, key=lambda category: (-counts[category], category))
        # A value of a single row may be somebody's name, and all that it could teach is that row's label.
        shared = [category for category in commonest if counts[category] > 1]
        if not shared:
            return Finding("identifier", column.name, NO_VALUE_TWICE)
        n_single = len(commonest) - len(shared)
        partial = n_single > max(2, 0.02 * counts.total())
        return cls(column.name, tuple(shared[:MOST_CATEGORIES]), partial, context.exact)

    def only_common(self, column: RawColumn) -> Self | None:
        """Without the values that have too few rows for a learner to judge."""
        sizes = np.bincount(np.nan_to_num(self.encode(column)[0], nan=MOST_CATEGORIES).astype(np.int64))
        n_common = int((sizes[:MOST_CATEGORIES] >= max(_FEWEST_TO_JUDGE, _COMMON * sizes.sum())).sum())
        return replace(self, categories=self.categories[:n_common], partial=True) if n_common else None

    @property
    def columns(self) -> tuple[Column, ...]:
        return (Column(self.name, len(self.categories), categories=self.categories),)

    def describe(self) -> str:
        full = self.partial or len(self.categories) == MOST_CATEGORIES
        return f"the {len(self.categories)} commonest" if full else counted(len(self.categories), "value")

    def encode(self, column: RawColumn) -> np.ndarray:
        text, index = column.distinct
        exact, loose = self._codes
        found = [
            exact.get(cell, loose.get(loose_spelling(cell.rstrip(". "))))
            for cell in map(tidy, text.to_pylist())
        ]
        codes = np.array(found, np.float32)
        self._warn_if_mostly_unseen(column, (np.isnan(codes) & ~is_missing(text))[index], codes[index])
        return codes[None, index]

    def check_kind(self, column: RawColumn) -> None:
        """Refuse numbers where training had only words, or the reverse: the column has been recoded."""
        cells = column.distinct[0].filter(~is_missing(column.distinct[0]))
        old, new = (matches(text, _NUMBER) for text in (pa.array(self.categories), cells))
        changed = len(new) and ((new.all() and not old.any()) or (old.all() and not new.any()))
        if changed and not self.partial and len(self.categories) < MOST_CATEGORIES:
            raise DriftwiseError(
                f"Column {self.name!r} held categories such as {shown(self.categories[0])} in training, and "
                f"now has only such as {column.cite(int(column.empty.argmin()))}. Write them as in training."
            )

    def encode_plain(self, cells: list[Any] | None) -> np.ndarray | None:
        exact = self._codes[0]
        if cells is None or not all(
            is_empty(cell) or (type(cell) is str and cell in exact) for cell in cells
        ):
            return None
        return np.array([[exact.get(cell, np.nan) for cell in cells]], np.float32)

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {category: code for code, category in enumerate(self.categories)}
        return exact, {
            loose_spelling(one.rstrip(". ")): code for one, code in reversed(exact.items()) if not self.exact
        }

    def _warn_if_mostly_unseen(self, column: RawColumn, unseen: np.ndarray, codes: np.ndarray) -> None:
        n_unseen, n_known = int(unseen.sum()), int((~np.isnan(codes)).sum())
        # Where the codes ran out, rare categories were seen and are still missing.
        only_rare = self.partial or (len(self.categories) == MOST_CATEGORIES and n_known > 0)
        if n_unseen < _UNSEEN_ROWS_TO_WARN_OF or n_unseen <= n_known or only_rare:
            return
        option = "" if "".join(self.categories).isascii() else ", and --encoding"
        message = (
            f"Most of column {self.name!r} was not seen in training: check its spelling{option}. "
            "It is read as missing in {rows}"
        )
        warn_about_rows(message, n_unseen, column.cite(int(unseen.argmax())))
