import copy

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor
from driftwise.datasets import make_drift
from driftwise.errors import DriftwiseError

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")


def found(result):
    return [(alert.column, alert.kind) for alert in result.alerts]


@pytest.mark.parametrize("size", [1, 7, 300, 30_000])
def test_drift_that_was_forecast_raises_no_alert(regressor, orders, size):
    rows = orders(14, rows_each=size)  # its size is four deviations above the training rows' mean
    result = regressor.monitor(rows, rows["value"])
    assert (result.alerts, result.advice) == ((), "carry on")
    assert result.scores["low"] <= result.scores["expected"] == pytest.approx(1, abs=0.2)


def test_few_quiet_batches_of_a_wide_table_raise_any():
    table = make_drift("turn", n_periods=16, rows_per_period=400, n_features=60, seed=3)
    y, past = table.pop("label"), table["period"] < 14
    model = EvolvingClassifier("linear", time="period", period=1, horizon=2).fit(table[past], y[past])
    batches = (table[~past].sample(size, random_state=size) for size in range(3, 400, 40))
    assert not any(model.monitor(batch).alerts for batch in batches)


@pytest.mark.parametrize(
    ("column", "change", "kind", "advice"),
    [
        ("size", lambda cells: 1000 * cells, "units", "mend the feed"),
        ("size", lambda cells: cells / 2.54, "units", "mend the feed"),
        ("noise", lambda cells: cells / 100, "units", "mend the feed"),
        ("size", lambda cells: -cells, "sign", "mend the feed"),
        ("tilt", lambda cells: -cells, "sign", "mend the feed"),
        ("size", lambda cells: np.nan, "empty", "mend the feed"),
        ("size", lambda cells: "n/a yet", "empty", "mend the feed"),
        ("region", lambda cells: None, "empty", "mend the feed"),
        ("noise", lambda cells: 0, "constant", "mend the feed"),
        ("region", lambda cells: "north", "constant", "mend the feed"),
        ("region", lambda cells: cells.str[0], "unseen", "mend the feed"),
        ("date", lambda cells: None, "empty", "mend the feed"),
    ],
)
def test_it_names_the_column_and_the_trouble(classifier, orders, column, change, kind, advice):
    rows = orders(12)
    result = classifier.monitor(rows.assign(**{column: change(rows[column])}))
    assert (found(result), result.advice) == ([(column, kind)], advice)


