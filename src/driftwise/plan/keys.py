"""Keys: the columns that say which entity or series a row is of, and the search for them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.fingerprints import MIXER, mixed, of_bytes
from driftwise.data.parsing.cells import distinct, is_missing, is_text, matches
from driftwise.data.table import RawColumn, Table
from driftwise.plan.numbers import mostly_numbers

NO_KEY = np.uint64(0)
# One clash of spellings may be a slip of the pen.
_FEWEST_CLASHES = 2


@dataclass(frozen=True)
class Key:
    """Unless it is `exact`, values that a spreadsheet would make alike are one: see `loose_spelling`.

    Words such as NA are then no value.
    """

    names: tuple[str, ...]
    exact: bool = False

    def columns(self, table: Table) -> list[RawColumn]:
        return [table.raw(table.find(name, "key")) for name in self.names]

    def of(self, table: Table, whole: bool = False) -> np.ndarray:
        """A hash for each row, so that a model file holds nobody's name or number.

        It is `NO_KEY` where all its cells are empty or, if it must be `whole`, where any is.
        """
        parts, hashes = (
            [hashes_of(one, self.exact) for one in self.columns(table)],
            np.full(len(table), NO_KEY),
        )
        for part in parts:
            hashes = hashes * MIXER + part
        return np.where(np.all(parts, axis=0), hashes, NO_KEY) if whole else hashes

    @classmethod
    def in_rows(cls, names: Sequence[str], table: Table, time: np.ndarray | None) -> Self:
        """Exact where the rows show it: two spellings stand side by side, or differ as only codes do."""
        loose, exact = cls(tuple(names)), cls(tuple(names), True)
        clashes = [one for column in loose.columns(table) for one in _clashes(column)]
        if sum(sum(map(_has_odd_case, one)) > 1 for one in clashes) >= _FEWEST_CLASHES:
            return exact
        if time is None or not clashes:
            return loose
        merged, apart = (
            pd.DataFrame({"key": one.of(table), "time": time}).duplicated().sum() for one in (loose, exact)
        )
        return exact if merged > max(_FEWEST_CLASHES, 10 * apart) else loose


def _clashes(column: RawColumn) -> list[set[str]]:
    """Each set of values that have one loose spelling."""
    if not is_text(column.cells):
        return []
    text = column.distinct[0].filter(~is_missing(column.distinct[0]))
    if len(pc.utf8_lower(pc.utf8_ltrim(text, "0")).unique()) == len(text):
        return []
    groups: dict[str, set[str]] = {}
    for cell in text.to_pylist():
        groups.setdefault(loose_spelling(cell), set()).add(tidy(cell))
    return [one for one in groups.values() if len(one) > 1]


def _has_odd_case(cell: str) -> bool:
    return cell not in (cell.lower(), cell.upper(), cell.title(), cell.capitalize())


def hashes_of(column: RawColumn, exact: bool = False) -> np.ndarray:
    text, index = column.distinct
    spelled = map(tidy if exact else loose_spelling, text.to_pylist())
    return np.where(
        matches(text, "") if exact else is_missing(text),
        NO_KEY,
        of_bytes(one.encode(errors="replace") for one in spelled),
    )[index]


def places_among(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's place among the sorted `known` ones, or -1."""
    at = known.searchsorted(keys).clip(max=len(known) - 1)
    return np.where(known[at] == keys, at, -1)


def tidy(category: str) -> str:
    """One spelling for text that looks the same: accents composed, and spaces plain and single."""
    return " ".join(unicodedata.normalize("NFC", category).split())


def loose_spelling(category: str) -> str:
    """What is left of a category once a spreadsheet has changed its case or eaten its zeros."""
    folded = tidy(category).casefold()
    code = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", folded)
    return code[1] if code else folded


def loose_spellings(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The `loose_spelling` of each distinct cell, and each cell's index among them. Plain ones are quick."""
    text, index = distinct(cells)
    loose = pc.replace_substring_regex(pc.ascii_lower(text), r"^0*(\d+)(?:[.,]0+)?$", r"\1")
    if (odd := ~matches(text, "[!-~]*(?: [!-~]+)*")).any():
        loose = pc.replace_with_mask(
            loose, odd, pa.array(map(loose_spelling, text.filter(odd).to_pylist()), pa.string())
        )
    return loose, index


def lots_of(table: Table, names: Sequence[str]) -> np.ndarray:
    """A number from 0 to 1 for each row, which is the same for all the rows of a key, in any table."""
    hashes = []
    for name in names:
        loose, index = loose_spellings(table.column(table.find(name, "key")))
        hashes.append(pd.util.hash_array(loose.to_numpy(zero_copy_only=False), categorize=False)[index])
    return (mixed(hashes, len(table)) >> np.uint64(11)) / 2.0**53


def may_be_a_key(column: RawColumn, rows_each: float) -> bool:
    """Whether its values are no fractions, and have so many rows each."""
    if mostly_numbers(column) and column.numbers.has_fractions():
        return False
    return 1 < len(column.distinct[0]) <= len(column.cells) / rows_each


def groups_of(codes: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    """Each row's combination of these codes, numbered from 0."""
    groups = np.zeros(n_rows, np.int64)
    for code in codes:
        groups = pd.factorize(groups * (int(code.max()) + 1) + code)[0]
    return groups


def longer_keys(
    codes: Mapping[str, np.ndarray], merit: Callable[[np.ndarray], float], most: int
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Keys that grow by the column of most merit, each with the rows' groups, until the caller stops."""
    names: list[str] = []
    groups: list[np.ndarray] = []
    while len(names) < min(most, len(codes)):
        tried = {
            name: groups_of([*groups, code], len(code)) for name, code in codes.items() if name not in names
        }
        merits = {name: merit(one) for name, one in reversed(tried.items())}
        names = [*names, max(merits, key=merits.__getitem__)]
        groups = [tried[names[-1]]]
        yield names, groups[0]
