import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Eight months of shuffled rows, with a category and a rule that stays."""
    rng = np.random.default_rng(0)
    n = 480
    X = pd.DataFrame(
        {
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 244, n), "D"),
            "a": rng.normal(size=n),
            "b": rng.normal(size=n),
            "shop": rng.choice(["north", "south"], n),
        }
    )
    return X, pd.Series(np.where(X["a"] + X["b"] + rng.normal(0, 0.5, n) > 0, "yes", "no"), name="sold")
