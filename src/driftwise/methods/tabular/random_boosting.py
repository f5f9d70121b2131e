"""Boosts trees that are cut at random places, with one tree a round for all outputs."""

import math
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np

from driftwise.methods import Context, Domains
from driftwise.methods.tabular.binning import Binning
from driftwise.methods.tabular.complete_trees import CompleteTrees, Splits, summed
from driftwise.methods.tabular.random_cuts import best_cuts
from driftwise.tasks import Task

_SHARE_OF_ROWS = 0.5
_FEWEST_FEATURES, _MOST_FEATURES = 3, 64
_EVEN_SHARE = 0.5
_CUTS_IN_A_SET, _DAMPING = 32, 0.1
_MOST_GRADIENTS = 8
_ROUNDS_BETWEEN_CHECKS = 5
_FEWEST_ROUNDS, _ROOT_ROWS_A_ROUND, _WORTHWHILE = 10, 4, 0.9995


@dataclass(frozen=True)
class Growth:
    """The settings of `RandomTrees`."""

    depth: int
    learning_rate: float
    column_share: float
    cuts: int
    l2: float
    rows_by_root: int


class _Tree(NamedTuple):
    feature: np.ndarray
    second: np.ndarray
    value: np.ndarray


class Booster:
    """The trees for one table. They are grown as they are asked for, and depend on nothing but the table."""

    def __init__(self, task: Task, data: Domains, growth: Growth, seed: int) -> None:
        self.task, self.growth, self.rng = task, growth, np.random.default_rng(seed)
        self.binning, self.binned = Binning.fit(data, seed)
        self.lowest, self.range = self.binned.min(axis=1), np.ptp(self.binned, axis=1)
        self.targets, self.weight = task.targets(data), (data.weight / data.weight.mean()).astype(np.float32)
        constant = task.constant(data)
        fixed = np.delete(constant, task.free_outputs)
        self.baseline = constant - (fixed[0] if len(fixed) else 0)
        self.raw = np.repeat(self.baseline[task.free_outputs, None], len(data), axis=1).astype(np.float32)
        self.can_learn = bool(np.ptp(data.y) and len(self.binned))
        self.trees: list[_Tree] = []
        self._lock = Lock()

    def grown(self, rounds: int, context: Context) -> CompleteTrees:
        """So many rounds, or as many as there is time for."""
        self._grow_to(rounds, context)
        return self._first(rounds)

    def best_for(self, newest: Domains, most: int, patience: int, context: Context) -> CompleteTrees:
        """The rounds that serve the `newest` rows best."""
        binned, raw = self.binning.apply(newest.x), np.tile(self.baseline, (len(newest), 1))
        # One odd time block can make very few rounds look best, though many rows always bear more.
        best_loss, best, fewest = (
            np.inf,
            0,
            max(_FEWEST_ROUNDS, int(self.weight.size**0.5 / _ROOT_ROWS_A_ROUND)),
        )
        for done in range(0, most, _ROUNDS_BETWEEN_CHECKS):
            self._grow_to(done + _ROUNDS_BETWEEN_CHECKS, context)
            if not (new := self.trees[done : done + _ROUNDS_BETWEEN_CHECKS]):
                break
            feature, second, value = _stacked(new)
            raw[:, self.task.free_outputs] += summed(value, Splits(feature, second).leaves(binned))
            loss = self.task.loss(newest.y, self.task.link(raw), newest.weight)
            if loss < best_loss * _WORTHWHILE:
                best_loss, best = loss, done + len(new)
            if done + len(new) >= max(fewest, best + patience):
                break
        return self._first(max(best, fewest))

    def _first(self, rounds: int) -> CompleteTrees:
        outputs = self.task.free_outputs
        none = np.zeros((1, 0), np.int32), np.zeros((1, 0), np.uint64), np.zeros((0, 2, len(outputs)))
        parts = _stacked(self.trees[:rounds]) if self.trees else none
        return CompleteTrees(self.binning, self.baseline, outputs, *parts)

    def _grow_to(self, rounds: int, context: Context) -> None:
        with self._lock:  # a backtest's origins may share it
            while (
                self.can_learn and len(self.trees) < rounds and (context.seconds_left > 0 or not self.trees)
            ):
                self.trees.append(self._next_tree())

    def _next_tree(self) -> _Tree:
        gradients, hessians = (part * self.weight for part in self.task.derivatives(self.targets, self.raw))
        feature, second = self._choose_splits(gradients, hessians)
        leaf = Splits(feature[:, None], second[:, None]).leaves(self.binned)[0].astype(np.intp)
        value = np.empty((len(feature) + 1, len(gradients)), np.float32)
        for raw, steps, gradient, hessian in zip(self.raw, value.T, gradients, hessians, strict=True):
            total, mass = np.bincount(leaf, gradient, len(value)), np.bincount(leaf, hessian, len(value))
            steps[:] = -self.growth.learning_rate * total / (mass + self.growth.l2 + 1e-6)
            raw += steps.take(leaf)
        return _Tree(feature, second, value)

    def _choose_splits(self, gradients: np.ndarray, hessians: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng, growth = self.rng, self.growth
        # The cuts are chosen on a sample that favours rows with large errors. All rows set the leaves.
        sizes = abs(gradients).sum(axis=0)
        sizes += _EVEN_SHARE * sizes.mean() * self.weight + 1e-12
        n_drawn = min(_SHARE_OF_ROWS * len(sizes), growth.rows_by_root * len(sizes) ** 0.5)
        chance = sizes * (n_drawn / sizes.sum())
        rows = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
        rows = rows if len(rows) > 1 else np.arange(len(chance))
        count = min(_MOST_FEATURES, max(_FEWEST_FEATURES, math.ceil(growth.column_share * len(self.binned))))
        features = rng.permutation(len(self.binned))[:count]
        gradients = gradients.take(rows, axis=1)
        # A few random mixtures of many classes rank the cuts much as all would.
        if len(gradients) > _MOST_GRADIENTS:
            gradients = (
                rng.standard_normal((_MOST_GRADIENTS, len(gradients)), np.float32)
                @ gradients
                / _MOST_GRADIENTS**0.5
            )
        # Least squares on Newton's steps, weighted by the Hessians, ranks the cuts as the loss would.
        hessian = hessians.take(rows, axis=1).mean(axis=0) + _DAMPING * hessians.mean() + 1e-12
        terms = np.vstack([hessian, gradients]) / chance.take(rows).clip(max=1)
        each = max(1, _CUTS_IN_A_SET * (1 + growth.cuts) // len(features))
        places = (np.arange(each) + rng.random((len(features), each))) / each
        cuts = self.lowest[features, None] + (places * self.range[features, None]).astype(np.uint8)
        above = self.binned[features].take(rows, axis=1)[:, None] > cuts[:, :, None]
        best = best_cuts(above.reshape(cuts.size, -1), terms.astype(np.float32), growth.depth)
        second = (~np.uint64(1) << cuts.take(best).astype(np.uint64)) * (best >= 0)
        return features[best // each].astype(np.int32), second


def _stacked(trees: list[_Tree]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    feature, second, value = zip(*trees, strict=True)
    return np.stack(feature, axis=1), np.stack(second, axis=1), np.stack(value)
