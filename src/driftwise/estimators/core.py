"""What the estimators share: their arguments, fitting, raw predictions, describing and saving."""

import copy
import math
import os
import re
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from driftwise import __version__
from driftwise.data.calendar import day_name
from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.domains import Domains, Rows
from driftwise.data.pairing import as_column, by_index
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.periods import find_time
from driftwise.data.reuse import Reuse
from driftwise.data.table import Columns, Table
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.estimators.encoders import EncoderNames, encoder_names, fetch_encoders, reads_text
from driftwise.features.columns import DecimalClues
from driftwise.features.schema import KINDS, Pretrained, Schema, TargetEncoder, TimeColumns
from driftwise.io.model_file import write_model
from driftwise.io.model_schema import FORMAT_VERSION
from driftwise.lifecycle.updating.members import Members
from driftwise.lifecycle.upkeep import Upkeep
from driftwise.methods import Context, Method, make_method
from driftwise.methods.holdout import held_out
from driftwise.methods.limits import check_settings
from driftwise.methods.stored import TrainingFacts, plain_settings, to_record
from driftwise.model_selection.decisions import Decision, Goal
from driftwise.model_selection.out_of_time import OutOfTime
from driftwise.tasks import Regression, Task, task_of
from driftwise.tasks.numeric_target import stated_bounds
from driftwise.wording import counted

_ROWS_IN_A_BATCH = 65_536
_BUDGET_FOR_THE_METHOD, _BUDGET_BEFORE_UPKEEP = 0.7, 0.82


