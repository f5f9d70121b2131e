"""The scikit-learn regressor."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import as_column, by_index
from driftwise.drift.target_findings import Vocabulary, describe_spread, describe_target
from driftwise.errors import DriftwiseError
from driftwise.estimators.base import EvolvingEstimator
from driftwise.features.columns import DecimalClues
from driftwise.features.schema import Schema
from driftwise.features.usable_rows import read_weights, usable_rows
from driftwise.lifecycle.upkeep import Upkeep
from driftwise.methods import Method
from driftwise.methods.evolving.transport.findings import NO_DRIFT
from driftwise.methods.uncertainty import Uncertainty
from driftwise.model_selection.intervals import Bounds
from driftwise.model_selection.out_of_time import OutOfTime
from driftwise.tasks import Regression
from driftwise.tasks.numeric_target import NumericTarget
from driftwise.text_tables import amount_cell

COVERAGE = 0.9


class EvolvingRegressor(RegressorMixin, EvolvingEstimator):
    """A regressor for the periods after its training data, with intervals that were calibrated out of time.

    Its arguments are those of `EvolvingClassifier`.

    Attributes:
        method_: the fitted method.
        schema_: the rules by which input is read.
    """

    task_type = Regression
    target_type = NumericTarget
    uncertainty_: Uncertainty

    def predict(self, X: Any) -> np.ndarray:
        """The mean that each row is expected to have at its own time."""
        return self.predict_encoded(self._rows(X))[:, 0]

    def predict_interval(self, X: Any, coverage: float = COVERAGE) -> np.ndarray:
        """(row, 2): bounds that hold this share of targets, leaving as many below as above."""
        return self.predict_quantiles(X, self._levels(coverage))

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """(row, quantile), in the order asked for. They never cross."""
        levels = np.ravel(quantiles)
        if levels.dtype.kind != "f" or not len(levels) or not ((levels > 0) & (levels < 1)).all():
            raise DriftwiseError(f"Quantiles must lie between 0 and 1, as in [0.1, 0.9], not {quantiles!r}.")
        rows = self._rows(X)
        return self._quantiles(rows, self.predict_encoded(rows), levels.astype(np.float64))

    def predict_encoded(self, rows: Rows) -> np.ndarray:
        relative = self.uncertainty_.bounds.clip(super().predict_encoded(rows))
        return self._stated.clip(relative * self.schema_.size_of(rows)[:, None])

    def _quantiles(self, rows: Rows, predictions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        size = self.schema_.size_of(rows)
        return self._stated.clip(
            self.uncertainty_.quantiles(rows, predictions[:, 0] / size, levels) * size[:, None]
        )

    @property
    def _stated(self) -> Bounds:
        return Bounds(*(cast(NumericTarget, self.schema_.target).bounds or (-np.inf, np.inf)))

    def output_columns(self, rows: Rows, coverage: float | None = None) -> dict[str, np.ndarray]:
        predictions = self.predict_encoded(rows)
        bounds = self.interval_columns(rows, predictions, COVERAGE if coverage is None else coverage)
        return {"prediction": predictions[:, 0], **bounds}

    def _levels(self, coverage: float) -> np.ndarray:
        self.check_coverage(coverage or 0)
        return np.array([0.5 - coverage / 2, 0.5 + coverage / 2])

    def further_scores(self, data: Domains, predictions: np.ndarray) -> dict[str, float]:
        return self.task_.interval_scores(
            data.y, self.interval_columns(data, predictions, COVERAGE), data.weight
        )

    def effect_in_words(self, output: int, part: float) -> str:
        return f"{'adds' if part > 0 else 'takes away'} {amount_cell(abs(part), 10 * abs(part))}"

    def check_settings(self) -> None:
        super().check_settings()
        if any(value is not None for value in (self.positive, self.cost, self.recall, self.precision)):
            raise DriftwiseError(
                "--positive, --cost, --recall and --precision decide "
                "between classes, and this model predicts "
                "numbers. Leave them out, or give --task classification."
            )

    def interval_columns(self, rows: Rows, predictions: np.ndarray, coverage: float) -> dict[str, np.ndarray]:
        lower, upper = self._quantiles(rows, predictions, self._levels(coverage)).T
        return {"lower": lower, "upper": upper}

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a target."""
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        predicted, table, schema = self.predict(X), self.schema_.aligned(X), self.schema_
        clues = DecimalClues(table, self.decimal, (*schema.time, schema.image.name if schema.image else None))
        values, index = NumericTarget.read(as_column(y), clues)
        weight = read_weights(sample_weight, len(predicted))
        rows = usable_rows(table, None, index, weight)
        return float(r2_score(values[index[rows]], predicted[rows], sample_weight=weight[rows]))

    def describe(self) -> dict[str, Any]:
        description, uncertainty, schema = super().describe(), self.uncertainty_, self.schema_
        words = vocabulary_of(schema, getattr(schema.target, "name", None))
        drift = describe_target(uncertainty.drift, words)
        if drift and not self.method_.forecasts_level:
            drift.append(f"{self.method_.name} does not forecast this drift; auto and transport do.")
        drift += describe_spread(uncertainty.spread.size, words)
        bounds = [
            end if np.isfinite(end) else None
            for end in self._stated.clip(np.array([*vars(uncertainty.bounds).values()])).tolist()
        ]
        own = [line for line in description["findings"] if line != NO_DRIFT]
        findings = [*(drift or [f"Found no drift in the level of {words.target}."]), *own]
        return description | {"range": bounds, "findings": findings}

    def _n_folds_held_out(self, data: Domains) -> int:
        return 2 if data.images is None else 1

    def _needs_time_after(self, method: Method, n_folds: int) -> bool:
        return True

    def _finish(self, data: Domains, tested: OutOfTime | None, context: Context) -> None:
        if self.schema_.sizes:  # a small series' interval is to hold as often as a large one's
            data = self.schema_.with_own_weights(data)
            tested = tested and replace(
                tested, rows=tested.rows and self.schema_.with_own_weights(tested.rows)
            )
        self.uncertainty_ = Uncertainty.fit(data, tested, context, bounded=self.bounds is not None)

    def _after_update(self, upkeep: Upkeep) -> None:
        assert upkeep.memory is not None
        self.uncertainty_ = self.uncertainty_.covering(upkeep.memory.y)
        tested, raw_images = (
            upkeep.adaptation and upkeep.adaptation.tested,
            self.schema_.image and not self.schema_.encoder,
        )
        if tested and tested.rows and not raw_images:  # the spread reads pixels, which are not remembered
            self.uncertainty_ = self.uncertainty_.refitted(tested.rows, tested.predictions[0, :, 0])


def vocabulary_of(schema: Schema, target: object) -> Vocabulary:
    return Vocabulary(
        target="the target" if target in (None, "") else str(target),
        columns=[column.name for column in schema.trial_rows().as_table().columns],  # images as pixels
        categories={rule.name: getattr(rule, "categories", ()) for rule in schema.rules},
        clock=schema.clock,
    )
