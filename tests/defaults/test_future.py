"""What was filled in after a row's time stays out, and what is honestly known stays in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from driftwise import DriftwiseError, backtest

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.DriftwiseWarning")


def later(X, days):
    return X["date"] + pd.to_timedelta(days, "D")


def until_the_export(dates, X):
    return dates.where(dates <= X["date"].max())


LEAKS = {
    "step 4": lambda X, y, rng: later(X, rng.integers(1, 30, len(X)) + 25 * y),
    "step 5": lambda X, y, rng: until_the_export(later(X, rng.integers(1, 60, len(X))), X),
    "seen": lambda X, y, rng: later(X, rng.integers(1, 99, len(X))).clip(upper=X["date"].max()),
    "step 6": lambda X, y, rng: later(X, rng.integers(1, 30, len(X))).where(y),
    "fee": lambda X, y, rng: y * (rng.random(len(X)) < 0.6) * rng.uniform(1, 9, len(X)),
    "wait": lambda X, y, rng: np.where(y, rng.integers(5, 50, len(X)), -1),
    "why": lambda X, y, rng: pd.Series(rng.choice(["price", "moved"], len(X))).where(y),
    "rating": lambda X, y, rng: pd.Series(rng.integers(1, 6, len(X))).where(~y),
    "stage": lambda X, y, rng: np.where(y, rng.choice(["lost", "gone"], len(X)), "open"),
    "refunded": lambda X, y, rng: y & (rng.random(len(X)) < 0.6),
}


SURE = ("step 5", "seen", "step 6")


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_may_be_filled_in_later_is_learned_only_if_it_is_kept(name, year, classifier, rng):
    X, y = year.X.assign(**{name: LEAKS[name](year.X, year.chance, rng)}), year.chance
    for other in () if name in SURE else (name, "estado", "status"):
        with pytest.raises(DriftwiseError, match=f"'{other}' may give the target away.*--keep.*--drop"):
            classifier().fit(X.rename(columns={name: other}), y)
    model = classifier(lean=True, drop=None if name in SURE else name).fit(X, y)
    assert list(model.describe()["left_out"]) == [name]
    np.testing.assert_array_equal(
        model.predict_proba(year.X), classifier(lean=True).fit(year.X, y).predict_proba(X)
    )
    assert not classifier(keep=name, lean=True).fit(X, y).describe()["left_out"]


@pytest.mark.parametrize("name", ["step 4", "step 5", "fee"])
def test_a_backtest_scores_what_could_be_reached(name, year, rng):
    X = year.X.assign(**{name: LEAKS[name](year.X, year.chance, rng)})
    methods = ["linear", RandomForestClassifier(10)]
    options = {"time": "date", "period": "month", "methods": methods, "origins": 2}
    if name not in SURE:
        with pytest.raises(DriftwiseError, match="may give the target away"):
            backtest(X, year.chance, **options)
    result = backtest(X, year.chance, **options, drop=None if name in SURE else name)
    assert result.overall["accuracy"].between(0.65, 0.85).all() and len(result.overall) == 5
    assert [(one.column, one.kind) for one in result.warnings] == [(name, "leak")] * (name in SURE)


def test_easy_problems_and_dates_that_rightly_lie_ahead_are_learned(year, classifier, rng):
    lead, plan = rng.integers(1, 200, len(year.X)), rng.choice(["free", "paid", "trial"], len(year.X))
    X = year.X.assign(
        arrival=later(year.X, lead),
        terms=later(year.X, rng.choice([30, 60], len(lead))),
        visit=later(year.X, rng.integers(1, 50, len(lead))),
        plan=plan,
        light=np.maximum(year.X["b"], 0),
    )
    for y in (X["a"] > 0, lead > 100, X["light"] > 0.3):
        model = classifier("trees", lean=True).fit(X[year.past], y[year.past])
        assert not model.describe()["left_out"] and model.score(X[~year.past], y[~year.past]) > 0.95


def test_leaks_of_a_number(year, regressor, rng):
    shut = rng.random(len(year.X)) < 0.3
    y = pd.Series(~shut * np.exp(year.X["a"] + rng.normal(size=len(shut))), name="sales")
    X = year.X.assign(open=~shut, sales_with_tax=1.2 * y + 1, visitors=~shut * rng.poisson(50, len(y)))
    with pytest.raises(DriftwiseError, match=r"^Column 'sales_with_tax' may .* Column 'visitors' may"):
        regressor().fit(X, y)
    assert (
        "open" in regressor(lean=True, drop="sales_with_tax,visitors").fit(X, y).describe()["numeric_columns"]
    )


def test_columns_that_only_go_along_with_a_number_are_kept(regressor, rng):
    games = rng.integers(60, size=4000) * (rng.random(4000) < 0.9)
    X = pd.DataFrame(
        {"date": pd.date_range("2020-01-01", periods=4000, freq="6h"), "hits": rng.poisson(games)}
    )
    y = rng.poisson(games) + (games > 0) * (rng.random(4000) < 0.7)
    assert not regressor(lean=True).fit(X.assign(games=games), y).describe()["left_out"]

    growing = np.arange(4000.0)
    X = X.assign(people=np.exp(growing / 900), hits=growing + rng.normal(0, 500, 4000))
    assert (
        not regressor(lean=True).fit(X, pd.Series(growing + 0.5, name="people_served")).describe()["left_out"]
    )


def test_keep_on_the_command_line(year, run, rng):
    year.X.assign(y=year.chance, fee=LEAKS["fee"](year.X, year.chance, rng)).to_csv("t.csv", index=False)
    status, _, err = run("fit t.csv --target y --method linear --out m.dw")
    assert status == 2 and "--keep" in err and "--drop" in err
    assert (
        "Left out    fee (dropped)" in run("fit t.csv --target y --method linear --drop fee --out m.dw").out
    )
    assert "Numbers     a, b, fee" in run("fit t.csv --target y --method linear --keep fee --out m.dw").out
    assert "--keep fee" in run("backtest t.csv --target y --methods linear --origins 1 --keep fee --json").out
