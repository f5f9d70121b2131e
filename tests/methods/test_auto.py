import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import torch

from driftwise import DriftwiseError
from driftwise.data.domains import Domains
from driftwise.methods import Auto, Context, Linear, Transport, registry
from driftwise.methods.auto import threads
from driftwise.methods.auto.candidates import FOR_TABLES
from driftwise.methods.transport.particles import carried_by_a_field
from driftwise.tasks import Classification, Regression
from driftwise.validation import out_of_time
from driftwise.validation.out_of_time import OutOfTime


def test_it_leans_on_transport_under_steady_drift_and_shows_why(drifting, accuracy):
    past, future = drifting("turn", rows_per_period=80, n_features=4, seed=1)
    method = Auto().fit(past, Context(horizon=3))
    evidence = {row["candidate"]: row for row in method.evidence()}
    assert accuracy(method, future) > 0.9
    assert evidence["transport"]["weight"] > 0.7
    assert evidence["transport"]["newest_log_loss"] == min(
        row["newest_log_loss"] for row in evidence.values()
    )
    assert sum(row["weight"] for row in evidence.values()) == pytest.approx(1)
    assert "° a period" in method.findings()[1]


def test_a_fold_of_one_class_vouches_for_no_drift(drifting, monkeypatch):
    past, _ = drifting("shift", n_periods=8, rows_per_period=80, n_features=2)
    monkeypatch.setattr(Transport, "screen", lambda *_: pytest.fail("A map was chosen on one class."))
    method = Auto().fit(past.take((past.period < past.period.max() - 1) | (past.y == 0)), Context())
    assert sum(row["weight"] for row in method.evidence()) == pytest.approx(1)


