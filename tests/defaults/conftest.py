from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor


class Months(NamedTuple):
    """A year of rows, of which the last month is new."""

    X: pd.DataFrame
    month: np.ndarray
    chance: np.ndarray

    @property
    def past(self):
        return self.month < 11


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def year(rng):
    month = np.repeat(np.arange(12), 120)
    date = (np.datetime64("2023-01") + month).astype("datetime64[D]") + rng.integers(28, size=len(month))
    X = pd.DataFrame({"date": date, "a": rng.normal(size=len(month)), "b": rng.normal(size=len(month))})
    return Months(
        X.round({"a": 4, "b": 4}), month, rng.random(len(X)) < 1 / (1 + np.exp(-2 * X["a"].to_numpy()))
    )


@pytest.fixture
def classifier():
    return lambda method="linear", **more: EvolvingClassifier(
        method, **{"time": "date", "period": "month"} | more
    )


@pytest.fixture
def regressor():
    usual = {"time": "date", "period": "month", "horizon": 3}
    return lambda method="linear", **more: EvolvingRegressor(method, **usual | more)
