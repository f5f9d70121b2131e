"""Dates that come in parts: a year beside a month or a day, and fiscal years."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import distinct, is_missing, matches
from driftwise.data.table import fold_name
from driftwise.errors import DriftwiseError

_PARTS = {
    "year": r"y|yy|yr|yyyy|.*year|jahr|ann[eé]e|a[nñ]o",
    "quarter": r"q|qtr|.*quarter|quartal",
    "month": r"m|mm|mo|mon|mnth|.*month|monat|mois|mes",
    "week": r"w|wk|kw|.*week(.?(number|no))?|woche",
    "day": r"d|dd|.*day(.?of.?month)?|tag|jour|d[ií]a",
    "hour": r"h|hh|hr|.*hour|stunde",
    "minute": r"min|.*minute",
    "second": r"s|sec|.*second",
}
_YEARS = r"(?P<fy>fy[ -]?'?)?(?P<first>\d{4}|\d\d)(?: ?[-/–] ?(?P<second>\d{4}|\d\d))?"
_FISCAL = rf"(?i)(?:q(?P<before>[1-4])[ -]?)?{_YEARS}(?:[ -]?q(?P<after>[1-4]))?"


def joined_date(names: list[str], columns: list[pa.Array]) -> pa.Array:
    """The parts as one text. A row that lacks any part has no time."""
    texts = []
    for cells in columns:
        if pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.date32())
        text, index = distinct(cells)
        whole = pc.replace_substring_regex(text, r"^(\d+)[.,]0+$", r"\1")
        texts.append(pc.if_else(is_missing(text), None, whole).take(index))
    roles = [next((part for part in _PARTS if re.fullmatch(_PARTS[part], fold_name(n))), "") for n in names]
    if "year" not in roles and not matches(texts[0].drop_null()[:100], r"\d{4}").all():
        roles = ["date", "hour", "minute", "second"]
    elif "year" not in roles or "" in roles or len(set(roles)) < len(roles):
        roles = ["year", "month", "day", "hour", "minute", "second"]
    parts = dict(zip(roles, texts, strict=False))
    join = pc.binary_join_element_wise
    if "date" in parts:
        date = parts["date"]
    elif "month" in parts:
        date = join(*(parts[part] for part in ("year", "month", "day") if part in parts), "-")
    elif within := next((part for part in ("quarter", "week") if part in parts), None):
        date = join(parts["year"], pc.utf8_ltrim(parts[within], "QqWw"), within[0])
    else:
        raise DriftwiseError(
            f"The time columns {', '.join(names)} lack a month. Name them as year,month,day."
        )
    if "hour" not in parts:
        return date
    clock = [pc.utf8_lpad(parts[part], 2, "0") for part in ("hour", "minute", "second") if part in parts]
    return join(date, pc.replace_substring_regex(join(*clock, ":"), r"^(\d\d)$", r"\1:00"), " ")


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
