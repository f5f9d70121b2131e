"""A user's scikit-learn estimator as a learner, inside `transport` or among `auto`'s candidates."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from driftwise.errors import DriftwiseError
from driftwise.features.dense import DenseEncoder
from driftwise.methods import Context, Domains, Method, Rows, State
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.stored import RecordedMethod
from driftwise.methods.tabular.array_copy import ArrayCopy
from driftwise.tasks import Task, task_of

_ROWS_COMPARED = 500


@dataclass(kw_only=True)
class OwnLearner(RecordedMethod):
    """It is given scaled numbers with nothing missing, and an indicator for each common category."""

    name: ClassVar[str] = "sklearn"
    tasks = EVERY_TASK
    record = "sklearn-state"
    reads_both = True

    estimator: Any = None

    def check_task(self, task: Task | type[Task]) -> None:
        check_estimator_suits(self.estimator, task)

    def fit(self, data: Domains, context: Context) -> Self:
        self.task_, data = task_of(data), data.as_table()
        self.check_task(self.task_)
        self.encoder_ = DenseEncoder.fit(data)
        x, weight = self._inputs(data), data.weight / data.weight.mean()
        try:
            self.model_ = fitted_copy(
                self.estimator, self.task_, x, data.y, weight if np.ptp(weight) else None, context.seed
            )
            x = x[:: 1 + len(x) // _ROWS_COMPARED]
            predictions = self._predict(x)
        except Exception as error:  # the estimator is not ours, and may raise anything
            raise DriftwiseError(f"{label_of(self.estimator)} could not be fitted: {error}") from error
        self.copy_ = ArrayCopy.of(self.model_, x, predictions)
        return self

    def predict_raw(self, rows: Rows) -> np.ndarray:
        x = self._inputs(rows.as_table())
        return self._predict(x) if self.copy_ is None else self.copy_.predict(x)

    def get_state(self) -> State:
        if self.copy_ is None:
            raise DriftwiseError(
                f"This model cannot be saved: its {label_of(self.estimator)} could be stored only with "
                "pickle, and opening a pickle runs code. scikit-learn's linear models, trees, forests and "
                "boosting can be saved. To keep this one, pickle the whole model yourself, with joblib.dump."
            )
        return super().get_state()

    def _inputs(self, rows: Rows) -> np.ndarray:
        return self.encoder_.transform(rows.x).astype(np.float64)

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self.task_.external_predictions(self.model_, x, np.arange(self.task_.n_outputs))


def is_estimator(value: Any) -> bool:
    return not isinstance(value, type | Method) and hasattr(value, "fit") and hasattr(value, "predict")


def label_of(estimator: Any) -> str:
    return type(getattr(estimator, "_final_estimator", estimator)).__name__


def check_estimator_suits(estimator: Any, task: Task | type[Task]) -> None:
    tags = getattr(getattr(estimator, "_final_estimator", estimator), "__sklearn_tags__", None)
    if tags is not None and tags().estimator_type not in (task.estimator_type, None):
        raise DriftwiseError(
            f"{type(estimator).__name__} is not a {task.estimator_type}. "
            f"Enter one that predicts {task.predicts}."
        )


def parameters_of(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def fitted_copy(
    estimator: Any, task: Task, inputs: Any, y: np.ndarray, weight: np.ndarray | None, seed: int
) -> Any:
    """Seeded wherever the user left the seed open."""
    model = clone(estimator, safe=False)
    unseeded = [
        key for key, value in parameters_of(model).items() if key.endswith("random_state") and value is None
    ]
    if unseeded:
        model.set_params(**dict.fromkeys(unseeded, seed))
    keywords = {} if weight is None else _weight_keyword(model, weight)
    if weight is not None and not keywords:  # it takes no weights, so each row comes as often as it counts
        rows = np.searchsorted(weight.cumsum() / weight.sum(), (np.arange(len(y)) + 0.5) / len(y))
        inputs, y = _safe_indexing(inputs, rows), y[rows]
    model = task.external_model(model, y)
    with config_context(enable_metadata_routing=False):  # routing would have every step ask for the weights
        model.fit(inputs, y, **keywords)
    return model


def _weight_keyword(model: Any, weight: np.ndarray) -> dict[str, np.ndarray]:
    prefix = ""
    while isinstance(model, Pipeline):
        step, model = model.steps[-1]
        prefix += f"{step}__"
    return {f"{prefix}sample_weight": weight} if has_fit_parameter(model, "sample_weight") else {}
