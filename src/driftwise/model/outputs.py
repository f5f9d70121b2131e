"""The columns that `predict` adds to each row, whichever way the rows come."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from driftwise.data.domains import Rows
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.model.explain.reasons import reason_columns

if TYPE_CHECKING:
    from driftwise.model import Model

COVERAGE = 0.9
_MOST_REASONS, _USUAL_REASONS, _MOST_QUANTILES = 50, 4, 200
_NO_CELLS = Table((), (), 0)


@dataclass(frozen=True)
class Outputs:
    """What is asked for besides the prediction. `reasons` is their number, and `towards` their class."""

    coverage: float | None = None
    quantiles: Any = None
    reasons: int = 0
    towards: Any = None

    def __post_init__(self) -> None:
        if not (isinstance(self.reasons, Integral) and 0 <= self.reasons <= _MOST_REASONS):
            raise DriftwiseError(f"--reasons must be from 0 to {_MOST_REASONS}, not {self.reasons!r}.")
        if self.coverage is not None:
            check_coverage(self.coverage)

    @property
    def n_reasons(self) -> int:
        return self.reasons or _USUAL_REASONS * (self.towards is not None)

    @property
    def levels(self) -> dict[str, float]:
        """For numbers: the ends of the interval and the quantiles, by the names of their columns."""
        tail = (1 - (self.coverage or COVERAGE)) / 2
        asked = () if self.quantiles is None else quantile_levels(self.quantiles)
        return {"lower": tail, "upper": 1 - tail} | {f"q{level:.10g}": level for level in asked}

    def of_none(self, model: "Model") -> dict[str, np.ndarray]:
        """The columns without a row. What the model cannot give is refused, before any file is read."""
        rows, none = model.schema.trial_rows(), np.zeros(0, np.int64)
        return self.columns(model, rows.take(none))

    def columns(self, model: "Model", rows: Rows, table: Table = _NO_CELLS) -> dict[str, np.ndarray]:
        """`rows` are those of an aligned `table`, which only reasons need."""
        predictions, classes = model.predict_raw(rows), model.schema.plan.target.classes
        columns = {"prediction": model.answers(predictions)}
        if model.uncertainty:
            found = model.quantiles(rows, predictions, np.array([*self.levels.values()]))
            columns |= dict(zip(self.levels, found.T, strict=True))
            if model.series and model.schema.plan.series and model.schema.plan.series.key.names:
                columns["new_series"] = model.series.is_new(rows)
        elif self.quantiles is not None:
            raise DriftwiseError("--quantiles are those of a number, and this model predicts classes.")
        else:
            columns |= model.task.prediction_columns(predictions, classes)
        if self.coverage is not None and not model.uncertainty:
            sets, index = np.unique(model.class_sets(predictions, self.coverage), axis=0, return_inverse=True)
            names = np.array(["|".join(map(str, classes[one])) for one in sets], object)
            columns["set"] = names[index.ravel()]
        if self.n_reasons:
            columns |= reason_columns(model, table, rows, self.n_reasons, self.towards)
        return columns


def check_coverage(coverage: float) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise DriftwiseError(f"The coverage must lie between 0 and 1, as 0.9 does, not {coverage!r}.")


def quantile_levels(quantiles: Any) -> np.ndarray:
    """From numbers, or from text with commas between them."""
    try:
        levels = np.array(
            quantiles.split(",") if isinstance(quantiles, str) else quantiles, np.float64
        ).ravel()
    except (TypeError, ValueError):
        levels = np.zeros(0)
    if not (len(levels) and ((levels > 0) & (levels < 1)).all()):
        raise DriftwiseError(f"Quantiles must lie between 0 and 1, as in 0.5,0.95, not {quantiles!r}.")
    if len(levels) > _MOST_QUANTILES:
        raise DriftwiseError(f"There are {len(levels):,} quantiles, and the limit is {_MOST_QUANTILES}.")
    return levels
