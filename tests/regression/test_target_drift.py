"""Each kind of drift in a number is found, forecast and told, and none is invented."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingRegressor
from driftwise.datasets import make_regression_drift
from driftwise.drift.target.fitting import Residuals, Slopes
from driftwise.methods import Transport, Trees

LEVEL_ONLY = Transport(
    family="none", since=0, map_since=0, shares="steady", refine=False, classifier="linear"
)


def fit(table, method=LEVEL_ONLY, target="target", **reading):
    model = EvolvingRegressor(method, **{"time": "period", "period": 1, "horizon": 3} | reading)
    return model.fit(table.drop(columns=target), table[target])


@cache
def drifting(kind):
    table = make_regression_drift(kind, rows_per_period=120, gaps=0.1, seed=7)
    past, future = table[table.period <= 20], table[table.period > 20]
    return fit(past), past, future


def rmse(model, rows):
    return np.sqrt(np.mean((model.predict(rows) - rows.target) ** 2))


def told(model):
    return " ".join(model.describe()["findings"])


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("trend", r"target (rises|falls) 0\.\d+ a period"),
        ("growth", r"target rises \d\.\d% a period"),
        ("season", r"target swings by ±[\d.]+ every [\d.]+ periods"),
        ("regime", r"target jumped by"),
        ("entities", r"target of entity e\d (rises|falls)"),
        ("effects", r"The effect of x1 on target (rises|falls) steadily"),
        ("counts", r"target rises \d\.\d% a period"),
    ],
)
def test_each_drift_is_forecast_and_told(kind, words):
    model, past, future = drifting(kind)
    assert re.search(words, told(model))
    assert rmse(model, future) < 0.75 * rmse(fit(past, Trees(n_trees=60)), future)
    assert abs(np.mean(model.predict(future) - future.target)) < 0.15 * future.target.std()


@pytest.mark.parametrize("kind", ["none", "mix"])
def test_no_drift_is_invented_even_when_the_mix_of_rows_changes(kind):
    model, past, future = drifting(kind)
    assert told(model) == "Found no drift in the level of target."
    assert abs(np.mean(model.predict(future) - future.target)) < 0.15
    means = past.groupby("period").target.mean()
    assert (abs(means.iloc[-1] - means.iloc[0]) > 0.8) == (kind == "mix")


@pytest.mark.parametrize("kind", ["trend", "growth", "spread", "effects", "none"])
def test_intervals_hold_in_the_future(kind):
    model, _, future = drifting(kind)
    lower, upper = model.predict_interval(future).T
    assert 0.82 < future.target.between(lower, upper).mean() < 0.98


def test_a_growing_spread_is_told():
    assert re.search(
        r"spread of target about its prediction widens [5-8]\.\d% a period", told(drifting("spread")[0])
    )


@pytest.mark.parametrize("kind", ["walk", "spread"])
def test_intervals_widen_with_the_steps_ahead(kind):
    model, _, future = drifting(kind)
    widths = [np.diff(model.predict_interval(future.assign(period=period))).mean() for period in (21, 22, 23)]
    assert (np.diff(widths) > 0.02 * widths[0]).all()


@pytest.mark.filterwarnings("ignore:Some rows are beyond")
@pytest.mark.parametrize(("kind", "low", "high"), [("bounded", 0, 1), ("counts", 0, np.inf)])
def test_predictions_stay_in_the_stated_range_however_far_ahead(kind, low, high):
    _, past, future = drifting(kind)
    model = EvolvingRegressor("transport", time="period", period=1, horizon=3, bounds=(low, high))
    model.fit(past.drop(columns="target"), past.target)
    rows = pd.concat([future, future.assign(period=60), future.assign(x1=-1e9)])
    values = np.column_stack([model.predict(rows), model.predict_quantiles(rows, [0.001, 0.999])])
    assert np.isfinite(values).all() and values.min() >= low and values.max() <= high


def test_findings_are_in_the_users_own_terms():
    rng = np.random.default_rng(0)
    month = np.repeat(np.arange(24), 120)
    town, area = (
        rng.choice(["Bedok", "Yishun", "Bishan", "Clementi"], len(month)),
        rng.uniform(40, 150, len(month)),
    )
    growth = np.log(1.008) * month + 0.006 * month * np.select([town == "Bedok", town == "Yishun"], [1, -1])
    price = 4000 * area * np.exp(growth + rng.normal(0, 0.04, len(month)))
    table = pd.DataFrame(
        {"date": (np.datetime64("2023-01") + month).astype(str), "town": town, "area": area, "price": price}
    )
    words = told(fit(table, target="price", time="date", period="month"))
    assert "price rises 0.8% a month" in words and "Bedok rises faster (+1.4% a month)" in words
    assert "Yishun rises more slowly" in words


def test_a_series_that_is_known_by_two_columns_gets_a_level_of_its_own():
    rng = np.random.default_rng(0)
    shop, item, period = (grid.ravel() for grid in np.mgrid[:8, :6, :24])
    own = rng.normal(size=(8, 6))[shop, item] + 0.3 * period * (shop == 2) * (item == 4)
    table = pd.DataFrame(
        {
            "period": period,
            "shop": np.char.add("s", shop.astype(str)),
            "item": np.char.add("i", item.astype(str)),
        }
    )
    table["target"] = own + rng.normal(0, 0.2, len(own))
    model = fit(table[period <= 20])
    assert "of shop and item s2, i4 rises" in told(model)
    assert rmse(model, table[period > 20]) < 0.3


def test_a_method_that_ignores_the_drift_says_so_and_widens_its_intervals():
    model, past, future = drifting("trend")
    blind = fit(past, Trees(n_trees=60))
    assert "trees does not forecast this drift" in told(blind)
    assert np.diff(blind.predict_interval(future)).mean() > 2 * np.diff(model.predict_interval(future)).mean()


@pytest.mark.parametrize(("kind", "most"), [("trend", 0.68), ("none", 0.6)])  # the noise alone is 0.5
def test_auto_comes_near_the_noise_with_drift_and_without(kind, most):
    _, past, future = drifting(kind)
    assert rmse(fit(past[::2], "auto"), future) < most


def test_transport_undoes_a_turn_of_the_inputs():
    rng = np.random.default_rng(0)
    period, place = np.repeat(np.arange(16), 120), rng.normal(size=(1920, 2)) @ [1, 1j]
    turned = place * np.exp(0.4j * period)
    table = pd.DataFrame({"period": period, "a": turned.real, "b": turned.imag})
    table["target"] = 2 * place.real + rng.normal(0, 0.3, len(period))
    model = fit(table[period < 13], Transport(classifier="linear", refine=False))
    assert rmse(model, table[period >= 13]) < 0.6 and "° a period" in told(model)


def test_a_column_that_only_tells_the_time_gets_no_effect_from_its_rounding():
    rng, stretch = np.random.default_rng(0), np.repeat(np.arange(10), 50)
    residuals = Residuals(
        rng.normal(size=500) + stretch % 2, rng.lognormal(0, 3, 500), 1.0 * stretch, stretch, stretch
    )
    assert not Slopes(residuals, np.log1p(stretch), 0 * stretch).restless
