"""What release 0.1 offered is still there. Its lists in names.json may be added to, and never cut."""

import inspect
import json
from importlib import import_module
from pathlib import Path

import pytest

import driftwise
from driftwise import cli, methods
from driftwise.datasets import make_drift

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = json.loads((FIXTURES / "release-0.1" / "names.json").read_text(encoding="utf-8"))


def find(path):
    module, name = path.split(":")
    return getattr(import_module(module), name)


def key_paths(value, above=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, above)}
    if isinstance(value, dict):
        return {
            path for key, item in value.items() for path in (above + key, *key_paths(item, f"{above}{key}."))
        }
    return set()


def lacking(thing, names):
    return [name for name in names if not hasattr(thing, name)]


def turning_table():
    X = make_drift("turn", n_periods=8, rows_per_period=40, n_features=2)
    return X.drop(columns="label"), X["label"]


@pytest.mark.parametrize("module", RELEASED["modules"])
def test_every_name_imports(module):
    assert lacking(import_module(module), RELEASED["modules"][module]) == []


@pytest.mark.parametrize("module", RELEASED["exported"])
def test_star_imports_bring_what_they_did(module):
    assert set(RELEASED["exported"][module]) <= set(import_module(module).__all__)


@pytest.mark.parametrize("path", RELEASED["parameters"])
def test_calls_take_their_arguments_by_the_same_names_and_places(path):
    now, (placed, named) = inspect.signature(find(path)).parameters, RELEASED["parameters"][path]
    assert list(now)[: len(placed)] == placed
    assert all(now[name].kind is not now[name].KEYWORD_ONLY for name in placed)
    assert set(named) <= set(now)


@pytest.mark.parametrize("path", RELEASED["members"])
def test_classes_keep_their_hooks(path):
    assert lacking(find(path), RELEASED["members"][path]) == []


@pytest.mark.parametrize("name", RELEASED["methods"])
def test_a_method_keeps_its_class_and_its_settings(name):
    class_name, settings = RELEASED["methods"][name]
    kind = getattr(methods, class_name)
    assert kind is methods.method_class(name) and kind.name == name
    assert set(settings) <= set(kind().get_params())


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_keeps_its_flags(command):
    arguments = cli._app()[command].assemble_argument_collection()
    assert set(RELEASED["commands"][command]) <= {name for argument in arguments for name in argument.names}


def test_a_fitted_model_keeps_its_attributes():
    X, y = turning_table()
    model = driftwise.EvolvingClassifier("linear", time="period").fit(X, y)
    assert lacking(model, RELEASED["model"]) == []
    assert model.method_.predict_proba(model.schema_.rows(X)).shape == (len(X), 2)


def test_a_backtest_keeps_its_attributes_and_its_json():
    X, y = turning_table()
    with pytest.warns(driftwise.DriftwiseWarning):
        result = driftwise.backtest(X.assign(id=X.index), y, time="period", origins=2, methods="linear")
    assert lacking(result, RELEASED["result"]) == []
    assert set(RELEASED["result_json"]) <= key_paths(json.loads(result.to_json()))


@pytest.mark.parametrize("line", RELEASED["json"])
def test_a_command_keeps_its_json(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main([word.format(fixtures=FIXTURES) for word in line.split()]) == 0
    assert set(RELEASED["json"][line]) <= key_paths(json.loads(capsys.readouterr().out))
