"""Numbers: a prediction is the mean, raw outputs are standardized, and the loss is squared error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import nnls

from driftwise.data.domains import Domains, Rows
from driftwise.tasks.base import Metric, Task

_STRATA = 4
SERIES_METRICS = {
    "mase": Metric("MASE", "MASE", True, pooled_by="n_scaled"),
    "wape": Metric("WAPE", "WAPE", True, "share", pooled_by="volume"),
}


def pinball_loss(y: np.ndarray, quantiles: Mapping[float, np.ndarray], weight: np.ndarray) -> float:
    """The mean over the levels."""
    losses = [np.maximum(level * (y - own), (1 - level) * (own - y)) for level, own in quantiles.items()]
    return float(np.average(np.mean(losses, axis=0), weights=weight))


def series_scores(
    y: np.ndarray, predicted: np.ndarray, median: np.ndarray, weight: np.ndarray, unit: np.ndarray
) -> dict[str, float]:
    """`unit` is the past naive error of each row's series; NaN where it has none."""
    errors, scaled, volume = weight * abs(predicted - y), ~np.isnan(unit), float(weight @ abs(y))
    count = float(weight[scaled].sum())
    return {
        "mase": float((weight * abs(median - y) / unit)[scaled].sum()) / count if count else math.nan,
        "wape": float(errors.sum()) / volume if volume else math.nan,
        "n_scaled": count,
        "volume": volume,
    }


@dataclass(frozen=True)
class Regression(Task):
    """`centre` and `scale` are the mean and the standard deviation of the targets that were learned from."""

    name = "regression"
    metrics: ClassVar[dict[str, Metric]] = {
        "rmse": Metric("RMSE", "RMSE", True, "target", power=2),
        "mae": Metric("MAE", "MAE", True, "target"),
        "pinball": Metric("pinball loss", "pinball", True, "target"),
        "bias": Metric("bias", "bias", True, "target", signed=True, decides=False),
        "coverage": Metric("coverage", "coverage", False, "share", decides=False),
    }
    loss_name = "rmse"
    typical_hessian = 1.0
    estimator_type, predicts = "regressor", "numbers"
    baselines = "dated-trees", "recent-dated-trees"
    n_outputs = 1

    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, data: Domains) -> Self:
        if not np.ptp(data.y):
            return cls(float(data.y[0]))
        centre = float(np.average(data.y, weights=data.weight))
        return cls(centre, math.sqrt(np.average((data.y - centre) ** 2, weights=data.weight)) or 1.0)

    @property
    def negligible_loss(self) -> float:
        return 0.003 * self.scale

    def predictions_of(self, method: Any, rows: Rows) -> np.ndarray:
        return np.asarray(method.predict_raw(rows), np.float64).reshape(len(rows), 1)

    def targets(self, data: Domains) -> np.ndarray:
        return ((data.y - self.centre) / self.scale).astype(np.float32)

    def link(self, raw: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * raw

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions - self.centre) / self.scale

    def losses_and_gradients(self, targets: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = raw - targets[:, None]
        return errors[:, 0].astype(np.float64) ** 2 / 2, errors

    def derivatives(self, targets: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return raw - targets, np.ones_like(raw)

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return (predictions[:, 0] - y) ** 2

    def responses(self, data: Domains) -> np.ndarray:
        return self.targets(data).clip(-4, 4)[:, None] / 2

    def strata(self, data: Domains) -> np.ndarray:
        """Quartiles of the target within each period, so that a moving level does not empty any."""
        order = np.lexsort((data.y, data.period))
        _, first, period, sizes = np.unique(
            data.period[order], return_index=True, return_inverse=True, return_counts=True
        )
        strata = np.empty(len(data), np.int64)
        strata[order] = _STRATA * (np.arange(len(data)) - first[period] + 0.5) / sizes[period]
        return strata

    def as_classes(self, data: Domains) -> Domains:
        return replace(data, y=self.strata(data), classes=tuple(f"quartile {k + 1}" for k in range(_STRATA)))

    def constant(self, data: Domains) -> np.ndarray:
        return np.array([np.average(self.targets(data), weights=data.weight)])

    def learnable(self, rows: Domains, past: Domains) -> Domains:
        return rows

    def booster(self, **options: Any) -> Any:
        from sklearn.ensemble import HistGradientBoostingRegressor

        return HistGradientBoostingRegressor(**options)

    def linear_model(self, l2: float, steps: int, start: Any = None) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(l2)

    def raw_columns(self, fitted: Any, width: int) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(1, np.int64), np.zeros(1)

    def loss(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None = None) -> float:
        return math.sqrt(np.average((predictions[:, 0] - y) ** 2, weights=weight))

    def scores(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None = None
    ) -> dict[str, float]:
        """Bias is the mean of the predictions less that of the targets."""
        errors = predictions[:, 0] - y
        mae, bias = (float(np.average(each, weights=weight)) for each in (abs(errors), errors))
        return {"rmse": self.loss(y, predictions, weight), "mae": mae, "bias": bias}

    def interval_scores(
        self, y: np.ndarray, bounds: Mapping[str, np.ndarray], weight: np.ndarray
    ) -> dict[str, float]:
        if not bounds:
            return {"coverage": math.nan}
        return {
            "coverage": float(np.average((bounds["lower"] <= y) & (y <= bounds["upper"]), weights=weight))
        }

    def prediction_columns(self, predictions: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
        return {"prediction": predictions[:, 0]}

    def external_predictions(self, fitted: Any, inputs: Any, classes: np.ndarray) -> np.ndarray:
        return np.asarray(fitted.predict(inputs), np.float64).reshape(-1, 1)

    def checkpoint_scores(self, rows: Domains, predictions: np.ndarray) -> dict[str, float]:
        return {"rmse": self.loss(rows.y, np.nan_to_num(predictions), rows.weight)}

    def pooling_weights(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The shortest vector in the hull of the members' errors, which one more row makes least squares."""
        errors = (predictions[:, :, 0] - y) * np.sqrt(weight / weight.sum())
        errors /= np.linalg.norm(errors, axis=1).min() + 1e-9 * self.scale
        wanted = np.append(np.zeros(len(y)), 1.0)
        weights = nnls(np.vstack([errors.T, np.ones(len(errors))]), wanted)[0]
        return weights / weights.sum()
