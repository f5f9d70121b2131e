"""Tries changes to a model on the newest of its new rows, after fitting them to the older ones."""

from dataclasses import replace

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.moments import group_means
from driftwise.lifecycle.updating.corrections import Correction, best_step
from driftwise.tasks import Task

_CUTS = (0.5, 0.75)
_RUNS = 5
_LEAST_SURENESS, _GREAT_SURENESS = 0.9, 10.0
# The best share on a few rows overstates the best on the next.
_USUAL_CAUTION = 0.2


class Trial:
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
        before, after = (task.losses_and_slopes(task.targets(tested), one)[0] for one in tried)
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
