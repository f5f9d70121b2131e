"""The score of newly labelled rows, beside the range that the model's own backtest leads one to expect."""

from typing import Any

import numpy as np
from scipy import stats

from driftwise.data.domains import Domains, effective_count
from driftwise.drift.moments import group_means
from driftwise.tasks import Task
from driftwise.validation.out_of_time import OutOfTime

_CHANCE = 0.005
# A few tested periods can be alike by luck, so their losses are taken to vary by this share at least.
_LEAST_VARIATION = 0.08
_PRIOR_PERIODS = 6


def score_against_backtest(
    task: Task, data: Domains, predictions: np.ndarray, tested: OutOfTime | None
) -> dict[str, Any]:
    """Every metric and, if there was a backtest, what it gives for the deciding one: `expected`, `low`,
    `high`.
    """
    scores: dict[str, Any] = {"n_labelled": len(data), "metric": task.loss_name}
    scores |= task.scores(data.y, predictions, data.weight)
    return scores | (expected_range(task, tested, effective_count(data.weight), _CHANCE) if tested else {})


def expected_range(task: Task, tested: OutOfTime, n_rows: float, tail: float) -> dict[str, float]:
    metric = task.metrics[task.loss_name]
    losses, weight = task.row_losses(tested.y, tested.predictions[0]), tested.weight / tested.weight.sum()
    mean, period = float(losses @ weight), np.unique(tested.period, return_inverse=True)[1]
    variance, third = (float((losses - mean) ** power @ weight) for power in (2, 3))
    shares, n_tested = np.bincount(period, weight), effective_count(weight)
    by_period = group_means(losses[:, None], period, weight)[:, 0]
    between = max(0.0, shares @ (by_period - mean) ** 2 - len(shares) * variance / n_tested)
    between = max(
        between * len(shares) / max(1, len(shares) - 1), (metric.power * _LEAST_VARIATION * mean) ** 2
    )
    z, t = stats.norm.isf(tail), stats.t.isf(tail, len(shares) + _PRIOR_PERIODS)
    margin = np.sqrt(t**2 * between + z**2 * variance * (1 / n_rows + 1 / n_tested))
    # A few rows' mean loss has a long upper tail, as the Cornish-Fisher expansion says.
    skew = max(0.0, third) / (variance + 1e-300) * (z**2 - 1) / (6 * n_rows)
    high = mean + margin + skew + task.negligible_loss**metric.power
    ends = {"expected": mean, "low": max(0.0, mean - margin), "high": high}
    return {name: float(metric.root(value)) for name, value in ends.items()}
