from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, ndtri, softmax

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.errors import DriftwiseError
from driftwise.methods import LSSAE, Context
from driftwise.methods.papers.lssae_network import CategoricalCodes, DynamicCode, GaussianCodes, Inferred
from driftwise.methods.records import pack, unpack
from driftwise.nn.device import seeded
from driftwise.nn.stages import Stages


def linear(layer, x):
    return x @ layer.weight.numpy().T + (0 if layer.bias is None else layer.bias.numpy())


def lstm(layer, inputs):
    input_weight, state_weight, *biases = (value.numpy() for value in layer.parameters())
    hidden = cell = np.zeros((inputs.shape[1], layer.hidden_size))
    outputs = []
    for x in inputs:
        write, keep, new, read = np.split(
            x @ input_weight.T + hidden @ state_weight.T + sum(biases), 4, axis=1
        )
        cell = expit(keep) * cell + expit(write) * np.tanh(new)
        hidden = expit(read) * np.tanh(cell)
        outputs.append(hidden)
    return np.array(outputs)


def mean_and_scale(outputs):
    mean, raw = np.split(outputs, 2, axis=-1)
    return mean, np.log1p(np.exp(raw)) + 1e-4


def normal_kl(mean, scale, prior_mean, prior_scale):
    ratio, shift = (scale / prior_scale) ** 2, ((mean - prior_mean) / prior_scale) ** 2
    return (ratio + shift - 1 - np.log(ratio)).sum(axis=-1).mean() / 2


def terms_in_numpy(net, x, y, alpha):
    """Equations 5, 7 and 8 for linear encoders, on the noise that the network draws with the same seed."""
    with seeded(1):
        noise = torch.randn(*y.shape, 8).numpy()
        uniform_w, uniform_v = (
            torch.empty(*y.shape, size).uniform_(1e-6, 1 - 1e-6).numpy() for size in (8, 3)
        )

    def posterior(code, evidence):
        return linear(code.posterior_head, lstm(code.posterior_lstm, evidence))

    def prior(code, samples):
        return linear(code.prior_head, lstm(code.prior_lstm, np.concatenate([0 * samples[:1], samples[:-1]])))

    def beyond_alpha(parameters):
        return np.maximum(np.abs(parameters[1:] - parameters[:-1]).mean(axis=2) - alpha, 0).mean()

    q_c = mean_and_scale(linear(net.static_encoder[1], linear(net.static_encoder[0].layers[1], x)))
    q_w = mean_and_scale(posterior(net.covariate, linear(net.covariate_encoder.layers[1], x)))
    q_v = softmax(posterior(net.concept, np.eye(3)[y]), axis=2)
    z_c, z_w = q_c[0] + q_c[1] * noise, q_w[0] + q_w[1] * ndtri(uniform_w)
    z_v = softmax(np.log(q_v) - np.log(-np.log(uniform_v)), axis=2)
    log_proba = log_softmax(linear(net.head, z_c) + linear(net.concept_head, z_v), axis=2)
    return {
        "reconstruction": ((linear(net.decoder[0], np.dstack([z_c, z_w])) - x) ** 2).sum(axis=2).mean(),
        "kl_static": normal_kl(*q_c, 0, 1),
        "kl_covariate": normal_kl(*q_w, *mean_and_scale(prior(net.covariate, z_w))),
        "kl_concept": (q_v * np.log(q_v / softmax(prior(net.concept, z_v), axis=2))).sum(axis=2).mean(),
        "roughness": beyond_alpha(np.dstack(q_w)) + beyond_alpha(q_v),
        "classification": -np.take_along_axis(log_proba, y[..., None], axis=2).mean(),
    }


@pytest.mark.parametrize("smoothness", [True, False])
def test_every_term_and_their_weighted_sum_match_a_calculation_in_numpy(first_step, smoothness):
    weights = {"kl_static": 2.0, "kl_covariate": 3.0, "kl_concept": 5.0, "classification_weight": 7.0}
    method, net, batch = first_step("lssae", encoder="linear", alpha=0.002, smoothness=smoothness, **weights)
    net.requires_grad_(False)
    expected = terms_in_numpy(net, batch.x.numpy(), batch.y.numpy(), 0.002)
    assert min(expected.values()) > 1e-3
    with seeded(1):
        assert {name: term.item() for name, term in net.terms(batch, 0.002).items()} == pytest.approx(
            expected, 1e-3
        )
    total = np.dot([1, 2, 3, 5, 20 * smoothness, 7], list(expected.values()))
    with seeded(1):
        assert method.loss(net, batch).item() == pytest.approx(total, 1e-5)


