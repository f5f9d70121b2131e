"""The regressor's interface, its methods, and what it does with bad targets."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingRegressor, load
from driftwise.checks import CheckFailure, check_method
from driftwise.methods import (
    ERM,
    Auto,
    Context,
    Domains,
    Linear,
    NetworkEnsemble,
    NeuralMethod,
    Seasonal,
    Transport,
    make_method,
    registry,
)

CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "It repeats and shuffles rows, and without a time column their order and number set the periods."
    ),
}
FOR_CLASSES_ONLY = ["lssae", "dpnets", "protonet", "diva", "dirl", "rsc", "sagnet"]


@parametrize_with_checks([EvolvingRegressor("linear")], expected_failed_checks=lambda _: CANNOT_APPLY)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def table(n=900, seed=0):
    """Targets near 20, whose noise is four times as large where `x` is positive."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"t": np.arange(n) * 9 // n, "x": rng.normal(size=n)})
    return X, pd.Series(20 + 2 * X.x + rng.normal(size=n) * np.where(X.x > 0, 1, 0.25), name="y")


def regressor(method="linear", **settings):
    return EvolvingRegressor(method, time="t", period=1, **settings)


@pytest.fixture(scope="module")
def model():
    return regressor().fit(*table())


@pytest.mark.parametrize(
    "method",
    [
        Auto(candidates="linear,trees"),
        Transport(family="shift", classifier="linear", refine=False),
        Seasonal(classifier="linear"),
        NetworkEnsemble(steps=80),
        ERM(steps=60),
    ],
    ids=lambda method: getattr(method, "name", method),
)
def test_methods_pass_the_checks_for_numbers(method):
    check_method(method, task="regression")


def test_the_checks_for_numbers_catch_a_method_that_breaks_a_rule(monkeypatch):
    class CentresEachBatch(Linear):
        def predict_raw(self, rows):
            return super().predict_raw(rows) + 0.01 * np.nanmean(rows.x[:, 0])

    monkeypatch.setattr(registry, "_registered", {})
    with pytest.raises(CheckFailure, match="depends on its batch"):
        check_method(CentresEachBatch(), task="regression")


