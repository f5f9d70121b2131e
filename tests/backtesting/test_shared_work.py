import numpy as np
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, FitSettings, backtest
from driftwise.data.context import Cache
from driftwise.data.domains import Domains
from driftwise.datasets import make_drift
from driftwise.methods.tabular.random_boosting import Booster
from driftwise.model.fitting import encode
from driftwise.validation.folds import as_known_then

READING = {"time": "period", "period": 1, "horizon": 2}


def table():
    frame = make_drift("none", n_periods=10, rows_per_period=220, n_features=2)
    late = np.random.default_rng(0).random(len(frame)) < frame["period"] / 8
    frame["plan"] = np.where(late, np.where(frame["period"] > 5, "newest", "new"), "old")
    return frame.drop(columns="label"), frame["label"]


@pytest.mark.filterwarnings("ignore:Most of column")
@pytest.mark.parametrize(
    "kind", [EvolvingClassifier, pytest.param(EvolvingRegressor, marks=pytest.mark.thorough)]
)
def test_a_backtest_grows_fewer_trees_than_separate_fits_and_gets_the_same_models(kind, monkeypatch):
    (X, y), grown, grow = table(), [], Booster._next_tree
    y = y if kind is EvolvingClassifier else y + X["x1"] / 3
    monkeypatch.setattr(Booster, "_next_tree", lambda booster: grown.append(1) or grow(booster))
    result = backtest(X, y, **READING, origins=[5, 7], keep_models=True)
    together = len(grown)
    for (method, origin), model in result.models.items():
        if method != result.baselines.once:
            past = X["period"] <= int(origin)
            alone = kind(method, **READING).fit(X[past], y[past])
            rows = model.schema_.rows(X[:300])
            np.testing.assert_array_equal(alone.model_.predict_raw(rows), model.model_.predict_raw(rows))
    assert together < 0.9 * (len(grown) - together)


def test_a_folds_past_is_coded_as_a_fit_on_it_alone_would_be():
    (X, y), reader = table(), FitSettings(**READING)
    past, newest = as_known_then(*encode(reader, X, y)[1].split(5))
    alone = encode(reader, X[X["period"] <= 5], y[X["period"] <= 5])[1]
    assert past.columns == alone.columns and np.array_equal(past.x, alone.x)
    assert np.array_equal(np.isnan(newest.x[:, 2]), X["plan"][X["period"] > 5] == "newest")


def test_work_is_reused_only_for_the_same_rows_and_recipe():
    def rows(label):
        return Domains.from_arrays(np.zeros((3, 1)), np.array([0, 1, label]), np.arange(3))

    cache, made = Cache(), iter(range(9))
    asked = [(0, "a"), (0, "a"), (1, "a"), (0, "b"), (1, "a")]
    assert [cache.get(rows(label), recipe, made.__next__) for label, recipe in asked] == [0, 0, 1, 2, 1]
