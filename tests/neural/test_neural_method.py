"""The shared fit: seeds, checkpoints, deadlines, failures, settings and stored state."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from driftwise.data.domains import Column
from driftwise.errors import DriftwiseError, ModelFileError, TrainingError
from driftwise.methods import DIVA, ERM, LSSAE, Context, make_method
from driftwise.methods.records import pack, unpack


def test_a_seed_fixes_the_result_even_across_threads_and_leaves_the_global_state_alone(blobs):
    data, before = blobs(), torch.get_rng_state()

    def predict(seed):
        return DIVA(steps=10).fit(data, Context(seed=seed)).predict_raw(data)

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(predict, [1, 1, 2])
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_validation_chooses_a_checkpoint_without_changing_training(blobs, accuracy):
    data = blobs(n_classes=2)
    misleading = replace(data, y=1 - data.y)
    watched, unvalidated = {}, {}
    method = ERM(steps=20, lr=1e-3)
    method.fit(data, Context(), lambda step, predict: unvalidated.update({step: predict(data)}))
    method.fit(
        data, Context(validation=misleading), lambda step, predict: watched.update({step: predict(data)})
    )
    assert [checkpoint["step"] for checkpoint in method.checkpoints_] == list(range(2, 21, 2))
    assert method.step_ == method.tuned().steps < 20
    assert accuracy(method, misleading) == max(checkpoint["accuracy"] for checkpoint in method.evidence())
    np.testing.assert_allclose(method.predict_raw(data), watched[method.step_], atol=1e-6)
    np.testing.assert_array_equal(watched[20], unvalidated[20])
    assert "validation chose" in method.findings()[1]


@pytest.mark.parametrize("name", ["erm", "lssae", "dpnets"])
def test_a_deadline_stops_training_and_leaves_a_usable_model(blobs, name):
    method = make_method(name, steps=10**6).fit(blobs(), Context(deadline=time.monotonic()))
    assert method.step_ == 1 and "time budget" in method.findings()[1]
    assert np.isfinite(method.predict_raw(blobs())).all()


@pytest.mark.parametrize("name", ["erm", "lssae", "dpnets", "andmask", "diva"])
def test_divergence_stops_with_advice(blobs, fitted, name):
    with pytest.raises(TrainingError, match=r"not finite by step .* lower learning rate"):
        fitted(name, blobs(), lr=1e30, steps=50)


def test_one_bad_loss_is_noticed_though_the_weights_stay_finite(blobs):
    @dataclass(kw_only=True)
    class Flawed(ERM):
        def loss(self, net, batch):
            return super().loss(net, batch) + (math.inf if batch.step == 3 else 0)

    with pytest.raises(TrainingError, match="flawed"):
        Flawed(steps=1000).fit(blobs(), Context())


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (ERM(steps=0), "steps of erm must be a whole number of at least 1, or None, not 0"),
        (ERM(steps=2.5), "whole number"),
        (ERM(steps=True), "whole number"),
        (ERM(lr="fast"), "a number above 0"),
        (ERM(lr=math.nan), "a number above 0"),
        (ERM(lr=math.inf), "a number above 0"),
        (ERM(batch_size=1), "at least 2"),
        (ERM(dropout=1.0), "below 1"),
        (ERM(preset="big"), "'compact' or 'paper'"),
        (ERM(encoder="resnet18"), "reads images"),
        (LSSAE(window="long"), "or 'auto', or None"),
        (LSSAE(smoothness="no"), "true or false"),
    ],
    ids=str,
)
def test_a_bad_setting_is_explained(blobs, method, message):
    with pytest.raises(DriftwiseError, match=message):
        method.fit(blobs(), Context())


def test_categories_and_missing_values_are_learned_from(blobs, fitted, accuracy):
    data = blobs()
    x = np.stack([np.where(data.y == 0, np.nan, data.x[:, 3]), data.y == 1], axis=1).astype(np.float32)
    data = replace(data, x=x, columns=(Column("number"), Column("kind", 2)))
    assert accuracy(unpack(pack(fitted("erm", data, steps=60))), data) == 1


@pytest.mark.parametrize("encoder", ["linear", "mlp", "mnist", "resnet18"])
def test_every_encoder_learns_from_images(pictures, fitted, accuracy, encoder):
    data = pictures()
    method = fitted("erm", data, encoder=encoder, steps=50, batch_size=4, dropout=0.1)
    assert accuracy(unpack(pack(method)), data) > 0.9


def test_compact_takes_more_steps_on_more_rows_up_to_a_limit(first_step):
    method, net, _ = first_step("erm")
    assert [method.plan(net.blueprint, rows).steps for rows in (100, 64_000, 10**7)] == [1000, 2000, 5000]


@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: packed["state"]["task"].update(n_outputs=10**12),
        lambda packed: packed["settings"].update(width=16_000),
        lambda packed: packed["state"]["inputs"].update(shape=[3, 10**5, 10**5], dense=None),
        lambda packed: packed["state"]["weights"].pop("head.bias"),
        lambda packed: packed["state"]["weights"]["head.bias"].fill(np.nan),
        lambda packed: packed["state"]["weights"]["periods"].fill(0),
    ],
)
def test_damaged_state_is_refused_without_allocating_what_it_claims(blobs, fitted, damage):
    packed = pack(fitted("erm", blobs(), steps=1))
    damage(packed)
    with pytest.raises(ModelFileError, match="damaged"):
        unpack(packed)


def test_images_get_smoothed_labels_a_warm_up_and_steps_by_their_number(pictures, first_step):
    method, net, batch = first_step("erm", pictures())
    log_proba = net(batch.x).log_softmax(dim=2)
    expected = -0.9 * log_proba.gather(2, batch.y[..., None]).mean() - 0.1 * log_proba.mean()
    torch.testing.assert_close(method.loss(net, batch), expected, atol=1e-6, rtol=0)
    few, many = (method.plan(net.blueprint, n_rows) for n_rows in (2500, 40_000))
    assert (few.steps, many.steps) == (800, 3200)
    assert [many.decay(step) for step in (0, 24, 49, 1600)] == pytest.approx([0.02, 0.5, 1, 0.5], 0.01)


def test_transport_keeps_the_quicker_image_network_through_storage(pictures, fitted):
    data = pictures()
    method = unpack(pack(fitted("transport", data, family="none", steps=2)))
    network = method.ensemble_.members[0].learner
    assert type(network) is ERM and network.get_state()["design"] == 1
    assert network.embed(data).shape[1] == 64 != fitted("erm", data, steps=2).embed(data).shape[1]
