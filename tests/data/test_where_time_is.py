"""Time wherever pandas users keep it, and splits that follow it."""

import numpy as np
import pandas as pd
import pytest

from driftwise import (
    DriftwiseError,
    DriftwiseWarning,
    EvolvingClassifier,
    FitSettings,
    RollingOrigin,
    backtest,
    load,
)
from driftwise.model.fitting import encode

pytestmark = pytest.mark.filterwarnings("error")

N = 240
STEP = np.arange(N) // 20
MONTHS = pd.date_range("2023-01-01", periods=12, freq="MS")[STEP]
A, B = np.random.default_rng(0).normal(size=(2, N))
Y = (A + B > 0).astype(int)


def frame(index=None, **columns):
    return pd.DataFrame(columns | {"a": A, "b": B}, index=index)


def stored(X, tmp_path, **settings):
    EvolvingClassifier("linear", **settings).fit(X, Y).save(tmp_path / "m.dw")
    return load(tmp_path / "m.dw")


@pytest.mark.parametrize(
    ("X", "settings"),
    [
        (frame(MONTHS.rename("date")), {"time": "date"}),
        (frame(MONTHS), {"time": "index"}),
        (frame(MONTHS), {"period": "month"}),
        (frame(MONTHS.to_period("M").rename("date")), {"time": "date"}),
        (frame(date=MONTHS, shop=1).set_index(["shop", "date"]), {"time": "date"}),
        (frame(date=MONTHS, shop=1).set_index(["shop", "date"]), {"period": "month"}),
        (frame(year=2023, month=STEP + 1).set_index("year"), {"time": ["year", "month"]}),
        (frame(date=MONTHS).set_index("date", drop=False), {"time": "date"}),
        (frame(MONTHS.date), {"period": "month"}),
        (frame(MONTHS.astype(str)), {"period": "month"}),
        (frame(t=pd.interval_range(MONTHS[0], periods=12, freq="MS")[STEP]), {"time": "t"}),
        (frame(t=pd.cut(STEP, range(13), right=False)), {"time": "t"}),
        (frame(date=MONTHS).set_axis([2, 0, 1], axis=1), {"time": 2}),
        (frame(date=MONTHS).set_axis([2023, "a", "b"], axis=1), {"time": 2023}),
        (frame(date=MONTHS).set_axis([("t", 1), ("x", 1), ("x", 2)], axis=1), {"time": ("t", 1)}),
        (frame(date=MONTHS).set_axis([0.5, "a", "b"], axis=1), {"time": 0.5}),
    ],
    ids=range(16),
)
def test_the_time_is_found_at_fit_and_in_new_rows(X, settings, tmp_path):
    model = stored(X, tmp_path, **settings)
    np.testing.assert_array_equal(model.schema_.rows(X[::-1]).period, STEP[::-1])
    assert model.n_features_in_ == X.shape[1]
    assert [set(STEP[test]) for _, test in RollingOrigin(2, **settings).split(X)] == [{10}, {11}]


def test_the_time_may_move_between_the_index_and_a_column(tmp_path):
    model = stored(frame(MONTHS.rename("date")), tmp_path, time="date")
    np.testing.assert_array_equal(model.schema_.rows(frame(date=MONTHS)).period, STEP)
    with pytest.raises(DriftwiseError, match="'date' is missing"):
        model.predict(frame())


def test_an_integer_that_may_be_a_name_or_a_place_is_refused():
    with pytest.raises(DriftwiseError, match="'0' or 'date'"):
        encode(FitSettings(time=0), frame(date=MONTHS).set_axis(["date", 0, 1], axis=1), Y)


@pytest.mark.parametrize("levels", [["date"], ["shop", "date"]])
def test_an_index_of_dates_outranks_the_order_of_the_rows(levels):
    X = frame(date=MONTHS, shop=1).set_index(levels)
    list(RollingOrigin(2).split(X))
    with pytest.warns(DriftwiseWarning, match="index.*time='date'"):
        folds = list(RollingOrigin(2).split(X[::-1]))
    assert all(STEP[::-1][train].max() <= STEP[::-1][test].min() for train, test in folds)
    with pytest.warns(DriftwiseWarning, match="index"):
        _, data = encode(FitSettings(), X[::-1], Y[::-1])
    assert set(data.x[:20, -1]) == set(B[:20].astype(np.float32))


@pytest.mark.parametrize("first", [1995, 2000, 2006])
@pytest.mark.parametrize(
    "form", ["{0}-{3:02}", "{0}/{3:02}", "{0}-{1}", "FY{0}", "FY {2:02}/{3:02}", "fy{2:02}"]
)
def test_fiscal_years(first, form, tmp_path):
    def spelled(years):
        return [form.format(year, year + 1, year % 100, (year + 1) % 100) for year in years]

    model = stored(frame(t=spelled(first + STEP)), tmp_path, time="t")
    assert (model.describe()["period"], model.describe()["first_period"]) == ("year", str(first))
    assert model.schema_.rows(frame(t=spelled([2011] * N))).period[0] == 2011 - first


