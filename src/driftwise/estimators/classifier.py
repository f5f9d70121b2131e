"""The scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import as_column, by_index
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError, suggest
from driftwise.estimators.base import EvolvingEstimator
from driftwise.features.columns import DecimalClues
from driftwise.features.schema import Schema, TargetEncoder
from driftwise.features.usable_rows import read_weights, usable_rows
from driftwise.lifecycle.upkeep import Upkeep
from driftwise.model_selection.decisions import Decision, Goal, prediction_sets
from driftwise.model_selection.out_of_time import OutOfTime
from driftwise.tasks import Classification
from driftwise.tasks.decision_metrics import DECISION_METRICS, decision_scores
from driftwise.tasks.labels import ClassLabels
from driftwise.wording import shown


class EvolvingClassifier(ClassifierMixin, EvolvingEstimator):
    """A classifier for the periods after its training data.

    Args:
        method: a method's name, `file.py:Class`, or a configured method such as `LSSAE(steps=2000)`.
        time: the time column, by name or index, or several, as in `"year,month,day"`. It is never a
            feature. None takes the only column of dates; without any, rows are in time order.
        period: `hour`, `day`, `week`, `month`, `quarter`, `year` or a multiple (`2w`) for dates; a width
            for numeric time; a number of rows without `time`. None chooses one.
        horizon: how many periods ahead the model will be used.
        image: a column of image paths or arrays.
        time_budget: seconds after which training ends with what it has learned.
        random_state: the seed. None is seed 0, so that every fit can be repeated.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`, for neural methods.
        date_format: a `strptime` format, or `day-first`, `month-first`, `year-first`, `epoch`, `excel`.
        decimal: `.` or `,`, where numbers in text do not show which is the decimal mark.
        encoder: a pretrained network, or a list of two: `minilm` or a folder for text, and
            `timm/resnet18.a1_in1k` or a safetensors file for images.
        categorical, numeric, text: columns, by name or index, to read as categories, as numbers or as free
            text, whatever they look like.
        keep: columns that are known at the row's time, though they look as if they were filled in later.
        missing: codes that stand for no value, such as -999, in every column; or "COLUMN=VALUE" for one.
        bounds: for a regressor, the lowest and the highest value that the target can have; None is open.
        positive: the class that a threshold is for. Of two classes, None is the rarer.
        cost, recall, precision: what to choose that threshold for, out of time: the costs of a false positive
            and of a false negative, or a wanted recall, or a wanted precision.
        lean: fit only what `predict` needs. That spares a method other than `auto` a second fit, and gives
            up `monitor`, `update`, `explain` and `predict_set`.

    Attributes:
        method_: the fitted method.
        schema_: the rules by which input is read.
        classes_: the labels, in the order of the columns of `predict_proba`.
    """

    task_type = Classification
    target_type = ClassLabels

    @property
    def classes_(self) -> np.ndarray:
        return self.schema_.target.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, with each row scored for its own time."""
        return self.predict_encoded(self._rows(X))

    def predict(self, X: Any, threshold: float | None = None) -> np.ndarray:
        """Each row's likeliest class or, if the model or the caller has a threshold, the one decided on."""
        chosen = self._decide(self.predict_proba(X), threshold)
        return self.classes_[chosen]

    def predict_set(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Booleans (row, class): the classes, never none, that hold the true one in this share of future
        rows.
        """
        self.check_coverage(coverage or 0)
        return prediction_sets(self.predict_proba(X), coverage, self._tested())

    def explain(self, X: Any, label: Any = None) -> pd.DataFrame:
        """Each input column's part in each row's probability, then the `drift`'s, then the `baseline`.

        A row adds up to the probability of `label`. Left out, that is the positive class if the model has
        one, the second of two classes, or else each row's likeliest.
        """
        rows = self._rows(X)
        output = None if label is None else np.full(len(rows), class_index(self.schema_.target, label))
        return self.explain_encoded(rows, Table.of(X).index, output)

    def explained_outputs(self, rows: Rows) -> np.ndarray:
        if self.decision_ is None and len(self.classes_) > 2:
            return self.predict_encoded(rows).argmax(axis=1)
        return np.full(len(rows), self.decision_.positive if self.decision_ else 1)

    def effect_in_words(self, output: int, part: float) -> str:
        points = f"{100 * abs(part):.{1 if abs(part) >= 0.001 else 3}f}"
        return (
            f"{'raises' if part > 0 else 'lowers'} the chance of {self.classes_[output]} by {points} points"
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, on the rows that have a label. One that training never saw counts as an error."""
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        chosen = self._decide(self.predict_proba(X))
        values, index = ClassLabels.read(as_column(y), DecimalClues(self.schema_.aligned(X)))
        weight = read_weights(sample_weight, len(chosen))
        rows = usable_rows(Table.of(X), None, index, weight)
        target = cast(ClassLabels, self.schema_.target)
        return float(np.average(target.codes(values)[index[rows]] == chosen[rows], weights=weight[rows]))

    def output_columns(self, rows: Rows, coverage: float | None = None) -> dict[str, np.ndarray]:
        proba = self.predict_encoded(rows)
        columns = {"prediction": self.classes_[self._decide(proba)]}
        columns |= self.task_.prediction_columns(proba, self.classes_)
        if coverage is not None:
            sets, index = np.unique(
                prediction_sets(proba, coverage, self._tested()), axis=0, return_inverse=True
            )
            columns["set"] = np.array(["|".join(map(str, self.classes_[one])) for one in sets], object)[
                index.ravel()
            ]
        return columns

    def check_coverage(self, coverage: float | None) -> None:
        super().check_coverage(coverage)
        if coverage is not None:
            self._tested()

    def check_settings(self) -> None:
        super().check_settings()
        Goal.of(self.cost, self.recall, self.precision)

    def set_threshold(self, threshold: float) -> None:
        self.decision_ = self._decision(threshold)

    def further_scores(self, data: Domains, predictions: np.ndarray) -> dict[str, float]:
        if (decision := self.decision_) is None:
            return {}
        hit, chance = data.y == decision.positive, predictions[:, decision.positive]
        scores = decision_scores(hit, chance, decision.threshold, data.weight)
        return {name: scores[name] for name in DECISION_METRICS}

    def describe(self) -> dict[str, Any]:
        description, decision = super().describe(), self.decision_
        return description | {
            "positive": decision and description["classes"][decision.positive],
            "threshold": self.threshold_,
            "threshold_for": decision.goal.describe() if decision and decision.goal.given else None,
        }

    def _tested(self) -> OutOfTime:
        if (tested := self.upkeep("a set of classes").tested) is None:
            raise DriftwiseError(
                "Sets of classes are calibrated on the newest periods, "
                "and this model's past was too short for "
                "that. Fit it again on more rows, or with a shorter --period."
            )
        return tested

    def _decide(self, proba: np.ndarray, threshold: float | None = None) -> np.ndarray:
        decision = self.decision_ if threshold is None else self._decision(threshold)
        return proba.argmax(axis=1) if decision is None else decision.decide(proba)

    def _decision(self, threshold: float) -> Decision:
        usual = self.decision_ or Decision(
            positive_class(self.schema_.target, None, self.training_.class_rows), 0.5, Goal()
        )
        return usual.at(threshold)

    @property
    def _goal(self) -> Goal:
        return Goal.of(self.cost, self.recall, self.precision)

    def _check_target(self, schema: Schema, data: Domains) -> None:
        if self._goal.given or self.positive is not None:
            positive_class(schema.target, self.positive, np.bincount(data.y).tolist())

    def _n_folds_held_out(self, data: Domains) -> int:
        return int(self._goal.given or not self.lean)

    def _finish(self, data: Domains, tested: OutOfTime | None, context: Context) -> None:
        if self._goal.given or self.positive is not None:
            positive = positive_class(self.schema_.target, self.positive, self.training_.class_rows)
            self.decision_ = Decision.chosen(positive, self._goal, tested)

    def _after_update(self, upkeep: Upkeep) -> None:
        if self.decision_ and self.decision_.goal.given and upkeep.adaptation:
            self.decision_ = Decision.chosen(self.decision_.positive, self.decision_.goal, upkeep.tested)


def positive_class(target: TargetEncoder, named: Any, class_rows: Sequence[int]) -> int:
    """The class that was named, or else the rarer of two."""
    if named is not None:
        return class_index(target, named)
    if len(class_rows) > 2:
        raise DriftwiseError(
            f"A threshold is for one class, and there are {len(class_rows)}. Name it with --positive at fit."
        )
    return int(class_rows[1] <= class_rows[0])


def class_index(target: TargetEncoder, label: Any) -> int:
    codes, known = target.encode_new(np.array([label], object))
    if not known[0]:
        classes = [str(one) for one in target.classes]
        raise DriftwiseError(f"There is no class {shown(label)}. {suggest(str(label), classes)}")
    return int(codes[0])
