"""Each baseline's loss or update against the formula of its paper, worked out the slow way."""

import copy
from dataclasses import replace
from itertools import combinations, permutations

import pytest
import torch
import torch.nn.functional as F
from torch.distributions import Normal
from torch.testing import assert_close

from driftwise.methods.papers.feature_matching import moment_mismatch
from driftwise.nn.device import seeded


def risks_of(net, batch):
    return torch.stack([F.cross_entropy(net(x), y) for x, y in zip(batch.x, batch.y, strict=True)])


def gradients_of(loss, net):
    return torch.autograd.grad(loss, list(net.parameters()), retain_graph=True)


def assert_same_loss(found, expected, net):
    """In value and in every gradient."""
    assert_close(found, expected, rtol=1e-4, atol=1e-5)
    assert_close(gradients_of(found, net), gradients_of(expected, net), rtol=1e-3, atol=2e-5)


def sharpen(net):
    """Untrained features are tiny, which would leave the penalties below the tolerance."""
    with torch.no_grad():
        for parameter in net.parameters():
            parameter *= 2


def test_erm_is_the_mean_risk(first_step):
    method, net, batch = first_step("erm")
    assert_same_loss(method.loss(net, batch), risks_of(net, batch).mean(), net)


def test_sd_adds_the_mean_squared_logit(first_step):
    method, net, batch = first_step("sd")
    expected = risks_of(net, batch).mean() + 0.1 * (net(batch.x) ** 2).mean()
    assert_same_loss(method.loss(net, batch), expected, net)


def test_vrex_adds_the_variance_of_the_risks(first_step):
    method, net, batch = first_step("vrex", warm_up=0)
    risks = risks_of(net, batch)
    assert_same_loss(method.loss(net, batch), risks.mean() + 10 * ((risks - risks.mean()) ** 2).mean(), net)


def test_irm_adds_the_squared_gradient_by_a_factor_on_the_logits(first_step):
    method, net, batch = first_step("irm", warm_up=0)
    squares = []
    for logits, y in zip(net(batch.x), batch.y, strict=True):
        factors = torch.ones(len(y), 1, requires_grad=True)
        total = F.cross_entropy(logits * factors, y, reduction="sum")
        [slopes] = torch.autograd.grad(total, factors, create_graph=True)
        squares += [a * b for a, b in permutations(slopes, 2)]
    expected = risks_of(net, batch).mean() + 100 * torch.stack(squares).mean()
    assert_same_loss(method.loss(net, batch), expected, net)


@pytest.mark.parametrize(("name", "penalty"), [("irm", 100), ("vrex", 10)])
@pytest.mark.parametrize(("steps", "first"), [(5000, 500), (200, 20)])
def test_the_warm_up_scales_with_the_steps_and_ends_with_a_new_adam(first_step, name, penalty, steps, first):
    method, net, batch = first_step(name)
    optimizer = torch.optim.Adam(net.parameters())
    seen = []
    for step in (first - 2, first - 1, first):
        now = replace(batch, step=step, steps=steps)
        method.update(net, now, optimizer)
        seen.append((method.penalty_at(now), int(optimizer.state[net.head.weight]["step"])))
    assert seen == [(1, 1), (1, 2), (penalty, 1)]


def test_mixup_blends_inputs_and_labels_of_two_periods(first_step):
    method, net, batch = first_step("mixup", alpha=2.0)
    with seeded(1):
        partners, shares = method.draw_blends(4)
    assert sorted(partners.tolist()) == [0, 1, 2, 3] and (partners != torch.arange(4)).all()
    expected = 0
    for own, (other, share) in enumerate(zip(partners, shares, strict=True)):
        labels = share * F.one_hot(batch.y[own], 3) + (1 - share) * F.one_hot(batch.y[other], 3)
        expected += F.cross_entropy(net(share * batch.x[own] + (1 - share) * batch.x[other]), labels) / 4
    with seeded(1):
        assert_same_loss(method.loss(net, batch), expected, net)
        assert method.draw_blends(20_000)[1].var() == pytest.approx(1 / 20, rel=0.05)  # of Beta(2, 2)


