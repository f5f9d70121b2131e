import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, backtest, load
from driftwise.datasets import make_drift
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.model.decisions import prediction_sets
from driftwise.tasks import Classification
from driftwise.validation.out_of_time import OutOfTime


@pytest.fixture(scope="module")
def future(orders):
    rows = orders(12, 3, 3000)
    return rows, rows["status"].eq("late").to_numpy()


def test_costs_set_the_threshold_of_the_rarer_class(classify, future, tmp_path):
    classify(cost=(1, 9)).save(tmp_path / "m.dw")
    model, (rows, _) = load(tmp_path / "m.dw"), future
    assert (model.describe()["positive"], model.threshold_) == ("late", pytest.approx(0.1, abs=0.03))
    np.testing.assert_array_equal(
        model.predict(rows) == "late", model.predict_proba(rows)[:, 1] >= model.threshold_
    )
    assert set(model.predict(rows, threshold=1)) == {"fine"}


def test_a_segments_accuracy_is_that_of_the_threshold(classify, future, orders):
    rows, model = future[0], classify(recall=0.8)
    halves = pd.Series(np.arange(len(rows)) % 2, rows.index)
    right = (model.predict(rows) == rows["status"]).groupby(halves).mean()
    found = model.monitor(rows, rows["status"], segment=halves).by_segment
    np.testing.assert_allclose(found["accuracy"], right)
    past = orders(0, 8).drop(columns="value")
    reading = {"time": "date", "period": "month", "methods": "linear", "origins": 2, "recall": 0.8}
    result = backtest(past, "status", **reading, segment=np.zeros(len(past), int))
    whole = result.by_segment.set_index("method")["accuracy"]
    np.testing.assert_allclose(whole, result.overall.set_index("method")["accuracy"][whole.index])


def test_a_wanted_recall_or_precision_holds_in_the_future(classify, future):
    rows, late = future
    assert (classify(recall=0.8).predict(rows) == "late")[late].mean() == pytest.approx(0.8, abs=0.07)
    flagged = classify(precision=0.5, rows_each=3000).predict(rows) == "late"
    assert late[flagged].mean() == pytest.approx(0.5, abs=0.04)
    assert (classify(recall=0.9, positive="fine").predict(rows) == "fine")[~late].mean() == pytest.approx(
        0.9, abs=0.04
    )


def test_a_precision_out_of_reach_is_said(classify):
    with pytest.warns(DriftwiseWarning, match="No threshold had a precision of 1"):
        classify(precision=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost": "5"}, "two numbers above 0"),
        ({"cost": (0, 1)}, "two numbers above 0"),
        ({"recall": 80}, "between 0 and 1"),
        ({"recall": 0.5, "cost": "1,2"}, "one goal"),
        ({"positive": "lat"}, "no class 'lat'. Did you mean 'late'"),
    ],
)
def test_mistakes(classify, settings, message):
    with pytest.raises(DriftwiseError, match=message):
        classify(**settings)


def test_of_several_classes_one_must_be_named_and_numbers_have_none():
    table = make_drift("none", n_periods=6, n_classes=3)
    y = table.pop("label")
    with pytest.raises(DriftwiseError, match="Name it with --positive"):
        EvolvingClassifier("linear", time="period", recall=0.9).fit(table, y)
    with pytest.raises(DriftwiseError, match="decide between classes"):
        backtest(table, table["x1"] / 3, time="period", recall=0.9)
    assert set(EvolvingClassifier("linear", time="period", positive="2").fit(table, y).predict(table, 1)) == {
        0,
        1,
    }


def test_sets_worked_out_on_paper():
    """Of 19 rows, the true class was passed over at 0.1, 0.2 and 0.3. A twentieth may be the worst."""
    true = np.array([0.1, 0.2, 0.3, *[0.9] * 16])
    zeros = np.zeros(19, int)
    tested = OutOfTime(
        Classification(2), np.column_stack([true, 1 - true])[None], zeros, np.ones(19), zeros, zeros
    )
    proba = np.array([[0.05, 0.95], [0.15, 0.85], [0.25, 0.75]])
    sizes = [
        prediction_sets(proba, coverage, tested).sum(axis=1).tolist() for coverage in (0.99, 0.94, 0.89, 0.5)
    ]
    assert sizes == [[2, 2, 2], [1, 2, 2], [1, 1, 2], [1, 1, 1]]


def test_sets_cover_future_rows():
    table = make_drift("shares", n_periods=13, rows_per_period=600, n_classes=5)
    y, past = table.pop("label"), table["period"] < 11
    model = EvolvingClassifier("linear", time="period", horizon=2).fit(table[past], y[past])
    sets = model.predict_set(table[~past], 0.9)
    assert 0.87 < sets[np.arange(len(sets)), y[~past]].mean() < 0.94


@pytest.fixture(scope="module")
def with_a_new_class():
    """Three classes far apart, of which the last first comes in the newest period."""
    rng, period = np.random.default_rng(0), np.repeat(np.arange(8), 300)
    code = rng.integers(np.where(period < 7, 2, 3))
    X = pd.DataFrame(
        {"t": period, "x": rng.normal(np.array([-6, 6, 0])[code]), "z": rng.normal(6 * (code == 2))}
    )
    return X, np.array(["a", "b", "new"])[code]


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_class_of_the_newest_period_does_not_widen_every_set(with_a_new_class, method):
    X, y = with_a_new_class
    model = EvolvingClassifier(method, time="t", period=1, keep=["x", "z"]).fit(X, y)
    sets = model.predict_set(X[-300:].assign(t=8), 0.9)
    assert (
        sets.sum(axis=1).mean() < 1.1
        and sets[np.arange(300), model.classes_.searchsorted(y[-300:])].mean() > 0.9
    )


def test_no_threshold_is_chosen_on_a_model_that_had_not_met_the_class(with_a_new_class):
    model = EvolvingClassifier("linear", time="t", period=1, keep=["x", "z"], positive="new", recall=0.8)
    with pytest.raises(DriftwiseError, match="lack the positive class"):
        model.fit(*with_a_new_class)


def test_a_backtest_names_the_class_that_no_method_could_know(with_a_new_class):
    result = backtest(*with_a_new_class, time="t", period=1, keep=["x", "z"], methods="linear", origins=2)
    [note] = result.notes
    assert note.endswith("loss there: 'new'.") and note in str(result)


def test_a_rare_class_keeps_its_rows_and_its_share_in_the_file():
    y, zeros = (np.arange(100_000) % 500 == 0).astype(int), np.zeros(100_000)
    kept = OutOfTime(Classification(2), np.full((1, 100_000, 2), 0.5), y, zeros + 1, zeros, zeros).bounded()
    assert (kept.y.sum(), np.average(kept.y, weights=kept.weight)) == (200, pytest.approx(0.002))


def test_a_backtest_of_a_rare_class_shows_the_decision(orders):
    rows = orders(0, 8)
    X, y = rows.drop(columns=["value", "status"]), rows["status"]
    result = backtest(
        X, y, time="date", period="month", methods="linear", origins=3, recall=0.8, keep_models=True
    )
    ours = result.predictions.query("method == 'linear'")
    flagged = ours["proba_late"] >= ours["origin"].map(
        lambda origin: result.models["linear", origin].threshold_
    )
    overall, late = result.overall.set_index("method").loc["linear"], ours["label"] == "late"
    assert (overall["recall"], overall["precision"]) == pytest.approx(
        (flagged[late].mean(), late[flagged].mean())
    )
    assert overall["average_precision"] > 2 * late.mean()
    assert "--recall 0.8" in result.command
    assert "recall of 0.8" in str(result)
