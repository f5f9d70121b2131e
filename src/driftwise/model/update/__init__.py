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
    "level": LevelChange(),
    "calibration": Recalibration(),
    "linear correction": LinearCorrection(),
    "trees on the errors": ForestCorrection(),
}
# A loss of more than this many times the backtest's is no ordinary bad period.
_ORDINARY = 1.5
_MOST_STEPS, _SMALLEST_SHARE = 24, 0.02
_PERIODS_REMEMBERED = 3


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

    def frozen(self, rows: Rows) -> np.ndarray:
        """(row, output), without any update."""
        return self.task.predictions_of(self.method, rows)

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
        tested: its predictions of the newer rows, from the older ones; None if they were too few.
    """

    weights: np.ndarray
    steps: tuple[Step, ...]
    trust: float
    newest: int
    span: int
    evidence: list[dict[str, Any]]
    tested: OutOfTime | None

    def __post_init__(self) -> None:
        require(0 <= self.trust <= 1 and self.span >= 1, "the update")

    @classmethod
    def fit(
        cls,
        model: Members,
        data: Domains,
        predicted: np.ndarray,
        usual_loss: float | None,
        earlier: Self | None = None,
    ) -> Self:
        """`data` are in time order, and new to the members that `predicted` them (member, row, output).

        The rows of an `earlier` adaptation are gone, so it is built on, as far as these bear it out.
        """
        task, frozen, n_periods = model.task, model.blend(predicted, model.weights), len(data.periods)
        data, surprise = replace(data, images=None), 1.0  # the members' predictions stand for the images
        if usual_loss is not None and len(data) >= FEWEST_ROWS:
            surprise = task.loss(data.y, frozen, data.weight) / (usual_loss + task.negligible_loss)
        trust, span = (
            1 - 1 / (1 + n_periods) / max(1, surprise / _ORDINARY) ** 2,
            int(np.ptp(data.period)) + 1,
        )
        start = cls(
            weights=model.weights,
            steps=(),
            trust=0,
            newest=int(data.period.max()),
            span=span,
            evidence=[],
            tested=None,
        )
        if earlier and earlier.changes:
            change = earlier._raw(model, data, predicted) - task.unlink(frozen)
            bore_out = best_step(task, data, task.unlink(frozen), change, (0, 1))
            say = n_periods * len(data) / (len(data) + 2 * FEWEST_ROWS)
            proven = float(
                np.average([earlier.trust, bore_out], weights=[min(earlier.span, _PERIODS_REMEMBERED), say])
            )
            trust = max(proven, trust) if surprise > _ORDINARY else proven
            start = replace(
                earlier._scaled(model, (1 + say * bore_out) / (1 + say)),
                newest=max(start.newest, earlier.newest),
                span=max(span, earlier.span + max(0, start.newest - earlier.newest)),
            )
        # Rows that were easier than usual teach a confidence that the next ones will not bear.
        start = replace(start, trust=float(trust * (min(1.0, surprise) if data.classes else 1.0)))
        if len(data) >= FEWEST_ROWS:
            return start._improved(model, data, predicted)
        level = _PARTS["level"].fit(
            task, replace(data, weight=data.weight / data.weight.mean()), start._raw(model, data, predicted)
        )
        share = len(data) / (len(data) + FEWEST_ROWS)
        return start._with([Step(level, share)], {"level": share})

    @property
    def changes(self) -> bool:
        return any(row["share"] for row in self.evidence)

    def _improved(self, model: Members, data: Domains, predicted: np.ndarray) -> Self:
        task, own, shares = model.task, self, {}
        trial = ForwardValidation(task, data, self._raw(model, data, predicted))
        if len(self.weights) > 1:
            best = [
                task.pooling_weights(past.y, predicted[:, : len(past)], past.weight) for past in trial.pasts
            ]
            # The earlier steps are taken to make the same change under any weights.
            stepped = trial.raws[0] - task.unlink(model.blend(predicted, self.weights))
            changes = [task.unlink(model.blend(predicted, one)) + stepped - trial.raws[0] for one in best]
            shares["weights"] = trial.earned(changes)
            mixed = [self.weights + shares["weights"] * (one - self.weights) for one in best]
            trial.raws = [task.unlink(model.blend(predicted, one)) + stepped for one in mixed]
            own = replace(self, weights=mixed[-1])
            trial.raws[-1] = own._raw(model, data, predicted)
        steps = []
        for name, part in _PARTS.items():
            if part.suits(task, data):
                correction, shares[name] = trial.attempt(part)
                steps += [Step(correction, shares[name])] * bool(shares[name])
        later = slice(trial.cuts[0], None)
        frozen = model.blend(predicted[:, later], model.weights)
        tested = frozen + self.trust * (task.link(trial.out_of_time()) - frozen)
        record = OutOfTime.of(task, tested[None], data.take(later), data.period[trial.cuts[0] - 1])
        return replace(own._with(steps, shares), tested=record.bounded())

    def _with(self, steps: list[Step], shares: dict[str, float]) -> Self:
        largest = {row["part"]: row["share"] for row in self.evidence}
        largest |= {part: max(share, largest.get(part, 0.0)) for part, share in shares.items()}
        evidence = [{"part": part, "share": share} for part, share in largest.items()]
        return replace(self, steps=(*self.steps, *steps), evidence=evidence)

    def _scaled(self, model: Members, factor: float) -> Self:
        """With a part of its change, and room for more steps."""
        steps = [Step(one.correction, factor * one.share) for one in self.steps]
        steps = [one for one in steps if one.share >= _SMALLEST_SHARE]
        return replace(
            self,
            weights=model.weights + factor * (self.weights - model.weights),
            steps=tuple(steps[-_MOST_STEPS:]),
            evidence=[row | {"share": factor * row["share"]} for row in self.evidence],
        )

    def _raw(self, model: Members, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        raw, rows = model.task.unlink(model.blend(predicted, self.weights)), replace(rows, images=None)
        for step in self.steps:
            raw = raw + step.share * step.correction.change(model.task, rows, raw)
        return raw

    def predict(self, model: Members, rows: Rows) -> np.ndarray:
        predicted = model.predict(rows)
        frozen = model.blend(predicted, model.weights)
        if not self.changes:
            return frozen
        trust = self.trust / (1 + (rows.period - self.newest - 1).clip(0) / self.span)
        return frozen + trust[:, None] * (model.task.link(self._raw(model, rows, predicted)) - frozen)

    def blurred(self) -> Self:
        """As a model file may hold it."""
        return replace(self, tested=self.tested and self.tested.blurred())
