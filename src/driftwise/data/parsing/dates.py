"""Dates written as text, read into wall-clock seconds since 1970 and offsets from UTC."""

import re
import unicodedata
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_mask, matches

DAY = 86_400
ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}

_MONTH_NAMES = [
    "january february march april may june july august september october november december",
    "januar|janner|jan februar marz|mrz|maerz april mai juni juli august september oktober november dezember",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart|mrt april mei|maj juni juli augustus september oktober november december",
]
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1}
_ZONE_HOURS |= {"mesz": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_STAMP = (
    r"^(?P<date>.*?)(?:(?:t|,? +(?:at +|um +)?|_|:)(?P<hour>\d{1,2})"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? *(?P<half>[ap]\.?m\.?)?| *(?P<short>[ap]m))"
    rf" *(?P<zone>{'|'.join(_ZONE_HOURS)})? *(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?:\[.*\])?(?P<year> \d{4})?)?$"
)
_COMPACT_STAMP = r"^(\d{8})t?(\d\d)(\d\d)(\d\d)"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"
_FIRST_TWO_DIGIT_YEAR = 1969


class Stamps(NamedTuple):
    """Wall-clock seconds since 1970, NaN where unread, and seconds east of UTC, NaN where not given."""

    seconds: np.ndarray
    offset: np.ndarray


def read_iso(text: pa.Array) -> Stamps | None:
    """The fast way, for a column that is all ISO dates without zones."""
    if not matches(text[:16].drop_null(), _ISO).all():
        return None
    try:
        seconds = seconds_of(text.cast(pa.timestamp("us")))
    except pa.ArrowInvalid:
        return None
    return Stamps(seconds, np.full(len(seconds), np.nan))


def seconds_of(timestamps: pa.Array) -> np.ndarray:
    moments = timestamps.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def read_dates(text: pa.Array, orders: list[str]) -> list[Stamps]:
    """Trimmed text, read once for each order ("dmy", "mdy", "ymd") that a date like 01/02/03 may have."""
    lower = pc.replace_substring_regex(pc.utf8_lower(text), r"[\s\p{Zs}]+", " ")
    parts = pc.extract_regex(pc.replace_substring_regex(lower, _COMPACT_STAMP, r"\1 \2:\3:\4"), _STAMP)
    dates = pc.binary_join_element_wise(parts.field("date"), parts.field("year"), "").dictionary_encode()
    time_of_day, offset = _time_of_day(parts), _offset(parts)
    spelled, index = dates.dictionary.to_pylist(), dates.indices.to_numpy()
    return [
        Stamps(np.array([_day_number(date, order) for date in spelled])[index] * DAY + time_of_day, offset)
        for order in orders
    ]


def read_formatted(text: pa.Array, date_format: str) -> Stamps:
    """Text read by a `strptime` format."""
    seconds, offset = np.full(len(text), np.nan), np.full(len(text), np.nan)
    if re.fullmatch(r"(%[dmyY])+", date_format):  # kept as a number, a date loses its first zero
        text = pc.utf8_lpad(text, len(date_format) + 2 * date_format.count("Y"), "0")
    if re.search("%[VWU]", date_format) and not re.search("%[uwaAd]", date_format):  # a week starts on Monday
        text, date_format = pc.binary_join_element_wise(text, "1", " "), f"{date_format} %u"
    for at, cell in enumerate(text.to_pylist()):
        try:
            moment = datetime.strptime(cell, date_format)
        except (ValueError, re.error):
            continue
        seconds[at] = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        if (east := moment.utcoffset()) is not None:
            offset[at] = east.total_seconds()
    return Stamps(seconds, offset)


def order_of_format(date_format: str) -> str | None:
    """The order of day, month and year in a `strptime` format that has all three."""
    letters = re.findall(r"%([dmbByY])", date_format)
    order = "".join(letters).lower().replace("b", "m")
    return order if order in ORDERS.values() else None


def look_like_dates(text: pa.Array) -> bool:
    """Whether nearly all cells are whole dates, and not codes or version numbers that could pass for some."""
    with_a_year = r"\d{4}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d{4}"
    whole = rf"(?i).*(?:{with_a_year}|\d/\d\d?/\d\d|\d\d\.\d\d\.\d\d|[a-z]{{3}}.*\d).*"
    if len(text) == 0 or matches(text, whole).mean() < 0.9:
        return False
    return any(np.isfinite(stamps.seconds).mean() >= 0.9 for stamps in read_dates(text, ["dmy", "mdy"]))


