"""The two scikit-learn estimators. Each holds its arguments and, once fitted, a `Model`."""

import os
import time
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from driftwise.data.pairing import frame_library, frame_like, split_target
from driftwise.data.table import Columns
from driftwise.errors import DriftwiseError, UnavailableError
from driftwise.features.schema import Schema
from driftwise.io.lazy import engine_of, lazy_batches
from driftwise.io.pages import Page
from driftwise.methods import Method, make_method
from driftwise.model import Model, named_method
from driftwise.model.description import describe
from driftwise.model.explain import Importances, importance_history, importance_series
from driftwise.model.fitting import encode, fit_model
from driftwise.model.forecast import Forecast
from driftwise.model.labelled import targets_to_score
from driftwise.model.monitor.result import MonitorResult
from driftwise.model.outputs import COVERAGE, quantile_levels
from driftwise.model.sampling import Given, LargeTable, encode_large
from driftwise.model.settings import ClassifierArguments, FitSettings, RegressorArguments
from driftwise.plan.options import named_by
from driftwise.store import load_model, save_model
from driftwise.store.records import FORMAT_VERSION
from driftwise.tasks.labels import ClassLabels


class EvolvingEstimator(BaseEstimator):
    """What the classifier and the regressor share."""

    _task: ClassVar[str]
    _frame_library: str | None = None
    model_: Model

    def fit(self, X: Any, y: Any, sample_weight: Any = None, events: Any = None) -> Self:
        """Learn from past rows. Those without a label, a time or any weight are left out.

        `y` may be the name of a column of `X`, here and wherever labels are taken. Here `sample_weight` may
        be one too, and `X` may then be a lazy frame, of which only a sample is held if it is large.

        With `events`, each row also gets features from its entity's earlier ones; see `Events`. Every method
        that takes new rows then needs the logs too.
        """
        started, settings = time.monotonic(), FitSettings(**self.get_params(deep=False), task=self._task)
        if y is None:
            raise DriftwiseError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        self._frame_library = "polars" if engine_of(X) == "polars" else frame_library(X)

        def given(rows: Any) -> Given:
            rows, labels = split_target(rows, y)
            rows, weight = split_target(rows, sample_weight)
            if isinstance(sample_weight, str):
                weight.attrs["column"] = weight.name
            return Given(settings, rows, labels, weight)

        def read(keep: Any) -> Given:
            batches = map(keep, lazy_batches(X)) if keep else lazy_batches(X)
            return given(pa.concat_tables(batches, promote_options="permissive"))

        if engine_of(X) and isinstance(y, str):
            table = LargeTable(lambda: lazy_batches(X), read, y, lambda rows: named_by(settings, "id", rows))
            _, schema, data = encode_large(table, events)
        else:
            schema, data = encode(*given(X), events=events)
        self.model_ = fit_model(settings, schema, data, started)
        return self

    def monitor(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        date_format: str | None = None,
        decimal: str | None = None,
        events: Any = None,
        segment: Any = None,
    ) -> MonitorResult:
        """Compare new rows with what was forecast for their time and, given labels, check the score.

        `segment` is a column, or a value for each row, by which the scores are also given.
        """
        return self._model.monitor(
            X, y, sample_weight, date_format=date_format, decimal=decimal, events=events, segment=segment
        )

    def update(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        date_format: str | None = None,
        decimal: str | None = None,
        label_delay: str | float | None = None,
        events: Any = None,
    ) -> Self:
        """Learn from newly labelled rows.

        Those without a final label are passed over, and none counts twice.
        """
        self.model_ = self._model.update(
            X,
            y,
            sample_weight,
            date_format=date_format,
            decimal=decimal,
            label_delay=label_delay,
            events=events,
        )
        return self

    def reasons(self, X: Any, n: int = 4, towards: Any = None, events: Any = None) -> Any:
        """A frame of the `n` largest parts of each row's prediction, in words: `reason_1` onward.

        With a class as `towards`, or `higher` or `lower` for a number, it has only the reasons that push that
        way. Each one's column is then in a field of its own, such as `reason_1_column`.
        """
        return self._model.reasons(X, n, towards, events)

    def score_frame(
        self,
        frame: Any,
        events: Any = None,
        *,
        coverage: float | None = None,
        quantiles: Any = None,
        reasons: int = 0,
        towards: Any = None,
    ) -> Any:
        """The rows with the columns that `driftwise predict` adds, in a frame of the same kind.

        It may be of pandas, Polars, Arrow, Dask or Spark. A lazy one stays lazy, and the engine's own shuffle
        brings each key's rows and `events` together. The other arguments are as that command's options.
        """
        return self._model.score_frame(
            frame, events, coverage=coverage, quantiles=quantiles, reasons=reasons, towards=towards
        )

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The model's report, for a reviewer. It is also written to `path`, if that is given."""
        return self._model.to_html(path)

    @property
    def _repr_html_(self) -> Any:
        return self.model_._repr_html_ if hasattr(self, "model_") else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def describe(self) -> dict[str, Any]:
        """What the model is, what it learned from, and what its method found."""
        return describe(self._model) | {"format_version": self._model.format_version or FORMAT_VERSION}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file. If that fails, whatever was at `path` stays whole."""
        save_model(self._model, path)

    def save_mlflow(self, folder: str | os.PathLike[str]) -> None:
        """Write a new folder that MLflow can register and serve, as a pyfunc model with its signature."""
        from driftwise.store.mlflow_model import save_pyfunc

        save_pyfunc(self._model, folder)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `method__steps` also works when `method` is a name."""
        method = params.get("method", vars(self)["method"])
        if isinstance(method, str) and any(key.startswith("method__") for key in params):
            params["method"] = make_method(method)
        return super().set_params(**params)

    @property
    def method_(self) -> Method:
        """The fitted method."""
        return named_method(self._model)

    @property
    def schema_(self) -> Schema:
        """How input is read. `schema_.rows(X)` gives the rows that the method takes."""
        return self._model.schema

    @property
    def importances_(self) -> pd.Series:
        """Each input column's share of what moves the newest rows' predictions, the largest first."""
        return importance_series(self.schema_, self._importances)

    @property
    def importance_history_(self) -> pd.DataFrame:
        """For each time block of the training rows, each column's share of what can be learned from it."""
        return importance_history(self.schema_, self._importances)

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return len(self.schema_.given)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if they had any."""
        if not self.schema_.plan.named:
            raise UnavailableError("The model was fitted on columns without names.")
        return np.array(self.schema_.given, dtype=object)

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    @property
    def _importances(self) -> Importances:
        try:
            return self._model.reference_for("importances").importances
        except DriftwiseError as error:  # `hasattr` must be able to ask
            raise UnavailableError(error.message) from None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


class EvolvingClassifier(ClassifierMixin, EvolvingEstimator, ClassifierArguments):
    """A classifier for the periods after its training data. `FitSettings` describes the arguments.

    Attributes:
        model_: the fitted `Model`.

    Examples:
        >>> from driftwise.datasets import make_drift
        >>> X = make_drift("turn", n_periods=8, rows_per_period=50)
        >>> y, past = X.pop("label"), X["period"] < 7
        >>> classifier = EvolvingClassifier("linear", time="period", period=1).fit(X[past], y[past])
        >>> classifier.predict_proba(X[~past]).shape
        (50, 2)
    """

    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.schema_.plan.target.classes

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class at which it is predicted; None if the likeliest class is."""
        return self._model.threshold

    def predict_proba(self, X: Any, events: Any = None) -> np.ndarray:
        """The probability of each class, with each row scored for its own time."""
        return self._model.predict_raw(self._model.rows(X, events))

    def predict(self, X: Any, threshold: float | None = None, events: Any = None) -> np.ndarray:
        """Each row's likeliest class or, if the model or the caller has a threshold, the one decided on."""
        return self._model.with_threshold(threshold).predict(X, events)

    def predict_set(self, X: Any, coverage: float = COVERAGE, events: Any = None) -> np.ndarray:
        """Booleans (row, class): the classes, never none, that hold the true one in this share of rows."""
        return self._model.class_sets(self.predict_proba(X, events), coverage)

    def explain(self, X: Any, label: Any = None, events: Any = None) -> Any:
        """Each input column's part in each row's probability, then the `drift`'s, then the `baseline`.

        A row adds up to the probability of `label`. Left out, that is the positive class if the model has
        one, the second of two classes, or else each row's likeliest.
        """
        return self._model.explain(X, label, events)

    def score(self, X: Any, y: Any, sample_weight: Any = None, events: Any = None) -> float:
        """Accuracy, on the rows that have a label. One that training never saw counts as an error."""
        chosen = self._model.chosen(self.predict_proba(X, events))
        rows, values, index, weight = targets_to_score(self.schema_, X, y, sample_weight, self.decimal)
        codes = cast(ClassLabels, self.schema_.plan.target).codes(values)
        return float(np.average(codes[index] == chosen[rows], weights=weight))


