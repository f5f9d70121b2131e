import copy

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, load
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.methods import Auto
from driftwise.model.update import memory


def rmse(model, rows, y):
    return np.sqrt(np.mean((model.predict(rows) - y) ** 2))


def test_a_new_level_is_learned_and_the_intervals_follow(regressor, orders):
    new, later = orders(12), orders(13)
    model = copy.copy(regressor).update(new, new["value"] + 20)
    assert rmse(model, later, later["value"] + 20) < 2 < 19 < rmse(regressor, later, later["value"] + 20)
    lower, upper = model.predict_interval(later).T
    assert 0.8 < np.mean((lower < later["value"] + 20) & (later["value"] + 20 < upper)) < 0.99


def test_a_new_rule_is_learned_and_survives_the_file(classifier, orders, tmp_path):
    new, later = orders(12, 3), orders(15)

    def status(rows):
        return np.where(rows["noise"].abs() > 1, "late", "fine")

    model = copy.copy(classifier)
    for _, month in new.groupby(new["date"].dt.month):
        model.update(month, status(month)).save(tmp_path / "m.dw")
        expected, model = model.predict_proba(new), load(tmp_path / "m.dw")
        np.testing.assert_allclose(model.predict_proba(new[::-1]), expected[::-1], atol=1e-6)
    assert model.score(later, status(later)) > 0.9
    assert model.describe()["updates"]["n_rows"] == 900


@pytest.mark.parametrize("seed", range(3))
def test_without_a_change_it_does_no_harm(regressor, orders, seed):
    new, later = orders(12, rows_each=60, seed=seed), orders(13, rows_each=3000)
    model = copy.copy(regressor).update(new, new["value"])
    assert rmse(model, later, later["value"]) < 1.03 * rmse(regressor, later, later["value"])


def test_the_member_that_is_right_gains_weight():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.arange(1300) // 100, "x": rng.uniform(0, 10, 1300)})
    X.loc[1000:, "x"] += 10  # beyond what trees can follow
    y = X["x"] + rng.normal(size=1300)
    model = EvolvingRegressor(Auto(candidates="trees,linear"), time="t", horizon=3).fit(X[:1000], y[:1000])
    labels = [member.label for member in model.method_.ensemble_.members]
    assert model.update(X[1000:], y[1000:]).model_.reference.adaptation.weights[labels.index("linear")] > 0.85


def test_rows_that_were_seen_change_nothing(classifier, orders):
    new, old = orders(12), orders(0, 12)[-50:]
    model = copy.copy(classifier).update(new[:200], new["status"][:200])
    once, again = (
        model.predict_proba(new),
        pd.concat([old, new[:200].astype({"date": str})]).astype({"date": "datetime64[s]"}),
    )
    with pytest.warns(DriftwiseWarning, match="Left out 250 rows that the model has already learned from"):
        np.testing.assert_array_equal(model.update(again, again["status"]).predict_proba(new), once)


def test_late_and_partial_labels_come_to_the_same_rows(classifier, orders):
    new, model = orders(12, 2), copy.copy(classifier)
    model.update(new, new["status"].where(new.index % 3 == 0))
    with pytest.warns(DriftwiseWarning, match="Left out 200 rows"):
        model.update(new, new["status"])
    whole = copy.copy(classifier).update(new, new["status"])
    assert sorted(model.model_.reference.memory.x[:, 0]) == sorted(whole.model_.reference.memory.x[:, 0])


def test_a_further_copy_of_a_like_row_is_new(classifier, orders):
    row = orders(12, rows_each=1)
    model = copy.copy(classifier).update(row, row["status"])
    with pytest.warns(DriftwiseWarning, match="Left out 1 row"):
        assert model.update(pd.concat([row] * 3), [row["status"][0]] * 3).model_.reference.n_updated == 3


def test_what_is_remembered_is_bounded(classify, orders, monkeypatch):
    monkeypatch.setattr(memory, "MOST_FINGERPRINTS", 700)
    monkeypatch.setattr(memory, "MOST_ROWS", 400)
    model, new = classify(), orders(12, 2)
    model.update(new, new["status"])
    assert (len(model.model_.reference.seen.prints), len(model.model_.reference.memory.y)) == (700, 400)
    with pytest.warns(DriftwiseWarning, match="Left out 3,600 rows"):
        model.update(orders(0, 12), orders(0, 12)["status"])


def test_entities_and_words_are_learned(tmp_path):
    rng = np.random.default_rng(0)
    week, customer = np.arange(6000) // 500, rng.integers(300, size=6000)
    customer[week >= 9] += 300
    words = rng.choice(["red", "big", "old", "wet", "hot", "shy"], (6000, 5))
    X = pd.DataFrame(
        {"week": week, "customer": [f"c{one}" for one in customer], "note": list(map(" ".join, words))}
    )
    y = (customer % 2 == 0) ^ ((week >= 9) & (words[:, 0] == "red") & (rng.random(6000) < 0.1))
    model = EvolvingClassifier("linear", time="week", period=1, horizon=3).fit(X[week < 9], y[week < 9])
    assert model.score(X[week == 11], y[week == 11]) < 0.6
    for now in (9, 10):
        model.update(X[week == now], y[week == now]).save(tmp_path / "m.dw")
        model = load(tmp_path / "m.dw")
    assert model.score(X[week == 11], y[week == 11]) > 0.9


def test_bad_labels_are_named_and_leave_the_model_as_it_was(classifier, orders):
    new, model = orders(12), copy.copy(classifier)
    for y, message in (
        (new["status"][1:].to_numpy(), "one label for each row"),
        ([None] * 300, "No row has"),
    ):
        with pytest.raises(DriftwiseError, match=message):
            model.update(new, y)
    assert model.model_.reference is classifier.model_.reference
    with pytest.warns(DriftwiseWarning, match="no class 'lost', which is the label of 1 row"):
        assert model.update(new, ["lost", *new["status"][1:]]).model_.reference.n_updated == 299


def test_one_wild_label_does_not_move_the_model(regressor, orders):
    new, later = orders(12), orders(13)
    model = copy.copy(regressor).update(new, new["value"].mask(new.index == 7, 1e9))
    assert rmse(model, later, later["value"]) < 1.2


def test_arrays_without_a_time():
    X = np.random.default_rng(0).normal(size=(900, 2))
    model = EvolvingClassifier("linear").fit(X[:500], X[:500, 0] > 0)
    assert [alert.kind for alert in model.monitor(X[500:], X[500:, 1] > 0).alerts] == ["score"]
    with pytest.warns(DriftwiseWarning, match="Left out 100 rows"):
        model.update(X[400:650], np.append(X[400:500, 0], X[500:650, 1]) > 0)
    assert model.update(X[650:800], X[650:800, 1] > 0).score(X[800:], X[800:, 1] > 0) > 0.8
