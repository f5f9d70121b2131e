"""Sums over series and over the lead time, and quantiles as columns."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingRegressor, backtest
from driftwise.cli import main

N_SHOPS, N_WEEKS, HORIZON = 24, 120, 4
READING = {"time": "week", "period": "week", "horizon": HORIZON}


def shops(shared, walk=False):
    """Each shop's noise has a deviation of 10, and so much of its variance is everybody's."""
    rng, (week, shop) = np.random.default_rng(0), np.divmod(np.arange(N_SHOPS * N_WEEKS), N_SHOPS)
    noise = shared**0.5 * rng.normal(size=(N_WEEKS, 1)) + (1 - shared) ** 0.5 * rng.normal(
        size=(N_WEEKS, N_SHOPS)
    )
    return pd.DataFrame(
        {
            "week": pd.Timestamp("2022-01-03") + pd.to_timedelta(7 * week, "D"),
            "shop": [f"s{one}" for one in shop],
            "region": np.array(["north", "south", "west"])[shop % 3],
            "units": 1000 + 20 * shop + 10 * (noise.cumsum(axis=0) if walk else noise).ravel(),
        }
    )


def fitted(frame, method="ets"):
    return EvolvingRegressor(method, **READING, series="shop").fit(frame, "units")


@pytest.fixture(scope="module")
def model():
    return fitted(shops(0.5), "auto")


def width(frame):
    return (frame["upper"] - frame["lower"]).to_numpy()


def test_sums_equal_the_sums_of_their_parts(model):
    parts = model.forecast()
    for by in ([], ["region"], ["shop", "region"]):
        wanted = parts.groupby([*by, "week"])["prediction"].sum()
        found = model.forecast(by=by)
        assert list(found) == ["week", *by, "prediction", "lower", "upper"]
        np.testing.assert_allclose(found.set_index([*by, "week"])["prediction"].sort_index(), wanted)
        running = model.forecast(by=by, cumulative=True).set_index([*by, "week"])["prediction"].sort_index()
        np.testing.assert_allclose(running, wanted.groupby(by).cumsum() if by else wanted.cumsum())


def test_a_sum_that_lacks_a_row_says_so(model, recwarn):
    plan = model.forecast()[["week", "shop"]]
    model.forecast(plan[plan["shop"] != "s0"], by=[])
    assert not recwarn
    with pytest.warns(DriftwiseWarning, match="The sums lack 1 row, since 1 of the series"):
        model.forecast(plan[1:], by=[])


def test_findings_of_series_of_many_sizes_are_in_percent():
    rng, (week, shop) = np.random.default_rng(0), np.divmod(np.arange(6 * 160), 6)
    units = 20 * 2.0**shop * (1 + 0.3 * np.sin(week / 52.18 * 2 * np.pi) + 0.05 * rng.normal(size=len(week)))
    weeks = pd.Timestamp("2022-01-03") + pd.to_timedelta(7 * week, "D")
    frame = pd.DataFrame({"week": weeks, "shop": [f"s{one}" for one in shop], "units": units})
    [swing] = re.findall(r"swings by ±([\d.]+)% every year", " ".join(fitted(frame).describe()["findings"]))
    assert float(swing) == pytest.approx(30, abs=7)


def test_a_sum_of_one_row_is_that_row(model):
    pd.testing.assert_frame_equal(
        model.forecast(by="shop", quantiles=0.8), model.forecast(quantiles=0.8).drop(columns="region")
    )


@pytest.mark.parametrize("shared", [0.0, 0.3, 0.9])
def test_a_total_is_as_wide_as_its_errors_go_together(shared):
    model = fitted(shops(shared))
    wanted = np.sqrt(N_SHOPS + N_SHOPS * (N_SHOPS - 1) * shared)
    assert width(model.forecast(by=[])).mean() / width(model.forecast()).mean() == pytest.approx(
        wanted, rel=0.25
    )


@pytest.mark.parametrize(("walk", "wanted"), [(False, 4**0.5), (True, 30**0.5)])
def test_a_lead_time_is_as_wide_as_its_errors_last(walk, wanted):
    found = width(fitted(shops(0.0, walk)).forecast(cumulative=True)).reshape(N_SHOPS, HORIZON).mean(axis=0)
    assert found[-1] / found[0] == pytest.approx(wanted, rel=0.25)


@pytest.mark.parametrize("summed", [{}, {"by": []}, {"by": "region", "cumulative": True}])
def test_quantiles_are_named_and_never_cross(model, summed):
    found = model.forecast(quantiles=[0.95, 0.001, 0.5, 0.999], **summed)
    assert (np.diff(found[["q0.001", "lower", "q0.5", "upper", "q0.999"]]) > 0).all()
    np.testing.assert_allclose(found["q0.95"], found["upper"])


def test_the_commands_give_the_same_and_the_report_has_the_band(model, tmp_path, capsys):
    model.save(path := str(tmp_path / "m.dw"))
    line = ["forecast", path, "--total", "--cumulative", "--quantiles", "0.5,0.9"]
    assert main([*line, "--report", str(tmp_path / "r.html")]) == 0
    found, wanted = (
        pd.read_csv(io.StringIO(capsys.readouterr().out)),
        model.forecast(by=[], cumulative=True, quantiles=[0.5, 0.9]),
    )
    np.testing.assert_allclose(found.iloc[:, 1:], wanted.iloc[:, 1:])
    assert "errors that the series share" in (tmp_path / "r.html").read_text()
    assert (tmp_path / "r.html").read_text() == model.forecast_chart().to_html()
    model.forecast()[["week", "shop", "region"]].to_csv(tmp_path / "rows.csv", index=False)
    assert main(["predict", path, str(tmp_path / "rows.csv"), "--quantiles", "0.9"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(found["q0.9"], model.forecast(quantiles=0.9)["q0.9"])


def test_what_cannot_be_added_up_is_refused(model):
    rows = model.forecast()[["week", "shop"]]
    for given, message in (
        ({"by": "regoin"}, "Did you mean 'region'"),
        ({"X": pd.concat([rows, rows]), "by": []}, "one row a step"),
        ({"quantiles": [95]}, "between 0 and 1"),
    ):
        with pytest.raises(DriftwiseError, match=message):
            model.forecast(**given)


def test_a_forecast_comes_in_the_library_of_the_fit():
    frame = shops(0.5)
    found = fitted(pl.from_pandas(frame)).forecast(by="region")
    assert isinstance(found, pl.DataFrame)
    np.testing.assert_allclose(found["upper"], fitted(frame).forecast(by="region")["upper"])


def test_a_backtest_gives_the_pinball_loss_and_judges_mase_by_the_median():
    frame = shops(0.0).assign(units=np.random.default_rng(0).lognormal(3, 1, N_SHOPS * N_WEEKS))
    result = backtest(frame, "units", **READING, series="shop", methods="ets", origins=1, quantiles=[0.9])
    rows, scores = result.predictions.query("method == 'ets'"), result.overall.set_index("method").loc["ets"]
    missed = rows["label"] - rows["q0.9"]
    assert scores["pinball"] == pytest.approx(np.maximum(0.9 * missed, -0.1 * missed).mean(), rel=0.02)
    past = frame[: rows["row"].min()]
    unit = past.groupby("shop")["units"].diff().abs().groupby(past["shop"]).mean()
    scaled = abs(rows["label"] - rows["q0.5"]) / frame["shop"][rows["row"]].map(unit).to_numpy()
    assert scores["mase"] == pytest.approx(scaled.mean(), rel=0.02)
    assert len(str(result).splitlines()) < 45


def test_an_empty_or_absurd_price_is_spoken_of():
    frame, rng = shops(0.0), np.random.default_rng(0)
    frame["price"] = np.where(frame["shop"] == "s0", 2, 300) * rng.uniform(0.8, 1.2, len(frame))
    frame["units"] -= 100 * frame["price"] / frame.groupby("shop")["price"].transform("mean")
    model, rows = fitted(frame[:-N_SHOPS], "auto"), frame[-N_SHOPS:]
    for price, message in ((np.nan, "'price' is empty in 1 row"), (200.0, "'price' is far from its values")):
        for command in (model.predict, model.forecast):
            with pytest.warns(UserWarning, match=message):
                command(rows.assign(price=rows["price"].mask(rows["shop"] == "s0", price)))


def test_lumpy_demand_gets_quantiles_and_orders_of_its_own_size():
    rng, (week, sku) = np.random.default_rng(0), np.divmod(np.arange(60 * 110), 60)

    def sales(*shape):
        return (rng.random(shape) < 0.12) * rng.integers(20, 100, shape)

    frame = pd.DataFrame({"week": week, "sku": [f"s{one}" for one in sku], "units": sales(len(week))})
    model = EvolvingRegressor(time="week", period=1, horizon=8, series="sku").fit(frame, "units")
    assert 70 < model.forecast(quantiles=0.99)["q0.99"].mean() < 140
    order = model.forecast(by=[], cumulative=True, quantiles=0.95)["q0.95"].iloc[-1]
    assert order == pytest.approx(np.quantile(sales(1000, 8 * 60).sum(axis=1), 0.95), rel=0.25)
