"""Numbers stay what they are."""

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, backtest, load
from driftwise.tasks import guess_task

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.DriftwiseWarning")


def daily(rng, first="2019-01-01", last="2022-12-31"):
    date = pd.date_range(first, last)
    return pd.DataFrame({"date": date, "a": rng.normal(size=len(date))})


def inside(model, X, y, coverage=0.9):
    lower, upper = model.predict_interval(X, coverage).T
    return np.mean((lower <= y) & (y <= upper))


def test_no_bound_is_guessed_and_a_stated_one_holds(year, regressor, rng, tmp_path):
    y = 52 - 5 * year.month + rng.normal(size=len(year.X)) / 4
    past, new = year.month < 10, year.X[year.month == 11]
    assert regressor("transport").fit(year.X[past], y[past]).predict(new).mean() == pytest.approx(-3, abs=1.5)
    regressor("transport", bounds="0,").fit(year.X[past], y[past]).save(tmp_path / "m.dw")
    stored = load(tmp_path / "m.dw")
    assert stored.predict_interval(new).min() == 0 and stored.describe()["range"] == [0, None]
    with pytest.raises(DriftwiseError, match="outside --bounds in 120 rows"):
        regressor(bounds=(0, None)).fit(year.X, y)


@pytest.mark.parametrize("code", [-99.99, -999, 9999, -1, -200])
def test_a_code_in_the_target_is_refused_until_it_is_named(code, year, regressor):
    y = (300 + 2 * year.X["a"]).mask(year.X.index % 100 == 3, code)
    with pytest.raises(DriftwiseError, match=f"--missing {code}"):
        regressor().fit(year.X, y)
    model = regressor(missing=code).fit(year.X, y)
    np.testing.assert_array_equal(
        model.predict(year.X), regressor().fit(year.X, y.mask(y == code)).predict(year.X)
    )


def test_codes_in_a_column_are_no_values(year, regressor, run):
    y, gaps = 10 * year.X["a"], year.X.index % 20 == 0
    expected = regressor().fit(year.X.assign(a=year.X["a"].mask(gaps)), y).predict(year.X.assign(a=np.nan))
    coded = regressor().fit(year.X.assign(a=year.X["a"].mask(gaps, -999)), y)
    np.testing.assert_array_equal(coded.predict(year.X.assign(a=-9999)), expected)

    year.X.assign(a=year.X["a"].mask(gaps, -7.5), y=y).to_csv("t.csv", index=False, float_format="%.4f")
    assert (
        run(
            "fit t.csv --target y --period month --horizon 3 --method linear --missing -7.5 --bounds -99, "
            "--out m.dw"
        ).status
        == 0
    )
    np.testing.assert_allclose(load("m.dw").predict(year.X.assign(a=-7.5)[:3]), expected[:3], atol=1e-3)


def test_a_limit_is_not_an_empty_cell(year, regressor):
    level = (100 + 30 * year.X["a"]).round()
    written = level.astype(str).mask(level > 110, ">110")
    model = regressor().fit(year.X.assign(a=written), level.clip(upper=110))
    assert model.predict({"date": "2024-01-05", "a": ">110", "b": 0}) == pytest.approx(110, abs=2)
    with pytest.raises(DriftwiseError, match="'>110' in row"):
        regressor().fit(year.X, written.where(year.X.index < 50, level.astype(str)))


@pytest.mark.parametrize("method", ["linear", "auto"])
def test_rare_peaks_that_the_calendar_or_a_column_explains(method, regressor, rng):
    X = daily(rng)
    eve, sale = X["date"].dt.strftime("%m%d") == "1224", X.index.isin([40, 500, 1420])
    X["sale"], past = sale, X["date"] < "2022-10"
    model = regressor(method).fit(X[past], (200 + 900 * eve + 700 * sale + rng.normal(0, 10, len(X)))[past])
    assert model.describe()["special_days"] == ["24 December"]
    assert model.predict(X[~past & eve]) > 800 and model.predict(X[~past & sale]) > 650


def test_a_heavy_tail_has_no_special_days(regressor, rng):
    X = daily(rng)
    assert regressor(lean=True).fit(X, rng.lognormal(0, 1.5, len(X))).describe()["special_days"] == []


@pytest.fixture
def shops(rng):
    """Products in shops that are known by number, with sizes from 1 to a million."""
    X = pd.MultiIndex.from_product([pd.date_range("2020-01", periods=27, freq="MS"), range(12), list("pqrs")])
    size = np.tile(10 ** rng.uniform(0, 6, 48), 27)
    return X.to_frame(False, ["date", "shop", "item"]), size, size * rng.lognormal(0, 0.1, len(X))


