import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from driftwise import DriftwiseError, EvolvingClassifier, load
from driftwise.errors import ModelFileError
from driftwise.methods import NeuralMethod, Transport, make_method, registry
from driftwise.store import model_file

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "format-1"
FUZZ_ROUNDS = int(os.environ.get("DRIFTWISE_FUZZ_ROUNDS", "25"))
SMALL = {"steps": 20, "width": 8}


def small_model(name):
    """A model of the stored rows, with the settings that keep its file small."""
    table = pd.read_csv(STORED / "rows.csv", dtype=str)
    method = make_method(name)
    method.set_params(**{key: value for key, value in SMALL.items() if key in method.get_params()})
    past = table[table.date < "2024"]
    model = EvolvingClassifier(method, time="date", period="month", horizon=2)
    return model.fit(past.drop(columns="label"), past.label)


def stored_files():
    return [path.relative_to(FIXTURES).as_posix() for path in sorted(FIXTURES.glob("format-*/**/*.dw"))]


def rows_for(path):
    if path.parent.name == "images":
        stored = np.load(path.parent / "rows.npz")
        return pd.DataFrame({"period": stored["period"], "image": list(stored["image"])})
    if path.parent == STORED:
        return pd.read_csv(STORED / "rows.csv", dtype=str)[::20]
    return pd.read_csv(path.parent / "rows.csv")


def predicted(model, path):
    rows = rows_for(path)
    if model.describe().get("events"):
        return model.predict_proba(rows, events=pd.read_csv(path.with_name("purchases.csv")))
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)
    return np.column_stack([model.predict(rows), model.predict_interval(rows)])


@pytest.fixture(autouse=True)
def plug_ins(monkeypatch):
    """The users' own methods that two of the stored models name."""
    monkeypatch.setattr(registry, "_registered", {})
    for name, parent in {"shy": NeuralMethod, "my-transport": Transport}.items():
        registry.register(type("PlugIn", (parent,), {"name": name}))


@pytest.mark.parametrize("name", stored_files())
def test_stored_files_still_predict_and_say_what_they_did(name):
    path = FIXTURES / name
    model, expected = load(path), np.loadtxt(path.with_suffix(".txt"))
    np.testing.assert_allclose(predicted(model, path), expected, atol=1e-4)
    if path.with_suffix(".json").exists():
        said = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        now = json.loads(json.dumps(model.describe()))
        if "findings" in said:  # the sentences on the blend and on entities have other words by now
            for own in (said, now):
                lines = [one for one in own["findings"] if "blends" not in one.lower()]
                own["findings"] = [one.split()[-4:] for one in lines]
        assert {key: now[key] for key in said} == said


def test_a_table_model_of_auto_needs_neither_torch_nor_private_names_of_scikit_learn(tmp_path):
    old = STORED / "tables" / "auto-every-member.dw"
    load(old).save(tmp_path / "new.dw")
    turning = STORED / "tables" / "transport-affine.dw"
    script = """
import sys
sys.modules["sklearn.ensemble"] = None
from driftwise.cli import main
rows, *models = sys.argv[1:]
assert [main(["predict", model, rows]) for model in models] == [0, 0, 0]
assert "torch" not in sys.modules
"""
    arguments = [old.with_name("rows.csv"), old, tmp_path / "new.dw", turning]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)


@pytest.mark.parametrize("name", stored_files())
def test_a_stored_file_is_the_same_model_once_saved_again(name, tmp_path):
    model, path = load(FIXTURES / name), FIXTURES / name
    model.save(tmp_path / "m.dw")
    again = load(tmp_path / "m.dw")
    np.testing.assert_array_equal(predicted(again, path), predicted(model, path))
    assert again.describe() == model.describe() | {"format_version": 4}


@pytest.fixture
def saved(tmp_path):
    small_model("linear").save(tmp_path / "m.dw")
    return tmp_path / "m.dw"


def reseal(path, change):
    """Alter the manifest as someone would who knows how the checksum is made."""
    manifest, stored = model_file.read_parts(path)
    path.write_bytes(model_file.sealed(change(manifest), stored))


LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    arrays.arrays(
        st.sampled_from(["?", "u1", "i8", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
    ).map(np.transpose),
)


@given(
    st.recursive(
        LEAVES,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_any_state_comes_back_the_same(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "state.dw"
    model_file.write_model(path, {"array": state, "scalar": np.float32(0.5)})
    assert repr(model_file.read_model(path)[0]) == repr({"array": state, "scalar": 0.5})


def test_the_same_fit_gives_the_same_bytes(saved, tmp_path):
    small_model("linear").save(tmp_path / "again.dw")
    assert saved.read_bytes() == (tmp_path / "again.dw").read_bytes()


def test_a_state_that_cannot_be_stored_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(DriftwiseError, match="cannot hold"):
        model_file.write_model(saved, {"state": object()})
    assert saved.read_bytes() == before


def test_a_manifest_past_the_limit_is_refused_and_leaves_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()
    monkeypatch.setattr(model_file, "_MOST_HEADER_BYTES", 2_000_000)
    with pytest.raises(DriftwiseError, match="more than 2 MB, the limit"):
        model_file.write_model(saved, {"state": ['"' * 1000] * 500})
    assert saved.read_bytes() == before


def test_a_package_that_fails_to_import_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "driftwise.methods.papers.erm", None)
    with pytest.raises(DriftwiseError, match=r"cannot be imported.*not at fault") as caught:
        load(STORED / "erm.dw")
    assert not isinstance(caught.value, ModelFileError)


def test_every_cut_or_flipped_bit_is_refused(saved):
    whole, rng = saved.read_bytes(), random.Random(0)
    for at in [0, 7, 8, len(whole) - 1, *rng.sample(range(len(whole)), 100)]:
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            saved.write_bytes(content)
            with pytest.raises(ModelFileError):
                load(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 4', '"format_version": 5', "newer driftwise"),
        ('"name": "linear"', '"name": "antigravity:fly"', "not built in.*--plugin"),
        ('"dtype": "object"', '"dtype": "U999999999"', "type of the classes"),
        ('"zone": null', '"zone": "../secret"', "damaged"),
        ('"last": 11', '"last": 1000000000000', "damaged"),
        ('"record": "clock"', '"record": "os:system"', "a record of the kind"),
        ('"slack": 0.0', '"slack": {"float": "nan"}', "damaged"),
        ('"name": "x"', '"name": "\\ud800"', "damaged"),
        ('{"array": "1"}', '{"array": "0"}', "does not match"),
    ],
)
def test_a_forged_manifest_is_refused(old, new, message, saved):
    reseal(saved, lambda manifest: manifest.replace(old, new))
    with pytest.raises(ModelFileError, match=message):
        load(saved)


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    10**6,
    10**12,
    1e300,
    -0.5,
    "",
    "x",
    [],
    [[]],
    {"float": "nan"},
    {"dict": {}},
]


def places(node):
    for key, child in (
        node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    ):
        yield node, key
        yield from places(child)


def forged(manifest, stored, rng):
    tree, stored = json.loads(manifest), dict(stored)
    if rng.random() < 0.5:
        node, key = rng.choice(list(places(tree["content"])))
        node[key] = rng.choice(ODD_VALUES)
        if rng.random() < 0.15:
            del node[key]
    else:
        name = rng.choice(sorted(stored))
        poked = stored[name].copy()
        if poked.size:
            odd = np.array(rng.choice([-1, 0, 1, 255, 2**31 - 1, -(2**40), np.nan, 1e30]))
            with np.errstate(all="ignore"):
                poked.flat[rng.randrange(poked.size)] = odd.astype(poked.dtype)
        others = [
            stored[name].ravel()[1:].copy(),
            stored[name][None],
            stored[name].astype(np.float64),
            np.empty((10**9, 0)),
        ]
        stored[name] = poked if rng.random() < 0.6 else rng.choice(others)
    return model_file.sealed(json.dumps(tree), stored)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", stored_files())
def test_forged_files_are_refused_or_work(name, tmp_path):
    parts, refused = model_file.read_parts(FIXTURES / name), 0
    for seed in range(FUZZ_ROUNDS):
        (tmp_path / "m.dw").write_bytes(forged(*parts, random.Random(seed)))
        try:
            numbers = predicted(load(tmp_path / "m.dw"), FIXTURES / name)
        except DriftwiseError:
            refused += 1
        else:
            assert np.isfinite(numbers).all(), seed
    assert refused