def test_its_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3600, 3))
    truth = 1 / (1 + np.exp(-2 * x[:, 0] + x[:, 1]))
    past, future = Domains.from_arrays(x, rng.random(3600) < truth, np.arange(3600) // 300).split(9)
    proba = Auto().fit(past, Context(horizon=2)).predict_raw(future)
    assert np.abs(proba[:, 1] - truth[len(past) :]).mean() < 0.04


def test_candidates_are_judged_on_later_periods_and_then_refitted_on_all(drifting, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    seen = []

    @registry.register
    @dataclass(kw_only=True)
    class Spy(Linear):
        def fit(self, data, context):
            later = context.validation
            seen.append((data.period.max(), later and later.periods.tolist()))
            return super().fit(data, context)

    Auto(candidates="spy").fit(drifting("none", n_periods=15)[0], Context(horizon=2))
    assert seen == [(9, [10, 11]), (11, None)]


def test_a_spent_budget_still_gives_a_model_from_one_candidate(drifting, accuracy):
    past, future = drifting("none", rows_per_period=100)
    method = Auto().fit(past, Context(deadline=time.monotonic()))
    assert len(method.evidence()) == 1 and accuracy(method, future) > 0.75


def test_one_period_is_enough(drifting, accuracy):
    past, future = drifting("none", n_periods=4)
    method = Auto().fit(past, Context())
    assert "too short" in method.findings()[-1] and accuracy(method, future) > 0.75


def test_fitting_side_by_side_changes_nothing(drifting, monkeypatch, request):
    past, future = drifting("none", n_periods=9, rows_per_period=60)
    method = Auto(candidates="trees,network,linear")
    in_turn = method.fit(past, Context()).predict_raw(future)
    monkeypatch.setattr(threads, "_ROWS_WORTH_THREADS", 0)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    np.testing.assert_array_equal(method.fit(past, Context()).predict_raw(future), in_turn)


@pytest.mark.parametrize(("candidates", "message"), [("tres", "trees"), ([], "must name methods")])
def test_bad_candidates_are_named(candidates, message, drifting):
    with pytest.raises(DriftwiseError, match=message):
        Auto(candidates=candidates).fit(drifting("none")[0], Context())


def fold(seed):
    """Labels over four periods, and the probabilities that they were drawn with."""
    rng = np.random.default_rng(seed)
    truth = rng.beta(0.3, 0.3, 4000)
    data = Domains.from_arrays(np.zeros((4000, 1)), rng.random(4000) < truth, np.arange(4000) // 1000)
    return data, np.column_stack([1 - truth, truth])


def predicted(data, *candidates, origin=0):
    return OutOfTime.of(Classification(2), np.array(candidates), data, origin)


def test_a_candidate_far_ahead_takes_all_and_equals_share():
    data, truth = fold(0)
    assert predicted(data, truth, np.full_like(truth, 0.5)).weights().tolist() == [1, 0]
    assert predicted(data, truth, truth).weights().tolist() == [0.5, 0.5]


def test_a_folds_luck_with_the_level_counts_less_than_its_other_errors():
    rng = np.random.default_rng(0)
    data = fold(0)[0].with_numbers(rng.normal(size=4000))
    noise = rng.normal(size=(2, 4000))
    biased, noisy = data.y + noise[0] + 0.3, data.y + 1.09**0.5 * noise[1]
    tested = OutOfTime.of(Regression(), np.array([biased, noisy])[..., None], data, 0)
    assert tested.losses()[0] == pytest.approx(tested.losses()[1], rel=0.03)
    assert tested.weights()[0] > 0.65


def test_a_long_budget_buys_more_candidates_and_an_older_fold(drifting):
    past, _ = drifting("none", n_periods=15, rows_per_period=30, n_features=2)
    usual, longer = (
        Auto().fit(past, Context(horizon=2, deadline=end)) for end in (np.inf, time.monotonic() + 1e6)
    )
    tried = [[row["candidate"] for row in method.evidence()] for method in (usual, longer)]
    assert tried[0] == [one.label for one in FOR_TABLES[0]]
    assert tried[1] == [one.label for tier in FOR_TABLES for one in tier]
    assert [len(set(method.out_of_time().origin)) for method in (usual, longer)] == [1, 2]


def test_still_classes_are_spared_the_search_for_a_field(drifting, monkeypatch):
    monkeypatch.setattr(
        "driftwise.drift.maps.velocity.VelocityField.fit", lambda *_: pytest.fail("It searched.")
    )
    assert not carried_by_a_field(drifting("none", n_features=3)[0], Context())


def test_the_ensemble_keeps_a_bounded_sample_of_what_its_members_predicted(drifting, monkeypatch):
    monkeypatch.setattr(out_of_time, "_MOST_ROWS_KEPT", 300)
    past, _ = drifting("none", n_periods=15)
    method = Auto(candidates="linear,trees").fit(past, Context(horizon=2))
    restored = Auto()
    restored.set_state(method.get_state())
    assert restored.ensemble_.out_of_time is None  # it holds labels, which no file may
    kept, members = method.ensemble_.out_of_time, method.ensemble_.members
    assert kept.predictions.shape == (len(members), 300, 2)
    assert sorted(set(zip(kept.origin, kept.period, strict=True))) == [(9, 10), (9, 11)]
    assert (kept.predictions.argmax(axis=2) == kept.y).mean() > 0.9


def test_a_short_budget_spares_many_classes_the_candidates_that_cannot_stop():
    y = np.arange(1200) % 60
    past = Domains.from_arrays(
        np.random.default_rng(0).normal(y[:, None], 1, (1200, 2)), y, np.arange(1200) // 120
    )
    tried = [row["candidate"] for row in Auto().fit(past, Context(deadline=0.0)).evidence()]
    assert tried == ["noise-augmented network"]


@pytest.mark.parametrize("age", [1, 3])
def test_class_shares_that_jumped_within_the_horizon_are_followed(age):
    rng, period = np.random.default_rng(0), np.arange(3240) // 120
    x = rng.normal(size=(3240, 2))
    y = rng.random(3240) < 1 / (1 + np.exp(3 * (period < 24 - age) - x[:, 0]))
    past, future = Domains.from_arrays(x, y, period).split(23)
    assert Auto().fit(past, Context(horizon=3)).predict_raw(future)[:, 1].mean() > 0.38


def test_a_wild_cell_in_an_idle_column_changes_a_number_little():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 2))
    data = Domains.from_arrays(x, np.zeros(900), np.arange(900) // 75).with_numbers(
        3 * x[:, 0] + rng.normal(size=900)
    )
    wild = replace(data.take([-1, -1]), x=np.array([[1, 0], [1, 1e6]], np.float32))
    usual, far = Auto().fit(data, Context()).predict_raw(wild)[:, 0]
    assert far == pytest.approx(usual, abs=1)
