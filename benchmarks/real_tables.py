"""`auto` against the peers that know the date, on real tables: the loss after each cutoff, and CPU time.

    python benchmarks/real_tables.py [TABLE or FOLDER ...] [--seed N] [--encoder E] [--ablate]

The folders are `tables`, `records`, `text` and `regression`, under DRIFTWISE_DATA. The default is the
first three. AutoGluon is not run: its scores are read from `autogluon_scores.json`.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from peers import TextPeer, careful_peer, default_peer
from printing import markdown
from table_files import Split, chosen_tables, splits_of

from driftwise.methods.ensemble import Ensemble, Pipeline

PEERS = ["dated default", "dated careful", "text peer"]
AUTOGLUON = pd.Series(json.loads(Path(__file__).with_name("autogluon_scores.json").read_text()))
# Each ablation takes members out of the fitted blend and scales the others' weights up.
ABLATIONS: dict[str, Callable[[Pipeline], bool]] = {
    "without drift models": lambda member: not re.search("transport|re-centred|velocity|level", member.label),
    "trees only": lambda member: "trees" in member.label,
}


def ablated(blend: Ensemble) -> Iterator[tuple[str, Ensemble]]:
    choices = {
        name: [at for at, member in enumerate(blend.members) if keep(member)]
        for name, keep in ABLATIONS.items()
    }
    for name, kept in (choices | {"heaviest alone": [int(blend.weights.argmax())]}).items():
        yield name, blend.only(kept) if kept else blend


def fitted_peers(split: Split, folder: str, seed: int) -> dict[str, Any]:
    past = split.for_peers()
    if folder == "text":
        return {"text peer": TextPeer(past)}
    return {
        "dated default": default_peer(past, seed),
        "dated careful": careful_peer(past, seed, split.calendar),
    }


def interval_scores(split: Split, model: Any, seed: int) -> dict[str, float]:
    """Of 90% intervals, beside LightGBM's quantiles: the coverage, and Winkler's score."""
    y, found = split.y[split.future], {}
    peers = [default_peer(split.for_peers(), seed, objective="quantile", alpha=tail) for tail in (0.05, 0.95)]
    for whose, (lower, upper) in (
        ("", model.predict_interval(split.frame[split.future]).T),
        ("peer's ", np.sort([split.predicted_by(peer) for peer in peers], axis=0)),
    ):
        misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        found[f"{whose}coverage"] = float(np.mean(misses == 0))
        found[f"{whose}score"] = float(np.mean(upper - lower + 20 * misses))
    return found


def measure(split: Split, folder: str, seed: int, encoder: str | None) -> dict[str, float]:
    started = time.process_time()
    peers = fitted_peers(split, folder, seed)
    between = time.process_time()
    model = split.fitted("auto", seed, encoder=encoder)
    result = {"CPU s a fit": time.process_time() - between, "peers' CPU s": between - started}
    result |= {name: split.loss(split.predicted_by(peer)) for name, peer in peers.items()}
    result |= {"auto": split.loss_of(model), "rows": len(split.frame)}
    if split.of_numbers:
        result |= interval_scores(split, model, seed)
    print(split.setup["target"], split.origin, result, *model.describe()["findings"], file=sys.stderr)
    if model.model_.series:  # then the blend is only a part of the forecast
        return result
    for name, blend in list(ablated(model.method_.ensemble_)):
        model.method_.ensemble_ = blend
        result[f"ablated: {name}"] = split.loss_of(model)
    return result


def results(wanted: list[str], seed: int = 0, encoder: str | None = None) -> pd.DataFrame:
    """A row for each table, with the means over its cutoffs and their ratios."""
    folders = dict(chosen_tables(wanted))
    means = {
        name: pd.DataFrame(measure(split, folder, seed, encoder) for split in splits_of(name, folder)).mean()
        for name, folder in folders.items()
    }
    found = pd.DataFrame(means).T.assign(folder=pd.Series(folders), AutoGluon=AUTOGLUON)
    found["÷ better peer"] = found["auto"] / found.filter(PEERS).min(axis=1)
    found["÷ peers' CPU"] = found["CPU s a fit"] / found["peers' CPU s"]
    return found


def report(results: pd.DataFrame, ablate: bool = True) -> None:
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
        if ablate:
            ablations = own.filter(regex="^(auto|ablated)").mul(own["÷ better peer"] / own["auto"], axis=0)
            ablations.columns = ablations.columns.str.removeprefix("ablated: ")
            ablations = ablations.dropna()  # a table of series has another blend
            print(markdown(_with_mean(ablations), "÷ better peer", 3), end="\n\n")


def _with_mean(ratios: pd.DataFrame) -> pd.DataFrame:
    summary = {"geometric mean": np.exp(np.log(ratios).mean()), "median": ratios.median()}
    return pd.concat([ratios, pd.DataFrame(summary).T])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["tables", "records", "text"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder")
    parser.add_argument("--ablate", action="store_true", help="also show the blend with members taken out")
    options = parser.parse_args()
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports much of torch, which is start-up
    report(results(options.tables, options.seed, options.encoder), options.ablate)


if __name__ == "__main__":
    main()
