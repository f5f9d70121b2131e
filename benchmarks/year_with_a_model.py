"""`monitor` over twelve periods of real tables, and a fit on loans whose labels were not all in yet."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from table_files import Split

from driftwise import DriftwiseError, EvolvingClassifier
from driftwise.tasks.class_metrics import score

N_PERIODS, LEAST_GAIN = 12, 0.02
_FEWEST_ROWS = 30
AS_OF, SCORED = "2010-12-01", ("2011-01-01", "2011-06-30")

FAULTS: dict[str, Callable[[pd.Series], Any]] = {
    "other units": lambda cells: 100 * cells,
    "empty": lambda cells: np.nan,
    "constant": lambda cells: cells.median(),
    "sign reversed": lambda cells: -cells,
    "renamed": lambda cells: "new " + cells,
    "one category": lambda cells: cells.value_counts().index[-1],
}


def twelve_periods(split: Split, seed: int) -> Iterator[dict[str, Any]]:
    """One model monitors the last twelve periods: whole, with and without labels, and with faults."""
    periods, sizes = np.unique(split.period, return_counts=True)
    periods = periods[sizes >= _FEWEST_ROWS]
    if len(periods) < 2 * N_PERIODS:
        return
    origin = periods[-N_PERIODS - 1]
    model = replace(split, origin=origin).fitted("auto", seed, horizon=int(periods[-1] - origin))
    for at, period in enumerate(periods[-N_PERIODS:]):
        one = replace(split, origin=period - 1, setup=split.setup | {"horizon": 1})
        rows, y = one.frame[one.future], one.y[one.future]
        ways = {"with labels": y, "without labels": None}
        results = {way: model.monitor(rows, given) for way, given in ways.items()}
        advised = {way: result.advice != "carry on" for way, result in results.items()}
        yield from misses_of_estimates(results["with labels"])
        refitted = one.fitted("auto", seed, lean=True) if any(advised.values()) else model
        needed = 1 - one.loss_of(refitted) / one.loss_of(model) >= LEAST_GAIN
        yield from ({"case": way, "advised": advised[way], "needed": needed} for way in ways)
        for fault, named in injected(model, rows, y, at):
            yield {"case": fault, "named": named}
    print(split.setup["target"], file=sys.stderr, flush=True)


def misses_of_estimates(result: Any) -> Iterator[dict[str, Any]]:
    """How far the estimate and the last known score are from what the labels show. A loss's is relative."""
    for metric, own in result.estimates.items():
        if np.isfinite(truth := result.scores.get(metric) or np.nan):
            unit = 1 if metric == "roc_auc" else truth
            misses = {name: abs(own[name] - truth) / unit for name in ("estimate", "last")}
            yield misses | {"metric": metric, "in range": own["low"] <= truth <= own["high"]}


def injected(model: Any, rows: pd.DataFrame, y: np.ndarray, turn: int) -> Iterator[tuple[str, bool]]:
    """Each fault goes into one of the five most important columns that it can change, in turn."""
    about = model.describe()
    for fault, change in FAULTS.items():
        kind = "categorical_columns" if fault in ("renamed", "one category") else "numeric_columns"
        columns = [
            name for name in model.importances_.index if name in about[kind] and rows[name].nunique() > 2
        ]
        columns = [name for name in columns if (kind == "numeric_columns") == (rows[name].dtype.kind in "if")]
        if columns := columns[:5]:
            name = columns[turn % len(columns)]
            result = model.monitor(rows.assign(**{name: change(rows[name])}))
            yield fault, name in [alert.column for alert in result.alerts]
    shuffled = model.monitor(rows, np.random.default_rng(turn).permutation(y))
    yield "shuffled labels", bool({"ranking", "score"} & {alert.kind for alert in shuffled.alerts})


def late_labels(seed: int) -> pd.DataFrame:
    """The loans as they stood on one day, written down in each of the ways that a lender might."""
    loans = pd.read_csv(Path(os.environ.get("DRIFTWISE_DATA", ".")) / "late" / "lending_club.csv.gz")
    past, later = loans[loans["issue_d"] <= AS_OF], loans[loans["issue_d"].between(*SCORED)]
    known, X = past["known_at"] <= AS_OF, past.drop(columns=["bad12", "known_at"])
    empty, good = past["bad12"].where(known), past["bad12"].where(known, 0)
    ways: dict[str, tuple[pd.DataFrame, pd.Series, dict[str, Any]]] = {
        "empty, no option": (X, empty, {}),
        "empty, `--label-delay 12month`": (X, empty, {"label_delay": "12month"}),
        "empty, `--known-at`": (
            X.assign(known_at=past["known_at"].where(known)),
            empty,
            {"known_at": "known_at"},
        ),
        "good, no option": (X, good, {}),
        "good, `--label-delay 12month`": (X, good, {"label_delay": "12month"}),
    }
    found: dict[str, dict[str, Any]] = {}
    for way, (rows, y, options) in ways.items():
        try:
            model = EvolvingClassifier(
                time="issue_d", period="month", horizon=6, random_state=seed, **options
            ).fit(rows, y)
        except DriftwiseError:
            found[way] = {"log loss": "refused"}
            continue
        proba = model.predict_proba(later)
        scores = score(later["bad12"].to_numpy(), proba)
        found[way] = {
            "log loss": scores["log_loss"],
            "Gini": 2 * scores["roc_auc"] - 1,
            "predicted ÷ true rate": proba[:, 1].mean() / later["bad12"].mean(),
        }
    return pd.DataFrame(found).T.fillna("")
