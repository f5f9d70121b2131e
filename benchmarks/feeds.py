"""Generated feeds for `monitor`: quiet batches of every size and width, and the same batches broken."""

import warnings
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from driftwise import EvolvingClassifier, EvolvingRegressor
from driftwise.datasets import DRIFT_KINDS, make_drift
from driftwise.methods.tabular.linear import Linear

WIDTHS, SIZES = (4, 30, 200), (1, 10, 100, 1000, 10_000)
FEWEST_ROWS_BROKEN = 100
N_PAST, ROWS_A_PERIOD, HORIZON = 20, 200, 3

Break = Callable[[pd.DataFrame], pd.DataFrame]
BREAKS: dict[str, tuple[str, Break]] = {
    "a thousand times as large": ("amount", lambda rows: rows.assign(amount=1000 * rows["amount"])),
    "a hundredth as large": ("x1", lambda rows: rows.assign(x1=rows["x1"] / 100)),
    "Fahrenheit for Celsius": ("heat", lambda rows: rows.assign(heat=1.8 * rows["heat"] + 32)),
    "sign reversed": ("amount", lambda rows: rows.assign(amount=-rows["amount"])),
    "empty": ("x2", lambda rows: rows.assign(x2=np.nan)),
    "half empty": ("x3", lambda rows: rows.assign(x3=rows["x3"].where(np.arange(len(rows)) % 2 == 0))),
    "constant": ("x2", lambda rows: rows.assign(x2=rows["x2"].mean())),
    "one category": ("region", lambda rows: rows.assign(region="north")),
    "renamed categories": ("region", lambda rows: rows.assign(region=rows["region"].str[0])),
    "moved by two deviations": ("heat", lambda rows: rows.assign(heat=rows["heat"] + 6)),
}


def feed(kind: str, width: int, seed: int) -> pd.DataFrame:
    """A generated drift, with a skewed amount that grows, a seasonal heat, a category and empty cells."""
    size = max(SIZES)
    rows = make_drift(kind, n_periods=N_PAST + HORIZON, rows_per_period=size, n_features=width, seed=seed)
    rows = rows[(rows["period"] >= N_PAST) | (np.arange(len(rows)) % size < ROWS_A_PERIOD)]
    rng, period = np.random.default_rng(seed), rows["period"].to_numpy()
    return rows.assign(
        amount=rng.lognormal(3 + 0.02 * period, 0.8),
        heat=15 + 4 * np.sin(period) + rng.normal(0, 3, len(rows)),
        region=rng.choice(["north", "east", "south", "west"], len(rows), p=[0.4, 0.3, 0.25, 0.05]),
        x4=rows["x4"].where(rng.random(len(rows)) > 0.1),
    )


def batches(seed: int) -> Iterator[dict[str, Any]]:
    """Whether each batch was `alerted` and, if it was broken, whether the right column was `named`."""
    for number, (kind, width) in enumerate(product(DRIFT_KINDS, WIDTHS)):
        rows = feed(kind, width, 100 * seed + number)
        y, past = rows.pop("label"), rows["period"] < N_PAST
        if number % 2:  # every other model is of a number
            y = rows["amount"] + np.random.default_rng(number).normal(0, 10, len(rows))
        estimator = EvolvingRegressor if number % 2 else EvolvingClassifier
        model = estimator(Linear(l2=1.0), time="period", period=1, horizon=HORIZON).fit(rows[past], y[past])
        for at, size in enumerate(SIZES):
            quiet = rows[rows["period"] == N_PAST + (number + at) % HORIZON][:size]
            case = {"drift": kind, "columns": width + 3, "rows": size}
            yield case | {"fault": "none", "alerted": bool(_alerts(model, quiet))}
            turn = [*BREAKS.items()][(number + at) % 3 :: 3] if size >= FEWEST_ROWS_BROKEN else []
            for fault, (column, broken) in turn:
                yield case | {"fault": fault, "named": column in _alerts(model, broken(quiet))}


def shifted_populations(seed: int) -> Iterator[Any]:
    """`auto`'s monitor on rows of which one column has moved or narrowed, while the rule stays."""
    for number, estimator in enumerate([EvolvingClassifier, EvolvingRegressor] * 3):
        rng = np.random.default_rng([seed, number])
        period = np.minimum(np.arange(20 * N_PAST * ROWS_A_PERIOD) // (2 * ROWS_A_PERIOD), N_PAST)
        x, slopes = rng.normal(size=(len(period), 5)), rng.normal(size=(2, 5))
        rows, mean = pd.DataFrame(x).add_prefix("x").assign(period=period), x @ slopes[0] - 1
        noise = rng.logistic(size=len(x))
        y = mean + noise > 0 if estimator is EvolvingClassifier else mean + noise * np.exp(x @ slopes[1] / 4)
        model = estimator(time="period", period=1).fit(rows[period < N_PAST], y[period < N_PAST])
        for values in x.T:
            for kept in (values > 0, values < 0, abs(values) < 0.5):
                own = np.flatnonzero(kept & (period == N_PAST))[:2000]
                yield model.monitor(rows.iloc[own], y[own])


def _alerts(model: Any, rows: pd.DataFrame) -> list[str | None]:
    with warnings.catch_warnings(action="ignore"):
        result = model.monitor(rows)
    # A note of stability says that the drift is as forecast, which is true of every feed here.
    notes = [note for note in result.notes if note.kind != "stability"]
    return [one.column for one in (*result.alerts, *notes)]
