import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, cross_validate

from driftwise import DriftwiseError, EvolvingClassifier, RollingOrigin
from driftwise.datasets.drifts import make_drift


def periods_of(splitter, times):
    times = np.asarray(times)
    return [
        (int(times[train].max()), sorted(set(times[test].tolist())))
        for train, test in splitter.split(times[:, None])
    ]


def test_windows_lie_back_to_back_on_the_newest_periods():
    found = periods_of(RollingOrigin(3, time=0, period=1, horizon=2), range(12))
    assert found == [(5, [6, 7]), (7, [8, 9]), (9, [10, 11])]


def test_a_gap_and_a_missing_period_count_in_calendar_time():
    found = periods_of(RollingOrigin(1, time=0, period=1, horizon=2, gap=1), [0, 1, 2, 3, 4, 6, 7])
    assert found == [(4, [6, 7])]


@pytest.mark.parametrize(("n_periods", "horizon"), [(8, 2), (12, 1), (12, 3), (30, 4), (400, 1)])
def test_the_default_origins_leave_enough_for_a_verdict(n_periods, horizon):
    found = periods_of(RollingOrigin(time=0, period=1, horizon=horizon), range(n_periods))
    assert 5 <= len(found) <= 8
    assert found[0][0] >= 2 and found[-1][1][-1] == n_periods - 1


@pytest.mark.filterwarnings("ignore:.*far from the other times")
@given(
    st.lists(st.integers(0, 30), min_size=8, max_size=80),
    st.integers(1, 4),
    st.integers(0, 2),
    st.integers(1, 4),
)
def test_no_fold_trains_on_its_future(times, horizon, gap, origins):
    times = np.array(times)
    try:
        plan = RollingOrigin(origins, time=0, period=1, horizon=horizon, gap=gap).plan(times[:, None])
    except DriftwiseError:
        assume(False)
    assert len({fold.origin for fold in plan.folds}) == origins
    for fold in plan.folds:
        ahead = times - times.min() - fold.origin
        assert np.array_equal(fold.train, np.flatnonzero(ahead <= 0))
        assert len(fold.test) and np.array_equal(
            fold.test, np.flatnonzero((ahead > gap) & (ahead <= gap + horizon))
        )


def test_origins_can_be_dates_and_rows_without_a_time_are_left_out():
    X = pd.DataFrame({"day": ["31/03/2024", "15/01/2024", None, "02/02/2024", "20/04/2024"]})
    [(train, test)] = RollingOrigin(["2024-02-29"], time="day", period="month").split(X)
    assert (train.tolist(), test.tolist()) == ([1, 3], [0])


def test_no_origin_comes_before_a_second_class():
    times = np.arange(6)[:, None]
    plan = RollingOrigin(time=0, period=1).plan(times, [0, 0, 0, 1, 0, 1])
    assert [fold.origin for fold in plan.folds] == [3, 4]


def test_it_works_in_cross_validate_and_in_a_search():
    frame = make_drift("none", n_periods=8, rows_per_period=40).sample(frac=1, random_state=0)
    X, y = frame.drop(columns="label"), frame["label"]
    model, cv = EvolvingClassifier("linear", time="period"), RollingOrigin(time="period")
    scores = cross_validate(model, X, y, cv=cv)["test_score"]
    assert len(scores) == cv.get_n_splits(X) == 5 and scores.min() > 0.7
    search = GridSearchCV(model, {"method__l2": [1.0, 1e9]}, cv=cv, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"method__l2": 1.0}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"origins": 9}, "room for only 4 origins"),
        ({"gap": 7}, "room for no origin"),
        ({"origins": 0}, "--origins must be"),
        ({"gap": -1}, "--gap must be"),
        ({"origins": [4]}, "none to test on"),
    ],
)
def test_impossible_settings_are_explained(settings, message):
    with pytest.raises(DriftwiseError, match=message):
        periods_of(RollingOrigin(time=0, period=1, **settings), range(5))
