"""What a column or a shock explains is not carried on, and what a series' own past shows is."""

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingRegressor, backtest, load
from driftwise.errors import ModelFileError

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")


def grid(dates, n_series):
    return pd.DataFrame(
        {"date": dates.repeat(n_series), "item": np.tile([f"i{at}" for at in range(n_series)], len(dates))}
    )


def fitted(X, y, period="day", horizon=7, **options):
    return EvolvingRegressor(time="date", period=period, horizon=horizon, **options).fit(X, y)


def rmse(one, other):
    return np.sqrt(np.mean((np.asarray(one) - np.asarray(other)) ** 2))


def test_a_closure_and_a_named_day_are_not_carried_on():
    rng, X = np.random.default_rng(0), grid(pd.date_range("2023-01-01", periods=200), 3)
    day = np.arange(600) // 3
    X["event"] = np.select([day % 47 == 7, (day % 60 > 6) & (day % 60 < 13)], ["fair", "refit"], "")
    mean = np.select([X["event"] == "fair", X["event"] == "refit"], [3, 0], 1) * np.tile([50, 100, 80], 200)
    ahead = fitted(X[day < 191], rng.poisson(mean)[day < 191], horizon=9).forecast(X[day >= 191])
    assert ahead["prediction"].to_numpy() == pytest.approx(mean[day >= 191], rel=0.2)
    assert not ahead.loc[ahead["event"] == "refit", "upper"].any()


def test_a_shock_that_came_once_does_not_come_back():
    rng, X = np.random.default_rng(0), grid(pd.date_range("2016-01-01", periods=66, freq="MS"), 5)
    mean = 500 * (1 + 0.2 * np.cos(X["date"].dt.month.to_numpy() / 1.91))
    y = mean * np.where(X["date"].between("2020-04-01", "2020-05-01"), 0.2, 1) * rng.normal(1, 0.02, len(X))
    past = X["date"] < "2021-03-01"
    assert fitted(X[past], y[past], "month", 4).predict(X[~past]) == pytest.approx(mean[~past], rel=0.1)


def test_a_short_yearly_trend_carries_on():
    rng, X = np.random.default_rng(0), grid(pd.date_range("2000-01-01", periods=18, freq="YS"), 3)
    mean = 100 + np.arange(54) // 3 * np.tile([8, 12, 5], 18)
    model = fitted(X[:39], (mean + rng.normal(0, 3, 54))[:39], "year", 5)
    assert model.predict(X[-3:]) == pytest.approx(mean[-3:], rel=0.06)


def test_a_regular_series_is_not_spoiled_by_noisy_ones():
    rng, X = np.random.default_rng(0), grid(pd.date_range("2024-01-01", periods=147), 12)
    noise = np.where(np.arange(12) < 3, 0.05, 15) * rng.normal(size=(147, 12))
    values = 100 + np.tile(rng.normal(0, 20, (7, 12)), (21, 1)) + noise
    ahead = fitted(X[:-84], values[:-7].ravel()).predict(X[-84:]).reshape(7, 12)
    assert rmse(ahead[:, :3], values[-7:, :3]) < 1.3 * rmse(values[-14:-7, :3], values[-7:, :3])


def test_a_new_series_is_marked_and_is_like_its_kind(tmp_path):
    rng, X = np.random.default_rng(0), grid(pd.date_range("2024-01-01", periods=63), 40)
    area, kind = rng.uniform(50, 500, 40).round(1), np.arange(40) % 2
    X = X.assign(area=np.tile(area, 63), kind=np.tile(np.array(["mall", "office"])[kind], 63))
    weekend = np.where(X["date"].dt.day_of_week > 4, np.tile(1.5 - kind, 63), 1)
    y = X["area"] * weekend * np.tile(rng.lognormal(0, 0.1, 40), 63) * rng.normal(1, 0.03, len(X))
    past, new = X["date"] < "2024-02-26", np.arange(len(X)) % 40 >= 30
    fitted(X[past & ~new], y[past & ~new]).save(tmp_path / "model.dw")
    ahead = load(tmp_path / "model.dw").forecast(X[~past])
    assert ahead["new_series"].tolist() == new[~past].tolist()
    ahead, true = ahead[new[~past]], y[~past & new].to_numpy()
    assert np.mean(abs(ahead["prediction"] / true - 1)) < 0.15
    assert np.mean((ahead["lower"] <= true) & (true <= ahead["upper"])) > 0.7
    assert np.mean(ahead["upper"] / ahead["lower"]) < 1.8


@pytest.fixture(scope="module")
def led():
    """Sales follow the visits of two days before."""
    rng, X = np.random.default_rng(0), grid(pd.date_range("2023-01-01", periods=200), 6)
    visits = rng.normal(100, 20, (202, 6)).round()
    return X.assign(visits=visits[2:].ravel()), visits[:-2].ravel() + rng.normal(0, 3, 1200)


