"""The `auto` method."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.errors import DriftwiseError
from driftwise.methods.auto.member import Blend, Member
from driftwise.methods.base import Method, State
from driftwise.methods.registry import method_class


@dataclass(kw_only=True)
class Auto(Method):
    """Backtest several candidates on the newest past periods, blend them, calibrate, and refit.

    Attributes:
        candidates: names of methods to blend instead of the usual ones, as a list or separated by commas.
    """

    name: ClassVar[str] = "auto"

    candidates: str | list[str] | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        from driftwise.methods.auto.fitting import (
            fit_blend,  # it imports torch, which predicting may not need
        )

        named = self._named()
        for member in named:
            member.method.check_periods(data)
        self.blend_ = fit_blend(data, context, named)
        return self

    def _named(self) -> list[Member]:
        if self.candidates is None:
            return []
        names = self.candidates.split(",") if isinstance(self.candidates, str) else self.candidates
        if not isinstance(names, list | tuple) or not names:
            raise DriftwiseError(f"auto: candidates must name methods, as in trees,dpnets, not {names!r}.")
        return [
            Member(label=name, method=method_class(name)())
            for name in dict.fromkeys(str(name).strip() for name in names)
        ]

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return self.blend_.predict_proba(rows)

    def findings(self) -> list[str]:
        blend = self.blend_
        ranked = sorted(zip(blend.weights, blend.members, strict=True), key=lambda pair: -pair[0])
        shares = ", ".join(f"{member.label} {weight:.0%}" for weight, member in ranked)
        drift = [
            line
            for member in blend.members
            if member.label == "transport"
            for line in member.method.findings()
        ]
        return [f"Blends {shares}; temperature {blend.temperature:.2f}.", *drift, *blend.notes]

    def evidence(self) -> list[dict[str, Any]]:
        return self.blend_.evidence

    def get_state(self) -> State:
        return vars(self.blend_) | {"members": [member.get_state() for member in self.blend_.members]}

    def set_state(self, state: State) -> None:
        parts: State = state | {"members": [Member.from_state(member) for member in state["members"]]}
        self.blend_ = Blend(**parts)
