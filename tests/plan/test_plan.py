"""What the cells decide, whatever the columns are called."""

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingRegressor, FitSettings, load
from driftwise.model.fitting import encode

N = 1200
RNG = np.random.default_rng(3)
X = pd.DataFrame({"t": np.arange(N) // 60, "x": RNG.normal(size=N)})
Y = X["x"] + RNG.normal(size=N)


def plan_of(frame, y=Y, **options):
    return encode(FitSettings(task="regression", time="t", **options), frame, y)[0].plan


@pytest.mark.parametrize(
    "values",
    [
        np.arange(N) + 7,
        RNG.permutation(N),
        RNG.choice(10**9, N, replace=False),
        RNG.integers(1, 90, N).cumsum(),
    ],
    ids=["counter", "shuffled", "random key", "with gaps"],
)
def test_numbers_that_only_name_rows_are_left_out_until_they_are_called_numeric(values):
    assert plan_of(X.assign(Vertrag=values)).left_out == {"Vertrag": "an identifier"}
    assert plan_of(X.assign(Vertrag=values), numeric="Vertrag").roles["Vertrag"] == "number"


def test_amounts_that_never_repeat_are_kept_under_any_name_if_their_effect_only_turns():
    even, bunched = RNG.choice(10**9, N, replace=False), RNG.lognormal(20, 1, N).round()
    y = Y + np.sign(X["t"] - 9.5) * (even / 5e8 - 1)
    assert not plan_of(X.assign(row_id=even, key=bunched), y).left_out


def test_a_rank_that_tells_of_the_target_is_asked_about():
    with pytest.raises(DriftwiseError, match=r"'place' may be a row's number.*--numeric.*--drop"):
        plan_of(X.assign(place=(Y + RNG.normal(size=N)).rank()))


@pytest.mark.parametrize(("second", "exact"), [("A0", True), ("b7", False)])
def test_two_spellings_are_two_series_only_if_they_stand_side_by_side(second, exact):
    shops = np.tile(["a0", second, *(f"c{at}" for at in range(58))], 20)
    shops = np.where((X["t"] > 15) & (shops == "c1"), "C1" if not exact else "c1", shops)
    series = plan_of(X.assign(shop=shops), series="shop").series
    assert (series.key.exact, len(series.keys)) == (exact, 60)


def test_a_key_is_no_code_for_a_missing_value():
    frame = X.assign(shop=np.tile([9999, *range(59)], 20))
    model = EvolvingRegressor("ets", time="t", series="shop", missing=9999, drop="x", lean=True).fit(frame, Y)
    assert 9999 in set(model.forecast()["shop"])


def test_a_dropped_column_is_neither_read_nor_needed(tmp_path):
    frame = X.assign(later=Y, when=pd.Timestamp("2024-01-01"))
    EvolvingRegressor("linear", time="t", drop=["later", 3]).fit(frame, Y).save(tmp_path / "m.dw")
    plain = EvolvingRegressor("linear", time="t").fit(X, Y)
    np.testing.assert_array_equal(load(tmp_path / "m.dw").predict(X), plain.predict(X))
    with pytest.raises(DriftwiseError, match="--drop and --numeric"):
        plan_of(frame, drop="later", numeric="later")


def test_things_that_occur_at_one_time_have_no_size():
    lots = X.assign(lot=[f"L{at // 6}" for at in range(N)])
    assert plan_of(lots, pd.Series(np.exp(RNG.normal(0, 2, N // 6)).repeat(6))).sized_by is None


def test_an_update_gives_a_new_series_its_size():
    frame = X.assign(shop=[f"s{at % 12}" for at in range(N)])
    y = 10 * 2.0 ** (np.arange(N) % 12) * np.exp(Y / 20)
    model = EvolvingRegressor("linear", time="t", horizon=3).fit(frame[:1080], y[:1080])
    new = frame[1080:].replace({"shop": {"s11": "opened"}})
    model.update(new[:60], y[1080:1140])
    np.testing.assert_allclose(model.predict(new[60:]), y[1140:], rtol=0.3)


def test_numbers_that_may_be_excels_days_ask_unless_a_name_or_a_period_settles_it():
    frame = X.assign(t=45_000 + X["t"])
    with pytest.raises(DriftwiseError, match="--date-format excel or --date-format number"):
        plan_of(frame)
    schema = encode(FitSettings(time="t", date_format="excel"), frame, Y > 0)[0]
    assert schema.rows(frame).period.max() == 19
    assert plan_of(frame, period="week").clock.dated and not plan_of(frame, period=1).clock.dated


def test_dates_in_digits_are_the_time_under_any_name():
    days = (pd.Timestamp("2024-01-01") + pd.to_timedelta(X["t"], "D")).dt.strftime("%Y%m%d").astype(int)
    assert encode(FitSettings(), X[["x"]].assign(c0=days), Y > 0)[0].plan.time == ("c0",)
