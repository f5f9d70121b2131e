"""Summaries of the table of scores, which has one row for each method, origin and test period."""

import pandas as pd

from driftwise.model_selection.metrics import LOWER_IS_BETTER, METRICS


def average(scores: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Each method's mean scores, weighted by rows. A period that leaves a metric undefined is left out."""
    keys = [scores[name] for name in ("method", *by)]
    values = scores[list(METRICS)]
    totals = values.mul(scores["weight"], axis=0).groupby(keys, sort=False).sum(min_count=1)
    weights = values.notna().mul(scores["weight"], axis=0).groupby(keys, sort=False).sum()
    rows = scores["n_rows"].groupby(keys, sort=False).sum()
    return pd.concat([rows, totals / weights], axis=1).reset_index()


def worst_periods(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's worst score on each metric, and beside it the period in which it fell."""
    rows = []
    for method, periods in average(scores, "period").groupby("method", sort=False):
        row = {"method": method}
        for metric in METRICS:
            values = periods.set_index("period")[metric]
            period = values.sort_values(ascending=metric not in LOWER_IS_BETTER).first_valid_index()
            row |= {metric: values.get(period, float("nan")), f"{metric}_period": period}
        rows.append(row)
    return pd.DataFrame(rows, dtype=object).astype(dict.fromkeys(METRICS, float))


def ranked(scores: pd.DataFrame, metric: str) -> list[str]:
    """The methods, best first. One that failed at some origin comes after those that did not."""
    overall = average(scores).sort_values(
        ["n_rows", metric], ascending=[False, metric in LOWER_IS_BETTER], kind="stable"
    )
    return list(overall["method"])
