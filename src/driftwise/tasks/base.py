"""What a task supplies: its link, its loss and its metrics."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.text_tables import amount_cell, score_cell, share_cell


class Metric(NamedTuple):
    """`title` names it in a sentence, and `heading` above a column.

    Attributes:
        unit: "target" for a score in the target's own units, and "share" for a share of the rows.
        power: scores are pooled as the mean of this power, and then its root.
        signed: whether it errs on both sides of zero.
        decides: whether a better score means a better model. Errors cancel in a bias, and any interval
            covers more by being wider.
        pooled_by: the column of a table of scores that weighs each period's.
    """

    title: str
    heading: str
    lower_is_better: bool
    unit: Literal["none", "target", "share"] = "none"
    power: int = 1
    signed: bool = False
    decides: bool = True
    pooled_by: str = "weight"

    def merit(self, values: Any) -> Any:
        """Scores, or differences between scores, signed so that more is better."""
        values = abs(values) if self.signed else values
        return -values if self.lower_is_better else values

    def root(self, mean_power: Any) -> Any:
        return mean_power if self.power == 1 else np.maximum(mean_power, 0) ** (1 / self.power)

    def written(self, value: float, size: float = 1.0, sign: str = "") -> str:
        """`size` is that of a usual error, from which scores in the target's units take their precision."""
        if self.unit == "target":
            return amount_cell(value, size, "+" if self.signed else sign)
        return share_cell(value) if self.unit == "share" else score_cell(value, sign)


class Task(Protocol):
    """Predictions are float64 (row, output). Learners work on raw outputs, which `link` turns into them.

    Attributes:
        loss_name: the metric that `loss` is, by which candidates are compared unless the user names another.
        estimator_type, predicts: scikit-learn's word for an estimator of this task, and ours for its targets.
        baselines: the trees that a practitioner would retrain, and the same with recency weights.
        typical_hessian: about that of a row's loss in a raw output.
    """

    name: ClassVar[str]
    metrics: ClassVar[dict[str, Metric]]
    loss_name: ClassVar[str]
    estimator_type: ClassVar[str]
    predicts: ClassVar[str]
    baselines: ClassVar[tuple[str, str]]
    typical_hessian: ClassVar[float]
    n_outputs: int

    @property
    def negligible_loss(self) -> float:
        """A difference in `loss` that is too small to matter."""
        return 0.003

    @property
    def free_outputs(self) -> np.ndarray:
        """The raw outputs that a learner must model. Any other can stay at 0."""
        return np.arange(self.n_outputs)

    def predictions_of(self, method: Any, rows: Rows) -> np.ndarray:
        """A fitted method's predictions of the rows."""

    def targets(self, data: Domains) -> np.ndarray:
        """`data.y` as a learner should aim for it."""

    def link(self, raw: np.ndarray) -> np.ndarray: ...

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        """Raw outputs that `link` turns into these predictions."""

    def losses_and_gradients(self, targets: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a learner minimizes for each row, and its gradient (row, output) in the raw outputs."""

    def derivatives(self, targets: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian of that loss in the `free_outputs`, all shaped (output, row)."""

    def damped_hessian(self, raw: np.ndarray) -> np.ndarray | float:
        """What a mean gradient is divided by to give a safe step in the raw outputs."""
        return 1.0

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Their mean is `loss`, to the power that its metric is pooled by."""

    def sound(self, predictions: np.ndarray) -> bool:
        """Whether these could be predictions at all."""
        return predictions.shape[1:] == (self.n_outputs,) and bool(np.isfinite(predictions).all())

    def responses(self, data: Domains) -> np.ndarray:
        """The target as columns (row, output) of a size near 1, for statistics of how it drifts."""

    def strata(self, data: Domains) -> np.ndarray:
        """Each row's group of like targets, numbered from 0."""

    def as_classes(self, data: Domains) -> Domains:
        """The rows with their strata as classes, for the maps that align like rows with like."""
        return data

    def constant(self, data: Domains) -> np.ndarray:
        """The raw outputs that are best where the inputs say nothing."""

    def learnable(self, rows: Domains, past: Domains) -> Domains:
        """Those of the rows whose targets a learner of `past` could give."""

    def booster(self, **options: Any) -> Any:
        """scikit-learn's histogram boosting."""

    def linear_model(self, l2: float, steps: int, start: Any = None) -> Any:
        """scikit-learn's linear model with this penalty. `start` is a fitted one, which it may reuse."""

    def raw_columns(self, fitted: Any, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Which outputs the `width` columns of a scikit-learn model stand for, and each output's start."""

    def loss(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None = None) -> float: ...

    def scores(
        self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray | None = None
    ) -> dict[str, float]:
        """Every metric of the predictions. One that the rows do not define is NaN."""

    def interval_scores(
        self, y: np.ndarray, bounds: Mapping[str, np.ndarray], weight: np.ndarray
    ) -> dict[str, float]:
        """The metrics of a model's `intervals`, which are NaN for one that has none."""
        return {}

    def stated_chances(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """For each row, the probability given to some event, if any is, and whether that came about."""
        return None

    def prediction_columns(self, predictions: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]: ...

    def widened(self, predictions: np.ndarray, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The predictions of a model that saw only the `known` classes, as if it had seen them all."""
        return predictions

    def external_model(self, model: Any, y: np.ndarray) -> Any:
        """A user's scikit-learn estimator, wrapped in whatever it needs to give this task's predictions."""
        return model

    def external_predictions(self, fitted: Any, inputs: Any, classes: np.ndarray) -> np.ndarray: ...

    def checkpoint_scores(self, rows: Domains, predictions: np.ndarray) -> dict[str, float]:
        """The scores that choose a network's checkpoint, the deciding one first."""

    def pooling_weights(self, y: np.ndarray, predictions: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The weights, summing to 1, whose average of predictions (member, row, output) has least loss."""
