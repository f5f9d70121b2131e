"""Signs that are too faint to act on, which a backtest lists: a column predicts too well, or tracks time."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from driftwise.data.domains import Column, Domains
from driftwise.data.groups import quantile_groups
from driftwise.data.periods import Places
from driftwise.plan.findings import Finding
from driftwise.plan.outcome import Outcome

_MOST_ROWS, _FEWEST_ROWS = 20_000, 40
# Shares of the target's variance that an honest column seldom explains alone.
_OF_CLASSES, _OF_NUMBERS = 0.8, 0.94
_TRACKS_TIME, _NEARLY_ALL = 0.98, 0.95


def suspect_columns(data: Domains, trusted: Collection[str]) -> list[Finding]:
    """A time in disguise is sure where it says nothing else. The `trusted` columns are no leaks."""
    data, found = data.sample(_MOST_ROWS).only("value"), list[Finding | None]()
    outcome = Outcome(data.y, data.n_classes, Places(data.period, data.time, data.days))
    for column, values in zip(data.columns, data.x.T.astype(np.float64), strict=True):
        if len(data) >= _FEWEST_ROWS:
            found += [] if column.input_name in trusted else [_too_good(column, values, outcome)]
            found.append(_disguised_time(column, values, data))
    return [*filter(None, found)]


def _too_good(column: Column, values: np.ndarray, outcome: Outcome) -> Finding | None:
    ranges = quantile_groups(values, int(np.clip(len(values) // 10, 4, 200)))
    group = np.nan_to_num(values + 1).astype(np.int64) if column.categorical else ranges
    if (share := outcome.explained_alone(group)) < (_OF_CLASSES if outcome.n_classes else _OF_NUMBERS):
        return None
    return Finding("leak", column.input_name, f"alone it explains {share:.0%} of it", "faint", "--keep")


def _disguised_time(column: Column, values: np.ndarray, data: Domains) -> Finding | None:
    rows = pd.DataFrame({"value": values, "time": data.time, "period": data.period}).dropna()
    if rows["value"].nunique() < 2 or rows["period"].nunique() < 3:
        return None
    commonest = rows.groupby(["period", "value"]).size().groupby("period").max()
    varied = rows["value"].value_counts(normalize=True).iloc[0] < 0.9
    if varied and len(rows) >= 5 * len(commonest) and commonest.sum() >= _NEARLY_ALL * len(rows):
        return Finding("time", column.input_name, "it takes one value in each period")
    correlation = 0.0 if column.categorical else rows["value"].corr(rows["time"], method="spearman")
    ranges = (np.sign(correlation) * rows["value"]).groupby(rows["period"]).quantile([0.05, 0.95]).unstack()
    apart = (ranges[0.95].to_numpy()[:-1] < ranges[0.05].to_numpy()[1:]).mean() >= _NEARLY_ALL
    if abs(correlation) < _TRACKS_TIME and not apart:
        return None
    evidence = f"it {'rises' if correlation > 0 else 'falls'} with time, rank correlation {correlation:.2f}"
    return Finding(
        "time", column.input_name, evidence, "sure" if apart or abs(correlation) > 0.999 else "faint"
    )
