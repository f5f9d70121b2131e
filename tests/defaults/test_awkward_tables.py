"""Any awkward table gives a finite, sane result or a clear refusal, and never a traceback."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, EvolvingRegressor, backtest, load

N_TABLES = int(os.environ.get("DRIFTWISE_FUZZ_ROUNDS", "24"))


def awkward_table(rng):
    """Series of any sizes, with gaps, constants, empty columns and perhaps few rows."""
    n_times, n_series = rng.choice([4, 6, 14, 30]), rng.choice([1, 2, 7, 40])
    dates = pd.date_range("2020-01-01", periods=n_times, freq=rng.choice(["D", "W", "MS", "ME"]))
    step, series = np.divmod(np.arange(n_times * n_series), n_series)
    a = rng.normal(size=len(step))
    columns = {
        "constant": 1.5,
        "empty": np.nan,
        "gaps": np.where(rng.random(len(a)) < 0.7, np.nan, a),
        "huge": a * 10.0 ** rng.integers(-20, 20),
        "flag": rng.random(len(a)) < 0.02,
        "due": dates[step] + pd.to_timedelta(rng.integers(40, size=len(a)), "D"),
    }
    X = pd.DataFrame({"date": dates[step], "series": [f"s{one}" for one in series], "a": a})
    X = X.assign(**{name: cells for name, cells in columns.items() if rng.random() < 0.5})
    size = rng.lognormal(rng.choice([-9, 0, 7]), rng.choice([0, 1, 4]), n_series)[series]
    y = [
        size * rng.lognormal(0, 0.2, len(a)),
        size * rng.lognormal(0, 2, len(a)),
        size * (a + 0.1 * step),
        1.0 * rng.poisson(size.clip(max=1e9)),
        size * (rng.random(len(a)) < rng.choice([0.02, 0.5])),
        size * (series % 2),
    ][rng.integers(6)]
    kept = (rng.random(len(a)) < rng.choice([0.5, 1])) & (step != 1)
    return X[kept & (step < n_times - 1)], y[kept & (step < n_times - 1)], X[step == n_times - 1]


def refusal(X, y):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DriftwiseWarning)
            EvolvingRegressor("linear", time="date", horizon=2).fit(X, y)
    except DriftwiseError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("seed", range(N_TABLES))
def test_an_awkward_table(seed, tmp_path):
    X, y, new = awkward_table(np.random.default_rng(seed))
    method, of_classes = ["auto", "linear", "transport", "dated-trees"][seed % 4], seed % 5 == 0
    target = y > np.median(y) if of_classes and len(y) else y
    model = (EvolvingClassifier if of_classes else EvolvingRegressor)(method, time="date", horizon=2)
    if not of_classes and "--absent" in refusal(X, y):
        model.set_params(absent="unknown")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", DriftwiseWarning)
        try:
            model.fit(X, target)
            if seed % 8 == 1:
                assert backtest(X, target, time="date", methods=[], origins=1).failures.empty
        except DriftwiseError as error:
            assert len(X) < 15 or len(set(target)) == 1 or "a shorter --period" in str(error), error
            return
        model.save(tmp_path / "m.dw")
        model = load(tmp_path / "m.dw")
        if of_classes:
            np.testing.assert_allclose(model.predict_proba(new).sum(axis=1), 1)
            return
        predicted, (lower, upper) = model.predict(new), model.predict_interval(new).T
    assert (abs(predicted) <= 10 * abs(y).max()).all()
    assert (lower <= upper).all() and (abs(np.array([lower, upper])) <= 200 * abs(y).max()).all()
