"""The table of scores, which has one row for each method, origin and test period, and its summaries."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from driftwise.backtesting.plan import History
from driftwise.backtesting.replay import MEDIAN, Replayed
from driftwise.data.periods import Clock
from driftwise.errors import DriftwiseError, suggest
from driftwise.model.decisions import Decision, Goal
from driftwise.model.outputs import Outputs
from driftwise.tasks import METRICS, Metric, Task
from driftwise.tasks.class_metrics import DECISION_METRICS, decision_scores, ranking_scores
from driftwise.tasks.regression import pinball_loss, series_scores
from driftwise.tasks.review import calibration, cut_offs, segment_scores
from driftwise.wording import listed

_FEWEST_ROWS_TO_BE_WORST, _SHARE_TO_BE_WORST = 30, 0.2
_BINS = ["method", "predicted", "observed", "n_rows"]


def period_name(clock: Clock, period: int) -> str | float:
    """A period in a table: a date's label, or else its first number or row. Either sorts by time."""
    if clock.dated:
        return clock.label(period)
    if clock.unit == "row":
        return math.ceil(period * clock.width)
    start = float(clock.label(period).removeprefix(clock.unit))
    return int(start) if start.is_integer() else start


def score_replay(
    history: History, task: Task, outcome: Replayed, names: list[str], asked: Outputs
) -> tuple[pd.DataFrame, ...]:
    """The `score_table`, `predictions`, `calibration` and `failures` of a `BacktestRecord`."""
    plan, y = history.plan, history.y
    weight = np.ones(len(y)) if history.weight is None else history.weight
    scores, predictions, curves, failures = [], [], [], []
    judged = {name: level for name, level in asked.levels.items() if name not in ("lower", "upper")}
    judged = judged or asked.levels | {MEDIAN: 0.5}
    for name in names:
        tested = []
        for fold in plan.folds:
            where = {"method": name, "origin": period_name(plan.clock, fold.origin)}
            if (name, fold.origin) in outcome.failures:
                failures.append(where | {"reason": outcome.failures[name, fold.origin]})
            if (name, fold.origin) not in outcome.predictions:
                continue
            predicted, periods = outcome.predictions[name, fold.origin], plan.period[fold.test]
            tested.append((fold.test, predicted))
            bounds = outcome.intervals.get((name, fold.origin), {})
            rows = where | {"row": fold.test, "label": history.labels(fold.test)}
            columns = task.prediction_columns(predicted, history.classes) | bounds
            predictions.append(pd.DataFrame(rows | columns))
            for period in np.unique(periods).tolist():
                within = fold.test[periods == period]
                place: dict[str, Any] = {
                    "period": period_name(plan.clock, period),
                    "steps_ahead": period - fold.origin,
                    "index": period,
                    "age": period - plan.folds[0].origin,
                }
                own = {side: values[periods == period] for side, values in bounds.items()}
                threshold = outcome.thresholds.get((name, fold.origin))
                mean = predicted[periods == period, 0]
                if "pinball" in task.metrics:  # a user's regressor has only its mean to offer
                    quantiles = {level: own.get(column, mean) for column, level in judged.items()}
                    place["pinball"] = pinball_loss(y[within], quantiles, weight[within])
                if (unit := outcome.naive_errors.get(fold.origin)) is not None:
                    # The last season is MASE's yardstick just as it is.
                    median = mean if name == "seasonal-naive" else own.get(MEDIAN, mean)
                    place |= series_scores(y[within], mean, median, weight[within], unit[periods == period])
                scores.append(
                    where
                    | place
                    | period_scores(history, task, within, predicted[periods == period], own, threshold)
                )
        if tested:
            test, predicted = map(np.concatenate, zip(*tested, strict=True))
            if chances := task.stated_chances(y[test], predicted):
                curves.append(calibration(*chances, weight[test]).assign(method=name))
    return (
        pd.DataFrame(scores),
        pd.concat(predictions, ignore_index=True),
        pd.concat(curves, ignore_index=True)[_BINS] if curves else pd.DataFrame(columns=_BINS),
        pd.DataFrame(failures, columns=["method", "origin", "reason"]),
    )


