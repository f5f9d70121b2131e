"""Every method passes the public checks, and each check catches a method that breaks its rule."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from driftwise import checks
from driftwise.checks import CheckFailure, Checkup, check_method
from driftwise.methods import Linear, NeuralMethod, make_method, registry

SHORT_TRAINING = {"irm": 500}
# One of each family. The others share its loop or its trees.
ALWAYS = {
    "auto",
    "transport",
    "lssae",
    "dpnets",
    "gi",
    "seasonal",
    "trees",
    "network",
    "tabm",
    "linear",
    "erm",
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.thorough] * (name not in ALWAYS)) for name in registry.BUILT_IN],
)
def test_every_method_passes(name):
    method = make_method(name)
    if isinstance(method, NeuralMethod):
        method.set_params(steps=SHORT_TRAINING.get(name, 100), batch_size=12)
    check_method(method)


@dataclass(kw_only=True)
class Sound(Linear):
    l2: float = 1.0


class Guesses(Sound):
    def predict_raw(self, rows):
        return np.full((len(rows), 3), 1 / 3)


class AdaptsToTheFuture(Sound):
    def predict_raw(self, rows):
        self.coefficients_[-1, 0] += 1e-3 * rows.x[:, 0].mean()
        return super().predict_raw(rows)


class CentresEachBatch(Sound):
    def predict_raw(self, rows):
        x = rows.x.copy()
        x[:, 0] -= x[:, 0].mean()
        return super().predict_raw(replace(rows, x=x))


class CountsOnlyPeriodsWithRows(Sound):
    def fit(self, data, context):
        self.last_, self.count_ = data.period.max(), len(data.periods)
        return super().fit(self.with_rank(data, np.searchsorted(data.periods, data.period)), context)

    def predict_raw(self, rows):
        return super().predict_raw(self.with_rank(rows, rows.period - self.last_ + self.count_ - 1))

    def with_rank(self, rows, rank):
        return rows.with_columns(rank[:, None], ["rank"])


class NeverRefits(Sound):
    def fit(self, data, context):
        return super().fit(data.split(data.periods[-2])[0], context)


class UsesTheGlobalSeed(Sound):
    def fit(self, data, context):
        return super().fit(data.take(np.random.random(len(data)) < 0.9), context)


class ForgetsItsIntercepts(Sound):
    def set_state(self, state):
        super().set_state(state)
        self.coefficients_ = np.vstack([self.coefficients_[:-1], np.zeros(3)])


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (Guesses, checks.check_learns_an_easy_problem),
        (AdaptsToTheFuture, checks.check_the_future_never_leaks),
        (CentresEachBatch, checks.check_rows_are_independent),
        (CountsOnlyPeriodsWithRows, checks.check_gaps_count_as_time),
        (NeverRefits, checks.check_the_newest_period_is_learned),
        (UsesTheGlobalSeed, checks.check_a_seed_repeats),
        (ForgetsItsIntercepts, checks.check_the_model_is_one_file),
    ],
)
def test_each_check_catches_a_breach_of_its_rule(broken, check, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    check(Checkup(Sound()))
    with pytest.raises(CheckFailure):
        check(Checkup(broken()))


def test_all_failures_are_reported_together(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    with pytest.raises(CheckFailure, match=r"(?s)fails 2 of the checks.*well-parted.*newest period"):
        check_method(Guesses())
