"""The scikit-learn classifier."""

from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin

from driftwise.data.domains import Rows
from driftwise.data.pairing import as_column, warn_if_unaligned
from driftwise.data.table import Table
from driftwise.estimators.base import EvolvingEstimator
from driftwise.features.usable_rows import read_weights, usable_rows
from driftwise.tasks import Classification
from driftwise.tasks.labels import ClassLabels


class EvolvingClassifier(ClassifierMixin, EvolvingEstimator):
    """A classifier for the periods after its training data.

    Args:
        method: a method's name, `file.py:Class`, or a configured method such as `LSSAE(steps=2000)`.
        time: the time column, by name or index, or several, as in `"year,month,day"`. It is never a
            feature. None means that rows are in time order and that new rows come next.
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

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, on the rows that have a label. One that training never saw counts as an error."""
        warn_if_unaligned(X, y=y, sample_weight=sample_weight)
        likeliest = self.predict_proba(X).argmax(axis=1)
        values, index = ClassLabels.read(as_column(y))
        weight = read_weights(sample_weight, len(likeliest))
        rows = usable_rows(Table.of(X), None, index, weight)
        target = cast(ClassLabels, self.schema_.target)
        return float(np.average(target.codes(values)[index[rows]] == likeliest[rows], weights=weight[rows]))

    def output_columns(self, rows: Rows, coverage: float | None = None) -> dict[str, np.ndarray]:
        self.check_coverage(coverage)
        proba = self.predict_encoded(rows)
        return {
            "prediction": self.classes_[proba.argmax(axis=1)],
            **self.task_.prediction_columns(proba, self.classes_),
        }
