import numpy as np
import pytest

from driftwise.data.domains import Domains
from driftwise.datasets import make_drift


@pytest.fixture(scope="session")
def drifting():
    """The past and the last three periods of a generated table."""

    def make(kind, **options):
        frame = make_drift(kind, **options)
        data = Domains.from_arrays(
            frame.iloc[:, 1:-1].to_numpy(), frame["label"].to_numpy(), frame["period"].to_numpy()
        )
        return data.split(data.period.max() - 3)

    return make


@pytest.fixture(scope="session")
def accuracy():
    return lambda method, rows: np.mean(method.predict_raw(rows).argmax(axis=1) == rows.y)
