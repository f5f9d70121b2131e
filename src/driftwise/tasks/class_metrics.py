"""The metrics of classes: of their probabilities, and of a decision for one."""

import math

import numpy as np
from sklearn.metrics import auc, average_precision_score, roc_auc_score, roc_curve

from driftwise.tasks.base import Metric

METRICS = {
    "accuracy": Metric("accuracy", "accuracy", False),
    "balanced_accuracy": Metric("balanced accuracy", "balanced", False),
    "log_loss": Metric("log loss", "log loss", True),
    "brier": Metric("Brier score", "Brier", True),
    "roc_auc": Metric("ROC AUC", "ROC AUC", False),
}
PROBABILITY_FLOOR = 1e-4
"""No single row can cost more than -log of this."""
DECISION_METRICS = {
    "average_precision": Metric("average precision", "avg precision", False, pooled_by="positives"),
    "recall": Metric("recall", "recall", False, "share", decides=False, pooled_by="positives"),
    "precision": Metric("precision", "precision", False, "share", decides=False, pooled_by="flagged"),
}
RANKING_METRICS = {"gini": Metric("Gini", "Gini", False), "ks": Metric("KS", "KS", False)}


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


def ranking_scores(y: np.ndarray, proba: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """Gini and Kolmogorov-Smirnov for two classes, which are the same whichever is taken as positive."""
    if proba.shape[1] != 2:
        return {}
    if not (weight[y == 0].any() and weight[y == 1].any()):
        return dict.fromkeys(RANKING_METRICS, math.nan)
    false, true, _ = roc_curve(y, proba[:, 1], sample_weight=weight)
    return {"gini": 2 * float(auc(false, true)) - 1, "ks": float(abs(true - false).max())}


def decision_scores(
    hit: np.ndarray, chance: np.ndarray, threshold: float, weight: np.ndarray
) -> dict[str, float]:
    """The metrics, and the weights that they are pooled by.

    Without a threshold, which is NaN, two are NaN.
    """
    flagged = chance >= threshold
    n_positive, n_flagged, n_right = (float(weight[rows].sum()) for rows in (hit, flagged, hit & flagged))
    ranked = average_precision_score(hit, chance, sample_weight=weight) if n_positive else math.nan
    return {
        "average_precision": float(ranked),
        "recall": n_right / n_positive if n_positive and not math.isnan(threshold) else math.nan,
        "precision": n_right / n_flagged if n_flagged else math.nan,
        "positives": n_positive,
        "flagged": n_flagged,
    }