def test_mmd_adds_the_mean_discrepancy_of_all_pairs(first_step):
    method, net, batch = first_step("mmd", penalty=3.0)
    sharpen(net)

    def kernel(a, b):
        return sum(torch.exp(-(10.0**power) * ((a[:, None] - b) ** 2).sum(dim=2)) for power in range(-3, 4))

    others = ~torch.eye(6, dtype=torch.bool)
    pairs = [
        kernel(a, a)[others].mean() + kernel(b, b)[others].mean() - 2 * kernel(a, b).mean()
        for a, b in combinations(net.double().encoder(batch.x.double()), 2)
    ]
    batch = replace(batch, x=batch.x.double())
    assert_same_loss(method.loss(net, batch), risks_of(net, batch).mean() + 3 * sum(pairs) / 6, net)


def test_coral_penalty_by_hand():
    # Means 1 and 4, and variances 2 and 8: (4 - 1)² + (8 - 2)².
    assert moment_mismatch(torch.tensor([[[0.0], [2.0]], [[2.0], [6.0]]])) == pytest.approx(45)


def test_coral_adds_the_mean_mismatch_of_all_pairs(first_step):
    method, net, batch = first_step("coral", penalty=3.0)
    sharpen(net)
    pairs = [
        ((a.mean(dim=0) - b.mean(dim=0)) ** 2).mean() + ((a.T.cov() - b.T.cov()) ** 2).mean()
        for a, b in combinations(net.encoder(batch.x), 2)
    ]
    assert_same_loss(method.loss(net, batch), risks_of(net, batch).mean() + 3 * sum(pairs) / 6, net)


def test_groupdro_weighs_periods_by_their_accumulated_risk(first_step):
    method, net, batch = first_step("groupdro", eta=2.0)
    risks, weights = risks_of(net, batch), torch.ones(4)
    for _ in range(2):
        weights = weights * torch.exp(2 * risks.detach())
        weights = weights / weights.sum()
        assert_same_loss(method.loss(net, batch), weights @ risks, net)


def test_rsc_mutes_the_strongest_third_of_features_in_the_third_of_rows_that_lose_most(first_step):
    method, net, batch = first_step("rsc", width=9)
    features, y, rows = net.encoder(batch.x).flatten(0, 1), batch.y.flatten(), torch.arange(24)
    [slopes] = torch.autograd.grad(net.head(features)[rows, y].sum(), features, retain_graph=True)
    muted = features * (slopes < slopes.sort(dim=1).values[:, [6]])
    lost = (net.head(features).softmax(dim=1) - net.head(muted).softmax(dim=1))[rows, y]
    challenged = lost >= lost.sort().values[16]
    expected = F.cross_entropy(net.head(torch.where(challenged[:, None], muted, features)), y)
    assert_same_loss(method.loss(net, batch), expected, net)


def test_mtl_reads_a_moving_average_of_each_periods_mean_features(first_step):
    method, net, batch = first_step("mtl", moving_average=0.5)
    batches = [replace(batch, x=batch.x + shift) for shift in (0, 1, 3)]
    first, second, third = (net.encoder(each.x).mean(dim=1) for each in batches)
    *_, loss = (method.loss(net, each) for each in batches)
    average = (first + second).detach() / 4 + third / 2
    logits = net(batches[2].x) + net.period_head(average)[:, None]
    assert_same_loss(loss, F.cross_entropy(logits.flatten(0, 1), batch.y.flatten()), net)
    offsets = net.predict(batch.x[0, :1].expand(3, -1), torch.tensor([0, 3, 50]))
    assert torch.equal(offsets[1], offsets[2]) and not torch.allclose(offsets[0], offsets[1])


