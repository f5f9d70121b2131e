"""A linear model of every word, word pair and run of characters in the text columns."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from driftwise.data.words import Words
from driftwise.drift.maps.concept import LabelShift
from driftwise.features.dense import DenseEncoder
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Positive, Weight
from driftwise.methods.tabular.sparse_fit import Design, SparseFit
from driftwise.methods.tuning import SelfTuningMethod, favour_recent

_MOST_DENSE_CELLS = 80_000_000
_USUAL_PENALTY, _PENALTY_STEP, _MOST_PENALTIES_TRIED = 4.0, 2.2, 4
# The freedom of other weights, beside a word's 1. An encoder's features share theirs.
_OF_A_COLUMN, _OF_ALL_FEATURES, _OF_THE_INTERCEPT = 0.3, 1.5, 3.0
_PRIOR_MASS = 1.0
_ROLES_BESIDE_WORDS = ("value", "history", "feature", "calendar")


@dataclass(kw_only=True)
class WordModel(SelfTuningMethod):
    """Logistic or ridge regression on the texts in full, and on the table's other columns.

    Attributes:
        l2: penalty on the squared weights, against the summed loss; None chooses it on the newest periods.
        focus: the power of how much a word tells of the target, by which its penalty is eased.
        half_life: periods over which a row's weight halves; None weights all rows alike.
        shifting: leave each period's class shares to a forecast, so that no word stands in for them.
    """

    name: ClassVar[str] = "auto/words"
    tasks = EVERY_TASK
    record = "words-state"

    l2: Positive | None = None
    focus: Weight = 0.0
    half_life: Positive | None = None
    shifting: bool = False

    def undecided(self) -> bool:
        return self.l2 is None

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        """Walk from the usual penalty in whichever direction helps."""
        problem, losses, step = self._problem(past, context), dict[int, float](), 0
        while step not in losses and len(losses) < _MOST_PENALTIES_TRIED:
            self.weights_ = problem.solve(self._penalty(step), context)
            losses[step] = self.task_.loss(newest.y, self.predict_raw(newest), newest.weight)
            best = min(losses, key=losses.__getitem__)
            if best == step:
                weights = self.weights_
            untried = [near for near in (best + 1, best - 1) if near not in losses]
            step = untried[0] if untried and context.seconds_left > 0 else best
        self.weights_, self.chosen_ = weights, {"l2": self._penalty(best)}

    def learn(self, data: Domains, context: Context) -> None:
        self.weights_ = self._problem(data, context).solve(self.setting("l2") or self._penalty(0), context)

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.task_.link(self._design(rows).times(self.weights_, np.float64) + self._offset(rows))

    def _penalty(self, step: int) -> float:
        return _USUAL_PENALTY * self.task_.typical_hessian * (1 + self.focus) * _PENALTY_STEP**step

    def _problem(self, data: Domains, context: Context) -> SparseFit:
        self.shift_ = LabelShift.of(data, wandering=True) if self.shifting else None
        self.baseline_ = self.task_.constant(data)
        data = favour_recent(data, self.half_life)
        table = data.only(*_ROLES_BESIDE_WORDS)
        self.encoder_ = DenseEncoder.fit(table, "log")
        data = data.sample(_MOST_DENSE_CELLS // self.encoder_.width, context.seed)
        weight, responses = (data.weight / data.weight.mean()).astype(np.float32), self.task_.responses(data)
        features = np.flatnonzero([table.columns[at].role == "feature" for at in self.encoder_.numeric])
        of_columns = np.append(np.full(self.encoder_.width, _OF_A_COLUMN), _OF_THE_INTERCEPT)
        of_columns[features] = _OF_ALL_FEATURES / np.sqrt(max(1, len(features)))
        of_words = [_freedom(words, responses, weight, self.focus) for words in data.texts]
        return SparseFit(
            task=self.task_,
            design=self._design(data),
            targets=self.task_.targets(data),
            weight=weight,
            offset=self._offset(data).astype(np.float32),
            freedom=np.concatenate([*of_words, of_columns]),
        )

    def _design(self, rows: Rows) -> Design:
        dense = self.encoder_.transform(rows.only(*_ROLES_BESIDE_WORDS).x)
        with_intercept = np.hstack([dense, np.ones((len(rows), 1), np.float32)])
        return Design(tuple(words.compacted() for words in rows.texts), with_intercept)

    def _offset(self, rows: Rows) -> np.ndarray:
        return self.baseline_ + (0 if self.shift_ is None else self.shift_.path.at(rows.time).clip(-8, 8))


def _freedom(words: Words, responses: np.ndarray, weight: np.ndarray, focus: float) -> np.ndarray:
    """More for a feature whose rows have unusual targets, as in Wang and Manning's NBSVM (2012)."""
    mass = words.summed(weight)
    if not (focus and mass.any()):
        return np.ones(len(mass))
    usual = np.average(responses, axis=0, weights=weight)
    apart = words.summed(((responses - usual) * weight[:, None]).astype(np.float32))
    chi_squared = (apart / (mass + _PRIOR_MASS)[:, None]) ** 2 @ (1 / (responses.var(axis=0) + 1e-3))
    relevance = (np.log1p(chi_squared) + 1e-4) ** (focus / 2)
    return relevance / np.average(relevance, weights=mass)
