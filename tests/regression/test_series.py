import copy

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingRegressor, backtest, load
from driftwise.cli import main
from driftwise.features.past.drivers import Driver
from driftwise.features.past.lags import Lags, Requests
from driftwise.features.past.panel import Panel
from driftwise.methods.series.smoothing import smoothing_forecasts

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")
DAILY = {"time": "date", "period": "day", "horizon": 7}


def sales(n_days=127, n_shops=6, seed=0):
    """Each shop and item wanders on its own, and has a week of its own."""
    rng, n_series = np.random.default_rng(seed), 2 * n_shops
    day, series = np.divmod(np.arange(n_days * n_series), n_series)
    level = 100 + rng.normal(0, 2, (n_days, n_series)).cumsum(axis=0).ravel()
    rows = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"), "shop": series // 2})
    rows = rows.assign(item=np.where(series % 2, "tea", "jam"), region=np.where(series < 4, "north", "south"))
    return rows.assign(
        sales=level + rng.normal(0, 15, (7, n_series))[day % 7, series] + rng.normal(size=len(day))
    )


def cut(rows, first="2024-04-30"):
    return rows[rows["date"] < first], rows[rows["date"] >= first]


def fitted(past, method="auto", **options):
    return EvolvingRegressor(method, **DAILY | options).fit(past.drop(columns="sales"), past["sales"])


def rmse(model, rows):
    return np.sqrt(np.mean((model.predict(rows) - rows["sales"]) ** 2))


@pytest.fixture(scope="module")
def model():
    return fitted(cut(sales())[0].sample(frac=0.95, random_state=0))


def test_the_series_are_found_and_their_pasts_are_used(model):
    past, future = cut(sales())
    assert model.describe()["series_columns"] == ["shop", "item"]
    assert rmse(model, future) < min(6, 0.6 * rmse(fitted(past, "linear"), future))


def test_forecast_is_what_predict_gives_for_every_series_and_step(model, tmp_path):
    model.save(tmp_path / "m.dw")
    both = load(tmp_path / "m.dw").forecast().merge(future := cut(sales())[1])
    assert len(both) == len(future) == len(model.forecast())
    np.testing.assert_allclose(both["prediction"], model.predict(both))
    np.testing.assert_allclose(both[["lower", "upper"]], model.predict_interval(both))
    np.testing.assert_allclose(model.predict(both[5:6]), both["prediction"][5])
    assert both["sales"].between(both["lower"], both["upper"]).mean() > 0.75
    assert (tmp_path / "m.dw").stat().st_mode & 0o077 == 0


def test_update_moves_the_series_forward_and_takes_corrections(model):
    rows = sales(150)
    rows["sales"] += 40 * ((rows["date"] >= "2024-04-30") & (rows["shop"] == 2))
    past, new = cut(sales())[0], cut(rows)[1]
    (new, later), moved = cut(new, "2024-05-21"), copy.copy(model)
    moved.update(new, new["sales"] + 9 * (new["shop"] == 1)).update(
        new[new["shop"] == 1], new["sales"][new["shop"] == 1]
    )
    assert moved.forecast()["date"].min() == pd.Timestamp("2024-05-21")
    assert (
        moved.predict(later[later["shop"] == 2]).mean()
        > past["sales"][past["shop"] == 2].tail(14).mean() + 25
    )
    np.testing.assert_allclose(
        moved.model_.series.panel_.values,
        copy.copy(model).update(new, new["sales"]).model_.series.panel_.values,
    )


def test_a_new_series_gets_a_sensible_forecast_and_explanations_add_up(model):
    future = cut(sales())[1]
    assert 60 < model.predict(future[:1].assign(shop=99)).item() < 140
    np.testing.assert_allclose(model.explain(future[:3]).sum(axis=1), model.predict(future[:3]))
    assert not model.monitor(future, future["sales"]).alerts


@pytest.mark.parametrize("seed", range(3))
def test_no_value_after_an_origin_changes_what_is_known_there(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((5, 60)) < 0.2, np.nan, rng.gamma(2, 10, (5, 60)))
    values[:, 0], origin = 1, int(rng.integers(3, 50))
    changed = np.where(np.arange(60) > origin, rng.normal(0, 1000, values.shape), values)
    asked, found = Requests(np.arange(5), np.full(5, origin), rng.integers(1, 10, 5)), []
    for one in (values, changed):
        panel = Panel(np.arange(5, dtype=np.uint64), one, 59, (4, 7), 9, 0.5)
        base, errors = smoothing_forecasts(panel, asked)
        found.append(
            np.column_stack(
                [
                    base,
                    errors,
                    Lags(panel).naive(asked),
                    *Lags(panel).columns(asked, base, errors),
                    *Driver(panel, 3).columns(asked),
                ]
            )
        )
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("times", "following", "period"),
    [
        (pd.date_range("2019-01-31", periods=60, freq="ME"), ["2024-01-31", "2024-02-29"], "month"),
        (pd.bdate_range("2024-01-01", periods=59), ["2024-03-22"], "day"),
        (np.arange(1960, 2020), [2020, 2021], 1),
    ],
)
def test_a_table_of_only_a_time_and_a_target(times, following, period):
    y = 10 + 0.5 * np.arange(len(times)) + np.random.default_rng(0).normal(0, 0.3, len(times))
    model = EvolvingRegressor(time="when", period=period, horizon=2).fit(pd.DataFrame({"when": times}), y)
    forecast = model.forecast()
    assert list(forecast["when"].astype(str)) == [*map(str, following)]
    assert forecast["prediction"][0] == pytest.approx(y[-1] + 0.5, abs=1)


