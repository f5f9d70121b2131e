"""`auto` against two LightGBM peers on real dated tables: log loss on the periods after each cutoff.

    python benchmarks/real_tables.py [TABLE ...] [--seed N]

It reads `tables/tables.json` and the tables beside it, under DRIFTWISE_DATA.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from peers import PEERS, Past, as_categories
from printing import markdown
from table_files import table_path, table_setup, table_setups

from driftwise import EvolvingClassifier
from driftwise.data.periods import Clock
from driftwise.methods.auto.method import Auto
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.tasks.class_metrics import log_loss

# Each ablation takes members out of the fitted blend and scales the others' weights up.
ABLATIONS: dict[str, Callable[[Pipeline], bool]] = {
    "without transport": lambda member: member.label != "transport",
    "without recency or time": lambda member: (
        member.label != "transport" and "time" not in member.label and "recent" not in member.label
    ),
    "trees only": lambda member: member.learner.name == "trees",
}


def read_table(name: str) -> tuple[pd.DataFrame, dict[str, Any], Clock]:
    setup, frame = table_setup(name), pd.read_csv(table_path(name))
    return frame, setup, Clock.fit(frame[setup["time"]], setup["period"], None)


def ablated(blend: Ensemble) -> Iterator[tuple[str, Ensemble]]:
    choices = {
        name: [at for at, member in enumerate(blend.members) if keep(member)]
        for name, keep in ABLATIONS.items()
    }
    for name, kept in (choices | {"heaviest alone": [int(blend.weights.argmax())]}).items():
        yield name, blend.only(kept) if kept else blend
    yield "uncalibrated", replace(blend, calibration=None)


def measure(name: str, seed: int) -> pd.Series:
    """Each contender's log loss, and the CPU seconds of `auto`, as means over the cutoffs."""
    frame, setup, clock = read_table(name)
    labels = frame.pop(setup["target"])
    y, classes = pd.factorize(labels, sort=True)
    period, inputs = (
        clock.place(frame[setup["time"]]).period,
        as_categories(frame.drop(columns=setup["time"])),
    )

    def loss(future: np.ndarray, proba: np.ndarray, known: np.ndarray) -> float:
        full = np.zeros((len(proba), len(classes)))
        full[:, known] = proba
        return log_loss(y[future], full)

    results = []
    for origin in clock.place(pd.Series(setup["cutoffs"])).period:
        past, future = period <= origin, (period > origin) & (period <= origin + setup["horizon"])
        result = {}
        for peer, fit in PEERS.items():
            booster = fit(Past(inputs[past], y[past], period[past], setup["horizon"]), seed)
            result[peer] = loss(future, np.asarray(booster.predict_proba(inputs[future])), booster.classes_)
        model = EvolvingClassifier(
            time=setup["time"], period=setup["period"], horizon=setup["horizon"], random_state=seed
        )
        started = time.process_time()
        model.fit(frame[past], labels[past])
        result["seconds"] = time.process_time() - started
        rows, known = model.schema_.rows(frame[future]), classes.get_indexer(model.classes_)
        assert isinstance(model.method_, Auto)
        for label, method in [("auto", model.method_.ensemble_), *ablated(model.method_.ensemble_)]:
            result[label] = loss(future, method.predict(rows), known)
        print(name, clock.label(origin), f"{result['auto']:.3f}", *model.method_.findings(), file=sys.stderr)
        results.append(result)
    return pd.DataFrame(results).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = options.tables or list(table_setups())
    losses = pd.DataFrame({name: measure(name, options.seed) for name in names}).T
    ratios = losses.drop(columns=[*PEERS, "seconds"]).div(losses[list(PEERS)].min(axis=1), axis=0)
    headline = losses[[*PEERS, "auto"]].assign(
        **{"auto ÷ better peer": ratios["auto"], "CPU s a fit": losses["seconds"].round().astype(int)}
    )
    print(markdown(headline, "table", 3), markdown(ratios, "÷ better peer", 3), sep="\n\n")


if __name__ == "__main__":
    main()
