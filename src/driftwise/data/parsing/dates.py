"""Dates written as text, read into wall-clock seconds since 1970 and offsets from UTC."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import as_mask, matches

DAY = 86_400
# The formats below are those of dates as `_plainly` writes them. Each is tried with a short year too.
ORDERS = {
    "day-first": ["%d|%m|%Y"],
    "month-first": ["%m|%d|%Y"],
    "year-first": ["%Y|%m|%d", "%Y|m%m|%d"],
}
_IN_ANY_ORDER = ["%d|m%m|%Y", "m%m|%d|%Y", "%Y|q%m", "q%m|%Y", "%Y|m|%m", "m%m-%Y"]
_WITH_LONG_YEAR = ["%Y|%m|%d", "%Y|m%m|%d", "%Y|%m", "%Y|m%m", "%m|%Y", "m%m|%Y", "%G|w|%V|%u"]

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
    r"(?: *\(?(?:dst|std|\*)\)?)?"  # marks of the hour that daylight saving repeats
    rf" *\(?(?P<zone>{'|'.join(_ZONE_HOURS)})?\)? *(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?:\[.*\])?(?P<year> \d{4})?)?$"
)
_COMPACT_STAMP = r"^(\d{8})t?(\d\d)(\d\d)(\d\d)"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"


class Stamps(NamedTuple):
    """Wall-clock seconds since 1970, NaN where unread, and seconds east of UTC, NaN where not given."""

    seconds: np.ndarray
    offset: np.ndarray


def seconds_of(timestamps: pa.Array) -> np.ndarray:
    moments = timestamps.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def read_dates(text: pa.Array) -> dict[str, Stamps]:
    """Trimmed text, read in each of the `ORDERS` that a date like 01/02/03 may have."""
    if matches(text[:16].drop_null(), _ISO).all():
        with suppress(pa.ArrowInvalid):
            seconds = seconds_of(text.cast(pa.timestamp("us")))
            return dict.fromkeys(ORDERS, Stamps(seconds, np.full(len(text), np.nan)))
    lower = pc.replace_substring_regex(pc.utf8_lower(text.fill_null("")), r"[\s\p{Zs}]+", " ")
    parts = pc.extract_regex(pc.replace_substring_regex(lower, _COMPACT_STAMP, r"\1 \2:\3:\4"), _STAMP)
    dates = pc.binary_join_element_wise(parts.field("date"), parts.field("year"), "").dictionary_encode()
    plain = np.array([_plainly(date) for date in dates.dictionary.to_pylist()], object)
    time_of_day, offset, index = _time_of_day(parts), _offset(parts), dates.indices.to_numpy()
    readings = {}
    for order, own in ORDERS.items():
        formats = [*own, *_IN_ANY_ORDER]
        formats += [*(long.replace("%Y", "%y") for long in formats), *_WITH_LONG_YEAR]
        readings[order] = Stamps(_seconds(plain, formats)[index] + time_of_day, offset)
    return readings


def read_formatted(text: pa.Array, date_format: str) -> Stamps:
    """Text read by a `strptime` format."""
    seconds, offset = np.full(len(text), np.nan), np.full(len(text), np.nan)
    if re.fullmatch(r"(%[dmyY])+", date_format):  # kept as a number, a date loses its first zero
        text = pc.utf8_lpad(text, len(date_format) + 2 * date_format.count("Y"), "0")
    if re.search("%[VWU]", date_format) and not re.search("%[uwaAd]", date_format):  # a week starts on Monday
        text, date_format = pc.binary_join_element_wise(text, "1", " "), f"{date_format} %u"
    for at, cell in enumerate(text.fill_null("").to_pylist()):
        try:
            moment = datetime.strptime(cell, date_format)
        except (ValueError, re.error):
            continue
        if "%V" in date_format and f"{moment:%G}" not in cell:  # a week 53 that the year lacks
            continue
        seconds[at] = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        if (east := moment.utcoffset()) is not None:
            offset[at] = east.total_seconds()
    return Stamps(seconds, offset)


def read_weeks(text: pa.Array, from_sunday: bool) -> Stamps:
    """The Mondays of weeks such as 2014-W53. A week is in the year of its fourth day, whichever is first."""
    parts = pc.extract_regex(text.fill_null(""), r"(?i)^(?:(?P<year>\d{4})[-/ ]?w?(?P<week>\d\d?)|.*)$")
    year, week = (_numbers(parts, name).astype(np.int64) for name in ("year", "week"))
    first, following = ((year - 1970 + more).astype("M8[Y]").astype("M8[D]").astype(int) for more in (0, 1))
    fourth = first + (-first - from_sunday) % 7 + 7 * (week - 1)  # day 0 was a Thursday
    monday = np.where((week > 0) & (fourth < following), fourth - 3 + from_sunday, np.nan)
    return Stamps(monday * DAY, np.full(len(text), np.nan))


def order_of_format(date_format: str) -> str | None:
    """Which of the `ORDERS` a format has, if it is one of them or has day, month and year."""
    letters = "".join(re.findall(r"%([dmbByY])", date_format)).lower().replace("b", "m")
    by_letters = dict(zip(("dmy", "mdy", "ymd"), ORDERS, strict=True))
    return date_format if date_format in ORDERS else by_letters.get(letters)


def look_like_dates(text: pa.Array) -> bool:
    """Whether nearly all cells are whole dates, and not codes or version numbers that could pass for some."""
    with_a_year = r"\d{4}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d{4}"
    whole = rf"(?i).*(?:{with_a_year}|\d/\d\d?/\d\d|\d\d\.\d\d\.\d\d|[a-z]{{3}}.*\d).*"
    if len(text) == 0 or matches(text, whole).mean() < 0.9:
        return False
    return any(np.isfinite(stamps.seconds).mean() >= 0.9 for stamps in read_dates(text).values())


def look_like_times(text: pa.Array) -> bool:
    """`look_like_dates`, or months, weeks or quarters with their year: 2024-03, 03/2024, 2024Q1."""
    coarse = r"(?i)(?:19|20)\d\d(?:[-/]\d\d|[- ]?[mqw]\d\d?)|(?:\d\d?/|q\d[- ]?)(?:19|20)\d\d"
    return look_like_dates(text) or (len(text) > 0 and matches(text, coarse).mean() >= 0.9)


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


def _plainly(date: str) -> str:
    """A date's parts between bars, without filler. March is m3, and the second quarter q4, by its month."""
    date = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b|\b(of|de)\b|[年月日]", " ", _WEEKDAY.sub("", date))
    date = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", date))  # accents
    if not re.search(r"\d", date):  # pandas would take "now" and "today" at their word
        return ""
    if packed := re.fullmatch(r"(\d{4})(\d\d)?(\d\d)?", date):
        return "|".join(packed.groups("1"))
    words = re.findall(r"\d+|[^\W\d_]+", date)
    plain = "|".join(f"m{_months()[word]}" if word in _months() else word for word in words)
    plain = re.sub(r"q\|0?(\d)\b|^(\d)\|q", lambda found: f"q{3 * int(found[1] or found[2]) - 2}", plain)
    plain = re.sub(r"^(\d\d\|w)", r"20\1", re.sub(r"(w\|\d+)$", r"\1|1", plain))
    # A spreadsheet shows a month as Mar-24, whereas Mar 24 is a day.
    return plain if " " in date else re.sub(r"^(m\d+)\|(\d\d)$", r"\1-\2", plain)


def _seconds(dates: np.ndarray, formats: list[str]) -> np.ndarray:
    """Seconds since 1970 by the first format that fits each date, or NaN."""
    seconds = np.full(len(dates), np.nan)
    for date_format in formats:
        if (unread := np.isnan(seconds)).any():
            read = pd.to_datetime(dates[unread], format=date_format, errors="coerce")
            if "%V" in date_format:  # pandas 2 moves a week 53 that the year lacks to the next year
                read = read.where(read.strftime("%G") == dates[unread].astype("U4"))
            seconds[unread] = seconds_of(pa.array(read))
    return seconds
