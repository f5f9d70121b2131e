"""A learner that is told where each row falls in each cycle."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from driftwise.drift.series.phases import CyclePhases, describe_cycles, plausible_cycles
from driftwise.errors import DriftwiseError
from driftwise.methods import Context, Domains, Rows, make_method
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.limits import check_settings
from driftwise.methods.stored import RecordedMethod


@dataclass(kw_only=True)
class Seasonal(RecordedMethod):
    """Boosted trees that are given the phase of each cycle, found from the calendar and from the data.

    Attributes:
        cycles: their lengths, in days for dates and otherwise in periods; None finds them.
        classifier: what learns from the columns and the phases.
    """

    name: ClassVar[str] = "seasonal"
    tasks = EVERY_TASK
    record = "seasonal-state"

    cycles: float | list[float] | None = None
    classifier: Literal["trees", "recent-trees", "network", "linear"] = "trees"

    def fit(self, data: Domains, context: Context) -> Self:
        check_settings(self)
        self.cycles_ = plausible_cycles(data, context) if self.cycles is None else self._given_cycles()
        self.dated_ = data.days is not None
        phases = CyclePhases(tuple(self.cycles_))
        pipeline = Pipeline(self.classifier, make_method(self.classifier), (phases,))
        self.pipeline_ = pipeline.fitted(data, context)
        return self

    def _given_cycles(self) -> list[float]:
        lengths = np.array(self.cycles).ravel()
        if lengths.dtype.kind not in "iuf" or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise DriftwiseError(
                f"seasonal: cycles must be lengths above 0, such as [7, 30], not {self.cycles!r}."
            )
        return lengths.astype(float).tolist()

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self.pipeline_.predict(rows)

    def findings(self) -> list[str]:
        return [describe_cycles(self.cycles_, self.dated_), *self.pipeline_.learner.findings()]
