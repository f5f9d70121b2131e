"""Texts or images beside a table: a reader scores them, and learners of tables take the scores as columns."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from driftwise.features.transforms import LastFeatures, R, TimeAsColumn
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.stored import RecordedMethod
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.word_model import WordModel
from driftwise.methods.transport import Transport
from driftwise.tasks import task_of
from driftwise.validation.out_of_time import OutOfTime

_FOLDS = {"texts": 3, "images": 2, "features": 3}
_MOST_SCORES = 32


@dataclass(kw_only=True)
class Stack(RecordedMethod):
    """Each training row is scored by a reader that never saw it, so the learners know a score's worth."""

    name: ClassVar[str] = "auto/stack"
    tasks = EVERY_TASK
    record = "stack-state"
    tells_of_drift = True
    reads_both = True

    reads: Literal["texts", "images", "features"] = "texts"
    tree_share: float = 0.5

    def fit(self, data: Domains, context: Context) -> Self:
        self.task_, n_folds = task_of(data), _FOLDS[self.reads]
        fold = np.random.default_rng(context.seed).permutation(len(data)) % n_folds
        self.outputs_ = np.argsort(-self.task_.constant(data), kind="stable")[:_MOST_SCORES]
        readers: list[Pipeline] = []
        scores = np.empty((len(data), self.task_.n_outputs))
        for number in range(n_folds):
            own, others = fold == number, self._for_reader(data.take(fold != number))
            reader = readers[0].tuned() if readers else self._reader(others)
            share = replace(context.share(1 / (n_folds + 1 - number)), validation=None)
            readers.append(reader.fitted(others, share))
            scores[own] = readers[-1].predict(self._for_reader(data.take(own)))
        self.readers_ = Ensemble(tuple(readers), np.ones(n_folds))
        newest = context.validation and self._scored(context.validation)
        table, context = self._with(data, scores), replace(context, validation=newest)
        trees = RandomTrees(learning_rate=0.1, depth=4, cuts=3, column_share=0.8, l2=2.0)
        unfitted = Pipeline("trees", trees, (TimeAsColumn(),)), Pipeline("linear", Linear())
        learners = tuple(one.fitted(table, context.share(0.6)) for one in unfitted)
        weights = np.array([self.tree_share, 1 - self.tree_share])
        if newest:
            predictions = np.array([one.predict(newest) for one in learners])
            weights = OutOfTime.of(self.task_, predictions, newest, data.period.max()).weights()
        self.learners_ = Ensemble(learners, weights)
        return self

    def tuned(self) -> Self:
        return replace(self, tree_share=float(self.learners_.weights[0] / self.learners_.weights.sum()))

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.learners_.predict(self._scored(rows))

    def findings(self) -> list[str]:
        reader = self.readers_.members[0].learner
        return reader.findings() if reader.tells_of_drift else []

    def _reader(self, data: Domains) -> Pipeline:
        if self.reads == "texts":
            return Pipeline("words", WordModel(focus=0.5))
        if self.reads == "features":
            return Pipeline("linear", Linear(scaling="standard", l2=100.0), (LastFeatures(),))
        return Pipeline("transport", Transport(family=None if len(data.periods) > 1 else "none"))

    def _for_reader(self, rows: R) -> R:
        if self.reads == "features":
            return rows.only("feature")
        return replace(rows.only("feature"), texts=rows.texts) if self.reads == "texts" else rows.only()

    def _scored(self, rows: R) -> R:
        return self._with(rows, self.readers_.predict(self._for_reader(rows)))

    def _with(self, rows: R, predictions: np.ndarray) -> R:
        scores = self.task_.unlink(predictions)[:, self.outputs_].round(4)
        table = replace(rows, images=None).only(
            "value", "history", "calendar", *["topic"] * (self.reads != "texts")
        )
        return table.with_columns(scores, [f"score {at + 1}" for at in range(scores.shape[1])])
