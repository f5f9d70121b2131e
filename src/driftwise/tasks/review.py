"""What a model's reviewers ask for: cut-offs for two classes, calibration, and results by segment."""

from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.table import RawColumn, Table, alike_spellings
from driftwise.errors import DriftwiseError
from driftwise.tasks import METRICS
from driftwise.tasks.base import Task
from driftwise.tasks.class_metrics import ranking_scores
from driftwise.text_tables import TextTable, amount_cell, score_cell, share_cell

SHARES_FLAGGED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
_MOST_SEGMENTS, _BANDS = 200, 10
_CALIBRATION_BINS, _ROWS_A_BIN = 10, 30
_EMPTY = "(empty)"


def cut_offs(hit: np.ndarray, chance: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """What flagging the rows at or above each `cut_off` would do. `rest` is the rate among the others."""
    order = np.argsort(-chance, kind="stable")
    chance, flagged, caught = chance[order], weight[order].cumsum(), (weight * hit)[order].cumsum()
    cuts = np.unique(chance[flagged.searchsorted(np.array(SHARES_FLAGGED) * flagged[-1] * (1 - 1e-12))])[::-1]
    at = (-chance).searchsorted(-cuts, "right") - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        return pd.DataFrame(
            {
                "cut_off": cuts,
                "flagged": flagged[at] / flagged[-1],
                "precision": caught[at] / flagged[at],
                "recall": caught[at] / caught[-1],
                "rest": (caught[-1] - caught[at]) / (flagged[-1] - flagged[at]),
            }
        )


def calibration(stated: np.ndarray, came_about: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """Stated probability against observed frequency, in bins of equal size."""
    n_bins = int(np.clip(len(stated) // _ROWS_A_BIN, 1, _CALIBRATION_BINS))
    bins = np.searchsorted(np.quantile(stated, np.arange(1, n_bins) / n_bins), stated)
    rows = pd.DataFrame({"predicted": stated * weight, "observed": came_about * weight, "weight": weight})
    sums = rows.groupby(bins).sum()
    means = sums[["predicted", "observed"]].div(sums["weight"], axis=0)
    return means.assign(n_rows=rows.groupby(bins).size()).reset_index(drop=True)


def segments_of(table: Table, segment: Any) -> pd.Series:
    """Each row's segment, from a column's name or from a value for each row.

    Many numbers are cut in bands.
    """
    if np.ndim(segment) == 0:
        column = table.raw(table.find(segment, "--segment"))
    elif len(segment) == len(table):
        column = Table((str(getattr(segment, "name", None) or "segment"),), (segment,), len(table)).raw(0)
    else:
        raise DriftwiseError("--segment must name a column, or give a value for each row.")
    return _segments(column).rename(column.name)


def _segments(column: RawColumn) -> pd.Series:
    (text, index), (numbers, stray) = column.distinct, column.numbers.read()
    cells = pd.Series(np.where(column.empty, _EMPTY, np.array(text.to_pylist(), object)[index]), dtype=object)
    cells = cells.map(alike_spellings(cells.value_counts().to_dict()))
    if cells.nunique() > _MOST_SEGMENTS and len(stray):
        raise DriftwiseError(
            f"The --segment column {column.name!r} has {cells.nunique():,} values, and the limit is "
            f"{_MOST_SEGMENTS}. Group them first."
        )
    if cells.nunique() > _MOST_SEGMENTS:
        bands = pd.Series(numbers).groupby(pd.qcut(numbers, _BANDS, labels=False, duplicates="drop"))
        ends = zip(bands.transform("min"), bands.transform("max"), strict=True)
        cells = pd.Series([_EMPTY if np.isnan(low) else f"{low:g} to {high:g}" for low, high in ends])
    in_order = cells.iloc[np.argsort(numbers, kind="stable")] if not len(stray) else cells.sort_values()
    return pd.Series(pd.Categorical(cells, in_order.unique()))


def accuracies(task: Task, y: np.ndarray, decided: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """Of these classes, which need not be the likeliest."""
    scores = task.scores(y, np.eye(task.n_outputs)[decided], weight)
    return {name: scores[name] for name in ("accuracy", "balanced_accuracy")}


def segment_scores(
    task: Task,
    segments: pd.Series,
    y: np.ndarray,
    predicted: np.ndarray,
    weight: np.ndarray,
    positive: int | None,
    decided: np.ndarray | None,
) -> pd.DataFrame:
    """Each segment's scores, and its mean `observed` and `predicted` number or rate of the positive class.

    `decided` is each row's class, where a threshold chooses it.
    """
    found = []
    for segment, rows in (
        segments.reset_index(drop=True).groupby(segments.array, observed=True).indices.items()
    ):
        scores = task.scores(y[rows], predicted[rows], weight[rows]) | ranking_scores(
            y[rows], predicted[rows], weight[rows]
        )
        if decided is not None:
            scores |= accuracies(task, y[rows], decided[rows], weight[rows])
        if positive is not None or task.n_outputs == 1:
            pair = (y, predicted[:, 0]) if positive is None else (y == positive, predicted[:, positive])
            means = (float(np.average(one[rows], weights=weight[rows])) for one in pair)
            scores = dict(zip(("observed", "predicted"), means, strict=True)) | scores
        found.append({"segment": segment, "n_rows": len(rows)} | scores)
    order = {name: at for at, name in enumerate(segments.cat.categories)}
    return pd.DataFrame(sorted(found, key=lambda row: order[row["segment"]]))


def cut_off_table(frame: pd.DataFrame, title: str) -> TextTable:
    header = ["flagged", "precision", "recall", "rate in the rest"]
    rows = [[*map(share_cell, own)] for own in frame[["flagged", "precision", "recall", "rest"]].to_numpy()]
    if "cut_off" in frame:
        header, rows = (
            ["cut-off", *header],
            [[f"{cut:.4g}", *row] for cut, row in zip(frame["cut_off"], rows, strict=True)],
        )
    return TextTable(title, header, rows)


def segment_table(frame: pd.DataFrame, name: str) -> TextTable:
    labels = [one for one in ("segment", "method") if one in frame]
    scores = [
        one
        for one in ("observed", "predicted", "rmse", "mae", "log_loss", "accuracy", "gini", "ks")
        if one in frame
    ]
    size = float(frame["rmse"].median()) if "rmse" in frame else None
    rows = [
        [
            *(str(row[one]) for one in labels),
            f"{row['n_rows']:,}",
            *(score_cell(row[one]) if size is None else amount_cell(row[one], size) for one in scores),
        ]
        for row in frame.to_dict("records")
    ]
    header = [name, *labels[1:], "rows", *(METRICS[one].heading if one in METRICS else one for one in scores)]
    return TextTable(f"By {name}", header, rows, len(labels))
