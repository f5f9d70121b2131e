"""Time is not guessed."""

import io

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingClassifier, backtest


def test_the_only_column_of_dates_is_the_time(year):
    X, y = year.X[::-1].rename(columns={"date": "Day"}), year.chance[::-1]
    described = EvolvingClassifier("linear", period="month").fit(X, y).describe()
    assert (described["time"], described["last_period"]) == ("Day", "2023-12")
    assert "--time Day" in backtest(X, y, methods=[], origins=1).command


@pytest.mark.parametrize(
    "columns",
    [
        lambda date: {"born": date},
        lambda date: {"date": date, "ordered": date.dt.strftime("%d/%m/%Y")},
        lambda date: {"year": 2000 + date.dt.day},
        lambda date: {"cohort": date.dt.strftime("%Y-%m")[::-1].sample(frac=1, random_state=0).to_numpy()},
    ],
)
def test_dates_that_may_be_the_time_ask_for_it(columns, year):
    with pytest.raises(DriftwiseError, match="Name the rows' time with --time"):
        EvolvingClassifier("linear").fit(year.X[["a"]].assign(**columns(year.X["date"])), year.chance)


@pytest.mark.parametrize("slip", ["2032-03-05", "2024-03-05", "2013-03-05", "2022-01-05", "1970-01-01"])
@pytest.mark.parametrize("period", ["month", None])
def test_a_mistyped_year_is_refused(slip, period, year, classifier):
    X = year.X.assign(date=year.X["date"].mask(year.X.index.isin([9, 300]), pd.Timestamp(slip)))
    with pytest.raises(DriftwiseError, match=f"{slip}.* in row 10 .* mistyped year"):
        classifier(period=period).fit(X, year.chance)
    with pytest.warns(match="2 rows with no time"):
        assert classifier(missing=slip).fit(X, year.chance).describe()["n_periods"] == 12


def test_a_pause_in_the_data_is_no_slip(year, classifier):
    kept = (year.month < 6) | (year.month == 11)
    assert classifier().fit(year.X[kept], year.chance[kept]).describe()["last_period"] == "2023-12"


@pytest.mark.parametrize(
    ("date", "cause"), [(None, "is empty"), ("2052-01-01", "too far"), ("1993-01-01", "too far")]
)
def test_a_row_with_no_time_or_decades_away_gets_no_number(date, cause, year, regressor):
    model = regressor().fit(year.X, year.month + year.X["a"])
    with pytest.raises(DriftwiseError, match=cause):
        model.predict({"date": date, "a": 0, "b": 0})


def test_a_file_keeps_its_rows_with_no_time_and_leaves_them_unscored(year, run):
    year.X.assign(y=year.chance).to_csv("t.csv", index=False)
    run("fit t.csv --target y --method linear --out m.dw")
    year.X[-4:].assign(date=["2023-12-01", None, "2023-12-02", None]).to_csv("new.csv", index=False)
    status, out, err = run("predict m.dw new.csv --reasons 1")
    written = pd.read_csv(io.StringIO(out))
    assert status == 0 and "2 rows with no time" in err
    assert written.iloc[:, 3:].isna().mean(axis=1).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("period", "first", "last"), [("month", "MS", "ME"), ("month", "MS", "BME"), ("quarter", "QS", "QE")]
)
def test_a_period_is_the_same_by_its_first_day_or_its_last(period, first, last, regressor, rng):
    starts, ends = (pd.date_range("2010-01-01", periods=48, freq=one).repeat(3) for one in (first, last))
    X, y = pd.DataFrame({"a": rng.normal(size=144)}), 50 * (starts.quarter == 4) + rng.normal(size=144)
    for own in (starts, ends):
        model = regressor("dated-trees", period=period, lean=True).fit(X.assign(date=own), y)
        np.testing.assert_array_equal(
            model.predict(X.assign(date=starts)), model.predict(X.assign(date=ends))
        )
