"""The blend that `auto` predicts with. Each member is a method, and the columns that are added for it."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.utils.extmath import randomized_svd

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.features.dense import DenseEncoder
from driftwise.methods.base import Method, State
from driftwise.methods.evolving.seasonal import with_phases
from driftwise.methods.registry import make_method
from driftwise.methods.stored import pack, unpack
from driftwise.model_selection.blending import tempered

R = TypeVar("R", bound=Rows)

_MOST_COMPONENTS = 12
_ROWS_FOR_COMPONENTS = 10_000


@dataclass(frozen=True)
class Components:
    """Principal components of the numeric columns, so that trees can cut along diagonals."""

    encoder: DenseEncoder
    axes: np.ndarray

    @classmethod
    def fit(cls, data: Domains) -> Self:
        data = data.sample(_ROWS_FOR_COMPONENTS)
        none = np.zeros(0, np.int64)
        encoder = replace(DenseEncoder.fit(data), flagged=none, indicator_column=none, indicator_code=none)
        x = encoder.transform(data.x).astype(np.float64)
        axes = randomized_svd(x - x.mean(axis=0), min(_MOST_COMPONENTS, *x.shape), random_state=0)[2]
        return cls(encoder, np.ascontiguousarray(axes.T))

    def extend(self, rows: R) -> R:
        values = (self.encoder.transform(rows.x) @ self.axes).round(5)
        return rows.with_columns(values, [f"component {number}" for number in range(values.shape[1])])


@dataclass(frozen=True, kw_only=True)
class Member:
    """A candidate, fitted or not.

    Attributes:
        label: how the evidence names it.
        cycles: lengths of the cycles whose phases it is given.
        with_components: whether it is given principal components.
        with_time: whether it is given time itself, which trees take to mean "as in the newest rows".
    """

    label: str
    method: Method
    cycles: tuple[float, ...] = ()
    with_components: bool = False
    with_time: bool = False
    components: Components | None = None

    def fitted(self, data: Domains, context: Context) -> Self:
        member = replace(self, components=Components.fit(data) if self.with_components else None)
        context = replace(context, validation=context.validation and member.extend(context.validation))
        return replace(member, method=make_method(self.method).fit(member.extend(data), context))

    def tuned(self) -> Self:
        return replace(self, method=self.method.tuned())

    def extend(self, rows: R) -> R:
        if self.components is not None:
            rows = self.components.extend(rows)
        if self.cycles:
            rows = with_phases(rows, list(self.cycles))
        return rows.with_columns(rows.time[:, None], ["time"]) if self.with_time else rows

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self.method.predict_proba(self.extend(rows))

    def get_state(self) -> State:
        found = self.components
        components = found and {"encoder": found.encoder.get_state(), "axes": found.axes}
        return vars(self) | {
            "method": pack(self.method),
            "cycles": list(self.cycles),
            "components": components,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        found = state["components"]
        components = found and Components(DenseEncoder(**found["encoder"]), found["axes"])
        method, cycles = unpack(state["method"]), tuple(state["cycles"])
        parts: State = state | {"method": method, "cycles": cycles, "components": components}
        return cls(**parts)


@dataclass(frozen=True)
class Blend:
    """Fitted members, and the record of why they were chosen."""

    members: list[Member]
    weights: np.ndarray
    temperature: float
    notes: list[str]
    evidence: list[dict[str, Any]]

    def predict_proba(self, rows: Rows) -> np.ndarray:
        proba = np.average([member.predict_proba(rows) for member in self.members], 0, self.weights)
        return tempered(proba, self.temperature)
