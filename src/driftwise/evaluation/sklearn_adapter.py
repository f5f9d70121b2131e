"""A user's own scikit-learn estimator, given its input in a form that it can take."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from driftwise.data.domains import Domains
from driftwise.data.table import Table
from driftwise.errors import DriftwiseWarning
from driftwise.estimators.base import EvolvingEstimator
from driftwise.features.dense import DenseEncoder
from driftwise.features.schema import Schema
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
        self._dense = DenseEncoder.fit(data.sample(20_000).as_table(), "none")

    def fit(self, X: Any, y: np.ndarray, weight: np.ndarray | None) -> "SklearnAdapter":
        forms: list[Form] = [self._without_time, lambda rows: rows]
        if _picks_columns(self._estimator):
            forms.reverse()
        errors = []
        for form in (*forms, self._as_numbers):
            try:
                inputs = form(X)
                self.model, self._form = self._fitted(inputs, y, weight), form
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

    def _fitted(self, inputs: Any, y: np.ndarray, weight: np.ndarray | None) -> Any:
        model = clone(self._estimator, safe=False)
        unseeded = [
            key for key, value in _settings(model).items() if key.endswith("random_state") and value is None
        ]
        if unseeded:
            model.set_params(**dict.fromkeys(unseeded, self._seed))
        keywords = {} if weight is None else _weight_keyword(model, weight)
        model = self._task.external_model(model, y)
        model.fit(inputs, y, **keywords)
        return model

    def _without_time(self, X: Any) -> Any:
        kept = [at for at, name in enumerate(self._schema.inputs) if name not in self._schema.time]
        return _safe_indexing(X, kept, axis=1)

    def _as_numbers(self, X: Any) -> pd.DataFrame:
        rows = self._schema.rows(Table.of(X)).as_table()
        numbers = self._dense.transform(rows.x)
        names = [rows.columns[at].name for at in self._dense.numeric]
        names += [f"indicator_{at}" for at in range(len(names), numbers.shape[1])]
        return pd.DataFrame(numbers, columns=names)


def _as_frame(inputs: Any) -> pd.DataFrame:
    return inputs.to_pandas() if hasattr(inputs, "to_pandas") else pd.DataFrame(inputs)


def _settings(model: Any) -> dict[str, Any]:
    return model.get_params() if hasattr(model, "get_params") else {}


def _picks_columns(model: Any) -> bool:
    """Whether it chooses its own columns, by names or places that must stay as they are."""
    parts = (model, *_settings(model).values())
    return any(isinstance(part, ColumnTransformer | EvolvingEstimator) for part in parts)


def _weight_keyword(model: Any, weight: np.ndarray) -> dict[str, np.ndarray]:
    prefix = ""
    while isinstance(model, Pipeline):
        step, model = model.steps[-1]
        prefix += f"{step}__"
    if has_fit_parameter(model, "sample_weight"):
        return {f"{prefix}sample_weight": weight}
    message = f"{type(model).__name__} takes no sample weights, so it is fitted without them."
    warnings.warn(message, DriftwiseWarning, stacklevel=2)
    return {}