def test_divergences_and_roughness_by_hand():
    def normal(mean, scale):
        return torch.tensor([mean, np.log(np.expm1(scale - 1e-4))])

    # ln 2 + (1 + 1) / 8 - 1/2, and (ln 2 + ln 2/3) / 2.
    assert GaussianCodes().divergence(normal(1, 1), normal(0, 2)) == pytest.approx(0.443147, 1e-5)
    even, uneven = torch.tensor([0.5, 0.5]).log(), torch.tensor([0.25, 0.75]).log()
    assert CategoricalCodes().divergence(even, uneven) == pytest.approx(0.143841, 1e-5)
    # The first move is 0.25, which is 0.2 beyond alpha, and the second is none.
    path = torch.stack([even, uneven, uneven])[:, None]
    code = DynamicCode(CategoricalCodes(), 2, 2, 4)
    assert code.roughness(Inferred(path, path, path), alpha=0.05) == pytest.approx(0.1)
    assert code.roughness(Inferred(path, path, path), alpha=0.3) == 0


def test_free_bits_and_the_warm_up_spare_the_divergences(first_step):
    method, net, batch = first_step("lssae")

    def loss(progress=1.0, **settings):
        with seeded(1):
            return replace(method, **settings).loss(net, replace(batch, progress=progress)).item()

    without = loss(kl_static=0.0, kl_covariate=0.0, kl_concept=0.0)
    assert loss(0.1, warm_up=0.4) == pytest.approx(without + (loss() - without) / 4)
    assert loss(free_bits=9.0) == pytest.approx(loss(kl_covariate=0.0, kl_concept=0.0) + 18)


def test_gradients_reach_back_through_time():
    with seeded(0):
        evidence = torch.randn(4, 2, 3, requires_grad=True)
        inferred = DynamicCode(GaussianCodes(), 3, 2, 4)(evidence)
    for outputs in (inferred.posterior, inferred.prior):
        assert torch.autograd.grad(outputs[-1].sum(), evidence, retain_graph=True)[0][0].abs().sum() > 0


def test_the_dynamic_parts_learn_at_a_tenth_of_the_rate(first_step):
    _, net, _ = first_step("lssae")
    rates = {id(value): group["lr"] for group in net.parameter_groups(1.0) for value in group["params"]}
    slow = {name.split(".")[0] for name, value in net.named_parameters() if rates[id(value)] == 0.1}
    assert slow == {"covariate_encoder", "covariate", "concept"}


def test_a_missing_period_is_a_step_of_the_recurrences(blobs, first_step):
    _, net, batch = first_step("lssae", blobs(periods=[0, 1, 4]))
    lengths = []
    net.covariate.prior_lstm.register_forward_hook(lambda _, given, __: lengths.append(len(given[0])))
    net.terms(batch, 0.05)
    assert (batch.seen.tolist(), lengths) == ([0, 1, 4], [5])


def test_a_long_span_is_cut_into_equal_stages_that_end_with_the_newest_period():
    stages = Stages.spanning(np.array([3, 500, 1002]))
    assert stages.of(np.array([-9, 3, 977, 978, 1002, 1003])).tolist() == [0, 0, 38, 39, 39, 40]


@pytest.mark.parametrize("prior", ["categorical", "gaussian", "uniform", "none"])
def test_only_a_learned_prior_follows_the_class_shares(fitted, prior):
    rng, period = np.random.default_rng(0), np.repeat(np.arange(6), 300)
    data = Domains.from_arrays(
        rng.normal(size=(len(period), 1)), rng.random(len(period)) < period / 5, period
    )
    method = fitted("lssae", data, prior=prior, steps=150, lr=0.01, dynamic_lr_ratio=1.0, smoothness=False)
    shares = unpack(pack(method)).predict_raw(data)[:, 1]
    rise = shares[period == 5].mean() - shares[period == 0].mean()
    assert rise > 0.4 if prior in ("categorical", "gaussian") else abs(rise) < 0.1


