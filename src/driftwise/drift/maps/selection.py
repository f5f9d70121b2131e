"""A quick comparison, on the newest periods, of the ways in which a table may be drifting."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Any, get_args

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.maps.concept import LabelShift, shares_vary
from driftwise.drift.maps.fitting import AlignmentFitter
from driftwise.drift.maps.mixture import ClassDensities
from driftwise.drift.maps.pipeline import DriftPipeline, DriftSpec, ShareModel, TableFamily, from_period
from driftwise.drift.maps.separation import PROBE_ROWS, probe
from driftwise.drift.moments import group_means
from driftwise.drift.series.change_points import abrupt_change, likeliest_change
from driftwise.tasks.class_metrics import row_losses
from driftwise.tasks.probabilities import best_temperature, tempered

_MOST_PAST_ROWS = 12_000
_MOST_NEWEST_ROWS = 3000
_PERIODS_IN_FINE_DETAIL = 96
_MOST_REFINED = 4
_PROMISING = 0.3
_CLOSED_FORM = ("shift", "wander", "cycle", "rule-trend", "rule-cycle")
# Shares of the loss without drift that a drift model must save.
_MODEST_SAVING, _CLEAR_SAVING, _SMALL_LOSS = 0.03, 0.1, 0.05
_PLAINER = {"glide": "turn", "affine": "turn", "tilting-cycle": "cycle"}
_REFINABLE = ("shift", "turn", "cycle", "ageing", *_PLAINER)

# Complexity penalties are in units of the loss that chance can account for. Small steps put near equals in
# order.
_FAMILY_PENALTIES = {
    "none": 0.0,
    "wander": 0.8,
    "shift": 1.0,
    "turn": 1.1,
    "cycle": 1.05,
    "ageing": 1.2,
    "rule-trend": 1.35,
    "rule-cycle": 1.36,
    "classes": 1.37,
    "tilting-cycle": 1.39,
    "glide": 1.4,
    "affine": 1.41,
}
_SHARE_PENALTIES = {"steady": 0.0, "trend": 0.7, "level": 1.1}
_WINDOW_PENALTY, _MAP_WINDOW_PENALTY, _REFINING_PENALTY = 0.4, 0.1, -0.4
_FULL_REFUND = 1.5
_NEGLIGIBLE_LOSS, _NOISE_OF_A_ROW = 0.02, 0.6


@dataclass(frozen=True)
class Attempt:
    """How a quick classifier did on the newest rows with one drift model of the drift.

    Attributes:
        losses: its log loss in each of the newest periods.
        loss: the mean over their rows.
        gain, steadiness: how well the drift model's map explains the past inputs; see `AlignmentFitter`.
    """

    spec: DriftSpec
    losses: np.ndarray
    loss: float
    gain: float
    steadiness: float

    def penalty(self, full_gain: float) -> float:
        spec = self.spec
        parts = (
            _FAMILY_PENALTIES[spec.family] + _SHARE_PENALTIES[spec.shares] + _REFINING_PENALTY * spec.refine
        )
        windows = _WINDOW_PENALTY * (spec.since > 0) + _MAP_WINDOW_PENALTY * (spec.map_since > 0)
        # The power leaves little to a map that follows only most of the movement, as it may in a random walk.
        return parts + windows - _FULL_REFUND * self.steadiness**7 * self.gain / full_gain


class Selection:
    """Tries drift models on the newest periods with a quick classifier. `fixed` parts are not varied."""

    def __init__(self, past: Domains, newest: Domains, context: Context, fixed: dict[str, Any]) -> None:
        self.past, self.newest = past.sample(_MOST_PAST_ROWS), newest.sample(_MOST_NEWEST_ROWS)
        self.context, self.fixed = context, fixed
        self.rows_from = cache(partial(from_period, self.past))
        self.fitter_from = cache(lambda first: AlignmentFitter(self.rows_from(first)))
        self.shares_from = cache(self._fit_shares)
        self.attempts: list[Attempt] = []
        self.tried: set[tuple[DriftSpec, bool]] = set()

    def screen(self) -> DriftSpec | None:
        """The best of the drift models that cost little to try; None if the drift is worth a full search."""
        for since, map_since in self._windows:
            self._try(DriftSpec("none", since, map_since))
        for family in _CLOSED_FORM:
            self._try(DriftSpec(family))
        plain, best, fitter = self.attempts[0].loss, self.by_loss()[0], self.fitter_from(0)
        if self.context.seconds_left > 0:
            clear = plain - _CLEAR_SAVING * (plain + _SMALL_LOSS)
            if best.loss < clear or fitter.travels():
                return None
            if turn := fitter.rough_turn():
                proba = probe(turn.apply(self.past.sample(PROBE_ROWS)), turn.apply(self.newest))
                if self._row_losses(proba) @ self._weight < best.loss - (plain - clear) / 2:
                    return None
        return self._best() if best.loss < plain - _MODEST_SAVING * (plain + _SMALL_LOSS) else DriftSpec()

    def choose(self) -> DriftSpec:
        """The drift model with the lowest score."""
        free = "family" not in self.fixed
        families = get_args(TableFamily) if free else [self.fixed["family"]]
        for family, (since, map_since) in product(families, self._windows):
            if self.attempts and self.context.seconds_left < 0:
                break
            # A freer map is worth fitting only where its plainer kin explains something.
            freer = free and family in _PLAINER
            if not freer or self.fitter_from(map_since).steadiness(_PLAINER[family]) > _PROMISING:
                self._try(DriftSpec(family, since, map_since, refine=self.fixed.get("refine", False)))
        if not self.attempts:
            return DriftSpec(**self.fixed)
        if free and "classes" in (self.by_loss()[0].spec.family, self._best().family):
            # It may have won by its classifier alone, so its nearest rivals get the same one.
            for spec in self._rivals():
                self._try(spec, with_mixture=True)
        if "refine" not in self.fixed:
            for spec in self._worth_refining():
                self._try(replace(spec, refine=True))
        return self._best()

    def scores(self) -> np.ndarray:
        """Each attempt's loss, what it lost in periods where no drift did better, and its penalty."""
        plain = next((attempt.losses for attempt in self.attempts if attempt.spec == DriftSpec()), np.inf)
        unit = _NEGLIGIBLE_LOSS + _NOISE_OF_A_ROW * np.sqrt(self.by_loss()[0].loss / len(self.newest))
        full_gain = max(attempt.gain for attempt in self.attempts) + 2 * self.fitter_from(0).chance_gain
        return np.array(
            [
                attempt.loss
                + np.maximum(attempt.losses - plain, 0).mean()
                + unit * attempt.penalty(full_gain)
                for attempt in self.attempts
            ]
        )

    def by_loss(self) -> list[Attempt]:
        return sorted(self.attempts, key=lambda attempt: attempt.loss)

    def _best(self) -> DriftSpec:
        return self.attempts[self.scores().argmin()].spec

    def _rivals(self) -> list[DriftSpec]:
        best: dict[str, DriftSpec] = {}
        for at in self.scores().argsort():
            best.setdefault(self.attempts[at].spec.family, self.attempts[at].spec)
        nearest = [spec for family, spec in best.items() if family != "classes" and "rule" not in family][:3]
        plain = [attempt.spec for attempt in self.attempts if attempt.spec == DriftSpec()]
        return list(dict.fromkeys([*nearest, *plain]))

    def _worth_refining(self) -> list[DriftSpec]:
        """The best map in its best window, and in the whole past, which refining may make usable."""
        leader, by_loss = self._best(), self.by_loss()
        maps = [attempt for attempt in by_loss if attempt.spec.family in _REFINABLE]
        if leader.family == "none" or not maps or maps[0].loss > 2 * by_loss[0].loss + 0.05:
            return []
        ranked = [replace(attempt.spec, shares=self.fixed.get("shares", "steady")) for attempt in maps]
        family = _PLAINER.get(ranked[0].family, ranked[0].family)
        kin = [spec for spec in ranked if _PLAINER.get(spec.family, spec.family) == family]
        whole = [spec for spec in kin if spec.map_since == 0 and spec.since in (0, ranked[0].since)]
        return list(dict.fromkeys([*[leader] * (leader in ranked), ranked[0], *whole]))[:_MOST_REFINED]

    @cached_property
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

    def _try(self, spec: DriftSpec, with_mixture: bool = False) -> None:
        if (spec, with_mixture) in self.tried or (self.attempts and self.context.seconds_left < 0):
            return
        self.tried.add((spec, with_mixture))
        if (proba := self._quick_proba(spec, with_mixture)) is None:
            return
        weight = self._weight
        period = np.unique(self.newest.period, return_inverse=True)[1]
        fitter = self.fitter_from(spec.map_since)
        explained = fitter.gain(spec.family), fitter.steadiness(spec.family)
        for model, shares in self.shares_from(spec.since).items():
            if shares and spec.family.startswith("rule") and "shares" not in self.fixed:
                continue  # its terms of time already move the shares
            losses = self._row_losses(proba if shares is None else shares.restore(proba, self.newest))
            by_period = group_means(losses[:, None], period, weight)[:, 0]
            self.attempts.append(
                Attempt(replace(spec, shares=model), by_period, float(losses @ weight), *explained)
            )

    @cached_property
    def _weight(self) -> np.ndarray:
        return self.newest.weight / self.newest.weight.sum()

    def _row_losses(self, proba: np.ndarray) -> np.ndarray:
        y = self.newest.y
        return row_losses(y, tempered(proba, best_temperature(y, proba, self._weight)))

    def _quick_proba(self, spec: DriftSpec, with_mixture: bool) -> np.ndarray | None:
        """None if the drift model would only repeat a simpler one."""
        past = self.rows_from(spec.since)
        mapless = spec.family not in (*_REFINABLE, "wander")
        if mapless and spec.since != spec.map_since and "map_since" not in self.fixed:
            return None
        if spec.family == "classes":
            return ClassDensities(moving=True).fit(past, self.context).predict_raw(self.newest)
        fitter = self.fitter_from(spec.map_since)
        pipeline = DriftPipeline.of(
            past, fitter, replace(spec, shares="steady"), self.context.seed, "family" in self.fixed
        )
        if spec.family != "none" and pipeline.alignment.map is None and pipeline.terms is None:
            return None
        newest = pipeline.apply(self.newest)
        if with_mixture:
            return ClassDensities().fit(pipeline.apply(past), self.context).predict_raw(newest)
        return probe(pipeline.apply(past.sample(PROBE_ROWS)), newest)
