"""The diagnosis where the target is a number: its own model's findings, and whether the inputs move."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from driftwise.data.domains import Domains
from driftwise.drift.diagnosis import Diagnosis, Kind
from driftwise.drift.diagnosis.movement import column_movement, inputs_vary
from driftwise.drift.diagnosis.timeline import Timeline
from driftwise.drift.series.trajectories import Trajectories
from driftwise.drift.target import TargetModel, Varying
from driftwise.drift.target.claims import with_claims
from driftwise.drift.target.findings import Names, describe_target
from driftwise.tasks import task_of

_FEWEST_PERIODS = 4
_PREDICTABILITY = {
    "steady": "The target follows a trend or a season, which can be carried forward.",
    "jumps": "The target drifts, but with no course to follow: its newest level is the best guide.",
    "none": "Found no drift in the level of the target.",
    "unknown": "There are too few past periods to tell whether the target's drift can be foreseen.",
}


@dataclass(frozen=True, kw_only=True)
class NumberDiagnosis(Diagnosis):
    """`kind` is that of the target's drift, for like rows.

    Attributes:
        findings: what `inspect` would say of the target.
        inputs_move: None if there are too few rows to tell.
    """

    findings: tuple[str, ...]
    inputs_move: bool | None = None

    @property
    def moving_columns(self) -> list[str]:
        return [] if self.columns.empty else list(self.columns.loc[self.columns["moves"], "column"])

    @property
    def predictability(self) -> str:
        return " ".join([_PREDICTABILITY[self.kind], *self.findings])

    @property
    def what_moves(self) -> str:
        if self.inputs_move is None:
            return ""
        if self.inputs_move:
            return "The mix of rows changes, which is not counted as drift of the target."
        return "The inputs stand still."

    @property
    def text(self) -> str:
        return f"{self.predictability} {self.what_moves}".strip()

    def to_dict(self) -> dict[str, Any]:
        moves = {"inputs": self.inputs_move, "target": bool(self.findings)}
        return super().to_dict() | {"moves": moves, "findings": list(self.findings)}


def diagnose_numbers(
    data: Domains, model: TargetModel, words: Names, without: Collection[str] = (), seed: int = 0
) -> NumberDiagnosis:
    """`model` was fitted on `data`. The columns named in `without` are not counted among the inputs."""
    findings = describe_target(model := with_claims(model, data), words)
    kind: Kind = "jumps" if findings else "none"
    if len(data.periods) < _FEWEST_PERIODS:
        kind = "unknown"
    elif findings != describe_target(_without_fit(model), words):
        kind = "steady"
    found = NumberDiagnosis(kind=kind, followed=kind == "steady", findings=tuple(findings))
    rng = np.random.default_rng(seed)
    line = Timeline.of(task_of(data).as_classes(data), without, rng)
    if line is None:
        return found
    line = replace(line, y=np.zeros_like(line.y))  # as one group, the rows speak of the inputs alone
    columns = column_movement(line, words.categories) if data.images is None else pd.DataFrame()
    return replace(
        found,
        inputs_move=inputs_vary(line, rng) or bool(len(columns) and columns["moves"].any()),
        periods=line.labels(words.clock.label, data.period.min()),
        width=line.width,
        columns=columns,
    )


def _without_fit(model: TargetModel) -> TargetModel:
    """The same past with no trend and no season, so that a finding which needs one is lost."""

    def still(paths: Trajectories) -> Trajectories:
        return replace(paths, slope=0 * paths.slope)

    def each_still(parts: tuple[Varying, ...]) -> tuple[Varying, ...]:
        return tuple(replace(part, paths=still(part.paths)) for part in parts)

    entities, effects = each_still(model.entities), each_still(model.effects)
    return replace(model, level=still(model.level), seasons=(), entities=entities, effects=effects)
