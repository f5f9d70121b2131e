"""What must hold for each neural method, and the traps that particular ones are known for."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

from driftwise.methods import Context, NeuralMethod, make_method, method_class
from driftwise.methods.records import pack, unpack
from driftwise.methods.registry import BUILT_IN
from driftwise.nn.batches import Feed

NAMES = [name for name in BUILT_IN if issubclass(method_class(name), NeuralMethod)]


def assert_probabilities(method, rows):
    proba = method.predict_raw(rows)
    assert proba.shape == (len(rows), rows.n_classes) and proba.dtype == np.float64
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    return proba


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_from_uneven_periods_with_gaps_one_row_and_a_missing_class(blobs, fitted, accuracy, name):
    data = blobs(periods=[0, 1, 2, 5, 6, 7], rows=[80, 1, 120, 3, 100, 90])
    data = data.take((data.period != 2) | (data.y != 0))
    # IRM's penalty is met by learning nothing, so its warm-up must be long enough to learn in.
    method = fitted(name, data, steps=500 if name == "irm" else 100, batch_size=16)
    assert accuracy(method, blobs(periods=[8], seed=1)) > 0.9
    everywhen = blobs(periods=[-5, 0, 3, 7, 10**6], rows=2)
    proba = assert_probabilities(method, everywhen)
    alone = [method.predict_raw(everywhen.take(slice(at, at + 1)))[0] for at in range(len(everywhen))]
    np.testing.assert_allclose(alone, proba, atol=1e-10)
    assert method.predict_raw(everywhen.take(slice(0))).shape == (0, 3)
    for restored in (unpack(pack(method)), pickle.loads(pickle.dumps(method)), copy.deepcopy(method)):
        np.testing.assert_array_equal(restored.predict_raw(everywhen), proba)
        assert restored.findings() == method.findings()


@pytest.mark.parametrize("name", NAMES)
def test_it_takes_images_of_an_odd_size(pictures, fitted, name):
    data = pictures(shape=(3, 9, 14))
    method = fitted(name, data, steps=2, batch_size=4)
    proba = assert_probabilities(method, data)
    np.testing.assert_allclose(
        unpack(pack(method)).predict_raw(data.take(slice(7, 8))), proba[7:8], atol=1e-7
    )
    assert method.embed(data).shape[0] == len(data)


@pytest.mark.parametrize("name", NAMES)
def test_a_step_is_no_larger_with_a_thousand_periods(blobs, name):
    data = blobs(periods=range(1000), rows=2)
    method = make_method(name, steps=2)
    batch = method.prepare(data, Context()).sampler.draw(0)
    assert sum(value.numel() for value in vars(batch).values() if torch.is_tensor(value)) < 2000
    assert_probabilities(method.fit(data, Context()), blobs(periods=[1000]))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"andmask"}))  # its count of votes needs real values
def test_an_update_keeps_every_tensor_on_the_networks_device(blobs, name):
    """The meta device stands in for a GPU: mixing it with the CPU is an error."""
    data, method, device = blobs(periods=[0, 1, 3]), make_method(name, batch_size=4), torch.device("meta")
    training = method.prepare(data, Context(device="cpu"))
    net = training.net.to(device)
    feed = Feed(data, method.inputs_.reader(data, device), device, np.random.default_rng(0))
    batch = method.sampler(feed, training.plan).draw(0)
    loss = method.update(net, batch, torch.optim.SGD(net.parameters(), lr=0.1))
    assert (loss.device, loss.dtype) == (device, torch.float32)


@pytest.mark.parametrize("name", ["erm", "lssae", "dpnets"])
@pytest.mark.parametrize("by_period", [False, True])
def test_rows_with_tiny_weights_teach_nothing(blobs, fitted, accuracy, name, by_period):
    data = blobs(periods=range(6), n_classes=2)
    wrong = data.period < 4 if by_period else np.arange(len(data)) % 3 > 0
    data = replace(data, y=data.y ^ wrong, weight=np.where(wrong, 1e-6, 1))
    assert accuracy(fitted(name, data, steps=60), blobs(periods=[6], n_classes=2)) > 0.95


@pytest.mark.parametrize("name", ["mldg", "mmd", "coral", "fish"])
def test_two_periods_are_enough(blobs, fitted, accuracy, name):
    method = fitted(name, blobs(periods=range(2)), steps=40, batch_size=16)
    assert accuracy(method, blobs(periods=[2], seed=1)) > 0.9


@pytest.mark.parametrize("name", ["mmd", "coral"])
def test_periods_of_one_row_give_a_finite_loss(blobs, first_step, name):
    method, net, batch = first_step(name, blobs(rows=1))
    method.loss(net, batch).backward()
    assert all(parameter.grad.isfinite().all() for parameter in net.parameters())


def test_andmask_learns_from_many_periods_where_unanimity_masks_almost_everything(
    blobs, first_step, fitted, accuracy
):
    data = blobs(periods=range(30), rows=20)
    method, net, batch = first_step("andmask", data, least_kept=0.0, width=64)
    method.update(net, batch, torch.optim.SGD(net.parameters(), lr=0.1))
    assert torch.cat([parameter.grad.flatten() != 0 for parameter in net.parameters()]).float().mean() < 0.02
    assert accuracy(fitted("andmask", data, steps=60), blobs(periods=[30], seed=1)) > 0.9


def test_groupdro_finds_the_hard_period_and_keeps_its_weights_through_storage(blobs, fitted):
    data = blobs()
    data.y[data.period == 2] = np.arange(60) % 3
    method = fitted("groupdro", data, steps=40)
    assert method.net_.log_weights.argmax() == 2
    assert torch.equal(unpack(pack(method)).net_.log_weights, method.net_.log_weights)
