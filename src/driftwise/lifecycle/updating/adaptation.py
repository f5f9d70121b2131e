"""What `update` adds to a frozen model. Each part is kept only as far as it helped on the newest rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.errors import require
from driftwise.lifecycle.updating.corrections import (
    Correction,
    ForestCorrection,
    LevelChange,
    LinearCorrection,
    Recalibration,
)
from driftwise.lifecycle.updating.members import Members
from driftwise.lifecycle.updating.trial import Trial
from driftwise.model_selection.out_of_time import OutOfTime

FEWEST_ROWS = 20
_PARTS: dict[str, Correction] = {
    "level": LevelChange(moving=False),
    "drift": LevelChange(moving=True),
    "calibration": Recalibration(),
    "linear correction": LinearCorrection(curved=False),
    "kernel correction": LinearCorrection(curved=True),
    "trees on the errors": ForestCorrection(),
}
# A loss of more than this many times the backtest's is no ordinary bad period.
_ORDINARY = 1.5


@dataclass(frozen=True)
class Step:
    """A fitted correction, and the share of it that is taken."""

    correction: Correction
    share: float


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """New `weights` of the members and then `steps` in turn, mixed with the frozen model's predictions.

    Attributes:
        trust: the adapted predictions' share in the period after `newest`. A few periods may be odd ones.
        span: the periods that it learned from. It is trusted half as much when as many more have passed.
        evidence: each `part` that was tried, and the `share` of it that was kept.
        tested: its predictions of the newer rows, from the older ones.
    """

    weights: np.ndarray
    steps: tuple[Step, ...]
    trust: float
    newest: int
    span: int
    evidence: list[dict[str, Any]]
    tested: OutOfTime

    def __post_init__(self) -> None:
        require(0 <= self.trust <= 1 and self.span >= 1, "the update")

    @classmethod
    def fit(cls, model: Members, data: Domains, predicted: np.ndarray, usual_loss: float | None) -> Self:
        """`data` are in time order, and new to the members that `predicted` them (member, row, output)."""
        task, weights, shares = model.task, model.weights, {}
        frozen = model.blend(predicted, weights)
        trial = Trial(task, data, task.unlink(frozen))
        if len(weights) > 1:
            best = [
                task.pooling_weights(past.y, predicted[:, : len(past)], past.weight) for past in trial.pasts
            ]
            changes = [task.unlink(model.blend(predicted, one)) - trial.raws[0] for one in best]
            shares["weights"] = trial.earned(changes)
            *_, weights = mixed = [weights + shares["weights"] * (one - weights) for one in best]
            trial.raws = [task.unlink(model.blend(predicted, one)) for one in mixed]
        steps = []
        for name, part in _PARTS.items():
            if part.suits(task, data):
                correction, shares[name] = trial.attempt(part)
                steps += [Step(correction, shares[name])] * bool(shares[name])
        surprise = (
            task.loss(data.y, frozen, data.weight) / (usual_loss + task.negligible_loss)
            if usual_loss is not None
            else 1
        )
        trust = 1 - 1 / (1 + len(data.periods)) / max(1, surprise / _ORDINARY) ** 2
        later = slice(trial.cuts[0], None)
        tested = frozen[later] + trust * (task.link(trial.out_of_time()) - frozen[later])
        return cls(
            weights=weights,
            steps=tuple(steps),
            trust=float(trust),
            newest=int(data.period.max()),
            span=int(np.ptp(data.period)) + 1,
            evidence=[{"part": name, "share": share} for name, share in shares.items()],
            tested=OutOfTime.of(
                task, tested[None], data.take(later), data.period[trial.cuts[0] - 1]
            ).bounded(),
        )

    def predict(self, model: Members, rows: Rows) -> np.ndarray:
        task, predicted = model.task, model.predict(rows)
        frozen = model.blend(predicted, model.weights)
        if not any(row["share"] for row in self.evidence):
            return frozen
        raw, rows = task.unlink(model.blend(predicted, self.weights)), replace(rows, images=None)
        for step in self.steps:
            raw = raw + step.share * step.correction.change(task, rows, raw)
        trust = self.trust / (1 + (rows.period - self.newest - 1).clip(0) / self.span)
        return frozen + trust[:, None] * (task.link(raw) - frozen)
