import json
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, backtest
from driftwise.methods.tabular.linear import Linear

MONTHLY = {"time": "date", "period": "month"}


def scores_of(result, method):
    return result.scores.query("method == @method").drop(columns="method").reset_index(drop=True)


def test_scores_are_those_of_a_model_fitted_by_hand(table):
    X, y = table
    result = backtest(X, y, **MONTHLY, horizon=2, gap=1, origins=2, methods=["linear"])
    assert " ".join(result.scores) == (
        "method origin period steps_ahead n_rows accuracy balanced_accuracy log_loss brier roc_auc gini ks"
    )
    assert set(result.scores["method"]) == {"linear", "trees", "recent-trees", "trees-once"}
    for method, fitted, cutoff in (("linear", "linear", "2024-06"), ("trees-once", "trees", "2024-04")):
        past, august = X["date"] < cutoff, X["date"] >= "2024-08"
        model = EvolvingClassifier(fitted, **MONTHLY, horizon=3).fit(X[past], y[past])
        with warnings.catch_warnings(action="ignore"):
            proba, labels = model.predict_proba(X[august]), model.predict(X[august])
        row = scores_of(result, method).iloc[-1]
        assert list(row[:4]) == ["2024-05", "2024-08", 3, august.sum()]
        assert row["log_loss"] == pytest.approx(log_loss(y[august], proba))
        assert row["accuracy"] == accuracy_score(y[august], labels)
    linear, overall = scores_of(result, "linear"), result.overall.set_index("method")
    assert overall.loc["linear", "brier"] == pytest.approx(
        np.average(linear["brier"], weights=linear["n_rows"])
    )
    assert result.worst_period.set_index("method").loc["linear", "accuracy"] == pytest.approx(
        linear["accuracy"].min()
    )


def test_corrupting_the_rows_after_an_origin_changes_nothing_fitted_there(table, tmp_path):
    X, y = table
    later = X["date"] >= "2024-07"
    spoiled = X.assign(a=X["a"].mask(later, 1e6), b=X["b"].mask(later), shop=X["shop"].mask(later, "new"))
    settings = {**MONTHLY, "origins": 2, "keep_models": True, "methods": ["linear", LogisticRegression()]}
    settings |= {"label_delay": 0}
    clean, dirty = backtest(X, y, **settings), backtest(spoiled, y.mask(later, "other"), **settings)

    def saved(result, *key):
        result.models[key].save(tmp_path / "model.dw")
        return (tmp_path / "model.dw").read_bytes()

    for method in ("linear", "trees", "recent-trees", "trees-once"):
        assert saved(clean, method, "2024-06") == saved(dirty, method, "2024-06")
    assert saved(clean, "trees-once", "2024-07") == saved(dirty, "trees-once", "2024-07")
    assert saved(clean, "linear", "2024-07") != saved(dirty, "linear", "2024-07")
    assert np.array_equal(
        *(result.models["LogisticRegression", "2024-06"].coef_ for result in (clean, dirty))
    )


def test_the_diagnosis_ignores_the_rows_after_the_last_origin(table):
    X, y = table
    spoiled = X.assign(a=X["a"].mask(X["date"] >= "2024-08", 50))
    clean, dirty = (backtest(rows, y, **MONTHLY, origins=1, methods=[]).to_dict() for rows in (X, spoiled))
    assert clean["diagnosis"] == dirty["diagnosis"] and clean["scores"] != dirty["scores"]


def test_own_classifiers_just_work(table):
    X, y = table
    X.loc[X.index[X["date"] >= "2024-08"][:5], "a"] = np.nan
    by_name = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["shop"]))
    methods = {
        "by name": make_pipeline(by_name, LogisticRegression()),
        "bare": KNeighborsClassifier(15),
        "no probabilities": make_pipeline(StandardScaler(), LinearSVC()),
        "ours": EvolvingClassifier("linear", **MONTHLY),
    }
    result = backtest(X, y, **MONTHLY, origins=3, methods=methods)
    assert result.failures.empty
    assert (result.overall.set_index("method").loc[list(methods), "log_loss"] < 0.5).all()
    assert not hasattr(methods["bare"], "classes_")


