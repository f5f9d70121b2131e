import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from driftwise import DriftwiseError, Events, EvolvingClassifier, backtest, load
from driftwise.model.events import with_events

START = pd.Timestamp("2023-01-01")


def shop(seed=0):
    """Whoever spent over 100 in the last 30 days comes back."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(
        {
            "customer": [f"C{number}" for number in rng.integers(120, size=4000)],
            "time": START + pd.to_timedelta(rng.integers(400 * 24, size=4000), "h"),
            "amount": rng.gamma(2, 20, 4000).round(2),
            "channel": rng.choice(["web", "shop"], 4000),
        }
    )
    dates = pd.date_range("2023-04-01", "2024-02-01", freq="MS")
    X = pd.MultiIndex.from_product([dates, [f"C{n}" for n in range(125)]]).to_frame(
        False, ["date", "customer"]
    )
    return X, spent(X, log, 30) > 100, log


def spent(X, log, days):
    pairs = X.reset_index().merge(log, on="customer")
    pairs = pairs[
        (pairs["time"] < pairs["date"]) & (pairs["time"] >= pairs["date"] - pd.Timedelta(days=days))
    ]
    return pairs.groupby("index")["amount"].sum().reindex(X.index, fill_value=0)


X, Y, LOG = shop()
PAST, LOGS = X["date"] < "2024", {"purchases": (LOG, "customer", "time")}
MONTHLY = {"time": "date", "period": "month", "horizon": 2}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "model.dw"
    EvolvingClassifier("trees", **MONTHLY).fit(X[PAST], Y[PAST], events=LOGS).save(path)
    return load(path)


def features(model, rows, log):
    table = with_events(model.schema_, rows, log)
    return pd.DataFrame({name: table.column(at).to_pandas() for at, name in enumerate(table.names)})


def test_features_are_right_and_named_in_words(model):
    found = features(model, X, LOG)
    np.testing.assert_allclose(found["purchases: sum of amount, last 30 days"], spent(X, LOG, 30), atol=1e-3)
    np.testing.assert_allclose(found["purchases: sum of amount, ever"], spent(X, LOG, 999), rtol=1e-5)
    own = LOG[(LOG["customer"] == "C7") & (LOG["time"] < X["date"][7])].sort_values("time")
    assert found.loc[7, "purchases: count, ever"] == len(own)
    assert found.loc[7, "purchases: last channel"] == own["channel"].iloc[-1]
    assert found.loc[7, "purchases: days since the last"] == pytest.approx(
        (X["date"][7] - own["time"].max()) / pd.Timedelta("1D")
    )
    assert found.loc[124, "purchases: count, ever"] == 0 and pd.isna(found.loc[124, "purchases: last amount"])
    assert model.score(X[~PAST], Y[~PAST], events=LOG) > 0.98
    assert model.importances_.index[0] == "purchases: sum of amount, last 30 days"
    assert model.explain(X[~PAST][:20], events=LOG).abs().mean()[:-1].idxmax() == model.importances_.index[0]
    assert list(model.feature_names_in_) == ["date", "customer"]


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, len(X) - 1), st.integers(0, 99))
def test_no_later_event_no_other_row_and_no_order_changes_a_prediction(model, row, seed):
    rng, later = np.random.default_rng(seed), LOG["time"] > X["date"][row]
    changed = LOG.assign(amount=LOG["amount"].mask(later, 1e9), channel=LOG["channel"].mask(later, "new"))
    added = LOG.sample(50, random_state=seed).assign(
        customer=X["customer"][row], time=X["date"][row] + pd.Timedelta("1s")
    )
    changed = pd.concat([changed[~later | (rng.random(len(LOG)) < 0.7)], added]).sample(
        frac=1, random_state=seed
    )
    rows = X.iloc[[row, len(X) - 1]]
    pd.testing.assert_frame_equal(
        features(model, rows, changed)[:1], features(model, rows[:1], LOG), check_exact=True
    )
    np.testing.assert_allclose(
        model.predict_proba(rows, events=changed)[:1], model.predict_proba(rows[:1], events=LOG)
    )


def test_events_after_the_last_row_change_nothing_in_the_fit(tmp_path):
    logs = LOG, LOG.assign(amount=LOG["amount"].mask(LOG["time"] > X["date"][PAST].max(), 7.0))
    for at, log in enumerate(logs):
        fitted = EvolvingClassifier("linear", **MONTHLY).fit(
            X[PAST], Y[PAST], events=(log, "customer", "time")
        )
        fitted.save(tmp_path / f"{at}.dw")
    assert (tmp_path / "0.dw").read_bytes() == (tmp_path / "1.dw").read_bytes()


def test_an_event_with_only_a_date_is_not_known_during_that_day():
    rows, log = X.assign(date=X["date"] + pd.Timedelta("9h")), LOG.assign(time=LOG["time"].dt.normalize())
    fitted = EvolvingClassifier("linear", **MONTHLY).fit(rows, Y, events=(log, "customer", "time"))
    before = spent(rows.assign(date=rows["date"] - pd.Timedelta("1D")), log, 999)
    np.testing.assert_allclose(features(fitted, rows, log)["events: sum of amount, ever"], before, rtol=1e-5)


def test_an_empty_log_serves_a_newcomer_but_not_everyone(model):
    assert not model.predict(X[-1:], events=LOG[:0]).any()
    with pytest.raises(DriftwiseError, match="log is empty"):
        model.predict(X[~PAST], events=LOG[:0])


def test_a_log_that_ends_a_day_early_serves_rows_of_which_few_are_later():
    hours = pd.date_range("2023-01-01", periods=24 * 200, freq="h")
    readings = pd.DataFrame({"site": "a", "time": hours, "wind": np.sin(np.arange(len(hours)) / 9)})
    rows = pd.DataFrame({"site": "a", "date": hours + pd.Timedelta("30min")})
    model = EvolvingClassifier("linear", time="date", period="week", horizon=2)
    model.fit(rows[:-240], readings["wind"][:-240] > 0, events=(readings, "site", "time"))
    assert (model.predict(rows[-240:], events=readings[:-26]) == (readings["wind"][-240:] > 0))[
        :-26
    ].mean() > 0.9
    with pytest.raises(DriftwiseError, match="ends 1 day before"):
        model.predict(rows[-24:], events=readings[:-26])


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.assign(customer=LOG["customer"].str[1:]), "keys do not match.*'C0'"),
        (LOG[LOG["time"] < "2023-09"], "ends .* days before.*--events-until"),
        (LOG.assign(time=LOG["time"].mask(LOG.index == 5)), "1 event from row 6 on lack a time"),
        (LOG.drop(columns="time"), "no (time|event) column 'time'"),
    ],
)
def test_a_log_that_does_not_belong_is_refused(model, log, message):
    with pytest.raises(DriftwiseError, match=message):
        EvolvingClassifier("linear", **MONTHLY).fit(X, Y, events=(log, "customer", "time"))
    with pytest.raises(DriftwiseError, match=message):
        model.predict(X[~PAST], events={"purchases": log})


def test_new_rows_need_the_whole_log_or_their_own_entities(model):
    new = X[~PAST]
    with pytest.raises(DriftwiseError, match=r"events purchases.*--events"):
        model.predict(new)
    with pytest.raises(DriftwiseError, match=r"starts .* later"):
        model.predict(new, events=LOG[LOG["time"] > "2023-11"])
    own = LOG[LOG["customer"] == "C0"]
    np.testing.assert_allclose(
        model.predict_proba(new[:1], events=own), model.predict_proba(new, events=LOG)[:1]
    )
    old = Events(LOG[LOG["time"] < "2023-09"], until="2023-09-01")
    assert (
        features(model, new, old)
        .iloc[:, 2:]
        .equals(features(model, new.assign(date="2023-09-01"), LOG).iloc[:, 2:])
    )


def test_a_log_that_holds_each_rows_own_outcome_is_refused():
    log = X.rename(columns={"date": "time"}).assign(result=Y.map({True: "won", False: "lost"}))
    with pytest.raises(DriftwiseError, match="'events: last result' may give the target away"):
        EvolvingClassifier("linear", **MONTHLY).fit(
            X, Y, events=Events(log, "customer", "time", inclusive=True)
        )


def test_logs_with_the_same_columns_are_told_apart_by_name():
    logs = {"purchases": (LOG, "customer", "time"), "returns": (LOG[::5], "customer", "time")}
    fitted = EvolvingClassifier("linear", **MONTHLY, lean=True).fit(X, Y, events=logs)
    expected = fitted.predict_proba(X, events=[LOG, LOG[::5]])
    assert (fitted.predict_proba(X, events={"new returns": LOG[::5], "new purchases": LOG}) == expected).all()
    with pytest.raises(DriftwiseError, match="needs the events 'purchases'"):
        fitted.predict(X, events=LOG)


def test_numeric_times_and_keys_of_several_columns():
    rows = X.assign(date=(X["date"] - START).dt.days, region=1)
    log = LOG.assign(time=(LOG["time"] - START) / pd.Timedelta("1D"), area=1.0)
    fitted = EvolvingClassifier("linear", time="date", period=30, lean=True)
    fitted.fit(rows, Y, events=(log, "customer,region=area", "time"))
    np.testing.assert_allclose(
        features(fitted, rows, log)["events: sum of amount, last 30"], spent(X, LOG, 30), atol=1e-3
    )


def test_every_method_of_a_backtest_gets_the_features():
    own = HistGradientBoostingClassifier(max_iter=30)
    result = backtest(X, Y, **MONTHLY, events=LOGS, methods=[own], origins=1)
    assert result.overall["accuracy"].min() > 0.95 and len(result.overall) == 4
    assert "--events purchases.csv customer time" in result.command


def test_every_command_takes_events_as_files_are_saved(run, model):
    rows = X.assign(back=Y)
    rows[PAST].to_csv("past.csv", index=False)
    rows[~PAST].to_csv("new.csv", index=False)
    LOG.to_csv("purchases.csv", index=False)
    respelled = LOG.assign(customer=LOG["customer"].str.lower()).rename(columns=str.upper)
    respelled.to_csv("export.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    options = "--target back --time date --period month --horizon 2 --events purchases.csv customer time"
    assert (
        "Events      purchases (by customer, over"
        in run(f"fit past.csv {options} --method trees --out m.dw").out
    )
    for events in ("purchases.csv customer time", "export.csv"):
        found = pd.read_csv(io.StringIO(run(f"predict m.dw new.csv --events {events} --reasons 1").out))
        np.testing.assert_allclose(
            found["proba_True"], model.predict_proba(X[~PAST], events=LOG)[:, 1], atol=1e-6
        )
        assert found["reason_1"].str.startswith("purchases: sum of amount, last 30 days = ").mean() > 0.9
    assert "No alerts" in run("monitor m.dw new.csv --events purchases.csv").out
    assert "Learned from 250 new rows" in run("update m.dw new.csv --events purchases.csv --out u.dw").out
    assert "Learned from 0 new rows" in run("update u.dw new.csv --events purchases.csv --out v.dw").out
    assert (
        "--events purchases.csv customer time"
        in run(f"backtest past.csv {options} --methods linear --origins 1").out
    )
    assert "also an input" in run("predict m.dw new.csv --events purchases.csv --out purchases.csv").err


def test_a_mistyped_year_in_the_log_does_not_hide_that_it_is_cut_short(model):
    for kept, stray, cause in (
        (LOG["time"] < "2023-09", "2042", "ends"),
        (LOG["time"] > "2023-11", "2003", "starts"),
    ):
        with pytest.raises(DriftwiseError, match=f"The log {cause}"):
            model.predict(X[~PAST], events=pd.concat([LOG[kept], LOG[:1].assign(time=pd.Timestamp(stray))]))


def test_a_log_without_keys_is_not_taken_for_one_of_other_entities(model):
    with pytest.raises(DriftwiseError, match="No event has a key in customer"):
        model.predict(X[:3], events=LOG.assign(customer=None))
