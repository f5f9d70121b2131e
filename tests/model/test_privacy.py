import copy
import os

import numpy as np
import pytest
import safetensors.numpy

from driftwise import EvolvingClassifier, EvolvingRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return oct(path.stat().st_mode & 0o777)


@pytest.mark.parametrize("method", ["linear", "auto"])
def test_no_cell_or_target_is_in_the_file(orders, tmp_path, method):
    rows, rng = orders(0, 14, 100).drop(columns="status"), np.random.default_rng(0)
    rows["salary"] = rng.integers(20_000, 200_000, len(rows)) + 0.25
    y = 1000 * rows.pop("value")
    model = EvolvingRegressor(method, time="date", period="month").fit(rows[:1200], y[:1200])
    for new in np.s_[1200:1300, 1300:]:
        model.update(rows[new], y[new]).save(tmp_path / "m.dw")
    stored = np.concatenate(
        [one.ravel().astype(float) for one in safetensors.numpy.load_file(tmp_path / "m.dw").values()]
    )
    assert not np.isin(np.append(y, rows["salary"]), stored).any()
    assert (mode(tmp_path / "m.dw"), model.describe()["private"]) == ("0o644", [])


def test_a_known_row_is_passed_over_whatever_its_label(classifier, orders):
    row = orders(0, 12)[:1]
    assert [
        copy.copy(classifier).update(row, [label]).describe()["updates"] for label in ("late", "fine")
    ] == [None] * 2


def test_a_model_with_histories_is_for_its_owner(orders, tmp_path):
    rows = orders(0, 12).assign(client=lambda rows: [f"c{at % 900}" for at in rows.index])
    model = EvolvingClassifier("linear", time="date").fit(rows.drop(columns="status"), rows["status"])
    model.save(tmp_path / "m.dw")
    assert (mode(tmp_path / "m.dw"), model.describe()["private"]) == ("0o600", ["the history of each client"])


def test_a_copy_is_no_more_open_than_its_source(classifier, orders, tmp_path):
    classifier.save(tmp_path / "a.dw")
    (tmp_path / "a.dw").chmod(0o640)
    load(tmp_path / "a.dw").update(orders(12), orders(12)["status"]).save(tmp_path / "b.dw")
    assert mode(tmp_path / "b.dw") == "0o640"
