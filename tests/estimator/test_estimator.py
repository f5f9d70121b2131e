import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, load
from driftwise.methods import make_method

CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "It repeats and shuffles rows, and without a time column their order and number set the periods."
    ),
}


@parametrize_with_checks(
    [EvolvingClassifier("linear"), EvolvingClassifier()], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def linear(**settings):
    return EvolvingClassifier("linear", **{"time": "date", "period": "month"} | settings)


def test_pandas_polars_text_and_arrays_give_one_model(dated):
    polars = pytest.importorskip("polars")
    X, y = dated
    expected = linear().fit(X, y).predict_proba(X)
    for other, labels, time in [
        (polars.from_pandas(X), polars.from_pandas(y), "date"),
        (X.astype(str), list(y), "DATE"),
        (X.to_numpy(), y.to_numpy(), 1),
    ]:
        model = linear(time=time).fit(other, labels)
        np.testing.assert_array_equal(model.predict_proba(other), expected)
        np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_columns_are_found_by_name(dated):
    X, y = dated
    model = linear().fit(X, y)
    assert model.score(X, y) > 0.95
    rearranged = X[X.columns[::-1]].rename(columns=str.title).assign(extra=1)
    np.testing.assert_array_equal(model.predict_proba(rearranged), model.predict_proba(X))
    with pytest.raises(DriftwiseError, match=r"'noise' is missing.*Did you mean 'noice'"):
        model.predict(X.rename(columns={"noise": "noice"}))
    assert model.predict_proba(X[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, 10], np.int16),
        np.array([0.0, 1.0], np.float32),
        np.array([False, True]),
        np.array(["0", "1"]),
        np.array([" padded", "NA"], object),
    ],
    ids=repr,
)
def test_labels_keep_their_type_through_a_file(labels, dated, tmp_path):
    X, y = dated
    y = labels[(y == "large").to_numpy(int)]
    linear().fit(X, y).save(tmp_path / "m.dw")
    predicted = load(tmp_path / "m.dw").predict(X)
    assert predicted.dtype == labels.dtype
    assert (predicted == y).mean() > 0.95


@pytest.mark.filterwarnings("error")
def test_only_rows_beyond_the_horizon_get_a_warning(dated):
    X, y = dated
    model = linear(horizon=2).fit(X, y)
    for date in ("2020-01-01", "2023-06-01", "2024-02-29"):
        model.predict(X.assign(date=date))
    with pytest.warns(DriftwiseWarning, match="horizon of 2 periods, which ends with .*reach 2024-03"):
        model.predict(X.assign(date="2024-03-01"))
    with pytest.raises(DriftwiseError, match="'4024-03-01' in row 1"):
        model.predict(X.assign(date="4024-03-01"))


@pytest.mark.parametrize("by_name", [True, False])
def test_a_search_over_a_pipeline_reaches_the_methods_settings(by_name, dated):
    model = EvolvingClassifier(
        "erm" if by_name else make_method("erm"), time="date", period="month", horizon=5
    )
    search = GridSearchCV(
        make_pipeline(FunctionTransformer(), model),
        {"evolvingclassifier__method__steps": [1, 40]},
        cv=TimeSeriesSplit(2),
    )
    assert search.fit(*dated).best_estimator_[-1].method_.steps == 40


def test_without_a_time_column_new_rows_come_next():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = EvolvingClassifier("linear", period=50).fit(X, X[:, 0] > 0)
    assert (model.describe()["n_periods"], set(model.schema_.rows(X).period)) == (4, {4})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"time_budget": -1}, "time budget"),
        ({"random_state": -1}, "seed"),
        ({"time": "dat"}, "Did you mean 'date'"),
        ({"time": 9}, "there are 5 columns"),
        ({"date_format": "dmy"}, "neither a format"),
        ({"encoder": "weights.safetensors"}, "no encoder at weights"),
    ],
)
def test_settings_that_cannot_work(settings, message, dated):
    with pytest.raises(DriftwiseError, match=message):
        linear(**settings).fit(*dated)


def test_fit_leaves_its_input_alone(dated):
    X, y = dated
    before = X.copy(deep=True)
    linear().fit(X, y).predict(X)
    pd.testing.assert_frame_equal(X, before)
