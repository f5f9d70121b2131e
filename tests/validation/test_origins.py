import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwise.data.domains import Domains
from driftwise.datasets import make_drift
from driftwise.drift.series.change_points import abrupt_change
from driftwise.validation.folds import recent_folds


def table(period, y=None):
    y = np.arange(len(period)) % 2 if y is None else y
    return Domains.from_arrays(np.zeros((len(period), 1)), y, np.asarray(period), 2)


def held_out(data, *arguments, **keywords):
    return [later.periods.tolist() for _, later in recent_folds(data, *arguments, **keywords)]


@given(st.lists(st.integers(0, 40), min_size=1, max_size=200), st.integers(1, 9))
def test_every_fold_follows_its_past_and_none_overlap(periods, horizon):
    data, end = table(periods), max(periods) + 1
    for past, later in recent_folds(data, horizon, count=3):
        assert past.period.max() < later.period.min()
        assert len(past) + len(later) == (data.period < end).sum()
        end = later.period.min()


def test_a_fold_is_the_horizon_but_at_most_a_third():
    data = table(np.repeat(np.arange(12), 500))
    assert held_out(data, 2, count=2) == [[10, 11], [8, 9]]
    assert held_out(data, 9) == [[8, 9, 10, 11]]


def test_a_fold_of_one_class_reaches_back_for_another():
    period = np.repeat(np.arange(12), 500)
    assert held_out(table(period, (np.arange(6000) % 2) * (period < 10)), 1) == [[9, 10, 11]]


def test_no_fold_straddles_a_change_of_regime():
    assert held_out(table(np.repeat(np.arange(12), 500)), 3, count=5, regime=9) == [[11], [10]]


@pytest.mark.parametrize(
    ("kind", "flipped", "found"), [("none", 11, 11), ("none", 99, None), ("turn", 99, None)]
)
def test_an_abrupt_change_is_told_from_a_steady_one(kind, flipped, found):
    rows = make_drift(kind, n_periods=16, seed=2).to_numpy()
    y = rows[:, -1].astype(int) ^ (rows[:, 0] >= flipped)
    assert abrupt_change(Domains.from_arrays(rows[:, 1:-1], y, rows[:, 0])) == found
