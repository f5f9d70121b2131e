"""Fiscal years, which are counted as the calendar year that they are first named after."""

import re

import pyarrow as pa

_YEARS = r"(?P<fy>fy[ -]?'?)?(?P<first>\d{4}|\d\d)(?: ?[-/–] ?(?P<second>\d{4}|\d\d))?"
_FISCAL = rf"(?i)(?:q(?P<before>[1-4])[ -]?)?{_YEARS}(?:[ -]?q(?P<after>[1-4]))?"


def as_calendar(text: pa.Array) -> pa.Array:
    """`2012-13`, `FY2012` or `Q3 FY12/13` as the first month of that year or quarter; anything else null."""
    return pa.array([_first_month(cell or "") for cell in text.to_pylist()], pa.string())


def _first_month(cell: str) -> str | None:
    found = re.fullmatch(_FISCAL, cell)
    if found is None or not (found["fy"] or (found["second"] and len(found["first"]) == 4)):
        return None
    year = int(found["first"])
    year += 0 if len(found["first"]) == 4 else 1900 if year >= 69 else 2000
    if found["second"] and not str(year + 1).endswith(found["second"]):
        return None
    return f"{year}-{3 * int(found['before'] or found['after'] or 1) - 2:02}"
