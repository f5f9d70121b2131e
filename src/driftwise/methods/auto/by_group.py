"""A `transport` for each group of rows that drifts in its own way."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from driftwise.drift.maps.groups import Groups
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.auto.candidates import CALENDAR
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.stored import RecordedMethod
from driftwise.methods.transport import Transport
from driftwise.methods.transport.findings import NO_DRIFT


@dataclass(kw_only=True)
class ByGroup(RecordedMethod):
    """A row of no group gets the mean of all the groups' predictions.

    Attributes:
        column, values, group: those of `Groups`.
        accounts: each group's drift model, as settings of `transport`. Model files have it by this name.
    """

    name: ClassVar[str] = "auto/groups"
    tasks = EVERY_TASK
    record = "groups-state"
    tells_of_drift = True
    min_periods = 2

    column: int = 0
    values: list[float] = field(default_factory=list)
    group: list[int] = field(default_factory=list)
    accounts: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, groups: Groups, past: Domains, newest: Domains, context: Context) -> Self:
        """With each group's drift diagnosed on its own rows of a fold."""
        accounts = []
        for number in range(len(groups)):
            older, later = (_rows_of(groups, number, rows) for rows in (past, newest))
            accounts.append(
                Transport().screen(older, later, context.share(1 / (len(groups) - number))).settings
            )
        return cls(
            column=groups.column,
            values=groups.values.tolist(),
            group=groups.group.tolist(),
            accounts=accounts,
        )

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.column, np.array(self.values, np.float32), np.array(self.group, np.int64))

    def fit(self, data: Domains, context: Context) -> Self:
        members, groups = [], self.groups
        for number, (name, drift_model) in enumerate(
            zip(groups.names(data.columns[self.column]), self.accounts, strict=True)
        ):
            newest = context.validation and _rows_of(groups, number, context.validation)
            share = replace(context.share(1 / (len(groups) - number)), validation=newest)
            member = Pipeline(name, Transport(**drift_model), (CALENDAR,))
            members.append(member.fitted(_rows_of(groups, number, data), share))
        self.members_ = Ensemble(
            tuple(members), np.bincount(groups.of(data) + 1, minlength=len(groups) + 1)[1:] + 1.0
        )
        self.subject_ = data.columns[self.column].input_name
        return self

    def tuned(self) -> Self:
        accounts = [member.learner.tuned().get_params() for member in self.members_.members]
        return clone(self).set_params(accounts=accounts)

    def predict_raw(self, rows: Rows) -> np.ndarray:
        group, members = self.groups.of(rows), self.members_.members
        task = members[0].task
        assert task is not None
        predictions = np.empty((len(rows), task.n_outputs))
        for number in np.unique(group):
            own = self.members_ if number < 0 else members[number]
            predictions[group == number] = own.predict(rows.take(group == number))
        return predictions

    def findings(self) -> list[str]:
        members = self.members_.members
        names = "; ".join(one.label for one in members)
        return [f"Groups of rows drift differently, by {self.subject_}: {names}."] + [
            f"Where {self.subject_} is {one.label}: {line[0].lower()}{line[1:]}"
            for one in members
            for line in one.learner.findings()
            if line != NO_DRIFT
        ]


def _rows_of(groups: Groups, number: int, data: Domains) -> Domains:
    """The group's rows, or all of them where it has none."""
    return data.take(groups.of(data) == number) or data
