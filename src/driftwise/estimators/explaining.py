"""`explain`, and the importances: an estimator's attribution in the user's own columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.domains import Rows
from driftwise.data.table import distinct_names
from driftwise.features.schema import Schema
from driftwise.lifecycle.attribution import Attribution
from driftwise.lifecycle.background import Background
from driftwise.lifecycle.importances import Importances


def attribution(schema: Schema, background: Background, predict: Callable[[Rows], np.ndarray]) -> Attribution:
    image = schema.image.name if schema.image else None
    now = schema.clock.last + 0.5 * schema.clock.dated
    return Attribution(predict=predict, background=background, inputs=schema.used, image=image, now=now)


def parts_frame(schema: Schema, parts: np.ndarray, index: Any) -> pd.DataFrame:
    """The attribution's parts, with a column for every input, and then `drift` and `baseline`."""
    of_inputs = _by_input(schema, parts[:, :-2])
    names = distinct_names([*of_inputs.columns, "drift", "baseline"])
    return pd.DataFrame(np.hstack([of_inputs, parts[:, -2:]]), index, list(names))


def importance_series(schema: Schema, importances: Importances) -> pd.Series:
    sizes = _by_input(schema, importances.sizes[None]).iloc[0]
    return (sizes / (sizes.sum() or 1.0)).sort_values(ascending=False, kind="stable").rename("importance")


def importance_history(schema: Schema, importances: Importances) -> pd.DataFrame:
    periods = pd.Index([schema.clock.label(start) for start in importances.starts.tolist()], name="from")
    return pd.DataFrame(importances.shares, periods, schema.used)


def _by_input(schema: Schema, values: np.ndarray) -> pd.DataFrame:
    """The calendar's part goes to the time column, and a column that is not used has none."""
    frame = pd.DataFrame(values[:, :-1], columns=schema.used)
    if schema.time:
        frame = pd.concat([frame, pd.Series(values[:, -1], name=schema.time[0])], axis=1)
    return frame.reindex(columns=list(dict.fromkeys([*schema.inputs, *schema.time[:1]])), fill_value=0.0)
