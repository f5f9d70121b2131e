"""From each origin's probabilities to tables."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from driftwise.data.periods import Clock
from driftwise.evaluation.history import History
from driftwise.evaluation.plot_data import calibration
from driftwise.evaluation.replay import Replayed
from driftwise.model_selection.metrics import score


class Tally(NamedTuple):
    """The frames of the same names in `BacktestResult`."""

    ledger: pd.DataFrame
    predictions: pd.DataFrame
    calibration: pd.DataFrame
    failures: pd.DataFrame


def period_name(clock: Clock, period: int) -> str | float:
    """A period in a table: a date's label, or else its first number or row. Either sorts by time."""
    if clock.dated:
        return clock.label(period)
    if clock.unit == "row":
        return math.ceil(period * clock.width)
    start = float(clock.label(period))
    return int(start) if start.is_integer() else start


def tally(history: History, outcome: Replayed, names: list[str]) -> Tally:
    plan = history.plan
    weight = np.ones(len(history.y)) if history.weight is None else history.weight
    scores, predictions, curves, failures = [], [], [], []
    for name in names:
        tested = []
        for fold in plan.folds:
            where = {"method": name, "origin": period_name(plan.clock, fold.origin)}
            if (name, fold.origin) not in outcome.proba:
                failures.append(where | {"reason": outcome.failures[name, fold.origin]})
                continue
            proba, periods = outcome.proba[name, fold.origin], plan.period[fold.test]
            tested.append((fold.test, proba))
            rows = pd.DataFrame(where | {"row": fold.test, "label": history.labels(fold.test)})
            predictions.append(
                rows.join(pd.DataFrame(proba, columns=[f"proba_{k}" for k in history.classes]))
            )
            for period in np.unique(periods).tolist():
                own = fold.test[periods == period]
                place = {
                    "period": period_name(plan.clock, period),
                    "steps_ahead": period - fold.origin,
                    "n_rows": len(own),
                    "weight": weight[own].sum(),
                    "index": period,
                    "age": period - plan.folds[0].origin,
                }
                scores.append(where | place | score(history.y[own], proba[periods == period], weight[own]))
        if tested:
            test, proba = map(np.concatenate, zip(*tested, strict=True))
            curves.append(calibration(history.y[test], proba, weight[test]).assign(method=name))
    return Tally(
        pd.DataFrame(scores),
        pd.concat(predictions, ignore_index=True),
        pd.concat(curves, ignore_index=True)[["method", "predicted", "observed", "n_rows"]],
        pd.DataFrame(failures, columns=["method", "origin", "reason"]),
    )
