"""What every method is: hyperparameters, `fit`, raw predictions, and a state made of arrays."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.errors import DriftwiseError
from driftwise.tasks import Task
from driftwise.validation.out_of_time import OutOfTime

State = dict[str, Any]
"""Nested dictionaries (text keys) and lists of numeric arrays, finite numbers, text, booleans and None."""

EVERY_TASK: tuple[str, ...] = ("classification", "regression")


@dataclass(kw_only=True)
class Method(BaseEstimator):
    """A way to learn from past periods. Fields are hyperparameters; fitted attributes end in `_`.

    Attributes:
        tasks: the names of the tasks that it takes.
        forecasts_level: whether its numbers follow the forecast of the target's drift.
        reads_both: whether it uses a table's columns together with raw images.
        monotone: whether it keeps to each column's `direction`.
        tells_of_drift: whether its findings are of a drift that it follows, which `auto` then reports.
        series_members: if the rows are series, the forecasts that are blended. "table" is its own.
    """

    name: ClassVar[str] = ""
    min_periods: ClassVar[int] = 1
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    forecasts_level: ClassVar[bool] = False
    reads_both: ClassVar[bool] = False
    monotone: ClassVar[bool] = False
    tells_of_drift: ClassVar[bool] = False
    series_members: ClassVar[tuple[str, ...]] = ()

    def fit(self, data: Domains, context: Context) -> Self:
        raise NotImplementedError

    def predict_raw(self, rows: Rows) -> np.ndarray:
        """float64 (row, output): a probability for each class of the training data, or one number."""
        raise NotImplementedError

    def get_state(self) -> State:
        raise NotImplementedError

    def set_state(self, state: State) -> None:
        """Restore a fitted method. The state may come from a stranger's file."""
        raise NotImplementedError

    def tuned(self) -> Self:
        """An unfitted copy with whatever validation chose now fixed, ready to refit on all periods."""
        return clone(self)

    def findings(self) -> list[str]:
        """What the fit found, as plain sentences for `inspect`."""
        return []

    def evidence(self) -> list[dict[str, Any]]:
        """A table of what was compared on the way to the fitted model, one dictionary a row."""
        return []

    def out_of_time(self) -> OutOfTime | None:
        """What it predicted for past periods before it saw them, if its own fit did that."""
        return None

    def check_task(self, task: Task | type[Task]) -> None:
        if task.name not in self.tasks:
            raise DriftwiseError(
                f"{self.name} does not do {task.name}. Choose a method that predicts {task.predicts}, "
                "such as auto; `driftwise methods` lists them."
            )

    def check_monotone(self) -> None:
        if not self.monotone:
            raise DriftwiseError(
                f"{self.name} cannot keep to --increasing or --decreasing. Choose auto, trees or linear."
            )

    def check_periods(self, data: Domains) -> None:
        found = len(data.periods)
        if found < self.min_periods:
            raise DriftwiseError(
                f"{self.name} needs at least {self.min_periods} periods, and the data has {found}. "
                "Choose a shorter --period, or a method that needs fewer, such as trees."
            )
