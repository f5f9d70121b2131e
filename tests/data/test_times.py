from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwise import DriftwiseError, DriftwiseWarning, FitSettings
from driftwise.data.periods import Clock
from driftwise.model.fitting import encode

pytestmark = pytest.mark.filterwarnings("error")

DAYS = pd.Series(pd.date_range("2023-01-03", periods=80, freq="5D"))
MOMENTS = pd.Series(pd.date_range("2023-01-03 00:30", periods=80, freq="125h"))
MONTHS = pd.Series(pd.date_range("2021-01-01", periods=36, freq="MS"))
EPOCH = pd.Timestamp("1970-01-01")
GERMAN = [
    "Januar",
    "Februar",
    "März",
    "April",
    "Mai",
    "Juni",
    "Juli",
    "Aug.",
    "Sept.",
    "Okt.",
    "Nov.",
    "Dez.",
]


def days_of(times, period="month", **options):
    return Clock.fit(times, period, **options).place(times).days


def assert_reads_as(times, expected, **options):
    np.testing.assert_allclose(
        days_of(times, **options), (expected - EPOCH) / pd.Timedelta(days=1), rtol=0, atol=1e-7
    )


def schema_of(times, **options):
    X = pd.DataFrame({"t": times, "x": np.arange(len(times)) % 7})
    return encode(FitSettings(time="t", **options), X, np.arange(len(times)) % 2)[0]


