"""How often to retrain: one model left frozen, updated each period, and fitted again each period."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.backtesting.candidates import Candidate
from driftwise.backtesting.plan import History
from driftwise.backtesting.replay import predicted
from driftwise.backtesting.scoring import average, period_name, period_scores
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.methods import Method
from driftwise.model import Model
from driftwise.model.fitting import fit_model
from driftwise.progress import track
from driftwise.tasks import METRICS, Task
from driftwise.wording import counted

POLICIES = FROZEN, UPDATED, REFITTED = "frozen", "updated", "fitted again"
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Retraining:
    """`scores` has a row for each `policy` and `period`, with the CPU `seconds` that it took to get ready."""

    method: str
    metric: str
    scores: pd.DataFrame

    @classmethod
    def of(
        cls, history: History, task: Task, candidate: Candidate, metric: str, count: int, gap: int
    ) -> Self:
        rows = replay_policies(history, task, candidate.model, *cls.periods(history, count, gap), gap)
        return cls(candidate.name, metric, pd.DataFrame(rows))

    @staticmethod
    def periods(history: History, count: int, gap: int) -> tuple[int, np.ndarray]:
        """The origin of the first fit, and the last `count` periods.

        One more arrives before they are scored.
        """
        if not isinstance(count, Integral) or count < 1:
            raise DriftwiseError(f"--retraining must be a number of periods, 1 or more, not {count!r}.")
        periods = np.unique(history.plan.period[history.plan.period >= 0])
        known = periods[periods < periods[-count:][0] - gap]
        if len(known) < 3 or not history.plan.known_after(known[-2]).any():
            raise DriftwiseError(
                f"--retraining {count} leaves too few of the "
                f"{counted(len(periods), 'period')} to fit on first. "
                "Ask for fewer, or choose a shorter --period."
            )
        return int(known[-2]), periods[-count:]

    @property
    def overall(self) -> pd.DataFrame:
        pooled = average(self.scores.rename(columns={"policy": "method"})).rename(
            columns={"method": "policy"}
        )
        return pooled.assign(seconds=pooled["policy"].map(self.scores.groupby("policy")["seconds"].mean()))

    @property
    def text(self) -> str:
        overall, metric = self.overall.set_index("policy"), METRICS[self.metric]
        frozen, updated, refitted = (overall.loc[policy, self.metric] for policy in POLICIES)
        by_update, by_refit = (
            metric.merit(score - frozen) / (abs(frozen) or 1.0) for score in (updated, refitted)
        )
        if not max(by_update, by_refit) >= _NEGLIGIBLE:
            advice = "Neither updating nor fitting again gained even 1%, so the model can be left this long."
        elif by_update >= by_refit - _NEGLIGIBLE:
            advice = "Update each period: that did as well as fitting again."
        elif by_update >= by_refit / 2:
            advice = (
                "Update each period, and fit again now and then: "
                f"updating gave {by_update / by_refit:.0%} of the gain."
            )
        else:
            advice = "Fit again each period: updating gave less than half of the gain."
        scores = ", ".join(
            f"{metric.written(overall.loc[one, self.metric], frozen)} {one}" for one in POLICIES
        )
        periods = counted(self.scores["period"].nunique(), "period")
        return f"{advice} Over {periods}, the {metric.title} of {self.method} was {scores}."


def replay_policies(
    history: History, task: Task, method: Method, origin: int, tested: np.ndarray, gap: int = 0
) -> Iterator[dict[str, Any]]:
    """Each policy's scores in each tested period.

    They all start from one fit on the periods up to `origin`.
    """
    period = history.plan.period

    def fitted(last: int, lean: bool) -> Model:
        settings = replace(history.settings, method=method, lean=lean)
        return fit_model(settings, *history.encode(last))

    frozen = updated = fitted(origin, lean=False)
    learned = origin
    for now in track(tested.tolist(), "Replaying each period"):
        known, test = now - gap - 1, np.flatnonzero(period == now)
        new = np.flatnonzero(history.plan.known_after(known) & ~history.plan.known_after(learned))
        new = new[
            np.isin(history.labels(new), frozen.schema.plan.target.classes) | (not len(history.classes))
        ]
        learned = known
        started = time.process_time()
        with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):
            with suppress(DriftwiseError):  # a refusal leaves the model as it was, here as in use
                updated = updated.update(
                    history.rows(new),
                    history.labels(new),
                    history.weights(new),
                    label_delay=0,
                    events=history.logs,
                )
            between = time.process_time()
            models = frozen, updated, fitted(known, lean=True)
        seconds = 0.0, between - started, time.process_time() - between
        for policy, model, took in zip(POLICIES, models, seconds, strict=True):
            predictions = predicted(model, history.encoded(model.schema, test), history.classes)
            place = {
                "policy": policy,
                "period": period_name(history.plan.clock, now),
                "index": now,
                "seconds": took,
            }
            yield place | period_scores(history, task, test, predictions, {}, model.threshold)
