"""The options that say how to read a table. `FitSettings` describes each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from driftwise.data.table import Columns, Table
from driftwise.errors import DriftwiseError


@dataclass(eq=False, repr=False, kw_only=True)
class SharedOptions:
    time: Columns = None
    period: str | float | None = None
    horizon: int = 1
    timezone: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    holidays: str | None = None
    image: str | int | None = None
    drop: Columns = None
    keep: Columns = None
    categorical: Columns = None
    numeric: Columns = None
    text: Columns = None
    missing: Any = None
    label_delay: str | float | None = None
    known_at: str | int | None = None
    id: str | int | None = None
    monotonic_cst: Mapping[Any, int] | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class TableOptions(SharedOptions):
    """With those that only a numeric target has."""

    bounds: Any = None
    series: Columns = None
    absent: Literal["zero", "unknown"] | None = None
    past_only: Columns = None


OPTION_NAMES = tuple(one.name for one in fields(TableOptions))
_OF_ONE_COLUMN = ("image", "known_at", "id")
COLUMN_OPTIONS = (*(one.name for one in fields(TableOptions) if one.type == Columns), *_OF_ONE_COLUMN)
# A column may be named by one of these at most.
_ROLES = ("time", *_OF_ONE_COLUMN, "drop", "past_only", "categorical", "numeric", "text")


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def named_by(options: TableOptions, option: str, table: Table, before_events: bool = False) -> list[str]:
    """The names of an option's columns. It may give them by index, in a list, or with commas between.

    `before_events`, their features are passed over, such as "calls: count, ever".
    """
    given = getattr(options, option)
    if given is False and option == "series":
        return []
    parts = given if isinstance(given, Iterable) and not isinstance(given, str | tuple) else [given]
    if before_events:
        parts = [part for part in parts if ": " not in str(part) or table.position(str(part)) is not None]
    role = option if option in ("time", "image") else flag(option)
    return [*dict.fromkeys(table.names[at] for part in parts for at in table.find_all(part, role))]


def refuse_two_roles(options: TableOptions, table: Table) -> None:
    seen: dict[str, str] = {}
    for option in _ROLES:
        for name in named_by(options, option, table):
            if seen.setdefault(name, option) != option:
                raise DriftwiseError(
                    f"The column {name!r} is named by two of the options, {flag(seen[name])} and "
                    f"{flag(option)}. Give it one role."
                )


def check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise DriftwiseError(f"--decimal must be '.' or ',', not {decimal!r}.")
