"""How often `auto` reports a cycle, a jump, a group or a movement in tables that have none.

Each day of a table has luck of its own, which moves the target of all its rows, and may last for days.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from driftwise import EvolvingClassifier, EvolvingRegressor

LUCKS = {
    "none": (0.0, 0.0),
    "each day's own": (0.6, 0.0),
    "lasting days": (0.6, 0.7),
    "lasting weeks": (0.6, 0.9),
}
_NO_CLAIMS = ("Blends", "Found no", "Learned from", "The past is too short")


def still_table(size: float, lasting: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(seed)
    n_days = int(rng.choice([120, 365, 800]))
    day = np.repeat(np.arange(n_days), 2400 // n_days)
    luck = size * lfilter([(1 - lasting**2) ** 0.5], [1, -lasting], rng.normal(size=n_days + 50))[50:]
    rows = pd.DataFrame(rng.normal(size=(len(day), 3)), columns=["a", "b", "c"]).assign(
        date=pd.Timestamp("2022-01-01") + pd.to_timedelta(day, "D"), shop=rng.choice(list("PQRS"), len(day))
    )
    return rows, (
        rows["a"] - rows["b"] / 2 + (rows["shop"] == "P") + luck[day] + rng.normal(size=len(day))
    ).to_numpy()


def cases(runs: int = 10) -> Iterator[dict[str, object]]:
    for seed, ((luck, shape), of_numbers, _) in enumerate(product(LUCKS.items(), (False, True), range(runs))):
        rows, y = still_table(*shape, seed)
        kind = EvolvingRegressor if of_numbers else EvolvingClassifier
        model = kind(time="date", period="week", horizon=4, lean=True).fit(rows, y if of_numbers else y > 0)
        claims = [line for line in model.describe()["findings"] if not line.startswith(_NO_CLAIMS)]
        print(*(f"{luck}: {claim}\n" for claim in claims), end="", file=sys.stderr)
        yield {"luck": luck, "claimed": bool(claims)}
