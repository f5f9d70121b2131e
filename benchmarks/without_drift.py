"""`auto` where forecasting can gain nothing: on shuffled times, on five days, and from seed to seed."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from peers import careful_peer, default_peer
from table_files import Split, chosen_tables, splits, table_path, table_setup

from driftwise import read_table

_MOST_ROWS, _DECLINED = 30_000, 0.03


def shuffled(name: str, folder: str) -> Split:
    """A sample of the table with its times dealt out anew, at the second cutoff.

    Other dates would tell the true time, and are left out.
    """
    frame, setup = pd.read_csv(table_path(name, folder)), table_setup(name, folder)
    frame = frame.sample(min(len(frame), _MOST_ROWS), random_state=0, ignore_index=True)
    words = frame.select_dtypes(exclude="number").drop(columns=setup["time"], errors="ignore")
    dates = [name for name in words if words[name].dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all()]
    frame = frame.drop(columns=dates).assign(**{setup["time"]: np.sort(frame[setup["time"]].to_numpy())})
    return list(splits(frame, setup, folder == "regression"))[1]


def shuffled_ratios(wanted: list[str]) -> pd.Series:
    """The loss of `auto` over that of the better dated peer."""
    found = {}
    for name, folder in chosen_tables(wanted):
        split = shuffled(name, folder)
        peers = default_peer(split.for_peers()), careful_peer(split.for_peers(), 0, split.calendar)
        best = min(split.loss(split.predicted_by(peer)) for peer in peers)
        found[name] = split.loss_of(split.fitted(lean=True)) / best
        print(name, found[name], file=sys.stderr, flush=True)
    return pd.Series(found)


def short_past() -> dict[str, float]:
    """Log losses on a room's occupancy on 9 February, after five days."""
    frame = read_table(_data("raw/occupancy.txt"))
    frame = frame.filter(["date", "Temperature", "Humidity", "Light", "CO2", "HumidityRatio", "Occupancy"])
    setup = {"target": "Occupancy", "time": "date", "period": "day", "horizon": 1, "cutoffs": ["2015-02-08"]}
    split = next(splits(frame.astype(dict.fromkeys(frame.columns[1:], float)), setup, False))
    return {name: split.loss_of(split.fitted(name, lean=True)) for name in ("auto", "linear")}


def changed_decisions(n_seeds: int = 3) -> dict[str, float]:
    """Of the riskiest 3% of half a year's loans, how many the next seed replaces."""
    loans = pd.read_csv(_data("late/lending_club.csv.gz")).drop(columns="known_at")
    loans = loans[(loans["issue_d"] <= "2009-12-01") | loans["issue_d"].between("2011-01-01", "2011-06-30")]
    setup = {
        "target": "bad12",
        "time": "issue_d",
        "period": "month",
        "horizon": 18,
        "cutoffs": ["2009-12-01"],
    }
    split = next(splits(loans, setup, False))
    later = split.frame[split.future]
    risks = {
        "auto": [split.fitted("auto", seed, lean=True).predict_proba(later) for seed in range(n_seeds)],
        "LightGBM": [
            split.predicted_by(careful_peer(split.for_peers(), seed, split.calendar))
            for seed in range(n_seeds)
        ],
    }
    found = {}
    for name, each in risks.items():
        declined = [set(np.argsort(-risk[:, 1])[: int(_DECLINED * len(risk))]) for risk in each]
        found[name] = float(np.mean([len(one - declined[at - 1]) for at, one in enumerate(declined)]))
    return found


def _data(name: str) -> Path:
    return Path(os.environ.get("DRIFTWISE_DATA", ".")) / name
