import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from driftwise.data.domains import Column, Domains
from driftwise.drift.series import Curve, Series
from driftwise.drift.series.change_points import abrupt_change
from driftwise.drift.series.cycles import find_cycles


@pytest.mark.parametrize("length", [2.6, 7.3, 45])
def test_a_curve_finds_a_cycle_beside_a_trend_at_uneven_times(length):
    rng = np.random.default_rng(0)
    time = np.delete(np.arange(30), [4, 5, 17]) + rng.uniform(0, 0.2, 27)

    def truth(at):
        return np.column_stack([0.2 * at, 3 * np.sin(2 * np.pi * at / length)])

    series = Series(time, truth(time) + rng.normal(0, 0.05, (27, 2)), np.full(27, 400.0), np.ones(2))
    curve, ahead = Curve.fit(series, cycles=2), np.arange(30.0, 34)
    assert 2 * np.pi / curve.rates == pytest.approx([length], rel=0.03)
    np.testing.assert_allclose(curve.at(ahead), truth(ahead), atol=0.2)


def many_categories(target):
    """150 columns of 48 categories and 60 classes, of which two are common and follow `target`."""
    rng = np.random.default_rng(0)
    period = np.repeat(np.arange(40), 200)
    x = np.column_stack([rng.normal(size=len(period)), rng.integers(48, size=(len(period), 150))])
    y = np.where(rng.random(len(x)) < 0.05, rng.integers(2, 60, len(x)), target(x[:, 0], period))
    columns = (Column("number"), *(Column(f"category {at}", 48) for at in range(150)))
    return replace(Domains.from_arrays(x, y, period), columns=columns)


@pytest.mark.parametrize(
    ("search", "target", "expected"),
    [
        (find_cycles, lambda x, period: x + 2 * np.sin(2 * np.pi * period / 8) > 0, [8]),
        (abrupt_change, lambda x, period: (x > 0) ^ (period >= 25), 25),
    ],
)
def test_many_categories_and_classes_are_searched_without_encoding_them_all(search, target, expected):
    data = many_categories(target)
    tracemalloc.start()
    try:
        found, peak = search(data), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found == expected
    assert peak < len(data) * 150 * 48 * np.float32().itemsize / 2
