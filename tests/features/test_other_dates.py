import numpy as np
import pandas as pd
import pytest

from driftwise import FitSettings
from driftwise.drift.series.phases import CyclePhases
from driftwise.errors import DriftwiseWarning
from driftwise.methods import Context
from driftwise.methods.auto import candidates, number_candidates
from driftwise.model.fitting import encode

LEAD = np.random.default_rng(0).integers(60, size=600)
DAY = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) // 5, "D")
BOOKED = pd.Series(DAY - pd.to_timedelta(LEAD, "D"))


def encoded(booked, day=DAY, **settings):
    frame = pd.DataFrame({"day": day, "booked": booked, "x": np.arange(600.0) % 7})
    return encode(FitSettings(time="day", **settings), frame, LEAD > 30)


@pytest.mark.parametrize(
    "spelling", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y%m%d"]
)
def test_every_spelling_gives_the_days_before_the_row(spelling):
    schema, data = encoded(BOOKED.dt.strftime(spelling) if spelling else BOOKED)
    assert schema.columns[-1].name == "days since booked"
    np.testing.assert_array_equal(data.x[:, -1], LEAD)


def test_excel_days_are_dates_where_the_table_shows_it_and_salaries_are_not():
    day, booked = ((dates - pd.Timestamp("1899-12-30")) // pd.Timedelta(days=1) for dates in (DAY, BOOKED))
    salary = np.random.default_rng(1).integers(30_000, 50_000, 600)
    frame = pd.DataFrame({"day": day, "booked": booked, "candidate_salary": salary})
    schema, data = encode(FitSettings(time="day", period="month"), frame, LEAD > 30)
    assert [column.name for column in schema.columns] == ["candidate_salary", "days since booked"]
    np.testing.assert_array_equal(data.x[:, -1], LEAD)
    np.testing.assert_array_equal(encoded(BOOKED)[0].rows(frame.assign(day=DAY, x=0)).x[:, -1], LEAD)


def test_doubtful_dates_follow_the_time_column_or_are_left_out_with_the_cause():
    booked = ["01/02/2023", "03/04/2023"] * 300
    _, data = encoded(booked, DAY.strftime("%d/%m/%Y"))
    assert data.x[0, -1] == (DAY[0] - pd.Timestamp("2023-02-01")).days
    assert "day and month" in encoded(booked)[0].plan.left_out["booked"]


def test_new_rows_may_be_spelled_otherwise_or_hold_no_date():
    schema, _ = encoded(BOOKED)
    new = pd.DataFrame({"day": "2024-06-20", "booked": ["15/06/2024", "", "soon"], "x": 1})
    with pytest.warns(DriftwiseWarning, match="'booked' holds dates.*'soon'"):
        np.testing.assert_array_equal(schema.rows(new).x[:, -1], [5, np.nan, np.nan])


def test_a_copy_of_the_time_is_left_out():
    assert encoded(DAY)[0].plan.left_out == {"booked": "the row's own date"}


def test_every_candidate_that_can_is_given_the_calendar():
    _, data = encoded(BOOKED)
    for offered in (candidates, number_candidates):
        for member in offered.FOR_TABLES[0]:
            if member is candidates.FINE:  # the one that takes the rows to be timeless
                continue
            steps = [step.fit(data, Context()) for step in member.transforms if isinstance(step, CyclePhases)]
            lengths = [length for step in steps for length in getattr(step, "lengths", ())]
            assert 7 in lengths or "level" in member.label, member.label  # a level brings its own seasons
