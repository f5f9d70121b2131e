"""A quick comparison, on the newest periods, of the ways in which a table may be drifting."""

from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any, get_args

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.alignment_fitter import AlignmentFitter
from driftwise.drift.change_points import abrupt_change, likeliest_change
from driftwise.drift.mixture import ClassDensities
from driftwise.drift.moments import group_means
from driftwise.drift.pipeline import DriftPipeline, DriftSpec, ShareModel, TableFamily, from_period
from driftwise.drift.rules import LabelShift, shares_vary
from driftwise.drift.separation import PROBE_ROWS, probe
from driftwise.tasks.class_metrics import row_losses
from driftwise.tasks.probabilities import best_temperature, tempered

_MOST_PAST_ROWS = 12_000
_MOST_NEWEST_ROWS = 3000
_ROWS_TO_SPEAK_FOR_A_CLASS = 10
_PERIODS_IN_FINE_DETAIL = 96
_WORTHWHILE_GAIN = 0.02
_STANDARD_ERRORS = 2.0
_NEGLIGIBLE_LOSS = 0.02
_MOST_REFINED = 4
_PROMISING = 0.3
_WORTH_A_TILT = 0.85
_PLAINER = {"glide": "turn", "affine": "turn", "tilting-cycle": "cycle"}
_EVIDENT = ("shift", "turn", "cycle", "ageing")
_REFINED = (*_EVIDENT, *_PLAINER)


@dataclass(frozen=True)
class Scored:
    """An option, and the loss that a quick classifier had with it on each of the newest rows."""

    option: DriftSpec
    losses: np.ndarray
    weight: np.ndarray

    @property
    def loss(self) -> float:
        return float(self.losses @ self.weight)

    def close_to(self, best: "Scored") -> bool:
        gap = self.losses - best.losses
        error = np.sqrt((gap - gap @ self.weight) ** 2 @ self.weight**2)
        return self.loss - best.loss <= max(
            _STANDARD_ERRORS * error, _WORTHWHILE_GAIN * best.loss, _NEGLIGIBLE_LOSS
        )