def test_mldg_adds_the_gradient_of_other_periods_after_a_step(first_step):
    method, net, batch = first_step("mldg", beta=2.0)
    with seeded(1):
        train, test = method.split_periods(4)
    assert sorted([*train.tolist(), *test.tolist()]) == [0, 1, 2, 3]
    inner = copy.deepcopy(net)
    risks_of(inner, batch)[train].mean().backward()
    torch.optim.Adam(inner.parameters(), lr=0.1, eps=1e-20).step()
    after = gradients_of(risks_of(inner, batch)[test].mean(), inner)
    expected = [
        parameter.grad + 2 * later for parameter, later in zip(inner.parameters(), after, strict=True)
    ]
    with seeded(1):
        method.update(net, batch, torch.optim.SGD(net.parameters(), lr=0.1))
    assert_close([parameter.grad for parameter in net.parameters()], expected)


def test_fish_goes_half_of_the_way_that_steps_through_the_periods_lead(first_step):
    method, net, batch = first_step("fish")
    inner = copy.deepcopy(net)
    optimizer = torch.optim.SGD(inner.parameters(), lr=0.5)
    with seeded(1):
        for period in torch.randperm(4):
            optimizer.zero_grad()
            risks_of(inner, batch)[period].backward()
            optimizer.step()
    expected = [(start + end) / 2 for start, end in zip(net.parameters(), inner.parameters(), strict=True)]
    with seeded(1):
        method.update(net, batch, torch.optim.SGD(net.parameters(), lr=0.5))
    assert_close(list(net.parameters()), expected)


@pytest.mark.parametrize("tau", [0.5, 1.0])
def test_andmask_keeps_only_components_whose_signs_agree(first_step, tau):
    method, net, batch = first_step("andmask", tau=tau, least_kept=0.0)
    expected = []
    for each in zip(*(gradients_of(risk, net) for risk in risks_of(net, batch)), strict=True):
        stacked = torch.stack(each)
        mask = (stacked.sign().mean(dim=0).abs() >= tau).float()
        expected.append(stacked.mean(dim=0) * mask / (mask.mean() + 1e-10))
    method.update(net, batch, torch.optim.SGD(net.parameters(), lr=0.1))
    assert_close([parameter.grad for parameter in net.parameters()], expected)


