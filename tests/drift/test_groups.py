import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, FitSettings, load
from driftwise.drift.maps.groups import find_groups
from driftwise.model.fitting import encode

REGIONS = np.array(["north", "south", "east", "west"])


def turning(speeds, rows=4000):
    """Each region's rule turns at its own speed. `channel` has no part in it."""
    rng, period = np.random.default_rng(0), np.arange(rows) * 16 // rows
    x, region = rng.normal(size=(rows, 2)), rng.integers(len(speeds), size=rows)
    angle = np.array(speeds)[region] * period
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(
        channel=rng.choice(["web", "shop", "phone"], rows), region=REGIONS[region], period=period
    )
    return frame, np.cos(angle) * x[:, 0] + np.sin(angle) * x[:, 1] + 0.2 * rng.normal(size=rows)


def groups_in(speeds):
    frame, score = turning(speeds)
    data = encode(FitSettings(time="period", period=1), frame, score > 0)[1]
    groups = find_groups(data)
    return groups and {frozenset(name.split(" or ")) for name in groups.names(data.columns[groups.column])}


def test_regions_that_drift_alike_are_one_group():
    assert groups_in([0.15, -0.15, 0.15, -0.15]) == {
        frozenset(["north", "east"]),
        frozenset(["south", "west"]),
    }


@pytest.mark.parametrize("speed", [0, 0.15])
def test_a_drift_that_all_share_makes_no_groups(speed):
    assert groups_in([speed] * 4) is None


@pytest.mark.parametrize(
    "kind", [EvolvingClassifier, pytest.param(EvolvingRegressor, marks=pytest.mark.thorough)]
)
def test_auto_follows_each_group_and_names_them(kind, tmp_path):
    frame, score = turning([0.15, -0.15], rows=2400)
    y, past = score > 0 if kind is EvolvingClassifier else score, frame["period"] < 13
    kind(time="period", period=1, horizon=3).fit(frame[past], y[past]).save(tmp_path / "model.dw")
    model = load(tmp_path / "model.dw")
    assert model.score(frame[~past], y[~past]) > 0.88
    [named] = [line for line in model.describe()["findings"] if "drift differently, by region" in line]
    assert "north" in named and "south" in named
    assert np.isfinite(model.predict(frame[~past].assign(region=None)).astype(float)).all()
