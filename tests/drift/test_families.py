"""Each of the freer families, on a drift that only it expresses."""

import numpy as np
import pytest

from driftwise.data.domains import Domains
from driftwise.methods import Context, Transport


def rule_trend(x, y, time):
    # Counts with few values, which no map moves.
    x = np.floor(np.exp(x)).clip(max=4)
    return x, x[:, 0] - 1 + (time - 8) / 4 * (x[:, 1] - 1) > 0.1


def rule_cycle(x, y, time):
    return x, x[:, 0] + 1.5 * np.sin(time) * x[:, 1] > 0


def wander(x, y, time):
    # Leaps that follow no course, and then a rest at the last of them.
    x[:, 0] += 4 * y + np.array([0, 7, -2, 9, 3, -6, 5, 1, 8, -3, 4, 10, 2, 6, 0, -4])[np.minimum(time, 15)]
    return x, y


def tilting_cycle(x, y, time):
    y = x[:, 0] + np.sin(time) * x[:, 1] > 0
    x[:, :2] += 6 * np.column_stack([np.cos(time), np.sin(time)])
    return x, y


def turning_ring(x, y, time):
    """Four blobs of alternating class, as points of the complex plane."""
    corner = 1j ** (y + 2 * (x[:, 2] > 0))
    return (x[:, 0] + 1j * x[:, 1] + 4 * corner) * np.exp(0.3j * time)


def glide(x, y, time):
    points = turning_ring(x, y, time) + 0.5 * time
    return np.column_stack([points.real, points.imag]), y


def affine(x, y, time):
    points = turning_ring(x, y, time) * np.exp(0.03 * time)
    return np.column_stack([points.real + 1.5 * points.imag, points.imag]), y


@pytest.mark.parametrize(
    ("family", "drift", "plainer"),
    [
        ("rule-trend", rule_trend, ["none"]),
        ("rule-cycle", rule_cycle, ["none", "rule-trend"]),
        ("wander", wander, ["none", "shift"]),
        ("tilting-cycle", tilting_cycle, ["none", "cycle"]),
        ("glide", glide, ["shift", "turn"]),
        ("affine", affine, ["ageing", "turn"]),
    ],
)
def test_a_family_is_chosen_for_its_own_drift_and_beats_plainer_ones(family, drift, plainer):
    rng, time = np.random.default_rng(0), np.repeat(np.arange(23), 100)
    data = Domains.from_arrays(
        *drift(rng.normal(size=(len(time), 3)), rng.integers(2, size=len(time)), time), time
    )
    past, future = data.split(19)
    classifier = "mixture" if family in ("glide", "affine") else "linear"

    def fitted(**settings):
        return Transport(classifier=classifier, refine=False, **settings).fit(past, Context(horizon=3))

    def errors(method):
        return np.mean(method.predict_raw(future).argmax(axis=1) != future.y)

    chosen = fitted()
    rivals = [fitted(family=name, since=0, map_since=0, shares="steady") for name in plainer]
    assert chosen.chosen_["family"] == family
    assert errors(chosen) < min(0.1, 0.7 * min(map(errors, rivals)))