def month_number(name: str) -> int | None:
    plain = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
    return _months().get(plain.rstrip("."))


@cache
def _months() -> dict[str, int]:
    """Every month's name and abbreviation that means one month only."""
    meanings: dict[str, set[int]] = {}
    for language in _MONTH_NAMES:
        for number, names in enumerate(language.split(), start=1):
            for name in names.split("|"):
                for length in {3, 4, 5, len(name)}:
                    meanings.setdefault(name[:length], set()).add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}


def _numbers(parts: pa.StructArray, name: str) -> np.ndarray:
    digits = pc.replace_substring(parts.field(name), ",", ".")
    return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy()


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    hour, minute, second = (_numbers(parts, name) for name in ("hour", "minute", "second"))
    half = pc.binary_join_element_wise(parts.field("half"), parts.field("short"), "")
    morning, afternoon = (as_mask(pc.starts_with(half, letter)) for letter in "ap")
    hour = np.where((morning | afternoon) & (hour <= 12), hour % 12 + 12 * afternoon, hour)
    seconds = hour * 3600 + minute * 60 + second
    return np.where((seconds <= DAY) & (minute < 60) & (second < 61), seconds, np.nan)


def _offset(parts: pa.StructArray) -> np.ndarray:
    zone = pc.index_in(parts.field("zone"), pa.array(list(_ZONE_HOURS)))
    named = pa.array(list(_ZONE_HOURS.values()), pa.float64()).take(zone).to_numpy(zero_copy_only=False)
    east, west = (as_mask(pc.equal(parts.field("sign"), sign)) for sign in "+-")
    size = _numbers(parts, "hours") * 3600 + _numbers(parts, "minutes") * 60
    return np.where(east, size, np.where(west, -size, named * 3600))


def _day_number(date: str, order: str) -> float:
    """Days since 1970 of a date without a time, or NaN."""
    try:
        return float((_date(date, order) - datetime(1970, 1, 1)).days)
    except (ValueError, OverflowError):
        return np.nan


def _date(date: str, order: str) -> datetime:
    if len(date) > 60:
        raise ValueError(date)
    date = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b|\b(of|de)\b|[年月日]", " ", _WEEKDAY.sub("", date))
    match re.findall(r"\d+|[^\W\d_]+", date):
        case [year, "q", quarter] | ["q", quarter, year] | [quarter, "q", year]:
            return datetime(_year(year), 3 * int(quarter) - 2, 1)
        case [year, "w", week, *weekday] if len(weekday) <= 1:
            return datetime.fromisocalendar(_year(year), int(week), int(weekday[0]) if weekday else 1)
        case [year, "m", month]:
            return datetime(_year(year), int(month), 1)
        case [digits] if len(digits) in (4, 6, 8) and digits == date:
            return datetime(_year(digits[:4]), int(digits[4:6] or 1), int(digits[6:] or 1))
        case [year, month] if len(year) == 4 and year.isdigit():
            return datetime(_year(year), _month(month), 1)
        case [month, year] if len(year) == 4 or (
            month_number(month) and " " not in date
        ):  # a spreadsheet shows Mar-24
            return datetime(_year(year), _month(month), 1)
        case [first, second, third]:
            if len(first) == 4 and first.isdigit():
                order = "ymd"
            elif not first.isdigit():
                order = "mdy"
            elif not second.isdigit():
                order = "ymd" if order == "ymd" and len(third) <= 2 else "dmy"
            fields = dict(zip(order, (first, second, third), strict=True))
            return datetime(_year(fields["y"]), _month(fields["m"]), int(fields["d"]))
    raise ValueError(date)


def _month(word: str) -> int:
    return int(word) if word.isdigit() else month_number(word) or 0


def _year(digits: str) -> int:
    if len(digits) == 2:
        return _FIRST_TWO_DIGIT_YEAR + (int(digits) - _FIRST_TWO_DIGIT_YEAR) % 100
    if len(digits) != 4:
        raise ValueError(digits)
    return int(digits)
