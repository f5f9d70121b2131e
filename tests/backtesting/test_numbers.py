import json
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from driftwise import DriftwiseError, FitSettings, RollingOrigin, backtest, cli, load
from driftwise.backtesting.plot_data import LevelPath
from driftwise.backtesting.scoring import worst_periods
from driftwise.backtesting.verdict import compare
from driftwise.data.context import Context
from driftwise.datasets import make_regression_drift
from driftwise.drift.diagnosis.numbers import diagnose_numbers
from driftwise.drift.target.detrending import Detrend
from driftwise.methods import DatedTrees
from driftwise.model.description import names_of
from driftwise.model.fitting import encode
from driftwise.plan.suspects import suspect_columns

TARGET = "<b>price"


@pytest.fixture(scope="module")
def sales():
    """Prices in millions that rise by 100,000 a period, in periods of unequal size."""
    rng = np.random.default_rng(0)
    period = np.repeat(np.arange(10), rng.integers(25, 60, 10))
    X = pd.DataFrame({"period": period, "area": rng.uniform(0, 1, len(period))})
    return X, pd.Series(2e6 + 1e5 * period + 5e5 * X["area"] + rng.normal(0, 1e5, len(X)), name=TARGET)


@pytest.fixture(scope="module")
def result(sales):
    return backtest(
        *sales, time="period", horizon=2, origins=2, methods=[Ridge()], coverage=0.8, keep_models=True
    )


def encoded(X, y):
    return encode(FitSettings("linear", time="period", task="regression"), X, y)


def test_pooled_scores_are_those_of_all_the_rows_together(result):
    rows = result.predictions.assign(error=lambda rows: rows["prediction"] - rows["label"])
    for name, own in rows.groupby("method"):
        inside = np.nan if name == "Ridge" else own["label"].between(own["lower"], own["upper"]).mean()
        expected = [(own["error"] ** 2).mean() ** 0.5, own["error"].abs().mean(), own["error"].mean(), inside]
        found = result.overall.set_index("method").loc[name, ["rmse", "mae", "bias", "coverage"]]
        np.testing.assert_allclose(found.to_numpy(float), expected)
    rmse = result.overall.set_index("method")["rmse"]
    assert set(rmse.index) == {"Ridge", "dated-trees", "recent-dated-trees", "dated-trees-once"}
    assert result.verdict.comparisons[0].difference == pytest.approx(
        rmse["Ridge"] - rmse[result.verdict.baseline]
    )


def test_the_intervals_are_the_models_own_at_the_coverage_asked_for(result, sales):
    rows = result.predictions.query("method == 'dated-trees' and origin == 7")
    expected = result.models["dated-trees", 7].predict_interval(sales[0].iloc[rows["row"]], 0.8)
    np.testing.assert_allclose(rows[["lower", "upper"]], expected)


def test_the_diagnosis_says_what_inspect_says(result):
    assert result.diagnosis.kind == "steady" and result.diagnosis.inputs_move is False
    assert result.diagnosis.findings[0] == result.models["dated-trees", 7].describe()["findings"][0]
    assert result.diagnosis.findings[0].startswith(f"{TARGET} rises")


def test_text_json_and_page_speak_of_numbers_alone(result):
    best, text, page = result.overall.iloc[0], str(result), result.to_html()
    assert (
        f"{best['rmse']:,.0f}" in text
        and f"{best['rmse']:,.0f}" in page
        and f"{best['coverage']:.1%}" in text
    )
    assert (
        "Do the 80% intervals hold?" in page and "The level of &lt;b&gt;price" in page and TARGET not in page
    )
    assert not any(word in text + page for word in ("probabilit", "classes", "log loss", "divergence"))
    found = json.loads(result.to_json())
    assert (found["setup"]["task"], found["setup"]["coverage"]) == ("regression", 0.8)
    assert [row["period"] for row in found["level"] if row["forecast"]] == ["8", "9"]


