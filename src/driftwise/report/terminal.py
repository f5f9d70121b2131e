"""A backtest as plain text, for the terminal."""

import math
import unicodedata
from typing import TYPE_CHECKING

from rich.cells import cell_len

from driftwise.evaluation.naming import METRIC_NAMES
from driftwise.model_selection.metrics import METRICS
from driftwise.wording import counted, listed, shown

if TYPE_CHECKING:
    from driftwise.evaluation.result import BacktestResult

_MOST_COLUMNS = 6
_HEADINGS = ("accuracy", "balanced", "log loss", "Brier", "ROC AUC")
_SUSPICIONS = {"leak": "may give the answer away", "identifier": "identifier", "time": "time in disguise"}


def number(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}.3f}"


def as_text(result: "BacktestResult") -> str:
    setup, diagnosis, metric = result.setup, result.diagnosis, result.setup.metric
    lines = [result.verdict.text, "", *_scores(result)]
    if setup.horizon > 1:
        lines += ["", f"By steps ahead ({METRIC_NAMES[metric]}):", *_by(result, "steps_ahead")]
    lines += ["", f"By period ({METRIC_NAMES[metric]}):", *_by(result, "period")]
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
        suspects = [f"{shown(one.column)} ({_SUSPICIONS[one.kind]})" for one in result.warnings]
        lines.append(f"Check these columns: {listed(suspects, 8)}.")
    if result.command:
        lines += ["", "Fit the recommended model with:", f"  {result.command}"]
    return "\n".join(map(_printable, lines))


def _scores(result: "BacktestResult") -> list[str]:
    worst = result.worst_period[result.setup.metric]
    rows = [
        [row["method"], *(number(row[name]) for name in METRICS), number(score)]
        for row, score in zip(result.overall.to_dict("records"), worst, strict=True)
    ]
    return _table(["method", *_HEADINGS, f"worst {_HEADINGS[METRICS.index(result.setup.metric)]}"], rows)


def _by(result: "BacktestResult", key: str) -> list[str]:
    means = result.by_period if key == "period" else result.by_steps_ahead
    grid = means.pivot(index=key, columns="method", values=result.setup.metric)
    grid = grid[list(result.overall["method"])[:_MOST_COLUMNS]]
    rows = [[str(place), *map(number, values)] for place, *values in grid.itertuples()]
    return _table([key.replace("_", " "), *grid.columns], rows)


def _table(headings: list[str], rows: list[list[str]]) -> list[str]:
    cells = [[_printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *others in cells:
        aligned = (
            " " * (width - cell_len(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)
        )
        lines.append("  ".join([first + " " * (widths[0] - cell_len(first)), *aligned]))
    return lines


def _printable(text: str) -> str:
    """Text with control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
