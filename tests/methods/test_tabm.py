import numpy as np
import pytest

from driftwise.data.domains import Domains
from driftwise.methods import Context, make_method
from driftwise.methods.tabular.tabm_training import Pass, Schedule, Weights, initial_weights


@pytest.mark.parametrize("part", Weights._fields)
def test_the_written_gradient_is_the_numerical_one(part):
    rng, schedule = np.random.default_rng(0), Schedule(2, 5, 1, 4, 0.1, 0.0, modulation=1.0)
    weights = Weights(
        *(rng.normal(0, 0.5, one.shape) for one in initial_weights(3, np.zeros(2), schedule, rng))
    )
    x, stretches, slopes = rng.normal(size=(2, 4, 3)), rng.random((2, 4, 8)), rng.normal(size=(2, 4, 2))
    nudge = 1e-6 * rng.normal(size=getattr(weights, part).shape)
    up, down = (
        Pass(weights._replace(**{part: getattr(weights, part) + step}), x, stretches).outputs
        for step in (nudge, -nudge)
    )
    written = getattr(Pass(weights, x, stretches).gradient(slopes), part)
    assert (written * nudge).sum() == pytest.approx(((up - down) * slopes).sum() / 2, rel=1e-5)


def test_modulation_reads_the_future_as_the_newest_stretch():
    rng, period = np.random.default_rng(0), np.arange(6000) // 300
    x = rng.normal(size=(6000, 2))
    past, future = Domains.from_arrays(x + 0.12 * period[:, None], x.sum(axis=1) > 0, period).split(18)
    blind, modulated = (
        np.mean(
            make_method("tabm", modulation=freedom).fit(past, Context()).predict_proba(future).argmax(1)
            == future.y
        )
        for freedom in (0.0, 1.0)
    )
    assert modulated > blind + 0.08
