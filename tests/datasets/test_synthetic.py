"""The generated sets against the samples that their makers published."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from driftwise.datasets import load_benchmark, synthetic


def frame(data):
    return pd.DataFrame({"domain": data.period, "x1": data.x[:, 0], "x2": data.x[:, 1], "label": data.y})


def circle_traits(table):
    points = (table.x1 + 1j * table.x2).to_numpy()
    offset = points - 5 * np.exp(1j * np.pi * table.domain.to_numpy() / 29)
    return [
        np.abs(offset),
        np.angle(offset),
        np.abs(points)[table.label == 1],
        np.abs(points)[table.label == 0],
    ]


def sine_traits(table):
    height = table.x2 - np.sin(3 * table.x1)
    return [table.x1, height, height[table.label == 1], height[table.label == 0]]


def moons_traits(table):
    upright = (table.x1 + 1j * table.x2).to_numpy() * np.exp(-1j * np.radians(18 * table.domain.to_numpy()))
    assert np.allclose(np.sort(upright.real.reshape(10, -1)), np.sort(upright.real[:200]), atol=1e-5)
    newest = [upright[(table.domain == 9) & (table.label == label)] for label in (0, 1)]
    off_the_arc = np.concatenate([np.abs(newest[0]), np.abs(newest[1] - (1 + 0.5j))])
    return [off_the_arc, *(part for moon in newest for part in (moon.real, moon.imag))]


@pytest.mark.parametrize(
    ("name", "traits"), [("circle", circle_traits), ("sine", sine_traits), ("moons", moons_traits)]
)
def test_a_generated_set_is_like_the_published_sample(name, traits, outside_data):
    ours = frame(load_benchmark(name).domains)
    theirs = pd.read_csv(outside_data(f"papers/{name}.csv"))
    if name == "sine":  # the file has its makers' cut, and strips of one width hold varying numbers of rows
        theirs["domain"] = np.floor(6 * theirs.x1).astype(int)
    theirs = theirs.query(f"domain <= {ours.domain.max()}")
    sizes = [table.domain.value_counts().to_dict() for table in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], abs=35 if name == "sine" else 0)
    centres = [table.groupby("domain")[["x1", "x2"]].mean() for table in (ours, theirs)]
    assert np.allclose(*centres, atol=0.25)
    assert ours.label.mean() == pytest.approx(theirs.label.mean(), abs=0.04)
    for mine, published in zip(traits(ours), traits(theirs), strict=True):
        assert ks_2samp(mine, published).pvalue > 0.01


def test_circle_c_moves_the_boundary_as_far_as_the_published_figures_imply():
    moving, still = load_benchmark("circle-c").target, load_benchmark("circle").target
    assert np.array_equal(moving.x, still.x)
    assert moving.y.mean() == pytest.approx(0.64, abs=0.03)
    assert (moving.y == still.y).mean() == pytest.approx(0.88, abs=0.02)


def test_sine_is_cut_into_strips_of_one_width():
    data = synthetic.sine(0)
    assert np.array_equal(data.period, np.floor(6 * data.x[:, 0])) and data.period.max() == 23


def test_sine_c_reverses_from_the_sixth_domain():
    plain, flipped = synthetic.sine(0), synthetic.sine_c(0)
    assert np.array_equal(plain.y != flipped.y, plain.period >= 5)


def test_rplate_turns_twelve_degrees_a_domain():
    data = synthetic.rplate(0)
    previous_rule = data.x @ [np.cos(np.radians(60)), np.sin(np.radians(60))] > 0
    assert (previous_rule == data.y)[data.period == 5].all()
    assert (previous_rule == data.y)[data.period == 6].mean() == pytest.approx(1 - 12 / 180, abs=0.04)
    assert not (previous_rule == data.y)[data.period == 20].any()


@pytest.mark.parametrize("name", ["circle", "sine-c", "rplate", "moons"])
def test_the_seed_alone_draws_the_data(name):
    first, again, other = (load_benchmark(name, seed).fingerprint for seed in (1, 1, 2))
    assert first == again != other