class EvolvingRegressor(RegressorMixin, EvolvingEstimator, RegressorArguments):
    """A regressor for the periods after its training data. `FitSettings` describes the arguments.

    Attributes:
        model_: the fitted `Model`.

    Examples:
        >>> from driftwise.datasets import make_regression_drift
        >>> X = make_regression_drift("growth", n_periods=8, rows_per_period=50)
        >>> y, past = X.pop("target"), X["period"] < 7
        >>> regressor = EvolvingRegressor("linear", time="period", period=1).fit(X[past], y[past])
        >>> regressor.predict_interval(X[~past], coverage=0.8).shape
        (50, 2)
    """

    _task = "regression"

    def predict(self, X: Any, events: Any = None) -> np.ndarray:
        """The mean that each row is expected to have at its own time."""
        return self._model.predict(X, events)

    def predict_interval(self, X: Any, coverage: float = COVERAGE, events: Any = None) -> np.ndarray:
        """(row, 2): bounds, calibrated out of time, that hold this share of targets."""
        model, rows = self._model, self._model.rows(X, events)
        return np.column_stack([*model.intervals(rows, model.predict_raw(rows), coverage).values()])

    def forecast(
        self,
        X: Any = None,
        coverage: float = COVERAGE,
        events: Any = None,
        *,
        quantiles: Any = None,
        by: Columns = None,
        cumulative: bool = False,
    ) -> Any:
        """Every series at every step of the horizon, with its `prediction`, `lower` and `upper`.

        If the model uses columns that are known ahead, `X` gives the rows to forecast, with those columns.

        Args:
            quantiles: such as `[0.5, 0.95]`, for the columns `q0.5` and `q0.95`.
            by: give the sums for each value of these columns, or with `[]` of all the series.
            cumulative: give the sums from the first step on.

        Examples:
            >>> days = pd.date_range("2024-01-01", periods=70)
            >>> sales = pd.Series(20.0 + 5 * (days.day_of_week == 5), name="sales")
            >>> regressor = EvolvingRegressor("seasonal-naive", period="day", horizon=7)
            >>> regressor.fit(pd.DataFrame({"day": days}), sales).forecast()["prediction"].tolist()
            [20.0, 20.0, 20.0, 20.0, 20.0, 25.0, 20.0]
        """
        frame = self._model.forecast(X, coverage, events, quantiles=quantiles, by=by, cumulative=cumulative)
        return frame if X is not None else frame_like(None, frame, self._frame_library)

    def forecast_chart(self, X: Any = None, coverage: float = COVERAGE, events: Any = None) -> Page:
        """The page of `forecast --report`, which a notebook shows and `to_html(path)` writes."""
        from driftwise.model.forecast_page import forecast_page

        return forecast_page(Forecast.of(self._model, X, events), coverage)

    def predict_quantiles(self, X: Any, quantiles: Any, events: Any = None) -> np.ndarray:
        """(row, quantile), in the order asked for. They never cross."""
        model, rows = self._model, self._model.rows(X, events)
        return model.quantiles(rows, model.predict_raw(rows), quantile_levels(quantiles))

    def explain(self, X: Any, events: Any = None) -> Any:
        """Each input column's part in each row's prediction, then the `drift`'s, then the `baseline`.

        A row adds up to its prediction. The time column's part is that of the hour, weekday and season.
        """
        return self._model.explain(X, events=events)

    def score(self, X: Any, y: Any, sample_weight: Any = None, events: Any = None) -> float:
        """R² on the rows that have a target."""
        predicted = self.predict(X, events)
        rows, values, index, weight = targets_to_score(self.schema_, X, y, sample_weight, self.decimal)
        return float(r2_score(values[index], predicted[rows], sample_weight=weight))


ESTIMATORS: dict[str, Any] = {"classification": EvolvingClassifier, "regression": EvolvingRegressor}


def as_estimator(model: Model) -> Any:
    """The fitted estimator that has this model, and the arguments of its fit."""
    estimator = ESTIMATORS[model.task.name]()
    vars(estimator).update({name: getattr(model.settings, name) for name in vars(estimator)}, model_=model)
    return estimator


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` or `driftwise fit` wrote. It runs no code from the file.

    Examples:
        >>> import tempfile
        >>> from driftwise.datasets import make_drift
        >>> X = make_drift("turn", n_periods=8, rows_per_period=50)
        >>> y = X.pop("label")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     EvolvingClassifier("linear", time="period", period=1).fit(X, y).save(f"{folder}/model.dw")
        ...     load(f"{folder}/model.dw").describe()["n_rows"]
        400
    """
    return as_estimator(load_model(path))