def test_fiscal_quarters():
    X = frame(t=[f"Q{step % 4 + 1} FY{21 + step // 4}" for step in STEP])
    np.testing.assert_array_equal(encode(FitSettings(time="t"), X, Y)[1].period, STEP)


def test_months_are_not_taken_for_fiscal_years():
    X = frame(t=pd.period_range("2010-06", periods=24, freq="M").astype(str)[2 * STEP + 1])
    assert encode(FitSettings(time="t"), X, Y)[0].plan.clock.label(0) == "2010Q3"


ELAPSED = pd.to_timedelta(24 * STEP + 5 + np.arange(N) % 19, "h")


@pytest.mark.parametrize(
    ("X", "settings", "expected", "first"),
    [
        (frame(t=ELAPSED), {"time": "t", "period": "day"}, STEP, "day 0"),
        (frame(t=ELAPSED.astype(str)), {"time": "t", "period": "week"}, STEP // 7, "day 0"),
        (frame(ELAPSED + pd.Timedelta(days=3)), {"period": "day"}, STEP, "day 3"),
        (frame(t=pd.to_timedelta(STEP, "h")), {"time": "t"}, STEP, "hour 0"),
        (frame(t=ELAPSED), {"time": "t", "period": 86_400}, STEP, "18000"),
    ],
    ids=range(5),
)
def test_elapsed_time(X, settings, expected, first, tmp_path):
    model = stored(X, tmp_path, **settings)
    np.testing.assert_array_equal(model.schema_.rows(X).period, expected)
    assert model.describe()["first_period"] == first


def test_elapsed_time_has_no_months():
    with pytest.raises(DriftwiseError, match=r"elapsed time.*30d"):
        encode(FitSettings(time="t", period="month"), frame(t=ELAPSED), Y)


@pytest.mark.parametrize("index", [MONTHS.rename("t"), ELAPSED.rename("t")], ids=["dates", "elapsed"])
def test_a_backtest_finds_the_time_in_the_index(index):
    period = "month" if index.dtype.kind == "M" else "day"
    result = backtest(frame(index), Y, period=period, methods=["linear"], origins=1)
    assert result.failures.empty
    assert result.setup.origins in (("2023-11",), (10,))
    assert "--time t " in result.recipe.command


@pytest.mark.parametrize(
    "week", ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu", "Mon Tue Wed Thu Fri Sat Sun"]
)
@pytest.mark.parametrize(
    "settings",
    [{}, {"origins": 7}, {"origins": 7, "gap": 1}, {"origins": 7, "gap": 2}, {"origins": 5, "horizon": 3}],
    ids=str,
)
def test_every_working_day_is_tested(week, settings):
    for n_days in (60, 105, 125, 170):
        days = pd.bdate_range("2024-01-01", periods=n_days, freq="C", weekmask=week)
        folds = list(RollingOrigin(time="t", period="day", **settings).split(pd.DataFrame({"t": days})))
        assert {day for _, test in folds for day in days[test].strftime("%a")} == set(week.split())
        assert all((days[test[0]] - days[train[-1]]).days > settings.get("gap", 0) for train, test in folds)


def test_the_first_working_hour_is_tested():
    hours = pd.date_range("2024-01-01 09:00", periods=80, freq="bh")
    folds = RollingOrigin(8, time="t", period="hour").split(pd.DataFrame({"t": hours}))
    assert {hours[test[0]].hour for _, test in folds} == set(range(9, 17))


@pytest.mark.parametrize("day", ["2023-10-29", "2023-03-26"])
@pytest.mark.parametrize("as_text", [False, True])
def test_short_periods_run_on_when_the_clocks_change(day, as_text, tmp_path):
    moments = pd.date_range(f"{day} 00:30", periods=12, freq="20min", tz="Europe/Berlin")[STEP]
    X = frame(t=moments.astype(str) if as_text else moments)
    model = stored(X, tmp_path, time="t", period="20min")
    np.testing.assert_array_equal(model.schema_.rows(X).period, STEP)
    np.testing.assert_array_equal(model.schema_.rows(frame(t=moments.tz_convert("UTC"))).period, STEP)
    assert model.schema_.rows(frame(t=moments.tz_localize(None))).period[20] == 1
    assert pd.Timestamp(model.describe()["last_period"]) == moments[-1]
    for train, test in RollingOrigin(9, time="t", period="20min").split(X):
        assert STEP[train].max() + 1 == STEP[test].min()
