"""Scores for one class against the rest, which matter where that class is rare."""

import math

import numpy as np
from sklearn.metrics import average_precision_score

from driftwise.tasks.metric import Metric

DECISION_METRICS = {
    "average_precision": Metric("average precision", "avg precision", False, pooled_by="positives"),
    "recall": Metric("recall", "recall", False, "share", decides=False, pooled_by="positives"),
    "precision": Metric("precision", "precision", False, "share", decides=False, pooled_by="flagged"),
}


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
