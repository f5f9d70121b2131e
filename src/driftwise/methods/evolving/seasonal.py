"""A classifier that is told where each row falls in each cycle."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, TypeVar

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.drift.cycles import CALENDAR, find_cycles, phases
from driftwise.errors import DriftwiseError
from driftwise.methods.base import Method, State
from driftwise.methods.limits import check_settings
from driftwise.methods.registry import make_method
from driftwise.methods.stored import pack, unpack

R = TypeVar("R", bound=Rows)


def with_phases(rows: R, lengths: list[float]) -> R:
    names = [f"{wave} of cycle {length:g}" for wave in ("cosine", "sine") for length in lengths]
    return rows.as_table().with_columns(phases(rows, lengths), names)


def describe_cycles(lengths: list[float], dated: bool) -> str:
    names = {length: f"every {name}" for name, length in CALENDAR.items() if dated}
    found = [names.get(length, f"every {length:.4g} {'days' if dated else 'periods'}") for length in lengths]
    return f"The data repeats {' and '.join(found)}." if found else "Found no cycle."


@dataclass(kw_only=True)
class Seasonal(Method):
    """Boosted trees that are given the phase of each cycle, found from the calendar and from the data.

    Attributes:
        cycles: their lengths, in days for dates and otherwise in periods; None finds them.
        classifier: what learns from the columns and the phases.
    """

    name: ClassVar[str] = "seasonal"

    cycles: float | list[float] | None = None
    classifier: Literal["trees", "recent-trees", "network", "linear"] = "trees"

    def fit(self, data: Domains, context: Context) -> Self:
        check_settings(self)
        self.cycles_ = find_cycles(data) if self.cycles is None else self._given_cycles()
        self.dated_ = data.days is not None
        newest = context.validation and with_phases(context.validation, self.cycles_)
        self.classifier_ = make_method(self.classifier)
        self.classifier_.fit(with_phases(data, self.cycles_), replace(context, validation=newest))
        return self

    def _given_cycles(self) -> list[float]:
        lengths = np.array(self.cycles).ravel()
        if lengths.dtype.kind not in "iuf" or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise DriftwiseError(
                f"seasonal: cycles must be lengths above 0, such as [7, 30], not {self.cycles!r}."
            )
        return lengths.astype(float).tolist()

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self.classifier_.predict_proba(with_phases(rows, self.cycles_))

    def findings(self) -> list[str]:
        return [describe_cycles(self.cycles_, self.dated_), *self.classifier_.findings()]

    def get_state(self) -> State:
        return {"cycles": self.cycles_, "dated": self.dated_, "classifier": pack(self.classifier_)}

    def set_state(self, state: State) -> None:
        self.cycles_, self.dated_, self.classifier_ = (
            state["cycles"],
            state["dated"],
            unpack(state["classifier"]),
        )
