"""Grows trees with scikit-learn's histogram boosting, and copies them out.

scikit-learn has no public way to read such trees, so `extract_trees` reads private attributes. Only `fit`
comes here: a release that changes them cannot stop a stored model from predicting.
"""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.methods import Context, Domains, Rows
from driftwise.methods.tabular.boosted_trees import BoostedTrees
from driftwise.tasks import Task

_PILOT_ROUNDS, _PILOT_TREES = 5, 40
_MOST_BINS = 254
_ROWS_FOR_EDGES = 100_000
_ROWS_DRAWN, _FEWEST_DRAWN = 200_000, 20


@dataclass(frozen=True)
class Bins:
    """Columns cut into bins before boosting, since scikit-learn's own cut is slow for weighted rows.

    Attributes:
        columns: those that vary, the categorical ones first, as scikit-learn orders them itself.
        marks: for each, the category codes that were seen, or the edges between its bins.
    """

    n_columns: int
    n_categorical: int
    columns: list[int]
    marks: list[np.ndarray]

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        categorical, numeric = {}, {}
        for at, column in enumerate(rows.columns):
            values = rows.x[:: 1 if column.categorical else 1 + len(rows) // _ROWS_FOR_EDGES, at]
            present = values[~np.isnan(values)].astype(np.float64)
            distinct = np.unique(present)
            if len(distinct) + (len(present) < len(values)) < 2:
                continue
            if column.categorical:
                categorical[at] = distinct
                continue
            if len(distinct) > _MOST_BINS:
                cuts = np.quantile(present, np.linspace(0, 1, _MOST_BINS + 1)[1:-1], method="lower")
                below = np.unique(np.searchsorted(distinct[:-1], cuts).clip(max=len(distinct) - 2))
            else:
                below = np.arange(len(distinct) - 1)
            numeric[at] = (distinct[below] + distinct[below + 1]) / 2
        marks = categorical | numeric
        return cls(len(rows.columns), len(categorical), list(marks), list(marks.values()))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Each value's bin number; NaN for a missing value or an unseen category."""
        binned = np.empty((len(x), len(self.columns)), order="F")
        for feature, (column, marks) in enumerate(zip(self.columns, self.marks, strict=True)):
            values = x[:, column].astype(np.float64)
            usable = np.isin(values, marks) if feature < self.n_categorical else ~np.isnan(values)
            binned[:, feature] = np.where(usable, np.searchsorted(marks, values), np.nan)
        return binned


def grow_trees(
    task: Task, data: Domains, context: Context, rounds: int, patience: int, fewest: int = 0, **options: Any
) -> BoostedTrees:
    """Boost for `rounds` rounds, or for as many as serve `context.validation` best."""
    # A run's first rounds are the same however it ends, so a longer one on these rows serves as well.
    runs: list[tuple[Any, Bins]] = context.cached(data, (task, *options.items()), list)
    if runs and context.validation is None and runs[-1][0].n_iter_ >= rounds:
        return extract_trees(task, *runs[-1], rounds)
    bins = Bins.fit(data)
    if np.ptp(data.y) == 0 or not bins.columns:
        return BoostedTrees.constant(task.constant(data), bins.n_columns)
    booster = task.booster(
        categorical_features=list(range(bins.n_categorical)) or None,
        monotonic_cst=data.directions[bins.columns] if data.directions.any() else None,
        early_stopping=False,
        n_iter_no_change=patience,
        random_state=context.seed % 2**32,
        **options,
    )
    weight = data.weight / data.weight.mean()
    inputs: dict[str, Any] = {
        "X": bins.apply(data.x),
        "y": task.targets(data),
        "sample_weight": weight if np.ptp(weight) else None,
    }
    # scikit-learn bins a large table by a weighted draw, and fails on a column that is all empty in it.
    if len(data) > _ROWS_DRAWN:
        drawn = _ROWS_DRAWN / len(data) * (weight @ ~np.isnan(inputs["X"]))
        inputs["X"][:, drawn < _FEWEST_DRAWN] = 0
    if np.isfinite(context.deadline):
        started = time.monotonic()
        booster.set_params(max_iter=min(rounds, _PILOT_ROUNDS, 1 + _PILOT_TREES // task.n_outputs)).fit(
            **inputs
        )
        affordable = booster.n_iter_ * context.seconds_left / max(time.monotonic() - started, 1e-6)
        if affordable < 2 * booster.n_iter_:
            return extract_trees(task, booster, bins, booster.n_iter_)
        rounds = min(rounds, int(affordable))
    if newest := context.validation and task.learnable(context.validation, data):
        inputs |= {
            "X_val": bins.apply(newest.x),
            "y_val": task.targets(newest),
            "sample_weight_val": newest.weight,
        }
        booster.set_params(early_stopping=True)
    booster.set_params(max_iter=rounds).fit(**inputs)
    if booster.early_stopping:
        least = min(booster.n_iter_, patience // 2)
        rounds = max(min(fewest, rounds), least + int(np.argmax(booster.validation_score_[least:])))
        if rounds > booster.n_iter_:
            inputs = {name: value for name, value in inputs.items() if not name.endswith("_val")}
            booster.set_params(max_iter=rounds, early_stopping=False).fit(**inputs)
    runs[:] = [(booster, bins)]
    return extract_trees(task, booster, bins, rounds)


def extract_trees(task: Task, booster: Any, bins: Bins, rounds: int) -> BoostedTrees:
    """The first rounds of a booster that was fitted on `bins.apply(x)`, rewritten to work on `x`."""
    outputs, baseline = task.raw_columns(booster, booster.n_trees_per_iteration_)
    baseline[outputs] = booster._baseline_prediction.ravel()
    trees = [tree for one_round in booster._predictors[:rounds] for tree in one_round]
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes = np.array([len(tree.nodes) for tree in trees])
    sets = [tree.raw_left_cat_bitsets.astype("<u4").view(np.uint8) for tree in trees]
    first_set = np.repeat(np.cumsum([0, *map(len, sets[:-1])]), sizes)
    category_set = np.where(nodes["is_categorical"], first_set + nodes["bitset_idx"], -1).astype(np.int32)
    bins_left = np.unpackbits(np.concatenate(sets), axis=1, bitorder="little")
    codes_left, known = np.zeros_like(bins_left), np.zeros((bins.n_columns, 256), bool)
    columns, threshold = np.full(len(nodes), -1, np.int32), np.zeros(len(nodes))
    for feature, (column, marks) in enumerate(zip(bins.columns, bins.marks, strict=True)):
        here = (nodes["feature_idx"] == feature) & (nodes["is_leaf"] == 0)
        columns[here] = column
        if feature < bins.n_categorical:
            own, codes = category_set[here], marks.astype(int)
            codes_left[np.ix_(own, codes)] = bins_left[own, : len(codes)]
            known[column, codes] = True
        else:
            last_bin_left = nodes["num_threshold"][here].clip(0, len(marks)).astype(int)
            threshold[here] = np.append(marks, np.finfo(np.float64).max)[last_bin_left]
    return BoostedTrees(
        baseline=baseline,
        outputs=outputs,
        tree_sizes=sizes,
        column=columns,
        threshold=threshold,
        category_set=category_set,
        missing_left=nodes["missing_go_to_left"] != 0,
        left=nodes["left"].astype(np.int32),
        right=nodes["right"].astype(np.int32),
        value=nodes["value"].copy(),
        left_categories=np.packbits(codes_left, axis=1, bitorder="little"),
        known_categories=np.packbits(known, axis=1, bitorder="little"),
    )
