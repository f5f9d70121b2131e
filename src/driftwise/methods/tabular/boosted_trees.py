"""Boosted trees as plain arrays: grown by scikit-learn, then saved, checked and applied from here."""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.errors import ModelFileError
from driftwise.methods.tabular.bins import Bins

_NODE_FIELDS = {
    "value": np.float64,
    "feature_idx": np.int32,
    "num_threshold": np.float64,
    "missing_go_to_left": np.uint8,
    "left": np.int32,
    "right": np.int32,
    "is_leaf": np.uint8,
    "is_categorical": np.uint8,
    "bitset_idx": np.int32,
}
_ROWS_IN_CACHE = 16_384
_PILOT_ROUNDS = 5
_ABSENT_CLASS_LOGIT = -12.0


@dataclass(frozen=True)
class BoostedTrees:
    """Each round has one tree for each class in `boosted`; the trees' nodes lie end to end.

    Attributes:
        left_categories: 256-bit sets of the codes that a categorical split sends left.
        known_categories: one such set a column. Any other code counts as missing.
    """

    baseline: np.ndarray
    boosted: np.ndarray
    tree_sizes: np.ndarray
    nodes: dict[str, np.ndarray]
    left_categories: np.ndarray
    known_categories: np.ndarray

    def __post_init__(self) -> None:
        if not self._stays_in_bounds():
            raise ModelFileError("The model's trees are damaged. Fit the model again.")

    def _stays_in_bounds(self) -> bool:
        """The compiled walk checks no index, so a stranger's trees are checked here."""
        nodes, sizes = self.nodes, self.tree_sizes
        count = len(nodes["value"])
        if not (
            all(
                nodes[name].shape == (count,) and nodes[name].dtype == kind
                for name, kind in _NODE_FIELDS.items()
            )
            and np.isfinite(nodes["value"]).all()
            and sizes.ndim == 1
            and ((sizes > 0) & (sizes <= count)).all()
            and sizes.sum() == count
            and self.left_categories.shape[1:] == self.known_categories.shape[1:] == (8,)
            and self.left_categories.dtype == self.known_categories.dtype == np.uint32
        ):
            return False
        place = np.arange(count) - np.repeat(sizes.cumsum() - sizes, sizes)
        split = nodes["is_leaf"] == 0
        sound = (nodes["feature_idx"] >= 0) & (nodes["feature_idx"] < len(self.known_categories))
        for child in (nodes["left"], nodes["right"]):
            sound &= (child > place) & (child < np.repeat(sizes, sizes))
        in_sets = (nodes["bitset_idx"] >= 0) & (nodes["bitset_idx"] < len(self.left_categories))
        return bool((sound & (in_sets | (nodes["is_categorical"] == 0)))[split].all())

    @property
    def rounds(self) -> int:
        return len(self.tree_sizes) // max(1, len(self.boosted))

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        if x.shape[1] != len(self.known_categories):
            raise ModelFileError("The model's trees do not match its columns. Fit the model again.")
        records = np.zeros(len(self.nodes["value"]), PREDICTOR_RECORD_DTYPE)
        for name in _NODE_FIELDS:
            records[name] = self.nodes[name]
        sets = np.array(self.left_categories, order="C")
        known = np.array(self.known_categories, order="C")
        trees = [
            TreePredictor(nodes, sets, sets) for nodes in np.split(records, self.tree_sizes.cumsum())[:-1]
        ]
        set_of_column = np.arange(x.shape[1], dtype=np.uint32)
        threads = _openmp_effective_n_threads()
        logits = np.repeat(self.baseline[:, None].astype(np.float64), len(x), axis=1)
        for start in range(0, len(x), _ROWS_IN_CACHE):
            batch = slice(start, start + _ROWS_IN_CACHE)
            values = np.ascontiguousarray(x[batch], np.float64)
            for number, tree in enumerate(trees):
                of_class = self.boosted[number % len(self.boosted)]
                logits[of_class, batch] += tree.predict(values, known, set_of_column, threads)
        return softmax(logits.T, axis=1)

    @classmethod
    def of(cls, booster: HistGradientBoostingClassifier, bins: Bins, n_classes: int, rounds: int) -> Self:
        """The first rounds of a booster that was fitted on `bins.apply(x)`, rewritten to work on `x`."""
        boosted = booster.classes_[-booster.n_trees_per_iteration_ :]
        baseline = np.full(n_classes, _ABSENT_CLASS_LOGIT)
        baseline[booster.classes_] = 0.0
        baseline[boosted] = booster._baseline_prediction.ravel()
        trees = [tree for one_round in booster._predictors[:rounds] for tree in one_round]
        records = np.concatenate([tree.nodes for tree in trees])
        nodes = {name: records[name].astype(kind) for name, kind in _NODE_FIELDS.items()}
        sizes = np.array([len(tree.nodes) for tree in trees])
        set_counts = np.array([len(tree.raw_left_cat_bitsets) for tree in trees])
        nodes["bitset_idx"] += np.repeat(set_counts.cumsum() - set_counts, sizes).astype(np.int32)
        sent_left = _unpack(np.concatenate([tree.raw_left_cat_bitsets for tree in trees]))
        codes_left = np.zeros_like(sent_left)
        known = np.zeros((bins.n_columns, 256), bool)
        for feature, (column, marks) in enumerate(zip(bins.columns, bins.marks, strict=True)):
            here = (records["feature_idx"] == feature) & (records["is_leaf"] == 0)
            nodes["feature_idx"][here] = column
            if feature < bins.n_categorical:
                sets, codes = nodes["bitset_idx"][here], marks.astype(int)
                codes_left[np.ix_(sets, codes)] = sent_left[sets, : len(codes)]
                known[column, codes] = True
            else:
                last_bin_left = records["num_threshold"][here].clip(0, len(marks)).astype(int)
                nodes["num_threshold"][here] = np.append(marks, np.finfo(np.float64).max)[last_bin_left]
        return cls(baseline, boosted, sizes, nodes, _pack(codes_left), _pack(known))

    @classmethod
    def constant(cls, data: Domains) -> Self:
        """No trees: the class shares."""
        shares = np.bincount(data.y, data.weight, data.n_classes) / data.weight.sum()
        none = np.zeros(0, np.int64)
        nodes = {name: np.zeros(0, kind) for name, kind in _NODE_FIELDS.items()}
        sets = np.zeros((data.x.shape[1], 8), np.uint32)
        return cls(np.log(np.maximum(shares, np.exp(_ABSENT_CLASS_LOGIT))), none, none, nodes, sets[:0], sets)


