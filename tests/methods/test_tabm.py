import numpy as np
import pytest

from driftwise.data.domains import Domains
from driftwise.methods import Context, make_method
from driftwise.methods.tabular import tabm
from driftwise.methods.tabular.tabm import Pass, Schedule, Weights, initial_weights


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
            make_method("tabm", modulation=freedom).fit(past, Context()).predict_raw(future).argmax(1)
            == future.y
        )
        for freedom in (0.0, 1.0)
    )
    assert modulated > blind + 0.08


def test_a_few_passes_over_many_rows_are_never_cut_short(monkeypatch):
    steps, step = [], tabm._Optimizer.step
    monkeypatch.setattr(tabm._Optimizer, "step", lambda *args: steps.append(step(*args)))
    rng = np.random.default_rng(0)

    def steps_on_noise(rows):
        steps.clear()
        data = Domains.from_arrays(rng.normal(size=(rows, 3)), rng.random(rows) < 0.5, np.zeros(rows, int))
        make_method("tabm", steps=300, batch=64, members=2, ramps=False).fit(data, Context())
        return len(steps)

    assert steps_on_noise(300) < steps_on_noise(10_000) == 300