def review_tables(
    history: History, task: Task, outcome: Replayed, names: list[str], segments: pd.Series | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's cut-offs and scores by segment, with each row as its latest origin predicted it."""
    positive, cuts, parts = history.flagged_class, [], []
    for method in names:
        folds = history.plan.folds[::-1]
        if (method, folds[0].origin) not in outcome.predictions:
            continue
        rows, latest = np.unique(np.concatenate([fold.test for fold in folds]), return_index=True)
        predicted = np.concatenate([outcome.predictions[method, fold.origin] for fold in folds])[latest]
        y, weight = history.y[rows], np.ones(len(rows)) if history.weight is None else history.weight[rows]
        if positive is not None:
            # Each origin's model has a scale of its own, so rows are flagged by their rank at their origin.
            chances = [outcome.predictions[method, fold.origin][:, positive] for fold in folds]
            ranks = np.concatenate([(rankdata(one) - 0.5) / len(one) for one in chances])[latest]
            found = cut_offs(y == positive, ranks, weight)
            cuts.append(found.assign(cut_off=np.quantile(chances[0], found["cut_off"]), method=method))
        if segments is not None:
            decided = _decided(history, outcome, method, latest)
            found = segment_scores(task, segments.iloc[rows], y, predicted, weight, positive, decided)
            parts.append(found.assign(method=method))
    return pd.concat(cuts or [pd.DataFrame()], ignore_index=True), pd.concat(
        parts or [pd.DataFrame()], ignore_index=True
    )


def period_scores(
    history: History,
    task: Task,
    rows: np.ndarray,
    predicted: np.ndarray,
    bounds: dict[str, np.ndarray],
    threshold: float | None,
) -> dict[str, float]:
    """Every metric of some rows' predictions, and the weights that the metrics are pooled by."""
    y, weight = history.y[rows], np.ones(len(rows)) if history.weight is None else history.weight[rows]
    scores = {"n_rows": len(rows), "weight": weight.sum()} | task.scores(y, predicted, weight)
    scores |= task.interval_scores(y, bounds, weight) | ranking_scores(y, predicted, weight)
    if (positive := history.positive) is None:
        return scores
    threshold = _threshold(history, positive, threshold)
    if math.isnan(threshold):
        return scores | decision_scores(y == positive, predicted[:, positive], threshold, weight)
    return scores | Decision(positive, threshold, Goal()).scores(task, y, predicted, weight)


def _threshold(history: History, positive: int, own: float | None) -> float:
    """A user's estimator has no out-of-time record to choose one by, so a recall or precision gives NaN."""
    if own is not None:
        return own
    goal = history.settings.goal
    return math.nan if goal.given and not goal.cost else Decision.chosen(positive, goal, None).threshold


def _decided(history: History, outcome: Replayed, method: str, latest: np.ndarray) -> np.ndarray | None:
    """The classes that each origin's threshold gives, newest origin first, at the places `latest`."""
    if (positive := history.positive) is None:
        return None
    found = []
    for fold in history.plan.folds[::-1]:
        proba = outcome.predictions[method, fold.origin]
        threshold = _threshold(history, positive, outcome.thresholds.get((method, fold.origin)))
        unset = math.isnan(threshold)
        found.append(proba.argmax(axis=1) if unset else Decision(positive, threshold, Goal()).decide(proba))
    return np.concatenate(found)[latest]


def metrics_in(scores: pd.DataFrame) -> dict[str, Metric]:
    """The metrics that the task scored."""
    return {name: metric for name, metric in METRICS.items() if name in scores}


def average(scores: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Each method's pooled scores, weighted by rows. A period that leaves a metric undefined is left out."""
    keys = [scores[name] for name in ("method", *by)]
    metrics = metrics_in(scores)
    values = pd.DataFrame({name: scores[name] ** metric.power for name, metric in metrics.items()})
    counts = pd.DataFrame({name: scores[metric.pooled_by] for name, metric in metrics.items()})
    totals = (values * counts).groupby(keys, sort=False).sum(min_count=1)
    weights = (values.notna() * counts).groupby(keys, sort=False).sum()
    rows = scores["n_rows"].groupby(keys, sort=False).sum()
    pooled = {name: metric.root(totals[name] / weights[name]) for name, metric in metrics.items()}
    return pd.DataFrame({"n_rows": rows} | pooled).reset_index()


def error_size(scores: pd.DataFrame, metric: str) -> float:
    """The size against which differences are judged and written: 1, unless they have the target's units."""
    return float(average(scores)[metric].min() or 1.0) if METRICS[metric].unit == "target" else 1.0


def worst_periods(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's worst score on each metric, and beside it the period in which it fell.

    A period of a few rows would be the worst by chance alone, so it is passed over where there are others.
    """
    rows, metrics = [], metrics_in(scores)
    for method, periods in average(scores, "period").groupby("method", sort=False):
        row, sizes = {"method": method}, scores[scores["method"] == method].groupby("period")["n_rows"].max()
        fewest = min(max(_FEWEST_ROWS_TO_BE_WORST, _SHARE_TO_BE_WORST * sizes.median()), sizes.median())
        periods = periods[periods["period"].map(sizes) >= fewest]
        for name, metric in metrics.items():
            values = periods.set_index("period")[name]
            period = values.sort_values(key=metric.merit).first_valid_index()
            row |= {name: values.get(period, math.nan), f"{name}_period": period}
        rows.append(row)
    return pd.DataFrame(rows, dtype=object).astype(dict.fromkeys(metrics, float))


def ranked(scores: pd.DataFrame, metric: str) -> list[str]:
    """The methods, best first."""
    overall = average(scores).assign(merit=lambda means: METRICS[metric].merit(means[metric]))
    return list(overall.sort_values("merit", ascending=False, kind="stable")["method"])


def check_metric(metric: str | None, known: Mapping[str, Metric] = METRICS) -> str | None:
    """The metric's proper name. Before the rows have shown their task, that of any task will do."""
    if metric is None:
        return None
    name = str(metric).strip().lower().replace("-", "_").replace(" ", "_")
    deciding = [key for key, one in known.items() if one.decides]
    if name in deciding:
        return name
    if name in METRICS and not METRICS[name].decides:
        choices = "average_precision" if name in DECISION_METRICS else "rmse or mae"
        raise DriftwiseError(
            f"The metric {name!r} is reported but cannot decide, since a poor model can score well on it. "
            f"Choose {choices}."
        )
    if name in METRICS:
        choices = listed(deciding, len(deciding), " or ")
        raise DriftwiseError(
            f"There is no metric {metric!r} for this task. Choose {choices}, or another --task."
        )
    raise DriftwiseError(f"There is no metric {metric!r}. {suggest(name, deciding)}")
