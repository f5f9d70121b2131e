"""The terms that define MMD-LSAE, SDE-EDG, EvoS, GI, DRAIN and Koodos, and how they step through time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from driftwise.checks import check_method
from driftwise.methods import Context, Domains, make_method
from driftwise.methods.papers import evos, gi, mmd_lsae, sde_edg
from driftwise.nn.device import seeded


def loss_with(method, net, batch, **settings):
    with seeded(0):
        return method.set_params(**settings).loss(net, batch)


def batches(name, data, **settings):
    method = make_method(name, **({"width": 8} | settings))
    with seeded(0):
        training = method.prepare(data, Context(device="cpu"))
    return method, training.net, [training.sampler.draw(step) for step in range(training.plan.steps)]


def turning(periods, degrees=20, rows=150):
    period = np.repeat(periods, rows)
    x = np.random.default_rng(0).normal(size=(len(period), 2))
    along = ((x @ [1, 1j]) * np.exp(-1j * np.radians(degrees * period))).real
    return Domains.from_arrays(x, along > 0, period)


def test_stages_are_visited_in_order_for_as_long_as_their_weight_deserves(blobs):
    *_, visits = batches("drain", blobs(periods=[0, 1, 4, 5], rows=[100, 300, 100, 1]), steps=50)
    stages = [visit.stage for visit in visits]
    assert stages == sorted(stages)
    assert np.bincount(stages) == pytest.approx([10, 30, 0, 0, 10, 1], abs=1) and stages[-1] == 5
    assert {visit.stage: visit.previous for visit in visits} == {0: -1, 1: 0, 4: 1, 5: 4}


def test_mmd_lsae_pools_the_periods_under_its_kernel():
    with seeded(0):
        codes, prior = torch.randn(2, 3, 4, 2)

    def mean_kernel(first, second):
        kernel = sum((-gamma * torch.cdist(first, second) ** 2).exp() for gamma in (1, 2))
        return kernel[~torch.eye(12, dtype=bool)].mean() if first is second else kernel.mean()

    ours, theirs = codes.flatten(0, 1), prior.flatten(0, 1)
    expected = mean_kernel(ours, ours) + mean_kernel(theirs, theirs) - 2 * mean_kernel(ours, theirs)
    assert_close(mmd_lsae.pooled_discrepancy(codes, prior, (1, 2)), expected)


def test_mmd_lsae_ties_each_code_to_its_prior_by_the_discrepancy_alone(first_step):
    none = {"mmd_static": 0.0, "mmd_covariate": 0.0, "mmd_concept": 0.0}
    method, net, batch = first_step("mmd-lsae")
    parts = [net.static_head, net.covariate.prior_head, net.concept.prior_head]

    def slopes(**weights):
        return torch.autograd.grad(loss_with(method, net, batch, **none | weights), [p.weight for p in parts])

    plain = slopes()
    assert not plain[1].any() and not plain[2].any()
    for at, weight in enumerate(none):
        assert [not torch.equal(*pair) for pair in zip(slopes(**{weight: 5.0}), plain, strict=True)] == [
            part == at for part in range(3)
        ]


def test_sde_edg_solves_its_equation(first_step):
    _, net, _ = first_step("sde-edg", width=500)
    with torch.no_grad(), seeded(0):
        net.of_state.outer.zero_(), net.of_state.outer_bias.zero_(), net.of_time.outer.zero_()
        net.of_time.outer_bias[:3], net.of_time.outer_bias[3:] = 2.0, 0.5
        ends = net.simulate(1.0)[-1]
    assert (ends.mean(), ends.var()) == pytest.approx((2, 0.5**2 + 0.05**2), abs=0.015)


def test_sde_edg_pulls_each_path_to_the_nearest_row_of_its_class(first_step):
    method, net, batch = first_step("sde-edg", batch_size=3)
    with seeded(0):
        paths = sde_edg.at_times(net.simulate(0.5), torch.arange(1, 5) / 8)
    distances = [
        [
            (path - features[y == label]).square().mean(dim=1).min()
            for label in y.unique()
            for path in at_stage[label]
        ]
        for at_stage, features, y in zip(paths, net.encoder(batch.x), batch.y, strict=True)
    ]
    expected = torch.stack([torch.stack(each).mean() for each in distances]).mean()
    found = loss_with(method, net, batch, alignment=10.0) - loss_with(method, net, batch, alignment=0.0)
    assert_close(found, 10 * expected, rtol=1e-4, atol=1e-5)


def test_sde_edg_classifies_blends_by_the_prototypes_of_their_time(first_step, monkeypatch):
    method, net, batch = first_step("sde-edg")
    assert loss_with(method, net, batch) > loss_with(method, net, batch, interpolation=0.0) + 0.1
    monkeypatch.setattr(sde_edg._FRACTIONS, "sample", lambda shape: torch.full(shape, 0.5))
    prototypes = torch.tensor([[[0.0], [0]], [[1], [-1]], [[9], [9]]])
    features, y = torch.tensor([[[1.0], [0]], [[3], [7]]]), torch.tensor([[0, 1], [0, 0]])
    found = sde_edg.interpolated_risks(prototypes, features, y, torch.tensor([0, 0.1]))
    assert_close(found, F.softplus(torch.tensor([-4.0])))  # only 1 has a classmate; it moves to 2


def test_evos_forecasts_where_the_features_will_be():
    period = np.repeat([0, 1, 2, 3, 5, 6, 7, 8, 10], 100)
    y = np.arange(len(period)) % 2
    x = np.random.default_rng(0).normal(0, 0.3, (len(y), 1)) + (2 * y + period)[:, None]
    past, future = Domains.from_arrays(x, y, period).split(8)
    ratios = []
    for seed in range(3):  # one run in a few settles on features that it cannot forecast
        method = make_method("evos").set_params(
            steps=300, encoder="linear", width=8, adversary=0.0, scaling="none"
        )
        method.fit(past, Context(seed=seed))
        forecast, stale = (method.embed(replace(future, period=future.period - back)) for back in (0, 2))
        ratios.append(abs(forecast.mean(axis=0)).mean() / abs(stale.mean(axis=0)).mean())
    assert np.median(ratios) < 0.5
    assert np.median(method.embed(past.split(7)[1]).std(axis=0)) == pytest.approx(1, abs=0.3)


def test_evos_follows_narrow_features_and_still_knows_its_earlier_periods(blobs, fitted):
    attention = evos.WindowAttention(1, 2, 1)
    attention.combine.bias.data.fill_(8)
    vectors = torch.tensor([[5.0, np.log(0.01)]]).float().repeat(2, 1)
    assert_close(attention(vectors)[0] - vectors[0], torch.tensor([0.01, 1]))
    data = blobs()
    method = fitted("evos", data, steps=60)
    oldest = method.embed(data.take(data.period == 0))
    assert abs(oldest.mean(axis=0)).max() < 0.01 and oldest.std(axis=0) == pytest.approx(1, abs=0.01)


def test_evos_turns_its_features_against_the_adversary_as_training_goes_on(blobs):
    method, net, visits = batches("evos", blobs(), steps=8, adversary=1.0)
    assert loss_with(method, net, visits[-1]) > loss_with(method, net, visits[-1], adversary=0.0) + 0.1
    features = torch.ones(4, 8, requires_grad=True)
    [plain] = torch.autograd.grad(F.softplus(net.discriminator(features)).mean() / 2, features)
    for progress, strength in [(0, 0), (1, 1)]:
        loss = evos.discrimination(net.discriminator, features, net.vectors, progress)
        assert_close(torch.autograd.grad(loss, features)[0], strength * plain)


def test_gi_fine_tunes_on_a_first_order_step_from_the_worst_time(blobs, monkeypatch):
    monkeypatch.setattr(gi, "_HALF_INTERVAL", 1e-5)  # so that no kink lies within it
    method, net, drawn = batches("gi", blobs(), steps=16, plain_weight=0.5, ascent_rate=0.001, ascent_steps=1)
    assert [batch.stage for batch in drawn[12:]] == [2, 2, 3, 3] and not hasattr(drawn[11], "stage")
    batch, now = replace(drawn[-1], x=drawn[-1].x.double()), torch.tensor([0.75]).double()
    net.double().time_embedding.weight.data *= 5
    net.head.weight.data *= 10

    def risk_from(shift):
        value, slope = torch.autograd.functional.jvp(lambda t: net(batch.x, t), now - shift, now / now)
        return F.cross_entropy(value + shift * slope, batch.y)

    net.shift.fill_(0.05)
    found = loss_with(method, net, batch)
    assert_close(found, risk_from(net.shift) + 0.5 * risk_from(0), rtol=0, atol=1e-5)
    assert abs(risk_from(net.shift) - risk_from(0)) > 0.05
    lower, upper = (
        F.cross_entropy(net.extrapolate(batch.x, now, 0.05 + by), batch.y) for by in (-1e-7, 1e-7)
    )
    assert_close(net.shift, 0.05 + 0.001 * (upper - lower) / 2e-7)


def test_drain_adds_earlier_predictors_to_what_its_lstm_writes(blobs):
    _, net, _ = batches("drain", blobs(), steps=1, skip=0.5, skip_window=2)
    net.weights.copy_(torch.arange(5.0)[:, None])
    net.decoder[-1].bias.data.fill_(1)
    assert [weights[0] for weights in net.weights_at([3, 4, 5])] == [4, 1 + 3.5 / 2, 1 + 3.375 / 2]


def test_drain_keeps_its_last_predictor_when_time_runs_out(blobs):
    method = make_method("drain", lr=0.1).fit(blobs(), Context(deadline=0))
    assert method.step_ == 1 and (method.net_.weights[2:] == method.net_.weights[1]).all()


@pytest.mark.parametrize("weight", ["reconstruction", "consistency", "dynamics"])
def test_koodos_holds_its_predictors_to_a_linear_system(blobs, first_step, weight):
    method, net, batch = first_step("koodos", blobs(periods=[0, 1, 4]), **{weight: 0.0})
    with seeded(1):
        net.operator.data.normal_(0, 0.02), net.weights.data.normal_()
    codes = net.encoder(net.weights)
    carried = torch.stack([torch.linalg.matrix_exp(net.operator * time) @ codes[0] for time in (0, 5, 20)])
    expected = {
        "reconstruction": F.mse_loss(net.decoder(codes), net.weights),
        "consistency": F.mse_loss(net.decoder(carried), net.weights),
        "dynamics": F.mse_loss(carried, codes),
    }
    without = loss_with(method, net, batch)
    found = loss_with(method, net, batch, **{weight: 1000.0}) - without
    assert_close(found, net.n_weights * expected[weight], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", ["sde-edg", "drain", "koodos"])
def test_it_goes_on_turning_a_boundary_after_a_gap(fitted, accuracy, name):
    method = fitted(
        name, turning([0, 1, 2, 4, 5, 6]), steps=300 if name == "koodos" else 200, width=16, depth=2, lr=0.01
    )
    future = turning([8])
    assert accuracy(method, future) > accuracy(method, replace(future, period=future.period - 2)) + 0.08


def test_koodos_lets_a_predictor_of_a_few_weights_turn(fitted, accuracy):
    method = fitted("koodos", turning(range(16), rows=60), steps=250, encoder="linear")
    assert accuracy(method, turning([16])) > 0.8


@pytest.mark.parametrize(
    "name", ["gi", *(pytest.param(one, marks=pytest.mark.thorough) for one in ("drain", "koodos"))]
)
def test_it_passes_the_checks_for_numbers(name):
    check_method(make_method(name, steps=300 if name == "drain" else 100), task="regression")


def test_sync_terms_worked_out_on_paper():
    from torch.distributions import Normal

    from driftwise.methods.papers.sync import Mask, contrast, dependence

    codes, y = 0.07**0.5 * torch.tensor([[[1.0, 0], [1, 0], [0, 1]]]), torch.tensor([[0, 0, 1]])
    assert contrast(codes, y, codes, y).item() == pytest.approx(2 / 3 * np.log(1 + np.exp(-1)), abs=1e-4)
    apart = Normal(100 * torch.arange(4.0).view(1, 4, 1), torch.ones(1, 4, 1))
    alike = Normal(torch.zeros(1, 4, 1), torch.ones(1, 4, 1))
    assert dependence(apart, apart).item() == pytest.approx(np.log(4), abs=1e-4)
    assert dependence(apart, alike).item() == pytest.approx(0, abs=1e-4)
    masks = Mask(10)(torch.ones(50, 10))
    assert masks.max() <= 1 and 4 < masks.sum(dim=1).mean() < 7


def test_sync_classifies_by_both_codes_and_its_contrast_trains_the_masks_alone(first_step):
    _, net, batch = first_step("sync")

    def trained_by(term):
        net.zero_grad()
        net.terms(batch)[term].backward()
        return {name.split(".")[0] for name, one in net.named_parameters() if one.grad is not None}

    assert trained_by("contrast") == {"static_mask", "dynamic_mask"}
    assert {"static_encoder", "covariate", "concept", "dynamic_mask"} < trained_by("classification")