def test_spikes_and_a_changed_relation_are_not_blamed_on_the_feed():
    rng = np.random.default_rng(0)
    load = rng.normal(20, 2, 4400)
    rows = pd.DataFrame({"period": np.arange(4400) // 400, "load": load, "fee": rng.gamma(2, 5, 4400)})
    rows["price"] = 3 * load - 50 + rng.normal(0, 1, 4400)
    model = EvolvingClassifier("linear", time="period", period=1).fit(rows[:4000], np.arange(4000) % 2)
    new = rows[4000:]
    turned = new.assign(price=20 - new["price"])  # as large as ever, but now low when the load is high
    assert "sign" not in [alert.kind for alert in model.monitor(turned).alerts]
    spiked = new.assign(fee=new["fee"] + 44 * (np.arange(400) % 4 == 0))
    assert found(model.monitor(spiked)) == [("fee", "moved"), (None, "stability")]


def test_a_missing_column_is_an_alert(classifier, orders):
    assert found(classifier.monitor(orders(12).drop(columns="noise"))) == [("noise", "missing")]


def test_a_fault_in_the_last_period_alone_is_found_and_dated(classifier, orders):
    rows = orders(12, 3)
    rows.loc[600:, "noise"] *= 10
    [alert] = classifier.monitor(rows).alerts
    assert alert.message.endswith("First in 2024-03.")


def test_the_horizon_ends_and_updates_carry_it_only_so_far(classifier, orders):
    result = classifier.monitor(orders(15))
    assert (found(result), result.advice) == ([("date", "horizon")], "fit again")
    model, later = copy.copy(classifier), orders(12, 9)
    assert not model.update(later[:300], later["status"][:300]).monitor(orders(15)).alerts
    assert found(model.update(later, later["status"]).monitor(orders(21))) == [("date", "horizon")]


def test_labels_are_held_to_the_backtest(classifier, regressor, orders):
    rows = orders(12)
    assert not classifier.monitor(rows, rows["status"].where(rows.index % 2 == 0)).alerts
    assert found(classifier.monitor(rows, rows["status"].sample(frac=1, random_state=0).to_numpy())) == [
        (None, "score"),
        (None, "ranking"),
    ]
    assert found(classifier.monitor(rows, ["lost", *rows["status"][1:]])) == [(None, "new_class")]
    assert [regressor.monitor(rows, rows["value"] + off).advice for off in (0.8, 9)] == [
        "update",
        "fit again",
    ]


def test_entities_dates_and_text_are_watched():
    rng = np.random.default_rng(0)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(3300) // 30, "D")
    rows = pd.DataFrame(
        {
            "day": day,
            "booked": day - pd.to_timedelta(rng.integers(30, size=3300), "D"),
            "customer": [f"c{number}" for number in rng.integers(500, size=3300)],
            "note": [
                " ".join(words)
                for words in rng.choice(["very", "good", "bad", "slow", "kind", "room"], (3300, 6))
            ],
        }
    )
    model = EvolvingClassifier("linear", time="day", period="week", horizon=3).fit(
        rows[:3000], np.arange(3000) % 2
    )
    new = rows[3000:]
    assert not model.monitor(new).alerts
    broken = new.assign(
        booked=new["booked"] - pd.Timedelta(days=3650), customer="x" + new["customer"], note=""
    )
    assert found(model.monitor(broken)) == [("booked", "moved"), ("customer", "unseen"), ("note", "empty")]


def test_the_page_keeps_names_as_text(orders):
    rows = orders(0, 13, 100).rename(columns={"size": "<b>size</b>"})
    y = rows.pop("status")
    model = EvolvingClassifier("linear", time="date").fit(rows[:1200], y[:1200])
    page = model.monitor(rows[1200:].assign(**{"<b>size</b>": 0}), y[1200:]).to_html()
    assert ("Mend the feed." in page, "&lt;b&gt;size" in page, "<b>size" in page) == (True, True, False)
    assert page.count('class="chart"') == 8


def test_no_rows(classifier, orders):
    with pytest.raises(DriftwiseError, match="no rows to monitor"):
        classifier.monitor(orders(12)[:0])


@pytest.mark.parametrize(
    ("column", "change", "kind", "advice"),
    [
        ("region", lambda cells: cells.replace("north", "east"), "unseen", "fit again"),
        ("size", lambda cells: cells + 1.5, "moved", "update"),
        ("size", lambda cells: cells - 2.5, "moved", "update"),  # back to where training mostly was
    ],
)
def test_a_shift_is_an_alert_only_for_a_model_that_it_moves(
    classifier, regressor, orders, column, change, kind, advice
):
    rows = orders(12)
    rows[column] = change(rows[column])
    assert ((column, kind) in found(result := regressor.monitor(rows)), result.advice) == (True, advice)
    result = classifier.monitor(rows)
    assert (found(result), [note.column for note in result.notes], result.advice) == (
        [],
        [column],
        "carry on",
    )
    assert f"Harmless: Column {column!r}" in str(result)


@pytest.mark.parametrize(("shift", "with_labels"), [(1.1, "carry on"), (1.5, "update")])
def test_labels_clear_a_shift_that_did_no_harm_unless_the_scores_moved_far(
    regressor, orders, shift, with_labels
):
    rows = orders(12)
    rows["size"] += shift * (rows["region"] != "north") - 0.2 * (rows["region"] == "north")
    rows["value"] = regressor.predict(rows) + np.random.default_rng(0).normal(size=300)
    assert regressor.monitor(rows).advice == "update"
    assert regressor.monitor(rows, rows["value"]).advice == with_labels


def test_half_as_many_again_of_a_rare_class_is_an_alert(classifier, orders):
    rows = orders(12, rows_each=3000)
    more = rows["status"].mask(np.random.default_rng(0).random(3000) < 0.085, "late")
    assert (None, "rate") in found(classifier.monitor(rows, more))
    assert not classifier.monitor(rows, rows["status"]).alerts


def with_odd_columns(rows):
    rng, date = np.random.default_rng(0), rows["date"].dt
    discount = (rng.random(len(rows)) < 0.1) * rng.lognormal(4, 1, len(rows))
    return rows.assign(year=date.year, month=date.month, name=date.month_name(), term=36, discount=discount)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: rows, []),
        (lambda rows: rows.assign(term=np.where(rows.index % 3, 36, 60)), [("term", "unseen")]),
        (lambda rows: rows.assign(discount=100 * rows["discount"]), [("discount", "units")]),
        (lambda rows: rows.assign(discount=0), [("discount", "constant")]),
    ],
)
def test_columns_of_the_calendar_of_one_value_and_of_zeros(orders, change, expected):
    past = with_odd_columns(orders(0, 12))
    model = EvolvingClassifier("linear", time="date", period="month").fit(
        past.drop(columns="status"), past["status"]
    )
    assert found(model.monitor(change(with_odd_columns(orders(12, rows_each=1000))))) == expected


def test_values_of_single_rows_are_counted_and_not_quoted(classifier, orders):
    rows = orders(12).assign(region=[f"ann{at}@example.org" if at % 2 else "east" for at in range(300)])
    page = classifier.monitor(rows).to_html()
    assert ("151 values" in page, "east" in page, "@example" in page) == (True, True, False)


def test_accuracy_is_that_of_the_decisions(classify, orders):
    model, rows = classify(cost=(1, 20)), orders(12)
    result = model.monitor(rows, rows["status"])
    right = np.mean(model.predict(rows) == rows["status"])
    assert (result.scores["accuracy"], result.by_period["accuracy"].item()) == pytest.approx((right, right))


def test_a_column_that_the_rows_of_one_day_share_is_stuck_only_over_many_days():
    rng, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(60 * 240), 60)
    X = pd.DataFrame({"date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")})
    X = X.assign(fuel=rng.normal(3, 0.3, 240)[day], size=rng.normal(size=len(day)))
    y, past = X["fuel"] + X["size"] + rng.normal(size=len(shop)), X["date"] < "2024-08"
    model = EvolvingRegressor("linear", time="date", period="month").fit(X[past], y[past])
    assert not model.monitor(X[X["date"] == "2024-08-01"].assign(fuel=3.1)).alerts
    assert [alert.column for alert in model.monitor(X[~past].assign(fuel=3.1)).alerts] == ["fuel"]
