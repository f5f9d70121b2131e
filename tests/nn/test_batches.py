import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from driftwise.data.domains import Domains
from driftwise.nn import inputs
from driftwise.nn.batches import RowGroups, spread_draw


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(1e-12, 1e12)), min_size=1, max_size=30))
def test_draws_stay_in_their_group_whatever_the_sizes_and_weights(rows):
    group, weight = (np.array(column) for column in zip(*rows, strict=True))
    groups = RowGroups(group, 6, weight)
    drawn = groups.draw(np.arange(6), 50, np.random.default_rng(0))
    assert (group[drawn] == np.arange(6)[:, None])[groups.sizes > 0].all()


def test_rows_are_drawn_in_proportion_to_their_weights():
    groups = RowGroups(np.array([2, 0, 2, 0]), 3, np.array([1e-9, 1e9, 3e-9, 1e9]))
    drawn = groups.draw(np.array([0, 2]), 20_000, np.random.default_rng(0))
    assert np.bincount(drawn.ravel()) / 20_000 == pytest.approx([0.25, 0.5, 0.75, 0.5], abs=0.01)


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=20), st.integers(1, 40))
def test_each_period_comes_within_one_of_its_share_of_a_batch(weights, count):
    drawn = spread_draw(np.array(weights), count, np.random.default_rng(0))
    expected = count * np.array(weights) / sum(weights)
    assert np.abs(np.bincount(drawn, minlength=len(weights)) - expected).max() < 1


def test_a_table_too_large_to_keep_gives_the_same_batches(monkeypatch):
    data = Domains.from_arrays(np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 2, np.zeros(20))
    fitted, chosen = inputs.Inputs.fit(data, "robust"), np.array([[3, 1], [19, 3]])
    kept = fitted.reader(data, torch.device("cpu"))(chosen)
    monkeypatch.setattr(inputs, "_MOST_VALUES_KEPT", 0)
    assert torch.equal(fitted.reader(data, torch.device("cpu"))(chosen), kept)
