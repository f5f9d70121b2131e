"""The processes that speed.py and scale.py time. Each imports only what its own job needs."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd


def prepare_predict(folder: str, trees: str) -> None:
    """A million rows of 20 columns, and a model of each kind with as many trees of 31 leaves."""
    import lightgbm

    from driftwise import EvolvingClassifier
    from driftwise.datasets import make_drift
    from driftwise.methods import make_method

    frame = make_drift("none", n_periods=20, rows_per_period=50_000, n_features=20).round(4)
    frame.drop(columns="label").to_csv(Path(folder, "rows.csv"), index=False)
    past = frame[::20].copy()
    labels = past.pop("label")
    model = EvolvingClassifier(make_method("trees", n_trees=int(trees)), time="period", period=1)
    model.fit(past, labels).save(Path(folder, "trees.dw"))
    peer = lightgbm.LGBMClassifier(n_estimators=int(trees), verbose=-1)
    peer.fit(past.drop(columns="period"), labels).booster_.save_model(Path(folder, "peer.txt"))


def peer_predict(folder: str) -> None:
    import lightgbm

    frame, booster = (
        pd.read_csv(Path(folder, "rows.csv")),
        lightgbm.Booster(model_file=Path(folder, "peer.txt")),
    )
    proba = np.asarray(booster.predict(frame.drop(columns="period")))
    scored = frame.assign(prediction=(proba > 0.5).astype(int), proba_0=1 - proba, proba_1=proba)
    scored.to_csv(Path(folder, "theirs.csv"), index=False)


def generated(rows: str, periods: str, columns: str) -> pd.DataFrame:
    from driftwise.datasets import make_drift

    return make_drift("turn", rows_per_period=int(rows), n_periods=int(periods), n_features=int(columns))


def write_generated(path: str, *size: str) -> None:
    generated(*size).to_parquet(path)


def write_entities(path: str) -> None:
    frame, rng = generated("40000", "25", "10").round(4), np.random.default_rng(0)
    customer = rng.integers(100_000, size=len(frame))
    loyal = rng.random(len(frame)) < 0.5
    frame.loc[loyal, "label"] = frame["label"].unique()[customer[loyal] % 2]
    frame.assign(customer=[f"C{number:06}" for number in customer]).to_csv(path, index=False)


def write_texts(path: str) -> None:
    """Ten words each, by Zipf's law from 100,000, of which three depend on the class."""
    rng, n_rows = np.random.default_rng(0), 200_000
    words = np.array(
        ["".join(rng.choice(list(ascii_lowercase), size)) for size in rng.integers(3, 11, 100_000)]
    )
    label, drawn = rng.integers(10, size=n_rows), rng.zipf(1.1, (n_rows, 10)) % len(words)
    drawn[:, :3] = (drawn[:, :3] + 50 * label[:, None]) % len(words)
    texts = [" ".join(row) for row in words[drawn]]
    pd.DataFrame({"period": np.arange(n_rows) // 10_000, "text": texts, "label": label}).to_csv(
        path, index=False
    )


def seconds_to_fit(method: str, frame: pd.DataFrame) -> float:
    """CPU seconds of the fit alone, on one thread: start-up would flatter the ratios."""
    import torch
    from threadpoolctl import threadpool_limits

    from driftwise import EvolvingClassifier
    from driftwise.methods import make_method

    model = EvolvingClassifier(method, time="period", period=1, horizon=2)
    make_method(method)  # imports its module
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports much of torch
    torch.set_num_threads(1)
    with threadpool_limits(1):
        started = time.process_time()
        model.fit(frame.drop(columns="label"), frame["label"])
        seconds = time.process_time() - started
        model.predict(frame.tail(10))
    return seconds


def fit_generated(method: str, *size: str) -> None:
    print(seconds_to_fit(method, generated(*size)))


def fit_every_method(*size: str) -> None:
    from driftwise.methods import BUILT_IN

    frame = generated(*size)
    print(json.dumps({name: seconds_to_fit(name, frame) for name in BUILT_IN}))


JOBS: list[Callable[..., None]] = [
    prepare_predict,
    peer_predict,
    write_generated,
    write_entities,
    write_texts,
    fit_generated,
    fit_every_method,
]

if __name__ == "__main__":
    {job.__name__.replace("_", "-"): job for job in JOBS}[sys.argv[1]](*sys.argv[2:])
