"""Tables whose regions drift in opposite directions, and how much of what that costs dated trees is won back.

    python benchmarks/grouped_drifts.py [--seeds N]

The cost is what the better dated peer loses against its own score on the same table with no drift: accuracy
for classes, and RMSE for numbers.
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from peers import careful_peer, default_peer
from printing import markdown
from table_files import Split, splits

PERIODS, ROWS_A_PERIOD, HORIZON = 20, 400, 3
# With fewer test rows, chance would swing the error by a good part of what the drift costs.
ROWS_A_FUTURE_PERIOD = 8000

# From the inputs and each row's signed progress, the inputs that are seen and a score.
Drift = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
DRIFTS: dict[str, Drift] = {
    "rules turn": lambda x, moved: (x, np.cos(2.5 * moved) * x[:, 0] + np.sin(2.5 * moved) * x[:, 1]),
    "thresholds move": lambda x, moved: (x, x[:, 0] + 0.5 * x[:, 1] + 3 * moved - 2.5 * np.sign(moved)),
    "inputs shift": lambda x, moved: (x + 8 * moved[:, None] * (np.arange(6) < 2), x[:, 0] + 0.5 * x[:, 1]),
}


def generated(drift: Drift, n_regions: int, of_numbers: bool, strength: float, seed: int) -> Split:
    sizes = [ROWS_A_PERIOD] * (PERIODS - HORIZON) + [ROWS_A_FUTURE_PERIOD] * HORIZON
    rng, period = np.random.default_rng(seed), np.repeat(np.arange(PERIODS), sizes)
    region = rng.integers(n_regions, size=len(period))
    moved = strength * (-1) ** region * (period + 1) / PERIODS
    x, score = drift(rng.normal(size=(len(period), 6)), moved)
    score += 0.3 * rng.normal(size=len(period))
    frame = pd.DataFrame(x).add_prefix("x")
    frame = frame.assign(
        region=[f"r{at}" for at in region], period=period, y=score if of_numbers else score > 0
    )
    setup = {"target": "y", "time": "period", "period": 1, "horizon": HORIZON}
    return next(splits(frame, setup | {"cutoffs": [PERIODS - HORIZON - 1]}, of_numbers))


def error(split: Split, predicted: np.ndarray) -> float:
    if split.of_numbers:
        return split.loss(predicted)
    return float(np.mean(predicted.argmax(axis=1) != split.y[split.future]))


def measure(drift: Drift, n_regions: int, of_numbers: bool, seed: int) -> dict[str, float]:
    def of_peers(split: Split) -> float:
        past = split.for_peers()
        peers = default_peer(past, seed), careful_peer(past, seed, split.calendar)
        return min(error(split, split.predicted_by(peer)) for peer in peers)

    still, split = (generated(drift, n_regions, of_numbers, strength, seed) for strength in (0, 1))
    model = split.fitted("auto", seed)
    return {
        "peer, no drift": of_peers(still),
        "peer": of_peers(split),
        "auto": error(split, split.predicted(model, split.frame[split.future])),
        "groups named": any("by region" in line.lower() for line in model.describe()["findings"]),
    }


def results(seeds: int = 2) -> pd.DataFrame:
    means = {
        f"{name}, {n_regions} regions, {'numbers' if of_numbers else 'classes'}": pd.DataFrame(
            measure(drift, n_regions, of_numbers, 1000 + seed) for seed in range(seeds)
        ).mean()
        for of_numbers in (False, True)
        for name, drift in DRIFTS.items()
        for n_regions in (2, 8)
    }
    table = pd.DataFrame(means).T
    return table.assign(recovered=(table["peer"] - table["auto"]) / (table["peer"] - table["peer, no drift"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    print(markdown(results(parser.parse_args().seeds), "drift", 3))
