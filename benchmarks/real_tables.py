"""`auto` against the peers that know the date, on real tables: the loss after each cutoff, and CPU time.

    python benchmarks/real_tables.py [TABLE or FOLDER ...] [--seed N] [--encoder E] [--time-budget S]
        [--store FOLDER]

The folders are `tables`, `records`, `text` and `regression`, under DRIFTWISE_DATA, and `rdatasets`. The
default is the first three. AutoGluon is not run: its scores are read from `autogluon_scores.json`.
"""

import argparse
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from corpus import ORDINARY, Entry, entries, stored, unless_refused
from peers import TextPeer, careful_peer, default_peer
from printing import markdown
from table_files import Split, chosen_tables

PEERS = ["dated default", "dated careful", "text peer"]
AUTOGLUON = pd.Series(json.loads(Path(__file__).with_name("autogluon_scores.json").read_text()))


def fitted_peers(split: Split, folder: str, seed: int) -> dict[str, Any]:
    past = split.for_peers()
    if folder == "text":
        return {"text peer": TextPeer(past)}
    return {
        "dated default": default_peer(past, seed),
        "dated careful": careful_peer(past, seed, split.calendar),
    }


def interval_scores(split: Split, lower: np.ndarray, upper: np.ndarray, whose: str = "") -> dict[str, float]:
    """Of 90% intervals: the coverage, and Winkler's score."""
    y = split.y[split.future]
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return {
        f"{whose}coverage": float(np.mean(misses == 0)),
        f"{whose}score": float(np.mean(upper - lower + 20 * misses)),
    }


def of_peers(split: Split, folder: str, seed: int) -> dict[str, float]:
    started = time.process_time()
    peers = fitted_peers(split, folder, seed)
    result = {"peers' CPU s": time.process_time() - started, "rows": len(split.frame)}
    result |= {name: split.loss(split.predicted_by(peer)) for name, peer in peers.items()}
    if split.of_numbers:
        ends = [
            default_peer(split.for_peers(), seed, objective="quantile", alpha=tail) for tail in (0.05, 0.95)
        ]
        lower, upper = np.sort([split.predicted_by(peer) for peer in ends], axis=0)
        result |= interval_scores(split, lower, upper, "peer's ")
    return result


def of_auto(split: Split, seed: int, **settings: Any) -> dict[str, float]:
    started = time.process_time()
    model = split.fitted("auto", seed, **settings)
    result = {
        "CPU s a fit": time.process_time() - started,
        "auto": split.loss_of(model),
        "series": bool(model.model_.series),
    }
    if split.of_numbers:
        result |= interval_scores(split, *model.predict_interval(split.frame[split.future]).T)
    print(split.setup["target"], split.origin, result, *model.describe()["findings"], file=sys.stderr)
    return result


def results(wanted: list[str], store: Path, seed: int = 0, **settings: Any) -> pd.DataFrame:
    """A row for each table, with the means over its cutoffs and their ratios. `store` keeps them."""

    def cutoffs(entry: Entry) -> list[dict[str, float]]:
        home = store / entry.file_name / f"seed {seed}"
        ours = " ".join(
            ["auto", *(f"{name} {value}".replace("/", "_") for name, value in settings.items() if value)]
        )
        return [
            stored(home / f"{at} {ours}", partial(of_auto, split, seed, **settings))
            | stored(home / f"{at} peers", partial(of_peers, split, entry.source, seed))
            for at, split in enumerate(entry.splits())
            if len(np.unique(split.period[split.past])) > 1  # the careful peer needs a fold
        ]

    ordinary = {one.name: one for one in entries() if one.source == ORDINARY}
    chosen = [one for name, one in ordinary.items() if ORDINARY in wanted or name in wanted]
    chosen += [
        Entry(*one) for one in chosen_tables([word for word in wanted if word not in (ORDINARY, *ordinary)])
    ]
    found = pd.DataFrame.from_records(
        dict(pd.DataFrame(own).mean()) | {"table": one.name, "folder": one.source, "set aside": one.set_aside}
        for one in chosen
        if (own := unless_refused(cutoffs, one))
    ).set_index("table")
    found["÷ better peer"] = found["auto"] / found.filter(PEERS).min(axis=1)
    found["÷ peers' CPU"] = found["CPU s a fit"] / found["peers' CPU s"]
    return found.assign(AutoGluon=AUTOGLUON)


def report(results: pd.DataFrame) -> None:
    for folder, own in results.groupby("folder", sort=False):
        losses = own.filter([*PEERS, "AutoGluon", "auto"]).dropna(axis=1, how="all")
        ratios = own[["÷ better peer"]]
        costs = own[["CPU s a fit", "÷ peers' CPU"]].map("{:.1f}".format)
        losses = losses.map(lambda value: f"{value:,.0f}" if value > 1000 else f"{value:#.3g}", "ignore")
        shown = pd.concat([losses, _with_mean(ratios), costs], axis=1).fillna("")
        print(markdown(shown, str(folder), 3), end="\n\n", flush=True)
        if folder == "regression":
            intervals = own[["coverage", "peer's coverage"]].copy()
            intervals["score ÷ peer's"] = own["score"] / own["peer's score"]
            intervals.loc["mean"] = intervals.mean()
            print(markdown(intervals, "90% intervals", 3), end="\n\n")


def _with_mean(ratios: pd.DataFrame) -> pd.DataFrame:
    summary = {"geometric mean": np.exp(np.log(ratios).mean()), "median": ratios.median()}
    return pd.concat([ratios, pd.DataFrame(summary).T])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["tables", "records", "text"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder")
    parser.add_argument("--time-budget", type=float)
    parser.add_argument("--store", type=Path, help="keeps the scores, so that a stopped run can go on")
    options = parser.parse_args()
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports much of torch, which is start-up
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"encoder": options.encoder, "time_budget": options.time_budget}
        report(results(options.tables, options.store or Path(scratch), options.seed, **settings))


if __name__ == "__main__":
    main()