def test_the_recommended_command_fits_what_the_backtest_did(result, sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = sales
    pd.concat([X, y], axis=1).query("period <= 7").to_csv("data.csv", index=False)
    assert "--task regression" in result.command and "EvolvingRegressor(" in result.recipe.python
    assert cli.main(shlex.split(result.command)[1:]) == 0
    tested = result.models[result.recipe.method.name, 7]
    np.testing.assert_allclose(load("model.dw").predict(X), tested.predict(X))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"metric": "bias"}, "cannot decide"),
        ({"metric": "coverage"}, "cannot decide"),
        ({"metric": "accuracy"}, "Choose rmse, mae"),
        ({"coverage": 90}, "between 0 and 1"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "classification"}, "EvolvingRegressor"),
        ({"methods": "dpnets"}, "dpnets does not do regression"),
        ({"methods": LogisticRegression()}, "is not a regressor"),
    ],
)
def test_mistakes_are_refused_before_anything_is_fitted(sales, keywords, message):
    with pytest.raises(DriftwiseError, match=message):
        backtest(*sales, time="period", **keywords)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_steady_share_of_a_growing_error_is_a_win_at_any_scale(scale):
    errors = scale * 2.0 ** np.arange(6)
    place = {"origin": range(6), "period": range(6), "steps_ahead": 1, "weight": 1.0}
    factors = {"trees": 1, "ours": 0.8 + 0.02 * (-1) ** np.arange(6), "same": 1 - 1e-12}
    scores = pd.concat(
        pd.DataFrame(place | {"method": name, "rmse": by * errors}) for name, by in factors.items()
    )
    assert [compare(scores, name, "trees", "rmse").finding for name in ("ours", "same")] == [
        "better",
        "unclear",
    ]


def test_the_worst_bias_is_the_furthest_from_zero():
    scores = pd.DataFrame(
        {"method": "a", "period": [1, 2, 3], "bias": [2.0, -5.0, 0.1], "weight": 1, "n_rows": 1}
    )
    assert worst_periods(scores).loc[0, ["bias", "bias_period"]].tolist() == [-5, 2]


def test_a_column_made_from_the_target_is_a_leak_and_a_good_predictor_is_not(sales):
    X, y = sales
    noise = np.random.default_rng(1).normal(size=(2, len(y)))
    X = X.assign(tax=np.log(y) + 0.002 * noise[0], estimate=y + 1e5 * noise[1], index=X["period"] ** 2)
    _, data = encoded(X, y)
    assert [one.column for one in suspect_columns(data, ()) if one.kind == "leak"] == ["tax"]


@pytest.mark.parametrize(("drift", "kind", "inputs"), [("mix", "none", True), ("regime", "jumps", False)])
def test_a_change_of_mix_or_a_jump_is_not_called_a_course(drift, kind, inputs):
    X = make_regression_drift(drift, n_periods=12, rows_per_period=100)
    schema, data = encoded(X, X.pop("target"))
    found = diagnose_numbers(data, Detrend().fit(data, Context()).fitted, names_of(schema, "y"))
    assert (found.kind, found.inputs_move, bool(found.moving_columns)) == (kind, inputs, inputs)


@pytest.mark.parametrize("link", ["identity", "log"])
def test_the_level_is_adjusted_for_the_mix_of_rows(link):
    rng = np.random.default_rng(0)
    period = np.repeat(np.arange(10), 100)
    large = rng.random(1000) < np.where(period % 2, 0.8, 0.2)
    y = 100 * 1.02**period * np.where(large, 2, 1) + rng.normal(size=1000)
    schema, data = encoded(pd.DataFrame({"period": period, "large": large}), y)
    past, later = data.split(7)
    model = Detrend(link=link).fit(past, Context(horizon=2)).fitted
    table = LevelPath.of(model, past, later, schema, 0.9).table
    truth = 100 * 1.02 ** np.arange(10) * (1 + large[:800].mean())
    np.testing.assert_allclose(table[["level", "adjusted"]].T, [truth, truth], rtol=0.02)
    np.testing.assert_allclose(table["mean"], pd.Series(y).groupby(period).mean())
    assert table[table["forecast"]].eval("low < level < high").tolist() == [True, True]


def test_dated_trees_know_the_newest_level_and_the_weekday():
    X = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=70).repeat(6), "x": np.arange(420) % 2})
    y = 10.0 * (X["date"].dt.day_of_week == 5) + 20 * (X["date"] > "2024-02-01")
    settings = FitSettings(time="date", period="week", task="regression", series=False)
    schema, data = encode(settings, X[:378], y[:378])
    trees = DatedTrees(n_trees=30, learning_rate=0.3).fit(data, Context())
    np.testing.assert_allclose(trees.predict_raw(schema.rows(X[378:]))[:, 0], y[378:], atol=1)


def test_the_splitter_takes_numbers_and_leaves_out_rows_without_one(sales):
    X, y = sales
    y = y.mask(y.index % 7 == 0)
    [(train, test)] = RollingOrigin(1, time="period").split(X, y)
    assert train.tolist() == y[X["period"] < 9].dropna().index.tolist()
    assert test.tolist() == y[X["period"] == 9].dropna().index.tolist()
