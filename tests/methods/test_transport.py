import re
from dataclasses import replace

import numpy as np
import pytest

from driftwise import DriftwiseError
from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.datasets import make_image_drift
from driftwise.methods import Context, Transport, Trees

QUICK = {"classifier": "mixture", "refine": False}
CONTEXT = Context(horizon=3)


def two_blobs(move, width=4, periods=(0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 12, 13, 14)):
    """Blobs at x1 = ±2, which `move` carries along. Periods 5 and 6 are a gap."""
    rng = np.random.default_rng(0)
    period = np.repeat(periods, 300)
    y = rng.integers(2, size=len(period))
    x = rng.normal(size=(len(y), width))
    x[:, 0] += 4 * y - 2
    return Domains.from_arrays(move(x, period), y, period)


def turn(x, period, degrees=6.2):
    turned = (x[:, 0] + 1j * x[:, 2]) * np.exp(1j * np.radians(degrees) * period)
    x[:, 0], x[:, 2] = turned.real, turned.imag
    return x


def number_in(pattern, method):
    return float(re.search(pattern, " ".join(method.findings()))[1])


@pytest.mark.parametrize(
    ("seed", "kind"), list(enumerate(["shift", "turn", "ageing", "classes", "cycle", "abrupt", "shares"]))
)
def test_it_wins_back_most_of_what_each_kind_of_drift_costs(seed, kind, drifting, accuracy):
    rng = np.random.default_rng(seed)
    shape = {"n_features": int(rng.integers(2, 16)), "n_classes": 3, "gaps": rng.uniform(0, 0.25)}
    past, future = drifting(kind, rows_per_period=300, seed=seed, **shape)
    past, taught, scored = past.sample(3000), future.take(slice(0, None, 2)), future.take(slice(1, None, 2))
    stale = accuracy(Trees(n_trees=30).fit(past, CONTEXT), scored)
    oracle = accuracy(Trees(n_trees=30).fit(taught, CONTEXT), scored)
    method = Transport(**QUICK).fit(past, CONTEXT)
    assert oracle - stale > 0.03
    assert accuracy(method, scored) - stale > 0.7 * (oracle - stale)
    restored = Transport()
    restored.set_state(method.get_state())
    np.testing.assert_array_equal(restored.predict_raw(scored), method.predict_raw(scored))


@pytest.mark.parametrize("seed", range(3))
def test_it_invents_no_drift(seed, drifting):
    past, _ = drifting("none", rows_per_period=100, seed=seed)
    assert Transport(**QUICK).fit(past, CONTEXT).findings() == ["Found no drift that it could forecast."]


@pytest.mark.parametrize(("width", "error"), [(4, 0.5), (120, 1.5)])
def test_a_turn_is_told_in_degrees_and_column_names(width, error):
    method = Transport(family="turn", **QUICK).fit(two_blobs(turn, width), CONTEXT)
    found = number_in(
        r"turns ([\d.]+)° a period in (?:the plane|a plane made mostly) of x[13] and x[13]", method
    )
    assert found == pytest.approx(6.2, abs=error)


def test_a_shift_is_told_in_the_columns_own_units():
    data = two_blobs(lambda x, period: (x + np.outer(period, [0.5, 0, 0, 0])) * [100, 1, 1, 1])
    method = Transport(**QUICK).fit(data, CONTEXT)
    assert number_in(r"shifts each period: x1 by \+([\d.]+)\.", method) == pytest.approx(50, rel=0.03)


def test_a_far_period_is_carried_by_the_same_formula(accuracy):
    method = Transport().fit(two_blobs(lambda x, period: turn(x, period, 20)), CONTEXT)
    assert accuracy(method, two_blobs(lambda x, period: turn(x, period, 20), periods=[31])) > 0.95


def test_missing_and_wild_values_do_not_derail_the_map():
    data, rng = two_blobs(turn), np.random.default_rng(1)
    data.x[rng.random(data.x.shape) < 0.05] = np.nan
    data.x[rng.random(data.x.shape) < 0.002] = 1e9
    method = Transport(family="turn", **QUICK).fit(data, CONTEXT)
    assert number_in(r"turns ([\d.]+)°", method) == pytest.approx(6.2, abs=0.7)
    np.testing.assert_array_equal(np.isnan(method.carry(data).x), np.isnan(data.x))


def glyphs(kind):
    frame = make_image_drift(kind, n_periods=11, rows_per_period=90, n_classes=4, size=20, seed=3)
    images = Images.of(np.stack(frame["image"])[:, None])
    return Domains.from_arrays(images, frame["label"].to_numpy(), frame["period"].to_numpy()).split(8)


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("turn", "turn"),
        ("zoom", "grow|shrink"),
        ("shear", "shear"),
        ("slide", "slide"),
        ("fade", "fade"),
        ("none", "no drift"),
    ],
)
def test_each_drift_of_images_is_named_and_undone(kind, word):
    past, future = glyphs(kind)
    method = Transport(steps=1).fit(past, CONTEXT)
    assert re.search(word, " ".join(method.findings()))
    if kind != "none":
        newest = past.split(7)[1]

        def distance(rows):
            means = [
                [each.images.read()[each.y == label].mean(axis=0) for label in range(4)]
                for each in (rows, newest)
            ]
            return np.square(np.subtract(*means)).mean()

        oldest = past.split(1)[0]
        assert distance(method.carry(oldest)) < 0.4 * distance(oldest)
    assert method.predict_raw(future).shape == (len(future), 4)


def test_turned_images_are_classified_better_with_the_map(accuracy):
    past, future = glyphs("turn")
    with_map, without = (Transport(family=name, steps=80).fit(past, CONTEXT) for name in (None, "none"))
    assert accuracy(with_map, future) > max(0.85, accuracy(without, future) + 0.05)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "zoom"}, "no family 'zoom' for a table"),
        ({"classifier": "tres"}, "trees"),
        ({"classifier": {"trees": -1}}, "weight above 0"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(DriftwiseError, match=message):
        Transport(**settings).fit(two_blobs(turn), CONTEXT)


def test_a_table_with_nothing_to_move_is_still_learned(accuracy):
    data = two_blobs(turn)
    flags = replace(data, x=(data.x > 0).astype(np.float32))
    assert accuracy(Transport(**QUICK).fit(flags, CONTEXT), flags) > 0.85


@pytest.mark.parametrize("classifier", ["trees", "linear"])
def test_every_learner_follows_classes_that_move_apart(classifier, accuracy):
    def passing(x, period):
        x[:, 1] += np.sign(x[:, 0]) * (period - 10)
        return x[:, 1:]

    past, future = two_blobs(passing).split(9)
    method = Transport(family="classes", since=0, classifier=classifier).fit(past, CONTEXT)
    assert accuracy(method, future.split(11)[1]) > 0.9
    assert "The classes move separately." in method.findings()