@pytest.mark.parametrize(
    "name", [name for name in registry.BUILT_IN if "regression" in make_method(name).tasks]
)
def test_every_method_for_numbers_learns_a_plane_in_the_targets_own_units(name):
    x, method = np.random.default_rng(0).normal(size=(360, 2)), make_method(name)
    past, future = (
        Domains.from_arrays(x, np.zeros(360), np.arange(360) // 40)
        .with_numbers(5e5 + x @ [3e4, -1e4])
        .split(7)
    )
    if isinstance(method, NeuralMethod):
        method.set_params(steps=120, batch_size=12)
    assert r2_score(future.y, method.fit(past, Context()).predict_raw(future)) > 0.8


@pytest.mark.parametrize(
    ("method", "message"),
    [
        *((name, f"{name} does not do regression") for name in FOR_CLASSES_ONLY),
        (Auto(candidates="trees,dpnets"), "dpnets does not do regression"),
        (Transport(family="classes"), "not for numbers"),
        (Transport(classifier="mixture"), "cannot use the classifier 'mixture'"),
    ],
)
def test_the_rest_refuse_by_name(method, message):
    with pytest.raises(DriftwiseError, match=message):
        regressor(method).fit(*table())


def test_images_are_regressed():
    rng = np.random.default_rng(0)
    side, period = rng.integers(3, 12, 420), np.arange(420) // 60
    squares = [(np.maximum(*np.ogrid[:12, :12]) < size).astype(np.float32) for size in side]
    X, y = pd.DataFrame({"t": period, "image": squares}), side + 2.0 * period
    model = regressor(Transport(steps=60), image="image").fit(X[:360], y[:360])
    assert model.score(X[360:], y[360:]) > 0.85


def test_intervals_follow_each_rows_own_uncertainty(model):
    X, y = table(4000, seed=1)
    lower, upper = model.predict_interval(X.assign(t=9), coverage=0.8).T
    calm, wild = X.x < -0.3, X.x > 0.3
    assert (upper - lower)[wild].mean() > 2.5 * (upper - lower)[calm].mean()
    assert [y.between(lower, upper)[rows].mean() for rows in (calm, wild)] == pytest.approx(
        [0.8, 0.8], abs=0.1
    )


@given(st.lists(st.floats(1e-6, 1 - 1e-6), min_size=1, max_size=8), st.floats(-1e6, 1e6), st.integers(0, 9))
def test_quantiles_never_cross_and_come_in_the_order_asked_for(model, levels, x, t):
    [quantiles] = model.predict_quantiles(pd.DataFrame({"t": [t], "x": [x]}), levels)
    assert (np.diff(quantiles[np.argsort(levels)]) >= 0).all()


@pytest.mark.parametrize("bad", [0, 1, 90, -0.1, "most", np.nan])
def test_impossible_levels_are_refused(model, bad):
    X = table()[0][:2]
    for ask in (lambda: model.predict_interval(X, bad), lambda: model.predict_quantiles(X, [0.5, bad])):
        with pytest.raises(DriftwiseError, match="between 0 and 1"):
            ask()


def test_a_stored_model_gives_the_same_intervals_without_torch(tmp_path):
    X, y = table(300)
    fitted = regressor("auto").fit(X, y)
    fitted.save(tmp_path / "m.dw")
    np.testing.assert_array_equal(load(tmp_path / "m.dw").predict_interval(X), fitted.predict_interval(X))
    script = """
import sys, driftwise
driftwise.load(sys.argv[1]).predict_interval([[9, 0.5]])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "m.dw"], check=True)


@pytest.mark.parametrize(("method", "value"), [("auto", 0.0), ("trees", -7.5)])
def test_a_constant_target_is_predicted_with_a_warning(method, value):
    X, y = table(200)
    with pytest.warns(DriftwiseWarning, match=f"is {value:g} in every row"):
        fitted = regressor(method).fit(X, 0 * y + value)
    assert np.column_stack([fitted.predict(X), fitted.predict_interval(X)]) == pytest.approx(value)


@pytest.mark.parametrize("outlier", [1e12, -8765])
def test_one_huge_outlier_is_named_and_does_no_harm(model, outlier):
    X, y = table()
    with pytest.warns(DriftwiseWarning, match="far from all its other values in 1 row"):
        fitted = regressor().fit(X, y.mask(y.index == 850, outlier))
    np.testing.assert_allclose(fitted.predict(X), model.predict(X), atol=0.15)


def test_text_among_the_numbers_is_counted_and_left_out():
    X, y = table()
    spelled = y.map("${:,.2f}".format).mask(y.index == 4, "pending").mask(y.index == 5, "n/a")
    with pytest.warns(DriftwiseWarning) as caught:
        fitted = regressor().fit(X, spelled)
        assert fitted.describe()["n_rows"] == 898 and fitted.score(X, spelled) > 0.8
    assert "'pending' in row 5" in str(caught[0].message)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: y.mask(y.index == 3, np.inf), "infinity in row 4"),
        (lambda y: np.where(y > 20, "high", "low"), "holds text.*EvolvingClassifier"),
        (lambda y: y * np.nan, "Every row has no label"),
    ],
)
def test_targets_that_cannot_be_learned_are_refused(spoil, message):
    X, y = table()
    with pytest.raises(DriftwiseError, match=message):
        regressor().fit(X, spoil(y))


@pytest.mark.parametrize(("unit", "zero"), [(1e-9, 0), (1e9, 0), (1, 1e10)])
def test_the_targets_units_do_not_matter(unit, zero):
    X, y = table(400)
    y = y - 20 + 0.5 * X.t
    usual, other = (
        regressor(Transport(family="none", classifier="trees")).fit(X, own) for own in (y, y * unit + zero)
    )
    np.testing.assert_allclose(
        (other.predict(X.assign(t=9)) - zero) / unit, usual.predict(X.assign(t=9)), atol=0.4
    )
