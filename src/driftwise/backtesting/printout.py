"""A backtest as plain text, for the terminal."""

import numpy as np
import pandas as pd

from driftwise.backtesting.record import BacktestRecord
from driftwise.backtesting.scoring import average, metrics_in
from driftwise.tasks import METRICS
from driftwise.text_tables import aligned
from driftwise.wording import counted, listed, printable, shown

_MOST_COLUMNS, _MOST_ROWS = 6, 5
_WARNINGS = {"leak": "possible target leakage", "identifier": "identifier", "time": "time in disguise"}


def printout(result: BacktestRecord) -> str:
    setup, diagnosis = result.setup, result.diagnosis
    lines = [result.verdict.text, "", *_scores(result)]
    lines += filter(None, [result.about_threshold, result.about_new_classes])
    if setup.coverage is not None:
        lines.append(
            "Bias is the mean prediction less the mean target. Coverage is that of intervals meant to hold "
            f"{100 * setup.coverage:g}%."
        )
    for key in ["steps_ahead"] * (setup.horizon > 1) + ["period"]:
        lines += ["", f"By {key.replace('_', ' ')} ({METRICS[setup.metric].title}):", *_by(result, key)]
    for table in result.review:
        lines += ["", f"{table.title}:", *aligned([table.header, *table.rows], table.n_labels)]
    lines += [
        "",
        f"Tested on {counted(result.score_table['period'].nunique(), 'period')} (period: {setup.period}) "
        f"from {counted(len(setup.origins), 'origin')}, {setup.origins[0]} to {setup.origins[-1]}.",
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
    if important := [
        f"{shown(name)} {share:.0%}" for name, share in result.importances.items() if share >= 0.005
    ]:
        lines.append(f"Columns that matter most to {result.explained}: {listed(important, 5)}.")
    if result.retraining is not None:
        lines.append(f"Retraining: {result.retraining.text}")
    lines += ["", f"Next: {result.next_step}"]
    if result.command:
        lines += ["", "Fit the recommended model with:", f"  {result.command}"]
    return "\n".join(map(printable, lines))


def _scores(result: BacktestRecord) -> list[str]:
    metrics, deciding = metrics_in(result.score_table), result.setup.metric
    scores = result.overall.set_index("method")[list(metrics)]
    scores["worst"] = result.worst_period.set_index("method")[deciding]
    headings = [*(metric.heading for metric in metrics.values()), f"worst {metrics[deciding].heading}"]
    return _lines(result, scores.set_axis(headings, axis=1), "method", [*metrics, deciding])


def _by(result: BacktestRecord, key: str) -> list[str]:
    """Neighbours are pooled, so that the whole fits a screen. The report has each."""
    scores, metric = result.score_table, result.setup.metric
    places = np.sort(scores[key].unique())
    spans = {
        place: " to ".join(dict.fromkeys(map(str, own[[0, -1]])))
        for own in np.array_split(places, min(len(places), _MOST_ROWS))
        for place in own
    }
    means = average(scores.assign(span=scores[key].map(spans)), "span")
    methods = list(result.overall["method"])[:_MOST_COLUMNS]
    grid = means.pivot(index="span", columns="method", values=metric).loc[
        [*dict.fromkeys(spans.values())], methods
    ]
    return _lines(result, grid, key.replace("_", " "), [metric] * len(methods))


def _lines(result: BacktestRecord, scores: pd.DataFrame, corner: str, metrics: list[str]) -> list[str]:
    """`metrics` names that of each column."""
    rows = [[str(label), *map(result.written, values, metrics)] for label, *values in scores.itertuples()]
    return aligned([[corner, *scores.columns], *rows], n_labels=1)
