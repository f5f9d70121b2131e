"""How much of what each generated drift costs is won back.

    python benchmarks/drifts.py [KIND ...] [--seeds N] [--first-seed N]

Stale trees learn from the whole past. The oracle learns each future period from other rows of that same
period, several times as many as a past period has; on tables it is the better of trees and a network.
Kinds that start with `image-` are pictures, where the oracle is a convolutional network.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from printing import markdown

from driftwise.data.domains import Domains
from driftwise.data.images import Images
from driftwise.datasets import DRIFT_KINDS, IMAGE_DRIFT_KINDS, make_drift, make_image_drift
from driftwise.methods import Context, Method, make_method

HORIZON = 3
ORACLE_MULTIPLE = 8
KINDS = [*(kind for kind in DRIFT_KINDS if kind != "jumps"), *(f"image-{kind}" for kind in IMAGE_DRIFT_KINDS)]


def generate(kind: str, seed: int) -> tuple[Domains, Domains, Domains]:
    """The past, future rows for the oracle to learn from, and future rows to score."""
    rng = np.random.default_rng(seed)
    gaps = rng.choice([0, 0.2])
    if kind.startswith("image-"):
        rows = 80
        frame = make_image_drift(
            kind[6:], n_periods=14, rows_per_period=rows * ORACLE_MULTIPLE, gaps=gaps, seed=seed
        )
        x = Images.of(np.stack(frame["image"])[:, None])
    else:
        rows = 200
        width, classes = int(rng.choice([2, 6, 20, 50])), int(rng.integers(2, 5))
        frame = make_drift(
            kind,
            rows_per_period=rows * ORACLE_MULTIPLE,
            n_features=width,
            n_classes=classes,
            gaps=gaps,
            seed=seed,
        )
        x = frame.iloc[:, 1:-1].to_numpy()
    data = Domains.from_arrays(x, frame["label"].to_numpy(), frame["period"].to_numpy())
    place = frame.groupby("period").cumcount().to_numpy()
    past = data.period <= data.period.max() - HORIZON
    return (
        data.take(past & (place < rows)),
        data.take(~past & (place >= 2 * rows)),
        data.take(~past & (place < 2 * rows)),
    )


def accuracy(method: Method, training: Domains, scored: Domains, seed: int) -> float:
    proba = method.fit(training, Context(seed=seed, horizon=HORIZON)).predict_raw(scored)
    return 100 * float(np.mean(proba.argmax(axis=1) == scored.y))


def measure(kind: str, seed: int) -> dict[str, float]:
    past, taught, scored = generate(kind, seed)
    trees = partial(make_method, "trees", n_trees=60)
    oracles = (
        [partial(make_method, "erm", steps=250)] if past.images else [trees, partial(make_method, "network")]
    )

    def period_by_period(make: Callable[[], Method]) -> float:
        pairs = [
            (taught.take(taught.period == at), scored.take(scored.period == at)) for at in scored.periods
        ]
        return float(np.mean([accuracy(make(), *pair, seed) for pair in pairs]))

    auto = make_method("auto")
    result = {
        "stale trees": accuracy(trees(), past, scored, seed),
        "oracle": max(map(period_by_period, oracles)),
    }
    result["auto"] = accuracy(auto, past, scored, seed)
    print(kind, seed, past.x.shape[1], result, *auto.findings(), file=sys.stderr, flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    means = {}
    for kind in options.kinds:
        first = options.first_seed + 100 * KINDS.index(kind)
        means[kind] = pd.DataFrame(measure(kind, seed) for seed in range(first, first + options.seeds)).mean()
    table = pd.DataFrame(means).T
    recovered = (table["auto"] - table["stale trees"]) / (table["oracle"] - table["stale trees"])
    table["recovered"] = ["" if "none" in kind else f"{share:.0%}" for kind, share in recovered.items()]
    print(markdown(table, "drift", 1))


if __name__ == "__main__":
    main()
