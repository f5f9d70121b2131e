"""Which events a row uses, however the two tables spell their times."""

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, Events, EvolvingClassifier, EvolvingRegressor
from driftwise.model.events import with_events

DAYS = pd.Series(pd.date_range("2024-02-01", periods=80))
HOURS = pd.to_timedelta(1 + np.arange(80) % 9, "h")
TIMES = DAYS + pd.Timedelta("10h") + HOURS
ZONE = "America/Denver"


def counts(row_times, event_times, inclusive=False, later=None, **options):
    """One event a day: for each row, how many more than those of earlier days it sees."""
    X, log = pd.DataFrame({"when": row_times, "who": "a"}), pd.DataFrame({"at": event_times, "who": "a"})
    model = EvolvingClassifier("linear", time="when", period="week", lean=True, **options)
    model.fit(X, np.arange(80) % 2, events=Events(log, "who", "at", inclusive=inclusive))
    table = with_events(model.schema_, X, log if later is None else log.assign(at=later))
    return set(table.column(table.names.index("events: count, ever")).to_numpy()[1:] - np.arange(1, 80))


def zoned(times, shown_in=ZONE):
    return times.dt.tz_localize(ZONE).dt.tz_convert(shown_in)


@pytest.mark.parametrize(
    ("rows", "events", "by_default", "inclusive"),
    [
        (TIMES, TIMES, 0, 1),
        (TIMES, TIMES - pd.Timedelta("1s"), 1, 1),
        (TIMES, TIMES + pd.Timedelta("1s"), 0, 0),
        (DAYS, DAYS, 0, 1),
        (DAYS, TIMES, 0, 1),
        (TIMES, DAYS, 0, 1),
        (zoned(TIMES), zoned(TIMES, "Asia/Kolkata").astype(str), 0, 1),
        (
            zoned(TIMES).astype(str),
            zoned(TIMES + pd.Timedelta("20min"), "America/Los_Angeles").astype(str),
            0,
            0,
        ),
        (zoned(TIMES), DAYS, 0, 1),
    ],
)
def test_a_row_uses_its_own_days_event_only_if_that_came_first(rows, events, by_default, inclusive):
    assert counts(rows, events) == {by_default} and counts(rows, events, True) == {inclusive}


def test_bare_dates_among_times_count_from_the_end_of_their_day():
    assert counts(TIMES, (TIMES + pd.Timedelta("1min")).where(DAYS > "2024-02-25", DAYS)) == {0}


@pytest.mark.parametrize("swapped", [False, True])
def test_a_zone_on_one_side_only_needs_the_option(swapped):
    early = TIMES - pd.Timedelta("5min")
    pair = (zoned(TIMES, "UTC"), early) if swapped else (TIMES, zoned(early, "UTC"))
    with pytest.raises(DriftwiseError, match="--timezone"):
        counts(*pair)
    assert counts(*pair, timezone=ZONE.lower()) == {1}


def test_a_day_of_no_zone_beside_utc_lets_no_event_of_that_day_in():
    """A morning in Tokyo is the evening before in UTC."""
    mornings = (DAYS + HOURS).dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    assert max(counts(DAYS, mornings)) == 0 and counts(DAYS, mornings, timezone="Asia/Tokyo") == {0}
    assert max(counts(zoned(TIMES, "UTC"), DAYS)) == 0


def test_periods_are_counted_in_the_stated_zone():
    X = pd.DataFrame({"when": zoned(DAYS + pd.Timedelta("23h"), "UTC"), "x": np.arange(80) % 7})
    model = EvolvingClassifier("linear", time="when", period="day", timezone=ZONE).fit(X, np.arange(80) % 2)
    assert (model.describe()["first_period"], model.describe()["timezone"]) == ("2024-02-01", ZONE)
    with pytest.raises(DriftwiseError, match="such as Europe/Berlin"):
        EvolvingClassifier(timezone="Europe/Berln").fit(X, np.arange(80) % 2)


@pytest.mark.parametrize("numbering", [np.arange(240), np.arange(240) % 3], ids=["of the log", "of the day"])
def test_the_last_of_one_days_events_is_the_one_with_the_highest_number(numbering):
    balance = np.random.default_rng(0).normal(size=240).round(2)
    log = pd.DataFrame({"at": DAYS.repeat(3), "who": "a", "line": numbering, "balance": balance})
    X = pd.DataFrame({"when": DAYS + pd.Timedelta("1D"), "who": "a"})
    model = EvolvingClassifier("linear", time="when", period="week", lean=True)
    table = with_events(model.fit(X, np.arange(80) % 2, events=(log, "who", "at")).schema_, X, log[::-1])
    np.testing.assert_allclose(
        table.column(table.names.index("events: last balance")), balance[2::3], rtol=1e-5
    )


def test_series_are_forecast_from_their_logs_alone():
    X = pd.MultiIndex.from_product([DAYS, ["a", "b"]]).to_frame(False, ["when", "who"])
    log, y = (
        X.assign(when=X["when"] + pd.Timedelta("9h"), size=np.arange(160) % 11),
        5.0 + np.arange(160) % 14,
    )
    model = EvolvingRegressor("ets", time="when", period="day", horizon=3, series="who", lean=True)
    forecast = model.fit(X, y, events=(log, "who", "when")).forecast(events=log)
    assert len(forecast) == 6
    np.testing.assert_array_equal(forecast["prediction"], model.predict(forecast, events=log))


@pytest.mark.parametrize(
    "spell", [lambda times: times, lambda times: times.astype(str)], ids=["typed", "text"]
)
def test_days_stay_those_of_the_fit_however_a_later_log_shows_its_times(spell):
    nights = DAYS + pd.Timedelta("30min") + HOURS / 30
    for zone in ("UTC", "America/Los_Angeles", "Asia/Tokyo"):
        assert counts(DAYS, spell(zoned(nights)), later=spell(zoned(nights, zone))) == {0}
    with pytest.raises(DriftwiseError, match="--timezone"):
        counts(DAYS, nights, later=spell(zoned(nights, "UTC")))


def test_keys_that_floats_have_rounded_are_refused():
    X = pd.DataFrame({"when": TIMES, "who": 2**60 + np.arange(80) % 5})
    with pytest.raises(DriftwiseError, match="lost digits"):
        EvolvingClassifier("linear", time="when").fit(
            X, np.arange(80) % 2, events=(X.astype({"who": float}), "who", "when")
        )
