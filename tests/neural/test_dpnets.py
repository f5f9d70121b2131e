from dataclasses import replace

import numpy as np
import pytest
import torch

from driftwise.data.domains import Domains
from driftwise.datasets import load_benchmark
from driftwise.errors import DriftwiseError


def test_it_follows_a_turning_boundary_that_erm_cannot(fitted, accuracy):
    plate = load_benchmark("rplate")
    settings = {"encoder": "linear", "scaling": "none", "steps": 400}
    dpnets, erm = (fitted(name, plate.source, **settings) for name in ("dpnets", "erm"))
    assert accuracy(dpnets, plate.target) > 0.94
    assert accuracy(erm, plate.target) < 0.7
    assert accuracy(dpnets, plate.source.take(plate.source.period > 0)) > 0.94


def test_it_looks_a_step_ahead_where_protonet_lags(fitted, accuracy):
    period = np.repeat(np.arange(7), 200)
    x, angle = np.random.default_rng(0).normal(size=(len(period), 2)), np.radians(60 * period)
    past, future = Domains.from_arrays(
        x, x[:, 0] * np.cos(angle) + x[:, 1] * np.sin(angle) > 0, period
    ).split(5)
    dpnets, protonet = (fitted(name, past, encoder="linear", steps=200) for name in ("dpnets", "protonet"))
    assert accuracy(dpnets, future) > 0.9
    assert accuracy(protonet, future) < 0.75
    later = replace(future, period=future.period + 5)
    np.testing.assert_array_equal(dpnets.predict_raw(later), dpnets.predict_raw(future))


@pytest.mark.parametrize(
    ("periods", "pairs"),
    [([0, 1, 2, 5, 6, 9], {(0, 1), (1, 2), (5, 6)}), ([0, 2, 4, 5], {(0, 2), (2, 4)})],
)
def test_episodes_never_cross_a_gap(blobs, first_step, periods, pairs):
    data = blobs(periods=periods)
    data.x[:, 3] = data.period
    _, _, batch = first_step("dpnets", data, scaling="none", batch_size=200)
    found = torch.stack([batch.support[..., 3].flatten(), batch.query[..., 3].flatten()], dim=1)
    assert set(map(tuple, found.tolist())) == pairs


def test_a_class_that_the_newest_period_lacks_keeps_its_last_prototype(blobs, fitted, accuracy):
    data = blobs()
    method = fitted("dpnets", data.take((data.period < 3) | (data.y != 1)), steps=60)
    assert torch.equal(method.net_.prototypes[3, 1], method.net_.prototypes[2, 1])
    assert accuracy(method, blobs(periods=[4], seed=1)) > 0.9


def test_a_class_with_no_rows_is_never_predicted(blobs, fitted):
    data = blobs()
    assert fitted("dpnets", data.take(data.y != 1), steps=5).predict_raw(data)[:, 1].max() == 0


@pytest.mark.parametrize(("label_shift", "share"), [(True, 0.9), (False, 0.5)])
def test_predictions_follow_the_newest_class_shares(fitted, label_shift, share):
    rng, period = np.random.default_rng(0), np.repeat(np.arange(4), 1000)
    y = rng.random(len(period)) < np.array([0.1, 0.3, 0.6, 0.9])[period]
    data = Domains.from_arrays(rng.normal(size=(len(y), 2)), y, period)
    method = fitted("dpnets", data, steps=50, label_shift=label_shift)
    assert method.predict_raw(replace(data, period=period * 0 + 4))[:, 1].mean() == pytest.approx(
        share, abs=0.04
    )


def test_its_state_does_not_grow_with_the_rows(blobs, fitted):
    few, many = (fitted("dpnets", blobs(rows=rows), steps=1).get_state()["weights"] for rows in (10, 500))
    assert [array.shape for array in few.values()] == [array.shape for array in many.values()]


def test_one_period_is_too_few(blobs, fitted):
    with pytest.raises(DriftwiseError, match="dpnets needs at least 2 periods"):
        fitted("dpnets", blobs(periods=[0]))


def test_an_episode_borrows_a_missing_class_from_its_latest_earlier_period(blobs, first_step):
    data = blobs(periods=range(5))
    data.x[:, 3] = data.period
    data = data.take((data.y != 1) | np.isin(data.period, [1, 3]))
    _, _, batch = first_step("dpnets", data, scaling="none", batch_size=200)
    for side in (batch.support, batch.query):
        pairs = set(map(tuple, side[:, :2, 0, 3].tolist()))
        assert len(pairs) == 4 and pairs <= {(0, 1), (1, 1), (2, 1), (3, 3), (4, 3)}


@pytest.mark.parametrize("name", ["drain", "evos"])
def test_a_visit_to_a_period_borrows_the_class_that_it_lacks(name, blobs, first_step):
    data = blobs(periods=range(5))
    _, _, visit = first_step(name, data.take((data.y != 1) | (data.period == 3)), batch_size=200)
    assert set(visit.y.flatten().tolist()) == {0, 1, 2}
