"""Entities are known by their earlier rows, and by nothing later."""

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, FitSettings, load
from driftwise.model.fitting import encode
from driftwise.tasks.class_metrics import log_loss


def visits(n_rows=4000, n_customers=400, seed=0):
    rng = np.random.default_rng(seed)
    customer, habit = rng.integers(n_customers, size=n_rows), rng.normal(0, 2, n_customers)
    frame = pd.DataFrame({"week": np.sort(rng.integers(12, size=n_rows)), "noise": rng.normal(size=n_rows)})
    return frame.assign(customer=[f"C{number}" for number in customer]), habit[customer] + rng.normal(
        size=n_rows
    )


def history(frame, y, horizon=1):
    _, data = encode(FitSettings(time="week", period=1, horizon=horizon), frame, y)
    return data.only("history")


def test_the_values_worked_out_on_paper():
    frame, amount = visits()
    frame.loc[[0, len(frame) // 2, len(frame) - 1], "customer"] = "rare"
    middle = frame["week"].iloc[len(frame) // 2]
    often, since, usual, latest = history(frame, amount > 0).x[-1]
    faded = 0.5 ** ((10 - np.array([0, middle])) / 4)
    assert (often, since) == pytest.approx((np.log1p(faded.sum()), 11 - middle))
    assert np.sign(latest) == np.sign(amount[len(frame) // 2])
    assert abs(usual) < 0.2  # two old rows prove little


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_row_sees_only_what_a_row_at_the_horizon_would(horizon):
    frame, amount = visits()
    y, week = amount > 0, frame["week"].to_numpy()
    before, after = history(frame, y, horizon).x, history(frame, y ^ (week == 6), horizon).x
    np.testing.assert_array_equal(before[week < 6 + horizon], after[week < 6 + horizon])
    assert not np.array_equal(before[week == 6 + horizon], after[week == 6 + horizon], equal_nan=True)


@pytest.mark.filterwarnings("ignore:Most of column")
@pytest.mark.parametrize("rows_each", [1, 4])
def test_shuffled_labels_of_unique_entities_leave_nothing_to_learn(rows_each):
    """Each entity's rows share a period and a label, which a plain mean of its labels would give away."""
    rng = np.random.default_rng(0)
    entity = np.arange(3000) // rows_each
    frame = pd.DataFrame({"week": entity * 10 // len(set(entity)), "noise": rng.normal(size=3000)})
    frame["customer"], y = [f"C{number}" for number in entity], rng.integers(2, size=3000)[entity]
    past = frame["week"] < 9
    model = EvolvingClassifier("trees", time="week", period=1).fit(frame[past], y[past])
    assert not model.schema_.derived
    assert log_loss(y[~past], model.predict_proba(frame[~past])) > 0.68


def test_shuffled_labels_of_returning_entities_say_nothing_of_the_training_rows():
    frame, amount = visits(n_customers=1500)
    data = history(frame, np.random.default_rng(1).permutation(amount > 0))
    assert pd.DataFrame(data.x).corrwith(pd.Series(data.y)).abs().max() < 0.05


@pytest.mark.parametrize("spelled", ["text", "numbers", "categorical"])
def test_a_regressor_learns_each_entity_and_a_new_one_is_average(spelled, tmp_path):
    frame, amount = visits()
    number = frame["customer"].str[1:].astype(int)
    frame["customer"] = {
        "text": frame["customer"],
        "numbers": number,
        "categorical": number.astype("category"),
    }[spelled]
    past = frame["week"] < 11
    EvolvingRegressor("trees", time="week", period=1).fit(frame[past], amount[past]).save(tmp_path / "m.dw")
    model = load(tmp_path / "m.dw")
    assert list(model.describe()["entity_columns"]) == ["customer"]
    assert model.score(frame[~past], amount[~past]) > 0.65
    assert abs(model.predict(frame[~past].assign(customer=999_999)).mean()) < 0.7


def test_whole_amounts_are_not_entities():
    frame, _ = visits()
    frame["age"] = np.random.default_rng(0).integers(90, size=len(frame))
    schema, _ = encode(FitSettings(time="week"), frame.drop(columns="customer"), frame["age"] > 40)
    assert not schema.derived


def test_many_classes_get_the_latest_label():
    frame, _ = visits()
    y = frame["customer"].str[1:].astype(int) % 12
    model = EvolvingClassifier("linear", time="week", period=1).fit(frame[:3500], y[:3500])
    assert model.score(frame[3500:].assign(week=11), y[3500:]) > 0.95


def test_the_file_is_bounded_and_names_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr("driftwise.features.past.history.MOST_ENTITIES", 100)
    frame, amount = visits(n_customers=1000)
    frame["customer"] = "secret-" + frame["customer"]
    model = EvolvingClassifier("linear", time="week").fit(frame, amount > 0)
    model.save(tmp_path / "m.dw")
    assert len(model.schema_.derived[0].keys) == 100
    assert b"secret" not in (tmp_path / "m.dw").read_bytes()
