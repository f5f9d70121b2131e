"""`update` and `monitor` take what `fit` would, and no more."""

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingClassifier, EvolvingRegressor

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.DriftwiseWarning")

RNG = np.random.default_rng(1)
X = pd.DataFrame({"t": np.arange(1200) // 100, "x": RNG.normal(size=1200), "idle": RNG.normal(size=1200)})
Y = 1 * (X["x"] + RNG.normal(size=1200) > 0)
PAST, NEXT = X["t"] < 10, X["t"] == 10


def fitted(frame=X, **options):
    return EvolvingClassifier("linear", time="t", horizon=2, **options).fit(frame[PAST], Y[PAST])


def test_an_id_that_comes_at_another_time_is_refused():
    numbered = X.assign(invoice=np.arange(1200) % 1000)
    model = fitted(numbered, id="invoice")
    for command in (model.update, model.monitor):
        with pytest.raises(DriftwiseError, match="--id of 100 rows is that of a row at another time"):
            command(numbered[NEXT], Y[NEXT])


def test_a_few_corrected_labels_are_not_dropped_and_a_whole_update_replaces_them():
    model = fitted().update(X[NEXT], Y[NEXT])
    with pytest.raises(DriftwiseError, match="a part of an earlier update"):
        model.update(X[NEXT][:4], 1 - Y[NEXT][:4])
    before = model.predict_proba(X)
    assert not np.allclose(model.update(X[NEXT], 1 * (X["x"][NEXT] > -1)).predict_proba(X), before)


def test_monitor_counts_the_rows_that_it_passes_over():
    result = fitted().update(X[NEXT], Y[NEXT]).monitor(X, Y, segment=X["idle"] > 0)
    assert (result.n_learned, result.n_rows, result.by_segment["n_rows"].sum()) == (1100, 100, 100)
    assert "Passed over 1,100 rows" in str(result)


def test_an_empty_column_stops_an_update_only_if_it_mattered():
    with pytest.raises(DriftwiseError, match="feed looks broken"):
        fitted().update(X[NEXT].assign(x=np.nan), Y[NEXT])
    assert fitted().update(X[NEXT].assign(idle=np.nan), Y[NEXT]).describe()["updates"]["n_rows"] == 100


def test_a_low_season_is_no_other_unit():
    y = RNG.poisson(np.where(X["t"] % 2, 900, 2)) + (~PAST)
    model = EvolvingRegressor("linear", time="t", label_delay=0).fit(X[PAST], y[PAST])
    assert model.update(X[NEXT], y[NEXT]).describe()["updates"]["n_rows"] == 100


def test_the_hour_that_clocks_repeat_is_no_second_row_of_a_series():
    hours = pd.date_range("2024-10-20", "2024-11-04", freq="h", tz="America/New_York")
    rows = pd.MultiIndex.from_product([hours, ["a", "b", "c"]]).to_frame(False, ["at", "meter"])
    y, new = 5.0 + rows["at"].dt.hour, rows["at"] >= "2024-11-03"
    model = EvolvingRegressor("ets", time="at", period="day").fit(rows[~new], y[~new])
    assert model.update(rows[new], y[new]).describe()["updates"]["n_rows"] == new.sum()


def shops(sizes, weeks=range(50)):
    rows = pd.MultiIndex.from_product([weeks, list(sizes)]).to_frame(False, ["t", "shop"])
    return rows, rows["shop"].map(sizes) * np.random.default_rng(weeks[0]).normal(1, 0.03, len(rows))


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_new_series_of_any_size_come_through_updates_at_their_own(method):
    old, new = {"a": 10, "b": 400, "c": 900}, {"tiny": 1, "huge": 50_000, "x": 30, "y": 60, "z": 90}
    model = EvolvingRegressor(method, time="t", period=1, horizon=4).fit(*shops(old))
    for start in (50, 54):
        model.update(*shops(old | new, range(start, start + 4)))
    rows, y = shops(old | new, range(58, 60))
    np.testing.assert_allclose(model.predict(rows), y, rtol=0.2)


def test_a_code_is_judged_against_its_own_series():
    (rows, y), (new, later) = shops({"a": 10, "b": 20_000}), shops({"a": 10, "b": 20_000}, range(50, 54))
    model = EvolvingRegressor("ets", time="t", period=1, horizon=4)
    with pytest.raises(DriftwiseError, match="is 9999 in 1 row"):
        model.fit(rows, y.mask(y.index == 40, 9999))
    with pytest.raises(DriftwiseError, match="is 9999 in 1 row"):
        model.fit(rows, y).update(new, later.mask(later.index == 2, 9999))


def test_series_called_na_and_none_stay_apart():
    model = EvolvingRegressor("ets", time="t", period=1).fit(*shops({"NA": 10, "EU": 50}))
    forecast = model.update(*shops({"NA": 10, "EU": 50, "None": 90}, range(50, 52))).forecast()
    assert forecast.set_index("shop")["prediction"].to_dict() == pytest.approx(
        {"NA": 10, "EU": 50, "None": 90}, rel=0.1
    )


def test_a_correction_further_down_the_same_batch_counts():
    numbered = X.assign(invoice=np.arange(1200))
    rows = pd.concat([numbered[NEXT], numbered[NEXT][:1]], ignore_index=True)
    model, y = fitted(numbered, id="invoice"), np.append(Y[NEXT], 1)
    assert not model.monitor(rows, y).alerts and model.update(rows, y).describe()["updates"]["n_rows"] == 100


@pytest.mark.parametrize("count", [1, 4, 9])
def test_several_mistyped_times_are_refused_in_a_small_batch_as_in_the_whole_table(count):
    rows = X.assign(t=X["t"] + 12 * X.index.isin(range(1000, 1000 + count)))
    for run in (lambda: fitted().update(rows[NEXT], Y[NEXT]), lambda: fitted().fit(rows, Y)):
        with pytest.raises(DriftwiseError, match="mistyped"):
            run()
