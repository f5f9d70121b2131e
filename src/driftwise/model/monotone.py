"""Which way the prediction may move with each column that the user constrained."""

from collections.abc import Sequence

import numpy as np

from driftwise.errors import DriftwiseError
from driftwise.features.columns import mostly_numbers
from driftwise.features.labelled_table import LabelledTable, TargetEncoder
from driftwise.model.decisions import affirmative_class, positive_class
from driftwise.model.settings import FitSettings


def positive_of(settings: FitSettings, target: TargetEncoder, class_rows: Sequence[int]) -> int:
    """Constraints are read as being about 1, true or yes, even where that is the commoner class."""
    usual = (
        affirmative_class(target.classes) if settings.monotonic_cst and settings.positive is None else None
    )
    return positive_class(target, settings.positive, class_rows) if usual is None else usual


def directions_for(settings: FitSettings, past: LabelledTable) -> dict[str, int]:
    """By column, for the number or for the last class."""
    table, n_classes, found, sign = past.table, past.context.n_classes, dict[str, int](), 1
    if settings.monotonic_cst and n_classes > 2:
        raise DriftwiseError(
            f"--increasing and --decreasing are for a number or for two classes, and there are {n_classes}."
        )
    if settings.monotonic_cst and n_classes == 2:
        sign = 2 * positive_of(settings, past.target, np.bincount(past.context.y, minlength=2).tolist()) - 1
    for name, direction in (settings.monotonic_cst or {}).items():
        column = table.raw(at := table.find(name, "--increasing" if direction > 0 else "--decreasing"))
        ordered = column.holds_durations or column.cells.type == "bool" or mostly_numbers(column)
        if direction and not (at in past.inputs and ordered):
            raise DriftwiseError(
                f"--increasing and --decreasing are for inputs that are numbers, and {column.name!r} is "
                "none. Write its values as numbers in their order."
            )
        found |= {column.name: sign * int(direction)} if direction else {}
    return found
