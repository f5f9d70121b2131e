"""The work of fitting `auto`: choose folds, backtest the candidates, and refit those that earn a weight."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import MEASURED, Domains
from driftwise.drift.maps.groups import find_groups
from driftwise.drift.maps.pipeline import DriftSpec
from driftwise.drift.series.change_points import abrupt_change
from driftwise.drift.series.cycles import echoes_the_week
from driftwise.drift.series.phases import describe_cycles, found_cycles
from driftwise.features.transforms import HideConstrained
from driftwise.methods.auto import candidates, number_candidates
from driftwise.methods.auto.by_group import ByGroup
from driftwise.methods.auto.stack import Stack
from driftwise.methods.auto.threads import Runner, side_by_side
from driftwise.methods.auto.weights import borne_out, hedged, toward_equal, with_floors
from driftwise.methods.ensemble import Ensemble, Pipeline
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.transport import Screening, Transport
from driftwise.methods.transport.particles import Particles, carried_by_a_field
from driftwise.tasks import task_of
from driftwise.validation.folds import as_known_then, recent_folds
from driftwise.validation.out_of_time import OutOfTime
from driftwise.wording import counted

_CANDIDATES = {"classification": candidates, "regression": number_candidates}
_FEWEST_ROWS_TO_BACKTEST = 60
_MOST_BACKTEST_ROWS = 150_000
_MOST_FOLD_ROWS = 8000
_MOST_FINAL_CELLS = 50_000_000
# A fold with this many rows settles the weights alone, and a second would cost as much again.
_ROWS_OF_A_SURE_FOLD = {"classification": 10_000, "regression": 2000}
_FAR_BEHIND, _SLACK = 2.0, 17
_PERIODS_TO_DISMISS = 3
_FEW_CLASSES, _CLASSES_A_SECOND = 20, 5
_BUDGET_FOR_DIAGNOSIS, _BUDGET_FOR_NEWEST_FOLD = 0.15, 0.45
_PRIOR_OF_GROUPS = 2.0
_PERIODS_FOR_A_MAP = 8


class ValidationFold(NamedTuple):
    """`rows` are the `newest` with the codes that the finished model will give their categories."""

    past: Domains
    newest: Domains
    rows: Domains


def fit_ensemble(
    data: Domains, context: Context, named: list[Pipeline], with_baselines: bool
) -> tuple[Ensemble, list[str], list[dict[str, Any]]]:
    """The ensemble, notes on it, and the evidence. The `named` candidates come last."""
    notes: list[str] = []
    evidence: list[dict[str, Any]] = []
    most_rows = max(_MOST_BACKTEST_ROWS, _MOST_FINAL_CELLS // max(1, data.x.shape[1]))
    if data.images is None and len(data) > most_rows:
        notes.append(f"Learned from a random {most_rows:,} of the {len(data):,} rows.")
        data = data.sample(most_rows, context.seed)
    with side_by_side(len(data), context.device) if data.images is None else nullcontext(_in_turn) as run:
        return (
            _CandidateSearch(data, context, run, notes, evidence).ensemble(named, with_baselines),
            notes,
            evidence,
        )


def _is_a_panel(data: Domains) -> bool:
    return data.series is not None and bool((data.series != data.series[0]).any())


def _joined(usual: list[Pipeline], named: list[Pipeline]) -> list[Pipeline]:
    return list({member.label: member for member in (*usual, *named)}.values())


def _in_turn(jobs: Sequence[Callable[[], Any]], description: str) -> list[Any]:
    """One convolutional network keeps every core busy by itself."""
    return [job() for job in jobs]


@dataclass
class _CandidateSearch:
    data: Domains
    context: Context
    run: Runner
    notes: list[str]
    evidence: list[dict[str, Any]]
    regime: int | None = None
    clear: bool = False

    def ensemble(self, named: list[Pipeline], with_baselines: bool) -> Ensemble:
        folds, task = self._folds(), task_of(self.data)
        if not folds:
            self.notes.append("The past is too short to backtest on, so the candidates count alike.")
            members = self._constrained(_joined(self._untested_candidates() if with_baselines else [], named))
            return self._refit(Ensemble(tuple(members), np.ones(len(members)), task.calibration([], 0)))
        members = self._constrained(
            _joined(self._baseline_candidates(folds[0]) if with_baselines else [], named)
        )
        # A group is known by its codes, so those must be the same in every fold.
        if self.context.validation is None and not any(isinstance(one.learner, ByGroup) for one in members):
            folds = [ValidationFold(*as_known_then(fold.past, fold.newest), fold.rows) for fold in folds]
        members, tested = self._backtest(members, folds)
        weights = tested.weights(np.array([member.prior for member in members]))
        calibration = tested.calibration(weights)
        confirmed = {}
        if with_baselines and self.data.of_photographs:
            weights, calibration = toward_equal(weights, tested), None
        elif with_baselines and self.data.images is None:
            weights = with_floors(hedged(weights, members, tested, len(self.data.periods)), members, tested)
            confirmed = borne_out(members, tested, self.clear)
        labels = [member.label for member in members]
        losses = dict(zip(labels, tested.losses().tolist(), strict=True))
        shares = dict(zip(labels, weights.tolist(), strict=True))
        for row in self.evidence:
            row[f"backtest_{task.loss_name}"] = losses.get(row["candidate"])
            row["weight"] = shares.get(row["candidate"], 0.0)
            row |= {"borne_out": confirmed[row["candidate"]]} if row["candidate"] in confirmed else {}
        blend = Ensemble(tuple(members), weights, calibration, tested.bounded())
        blend = blend.only(np.flatnonzero(weights))
        if self.context.validation is not None:
            return blend
        return self._refit(replace(blend, members=tuple(member.tuned() for member in blend.members)))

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
        self.regime = regime = abrupt_change(data) if plain else None
        if regime is not None and regime < data.period.max():  # no later period has borne out the newest
            age = counted(int(data.period.max()) - regime + 1, "period")
            self.notes.append(
                f"The data changed abruptly {age} ago, so only later rows judged the candidates."
            )
        folds = list(recent_folds(data.sample(_MOST_BACKTEST_ROWS), self.context.horizon, 2, regime))
        if folds and (not plain or len(folds[0][1]) >= _ROWS_OF_A_SURE_FOLD[task_of(data).name]):
            folds = folds[:1]
        return [ValidationFold(past, rows := newest.sample(_MOST_FOLD_ROWS), rows) for past, newest in folds]

    def _untested_candidates(self) -> list[Pipeline]:
        data, offered = self.data, _CANDIDATES[task_of(self.data).name]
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

    def _baseline_candidates(self, fold: ValidationFold) -> list[Pipeline]:
        data, task = self.data, task_of(self.data)
        offered = _CANDIDATES[task.name]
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
        data, context = self.data, self.context.share(_BUDGET_FOR_DIAGNOSIS)
        if data.directions.any():
            return _CANDIDATES[task_of(data).name].monotone_candidates()
        if _is_a_panel(data):
            return number_candidates.beside_series()
        past, newest = fold.past.only(*MEASURED), fold.newest.only(*MEASURED)
        jobs: list[Callable[[], Any]] = [
            partial(Transport().screen, past, newest, context)
            if past.columns and np.ptp(newest.y)  # on one class alone, any map that favours it would win
            else partial(Screening, DriftSpec(), False),
            partial(self._by_group, fold, context),
            partial(found_cycles, data, context),
            partial(carried_by_a_field, data, context),
        ]
        screening, by_group, judged, carried = self.run(jobs, "Looking for drift")
        cycles = [length for length, held in judged.items() if held]
        cycles = cycles[:1] + [one for one in cycles[1:] if not echoes_the_week(one, data.days is not None)]
        self.notes += [describe_cycles(cycles, data.days is not None)] * bool(cycles)
        offered = _CANDIDATES[task_of(data).name].table_candidates(data, screening)
        # These take time for each class and cannot stop midway, which a short budget cannot pay for.
        if data.n_classes > max(_FEW_CLASSES, _CLASSES_A_SECOND * self.context.seconds_left):
            offered = [one for one in offered if not (one.baseline or isinstance(one.learner, Linear))]
            offered.sort(key=lambda one: not (one.memory and isinstance(one.learner, RandomTrees)))
        first, *others = offered
        self.clear = screening.clear
        # A map that was clear on a long past is the surer guide, and says what the drift is.
        carried &= not (
            screening.clear and screening.spec.family != "none" and len(data.periods) >= _PERIODS_FOR_A_MAP
        )
        return [first, *by_group, *[Pipeline("velocity field", Particles())] * carried, *others]

    def _by_group(self, fold: ValidationFold, context: Context) -> list[Pipeline]:
        groups = find_groups(task_of(self.data).as_classes(self.data)) if context.seconds_left > 0 else None
        if groups is None:
            return []
        return [
            Pipeline(
                "transport by group",
                ByGroup.of(groups, fold.past, fold.newest, context),
                prior=_PRIOR_OF_GROUPS,
            )
        ]

    def _backtest(
        self, members: list[Pipeline], folds: list[ValidationFold]
    ) -> tuple[list[Pipeline], OutOfTime]:
        """The members as fitted on the newest fold's past, less any that are far behind there."""
        past, newest, _ = folds[0]
        started = time.monotonic()
        budget = self.context.share(_BUDGET_FOR_NEWEST_FOLD if self.context.validation is None else 1)
        usable = [member for member in members if member.learner.min_periods <= len(past.periods)] or members
        fitted = list(
            filter(None, self._fit_each(usable, past, replace(budget, validation=newest), "Backtesting"))
        )
        seconds = time.monotonic() - started
        tested = self._predict_each(fitted, folds[0])
        losses = tested.losses()
        self.evidence += [
            {"candidate": member.label, f"newest_{tested.task.loss_name}": loss}
            for member, loss in zip(fitted, losses.tolist(), strict=True)
        ]
        if tested.n_periods >= _PERIODS_TO_DISMISS:
            near = losses <= _FAR_BEHIND * losses.min() + _SLACK * tested.task.negligible_loss
            kept = np.flatnonzero(near | (tested.weights() > 0) | [one.baseline for one in fitted])
            fitted, tested = [fitted[at] for at in kept], tested.of_candidates(kept)
        for fold in folds[1:]:
            past = fold.past
            testable = all(member.learner.min_periods <= len(past.periods) for member in fitted)
            if len(fitted) > 1 and testable and self.context.seconds_left > 3 * seconds:
                tuned = [member.tuned() for member in fitted]
                older = list(
                    filter(None, self._fit_each(tuned, past, self.context.share(0.5), "Backtesting again"))
                )
                if len(older) == len(fitted):
                    tested = tested.joined(self._predict_each(older, fold))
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