def test_it_learns_one_telling_column_among_many(fitted, accuracy):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    x = rng.normal(size=(2000, 6)) @ rng.normal(size=(6, 40))
    x[:, 0] = rng.normal(size=2000) + 5 * y
    past, future = Domains.from_arrays(x, y, np.arange(2000) // 50).split(35)
    assert accuracy(fitted("lssae", past, steps=150), future) > 0.9


@pytest.mark.parametrize("given", [True, False])
def test_validation_chooses_a_window_that_leaves_out_reversed_labels(blobs, accuracy, given):
    data = blobs(periods=range(14), n_classes=2)
    past, future = replace(data, y=data.y ^ (data.period < 8)).split(12)
    method = LSSAE(window="auto", steps=30).fit(past, Context(validation=future if given else None))
    assert method.window_ <= 6 and accuracy(method, future) > 0.9
    assert method.tuned().window == method.window_
    assert len(unpack(pack(method)).evidence()) == 3


def test_a_window_ignores_older_rows(blobs, fitted):
    data = blobs(periods=[0, 1, 2, 4, 5])
    spoiled = replace(data, x=np.where(data.period[:, None] < 2, np.float32(1e3), data.x))
    first, second = (fitted("lssae", each, window=4, steps=3) for each in (data, spoiled))
    assert first.net_.periods.tolist() == [2, 4, 5]
    np.testing.assert_array_equal(first.predict_raw(data), second.predict_raw(data))


def test_a_table_is_reconstructed_in_its_own_units(blobs, fitted):
    data = blobs()
    data = replace(data, x=data.x * 100 + 5000)
    error = fitted("lssae", data, steps=150, kl_static=0.05).reconstruct(data) - data.x
    assert np.mean(error**2) < 0.3 * data.x.var(axis=0).mean()


@pytest.mark.parametrize(("hold", "held"), [("static", slice(20)), ("dynamic", slice(20, None))])
def test_generation_holds_one_code_and_moves_the_other(pictures, fitted, hold, held):
    data = pictures()
    method, codes = fitted("lssae", data, steps=2), []
    method.net_.decoder.register_forward_pre_hook(lambda _, given: codes.append(given[0].clone()))
    like = data.take(slice(2))
    images = method.generate([0, 2, 7], hold=hold, like=like)
    assert images.shape == (2, 3, 1, 12, 12) and 0 <= images.min() < images.max() <= 1
    np.testing.assert_allclose(codes[0][:, :20], method.embed(like))
    same = codes[0] == codes[2]
    assert same[:, held].all() and same.sum() == same[:, held].numel()
    np.testing.assert_array_equal(method.generate([0, 2, 7], hold=hold, like=like), images)
    assert method.reconstruct(replace(like, period=like.period + 9)).shape == (2, 1, 12, 12)
    with pytest.raises(DriftwiseError, match="'static' or 'dynamic'"):
        method.generate([0], hold="both")


def test_the_dynamic_code_carries_the_drift_past_the_last_period(fitted):
    """A spot slides one pixel a period, and its height is the class."""
    period, y = np.repeat(np.arange(6), 40), np.arange(240) % 2
    down, across = np.mgrid[:12, :12]
    distances = (down - 3 - 5 * y[:, None, None]) ** 2 + (across - 2 - period[:, None, None]) ** 2
    data = Domains.from_arrays(Images.of(np.exp(-distances / 12, dtype=np.float32)[:, None]), y, period)
    method = fitted("lssae", data, steps=300, batch_size=4)

    def places(hold):
        ink = method.generate(range(8), hold=hold, like=data.take(slice(2)))[:, :, 0] ** 4
        return (ink * across).sum(axis=(0, 2, 3)) / ink.sum(axis=(0, 2, 3))

    moving, held = places("static"), places("dynamic")
    assert (np.diff(moving) > 0).all() and moving[5] - moving[0] > 2.5 and moving[7] - moving[5] > 0.2
    assert abs(held[5:].mean() - held[0]) < 1


def test_generation_takes_one_mean_path_unless_asked_to_sample(blobs, fitted):
    method, codes = fitted("lssae", blobs(), steps=2), []
    method.net_.decoder.register_forward_pre_hook(lambda _, given: codes.append(given[0][:, 8:].clone()))
    method.generate([2, 3, 9], count=2)
    method.generate([9], count=2, sample=True)
    torch.testing.assert_close(codes[2], codes[1] + 6 * (codes[1] - codes[0]))
    assert torch.equal(*codes[2]) and not torch.equal(*codes[3])


@pytest.mark.parametrize(("shape", "encoder"), [((1, 28, 28), "mnist"), ((3, 84, 84), "resnet18")])
def test_the_paper_preset_trains_on_images(pictures, shape, encoder):
    data = pictures(shape, n_periods=2, rows=2)
    with seeded(0):
        training = LSSAE(preset="paper", batch_size=2, lr=5e-5).prepare(data, Context(device="cpu"))
        batch = training.sampler.draw(0)
        losses = [training.update(training.net, batch, training.optimizer).item() for _ in range(3)]
    assert (training.net.blueprint.kind, training.plan.steps) == (encoder, 10_000)
    assert losses[-1] < losses[0]
    assert all(parameter.grad is not None for parameter in training.net.parameters())
