"""`forecast` gives the rows that would come, and a table of series is taken for one."""

import holidays
import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, EvolvingRegressor, backtest, load
from driftwise.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")
DAYS = pd.date_range("2023-01-02", periods=150)


def fitted(X, y, period="day", horizon=7, method="ets", **options):
    return EvolvingRegressor(method, time="date", period=period, horizon=horizon, **options).fit(X, y)


def shops(dates, names="ABC"):
    return pd.DataFrame({"date": dates.repeat(len(names)), "shop": np.tile(list(names), len(dates))})


def wandering(X, seed=0):
    return (
        100
        + pd.Series(np.random.default_rng(seed).normal(size=len(X)))
        .groupby(X.get("shop", 0 * X.index).to_numpy())
        .cumsum()
        .to_numpy()
    )


def hours(first, last, **more):
    return pd.date_range(first, last, freq="h", inclusive="left", **more)


def in_office(times):
    return times[(times.hour >= 8) & (times.hour < 18) & (times.day_of_week < 5)]


CALENDARS = {
    "office hours": (in_office(hours("2024-01-01", "2024-02-12")), "2024-02-05", "week", 1),
    "three a month": (
        (days := pd.date_range("2020-01-01", "2024-02-29"))[days.day.isin([1, 11, 21])],
        "2024-01-01",
        "month",
        2,
    ),
    "mid and end": (pd.date_range("2020-01-15", "2024-03-31", freq="SME"), "2024-01-01", "month", 3),
    "last business day": (pd.date_range("2020-01-01", "2024-03-31", freq="BME"), "2024-01-01", "month", 3),
    "first Monday": (pd.date_range("2020-01-01", "2024-03-31", freq="WOM-1MON"), "2024-01-01", "month", 3),
    "Monday and Friday": ((days := DAYS[:147])[days.day_of_week.isin([0, 4])], "2023-05-15", "week", 2),
    "clocks go back": (hours("2024-10-15", "2024-10-28", tz="Europe/Berlin"), "2024-10-27", "day", 1),
    "clocks go on": (hours("2024-02-28", "2024-03-11", tz="America/New_York"), "2024-03-10", "hour", 24),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_the_rows_are_those_that_would_come(name):
    times, first, period, horizon = CALENDARS[name]
    past = pd.DataFrame({"date": times[times < first]})
    assert list(fitted(past, wandering(past), period, horizon).forecast()["date"]) == list(
        times[times >= first]
    )


def test_each_series_keeps_its_own_days(tmp_path):
    X = shops(pd.date_range("2022-01-03", periods=64, freq="7D"), "ABCDEFGHIJKLMN")
    X["date"] += pd.to_timedelta(X["shop"].map(ord) % 7, "D")
    daily = shops(DAYS[:147]).query("shop != 'B' or date.dt.day_of_week != 6").reset_index(drop=True)
    for rows, first, period in ((X, "2023-03-06", "week"), (daily, "2023-05-08", "week")):
        past, later = rows[rows["date"] < first], rows[rows["date"] >= first]
        fitted(past, wandering(past), period, 3).save(tmp_path / "model.dw")
        ahead = load(tmp_path / "model.dw").forecast()
        assert set(zip(ahead["shop"], ahead["date"], strict=True)) == set(
            zip(later["shop"], later["date"], strict=True)
        )


@pytest.mark.parametrize(
    ("frequency", "period", "share"),
    [("MS", "month", 0.03), ("MS", "month", 0.4), ("W-MON", "week", 0.03), ("W-MON", "week", 0.4)],
)
def test_rows_that_come_a_day_late_are_of_their_step(frequency, period, share):
    X = shops(dates := pd.date_range("2019-01-01", periods=62, freq=frequency))[:-6]
    X["date"] += pd.to_timedelta(1 * (np.random.default_rng(0).random(len(X)) < share), "D")
    ahead = fitted(X, wandering(X), period, 2).forecast()
    assert list(ahead["date"]) == [*dates[-2:]] * 3


def test_an_added_row_is_not_taken_for_a_promotion():
    rng, X = np.random.default_rng(0), shops(DAYS, "ABCDEF")
    X["price"] = np.where(rng.random(len(X)) < 0.15, 1.5, 2.0)
    y, past = rng.poisson(mean := np.where(X["price"] < 2, 6, 0.5)), X["date"] < DAYS[-14]
    model = fitted(X[past & (y > 0)], y[past & (y > 0)], horizon=14, method="auto", absent="zero")
    ratio = pd.Series(model.predict(X[~past]) / mean[~past]).groupby(mean[~past]).mean()
    assert ratio.between(0.75, 1.3).all()


def test_an_update_refuses_a_first_closure():
    X = shops(DAYS).assign(closed=lambda X: 1 * (X["date"] >= DAYS[-5]))
    y, past = wandering(X) * (1 - X["closed"]), X["date"] < DAYS[-7]
    with pytest.raises(DriftwiseError, match=r"'closed'.* Fit again with these rows"):
        fitted(X[past], y[past]).update(X[~past], y[~past])


def test_several_sensors_that_report_late_are_forecast_on_time():
    times = pd.date_range("2024-01-01", periods=402, freq="10min")
    X = shops(times[:396])
    X["date"] += pd.to_timedelta(np.random.default_rng(0).integers(9, size=len(X)), "s")
    assert list(fitted(X, wandering(X), "hour", 1).forecast().query("shop == 'A'")["date"]) == list(
        times[396:]
    )


def test_a_series_that_has_ended_is_left_out_unless_it_is_asked_for():
    X = shops(DAYS).query("shop != 'C' or date < '2023-03-01'")
    model = fitted(X, wandering(X))
    with pytest.warns(DriftwiseWarning, match="Left out 1 of the 3 series"):
        assert set(model.forecast()["shop"]) == {"A", "B"}
    assert model.forecast(shops(DAYS[-1:] + pd.Timedelta("1D"), "C"))["prediction"].between(70, 130).all()


def test_holidays_explain_a_table_and_shut_a_series():
    days = pd.date_range("2021-01-01", "2024-04-07")
    off = days.isin(pd.to_datetime(list(holidays.country_holidays("DE", years=range(2021, 2025)))))
    past, open_days = days < "2024-03-25", pd.DataFrame({"date": days[~off]})
    before = open_days[open_days["date"] < "2024-03-25"]
    ahead = fitted(before, wandering(before), horizon=14, holidays="de").forecast()
    assert list(ahead["date"]) == list(days[~off & ~past])
    rows = pd.DataFrame({"date": days.repeat(3), "x": np.random.default_rng(0).normal(size=3 * len(days))})
    model = EvolvingClassifier("linear", time="date", period="month", horizon=2, holidays="DE")
    model.fit(rows[past.repeat(3)], off[past].repeat(3))
    assert model.predict(rows[~past.repeat(3)]).tolist() == off[~past].repeat(3).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "XX"}, "country's code"),
        ({"holidays": "US-ZZ"}, "no part"),
        ({"absent": "none"}, "zero or unknown"),
        ({"series": False, "absent": "zero"}, "are for series"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(DriftwiseError, match=message):
        fitted(X := shops(DAYS), wandering(X), **options)


@pytest.mark.parametrize(("change", "message"), [(0, "exact copies"), (1, "repeats of another")])
def test_rows_that_come_twice_are_named(change, message):
    X = shops(DAYS).assign(y=lambda X: wandering(X))
    X = pd.concat([X, X[60:80].assign(y=X["y"] + change)], ignore_index=True)
    y = X.pop("y")
    with pytest.raises(DriftwiseError, match=f"series by shop, but for 20 rows, from row 451 on: {message}"):
        fitted(X, y)
    assert fitted(X, y, method="linear", series=False).describe()["series"] is None


def test_a_column_that_explains_much_or_a_long_horizon_leaves_series_as_such():
    X = pd.DataFrame({"date": hours("2024-01-01", "2024-03-01")})
    y = wandering(X) + 1000 * (offer := np.random.default_rng(1).random(len(X)))
    assert fitted(X.assign(offer=offer), y, horizon=20).describe()["series"] == "a single one"


def sold(rates=(0.1, 0.3, 0.5, 2.0)):
    """The days with a sale, and all of them."""
    every = shops(DAYS, "ABCD").assign(units=np.random.default_rng(0).poisson(np.tile(rates, len(DAYS))))
    every.loc[:3, "units"] = every.loc[len(every) - 1, "units"] = 1
    return every[every["units"] > 0].assign(date=lambda rows: rows["date"].dt.strftime("%d/%m/%Y")), every


@pytest.mark.parametrize("rates", [(0.1, 0.3, 0.5, 2.0), (0.15, 0.2, 0.2, 0.25)])
def test_absent_zero_is_the_table_with_its_zeros(rates):
    some, every = sold(rates)
    with pytest.raises(DriftwiseError, match="--absent zero"):
        fitted(some[["date", "shop"]], some["units"])
    ours, whole = (
        fitted(rows[["date", "shop"]], rows["units"], absent=absent)
        for rows, absent in ((some, "zero"), (every, None))
    )
    pd.testing.assert_frame_equal(ours.forecast().iloc[:, :3], whole.forecast().iloc[:, :3])
    assert ours.predict({"date": "01/06/2023", "shop": "D"}) == pytest.approx(
        whole.forecast()["prediction"][21]
    )
    assert (
        fitted(some[["date", "shop"]], some["units"], absent="unknown").forecast()["prediction"].min() > 0.9
    )


def test_update_monitor_and_backtest_add_the_same_zeros():
    some, every = sold()
    found = []
    for rows, absent in ((some, "zero"), (every, None)):
        X, y, past = rows[["date", "shop"]], rows["units"], rows.index < 4 * 145
        model = fitted(X[past], y[past], absent=absent)
        scores = backtest(
            X,
            y,
            methods="linear",
            time="date",
            period="day",
            horizon=3,
            origins=1,
            absent=absent,
            task="regression",
        ).overall
        watched = model.monitor(X[~past], y[~past]).scores
        ahead = model.update(X[~past], y[~past]).forecast()["prediction"]
        found.append(
            [
                watched["n_labelled"],
                watched["rmse"],
                *scores.set_index("method").loc["ets", ["n_rows", "rmse"]],
                *ahead,
            ]
        )
    assert found[0] == pytest.approx(found[1])


def test_the_command_line_can_say_one_series_or_none(tmp_path):
    X = pd.DataFrame({"date": DAYS, "x": np.random.default_rng(0).normal(size=150)})
    X.assign(y=X["x"] + 0.1).to_csv(data := tmp_path / "rows.csv", index=False)
    for word, expected in (("single", "a single one"), ("none", None)):
        words = [
            "fit",
            data,
            "--target",
            "y",
            "--keep",
            "x",
            "--series",
            word,
            "--method",
            "ets" if expected else "linear",
            "--out",
            tmp_path / word,
        ]
        assert main(list(map(str, words))) == 0 and load(tmp_path / word).describe()["series"] == expected