class Selection:
    """Tries options on the newest periods with a quick classifier. `fixed` holds those parts that are set."""

    def __init__(self, past: Domains, newest: Domains, context: Context, fixed: dict[str, Any]) -> None:
        self.past, self.newest = past.sample(_MOST_PAST_ROWS), newest.sample(_MOST_NEWEST_ROWS)
        self.context, self.fixed = context, fixed
        self.rows_from = cache(partial(from_period, self.past))
        self.fitter_from = cache(lambda first: AlignmentFitter(self.rows_from(first)))
        self.evident = cache(lambda family: family in _EVIDENT and self.fitter_from(0).evident(family))
        self.shares_from = cache(self._fit_shares)
        self.judged: list[Scored] = []

    def best_option(self) -> DriftSpec:
        """The simplest option that is not clearly worse than the best."""
        families = [self.fixed["family"]] if "family" in self.fixed else get_args(TableFamily)
        for family, (since, map_since) in product(families, self._windows()):
            if (
                "family" in self.fixed
                or family not in _PLAINER
                or self._promising(_PLAINER[family], map_since)
            ):
                self._try(DriftSpec(family, since, map_since, refine=self.fixed.get("refine", False)))
        if not self.judged:
            return DriftSpec(**self.fixed)
        leader = min(self.judged, key=lambda entry: entry.loss).option
        if "classes" in (leader.family, self._simplest().family) and "family" not in self.fixed:
            # It may have won by its classifier alone, so its nearest rivals get the same one.
            for option in self._rivals("classes"):
                self._try(option, with_mixture=True)
        if "refine" not in self.fixed:
            for option in self._worth_refining():
                self._try(replace(option, refine=True))
        return self._simplest()

    def _promising(self, family: str, map_since: int) -> bool:
        """Whether a plainer family's map explains enough for a freer one to be worth fitting."""
        return self.fitter_from(map_since).steadiness(family) > _PROMISING

    def _rivals(self, family: str) -> list[DriftSpec]:
        best: dict[str, DriftSpec] = {}
        for entry in sorted(self.judged, key=lambda entry: entry.loss * (1.1 if entry.option.since else 1)):
            best.setdefault(entry.option.family, entry.option)
        nearest = [option for name, option in best.items() if name != family and "rule" not in name][:3]
        return list(
            dict.fromkeys([*nearest, *(entry.option for entry in self.judged if entry.option == DriftSpec())])
        )

    def _simplest(self) -> DriftSpec:
        plain = next((entry for entry in self.judged if entry.option == DriftSpec()), None)
        sound = [
            entry
            for entry in self.judged
            if plain is None
            or entry is plain
            or self.evident(entry.option.family)
            or self._beats(entry, plain)
        ]
        best = min(sound, key=lambda entry: entry.loss)
        tied = [entry.option for entry in sound if entry.close_to(best)]
        # A few periods of labels are weak evidence beside a movement that all past inputs show.
        evident = [option for option in tied if self.evident(option.family)]
        if any(option.family == "ageing" for option in evident):
            evident = [option for option in evident if option.family != "shift"]
        simplest = min(evident or tied, key=lambda option: option.freedom)
        # A tilt is bounded, so it cannot run wild, and a fair gain is enough.
        losses = {entry.option: entry.loss for entry in sound}
        tilting = replace(simplest, family="tilting-cycle")
        tilts = simplest.family == "cycle" and losses.get(tilting, np.inf) < _WORTH_A_TILT * losses[simplest]
        return tilting if tilts else simplest

    def _beats(self, entry: Scored, plain: Scored) -> bool:
        """Whether a gain is broad. One that rests on a single period, or on favouring one class, is luck."""
        gain = (plain.losses - entry.losses)[:, None]
        weight, y = self.newest.weight, self.newest.y
        by_period = group_means(gain, np.unique(self.newest.period, return_inverse=True)[1], weight)
        if np.mean(by_period > 0) < 0.5 or (len(by_period) == 2 and by_period.min() < -0.1 * plain.loss):
            return False
        by_class = group_means(gain, y, weight)[
            np.bincount(y) >= min(_ROWS_TO_SPEAK_FOR_A_CLASS, len(y) / 20)
        ]
        return entry.option.family == "none" or (len(by_class) > 1 and by_class.mean() > 0)

    def _worth_refining(self) -> list[DriftSpec]:
        """The best map in its best window, and in the whole past, which refining may make usable."""
        leader = self._simplest()
        if leader.family == "none":
            return []
        best = min(entry.loss for entry in self.judged)
        ranked = [
            replace(entry.option, shares=self.fixed.get("shares", "steady"))
            for entry in sorted(self.judged, key=lambda entry: entry.loss)
            if entry.option.family in _REFINED
        ]
        if (
            not ranked
            or min(entry.loss for entry in self.judged if entry.option.family in _REFINED) > 2 * best + 0.05
        ):
            return []
        family = _PLAINER.get(ranked[0].family, ranked[0].family)
        kin = [option for option in ranked if _PLAINER.get(option.family, option.family) == family]
        whole = [option for option in kin if option.map_since == 0 and option.since in (0, ranked[0].since)]
        simplest = [option for option in ranked if option == leader]
        return list(dict.fromkeys([*simplest, ranked[0], *whole]))[:_MOST_REFINED]

    def _windows(self) -> list[tuple[int, int]]:
        """Pairs of `since` and `map_since`. A map of the inputs may outlive a change of the rule."""
        starts = [self.fixed.get("since", 0)]
        if "since" not in self.fixed:
            starts += filter(None, [abrupt_change(self.past) or likeliest_change(self.past)])
            starts += self.past.periods[1 : 1 - _PERIODS_IN_FINE_DETAIL][-1:].tolist()
        return sorted(
            {(since, self.fixed.get("map_since", first)) for since in starts for first in (0, since)}
        )

    def _fit_shares(self, since: int) -> dict[str, LabelShift | None]:
        rows = self.rows_from(since)
        models = get_args(ShareModel) if shares_vary(rows) else ["steady"]
        return {
            model: None if model == "steady" else LabelShift.of(rows, wandering=model == "level")
            for model in ([self.fixed["shares"]] if "shares" in self.fixed else models)
        }

    def _try(self, option: DriftSpec, with_mixture: bool = False) -> None:
        if (self.judged and self.context.seconds_left < 0) or (
            proba := self._quick_proba(option, with_mixture)
        ) is None:
            return
        y, weight = self.newest.y, self.newest.weight / self.newest.weight.sum()
        for model, shares in self.shares_from(option.since).items():
            if shares and option.family.startswith("rule") and "shares" not in self.fixed:
                continue  # its terms of time already move the shares
            adjusted = proba if shares is None else shares.restore(proba, self.newest)
            losses = row_losses(y, tempered(adjusted, best_temperature(y, adjusted, weight)))
            self.judged.append(Scored(replace(option, shares=model), losses, weight))

    def _quick_proba(self, option: DriftSpec, with_mixture: bool) -> np.ndarray | None:
        """None if the option would only repeat a simpler one."""
        past = self.rows_from(option.since)
        mapless = option.family not in (*_REFINED, "wander")
        if mapless and option.since != option.map_since and "map_since" not in self.fixed:
            return None
        if option.family == "classes":
            return ClassDensities(moving=True).fit(past, self.context).predict_proba(self.newest)
        fitter = self.fitter_from(option.map_since)
        route = DriftPipeline.of(
            past, fitter, replace(option, shares="steady"), self.context.seed, "family" in self.fixed
        )
        if option.family != "none" and route.alignment.map is None and route.terms is None:
            return None
        if with_mixture:
            return (
                ClassDensities().fit(route.apply(past), self.context).predict_proba(route.apply(self.newest))
            )
        return probe(route.apply(past.sample(PROBE_ROWS)), route.apply(self.newest))
