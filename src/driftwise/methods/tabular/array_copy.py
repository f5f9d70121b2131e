"""A fitted scikit-learn linear model, tree, forest or booster as plain arrays, for a model file."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from driftwise.errors import require

_LOGIT_OF_NONE = -1000.0
_SAME = 1e-6
_NODES_AT_ONCE = 1_000_000


class _Tree(NamedTuple):
    """`left` is 0 or less for a leaf, and `value` is (node, output)."""

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class ArrayCopy:
    """The sum of a baseline, a linear map and trees' leaves; through a softmax, if they are `logits`.

    The trees' nodes lie end to end. A leaf is its own child.

    Attributes:
        link: instead of the softmax, what turns each output into its class's share; or "exp" for a number.
    """

    baseline: np.ndarray
    coefficients: np.ndarray
    logits: bool
    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    link: str | None = None

    def __post_init__(self) -> None:
        nodes, children = np.arange(len(self.value)), np.array([self.left, self.right])
        require(((children >= nodes) & (children < len(nodes))).all(), "the trees")  # so every walk ends
        require(self.column.shape == self.threshold.shape == nodes.shape, "the trees")
        require(np.isin(self.column, range(len(self.coefficients))).all(), "the trees' columns")
        require(np.isfinite(self.value).all(), "the trees' values")

    @classmethod
    def of(cls, model: Any, x: np.ndarray, predictions: np.ndarray) -> Self | None:
        """None unless the copy makes the same `predictions` (row, output) of `x`."""
        if hasattr(model, "calibrated_classifiers_"):  # scores, with the temperature that we gave them
            model = model.calibrated_classifiers_[0].estimator
        with suppress(AttributeError, LookupError, TypeError, ValueError), np.errstate(all="ignore"):
            # Whatever is of another kind fails somewhere in here.
            for copy in cls._readings(model, x, predictions):
                if np.allclose(copy.predict(x), predictions, rtol=0, atol=_SAME * abs(predictions).max()):
                    return copy
        return None

    @classmethod
    def _readings(cls, model: Any, x: np.ndarray, predictions: np.ndarray) -> Iterator[Self]:
        """A copy for each way in which scikit-learn turns sums into predictions."""
        yield (copy := cls.read(model, x, predictions.shape[1]))
        if not copy.logits:
            yield replace(cls.read(model, x, 1, np.log), link="exp")
            return
        yield from (replace(copy, link=link) for link in ("logistic", "ramp"))
        sums, seen = copy._summed(x), (predictions > 1e-9) & (predictions.max(axis=1) < 1 - 1e-9)[:, None]
        logs = np.log(predictions / predictions.max(axis=1, keepdims=True))[seen]
        gaps = (sums - sums.max(axis=1, keepdims=True))[seen]
        factor = logs @ gaps / (gaps @ gaps)
        yield replace(
            copy, **{name: factor * getattr(copy, name) for name in ("baseline", "coefficients", "value")}
        )

    @classmethod
    def read(
        cls, model: Any, x: np.ndarray, n_outputs: int, unlink: Callable[[Any], Any] = np.asarray
    ) -> Self:
        """Its baseline is whatever makes it agree with the model on `x`."""
        outputs = np.asarray(getattr(model, "classes_", range(n_outputs)))
        logits = hasattr(model, "decision_function")
        raw = (model.decision_function if logits else getattr(model, "predict_proba", model.predict))(x)
        raw = unlink(np.asarray(raw, np.float64)).reshape(len(x), -1)
        columns = outputs[-raw.shape[1] :]  # one logit stands for two classes
        coefficients, trees = np.zeros((x.shape[1], n_outputs)), []
        if hasattr(model, "coef_"):
            coefficients[:, columns] = np.atleast_2d(model.coef_).T
        else:
            trees = list(_trees(model, raw.shape[1]))
        roots = np.cumsum([0, *(len(tree.left) for tree in trees)])
        none = np.zeros(0, np.int64)
        empty = _Tree(none, np.zeros(0), none, none, np.zeros((0, raw.shape[1])))
        nodes = _Tree(*map(np.concatenate, zip(empty, *trees, strict=True)))
        leaf, root = nodes.left <= 0, np.repeat(roots[:-1], np.diff(roots))
        left, right = (np.where(leaf, np.arange(len(leaf)), root + one) for one in (nodes.left, nodes.right))
        value = np.zeros((len(leaf), n_outputs))
        value[:, columns] = nodes.value
        baseline = np.full(n_outputs, _LOGIT_OF_NONE * logits)
        baseline[outputs] = 0.0
        copy = cls(
            baseline,
            coefficients,
            logits,
            roots[:-1],
            nodes.column * ~leaf,
            nodes.threshold,
            left,
            right,
            value,
        )
        gap = np.zeros(n_outputs)
        gap[columns] = np.median(raw - copy._summed(x)[:, columns], axis=0)
        return replace(copy, baseline=baseline + gap * (abs(gap) > 1e-12))

    def predict(self, x: np.ndarray) -> np.ndarray:
        sums = self._summed(x)
        if self.link is None:
            return softmax(sums, axis=1) if self.logits else sums
        if self.link == "exp":
            return np.exp(sums.clip(max=700))
        shares = expit(sums) if self.link == "logistic" else (sums.clip(-1, 1) + 1) / 2
        if (present := np.flatnonzero(self.baseline > _LOGIT_OF_NONE)).size == 2:  # one sum serves both
            shares[:, present[0]] = 1 - shares[:, present[1]]
        shares[np.ix_(~shares.any(axis=1), present)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    def _summed(self, x: np.ndarray) -> np.ndarray:
        total, step = (
            self.baseline + x @ self.coefficients,
            1 + _NODES_AT_ONCE // (1 + self.roots.size * len(self.baseline)),
        )
        for start in range(0, len(x), step):
            batch = x[start : start + step]
            before, nodes = np.zeros(0), np.tile(self.roots, (len(batch), 1))
            while not np.array_equal(before, nodes):
                low = np.take_along_axis(batch, self.column[nodes], 1) <= self.threshold[nodes]
                before, nodes = nodes, np.where(low, self.left[nodes], self.right[nodes])
            total[start : start + step] += self.value[nodes].sum(axis=1)
        return total


def _trees(model: Any, width: int) -> Iterator[_Tree]:
    """With their values as they are added up."""
    if hasattr(model, "_predictors"):  # histogram boosting
        for one_round in model._predictors:
            for output, nodes in zip(np.eye(width), (tree.nodes for tree in one_round), strict=True):
                parts = (nodes[name].astype(np.int64) for name in ("feature_idx", "left", "right"))
                column, left, right = parts
                yield _Tree(column, nodes["num_threshold"], left, right, np.outer(nodes["value"], output))
        return
    members = getattr(model, "estimators_", [model])
    boosted = isinstance(members, np.ndarray)
    for at, tree in enumerate(member.tree_ for member in (np.ravel(members) if boosted else members)):
        value = tree.value.reshape(tree.node_count, -1)
        value = value * np.eye(width)[at % width] * model.learning_rate if boosted else value / len(members)
        yield _Tree(tree.feature, tree.threshold, tree.children_left, tree.children_right, value)
