import copy

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, load
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.methods import Auto
from driftwise.model.update import seen

quiet = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")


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


def learned(model):
    return model.describe()["updates"]["n_rows"]


@quiet
def test_a_growing_file_gives_the_model_that_one_update_would(classifier, orders):
    new, model = orders(12, 3), copy.copy(classifier)
    y = pd.Series(np.where(new["noise"].abs() > 1, "late", "fine"))
    for end in (300, 450, 900):
        model.update(new[:end], y[:end])
    whole = copy.copy(classifier).update(new, y)
    np.testing.assert_allclose(model.predict_proba(orders(15)), whole.predict_proba(orders(15)))
    assert learned(model) == 900


@quiet
def test_late_and_partial_labels_count_once(classifier, orders):
    new, model = orders(12, 2), copy.copy(classifier)
    assert learned(model.update(new, new["status"].where(new.index % 3 == 0))) == 200
    assert learned(model.update(new[::-1], new["status"][::-1])) == 600


@quiet
def test_a_further_copy_of_a_like_row_is_new(classifier, orders):
    row = orders(12, rows_each=1)
    model = copy.copy(classifier).update(row, row["status"])
    assert learned(model.update(pd.concat([row] * 3), [row["status"][0]] * 3)) == 3


@quiet
@pytest.mark.parametrize("time", ["day", None])
def test_rows_that_only_look_alike_are_learned_and_a_batch_that_comes_again_is_not(time):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(1500).clip(max=1000) // 100, "shop": rng.choice(list("ABC"), 1500)})
    X, y = X if time else X[["shop"]], rng.random(1500) < 0.3
    model = EvolvingClassifier("linear", time=time).fit(X[:1000], y[:1000])
    counts = [learned(model.update(X[at], y[at])) for at in np.s_[1000:1200, 1200:1400, 1200:1400, :]]
    assert counts == [200, 400, 400, 500]


@quiet
def test_the_oldest_fingerprints_are_thinned_and_no_row_is_lost(classify, orders, monkeypatch):
    monkeypatch.setattr(seen, "MOST_PRINTS", 700)
    model, old = classify(), orders(0, 12)
    assert len(model.model_.reference.seen.prints) <= 700
    assert model.update(old, old["status"]).describe()["updates"] is None
    late = orders(3, seed=1)
    assert learned(model.update(late, late["status"])) == 300
    with pytest.raises(DriftwiseError, match="too old for the model to tell which"):
        model.update(old[:3000:2], old["status"][:3000:2])


@quiet
def test_the_last_update_can_be_sent_again_with_other_labels(regressor, orders):
    first, second, model = orders(12), orders(13), copy.copy(regressor)
    right = copy.copy(model.update(first, first["value"] + 3)).update(second, second["value"] + 3)
    model.update(second, second["value"] - 9).update(second, second["value"] + 3)
    np.testing.assert_allclose(model.predict(orders(14)), right.predict(orders(14)))
    with pytest.raises(DriftwiseError, match=r"Labels of 2024-01 differ.*--id|id="):
        model.update(first, first["value"])


@quiet
def test_with_ids_a_few_corrected_labels_replace_the_wrong_ones(orders, tmp_path):
    rows = orders(0, 15).assign(
        order=lambda rows: rows.index, client=lambda rows: [f"c{at % 400}" for at in rows.index]
    )
    y = rows.pop("value")
    model = EvolvingRegressor("linear", time="date", period="month", horizon=3, id="order").fit(
        rows[:3600], y[:3600]
    )
    right = copy.copy(model).update(rows[3600:4200], y[3600:4200])
    model.update(rows[3600:4200], (y + 20 * (rows.index % 4 == 0))[3600:4200]).save(tmp_path / "m.dw")
    assert rmse(model, rows[4200:], y[4200:]) > 2
    model = load(tmp_path / "m.dw").update(rows[3600:4200:4], y[3600:4200:4])
    assert (learned(model), "order" in model.describe()["left_out"]) == (600, True)
    assert rmse(model, rows[4200:], y[4200:]) < 1.05 * rmse(right, rows[4200:], y[4200:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.assign(size=100 * rows["size"]), "feed looks broken.*'size'"),
        (lambda rows: rows.assign(region=None), "feed looks broken.*'region'"),
        (lambda rows: rows.assign(value=100 * rows["value"]), "Check its units"),
        (lambda rows: rows.assign(value=rows["value"] / 100), "Check its units"),
        (lambda rows: rows.assign(value=1e90), "Check its units|far from its other"),
        (lambda rows: rows.assign(value=rows["value"].mask(rows.index % 50 == 0, -999)), "is -999 in 6 rows"),
    ],
)
def test_what_would_spoil_the_model_is_refused(regressor, orders, spoil, message):
    new, model = spoil(orders(12)), copy.copy(regressor)
    with pytest.raises(DriftwiseError, match=message):
        model.update(new, new["value"])
    assert model.model_ is regressor.model_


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
        (["lost", *new["status"][1:]], "no class 'lost', which is the label of 1 row"),
    ):
        with pytest.raises(DriftwiseError, match=message):
            model.update(new, y)
    assert model.model_.reference is classifier.model_.reference


def test_one_wild_label_does_not_move_the_model(regressor, orders):
    new, later = orders(12), orders(13)
    model = copy.copy(regressor).update(new, new["value"].mask(new.index == 7, 1e9))
    assert rmse(model, later, later["value"]) < 1.2


def test_arrays_without_a_time():
    X = np.random.default_rng(0).normal(size=(900, 2))
    model = EvolvingClassifier("linear").fit(X[:500], X[:500, 0] > 0)
    assert [alert.kind for alert in model.monitor(X[500:], X[500:, 1] > 0).alerts] == ["score", "ranking"]
    with pytest.warns(DriftwiseWarning, match="Left out 100 rows"):
        model.update(X[400:650], np.append(X[400:500, 0], X[500:650, 1]) > 0)
    assert model.update(X[650:800], X[650:800, 1] > 0).score(X[800:], X[800:, 1] > 0) > 0.8
