import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor
from driftwise.datasets import make_drift
from driftwise.errors import DriftwiseError
from driftwise.methods import Transport


def test_the_parts_are_the_rule_that_made_the_data(regressor, orders):
    rows = orders(13, rows_each=50).set_axis(range(100, 150))
    parts = regressor.explain(rows)
    assert list(parts) == ["date", "size", "region", "noise", "tilt", "lean", "slant", "drift", "baseline"]
    pd.testing.assert_series_equal(parts.sum(axis=1), pd.Series(regressor.predict(rows), rows.index))
    assert np.polyfit(rows["size"], parts["size"], 1)[0] == pytest.approx(3, abs=0.4)
    by_region = parts["region"].groupby(rows["region"]).mean()
    assert by_region["north"] - by_region["south"] == pytest.approx(5, abs=0.2)
    assert parts["noise"].abs().max() < 0.2
    assert not parts[["date", "drift"]].any(axis=None)  # a linear model is blind to time
    assert regressor.importances_.index[:2].tolist() == ["size", "region"]
    assert regressor.importances_.sum() == pytest.approx(1)


def test_the_drift_has_its_own_part():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.arange(1200) // 100, "x": rng.normal(size=1200)})
    model = EvolvingRegressor(Transport(family="none", classifier="linear"), time="t", horizon=4)
    model.fit(X, 2 * X["t"] + X["x"] + rng.normal(0, 0.1, 1200))
    parts = model.explain(pd.DataFrame({"t": [11, 12, 15], "x": 0.0}))
    assert parts["drift"].tolist() == pytest.approx([0, 2, 8], abs=0.4)


def test_a_row_is_explained_alike_in_any_batch_and_for_any_class():
    table = make_drift("none", n_periods=5, n_classes=3, n_features=150)
    y = table.pop("label")
    model = EvolvingClassifier("linear", time="period").fit(table, y)
    rows, proba = table[:9], model.predict_proba(table[:9])
    parts = model.explain(rows)
    np.testing.assert_allclose(parts.sum(axis=1), proba.max(axis=1), atol=1e-6)
    np.testing.assert_allclose(model.explain(rows[7:8]), parts[7:8], atol=1e-6)
    np.testing.assert_allclose(model.explain(rows, label=2).sum(axis=1), proba[:, 2], atol=1e-6)
    assert model.explain(rows[:0]).shape == (0, 153)


def test_a_text_is_one_column():
    rng = np.random.default_rng(0)
    words = rng.choice(["good", "bad", "room", "stay", "night", "door"], (600, 5))
    X = pd.DataFrame(
        {"t": np.arange(600) // 100, "note": list(map(" ".join, words)), "drift": rng.normal(size=600)}
    )
    model = EvolvingClassifier("trees", time="t").fit(X, (words == "bad").any(axis=1))
    assert list(model.explain(X[:2])) == ["t", "note", "drift", "drift.1", "baseline"]
    assert model.importances_["note"] > 0.9


def test_the_history_shows_one_column_giving_way_to_another():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"t": np.arange(2000) // 200, "old": rng.normal(size=2000), "new": rng.normal(size=2000)}
    )
    history = (
        EvolvingClassifier("linear", time="t")
        .fit(X, X["old"].where(X["t"] < 4, X["new"]) > 0)
        .importance_history_
    )
    assert history.idxmax(axis=1).to_dict() == {"0": "old", "2": "old", "4": "new", "6": "new", "8": "new"}


def test_a_lean_model_says_what_it_lacks(classify, orders):
    model, rows = classify(lean=True), orders(12)
    for call in (model.explain, model.monitor, model.predict_set, lambda X: model.update(X, X["status"])):
        with pytest.raises(DriftwiseError, match=r"fitted with --lean.*Fitting it again without it"):
            call(rows)
    assert not hasattr(model, "importances_")
