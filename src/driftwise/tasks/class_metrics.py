"""Scores of predicted probabilities. A score that the rows do not define is NaN."""

import math

import numpy as np
from sklearn.metrics import roc_auc_score

from driftwise.tasks.metric import Metric

METRICS = {
    "accuracy": Metric("accuracy", "accuracy", False),
    "balanced_accuracy": Metric("balanced accuracy", "balanced", False),
    "log_loss": Metric("log loss", "log loss", True),
    "brier": Metric("Brier score", "Brier", True),
    "roc_auc": Metric("ROC AUC", "ROC AUC", False),
}
PROBABILITY_FLOOR = 1e-4
"""No single row can cost more than -log of this."""


def row_losses(y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    """The log loss of each row. `y` holds column indices of `proba`."""
    return -np.log(np.maximum(proba[np.arange(len(y)), y], PROBABILITY_FLOOR))


def log_loss(y: np.ndarray, proba: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(np.average(row_losses(y, proba), weights=weight))


def score(y: np.ndarray, proba: np.ndarray, weight: np.ndarray | None = None) -> dict[str, float]:
    """Every metric. With two classes, Brier is that of one class; with more, the sum over classes."""
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, np.float64)
    scores = dict.fromkeys(METRICS, math.nan)
    if weight.sum() <= 0:
        return scores
    n_classes = proba.shape[1]
    right = proba.argmax(axis=1) == y
    totals = np.bincount(y, weight, n_classes)
    present = np.flatnonzero(totals)
    squared_error = (proba**2).sum(axis=1) - 2 * proba[np.arange(len(y)), y] + 1
    scores["accuracy"] = float(np.average(right, weights=weight))
    scores["log_loss"] = log_loss(y, proba, weight)
    scores["brier"] = float(np.average(squared_error, weights=weight)) / (2 if n_classes == 2 else 1)
    if len(present) > 1:
        recalls = np.bincount(y, weight * right, n_classes)[present] / totals[present]
        scores["balanced_accuracy"] = float(recalls.mean())
        areas = [roc_auc_score(y == k, proba[:, k], sample_weight=weight) for k in present]
        scores["roc_auc"] = float(np.mean(areas))
    return scores
