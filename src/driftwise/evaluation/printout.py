"""A backtest as plain text, for the terminal."""

import pandas as pd

from driftwise.evaluation.record import BacktestRecord
from driftwise.evaluation.scoring import metrics_in
from driftwise.tasks import METRICS
from driftwise.text_tables import aligned, score_cell
from driftwise.wording import counted, listed, printable, shown

_MOST_COLUMNS = 6
_WARNINGS = {"leak": "may give the answer away", "identifier": "identifier", "time": "time in disguise"}


def printout(result: BacktestRecord) -> str:
    setup, diagnosis, metric = result.setup, result.diagnosis, result.setup.metric
    lines = [result.verdict.text, "", *_scores(result)]
    if setup.horizon > 1:
        lines += ["", f"By steps ahead ({METRICS[metric].title}):", *_by(result, "steps_ahead")]
    lines += ["", f"By period ({METRICS[metric].title}):", *_by(result, "period")]
    lines += [
        "",
        f"Tested on {counted(result.ledger['period'].nunique(), 'period')} (period: {setup.period}) from "
        f"{counted(len(setup.origins), 'origin')}, {setup.origins[0]} to {setup.origins[-1]}.",
        f"Staleness: {result.staleness}",
        f"Drift: {diagnosis.text}",
    ]
    if diagnosis.moving_columns:
        lines.append(f"Columns that move most: {listed([shown(name) for name in diagnosis.moving_columns])}.")
    if len(diagnosis.divergence):
        lines.append(
            f"Estimated Jensen-Shannon divergence from period to period: {diagnosis.js_before:.3f} bits, "
            f"{diagnosis.js_after:.3f} after the learned map, spread (lambda) {diagnosis.spread:.3f}."
        )
    if result.warnings:
        columns = [f"{shown(one.column)} ({_WARNINGS[one.kind]})" for one in result.warnings]
        lines.append(f"Check these columns: {listed(columns, 8)}.")
    if result.command:
        lines += ["", "Fit the recommended model with:", f"  {result.command}"]
    return "\n".join(map(printable, lines))


def _scores(result: BacktestRecord) -> list[str]:
    metrics, deciding = metrics_in(result.ledger), result.setup.metric
    scores = result.overall.set_index("method")[list(metrics)]
    scores.columns = [metric.heading for metric in metrics.values()]
    scores[f"worst {metrics[deciding].heading}"] = result.worst_period.set_index("method")[deciding]
    return _lines(scores, "method")


def _by(result: BacktestRecord, key: str) -> list[str]:
    means = result.by_period if key == "period" else result.by_steps_ahead
    grid = means.pivot(index=key, columns="method", values=result.setup.metric)
    return _lines(grid[list(result.overall["method"])[:_MOST_COLUMNS]], key.replace("_", " "))


def _lines(scores: pd.DataFrame, corner: str) -> list[str]:
    rows = [[str(label), *map(score_cell, values)] for label, *values in scores.itertuples()]
    return aligned([[corner, *scores.columns], *rows], n_labels=1)
