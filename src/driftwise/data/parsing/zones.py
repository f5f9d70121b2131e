"""Time zones: the one that the user names, and the one that a column's offsets show."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from difflib import get_close_matches
from operator import eq
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from driftwise.data.parsing.dates import DAY, Stamps
from driftwise.errors import DriftwiseError

_MOST_COMPARED = 200


def zone_named(zone: str) -> str:
    known, asked = {name.casefold(): name for name in available_timezones()}, str(zone).casefold()
    if asked not in known and not re.fullmatch(r"[+-][01]\d:[0-5]\d", asked):
        nearest = [known[name] for name in get_close_matches(asked, known, n=1, cutoff=0.5)] or [
            "Europe/Berlin"
        ]
        raise DriftwiseError(
            f"There is no --timezone {zone!r}. Give one such as {nearest[0]}, UTC or +05:30."
        )
    return known.get(asked, asked)


def zone_of(stamps: Stamps) -> str | None:
    """One whose clocks change as these offsets do. Of several, it has the rules that most of them have."""
    found = pd.Series(stamps.offset, stamps.seconds - stamps.offset).dropna().sort_index()
    changes = found.ne(found.shift()) | found.ne(found.shift(-1))
    found = found[changes | (np.arange(len(found)) % (1 + len(found) // 20) == 0)].tail(_MOST_COMPARED)
    if not 0 < found.index[0] <= found.index[-1] < 5e9:
        return None
    later = found.index[-1] + np.arange(0, 730 * DAY, 3 * DAY)
    alike: dict[tuple[float, ...], list[str]] = {}
    for zone in sorted(available_timezones()):
        if "/" in zone and all(map(eq, _offsets(zone, found.index), found)):
            alike.setdefault(tuple(_offsets(zone, later)), []).append(zone)
    return max(alike.values(), key=len)[0] if alike else None


def _offsets(zone: str, instants: Iterable[float]) -> Iterator[float]:
    local = (datetime.fromtimestamp(one, ZoneInfo(zone)).utcoffset() for one in instants)
    return (offset.total_seconds() if offset else 0.0 for offset in local)