def test_arrays_and_polars_frames_give_the_scores_of_pandas(table):
    X, y = table
    X = X.drop(columns="shop").assign(date=X["date"].dt.month)
    settings = {"time": 0, "origins": 1, "methods": [LogisticRegression()]}
    expected = backtest(X, y, **settings).scores
    assert expected["period"].tolist() == [8] * 4
    pd.testing.assert_frame_equal(backtest(X.to_numpy(), y.tolist(), **settings).scores, expected)
    pd.testing.assert_frame_equal(backtest(pl.from_pandas(X), pl.Series(y), **settings).scores, expected)


def test_awkward_rows_are_counted_and_undefined_metrics_are_missing(table):
    X, y = table
    y = y.mask(X["date"] >= "2024-08", "new")
    X, y = X[X["date"].dt.month != 6].copy(), y[X["date"].dt.month != 6].copy()
    X.iloc[:3, 0], y.iloc[3:5] = pd.NaT, None
    with pytest.warns(DriftwiseWarning, match="Left out (2 rows with no label|3 rows with no time)"):
        result = backtest(X, y, **MONTHLY, horizon=2, origins=2, methods=["linear"], label_delay=0)
    left_out, new_class = result.notes
    assert left_out == "Rows left out: 2 with no label, 3 with no time." and new_class.endswith("'new'.")
    august = scores_of(result, "linear").iloc[-1]
    assert august["accuracy"] == 0 and np.isnan(august["roc_auc"]) and np.isfinite(august["log_loss"])
    assert "2024-06" not in set(result.scores["period"])
    assert json.loads(result.to_json())["scores"][-1]["roc_auc"] is None


@dataclass(kw_only=True)
class Fussy(Linear):
    def fit(self, data, context):
        if len(data.periods) == 4:
            raise RuntimeError("four is unlucky")
        return super().fit(data, context)


def test_a_users_method_that_fails_at_one_origin_is_compared_at_none(table):
    with pytest.warns(DriftwiseWarning, match="fussy is not compared.* 1 of 4 origins.*four is unlucky"):
        result = backtest(*table, **MONTHLY, origins=4, methods=[Fussy()])
    assert scores_of(result, "fussy").empty and len(scores_of(result, "trees")) == 4
    assert result.verdict.outcome == "no_challenger" and len(result.failures) == 1


def test_a_built_in_method_that_fails_is_an_error(table, monkeypatch):
    monkeypatch.setattr(Linear, "min_periods", 5)
    with pytest.raises(DriftwiseError, match="linear failed at the origin 2024-04: linear needs at least 5"):
        backtest(*table, **MONTHLY, origins=4, methods="linear")


def test_weights_count_in_scoring(table):
    X, y = table
    weight = np.where(y == "yes", 9.0, 1.0)
    result = backtest(X, y, **MONTHLY, origins=1, methods=[LogisticRegression()], sample_weight=weight)
    rows = result.predictions.query("method == 'LogisticRegression'")
    expected = log_loss(rows["label"], rows["proba_yes"], sample_weight=weight[rows["row"]])
    assert scores_of(result, "LogisticRegression")["log_loss"][0] == pytest.approx(expected)
    assert rows["proba_yes"].mean() > (rows["label"] == "yes").mean() + 0.1


def test_a_dask_cluster_gives_the_local_result(table):
    distributed = pytest.importorskip("distributed")
    settings = {**MONTHLY, "origins": 2, "methods": ["linear", LogisticRegression()]}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = backtest(*table, **settings, scheduler=cluster.scheduler_address)
    assert remote.to_dict() == backtest(*table, **settings).to_dict()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"methods": ["lsae"]}, "Did you mean 'lssae'"),
        ({"methods": [LogisticRegression]}, "Cannot enter"),
        ({"methods": [LinearRegression()]}, "not a classifier"),
        ({"methods": {"trees": LogisticRegression()}}, "is taken"),
        ({"sample_weight": [1, 2]}, "sample_weight must"),
    ],
)
def test_mistakes_are_explained(table, settings, message):
    with pytest.raises(DriftwiseError, match=message):
        backtest(*table, **MONTHLY, **{"methods": []} | settings)
