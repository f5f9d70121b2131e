import numpy as np
import pytest
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from driftwise import EvolvingClassifier, EvolvingRegressor, load
from driftwise.datasets import make_drift
from driftwise.errors import DriftwiseError
from driftwise.methods import Auto, Transport

TABLE = make_drift("none", n_periods=5, rows_per_period=60, n_features=3)
X, LABELS = TABLE.drop(columns="label"), TABLE["label"]
TARGETS = {
    "two": LABELS.eq(LABELS[0]),
    "three": np.arange(300) % 2 + (X["x1"] > 0),
    "number": X["x1"] * X["x2"] + 50,
}


def fitted(estimator, target="two"):
    kind = EvolvingRegressor if target == "number" else EvolvingClassifier
    return kind(Auto(candidates=[estimator]), time="period").fit(X, TARGETS[target])


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (linear_model.LogisticRegression(), "two"),
        (linear_model.LogisticRegression(), "three"),
        (linear_model.Lasso(0.01), "number"),
        (tree.DecisionTreeClassifier(max_depth=4), "three"),
        (ensemble.RandomForestClassifier(5), "two"),
        (ensemble.ExtraTreesRegressor(5), "number"),
        (ensemble.GradientBoostingClassifier(n_estimators=5), "three"),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), "two"),
        (ensemble.HistGradientBoostingRegressor(max_iter=5), "number"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_those_that_arrays_can_hold_are_saved(estimator, target, tmp_path):
    model = fitted(estimator, target)
    model.save(tmp_path / "m.dw")
    opened, rows = load(tmp_path / "m.dw"), model.schema_.rows(X.assign(x1=X["x1"] + 0.3))
    own, copy = model.method_.ensemble_.members[0].learner, opened.method_.ensemble_.members[0].learner
    np.testing.assert_allclose(copy.predict_raw(rows), own._predict(own._inputs(rows)), atol=1e-6)
    assert type(estimator).__name__ in opened.describe()["settings"]["candidates"][0]


@pytest.mark.parametrize(
    "estimator", [svm.SVC(), make_pipeline(StandardScaler(), neighbors.KNeighborsClassifier())]
)
def test_the_others_work_and_say_why_they_cannot_be_saved(estimator, tmp_path):
    model = fitted(estimator)
    assert model.score(X, TARGETS["two"]) > 0.7
    with pytest.raises(DriftwiseError, match=r"(SVC|KNeighborsClassifier) could be stored only with pickle"):
        model.save(tmp_path / "m.dw")
    assert not list(tmp_path.iterdir())


def test_transport_carries_rows_to_it():
    table = make_drift("turn", n_periods=12, rows_per_period=100, n_features=2)
    past, y = table["period"] < 9, table.pop("label")
    scores = [
        EvolvingClassifier(method, time="period", period=1, horizon=3)
        .fit(table[past], y[past])
        .score(table[~past], y[~past])
        for method in (Transport(classifier=svm.SVC()), Auto(candidates=[svm.SVC()]))
    ]
    assert scores[0] > scores[1] + 0.1


def test_it_may_join_the_baseline_candidates():
    model = EvolvingClassifier(Auto(candidates=["usual", svm.SVC(), svm.SVC(C=3)]), time="period").fit(
        X, LABELS
    )
    assert {"careful trees with time", "SVC", "SVC.1"} <= {
        row["candidate"] for row in model.describe()["evidence"]
    }


def test_one_for_the_other_task_is_refused():
    with pytest.raises(DriftwiseError, match="Ridge is not a classifier"):
        fitted(linear_model.Ridge())