@pytest.mark.parametrize("even", [True, False])
def test_a_time_and_a_target_alone_can_be_monitored_and_updated(even):
    rng = np.random.default_rng(0)
    days = np.arange(400.0) if even else np.sort(rng.uniform(0, 400, 400))
    X = pd.DataFrame({"when": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    y, past = 50 + 0.1 * days + rng.normal(size=400), days < 350
    model = EvolvingRegressor(time="when", period="month", horizon=2).fit(X[past], y[past])
    assert abs(model.predict(X[~past]) - y[~past]).mean() < 1.5
    assert model.monitor(X[~past], y[~past]).advice == "carry on"
    assert model.monitor(X[~past], y[~past] + 30).advice != "carry on"
    model.update(X[~past], y[~past])
    assert model.predict({"when": "2021-02-10"}) == pytest.approx(90.6, abs=2)


def test_a_missing_row_is_not_a_zero_and_zeros_are_a_floor():
    rows = sales(n_shops=3).assign(
        sales=lambda rows: np.random.default_rng(0).poisson(np.where(rows["shop"], 0.3, 50))
    )
    past = cut(rows)[0].query("shop > 0 or date < '2024-04-20'")
    forecast = fitted(past).forecast()
    assert forecast.groupby("shop")["prediction"].mean().tolist() == pytest.approx([50, 0.3, 0.3], rel=0.5)
    assert forecast["lower"].min() == 0


def test_independent_rows_are_no_series_and_wrong_names_are_refused():
    rng, rows = np.random.default_rng(0), sales()[["date", "shop", "sales"]]
    plain = fitted(rows.assign(x=rng.normal(size=len(rows))), "linear")
    daily = pd.DataFrame({"date": rows["date"].unique(), "x": rng.normal(size=127)}).assign(
        sales=lambda rows: rows["x"]
    )
    for refused, message in (
        (plain.forecast, "holds no series"),
        (lambda: fitted(daily, "ets"), "none were found"),
        (lambda: fitted(rows, series="shop"), "762 rows repeat"),
    ):
        with pytest.raises(DriftwiseError, match=message):
            refused()


def test_the_command_needs_rows_only_for_columns_known_ahead(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = sales(n_shops=3).replace("tea", "<b>tea</b>")
    rows["offer"] = 1 * (np.random.default_rng(0).random(len(rows)) < 0.2)
    past, future = cut(rows.assign(sales=rows["sales"] + 50 * rows["offer"]))
    past.to_csv("past.csv", index=False)
    future.drop(columns=["sales", "region"]).to_csv("plan.csv", index=False)
    assert (
        main(["fit", "past.csv", "--target", "sales", "--period", "day", "--horizon", "7", "--out", "m.dw"])
        == 0
    )
    assert (main(["forecast", "m.dw"]), "needs 'offer'" in capsys.readouterr().err) == (2, True)
    assert main(["forecast", "m.dw", "plan.csv", "--out", "out.csv", "--report", "out.html"]) == 0
    assert np.sqrt(np.mean((pd.read_csv("out.csv")["prediction"] - future["sales"].to_numpy()) ** 2)) < 11
    page = (tmp_path / "out.html").read_text()
    assert (page.count('class="chart"'), "<b>tea" in page) == (7, False)


def test_the_backtest_has_the_classic_baselines_and_their_metrics():
    rows = sales(n_shops=2)
    result = backtest(rows.drop(columns="sales"), rows["sales"], methods="linear", origins=2, **DAILY)
    naive = result.predictions.query("method == 'seasonal-naive'")
    week_before = rows.groupby(["shop", "item"])["sales"].shift(7)
    np.testing.assert_allclose(naive["prediction"], week_before[naive["row"]], rtol=1e-6)
    scores, errors = result.overall.set_index("method"), (naive["prediction"] - naive["label"]).abs()
    assert scores.loc["seasonal-naive", "wape"] == pytest.approx(errors.sum() / naive["label"].sum())
    assert scores.loc["ets", "mase"] < scores.loc["seasonal-naive", "mase"] == pytest.approx(1, abs=0.25)
    assert (result.verdict.baseline, "By steps ahead (RMSE)" in str(result)) == ("ets", True)
    assert "exponential smoothing" in result.to_html()


def test_random_walks_are_forecast_near_their_last_values():
    rng, (day, name) = np.random.default_rng(0), np.divmod(np.arange(6 * 600), 6)
    walks = 100 + rng.normal(size=(600, 6)).cumsum(axis=0)
    X = pd.DataFrame(
        {"day": pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D"), "name": name.astype(str)}
    )
    model = EvolvingRegressor(time="day", period="day", horizon=20, lean=True).fit(X, walks.ravel())
    forecast = model.forecast()
    # A walk moves by about 3 in this time, and none of that can be foreseen.
    assert abs(forecast["prediction"] - walks[-1][forecast["name"].astype(int)]).mean() < 1