def test_sagnet_restyles_for_content_and_confuses_the_style_head(first_step):
    method, net, batch = first_step("sagnet", adversary=0.7)
    features, y = net.encoder(batch.x).flatten(0, 1), batch.y.flatten()
    with seeded(1):
        other, share = method.draw_swaps(len(y))
    mean, spread = features.mean(1, keepdim=True), (features.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    content = F.layer_norm(features, [8])
    restyled = (
        content * ((1 - share) * spread + share * spread[other]) + (1 - share) * mean + share * mean[other]
    )
    refilled = content[other].detach() * spread + mean
    adversary = copy.deepcopy(net.style_head)
    expected = (
        F.cross_entropy(net.head(restyled), y)
        + F.cross_entropy(net.style_head(refilled.detach()), y)
        + 0.7 * F.cross_entropy(adversary(refilled), torch.full((24, 3), 1 / 3))
    )
    with seeded(1):
        assert_same_loss(method.loss(net, batch), expected, net)


@pytest.mark.parametrize("settings", [{}, {"class_penalty": 1.0, "period_penalty": 2.0}])
def test_diva_is_an_elbo_with_conditional_priors_and_two_auxiliary_risks(first_step, settings):
    method, net, batch = first_step("diva", warm_up=0, beta=3.0, **settings)
    x, y, period = batch.x.flatten(0, 1), batch.y.flatten(), torch.arange(4).repeat_interleave(6)

    def halves(values):
        return values[:, :8], F.softplus(values[:, 8:]) + 1e-4

    with seeded(1), torch.no_grad():
        net.class_priors.normal_(), net.period_priors.normal_()
    posteriors = [halves(encoder(x)) for encoder in (net.class_encoder, net.period_encoder, net.rest_encoder)]
    priors = [halves(net.class_priors[y]), halves(net.period_priors[period]), (0, 1)]
    with seeded(2):
        codes = [Normal(*posterior).rsample() for posterior in posteriors]
    divergence = sum(
        (torch.log(s2 / s1) + (s1**2 + (m1 - m2) ** 2) / (2 * s2**2) - 0.5).sum() / 24
        for (m1, s1), (m2, s2) in zip(posteriors, priors, strict=True)
    )
    expected = (
        ((net.decoder(torch.cat(codes, dim=1)) - x) ** 2).sum() / 24
        + 3 * divergence
        + settings.get("class_penalty", 3500) * F.cross_entropy(net.class_head(codes[0]), y)
        + settings.get("period_penalty", 2000) * F.cross_entropy(net.period_head(codes[1]), period)
    )
    with seeded(2):
        assert_close(method.loss(net, batch), expected)


def test_dirl_penalizes_the_change_in_features_under_its_map(first_step):
    method, net, batch = first_step("dirl", batch_size=8, penalty=50.0)
    batch = replace(batch, step=1, steps=2)
    with seeded(1):
        mapped = net.map(batch.x[:, :2], torch.arange(4), torch.randperm(4))
    change = ((net.encoder(mapped) - net.encoder(batch.x[:, :2])) ** 2).mean()
    with seeded(1):
        penalized = method.loss(net, batch)
    with seeded(1):
        plain = method.set_params(penalty=0.0).loss(net, batch)
    assert (penalized - plain).item() == pytest.approx(50 * change.item(), rel=0.02)
    assert_close(gradients_of(penalized, net.map), gradients_of(plain, net.map))


def test_dirl_learns_to_carry_rows_between_periods(blobs, fitted):
    data = blobs(periods=range(2), rows=300, n_classes=2, n_columns=3)
    data.x[:, 2] = data.x[:, 2] / 4 + 2 * data.period - 1
    net = fitted("dirl", data, steps=500, scaling="none").net_
    earlier = torch.from_numpy(data.x[data.period == 0]).double()[None]
    assert net.map(earlier, torch.tensor([0]), torch.tensor([1]))[..., 2].mean() > 0.3


def test_protonet_has_one_encoder_and_takes_both_halves_of_an_episode_from_one_period(blobs, first_step):
    data = blobs()
    data.x[:, 3] = data.period
    _, net, batch = first_step("protonet", data, scaling="none", batch_size=60)
    assert net.support_encoder is None
    assert torch.equal(batch.support[..., 3], batch.query[..., 3])


@pytest.mark.parametrize("name", ["protonet", "dpnets"])
def test_an_episode_is_scored_by_squared_distance_to_class_means(first_step, name):
    method, net, batch = first_step(name, shots=2, encoder="linear")
    risks = []
    for support, query in zip(batch.support, batch.query, strict=True):
        prototypes = (net.support_encoder or net.encoder)(support).mean(dim=1)
        for label, rows in enumerate(query):
            for features in net.encoder(rows):
                distances = ((features - prototypes) ** 2).sum(dim=1)
                risks.append(distances[label] + torch.exp(-distances).sum().log())
    assert_same_loss(method.loss(net, batch), sum(risks) / len(risks), net)


@pytest.mark.parametrize(
    ("name", "joined"),
    [
        ("erm-scalar", [[5, 7, 0], [5, 7, 0.25], [5, 7, 1.5]]),
        ("erm-onehot", [[5, 7, 1, 0, 0], [5, 7, 0, 1, 0], [5, 7, 0, 0, 1]]),
        ("erm-outer", [[5, 7, 0, 0, 0, 0], [0, 0, 5, 7, 0, 0], [0, 0, 0, 0, 5, 7]]),
    ],
)
def test_the_index_counts_calendar_time_and_a_future_period_gets_the_newest_slot(
    blobs, first_step, name, joined
):
    _, net, _ = first_step(name, blobs(periods=[0, 1, 4], n_classes=2, n_columns=2))
    assert net.join(torch.tensor([[5.0, 7.0]] * 3), torch.tensor([0, 1, 6])).tolist() == joined


@pytest.mark.parametrize("name", ["erm-scalar", "erm-onehot", "erm-outer"])
def test_the_index_tells_periods_with_opposite_labels_apart(blobs, fitted, accuracy, name):
    data = blobs(periods=range(2), n_classes=2)
    data = replace(data, y=data.y ^ data.period)
    assert accuracy(fitted(name, data, steps=100), data) > 0.95
