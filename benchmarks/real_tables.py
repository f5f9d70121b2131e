"""`auto` against the peers that know the date, on real tables: the loss after each cutoff, and CPU time.

    python benchmarks/real_tables.py [TABLE or FOLDER ...] [--seed N] [--encoder E] [--ablate]

The folders are `tables`, `records`, `text` and `regression`, under DRIFTWISE_DATA. The default is the
first three.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from peers import TextPeer, careful_peer, default_peer
from printing import markdown
from table_files import Split, chosen_tables, splits_of

from driftwise.methods.ensemble import Ensemble, Pipeline

# Each ablation takes members out of the fitted blend and scales the others' weights up.
ABLATIONS: dict[str, Callable[[Pipeline], bool]] = {
    "without transport": lambda member: member.label != "transport",
    "without recency or time": lambda member: (
        member.label != "transport" and "time" not in member.label and "recent" not in member.label
    ),
    "trees only": lambda member: member.learner.name == "trees",
}


def ablated(blend: Ensemble) -> Iterator[tuple[str, Ensemble]]:
    choices = {
        name: [at for at, member in enumerate(blend.members) if keep(member)]
        for name, keep in ABLATIONS.items()
    }
    for name, kept in (choices | {"heaviest alone": [int(blend.weights.argmax())]}).items():
        yield name, blend.only(kept) if kept else blend
    yield "uncalibrated", replace(blend, calibration=None)


def fitted_peers(split: Split, folder: str, seed: int) -> dict[str, Any]:
    past = split.for_peers()
    if folder == "text":
        return {"text peer": TextPeer(past)}
    return {
        "dated default": default_peer(past, seed),
        "dated careful": careful_peer(past, seed, split.calendar),
    }


def measure(split: Split, folder: str, options: argparse.Namespace) -> dict[str, float]:
    """The peers' losses come first, then that of `auto`."""
    started = time.process_time()
    peers = fitted_peers(split, folder, options.seed)
    between = time.process_time()
    model = split.fitted("auto", options.seed, encoder=options.encoder)
    seconds = {"CPU s a fit": time.process_time() - between, "peers' CPU s": between - started}
    result = {name: split.loss(split.predicted_by(peer)) for name, peer in peers.items()}
    result |= {"auto": split.loss_of(model)} | seconds
    print(split.setup["target"], split.origin, result, *model.method_.findings(), file=sys.stderr)
    for name, blend in list(ablated(model.method_.ensemble_)) if options.ablate else ():
        model.method_.ensemble_ = blend
        result[name] = split.loss_of(model)
    return result


def report(results: pd.DataFrame, folder: str) -> None:
    best = results.loc[:, :"auto"].iloc[:, :-1].min(axis=1)
    ratios = results.drop(columns=results.loc[:, :"peers' CPU s"].columns.drop("auto")).div(best, axis=0)
    shown = results.loc[:, :"auto"].map(lambda value: f"{value:,.0f}" if value > 1000 else f"{value:#.3g}")
    shown["÷ better peer"], shown["CPU s a fit"] = ratios["auto"], results["CPU s a fit"].map("{:.1f}".format)
    shown["÷ peers' CPU"] = (results["CPU s a fit"] / results["peers' CPU s"]).map("{:.1f}".format)
    means = np.exp(np.log(ratios).mean())
    print(
        markdown(shown, folder, 3),
        f"Geometric mean of the ratios: {means['auto']:.3f}",
        sep="\n\n",
        end="\n\n",
    )
    if len(ratios.columns) > 1:
        print(markdown(ratios, "÷ better peer", 3), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["tables", "records", "text"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder")
    parser.add_argument("--ablate", action="store_true", help="also score the blend with members taken out")
    options = parser.parse_args()
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports much of torch, which is start-up
    tables = chosen_tables(options.tables)
    for folder in dict.fromkeys(folder for _, folder in tables):
        means = {
            name: pd.DataFrame(measure(split, folder, options) for split in splits_of(name, folder)).mean()
            for name, own in tables
            if own == folder
        }
        report(pd.DataFrame(means).T, folder)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
