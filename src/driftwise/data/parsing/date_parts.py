"""A date that is spread over columns: year, month and day, or a date and a time of day."""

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
