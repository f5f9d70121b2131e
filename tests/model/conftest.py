import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor


def orders(first_month, n_months=1, rows_each=300, seed=0):
    """`size` grows by half a deviation a month. The `value` of an order is 3 x size, plus 5 in the north."""
    rng = np.random.default_rng([seed, first_month])
    month = np.repeat(np.arange(first_month, first_month + n_months), rows_each)
    n_rows, common = len(month), rng.normal(size=len(month))
    frame = pd.DataFrame(
        {
            "date": pd.to_datetime(
                {"year": 2023 + month // 12, "month": 1 + month % 12, "day": rng.integers(1, 29, n_rows)}
            ),
            "size": 20 + 0.5 * month + rng.normal(size=n_rows),
            "region": rng.choice(["north", "south", "west"], n_rows),
            "noise": rng.normal(size=n_rows),
            **{name: common + rng.normal(0, 0.7, n_rows) for name in ("tilt", "lean", "slant")},
        }
    )
    value = 3 * frame["size"] + 5 * frame["region"].eq("north") + rng.normal(size=n_rows)
    late = rng.random(n_rows) < 1 / (1 + np.exp(2.5 - 1.5 * frame["tilt"]))
    return frame.assign(value=value, status=np.where(late, "late", "fine"))


@pytest.fixture(name="orders", scope="session")
def orders_fixture():
    return orders


def fitted(kind, target, method="linear", rows_each=300, **settings):
    past = orders(0, 12, rows_each)
    model = kind(method, time="date", period="month", horizon=3, **settings)
    return model.fit(past.drop(columns=["value", "status"]), past[target])


@pytest.fixture(scope="session")
def classify():
    return lambda method="linear", **settings: fitted(EvolvingClassifier, "status", method, **settings)


@pytest.fixture(scope="session")
def classifier(classify):
    return classify()


@pytest.fixture(scope="session")
def regressor():
    return fitted(EvolvingRegressor, "value")
