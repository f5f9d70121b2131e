"""A user's own scikit-learn estimator, given its input in a form that it can take."""

from collections.abc import Callable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.utils import _safe_indexing

from driftwise.data.domains import Domains
from driftwise.data.parsing.spellings import Spellings
from driftwise.data.table import Table
from driftwise.estimators import EvolvingEstimator
from driftwise.features.dense import DenseEncoder
from driftwise.features.schema import Schema
from driftwise.methods.tabular.own_learner import fitted_copy, parameters_of
from driftwise.tasks import task_of

Form = Callable[[Any], Any]


class SklearnAdapter:
    """Fits a copy of an estimator on the first form of the training rows that it accepts.

    The forms are the user's columns without the time, the same with it, and a table of numbers with
    nothing missing. Test rows play no part in that choice.

    Attributes:
        model: the fitted copy.
    """

    def __init__(self, estimator: Any, schema: Schema, data: Domains, seed: int) -> None:
        self._estimator, self._schema, self._seed, self._task = estimator, schema, seed, task_of(data)
        self._unused = {
            *schema.plan.time,
            *(one.column for one in schema.plan.findings if one.kind in ("leak", "dropped")),
        }
        self._leaks = [
            at for at, name in enumerate(schema.plan.inputs) if name in self._unused - {*schema.plan.time}
        ]
        self._dense = DenseEncoder.fit(data.sample(20_000).as_table(), "none")

    def fit(self, X: Any, y: np.ndarray, weight: np.ndarray | None) -> "SklearnAdapter":
        forms: list[Form] = [self._without_time, lambda rows: _emptied(rows, self._leaks)]
        if _picks_columns(self._estimator):
            forms.reverse()
        errors = []
        for form in (*forms, self._as_numbers):
            try:
                inputs = form(X)
                self.model, self._form = (
                    fitted_copy(self._estimator, self._task, inputs, y, weight, self._seed),
                    form,
                )
            except Exception as error:  # scikit-learn refuses text and gaps with errors of several kinds
                errors.append(error)
                continue
            self._usual = _as_frame(inputs[:20_000]).median(numeric_only=True).to_dict()
            return self
        raise errors[0 if _picks_columns(self._estimator) else -1]

    def predictions(self, X: Any, classes: np.ndarray) -> np.ndarray:
        inputs = self._form(X)
        try:
            return self._task.external_predictions(self.model, inputs, classes)
        except ValueError:  # the training rows had no gaps, and these have
            filled = _as_frame(inputs).fillna(self._usual)
            filled = filled if hasattr(inputs, "columns") else filled.to_numpy()
            return self._task.external_predictions(self.model, filled, classes)

    def _without_time(self, X: Any) -> Any:
        kept = [at for at, name in enumerate(self._schema.plan.inputs) if name not in self._unused]
        return _safe_indexing(X, kept, axis=1)

    def _as_numbers(self, X: Any) -> pd.DataFrame:
        rows = self._schema.rows(Table.of(X), Spellings(strict=False)).as_table()
        numbers = self._dense.transform(rows.x)
        names = [rows.columns[at].name for at in self._dense.numeric]
        names += [f"indicator_{at}" for at in range(len(names), numbers.shape[1])]
        return pd.DataFrame(numbers, columns=names)


def _as_frame(inputs: Any) -> pd.DataFrame:
    return inputs.to_pandas() if hasattr(inputs, "to_pandas") else pd.DataFrame(inputs)


def _picks_columns(model: Any) -> bool:
    """Whether it chooses its own columns, by names or places that must stay as they are."""
    parts = (model, *parameters_of(model).values())
    return any(isinstance(part, ColumnTransformer | EvolvingEstimator) for part in parts)


def _emptied(X: Any, places: list[int]) -> Any:
    """A copy in which these columns are empty."""
    if not places:
        return X
    if isinstance(X, np.ndarray):
        return np.where(np.isin(np.arange(X.shape[1]), places), np.nan, X)
    frame = nw.from_native(X, eager_only=True)
    empty = nw.new_series("", np.full(len(frame), np.nan), backend=frame.implementation)
    return frame.with_columns(empty.alias(frame.columns[at]) for at in places).to_native()
