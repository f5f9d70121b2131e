"""`monitor`: new rows, and any labels, against what a fitted estimator expects."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from driftwise.data.domains import Domains, Rows
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.estimators.labelled import Labelled
from driftwise.features.schema import Schema
from driftwise.lifecycle.monitoring.column_alerts import Alert
from driftwise.lifecycle.monitoring.profile import blocks_in
from driftwise.lifecycle.monitoring.result import MonitorResult
from driftwise.lifecycle.monitoring.score_range import score_against_backtest
from driftwise.lifecycle.monitoring.watch import Watch
from driftwise.wording import counted, shown

if TYPE_CHECKING:
    from driftwise.estimators.base import EvolvingEstimator

_MOST_PERIODS_SCORED = 24


def monitor(
    model: "EvolvingEstimator", X: Any, y: Any, sample_weight: Any, spellings: Spellings
) -> MonitorResult:
    schema, upkeep = model.schema_, model.upkeep("monitor")
    table, absent = _completed(schema, schema.aligned(X))
    rows = schema.rows(table, spellings)
    if not len(rows):
        raise DriftwiseError("There are no rows to monitor. Check that the data is not just a header.")
    watch = Watch(
        schema=schema, profile=upkeep.profile, horizon=model.training_.horizon, table=table, rows=rows
    )
    alerts = [Alert(name, "missing", f"Column {shown(name)} is missing.", broken=True) for name in absent]
    alerts += [alert for name, (alert, _) in watch.troubles.items() if name not in absent]
    alerts += _of_times(model, table, rows)
    scores: dict[str, Any] = {}
    by_period = pd.DataFrame(columns=["index", "period"])
    if y is not None:
        labelled = Labelled.of(schema, table, rows, y, sample_weight, spellings.decimal or model.decimal)
        alerts += [Alert(None, "new_class", labelled.about_strangers)] if labelled.strangers else []
        if len(labelled.data):
            scores, by_period = _scored(model, labelled.data)
    result = MonitorResult(
        alerts=tuple(sorted(alerts, key=lambda alert: not alert.broken)),
        scores=scores,
        n_rows=len(rows),
        n_columns=len(schema.used),
        first_period=schema.clock.label(rows.period.min()),
        last_period=schema.clock.label(rows.period.max()),
        by_period=by_period,
        courses=watch.courses(model.importances_.index.tolist()),
    )
    if scores and scores[scores["metric"]] > scores.get("high", np.inf):
        return replace(result, alerts=(*result.alerts, Alert(None, "score", result.score_line)))
    return result


def _completed(schema: Schema, table: Table) -> tuple[Table, list[str]]:
    """The table with an empty column for each that it lacks, and their names.

    The time and images must come.
    """
    names = [name for name in schema.used if not (schema.image and name == schema.image.name)]
    absent = [name for name in names if table.position(name) is None]
    blanks = [pa.nulls(table.length, pa.string())] * len(absent)
    return replace(table, names=(*table.names, *absent), sources=(*table.sources, *blanks)), absent


def _of_times(model: "EvolvingEstimator", table: Table, rows: Rows) -> list[Alert]:
    schema, last, alerts = model.schema_, model.last_period_covered, []
    name = schema.time[0] if schema.time else None
    if (untimed := int((~schema.timed(table)).sum())) > max(1, 0.05 * len(rows)) or untimed == len(rows):
        alerts.append(
            Alert(name, "empty", f"Column {shown(name)} has no time in {counted(untimed, 'row')}.", True)
        )
    if beyond := int((rows.period > last).sum()):
        message = (
            f"The model is for periods up to {schema.clock.label(last)}, "
            f"and there are {counted(beyond, 'later row')}, "
            f"up to {schema.clock.label(rows.period.max())}."
        )
        alerts.append(Alert(name, "horizon", message))
    return alerts


def _scored(model: "EvolvingEstimator", data: Domains) -> tuple[dict[str, Any], pd.DataFrame]:
    task, tested, predictions = model.task_, model.upkeep("monitor").tested, model.predict_encoded(data)

    def scored(rows: Domains, predicted: np.ndarray) -> dict[str, Any]:
        if not model.schema_.sizes:
            return score_against_backtest(task, rows, predicted, tested)
        # The backtest is of multiples of each series' size, so its range is brought to these rows' units.
        size = model.schema_.size_of(rows)[:, None]
        found = score_against_backtest(task, model.schema_.relative(rows), predicted / size, tested)
        own = task.scores(rows.y, predicted, rows.weight)
        unit = own[task.loss_name] / (found[task.loss_name] or 1.0)
        return found | own | {end: unit * found[end] for end in ("expected", "low", "high") if end in found}

    periods = [
        {"index": int(data.period[own].min()), "period": model.schema_.clock.label(data.period[own].min())}
        | scored(data.take(own), predictions[own])
        for own in blocks_in(data, _MOST_PERIODS_SCORED)
    ]
    scores = scored(data, predictions) | model.further_scores(data, predictions)
    return scores, pd.DataFrame(periods).drop(columns="metric")
