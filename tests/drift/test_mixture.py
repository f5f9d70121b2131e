import numpy as np
import pytest

from driftwise.data.domains import Domains
from driftwise.drift.maps.mixture import ClassDensities
from driftwise.methods import Context


@pytest.mark.parametrize("far", [-300.0, 60.0])
def test_far_from_all_past_rows_the_wider_class_is_not_certain(far):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    x = rng.normal(size=(2000, 2)) * (1 + y[:, None]) + 4 * y[:, None] * [0, 1]
    densities = ClassDensities().fit(Domains.from_arrays(x, y, np.arange(2000) // 200), Context())
    rows = Domains.from_arrays(np.array([[0.0, 8.0], [far, 2.0]]), np.arange(2), np.full(2, 10))
    near, stray = densities.predict_raw(rows)[:, 1]
    assert near > 0.99
    assert 0.2 < stray < 0.8