def test_a_column_known_afterwards_is_used_through_its_lags_alone(led, tmp_path):
    X, y = led
    fitted(X[:-60], y[:-60], horizon=2, past_only="visits").save(tmp_path / "model.dw")
    model, errors = load(tmp_path / "model.dw"), []
    for start in range(1140, 1200, 12):
        rows = slice(start, start + 12)
        np.testing.assert_array_equal(model.predict(X[rows]), model.predict(X[rows][["date", "item"]]))
        errors.append(rmse(model.predict(X[rows]), y[rows]))
        model.update(X[rows], y[rows])
    assert np.mean(errors) < 10 and len(model.forecast()) == 12
    with pytest.raises(DriftwiseError, match="numbers that change"):
        fitted(X.assign(note=["a", "b", "c", "d", "e"] * 240), y, past_only="note")


def test_the_verdict_names_what_was_taken_as_known_and_scores_without_it(led):
    X, _ = led
    y = X["visits"] / 2 + np.random.default_rng(1).normal(size=1200)
    reading = {"time": "date", "period": "day", "horizon": 2, "origins": 1, "series": "item"}
    result = backtest(X, y, methods="linear", keep="visits", **reading)
    blind = backtest(X, y, methods="linear", drop="visits", **reading)
    score = blind.overall.set_index("method").loc[result.explained, "rmse"]
    assert (
        f"took 'visits' as known ahead. Without it, the RMSE of {result.explained} is "
        f"{result.written(score, 'rmse')}" in str(result.verdict)
    )
    assert "known ahead" not in str(blind.verdict)


def test_no_bound_of_a_steady_amount_is_negative():
    X = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=200)})
    assert fitted(X, 3 + np.random.default_rng(0).gamma(0.3, 60, 200)).forecast()["lower"].min() >= 0


def test_the_monitor_allows_for_the_season_and_knows_a_series_from_an_update():
    rng, X = np.random.default_rng(0), grid(pd.date_range("2019-01-01", periods=60, freq="MS"), 21)
    y = np.where(X["date"].dt.month == 12, 1000, 100) * rng.lognormal(0, 0.1, len(X))
    early, december = X["date"] < "2023-09-01", X["date"] == "2023-12-01"
    known = early & (X["item"] < "i5")
    model = fitted(X[known], y[known], "month", 1)
    old = december & (X["item"] < "i5")
    model.update(X[~early & ~december], y[~early & ~december])
    assert "score" not in [alert.kind for alert in model.monitor(X[old], y[old]).alerts]
    assert "score" in [alert.kind for alert in model.monitor(X[old], y[old] / 2).alerts]
    watched = model.monitor(X[december])
    assert "unseen" not in [alert.kind for alert in (*watched.alerts, *watched.notes)]


def test_chronos_is_weighed_and_only_named_in_the_file(led, tmp_path):
    pytest.importorskip("chronos")
    X, y = led[0][["date", "item"]][:360], led[1][:360]
    try:
        model = fitted(X[:-12], y[:-12], encoder="chronos-2")
    except DriftwiseError as error:
        if "Cannot get" not in str(error):
            raise
        pytest.skip("The weights cannot be downloaded here.")
    model.save(path := tmp_path / "model.dw")
    assert path.stat().st_size < 1e6 and "Chronos-2" in " ".join(model.describe()["findings"])
    np.testing.assert_array_equal(load(path).predict(X[-12:]), model.predict(X[-12:]))
    assert load(path).update(X[-12:], y[-12:]).forecast()["prediction"].between(70, 130).all()
    forged = load(path)
    vars(forged.model_.series.pretrained_)["revision"] = "refs/pr/1"
    with pytest.raises((ValueError, ModelFileError), match="pretrained forecaster"):
        forged.update(X[-12:], y[-12:])
    with pytest.raises(DriftwiseError, match="chronos-2 forecasts series"):
        fitted(X.assign(x=np.arange(360) % 7), y, encoder="chronos-2", series=False)


def test_a_long_horizon_is_left_to_the_columns_that_explain_it():
    rng, X = (
        np.random.default_rng(0),
        pd.DataFrame({"date": pd.date_range("2024-01-01", periods=24 * 100, freq="h")}),
    )
    X["heat"] = np.convolve(rng.normal(size=2423), np.ones(24), "valid")
    y = 100 + 10 * X["heat"] + rng.normal(size=2400)
    ahead = (model := fitted(X[:1920], y[:1920], horizon=20)).forecast(X[1920:])
    assert model.describe()["series"] and rmse(ahead["prediction"], y[1920:]) < 2
    assert (ahead["upper"] - ahead["lower"]).mean() < 6
