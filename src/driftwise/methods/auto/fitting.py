"""The work of fitting `auto`: choose folds, backtest the candidates, and refit those that earn a weight."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.series.change_points import abrupt_change, jump_of_shares
from driftwise.drift.series.cycles import echoes_the_week
from driftwise.drift.series.phases import describe_cycles, found_cycles
from driftwise.features.transforms import HideConstrained
from driftwise.methods.auto import candidates, number_candidates
from driftwise.methods.auto.by_group import ByGroup
from driftwise.methods.auto.claims import borne_out
from driftwise.methods.auto.drift_candidates import drift_candidates
from driftwise.methods.auto.stack import Stack
from driftwise.methods.auto.threads import Runner, in_turn, side_by_side
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.series.members import LONG_HORIZON
from driftwise.methods.tabular.careful_trees import CarefulTrees
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.linear_score import LinearScore
from driftwise.tasks import task_of
from driftwise.validation.folds import as_known_then, recent_folds
from driftwise.validation.out_of_time import ALIKE, OutOfTime
from driftwise.wording import counted

CANDIDATES = {"classification": candidates, "regression": number_candidates}
_FEWEST_ROWS_TO_BACKTEST = 60
_MOST_BACKTEST_ROWS = 150_000
_MOST_FOLD_ROWS = 8000
_MOST_FINAL_CELLS = 50_000_000
_FEW_CLASSES, _CLASSES_A_SECOND = 20, 5
_BUDGET_FOR_DIAGNOSIS, _BUDGET_FOR_NEWEST_FOLD = 0.15, 0.45
# More is tried only while so many times the backtest's seconds are left, since the refits must follow.
_ROOM_FOR_MORE = 6
_MOST_FOLDS = 2
# Later photographs are often unlike any that were tested on, so a lead on the fold says less.
_ALIKE_FOR_PHOTOGRAPHS = 0.2


class ValidationFold(NamedTuple):
    """`rows` are the `newest` with the codes that the finished model will give their categories."""

    past: Domains
    newest: Domains
    rows: Domains

    def as_known_then(self) -> Self:
        return type(self)(*as_known_then(self.past, self.newest), self.rows)


def fit_ensemble(
    data: Domains, context: Context, named: list[Pipeline], with_usual: bool
) -> tuple[Ensemble, list[str], list[dict[str, Any]]]:
    """The ensemble, notes on it, and the evidence. The `named` candidates come last."""
    notes: list[str] = []
    evidence: list[dict[str, Any]] = []
    most_rows = max(_MOST_BACKTEST_ROWS, _MOST_FINAL_CELLS // max(1, data.x.shape[1]))
    if data.images is None and len(data) > most_rows:
        notes.append(f"Learned from a random {most_rows:,} of the {len(data):,} rows.")
        data = data.sample(most_rows, context.seed)
    # One convolutional network keeps every core busy by itself.
    with side_by_side(len(data), context.device) if data.images is None else nullcontext(in_turn) as run:
        return (
            _CandidateSearch(data, context, run, notes, evidence).ensemble(named, with_usual),
            notes,
            evidence,
        )


def _is_a_panel(data: Domains, horizon: int) -> bool:
    """Whether it has several series, whose own pasts will do most of the work."""
    if data.series is None or data.step is None or (data.series == data.series[0]).all():
        return False
    return bool(horizon * np.ptp(data.step) <= LONG_HORIZON * np.ptp(data.time))


def _joined(usual: list[Pipeline], named: list[Pipeline]) -> list[Pipeline]:
    return list({member.label: member for member in (*usual, *named)}.values())


def _stops_midway(member: Pipeline) -> bool:
    """The others take time for each class before they can look at the clock."""
    return not (isinstance(member.learner, CarefulTrees | Linear) or LinearScore() in member.transforms)


@dataclass
class _CandidateSearch:
    data: Domains
    context: Context
    run: Runner
    notes: list[str]
    evidence: list[dict[str, Any]]
    further: tuple[list[Pipeline], ...] = ()

    def ensemble(self, named: list[Pipeline], with_usual: bool) -> Ensemble:
        folds, task = self._folds(), task_of(self.data)
        if not folds:
            self.notes.append("The past is too short to backtest on, so the candidates count alike.")
            members = self._constrained(_joined(self._untested_candidates() if with_usual else [], named))
            return self._refit(Ensemble(tuple(members), np.ones(len(members))))
        members = self._constrained(_joined(self._usual_candidates(folds[0]) if with_usual else [], named))
        # A group is known by its codes, so those must be the same in every fold.
        if self.context.validation is None and not any(isinstance(one.learner, ByGroup) for one in members):
            folds = [fold.as_known_then() for fold in folds]
        members, tested = self._backtest(members, folds)
        alike = _ALIKE_FOR_PHOTOGRAPHS if self.data.of_photographs else ALIKE
        weights = tested.weights(np.array([member.prior for member in members]), alike)
        confirmed = borne_out(members, tested) if with_usual and self.data.images is None else {}
        labels = [member.label for member in members]
        losses = dict(zip(labels, tested.losses().tolist(), strict=True))
        shares = dict(zip(labels, weights.tolist(), strict=True))
        for row in self.evidence:
            row[f"backtest_{task.loss_name}"] = losses.get(row["candidate"])
            row["weight"] = shares.get(row["candidate"], 0.0)
            row |= {"borne_out": confirmed[row["candidate"]]} if row["candidate"] in confirmed else {}
        blend = Ensemble(tuple(members), weights, out_of_time=tested.bounded())
        blend = blend.only(np.flatnonzero(weights))
        if self.context.validation is not None:
            return blend
        refitted = self._refit(replace(blend, members=tuple(member.tuned() for member in blend.members)))
        return refitted if self.data.classes else self._checked(refitted, folds[0].rows)

    def _checked(self, blend: Ensemble, newest: Domains) -> Ensemble:
        """A refit that misses the newest rows by more than it did before it saw them has gone astray."""
        if len(blend.members) == 1:
            return blend
        task, predictions = task_of(newest), (member.predict(newest) for member in blend.members)
        now = np.array([task.loss(newest.y, one, newest.weight) for one in predictions])
        before = {row["candidate"]: row[f"newest_{task.loss_name}"] for row in self.evidence}
        allowed = np.array([before[member.label] for member in blend.members]).clip(now.min())
        weights = blend.weights * np.divide(allowed, now, np.ones(len(now)), where=now > allowed) ** 2
        shares = dict(zip((member.label for member in blend.members), weights / weights.sum(), strict=True))
        for row in self.evidence:
            row["weight"] = float(shares.get(row["candidate"], 0.0))
        return replace(blend, weights=weights / weights.sum())

    @property
    def _budgeted(self) -> bool:
        return math.isfinite(self.context.deadline)

    def _constrained(self, members: list[Pipeline]) -> list[Pipeline]:
        if not self.data.directions.any():
            return members
        return [
            one if one.learner.monotone else replace(one, transforms=(HideConstrained(), *one.transforms))
            for one in members
        ]

    def _folds(self) -> list[ValidationFold]:
        data = self.data
        if self.context.validation is not None:
            return [ValidationFold(data, self.context.validation, self.context.validation)]
        if len(data) < _FEWEST_ROWS_TO_BACKTEST:
            return []
        plain = data.images is None and data.series is None and not data.of_photographs
        regime = (
            max(filter(None, (abrupt_change(data), jump_of_shares(data))), default=None) if plain else None
        )
        if regime is not None and regime < data.period.max():  # no later period has borne out the newest
            age = counted(int(data.period.max()) - regime + 1, "period")
            self.notes.append(
                f"The data changed abruptly {age} ago, so only later rows judged the candidates."
            )
        count = _MOST_FOLDS if self._budgeted else 1
        folds = recent_folds(data.sample(_MOST_BACKTEST_ROWS), self.context.horizon, count, regime)
        return [ValidationFold(past, rows := newest.sample(_MOST_FOLD_ROWS), rows) for past, newest in folds]

    def _untested_candidates(self) -> list[Pipeline]:
        data, offered = self.data, CANDIDATES[task_of(self.data).name]
        if data.of_photographs:
            return offered.photo_candidates(data)
        beside = (
            offered.untested_candidates(data.as_table()) if data.images is not None and data.columns else []
        )
        return [
            *offered.untested_candidates(data),
            *beside,
            *(offered.text_candidates(data) if data.texts else []),
        ]

    def _usual_candidates(self, fold: ValidationFold) -> list[Pipeline]:
        data, task = self.data, task_of(self.data)
        offered = CANDIDATES[task.name]
        has_table = any(column.role in ("value", "history") for column in data.columns)
        if data.images is not None:
            members = offered.image_candidates()
            if data.columns:
                members[0] = Pipeline("images and table", Stack(reads="images"), offered.around_a_stack(data))
        elif data.of_photographs:
            members = offered.photo_candidates(data) + (offered.text_candidates(data) if data.texts else [])
            if has_table:
                members.append(
                    Pipeline("photographs and table", Stack(reads="features"), offered.around_a_stack(data))
                )
        else:
            members = offered.text_candidates(data) if data.texts else []
            if has_table and data.texts:
                members.append(Pipeline("words and table", Stack(), offered.around_a_stack(data)))
            if has_table or not data.texts:
                members += self._table_candidates(fold)
        return members

    def _table_candidates(self, fold: ValidationFold) -> list[Pipeline]:
        data, context, offered = self.data, self.context, CANDIDATES[task_of(self.data).name]
        if data.directions.any():
            return offered.monotone_candidates()
        if _is_a_panel(data, context.horizon):
            return [number_candidates.ON_RESIDUALS]
        drifting = drift_candidates(
            data, fold.past, fold.newest, context.share(_BUDGET_FOR_DIAGNOSIS), self.run
        )
        cycles = [length for length, held in found_cycles(data, context).items() if held]
        cycles = cycles[:1] + [one for one in cycles[1:] if not echoes_the_week(one, data.days is not None)]
        self.notes += [describe_cycles(cycles, data.days is not None)] * bool(cycles)
        usual = offered.FOR_TABLES[0]
        if data.n_classes > max(_FEW_CLASSES, _CLASSES_A_SECOND * context.seconds_left):
            usual = list(filter(_stops_midway, usual))
        elif self._budgeted:
            self.further = offered.FOR_TABLES[1:]
        return [usual[0], *drifting, *usual[1:]]

    def _backtest(
        self, members: list[Pipeline], folds: list[ValidationFold]
    ) -> tuple[list[Pipeline], OutOfTime]:
        """The members as fitted on the newest fold's past. Spare time buys more of them, then folds."""
        (past, newest, _), started = folds[0], time.monotonic()

        def has_room() -> bool:
            return self.context.seconds_left > _ROOM_FOR_MORE * (time.monotonic() - started)

        budget = self.context.share(_BUDGET_FOR_NEWEST_FOLD if self.context.validation is None else 1)
        budget = replace(budget, validation=newest)
        usable = [member for member in members if member.learner.min_periods <= len(past.periods)] or members
        fitted = list(filter(None, self._fit_each(usable, past, budget, "Backtesting")))
        for more in self.further:
            if has_room():
                fitted += filter(None, self._fit_each(more, past, budget, "Backtesting more"))
        tested = self._predict_each(fitted, folds[0])
        self.evidence += [
            {"candidate": member.label, f"newest_{tested.task.loss_name}": loss}
            for member, loss in zip(fitted, tested.losses().tolist(), strict=True)
        ]
        for fold in folds[1:]:
            testable = all(member.learner.min_periods <= len(fold.past.periods) for member in fitted)
            if len(fitted) > 1 and testable and has_room():
                tuned = [member.tuned() for member in fitted]
                older = self._fit_each(tuned, fold.past, self.context.share(0.5), "Backtesting again")
                if None not in older:
                    tested = tested.joined(self._predict_each(list(filter(None, older)), fold))
        return fitted, tested

    def _refit(self, blend: Ensemble) -> Ensemble:
        """The heaviest first, so that a budget that runs out costs the least."""
        blend = blend.only(np.argsort(-blend.weights, kind="stable"))
        fitted = self._fit_each(list(blend.members), self.data, self.context, "Refitting")
        if None in fitted:
            self.notes.append("The time budget ran out before every candidate was refitted.")
        blend = blend.only([at for at, member in enumerate(fitted) if member])
        return replace(blend, members=tuple(filter(None, fitted)))

    def _fit_each(
        self, members: list[Pipeline], data: Domains, context: Context, doing: str
    ) -> list[Pipeline | None]:
        """None for each member but the first whose turn comes when no time is left."""

        def fit(member: Pipeline) -> Pipeline | None:
            if member is not members[0] and context.seconds_left <= 0:
                return None
            return member.fitted(data, context.share(1.0 if member is members[-1] else 0.5))

        return self.run([partial(fit, member) for member in members], doing)

    def _predict_each(self, members: list[Pipeline], fold: ValidationFold) -> OutOfTime:
        predictions = self.run([partial(member.predict, fold.newest) for member in members], "Scoring")
        return OutOfTime.of(task_of(fold.past), np.array(predictions), fold.rows, fold.past.period.max())
