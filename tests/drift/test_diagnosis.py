import numpy as np
import pytest
from scipy import integrate, stats

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.datasets import make_drift, make_image_drift
from driftwise.drift import diagnosis
from driftwise.drift.diagnosis import diagnose
from driftwise.drift.maps.pipeline import DriftSpec
from driftwise.methods import Context, Transport


def domains(kind, **options):
    rows = make_drift(kind, **{"n_periods": 14, "rows_per_period": 150} | options).to_numpy()
    return Domains.from_arrays(rows[:, 1:-1], rows[:, -1], rows[:, 0])


def still(n_periods=12, rows=300, width=2):
    period = np.repeat(np.arange(n_periods), rows)
    return np.random.default_rng(0).normal(size=(len(period), width)), period


@pytest.mark.parametrize(
    ("drift", "kind"),
    [("shift", "steady"), ("ageing", "steady"), ("jumps", "jumps"), ("abrupt", "jumps"), ("none", "none")],
)
def test_kinds_of_drift_are_told_apart(drift, kind):
    found = diagnose(domains(drift, gaps=0.2))
    assert found.kind == kind
    assert kind != "steady" or found.js_after < found.js_before / 2


def test_noise_in_a_wide_table_is_not_drift():
    found = diagnose(domains("none", n_features=120, n_classes=3, rows_per_period=80))
    assert (found.kind, found.moving_columns) == ("none", []) and found.js_before < 0.02


def test_the_divergence_of_a_known_shift_is_estimated_and_the_map_removes_it():
    x, period = still(rows=800)
    x[:, 0] += 1.5 * period
    found = diagnose(Domains.from_arrays(x, x[:, 1] > 0, period), horizon=2)

    def density(at):
        ours, theirs = stats.norm.pdf([at, at - 1.5])
        return ours * np.log2(2 * ours / (ours + theirs))

    assert found.js_before == pytest.approx(integrate.quad(density, -8, 8)[0], abs=0.03)
    assert found.js_after < 0.01 and found.spread < 0.03
    assert found.moving_columns == ["x1"] and not found.movement.rule
    assert found.paths.forecast[:, -1, 0] == pytest.approx([1.5 * 13] * 2, abs=0.3)


@pytest.mark.parametrize("width", [2, 15])
def test_a_rule_that_turns_is_seen_while_the_inputs_stand_still(width):
    x, period = still(n_periods=16, rows=400, width=width)
    y = x[:, 0] * np.cos(0.35 * period) + x[:, 1] * np.sin(0.35 * period) > 0
    found = diagnose(Domains.from_arrays(x, y, period))
    assert found.kind == "steady" and found.movement.rule and not found.movement.inputs
    assert found.js_after < 0.6 * found.js_before
    assert sorted(found.moving_columns) == ["x1", "x2"]


def test_a_cycle_is_measured():
    x, period = still(n_periods=24, rows=100)
    x[:, 0] += 2 * np.sin(2 * np.pi * period / 6)
    assert diagnose(Domains.from_arrays(x, x[:, 1] > 0, period)).cycle == pytest.approx(6, abs=0.3)


def test_wiggles_on_a_trend_are_no_cycle():
    x, period = still(n_periods=10, rows=200, width=12)
    for seed in range(3):
        wiggles = np.random.default_rng(seed).normal(size=(10, 12)) * 0.7
        moved = x + wiggles[period] + period[:, None] * (np.arange(12) > 8)
        assert diagnose(Domains.from_arrays(moved, x[:, 0] > 0, period)).cycle is None


def test_moving_shares_are_not_blamed_on_the_classes():
    found = diagnose(domains("shares"))
    assert found.what_moves == "The class shares move, while each class looks as it did."
    assert np.ptp(found.class_shares["0"]) > 0.8


def test_small_periods_are_merged_and_few_are_not_judged():
    merged = diagnose(domains("shift", n_periods=300, rows_per_period=5))
    assert merged.kind == "steady" and merged.width > 1
    assert diagnose(domains("shift", n_periods=3)).kind == "unknown"
    assert "Too few" in diagnose(domains("shift", n_periods=2, rows_per_period=3)).text


@pytest.mark.parametrize("drift", ["turn", "classes", "cycle", "jumps"])
def test_it_tells_the_story_that_transport_tells(drift):
    data = domains(drift, n_features=2, n_periods=18, rows_per_period=100, seed=2)
    found = diagnose(data, horizon=2)
    method = Transport(classifier="mixture", refine=False).fit(data, Context(horizon=2))
    assert found.family == method.chosen_["family"] and found.followed == (found.kind == "steady")
    assert found.family == drift or found.kind == drift
    if drift == "cycle":
        assert f"cycles every {found.cycle:.3g} periods" in " ".join(method.findings())
    if drift in ("turn", "cycle"):
        # Carried back by transport's map, the end of each forecast path lies where its class is now.
        ends = Domains.from_arrays(found.paths.forecast[:, -1], [0, 1], [19, 19])
        centres = [method.carry(data).x[data.y == k].mean(axis=0) for k in (0, 1)]
        np.testing.assert_allclose(method.carry(ends).x, centres, atol=0.3)


def test_the_map_of_a_step_is_learned_from_earlier_periods(monkeypatch):
    monkeypatch.setattr(
        diagnosis, "choose_drift_model", lambda *_: DriftSpec("shift")
    )  # it sees the whole past
    x, period = still(n_periods=12, rows=200)
    steady, hastened = (
        diagnose(Domains.from_arrays(x + np.outer(place, [1, 0]), x[:, 0] > 0, period))
        for place in (1.5 * period, 1.5 * period + 0.6 * np.maximum(period - 9, 0))
    )
    np.testing.assert_allclose(steady.divergence["after"][:-2], hastened.divergence["after"][:-2], atol=0.005)
    assert hastened.divergence["after"][-2:].min() > 0.03


def test_a_course_that_no_map_can_follow_is_steady_and_says_so():
    x, period = still(n_periods=14)
    x[:, 0] = x[:, 0] + period / 5 > 1.3
    found = diagnose(Domains.from_arrays(x, x[:, 1] > 0, period))
    assert (found.kind, found.family) == ("steady", "none") and "did not help" in found.text


@pytest.mark.parametrize(("drift", "kind"), [("turn", "steady"), ("none", "none")])
def test_images_of_many_classes_are_diagnosed(drift, kind):
    frame = make_image_drift(drift, n_periods=10, rows_per_period=100, n_classes=12, size=16, seed=1)
    images = Images.of(np.stack(frame["image"])[:, None])
    found = diagnose(Domains.from_arrays(images, frame["label"].to_numpy(), frame["period"].to_numpy()))
    assert (found.kind, found.family) == (kind, drift) and np.isfinite(found.paths.forecast).all()
