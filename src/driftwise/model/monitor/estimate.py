"""The score that new rows will have if the rule still holds, from the model's own doubt about each."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from driftwise.data.domains import effective_count
from driftwise.model.monitor.score_range import expected_range
from driftwise.tasks import Task
from driftwise.tasks.class_metrics import PROBABILITY_FLOOR, row_losses
from driftwise.validation.out_of_time import OutOfTime

_TAIL, _Z = 0.05, 1.645
# How far a model's log odds are usually off, in their slope and in each class's level.
_DOUBT_OF_THE_SLOPE, _DOUBT_OF_A_LEVEL = 0.15, 0.15
_LUCK_OF_AN_AUC = 0.01


def estimated_scores(
    task: Task, predictions: np.ndarray, error_sizes: np.ndarray | None, tested: OutOfTime
) -> dict[str, dict[str, Any]]:
    """By metric: the `estimate`, its 90% range from `low` to `high`, and the `last` score that is known."""
    last, found = task.scores(tested.y, tested.predictions[0], tested.weight), {}
    if error_sizes is not None:
        loss = float(np.sqrt(np.mean(error_sizes**2)))
    else:
        chances = _calibrated(predictions, tested)
        loss = float(-(chances * _logs(predictions)).sum(axis=1).mean())
        if task.n_outputs == 2 and np.isfinite(last["roc_auc"]):
            # Each row counts as both classes, by its chance of each.
            y, score = np.arange(2).repeat(len(chances)), np.tile(predictions[:, 1], 2)
            area = float(roc_auc_score(y, score, sample_weight=chances.T.ravel()))
            shares = np.bincount(tested.y, tested.weight) / tested.weight.sum()
            counts = np.append(chances.sum(axis=0), shares * effective_count(tested.weight))
            # Hanley and McNeil's variance, for scores of two normal classes.
            margin = _Z * np.sqrt(area * (1 - area) / 3.5 * np.sum(1 / counts.clip(1)) + _LUCK_OF_AN_AUC**2)
            found["roc_auc"] = area, max(0.0, area - margin), min(1.0, area + margin)
    ends = expected_range(task, tested, len(predictions), _TAIL)
    unit = loss / (ends["expected"] or 1.0)
    found[task.loss_name] = loss, unit * ends["low"], max(loss, unit * ends["high"])
    return {
        name: dict(zip(("estimate", "low", "high", "last"), map(float, (*own, last[name])), strict=True))
        for name, own in found.items()
    }


def _logs(proba: np.ndarray) -> np.ndarray:
    return np.log(proba.clip(PROBABILITY_FLOOR))


def _calibrated(proba: np.ndarray, tested: OutOfTime) -> np.ndarray:
    """With the slope and the levels that the out-of-time rows call for."""
    logs, weight = _logs(tested.predictions[0]), tested.weight / tested.weight.mean()
    doubt = np.r_[_DOUBT_OF_THE_SLOPE, np.full(logs.shape[1], _DOUBT_OF_A_LEVEL)]
    outcomes = np.eye(logs.shape[1])[tested.y]

    def moved(logs: np.ndarray, change: np.ndarray) -> np.ndarray:
        return softmax((1 + change[0]) * logs + change[1:], axis=1)

    def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
        chances = moved(logs, change)
        errors = weight[:, None] * (chances - outcomes)
        slopes = np.r_[np.sum(errors * logs), errors.sum(axis=0)] + change / doubt**2
        return weight @ row_losses(tested.y, chances) + np.sum((change / doubt) ** 2) / 2, slopes

    return moved(_logs(proba), minimize(cost, 0 * doubt, jac=True, method="L-BFGS-B").x)
