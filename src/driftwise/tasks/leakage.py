"""Whether a small tree on one column alone predicts unseen rows too well for the column to be honest."""

import numpy as np
import pandas as pd

from driftwise.data.domains import Column, Domains

_ROWS_FOR_A_TREE = 3_000
_FEWEST_ROWS_A_GROUP = 5
_LEAKAGE_SKILL = 0.88
_LEAKAGE_SHARE = 0.94


def class_leakage(data: Domains, column: Column, values: np.ndarray) -> str | None:
    from sklearn.tree import DecisionTreeClassifier

    order = np.random.default_rng(0).permutation(len(values))
    y = pd.Series(data.y[order])
    sizes = y.map(y.value_counts())
    rank = y.groupby(y).cumcount()
    kept = (sizes >= 2 * _FEWEST_ROWS_A_GROUP) & (rank < _ROWS_FOR_A_TREE / (data.y.max() + 1))
    x, y, learn = values[order][kept], y[kept], (rank[kept] % 2 == 0).to_numpy()
    n_classes = y.nunique()
    if n_classes < 2:
        return None
    leaves = 2 * n_classes + column.n_categories
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=0)
    right = y[~learn] == tree.fit(x[learn, None], y[learn]).predict(x[~learn, None])
    recall = right.groupby(y[~learn]).mean().mean()
    if (recall - 1 / n_classes) / (1 - 1 / n_classes) < _LEAKAGE_SKILL:
        return None
    return f"predicts the label with {recall:.0%} balanced accuracy"


def number_leakage(data: Domains, values: np.ndarray) -> str | None:
    """By ranks, so that a few large targets cannot decide; within periods, so that a trend cannot."""
    from sklearn.tree import DecisionTreeRegressor

    rows = np.random.default_rng(0).permutation(len(values))[:_ROWS_FOR_A_TREE]
    x, ranks, period = values[rows, None], pd.Series(data.y[rows]).rank(), data.period[rows]
    if len(rows) < _FEWEST_ROWS_A_GROUP * len(np.unique(period)):
        period = np.zeros(len(rows))
    tree = DecisionTreeRegressor(min_samples_leaf=int(np.clip(len(rows) // 200, 1, 8)), random_state=0)
    left = np.mean((tree.fit(x[::2], ranks[::2]).predict(x[1::2]) - ranks[1::2]) ** 2)
    whole = np.mean((ranks - ranks.groupby(period).transform("mean")) ** 2)
    if left >= (1 - _LEAKAGE_SHARE) * whole:
        return None
    return f"explains {1 - left / whole:.0%} of how the target ranks the rows"