def new_day(schema, cell):
    return str(
        EPOCH + pd.Timedelta(seconds=round(schema.rows(pd.DataFrame({"t": [cell], "x": 1})).days[0] * 86_400))
    )


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *[(DAYS, form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d")],
        *[
            (DAYS, form)
            for form in (
                "%d-%b-%y",
                "%d-%m-%y",
                "%B %d, %Y",
                "%A, %d %B %Y",
                "%Y%m%d",
                "%G-W%V-%u",
                " %Y-%m-%d ",
            )
        ],
        *[(MOMENTS, form) for form in ("%Y-%m-%dT%H:%M:%S.%f", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M")],
        *[(MOMENTS, form) for form in ("%Y-%m-%dT%H:%M:%SZ", "%Y%m%d%H%M%S", "%a %b %d %H:%M:%S UTC %Y")],
        *[(MONTHS, form) for form in ("%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%YM%m", "%Y%m", "%Y.%m")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_as_text(times, form):
    assert_reads_as(times.dt.strftime(form), times)
    assert_reads_as(times.dt.strftime(form), times, period=None)


OTHER_FORMS = {
    "date objects": (DAYS, lambda t: list(t.dt.date)),
    "numpy dates": (DAYS, lambda t: t.to_numpy().astype("datetime64[D]")),
    "pandas periods": (MONTHS, lambda t: t.dt.to_period("M")),
    "german months": (DAYS, lambda t: [f"{day.day}. {GERMAN[day.month - 1]} {day.year}" for day in t]),
    "quarters": (MONTHS[::3], lambda t: t.dt.to_period("Q").astype(str)),
    "quarters first": (MONTHS[::3], lambda t: [f"Q{day.quarter} {day.year}" for day in t]),
    "years": (MONTHS[::12], lambda t: t.dt.year),
    "digits": (DAYS, lambda t: t.dt.strftime("%Y%m%d").astype(float)),
    "epoch": (MOMENTS, lambda t: (t - EPOCH) // pd.Timedelta(seconds=1)),
    "epoch milliseconds": (MOMENTS, lambda t: ((t - EPOCH) // pd.Timedelta(milliseconds=1)).astype(str)),
    "excel": (MOMENTS, lambda t: (t - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)),
    "a zone": (MOMENTS, lambda t: t.dt.tz_localize("Europe/Berlin")),
    "daylight saving": (MOMENTS, lambda t: t.dt.tz_localize("America/New_York").astype(str)),
    "many zones": (
        MOMENTS,
        lambda t: [
            str(day.tz_localize("UTC").tz_convert(["Asia/Tokyo", "-05:00"][day.day % 2])) for day in t
        ],
    ),
}


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_dates_in_other_forms(form):
    times, spell = OTHER_FORMS[form]
    assert_reads_as(spell(times), times)


@pytest.mark.parametrize(
    ("times", "parts"),
    [
        (DAYS, {"year": "%Y", "month": "%m", "day": "%d"}),
        (DAYS, {"Day": "%d", "Month": "%B", "Year": "%Y"}),
        (DAYS, {"a": "%Y", "b": "%m", "c": "%d"}),
        (MONTHS, {"month": "%m", "year": "%Y"}),
        (MOMENTS, {"date": "%d/%m/%Y", "time": "%H:%M:%S"}),
        (MOMENTS, {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}),
    ],
)
def test_a_date_spread_over_columns(times, parts):
    X = pd.DataFrame({name: times.dt.strftime(form) for name, form in parts.items()}).assign(
        x=times.index % 7
    )
    schema, _ = encode(FitSettings(time=",".join(parts)), X, times.index % 2)
    np.testing.assert_allclose(schema.rows(X).days, days_of(times), rtol=0, atol=1e-7)
    assert [column.name for column in schema.columns] == ["x"]


def test_day_and_month_that_cannot_be_told_apart():
    text = MONTHS.dt.strftime("%d/%m/%Y")
    with pytest.raises(DriftwiseError, match=r"'01/02/2021' in row 2.*--date-format day-first"):
        Clock.fit(text)
    assert_reads_as(text, MONTHS, date_format="day-first")
    assert_reads_as(text, MONTHS, date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    ("times", "form"),
    [
        (DAYS, "%y/%m/%d"),
        (DAYS, "%y%m%d"),
        (DAYS, "%d%m%Y"),
        (pd.Series(pd.date_range("2023-01-02", periods=80, freq="7D")), "%G%V"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusual_spellings_are_refused_until_they_are_named(times, form):
    text = times.dt.strftime(form).str.lstrip("0")
    with pytest.raises(DriftwiseError, match="--date-format"):
        Clock.fit(text)
    assert_reads_as(text, times, date_format=form)


def test_days_without_a_year_are_not_taken_for_years():
    with pytest.raises(DriftwiseError, match="Cannot read 'Jan 03'"):
        Clock.fit(DAYS.dt.strftime("%b %d"))


def test_one_spelling_holds_for_the_whole_column():
    with pytest.raises(DriftwiseError, match="'01/13/2024' in row 3"):
        Clock.fit(["13/01/2024", "14/01/2024", "01/13/2024"])


@pytest.mark.parametrize(
    ("form", "options", "cell", "expected"),
    [
        ("%d/%m/%Y", {}, "01/02/2024", "2024-02-01"),
        ("%m/%d/%Y", {}, "01/02/2024", "2024-01-02"),
        ("%d/%m/%Y", {}, "2024-02-01", "2024-02-01"),
        ("%Y-%m-%d", {}, 20240213, "2024-02-13"),
        ("%Y-%m-%d", {}, date(2024, 2, 13), "2024-02-13"),
        ("%Y-%m-%dT00:00+01:00", {}, "2024-06-01T00:00+02:00", "2024-06-01 00:00"),
        ("%Y-%m-%dT00:00+01:00", {}, "2024-01-31T23:30Z", "2024-02-01 00:30"),
    ],
)
def test_one_new_row(form, options, cell, expected):
    assert new_day(schema_of(DAYS.dt.strftime(form), **options), cell).startswith(expected)


@pytest.mark.parametrize(
    ("form", "options", "cell", "expected"),
    [
        ("%d/%m/%Y", {}, "02/13/2024", "2024-02-13"),
        ("%d/%m/%Y", {"date_format": "%d/%m/%Y"}, "2024-02-01", "2024-02-01"),
        ("%d/%m/%Y", {"date_format": "%d/%m/%Y"}, "01.02.2024", "2024-02-01"),
        ("%Y-%m-%d", {}, "13.02.2024", "2024-02-13"),
        ("%Y-%m-%d", {}, 45335, "2024-02-13"),
    ],
)
def test_a_new_row_in_another_spelling_is_named(form, options, cell, expected):
    schema = schema_of(DAYS.dt.strftime(form), **options)
    with pytest.warns(DriftwiseWarning, match="time column 't' is read as .*, unlike in training"):
        assert new_day(schema, cell).startswith(expected)


@pytest.mark.parametrize("cells", [["13/11/2023", "11/25/2023"], ["13/11/2023", "11/25/2023", "11/26/2023"]])
def test_new_rows_in_both_orders_are_refused(cells):
    with pytest.raises(DriftwiseError, match="time column 't'"):
        schema_of(DAYS.dt.strftime("%d/%m/%Y")).rows(pd.DataFrame({"t": cells, "x": 1}))


def test_new_rows_are_moved_to_the_training_zone():
    schema = schema_of(MOMENTS.dt.tz_localize("Europe/Berlin"))
    assert new_day(schema, pd.Timestamp("2024-06-30 22:30", tz="UTC")) == "2024-07-01 00:30:00"


def test_new_rows_that_could_be_misread_are_refused():
    with pytest.raises(DriftwiseError, match="--date-format"):
        new_day(schema_of(DAYS), "01/02/2024")


@pytest.mark.parametrize(
    ("times", "wrong"),
    [
        (list(DAYS.astype(str)), "20024-03-01"),
        (list(DAYS.astype(str)), "2204-03-01"),
        (list(DAYS.astype(str)), "2023-02-30"),
        (list(DAYS.astype(str)), "soon"),
        (list(DAYS.dt.strftime("%Y%m%d").astype(int)), 200240301),
        (list(range(2000, 2020)) * 4, 20024),
        ([2023, 2024] * 40, 20024),
    ],
)
def test_a_mistyped_time_is_named(times, wrong):
    with pytest.raises(DriftwiseError, match=f"'{wrong}' in row 81"):
        Clock.fit([*times, wrong])


@pytest.mark.parametrize(
    ("times", "period", "message"),
    [
        (DAYS, "fortnight", "Cannot read the period"),
        (DAYS, "0", "Cannot read the period"),
        (DAYS, 7, "holds dates"),
        (range(50), "month", "plain numbers"),
        (DAYS, "minute", "limit is 10,000"),
    ],
)
def test_a_period_that_does_not_suit(times, period, message):
    with pytest.raises(DriftwiseError, match=message):
        Clock.fit(times, period)


@pytest.mark.parametrize(
    ("times", "period", "count"),
    [
        (DAYS, "week", 57),
        (MONTHS, "month", 36),
        (pd.date_range("2000", "2012", freq="D"), "quarter", 49),
        (pd.date_range("2000", periods=6, freq="YS"), "year", 6),
        (np.arange(1990, 2024), 1, 34),
        ([1, 2, 3, 6, 9], 1, 9),
        (np.arange(80) * 0.1, 0.1, 80),
        (np.arange(80, dtype=np.float32) * np.float32(0.1), 0.1, 80),
        ((2020 + np.arange(48) / 12).round(3), 1 / 12, 48),
        (np.arange(18_159), 500, 37),
    ],
    ids=lambda value: None if isinstance(value, str | int | float) else "",
)
def test_the_period_that_is_chosen(times, period, count):
    clock = Clock.fit(times)
    assert (clock.period, clock.last + 1) == (
        period if clock.dated else pytest.approx(period, rel=1e-3),
        count,
    )


def test_a_time_is_its_exact_place_in_its_period():
    clock = Clock.fit(["2024-01-20", "2024-04-02"], "month")
    places = clock.place(["2024-02-15 12:00", "2023-12-01", "2024-04-01"])
    assert list(places.time) == [1.5, -1, 3]
    assert [clock.label(period) for period in places.period] == ["2024-02", "2023-12", "2024-04"]


@given(
    st.lists(st.datetimes(datetime(1960, 1, 1), datetime(2040, 1, 1)), min_size=1, max_size=6),
    st.sampled_from([("week", "W-SUN"), ("month", "M"), ("quarter", "Q"), ("year", "Y")]),
    st.integers(1, 4),
)
def test_periods_agree_with_the_calendar(moments, units, multiple):
    times = pd.Series(moments).dt.floor("s")
    places = Clock.fit(times, f"{multiple}{units[0]}").place(times)
    ordinals = times.dt.to_period(units[1]).astype("int64")
    np.testing.assert_array_equal(places.period, (ordinals - ordinals.min()) // multiple)
    assert ((places.period <= places.time) & (places.time < places.period + 1)).all()


@given(
    st.integers(-(10**6), 10**6),
    st.integers(1, 50),
    st.lists(st.integers(0, 2000), max_size=6),
    st.integers(0, 3),
)
def test_decimal_widths_agree_with_whole_number_arithmetic(start, width, steps, places):
    steps = np.array([0, *steps])
    times = (start + steps) / 10**places
    np.testing.assert_array_equal(Clock.fit(times, width / 10**places).place(times).period, steps // width)
