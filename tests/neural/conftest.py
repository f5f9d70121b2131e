import numpy as np
import pytest

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.methods import Context, make_method
from driftwise.nn.device import seeded


@pytest.fixture
def blobs():
    """Makes classes that lie far apart and do not drift, with `rows` in each of `periods`."""

    def make(periods=range(4), rows=60, n_classes=3, n_columns=4, seed=0):
        rng = np.random.default_rng(seed)
        period = np.repeat(list(periods), rows)
        y = rng.integers(n_classes, size=len(period))
        x = rng.normal(size=(len(y), n_columns))
        x[np.arange(len(y)), y] += 5
        return Domains.from_arrays(x, y, period, n_classes)

    return make


@pytest.fixture
def pictures():
    """Makes noisy images whose class says which half is bright."""

    def make(shape=(1, 12, 12), n_periods=3, rows=16):
        y = np.arange(n_periods * rows) % 2
        pixels = np.random.default_rng(0).integers(100, size=(len(y), *shape), dtype=np.uint8)
        pixels[y == 0, :, : shape[1] // 2] += 150
        pixels[y == 1, :, shape[1] // 2 :] += 150
        return Domains.from_arrays(Images.of(pixels), y, np.repeat(np.arange(n_periods), rows))

    return make


@pytest.fixture
def first_step(blobs):
    """Gives a method, its untrained network and its first batch."""

    def prepare(name, data=None, **settings):
        method = make_method(name, **({"batch_size": 6, "width": 8} | settings))
        with seeded(0):
            training = method.prepare(blobs() if data is None else data, Context(device="cpu"))
        return method, training.net, training.sampler.draw(0)

    return prepare


@pytest.fixture
def fitted():
    def fit(name, data, **settings):
        return make_method(name, **settings).fit(data, Context())

    return fit


@pytest.fixture
def accuracy():
    return lambda method, data: np.mean(method.predict_raw(data).argmax(axis=1) == data.y)
