"""Classes: predictions are probabilities, raw outputs are logits, and the loss is log loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.domains import Domains, Rows
from driftwise.tasks import class_metrics
from driftwise.tasks.base import Task
from driftwise.tasks.probabilities import logistic_penalty, mixture_weights

_ABSENT_CLASS_LOGIT = -12.0
_CALIBRATION_FOLDS = 3


@dataclass(frozen=True)
class Classification(Task):
    name = "classification"
    metrics = class_metrics.METRICS
    loss_name = "log_loss"
    typical_hessian = 0.125
    estimator_type, predicts = "classifier", "classes"
    baselines = "trees", "recent-trees"

    n_outputs: int

    @property
    def free_outputs(self) -> np.ndarray:
        return np.arange(self.n_outputs == 2, self.n_outputs)

    def predictions_of(self, method: Any, rows: Rows) -> np.ndarray:
        # A method of the user's may give its probabilities under scikit-learn's name.
        return getattr(method, "predict_proba", method.predict_raw)(rows)

    def targets(self, data: Domains) -> np.ndarray:
        return data.y

    def link(self, raw: np.ndarray) -> np.ndarray:
        odds = np.exp(raw - raw.max(axis=-1, keepdims=True))  # SciPy's takes five times as long for one row
        return odds / odds.sum(axis=-1, keepdims=True)

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(predictions, np.exp(_ABSENT_CLASS_LOGIT)))

    def losses_and_gradients(self, targets: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradients, right = self.link(raw), (np.arange(len(raw)), targets)
        losses = -np.log(gradients[right].astype(np.float64) + 1e-30)
        gradients[right] -= 1
        return losses, gradients

    def derivatives(self, targets: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        proba = 0.5 + 0.5 * np.tanh(raw / 2) if self.n_outputs == 2 else self.link(raw.T).T
        return proba - (targets == self.free_outputs[:, None]), proba * (1 - proba)

    def damped_hessian(self, raw: np.ndarray) -> np.ndarray:
        proba = self.link(raw)
        return 2 * (proba * (1 - proba) + 0.1)

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return class_metrics.row_losses(y, predictions)

    def sound(self, predictions: np.ndarray) -> bool:
        if not super().sound(predictions):
            return False
        return bool((predictions >= 0).all() and np.allclose(predictions.sum(axis=1), 1, atol=1e-3))

    def responses(self, data: Domains) -> np.ndarray:
        return (data.y[:, None] == np.arange(self.n_outputs)).astype(np.float64)

    def strata(self, data: Domains) -> np.ndarray:
        return data.y

    def constant(self, data: Domains) -> np.ndarray:
        shares = np.bincount(data.y, data.weight, self.n_outputs) / data.weight.sum()
        return np.log(np.maximum(shares, np.exp(_ABSENT_CLASS_LOGIT)))

    def learnable(self, rows: Domains, past: Domains) -> Domains:
        return rows.take(np.isin(rows.y, past.y))

    def booster(self, **options: Any) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(**options)

    def linear_model(self, l2: float, steps: int, start: Any = None) -> Any:
        from sklearn.linear_model import LogisticRegression

        return (start or LogisticRegression(max_iter=steps, warm_start=True)).set_params(
            **logistic_penalty(l2)
        )

    def raw_columns(self, fitted: Any, width: int) -> tuple[np.ndarray, np.ndarray]:
        start = np.full(self.n_outputs, _ABSENT_CLASS_LOGIT)
        start[fitted.classes_] = 0.0
        return fitted.classes_[-width:], start

    def loss(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None = None) -> float:
        return class_metrics.log_loss(y, predictions, weight)

    def scores(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None = None
    ) -> dict[str, float]:
        return class_metrics.score(y, predictions, weight)

    def stated_chances(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With two classes the event is the second class; with more, that the likeliest class is right."""
        chosen = np.ones(len(y), int) if predictions.shape[1] == 2 else predictions.argmax(axis=1)
        return predictions[np.arange(len(y)), chosen], y == chosen

    def prediction_columns(self, predictions: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
        return {f"proba_{label}": column for label, column in zip(classes, predictions.T, strict=True)}

    def widened(self, predictions: np.ndarray, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
        full = np.zeros((len(predictions), len(classes)))
        full[:, pd.Index(classes).get_indexer(pd.Index(known))] = predictions
        return full

    def external_model(self, model: Any, y: np.ndarray) -> Any:
        from sklearn.calibration import CalibratedClassifierCV

        only_scores = not hasattr(model, "predict_proba") and hasattr(model, "decision_function")
        if only_scores and pd.Series(y).value_counts().min() >= _CALIBRATION_FOLDS:
            # A temperature makes probabilities of the scores, and changes neither labels nor ranking.
            return CalibratedClassifierCV(model, method="temperature", cv=_CALIBRATION_FOLDS, ensemble=False)
        return model

    def external_predictions(self, fitted: Any, inputs: Any, classes: np.ndarray) -> np.ndarray:
        known = np.asarray(fitted.classes_)
        if hasattr(fitted, "predict_proba"):
            proba = np.asarray(fitted.predict_proba(inputs), np.float64)
        elif hasattr(fitted, "decision_function"):
            scores = np.asarray(fitted.decision_function(inputs), np.float64)
            proba = self.link(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores)
        else:
            proba = np.asarray(fitted.predict(inputs)).reshape(-1, 1) == known
        return self.widened(proba, known, classes)

    def checkpoint_scores(self, rows: Domains, predictions: np.ndarray) -> dict[str, float]:
        """Both papers choose by accuracy."""
        accuracy = float(np.average(predictions.argmax(axis=1) == rows.y, weights=rows.weight))
        return {"accuracy": accuracy, "log_loss": self.loss(rows.y, np.nan_to_num(predictions), rows.weight)}

    def pooling_weights(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return mixture_weights(predictions[:, np.arange(len(y)), y], weight)
