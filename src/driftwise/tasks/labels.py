"""The target column: which rows have a label, and what the classes are."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_object_dtype

from driftwise.data.capacity import MOST_CLASSES, MOST_LABEL_BYTES
from driftwise.data.parsing.cells import CODE, MISSING_MARKS, as_text, distinct, is_number, is_text, matches
from driftwise.data.parsing.codes import without_codes
from driftwise.data.parsing.numbers import read_numbers
from driftwise.data.table import alike_spellings, as_arrow, is_null
from driftwise.errors import DriftwiseError, require
from driftwise.plan.labelled_table import TargetContext
from driftwise.plan.numbers import DecimalClues
from driftwise.wording import listed, shown, the_target

_MOST_USUAL_CLASSES = 50
# Halves or tenths may be grades, if each comes up often.
_MOST_FRACTIONAL_CLASSES = 20
_ROWS_FOR_A_FRACTIONAL_CLASS = 10
TO_PREDICT_NUMBERS = "--task regression, or EvolvingRegressor"


@dataclass(frozen=True)
class ClassLabels:
    """The classes, sorted, and the name of the array type in which they were given."""

    labels: tuple[Any, ...]
    dtype: str

    def __post_init__(self) -> None:
        labels = self.labels
        require(re.fullmatch(r"str|object|bool|u?int\d\d?|float\d\d", self.dtype), "the type of the classes")
        require(2 <= len(set(labels)) == len(labels) <= MOST_CLASSES, "the number of classes")
        require(
            max(len(str(label).encode()) for label in labels) <= MOST_LABEL_BYTES, "the length of a class"
        )
        require(len(set(map(type, labels))) == 1 and labels[0] is not None, "the classes")

    @staticmethod
    def read(y: Any, clues: DecimalClues | None = None) -> tuple[np.ndarray, np.ndarray]:
        _refuse_mixed_types(y)
        return read_labels(y, clues.table.missing if clues else ())

    @classmethod
    def fit(cls, values: np.ndarray, index: np.ndarray, name: Any, context: TargetContext) -> Self:
        classes = values[np.unique(index)]
        check_classes(classes, len(index), the_target(name))
        return cls(tuple(classes.tolist()), "str" if classes.dtype.kind == "U" else classes.dtype.name)

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.labels, self.dtype)

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Each value's index among the classes, or -1. The text `1` is the class 1."""
        exact = {label: code for code, label in enumerate(self.labels)}
        as_written = {str(label): code for label, code in exact.items()}
        alike = alike_spellings(dict.fromkeys(map(str, values.tolist()), 0) | dict.fromkeys(as_written, 1))
        found = [exact.get(value, as_written.get(alike[str(value)], -1)) for value in values.tolist()]
        return np.array(found, np.int64)

    def encode_new(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (codes := self.codes(values)), codes >= 0

    def held_in(self, y: np.ndarray) -> np.ndarray:
        return y

    def encode(self, values: np.ndarray, index: np.ndarray) -> np.ndarray:
        y = self.codes(values)[index]
        if (y < 0).any():
            unseen = shown(values[index[y.argmin()]])
            raise DriftwiseError(f"The class {unseen} was not in the training data. Fit again with it.")
        return y


def _refuse_mixed_types(y: Any) -> None:
    """They could only come back as text."""
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        y = y.dtype.categories
    if is_object_dtype(getattr(y, "dtype", None)) and infer_dtype(y, skipna=True) in (
        "mixed",
        "mixed-integer",
    ):
        kinds = {type(label): label for label in y if not is_null(label)}
        if not all(issubclass(kind, str) for kind in kinds):
            raise DriftwiseError(
                f"The labels must be all text, all numbers or all booleans, and there are such as "
                f"{listed([f'{label!r:.40}' for label in kinds.values()])}. Give them one of those types."
            )


def read_labels(y: Any, missing: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes as `y` has them, and each row's index among them, -1 for no label.

    Labels that differ only in case, spaces or a last full stop are one class, with the commonest spelling.
    """
    cells = as_arrow(y, by_start=())
    cells = without_codes(cells, getattr(y, "name", None), missing) if missing else cells
    if not (is_number(cells) or pa.types.is_boolean(cells.type)):
        cells = as_text(cells)
    found = cells.unique().drop_null().sort()
    if is_text(found):
        index = pc.index_in(cells, found)
        counts = np.bincount(index.drop_null().to_numpy(), minlength=len(found)).tolist()
        usual = pa.array(
            alike_spellings(dict(zip(found.to_pylist(), counts, strict=True))).values(), cells.type
        )
        cells, found = usual.take(index), usual.unique().sort()
        found = found.filter(~matches(found, r"\s*"))
    classes = found.to_numpy(zero_copy_only=False, writable=True)
    if getattr(getattr(y, "dtype", None), "kind", "") == "U" and isinstance(y, np.ndarray):
        classes = classes.astype(str)
    return classes, pc.fill_null(pc.index_in(cells, found), -1).to_numpy().astype(np.int64)


def labels_from_file(cells: pa.Array) -> pa.Array:
    """A file's labels, trimmed, and as numbers or booleans where they would be written back the same."""
    if not is_text(cells):
        return cells
    classes, index = _text_labels(cells)
    values = pa.array(classes, pa.string())
    for convert in (int, float, {"True": True, "False": False}.__getitem__):
        try:
            converted = pa.array(list(map(convert, classes)))
        except (ValueError, KeyError, OverflowError):
            continue
        if classes and list(map(str, converted.to_pylist())) == classes:
            values = converted
    return values.take(pa.array(index, mask=index < 0))


def check_classes(classes: np.ndarray, n_rows: int, target: str) -> None:
    """Refuse a target that a classifier cannot learn."""
    if len(classes) < 2:
        raise DriftwiseError(
            f"{target} has only one class, {shown(classes[0])}. A classifier needs two or more: "
            "check the column, or add rows of another class."
        )
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise DriftwiseError(f"{target} contains infinity. Leave the cell empty where a row has no label.")
    if are_continuous(classes, n_rows):
        raise DriftwiseError(
            f"{target} has continuous values ({len(classes):,} different ones, such as "
            f"{shown(classes[-1])}), not classes. Predict it as a number ({TO_PREDICT_NUMBERS}), or cut it "
            "into bands."
        )
    if _too_many(classes, n_rows):
        raise DriftwiseError(
            f"{target} has {len(classes):,} different values in {n_rows:,} rows: an identifier or a "
            f"continuous quantity rather than classes (the limit is {MOST_CLASSES:,}). "
            "Choose another, or merge rare classes."
        )
    if max(len(str(label).encode()) for label in classes) > MOST_LABEL_BYTES:
        raise DriftwiseError(
            f"{target} has a label longer than {MOST_LABEL_BYTES:,} bytes, the limit. Shorten it."
        )


def as_numbers(classes: np.ndarray) -> np.ndarray | None:
    """The distinct labels as numbers, if nearly all of them are."""
    numbers, stray = read_numbers(as_arrow(classes))
    return numbers if len(stray) <= len(classes) // 10 else None


def are_continuous(classes: np.ndarray, n_rows: int) -> bool:
    """Whether these distinct labels are numbers that cannot be taken as classes."""
    if (numbers := as_numbers(classes)) is None:
        return False
    fractions = numbers[np.isfinite(numbers)] % 1
    grades = len(classes) <= min(_MOST_FRACTIONAL_CLASSES, n_rows // _ROWS_FOR_A_FRACTIONAL_CLASS)
    return bool(fractions.any() and not grades) or _too_many(classes, n_rows)


def _too_many(classes: np.ndarray, n_rows: int) -> bool:
    return len(classes) > min(MOST_CLASSES, max(_MOST_USUAL_CLASSES, n_rows // 2))


def _text_labels(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    text, index = distinct(cells)
    spellings = text.to_pylist()
    numbers, stray = read_numbers(text)
    keys: list[Any]
    # Among numbers NA is a gap and 1.0 is 1. Among words or codes, NA and None are classes like any other.
    if len(stray) == 0 and len(set(numbers[~np.isnan(numbers)])) > 1 and not _are_codes(text):
        keys = [None if np.isnan(number) else number for number in numbers.tolist()]
    else:
        keys = [None if cell.lower() in MISSING_MARKS or cell == "NaN" else cell for cell in spellings]
    names: dict[Any, str] = {}
    for at in np.argsort(-np.bincount(index, minlength=len(keys)), kind="stable"):
        if keys[at] is not None:
            names.setdefault(keys[at], spellings[at])
    codes = {key: code for code, key in enumerate(sorted(names))}
    return [names[key] for key in codes], np.array([codes.get(key, -1) for key in keys], np.int64)[index]


def _are_codes(text: pa.Array) -> bool:
    """Whether reading these as numbers could merge two: 01 and 1, sections 1.1 and 1.10, or long keys."""
    return bool(matches(text, rf"{CODE}|\d+\.\d*[1-9]0+|\d{{16,}}|\d+[eE]\d+").any())
