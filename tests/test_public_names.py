"""What the manual shows stays where it is."""

from importlib import import_module

import pytest

import driftwise
from driftwise import EvolvingClassifier, EvolvingRegressor, FitSettings, methods
from driftwise.datasets import make_drift
from driftwise.methods.registry import BUILT_IN

NAMES = {
    "driftwise": "EvolvingClassifier EvolvingRegressor RollingOrigin backtest load read_table DriftwiseError",
    "driftwise.methods": "Method NeuralMethod Context Domains Rows make_method register tunable LogUniform",
    "driftwise.methods.limits": "Count Fraction Positive Weight",
    "driftwise.nn": "Blueprint Classifier Network PeriodBatch risk risk_per_period row_risks",
    "driftwise.nn.period_gradients": "period_gradients",
    "driftwise.datasets": "load_benchmark make_drift make_image_drift make_regression_drift",
    "driftwise.datasets.drifts": "make_drift",
    "driftwise.checks": "check_method",
}


@pytest.fixture(scope="module")
def table():
    X = make_drift("turn", n_periods=8, rows_per_period=40, n_features=2)
    return X, X.pop("label")


@pytest.mark.parametrize("module", NAMES)
def test_every_name_imports(module):
    assert [name for name in NAMES[module].split() if not hasattr(import_module(module), name)] == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_method_imports_by_its_class_name(name):
    kind = methods.method_class(name)
    assert getattr(methods, kind.__name__) is kind and kind.name == name


def test_each_estimator_has_only_its_own_arguments():
    classes, numbers = (set(kind().get_params()) for kind in (EvolvingClassifier, EvolvingRegressor))
    assert (classes - numbers, numbers - classes) == (
        {"positive", "cost", "recall", "precision"},
        {"bounds", "series", "absent", "past_only"},
    )
    assert classes | numbers | {"task"} == set(vars(FitSettings()))


def test_a_model_never_changes(table):
    X, y = table
    estimator = EvolvingClassifier("linear", time="period", period=1).fit(X[:240], y[:240])
    model, before = estimator.model_, estimator.predict_proba(X[:240])
    assert estimator.update(X[240:], y[240:]).model_.reference.n_updated == 80
    assert isinstance(model, driftwise.Model) and model.reference.n_updated == 0
    assert (model.predict_raw(model.rows(X[:240])) == before).all()
    for frozen, field in ((model, "method"), (model.settings, "horizon")):
        with pytest.raises(AttributeError, match="cannot assign"):
            setattr(frozen, field, None)