def grow_trees(data: Domains, context: Context, rounds: int, patience: int, **options: Any) -> BoostedTrees:
    """Boost for `rounds` rounds, or for as many as serve `context.validation` best."""
    bins = Bins.fit(data)
    if len(np.unique(data.y)) < 2 or not bins.columns:
        return BoostedTrees.constant(data)
    booster = HistGradientBoostingClassifier(
        categorical_features=list(range(bins.n_categorical)) or None,
        early_stopping=False,
        n_iter_no_change=patience,
        random_state=context.seed % 2**32,
        **options,
    )
    weight = data.weight / data.weight.mean()
    inputs = {"X": bins.apply(data.x), "y": data.y, "sample_weight": None if np.ptp(weight) == 0 else weight}
    if np.isfinite(context.deadline):
        started = time.monotonic()
        booster.set_params(max_iter=min(rounds, _PILOT_ROUNDS)).fit(**inputs)
        affordable = booster.n_iter_ * context.seconds_left / max(time.monotonic() - started, 1e-6)
        if affordable < 2 * booster.n_iter_:
            return BoostedTrees.of(booster, bins, data.n_classes, booster.n_iter_)
        rounds = min(rounds, int(affordable))
    newest = context.validation
    if newest is not None and len(newest := newest.take(np.isin(newest.y, data.y))):
        inputs |= {"X_val": bins.apply(newest.x), "y_val": newest.y, "sample_weight_val": newest.weight}
        booster.set_params(early_stopping=True)
    booster.set_params(max_iter=rounds).fit(**inputs)
    if booster.early_stopping:
        fewest = min(booster.n_iter_, patience // 2)
        rounds = fewest + int(np.argmax(booster.validation_score_[fewest:]))
    return BoostedTrees.of(booster, bins, data.n_classes, rounds)


def _unpack(sets: np.ndarray) -> np.ndarray:
    return np.unpackbits(sets.astype("<u4").view(np.uint8), axis=1, bitorder="little").astype(bool)


def _pack(members: np.ndarray) -> np.ndarray:
    return np.packbits(members, axis=1, bitorder="little").view("<u4").astype(np.uint32)
