"""Files as offices and grid operators publish them, and as databases export them."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, read_table
from driftwise.data.parsing.numbers import read_durations
from driftwise.data.parsing.times import TimeSpelling
from driftwise.data.table import Table
from driftwise.data.time_column import TimeColumn

QUARTERS = pd.period_range("2004Q1", periods=40, freq="Q")


def moments(date_format=None, **columns):
    column = TimeColumn.called(Table.of(columns), tuple(columns))
    return pd.to_datetime(TimeSpelling.fit(column, True, date_format, None).read(column), unit="s")


@pytest.mark.parametrize("long_year", [2003, 2008, 2014, 2020, 2025])
def test_weeks_that_start_on_sunday_follow_each_other(long_year):
    years = (long_year - 1, long_year, long_year + 1)
    weeks = [(year, week) for year in years for week in range(1, 53 + (year == long_year))]
    year, week = map(list, zip(*weeks, strict=True))
    for found in (
        moments(year=year, week=week),
        moments(week=[f"{year}-W{week:02}" for year, week in weeks]),
        moments("sunday-weeks", week=[100 * year + week for year, week in weeks]),
    ):
        assert (np.diff(found) == np.timedelta64(7, "D")).all() and set(found.day_name()) == {"Monday"}
        assert 0 <= (date(long_year, 12, 31) - found[weeks.index((long_year, 53))].date()).days <= 8


def test_a_week_53_that_only_iso_lacks_names_the_option_that_reads_it():
    packed = [100 * year + week for year in (2014, 2015) for week in range(1, 53 + (year == 2014))]
    for date_format, weeks in ((None, packed), ("%G%V", [*map(str, packed)])):
        with pytest.raises(DriftwiseError, match="--date-format sunday-weeks"):
            moments(date_format, week=weeks)
    with pytest.raises(DriftwiseError, match="--date-format %G%V"):
        moments(week=packed[:52] + packed[53:])
    new = TimeColumn.from_values("week", ["2025-W52", "2025-W53"])
    with pytest.raises(DriftwiseError, match=r"'2025-W53' in row 2 .* --date-format sunday-weeks"):
        TimeSpelling(True).read(new)


def test_a_week_53_that_no_calendar_has_is_refused():
    with pytest.raises(DriftwiseError, match="2017-W53"):
        moments(week=["2017-W52", "2017-W53", "2018-W01"])
    with pytest.raises(DriftwiseError, match="201453"):
        moments("%G%V", week=["201452", "201453", "201501"])


@pytest.mark.parametrize("mark", [" DST", " (DST)", "*", " EST", " (EST)"])
def test_the_hour_that_comes_twice_may_be_marked(mark):
    found = moments("month-first", t=["11/05/2023 02:00", f"11/05/2023 02:00{mark}", "11/05/2023 24:00"])
    assert list(found) == [pd.Timestamp("2023-11-05 02:00")] * 2 + [pd.Timestamp("2023-11-06")]


def test_julian_days_are_read_where_they_are_named():
    found = moments("julian", t=[2460370.5, 2460371.25])
    assert list(found) == [pd.Timestamp("2024-03-01"), pd.Timestamp("2024-03-01 18:00")]


@pytest.mark.parametrize("times", [QUARTERS, QUARTERS.to_timestamp().date, range(1980, 2020)])
@pytest.mark.parametrize(
    "described",
    [
        "Unit,Euro,Euro\nScale,6,6\nCount,40,39\n",
        "Count,40,40\n",
        "Scale,6,3\nFirst,2004-03-31,2004-03-31\nCode,A12,B7\n",
    ],
)
@pytest.mark.filterwarnings("ignore:Skipped")
def test_rows_that_describe_the_columns_are_no_data(times, described, saved):
    rows = "".join(f"{time},{at}.5,{at}\n" for at, time in enumerate(times))
    frame = read_table(saved(f"When,Exports,Imports\n{described}{rows}"))
    assert frame["Imports"].tolist() == [str(at) for at in range(40)]


def test_described_rows_that_have_numbers_are_counted(saved):
    with pytest.warns(DriftwiseWarning, match="1 row describing the columns"):
        read_table(saved("When,a,b\nCount,40,40\n" + "".join(f"{one},1,2\n" for one in QUARTERS)))


@pytest.mark.parametrize("first", ["unknown,Oslo,,", "unknown,Oslo,3,3", "unknown,Rome,3,4"])
@pytest.mark.parametrize("times", [QUARTERS, range(1980, 2020)])
def test_a_first_row_with_a_word_for_its_date_is_data(first, times, saved):
    rows = "".join(f"{time},Oslo,{at},1\n" for at, time in enumerate(times))
    assert len(read_table(saved(f"built,town,a,b\n{first}\n{rows}"))) == 41


@pytest.mark.parametrize(
    "row", ["2000;{at:02}; 8{at}.5", "2024-01-{at:02},Oslo,3", "5.{at},3.5,setosa", "{at}.5"]
)
def test_a_file_without_a_header_is_refused_for_that(row, saved):
    with pytest.raises(DriftwiseError, match="no header"):
        read_table(saved("\n".join(row.format(at=at) for at in range(1, 13))))


@pytest.mark.parametrize("header", ["0,1,2", "1,5,10", "size,10,5", "0.1,0.5,y"])
def test_names_may_be_numbers(header, saved):
    assert list(read_table(saved(header + "\n1.5,2.5,3" * 12))) == header.split(",")


def test_intervals_as_databases_write_them():
    days = {"1 year 1 mon 2 days -03:00:00": 397.125, "-1 days +06:00:00": -0.75, "-2 months": -60}
    days |= {"-06:00:00": -0.25, "1 day, 6:00:00": 1.25, "3 days": 3, "-P1D": -1, "6:00 PM": 0.75}
    assert (read_durations(pa.array(list(days))) / 86_400).tolist() == list(days.values())


def test_t_and_f_are_booleans_but_stay_labels_and_f_may_be_a_category():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.arange(200) // 20, "sex": rng.choice(["f", "m"], 200)})
    X["paid"] = rng.choice(["t", "f"], 200)
    y = np.where((X["sex"] == "f") & (X["paid"] == "t"), "t", "f")
    model = EvolvingClassifier("linear", time="t", lean=True).fit(X, y)
    assert model.predict(X.assign(paid=X["paid"] == "t")).tolist() == y.tolist()
    assert model.predict(X[y == "t"]).tolist() == ["t"] * (y == "t").sum()