class EstimatorCore(BaseEstimator):
    """A model for the periods after its training data. `EvolvingClassifier` documents the arguments."""

    task_type: ClassVar[type[Task]]
    target_type: ClassVar[type[TargetEncoder]]
    upkeep_: Upkeep | None
    decision_: Decision | None

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        time: TimeColumns = None,
        period: str | float | None = None,
        horizon: int = 1,
        image: str | int | None = None,
        time_budget: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        date_format: str | None = None,
        decimal: str | None = None,
        encoder: EncoderNames = None,
        categorical: Columns = None,
        numeric: Columns = None,
        text: Columns = None,
        keep: Columns = None,
        missing: Any = None,
        bounds: Any = None,
        positive: Any = None,
        cost: tuple[float, float] | str | None = None,
        recall: float | None = None,
        precision: float | None = None,
        lean: bool = False,
    ) -> None:
        self.method = method
        self.time = time
        self.period = period
        self.horizon = horizon
        self.image = image
        self.time_budget = time_budget
        self.random_state = random_state
        self.device = device
        self.date_format = date_format
        self.decimal = decimal
        self.encoder = encoder
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.keep = keep
        self.missing = missing
        self.bounds = bounds
        self.positive = positive
        self.cost = cost
        self.recall = recall
        self.precision = precision
        self.lean = lean

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `method__steps` also works when `method` is a name."""
        method = params.get("method", self.method)
        if isinstance(method, str) and any(key.startswith("method__") for key in params):
            params["method"] = make_method(method)
        return super().set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from past rows. Those without a label, a time or any weight are left out."""
        started = time.monotonic()
        return self.fit_encoded(*self.encode(X, y, sample_weight), started=started)

    def encode(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        pretrained: Pretrained | None = None,
        vetted: bool = False,
    ) -> tuple[Schema, Domains]:
        """The first half of `fit`. After it, a large `X` can be freed."""
        self.check_settings()
        if y is None:
            raise DriftwiseError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y, sample_weight = by_index(X, y), by_index(X, sample_weight, "sample_weight")
        return Schema.fit(
            X,
            as_column(y),
            sample_weight,
            **self.reading,
            vetted=vetted,
            pretrained=pretrained or fetch_encoders(self.encoder, self.device),
            kinds={kind: getattr(self, kind) for kind in KINDS},
            beside_images=make_method(self.method).reads_both,
            budget=self.time_budget,
        )

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords of `LabelledTable.of`."""
        names = ("time", "period", "image", "date_format", "decimal", "keep", "missing")
        checked = {
            "target": self.target_type,
            "horizon": int(self.horizon),
            "bounds": stated_bounds(self.bounds),
        }
        return {name: getattr(self, name) for name in names} | checked

    def read_target(self, table: Table, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The distinct targets of these rows as `fit` reads them, and each row's index among them, or -1."""
        image = None if self.image is None else table.names[table.find(self.image, "image")]
        roles = (*find_time(table, self.time, self.period), image)
        return self.target_type.read(as_column(y), DecimalClues(table, self.decimal, roles))

    def fit_encoded(
        self, schema: Schema, data: Domains, started: float | None = None, reuse: Reuse | None = None
    ) -> Self:
        """The second half of `fit`. The time budget runs from `started`, a `time.monotonic()` reading."""
        method = make_method(self.method)
        deadline = (time.monotonic() if started is None else started) + (self.time_budget or math.inf)
        method.check_periods(data)
        context = Context(
            seed=self._seed(), device=self.device, horizon=self.horizon, deadline=deadline, reuse=reuse
        )
        self._check_target(schema, data)
        context = context.remembering().share(1 if self.lean else _BUDGET_BEFORE_UPKEEP)
        n_folds = self._n_folds_held_out(data)
        # A method that keeps no record of its own is fitted once more, which takes its share of the budget.
        method.fit(
            data, context.share(_BUDGET_FOR_THE_METHOD if self._needs_time_after(method, n_folds) else 1)
        )
        tested = held_out(method, data, context, n_folds)
        class_rows = tuple(int((data.y == code).sum()) for code in range(data.n_classes))
        facts = len(data), len(data.periods), class_rows, int(self.horizon), __version__
        fitted = copy.copy(self).set_fitted(schema, task_of(data), method, TrainingFacts(*facts))
        fitted._finish(data, tested, context)
        if not self.lean:
            fitted.upkeep_ = fitted._first_upkeep(data, tested)
        self.__dict__ = dict(vars(fitted))  # only now, so that a fit that fails leaves the model as it was
        return self

    def _check_target(self, schema: Schema, data: Domains) -> None:
        """Refuse settings that do not suit the target, before any time is spent on training."""

    def _n_folds_held_out(self, data: Domains) -> int:
        raise NotImplementedError

    def _needs_time_after(self, method: Method, n_folds: int) -> bool:
        return n_folds > 0 and type(method).out_of_time is Method.out_of_time

    def _finish(self, data: Domains, tested: OutOfTime | None, context: Context) -> None:
        """Fit whatever the task adds to the method."""

    def _first_upkeep(self, data: Domains, tested: OutOfTime | None) -> Upkeep:
        raise NotImplementedError

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class at which it is predicted; None if the likeliest class is."""
        return None if self.decision_ is None else self.decision_.threshold

    def further_scores(self, data: Domains, predictions: np.ndarray) -> dict[str, float]:
        """Those of the intervals, or of the decision."""
        return {}

    def output_columns(self, rows: Rows, coverage: float | None = None) -> dict[str, np.ndarray]:
        """What `driftwise predict` adds to each row."""
        raise NotImplementedError

    def set_threshold(self, threshold: float) -> None:
        raise DriftwiseError(
            f"--threshold decides between classes, and this model predicts {self.task_type.predicts}."
        )

    def check_coverage(self, coverage: float | None) -> None:
        """Refuse a coverage that cannot be given. None asks for the usual output."""
        if coverage is not None and not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise DriftwiseError(f"The coverage must lie between 0 and 1, as 0.9 does, not {coverage!r}.")

    def interval_columns(self, rows: Rows, predictions: np.ndarray, coverage: float) -> dict[str, np.ndarray]:
        """`lower` and `upper` around what `predict_encoded` gave, if the model has intervals."""
        return {}

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        rows = self.schema_.rows(X)
        self.refuse_out_of_reach(rows.period)
        self.warn_beyond_horizon(rows.period)
        return rows

    def predict_encoded(self, rows: Rows) -> np.ndarray:
        """The task's predictions (row, output) for what `schema_.rows` returned."""
        predictions = np.empty((len(rows), self.task_.n_outputs))
        for start in range(0, len(rows), _ROWS_IN_A_BATCH):
            batch = slice(start, start + _ROWS_IN_A_BATCH)
            predictions[batch] = self._predict_batch(
                rows if len(rows) <= _ROWS_IN_A_BATCH else rows.take(batch)
            )
        if not np.isfinite(predictions).all():
            raise DriftwiseError(
                f"{self.method_.name} gave predictions that are not numbers, so the model is damaged or "
                "its training broke down. Fit it again."
            )
        return predictions

    def _predict_batch(self, rows: Rows) -> np.ndarray:
        if self.upkeep_ is None or self.upkeep_.adaptation is None:
            return self.task_.predictions_of(self.method_, rows)
        return self.upkeep_.adaptation.predict(Members(self.method_, self.task_), rows)

    @property
    def last_period_covered(self) -> int:
        """Updates carry the horizon along, up to three horizons or a third of the training span."""
        last, horizon = self.schema_.clock.last, self.training_.horizon
        newest = last if self.upkeep_ is None else self.upkeep_.newest
        return min(newest, last + max(3 * horizon, last // 3) - horizon) + horizon

    def refuse_out_of_reach(
        self, periods: np.ndarray, row_number: Callable[[int], int] = (1).__add__
    ) -> None:
        clock = self.schema_.clock
        reach = max(clock.reach, self.training_.horizon)
        if (far := (periods > self.last_period_covered + reach) | (periods < -reach)).any():
            period = int(periods[far][0])
            raise DriftwiseError(
                f"The time of row {row_number(int(far.argmax()))} is in {clock.label(period)}, too far from "
                f"the training data, which runs from {clock.label(0)} to {clock.label(clock.last)}. Correct "
                "it if it is mistyped, or fit again with "
                f"{'newer data or a longer --horizon' if period > 0 else 'older data'}."
            )

    def warn_beyond_horizon(self, periods: np.ndarray) -> None:
        clock, horizon = self.schema_.clock, self.training_.horizon
        if len(periods) and (furthest := int(periods.max())) > self.last_period_covered:
            warnings.warn(
                f"Some rows are beyond the fitted horizon of {counted(horizon, 'period')}: "
                f"{clock.label(furthest)} is {furthest - clock.last:,} periods after the training data. They "
                "are scored, but less reliably. Fit again with newer data or a longer --horizon.",
                DriftwiseWarning,
                stacklevel=4,
            )

    def describe(self) -> dict[str, Any]:
        """What the model is, what it learned from, and what its method found."""
        check_is_fitted(self)
        schema, clock = self.schema_, self.schema_.clock
        return {
            "task": self.task_.name,
            "target": schema.target_name,
            "method": self.method_.name,
            "settings": plain_settings(self.method_),
            "classes": schema.target.classes.tolist(),
            "time": ",".join(schema.time) or None,
            "date_format": clock.settings()["date_format"],
            "period": clock.describe(),
            "first_period": clock.label(0),
            "last_period": clock.label(clock.last),
            **asdict(self.training_),
            "numeric_columns": [rule.name for rule in schema.rules if not rule.columns[0].categorical],
            "categorical_columns": [rule.name for rule in schema.rules if rule.columns[0].categorical],
            "column_notes": {rule.name: rule.describe() for rule in schema.rules if rule.describe()},
            **{
                f"{kind}_columns": {
                    rule.name: rule.describe() for rule in schema.derived if rule.kind == kind
                }
                for kind in ("date", "entity", "text")
            },
            "series": schema.sizes and schema.sizes.describe(),
            "special_days": [*map(day_name, schema.special_days)],
            "left_out": dict(schema.left_out),
            "image": schema.image and schema.image.describe(),
            "encoder": self._encoder_as_text(),
            "findings": self.method_.findings(),
            "evidence": self.method_.evidence(),
            "format_version": self.format_version_,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file. If that fails, whatever was at `path` stays whole."""
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"device": "auto"}
        del settings["method"]
        settings["encoder"] = self._encoder_as_text()
        for role in (*KINDS, "keep", "missing"):  # pandas gives names as an index
            if isinstance(settings[role], Iterable) and not isinstance(settings[role], str):
                settings[role] = list(settings[role])
        settings["bounds"] = stated_bounds(self.bounds)
        settings["cost"] = Goal.of(self.cost, None, None).cost
        if not isinstance(self.random_state, Integral):
            settings["random_state"] = None
        parts = {
            "schema": self.schema_,
            "task": self.task_,
            "training": self.training_,
            "method": self.method_,
            "uncertainty": getattr(self, "uncertainty_", None),
            "upkeep": self.upkeep_,
            "decision": self.decision_,
        }
        write_model(path, to_record("model", parts | {"settings": settings}))

    def check_settings(self) -> None:
        """Refuse settings that cannot work, before any time is spent on data."""
        check_settings(method := make_method(self.method))
        method.check_task(self.task_type)
        if not isinstance(self.horizon, Integral) or not 1 <= self.horizon <= MOST_PERIODS:
            raise DriftwiseError(
                f"horizon must be a whole number from 1 to {MOST_PERIODS:,}, not {self.horizon!r}."
            )
        if self.time_budget is not None and not (isinstance(self.time_budget, Real) and self.time_budget > 0):
            raise DriftwiseError(
                f"The time budget must be a positive number of seconds, not {self.time_budget!r}."
            )
        missing_codes(self.missing)
        if stated_bounds(self.bounds) and self.task_type is not Regression:
            raise DriftwiseError(
                "--bounds are those of a number, and this model predicts classes. Leave them out, or give "
                "--task regression."
            )
        seed = self.random_state
        if not (seed is None or isinstance(seed, np.random.RandomState)) and not (
            isinstance(seed, Integral) and 0 <= int(seed) < 2**32
        ):
            raise DriftwiseError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        if self.image is None and not all(map(reads_text, encoder_names(self.encoder))):
            raise DriftwiseError(
                "This --encoder turns images into features. Name their column with --image, or give "
                "minilm for text."
            )
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(self.device)):
            raise DriftwiseError(
                f"There is no device {self.device!r}. Choose auto, cpu, cuda, cuda:N or mps."
            )
        if self.device not in ("auto", "cpu"):
            from driftwise.nn.device import resolve_device

            resolve_device(self.device)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(self.random_state or 0)

    def _encoder_as_text(self) -> str | list[str] | None:
        names = encoder_names(self.encoder)
        return names if len(names) > 1 else next(iter(names), None)

    def set_fitted(self, schema: Schema, task: Task, method: Method, training: TrainingFacts) -> Self:
        self.schema_, self.task_, self.method_, self.training_ = schema, task, method, training
        self.format_version_, self.upkeep_, self.decision_ = FORMAT_VERSION, None, None
        self.n_features_in_ = len(schema.inputs)

        if schema.named:
            self.feature_names_in_ = np.array(schema.inputs, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self
