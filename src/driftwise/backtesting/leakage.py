"""Columns that look as if they give the answer away, are identifiers, or are time in disguise."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from driftwise.data.domains import Column, Domains
from driftwise.features.schema import Schema
from driftwise.tasks import task_of
from driftwise.wording import shown

_ROWS = 20_000
_FEWEST_ROWS = 40
_TRACKS_TIME = 0.98
_NEARLY_ALL = 0.95
_MANY_VALUES = 50
_NAMES_AN_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|key|uuid|guid))|.*[a-z]I[dD]")


@dataclass(frozen=True)
class ColumnWarning:
    """A column to check. If it `only_tells_rows_apart`, its movement says nothing about drift."""

    column: str
    kind: Literal["leak", "identifier", "time"]
    message: str
    only_tells_rows_apart: bool = False

    def __str__(self) -> str:
        return f"Column {shown(self.column)} {self.message}"


def check_columns(data: Domains, schema: Schema, keep: Collection[str] = ()) -> list[ColumnWarning]:
    """Warnings about the columns of `data`, and about those that its schema left out."""
    found: list[ColumnWarning] = []
    entities = {encoder.name for encoder in schema.derived if encoder.kind == "entity"}
    data = data.sample(_ROWS).only("value")
    if len(data) >= _FEWEST_ROWS:
        task = task_of(data)
        for column, values in zip(data.columns, data.x.T.astype(np.float64), strict=True):
            checked = (
                None if column.input_name in keep else _leak(column, task.leakage(data, column, values)),
                None if column.name in entities else _identifier(column, values),
                _disguised_time(column, values, data),
            )
            found += filter(None, checked)
    already = "driftwise's methods leave it out."
    for name, reason in schema.left_out.items():
        if "identifier" in reason:
            found.append(ColumnWarning(name, "identifier", f"looks like {reason}; {already}"))
        elif reason == "dates":
            found.append(ColumnWarning(name, "time", f"holds dates, which are time in disguise; {already}"))
    return sorted(found, key=lambda warning: warning.kind != "leak")


def _leak(column: Column, feat: str | None) -> ColumnWarning | None:
    if feat is None:
        return None
    message = (
        f"may be target leakage: alone it {feat}. Drop it unless it is known at the row's time, which "
        "--keep says."
    )
    return ColumnWarning(column.input_name, "leak", message)


def _identifier(column: Column, values: np.ndarray) -> ColumnWarning | None:
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    if len(distinct) < _MANY_VALUES or (present % 1).any():
        return None
    # Amounts can all differ too, but they bunch; serial numbers and random keys lie evenly.
    unevenness = np.abs((distinct - distinct[0]) / np.ptp(distinct) - np.linspace(0, 1, len(distinct))).max()
    serial = len(distinct) >= 0.995 * len(present) and unevenness < 0.02 + 1.5 / np.sqrt(len(distinct))
    if not (serial or _NAMES_AN_IDENTIFIER.fullmatch(column.name)):
        return None
    why = "every row has its own whole number" if serial else "by its name and its many values"
    message = f"looks like an identifier ({why}). A model can memorize it; drop it unless it means something."
    return ColumnWarning(column.input_name, "identifier", message, only_tells_rows_apart=True)


def _disguised_time(column: Column, values: np.ndarray, data: Domains) -> ColumnWarning | None:
    rows = pd.DataFrame({"value": values, "time": data.time, "period": data.period}).dropna()
    if rows["value"].nunique() < 2 or rows["period"].nunique() < 3:
        return None
    advice = "Later rows may bring values that no model has seen; consider dropping it."
    commonest = rows.groupby(["period", "value"]).size().groupby("period").max()
    varied = rows["value"].value_counts(normalize=True).iloc[0] < 0.9
    if varied and len(rows) >= 5 * len(commonest) and commonest.sum() >= _NEARLY_ALL * len(rows):
        message = f"looks like time in disguise: it takes one value in each period. {advice}"
        return ColumnWarning(column.input_name, "time", message, only_tells_rows_apart=True)
    correlation = 0.0 if column.categorical else rows["value"].corr(rows["time"], method="spearman")
    ranges = (np.sign(correlation) * rows["value"]).groupby(rows["period"]).quantile([0.05, 0.95]).unstack()
    apart = (ranges[0.95].to_numpy()[:-1] < ranges[0.05].to_numpy()[1:]).mean() >= _NEARLY_ALL
    if abs(correlation) < _TRACKS_TIME and not apart:
        return None
    way = "rises" if correlation > 0 else "falls"
    message = (
        f"looks like time in disguise: it {way} with time (rank correlation {correlation:.2f}). {advice}"
    )
    return ColumnWarning(column.input_name, "time", message, bool(apart or abs(correlation) > 0.999))
