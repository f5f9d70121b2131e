"""Fits each family's map to one block of the past."""

from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.maps import Ageing, Alignment, Shift, Turn, Wander
from driftwise.drift.maps.descent import SigmaPoints
from driftwise.drift.maps.planes import (
    fit_turn,
    loosened,
    no_turn,
    restless_subspace,
    with_another_plane,
    with_glide,
)
from driftwise.drift.moments import MOST_ROWS, Moments, group_means, moving_columns, newest_time
from driftwise.drift.series import Curve, Level

_MOST_PATH_BLOCKS = 1024
_MOST_FLOW_BLOCKS = 96
_COST_OF_LOOSENING = 8.0
_LEAST_STEADINESS = 0.4
_FAR, _STRAIGHT = 1.0, 10.0
_CHANCE_GAIN_OF_A_COLUMN = 1.5
_CHANCE_GAIN_OF_A_SEARCH = 40.0


class AlignmentFitter:
    """Fits each family's map to the class moments of one block of the past, sharing the work."""

    def __init__(self, data: Domains) -> None:
        self.data = data = data.sample(MOST_ROWS)
        now = newest_time(data)
        self.time, self.span = data.time - now, max(float(np.ptp(data.period)), 1.0)
        columns = moving_columns(data)
        raw = Moments.of(data.x[:, columns].astype(np.float64), data, self.time, _MOST_PATH_BLOCKS)
        self.still = Alignment(
            now=now, columns=columns, centre=raw.common_path().values[-1], scale=np.sqrt(raw.variance)
        )
        self.moments = self._moments(self.still, _MOST_PATH_BLOCKS)
        self._path = self.moments.common_path()
        self.chance_gain = _CHANCE_GAIN_OF_A_COLUMN * len(columns) + _CHANCE_GAIN_OF_A_SEARCH
        # The selection asks for each many times.
        self._curve, self._fitted = cache(partial(Curve.fit, self._path)), cache(self._fit)

    def fit(self, family: str, insist: bool = True) -> tuple[Alignment, SigmaPoints | None]:
        """The family's alignment, and what its map was aligned on. It stands still if the past is too thin.

        Unless the caller insists, it also stands still if the map explains no more than chance would, or
        leaves much of the change unexplained: it may win on a few new periods by luck, and then run wild.
        """
        alignment, points = self._fitted(family)
        if insist or points is None:
            return alignment, points
        loosening = self.gain(family) - self.gain("turn") if family in ("glide", "affine") else np.inf
        sound = (
            self.gain(family) >= self.chance_gain
            and self.steadiness(family) >= _LEAST_STEADINESS + 1.5 / len(self.data.periods)
            and loosening > _COST_OF_LOOSENING * points.points.shape[-1]
        )
        return (alignment, points) if sound else (self.still, None)

    def gain(self, family: str) -> float:
        """The log likelihood that the family's map adds to all rows."""
        alignment, points = self._fitted(family)
        return 0.0 if alignment.map is None or points is None else points.gain(alignment.map) * len(self.data)

    def steadiness(self, family: str) -> float:
        """The share of all change between periods that the family's map accounts for."""
        alignment, points = self._fitted(family)
        return 0.0 if alignment.map is None or points is None else points.steadiness(alignment.map)

    def rough_turn(self) -> Alignment | None:
        """A first guess at a turn, if it accounts for much of the change. It costs a fiftieth of a fit."""
        if len(self.still.columns) < 2 or len(self.data.periods) < 3:
            return None
        guesses = []
        for frame, moments, points in self._frames:
            turn = with_another_plane(no_turn(moments.mean.shape[1], self.span), moments)
            if (
                points.gain(turn) * len(self.data) >= self.chance_gain
                and points.steadiness(turn) > _LEAST_STEADINESS
            ):
                guesses.append((points.gain(turn), replace(frame, map=turn)))
        return max(guesses, key=lambda guess: guess[0])[1] if guesses else None

    def travels(self) -> bool:
        """Whether the classes go far, each along a line from which it hardly strays."""
        moments = self.moments
        if len(self.data.periods) < 4 or not len(self.still.columns):
            return False
        time = (
            moments.time[:, None]
            - group_means(moments.time[:, None], moments.label, moments.count)[moments.label]
        )
        moves, share = moments.moves(), moments.count / moments.count.sum()
        cross, spread = (
            group_means(time * each, moments.label, moments.count)[moments.label] for each in (moves, time)
        )
        along = share @ (time * cross / (spread + 1e-12)) ** 2
        strayed = (share @ moves**2 - along - len(share) / moments.count.sum()).clip(0)
        # Logarithms, so that one column which all but tells the time does not speak for the others.
        steady, restless = np.log1p(along).sum(), np.log1p(strayed).sum()
        return bool(steady > _FAR and steady > _STRAIGHT * restless)

    def _fit(self, family: str) -> tuple[Alignment, SigmaPoints | None]:
        width, periods = len(self.still.columns), len(self.data.periods)
        if width == 0 or periods < 2:
            return self.still, None
        if family in ("turn", "glide", "affine") and width >= 2 and periods >= 3:
            alignment, turn, points = self._turn
            freer = {"glide": with_glide, "affine": loosened}.get(family)
            return replace(alignment, map=freer(turn, points) if freer else turn), points
        if family == "wander":
            level = Level.fit(self._path, end=self.data.period.max() + 1 - self.still.now)
            return replace(self.still, map=Wander(level)), None
        if family in ("shift", "cycle", "tilting-cycle"):
            curve = self._curve(cycles=2 * (family != "shift"))
            if curve.coefficients[1:].any() and (family == "shift" or len(curve.rates)):
                return replace(self.still, map=Shift.along(curve, self.span)), self._points
        if family == "ageing" and periods >= 3:
            return replace(self.still, map=self._ageing), self._points
        return self.still, None

    def _moments(self, alignment: Alignment, blocks: int) -> Moments:
        return Moments.of(alignment.scaled(self.data), self.data, self.time, blocks)

    @cached_property
    def _points(self) -> SigmaPoints:
        return SigmaPoints.of(self.moments, correlated=False)

    @cached_property
    def _ageing(self) -> Ageing:
        velocity = self._curve(cycles=0).coefficients[1] * self.span
        zero = np.zeros_like(velocity)
        laws = [
            Ageing(span=self.span, growth=zero, velocity=velocity, pivot=zero, compounding=compounding)
            for compounding in (False, True)
        ]
        return max(map(self._points.aligned, laws), key=self._points.gain)

    @cached_property
    def _turn(self) -> tuple[Alignment, Turn, SigmaPoints]:
        fits = [
            (frame, fit_turn(moments, points, self.span), points) for frame, moments, points in self._frames
        ]
        return max(fits, key=lambda fit: fit[2].gain(fit[1]))

    @cached_property
    def _frames(self) -> list[tuple[Alignment, Moments, SigmaPoints]]:
        """A turn is rigid only in the right units: the columns' own, or else their spreads."""
        spread = self.still.scale
        scales = [np.full_like(spread, np.sqrt(np.mean(spread**2)))] * bool(spread.max() < 8 * spread.min())
        scales += [spread] * bool(spread.max() > 1.2 * spread.min())
        frames = []
        for scale in scales:
            alignment = replace(self.still, scale=scale)
            moments = self._moments(alignment, _MOST_FLOW_BLOCKS)
            basis = restless_subspace(moments)
            moments = moments.projected(basis)
            frames.append(
                (replace(alignment, basis=basis), moments, SigmaPoints.of(moments, correlated=True))
            )
        return frames
