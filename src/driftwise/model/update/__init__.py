"""What `update` adds to a frozen model. Each part is kept only as far as it helped on the newest rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftwise.data.domains import Domains, Rows
from driftwise.drift.moments import group_means
from driftwise.errors import require
from driftwise.methods.auto import Auto
from driftwise.methods.base import Method
from driftwise.methods.ensemble import Ensemble
from driftwise.model.update.corrections import (
    Correction,
    ForestCorrection,
    LevelChange,
    LinearCorrection,
    Recalibration,
    best_step,
)
from driftwise.tasks import Task
from driftwise.validation.out_of_time import OutOfTime

_CUTS = (0.5, 0.75)
_RUNS = 5
_LEAST_SURENESS, _GREAT_SURENESS = 0.9, 10.0
# The best share on a few rows overstates the best on the next.
_USUAL_CAUTION = 0.2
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
class Members:
    method: Method
    task: Task

    @property
    def weights(self) -> np.ndarray:
        return np.ones(1) if self._ensemble is None else self._ensemble.weights

    def predict(self, rows: Rows) -> np.ndarray:
        """(member, row, output)."""
        if self._ensemble is None:
            return self.task.predictions_of(self.method, rows)[None]
        return np.array([member.predict(rows) for member in self._ensemble.members])

    def blend(self, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (
            predicted[0].astype(np.float64)
            if self._ensemble is None
            else self._ensemble.blend(predicted, weights)
        )

    @property
    def _ensemble(self) -> Ensemble | None:
        """A user's subclass may do more than blend, so it counts as one."""
        return self.method.ensemble_ if type(self.method) is Auto else None


class ForwardValidation:
    """Each fold learns from the rows before a cut, and is judged on all those after it. The last has no cut.

    Attributes:
        pasts: each fold's rows to learn from, in which the newest count most.
        raws: for each fold, the raw outputs of all the rows, with the changes that have been kept.
    """

    def __init__(self, task: Task, data: Domains, raw: np.ndarray) -> None:
        self.task, self.data, self.raws = task, data, [raw] * (len(_CUTS) + 1)
        self.cuts = sorted(_cut(data, share) for share in _CUTS)
        self.pasts = [_favouring_newest(data.take(slice(cut))) for cut in (*self.cuts, len(data))]
        self._tested = np.concatenate([np.arange(cut, len(data)) for cut in self.cuts])

    def attempt(self, correction: Correction) -> tuple[Correction, float]:
        """The correction as fitted to all the rows, and the share of it that was earned and is now kept."""

        def fitted(fold: int) -> Correction:
            return correction.fit(self.task, self.pasts[fold], self.raws[fold][: len(self.pasts[fold])])

        changes = [fitted(fold).change(self.task, self.data, self.raws[fold]) for fold in range(len(_CUTS))]
        if not (share := self.earned(changes)):
            return correction, 0.0
        correction = fitted(-1)
        changes.append(correction.change(self.task, self.data, self.raws[-1]))
        self.raws = [raw + share * change for raw, change in zip(self.raws, changes, strict=True)]
        return correction, share

    def earned(self, changes: list[np.ndarray]) -> float:
        """The share of each fold's change that was best on its later rows; less, as its gain is less sure."""
        task, tested = self.task, replace(self.data, texts=()).take(self._tested)
        raw, change = self._later(self.raws), self._later(changes)
        best = best_step(task, tested, raw, change, (0, 1))
        tried = raw, raw + (1 - _USUAL_CAUTION) * best * change
        before, after = (task.losses_and_gradients(task.targets(tested), one)[0] for one in tried)
        # Neighbouring rows share their luck, so the gain is counted by runs of them.
        run = (self._tested - self.cuts[0]) * _RUNS // (len(self.data) - self.cuts[0])
        gains = group_means((before - after)[:, None], run, tested.weight)[:, 0]
        sureness = gains.mean() * np.sqrt(_RUNS - 1) / (gains.std() + 1e-12)
        if not sureness >= _LEAST_SURENESS:
            return 0.0
        caution = _USUAL_CAUTION / (1 + (sureness / _GREAT_SURENESS) ** 2)
        return float(best * (1 - caution) * sureness**2 / (sureness**2 + 1))

    def out_of_time(self) -> np.ndarray:
        """The raw outputs of the rows from the first cut on, each by the last fold that had not seen it."""
        ends = [*self.cuts[1:], len(self.data)]
        return np.concatenate(
            [raw[cut:end] for raw, cut, end in zip(self.raws, self.cuts, ends, strict=False)]
        )

    def _later(self, by_fold: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([values[cut:] for values, cut in zip(by_fold, self.cuts, strict=False)])


def _cut(data: Domains, share: float) -> int:
    """At the start of a period if one is near: the rows of a period share a level that the next may not."""
    wanted, starts = round(share * len(data)), 1 + np.flatnonzero(np.diff(data.period))
    near = starts[abs(starts - wanted) < 0.2 * len(data)]
    return int(near[abs(near - wanted).argmin()]) if len(near) else wanted


def _favouring_newest(data: Domains) -> Domains:
    """The oldest rows count a quarter."""
    age = (data.time.max() - data.time) / (np.ptp(data.time) + 1)
    return replace(data, weight=data.weight / data.weight.mean() * 0.25**age)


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
        trial = ForwardValidation(task, data, task.unlink(frozen))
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
