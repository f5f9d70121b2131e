import numpy as np
import pandas as pd

from driftwise import FitSettings
from driftwise.model.fitting import encode
from driftwise.plan.suspects import suspect_columns


def test_suspect_columns_are_named_and_honest_ones_are_not():
    rng = np.random.default_rng(0)
    n = 2000
    day = np.sort(rng.integers(0, 730, n))
    dates = pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D")
    y = rng.random(n) < 0.15
    honest = {
        "useful": 1.5 * y + rng.normal(size=n),
        "drifting": day / 200 + rng.normal(size=n),
        "income": rng.lognormal(14, 0.6, n).round(),
        "city": rng.choice(list("abcdefgh"), n),
        "customer_id": rng.integers(0, 400, n),  # entities, known by their history
        "opened": dates - pd.to_timedelta(rng.integers(30, size=n), "D"),
        "rare flag": 1 * (rng.random(n) < 0.01),
    }
    suspect = {
        ("refund", "leak"): y * rng.uniform(1, 50, n),
        ("closed after", "leak"): np.where(y, rng.normal(size=n), np.nan),
        ("status", "leak"): np.where(y ^ (rng.random(n) < 0.02), rng.choice(["lost", "gone"], n), "open"),
        ("ticket", "identifier"): rng.permutation(n) + 70_000,
        ("token", "identifier"): [f"t{at}x" for at in range(n)],
        ("uptime", "time"): 3.7 * day + rng.normal(0, 5, n),
        ("season", "time"): dates.year,
    }
    X = pd.DataFrame({"date": dates} | honest | {name: values for (name, _), values in suspect.items()})
    settings = FitSettings("trees", time="date", period="month", keep=["refund", "closed after"])
    schema, data = encode(settings, X, y)
    found = [*suspect_columns(data, ()), *(one for one in schema.plan.findings if one.kind == "identifier")]
    assert {(one.column, one.kind) for one in found} == set(suspect)