@pytest.mark.parametrize("method", ["auto", "trees"])
def test_each_series_is_right_at_its_own_size(method, shops, regressor, tmp_path):
    (X, size, y), past = shops, shops[0]["date"] < "2022"
    regressor(method).fit(X[past], y[past]).save(tmp_path / "m.dw")
    model, new = load(tmp_path / "m.dw"), X[~past]
    np.testing.assert_allclose(model.predict(new), size[~past], rtol=0.2)
    assert (
        inside(model, new, y[~past]) > 0.8 and (model.predict_interval(new)[:, 1] < 1.6 * size[~past]).all()
    )
    assert size.min() < model.predict(new[:1].assign(shop=99)) < size.max()
    np.testing.assert_allclose(model.explain(new[:3]).sum(axis=1), model.predict(new[:3]), rtol=1e-5)
    assert model.monitor(new, y[~past]).advice == "carry on"
    np.testing.assert_allclose(model.update(new, y[~past]).predict(new), size[~past], rtol=0.25)


def test_a_backtest_of_such_series_is_in_their_own_units(shops):
    X, _, y = shops
    result = backtest(X, y, time="date", period="month", methods="linear", origins=1)
    np.testing.assert_allclose(result.level.table["mean"], pd.Series(y).groupby(X["date"]).mean())
    np.testing.assert_allclose(result.predictions["prediction"], result.predictions["label"], rtol=0.5)


def test_intervals_of_a_target_that_is_often_zero(year, regressor, rng):
    claims = (rng.random(len(year.X)) < 0.03) * rng.lognormal(5, 1, len(year.X))
    model = regressor().fit(year.X, claims)
    assert np.median(model.predict_interval(year.X), axis=0).tolist() == [0, 0]
    assert 50 < np.median(model.predict_quantiles(year.X, [0.99])) < claims.max()

    shut = year.X["date"].dt.day_of_week == 6
    sales = ~shut * rng.poisson(200, len(shut))
    model = regressor("dated-trees").fit(year.X, sales)
    assert (model.predict_interval(year.X[shut]) == 0).all()
    assert (
        model.predict_interval(year.X[~shut]).min() > 150 and inside(model, year.X[~shut], sales[~shut]) > 0.8
    )


def test_an_interval_reaches_past_the_largest_error_that_was_seen(regressor):
    def coverage(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"t": np.append(np.arange(100) // 10, [10] * 2000), "a": rng.normal(size=2100)})
        y = X["a"] + rng.normal(size=len(X))
        return inside(
            regressor(time="t", period=1, horizon=1, lean=True).fit(X[:100], y[:100]), X[100:], y[100:], 0.99
        )

    assert np.mean([coverage(seed) for seed in range(8)]) > 0.98


@pytest.mark.parametrize(
    ("values", "name", "task"),
    [
        (lambda rng: rng.poisson(5, 900), "y", "regression"),
        (lambda rng: rng.poisson(0.5, 900), "y", "regression"),
        (lambda rng: rng.poisson(9, 900) * rng.integers(2, size=900), "y", "regression"),
        (
            lambda rng: rng.choice(
                [0, 1, 2, 3, 8, 16, 24, 40, 80], 900, p=[0.2, 0.1, 0.1, 0.1, 0.3, 0.1, 0.05, 0.04, 0.01]
            ),
            "y",
            "regression",
        ),
        (lambda rng: rng.integers(10, size=900), "y", "classification"),
        (lambda rng: rng.integers(18, 70, size=900), "customer_age", "regression"),
        (lambda rng: rng.integers(40, size=900), "Calls", "regression"),
        (lambda rng: rng.integers(40, size=900), "group_size", "regression"),
        (lambda rng: rng.integers(40, size=900), "age_group", "classification"),
        (lambda rng: rng.poisson(rng.choice([20, 45], 3000, p=[0.7, 0.3])), "y", "regression"),
    ],
)
def test_a_count_is_a_number(values, name, task, rng):
    assert guess_task(pd.Series(values(rng), name=name)).name == task


@pytest.mark.parametrize("name", ["y", "status", "species", "labels"])
def test_numbers_that_may_be_either_ask_for_the_task(name, rng):
    uneven = rng.choice(60, 3000, p=rng.dirichlet(np.ones(60)))
    with pytest.raises(DriftwiseError, match="--task regression or --task classification"):
        guess_task(pd.Series(uneven, name=name))


def test_unnamed_numbers_that_are_all_as_common_ask_for_the_task(rng):
    with pytest.raises(DriftwiseError, match="--task regression or --task classification"):
        guess_task(rng.integers(30, size=2000))


@pytest.mark.parametrize(
    ("name", "values"),
    [("units", np.arange(900) % 6), ("fault_code", np.random.default_rng(0).poisson(5, 900))],
)
def test_a_name_that_speaks_against_the_cells_asks_for_the_task(name, values):
    with pytest.raises(DriftwiseError, match="--task regression or --task classification"):
        guess_task(pd.Series(values, name=name))
