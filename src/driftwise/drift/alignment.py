"""A common frame: which columns move, in what units, and by which map."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from driftwise.data.domains import Domains, Rows
from driftwise.drift.forecasts import Curve, Level
from driftwise.drift.maps import MAPS, Ageing, Map, Shift, Turn, Wander
from driftwise.drift.moments import (
    MOST_ROWS,
    Moments,
    SigmaPoints,
    moving_columns,
    newest_time,
)
from driftwise.drift.planes import fit_turn, loosened, restless_subspace, with_glide
from driftwise.methods.base import State

R = TypeVar("R", bound=Rows)

_MOST_PATH_BLOCKS = 1024
_MOST_FLOW_BLOCKS = 96
_ROWS_AT_ONCE = 8192
_LARGEST_VALUE = 1e30
_COST_OF_LOOSENING = 8.0
_LEAST_STEADINESS = 0.4
_EVIDENT = 0.9
_CHANCE_GAIN_OF_A_COLUMN = 1.5
_CHANCE_GAIN_OF_A_SEARCH = 40.0
_EVIDENT_GAIN = 100.0
_EVIDENT_GAIN_OF_A_COLUMN = 4.0


@dataclass(frozen=True, kw_only=True)
class Alignment:
    """Carries rows to where they would lie in the newest past period.

    Attributes:
        now: the time of that period.
        basis: orthonormal directions, in scaled columns, within which the map acts; None is all of them.
    """

    now: float
    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    basis: np.ndarray | None = None
    motion: Map | None = None

    @property
    def rates(self) -> np.ndarray:
        """Radians a period of each of the map's cycles."""
        if not isinstance(self.motion, Shift):
            return np.zeros(0)
        return (self.motion.rates / self.motion.span).detach().numpy()

    def scaled(self, rows: Rows) -> np.ndarray:
        return (rows.x[:, self.columns].astype(np.float64) - self.centre) / self.scale

    def move(self, scaled: Tensor, time: Tensor) -> Tensor:
        """Carry scaled values (row, column) with none missing. `time` is counted from `now`."""
        assert self.motion is not None
        if self.basis is None:
            return self.motion(scaled[:, None], time)[:, 0]
        basis = torch.tensor(self.basis)
        inside = scaled @ basis
        return scaled + (self.motion(inside[:, None], time)[:, 0] - inside) @ basis.T

    def carry(self, rows: R) -> R:
        if self.motion is None:
            return rows
        x = rows.x.copy()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            batch = slice(start, start + _ROWS_AT_ONCE)
            scaled, time = self.scaled(rows.take(batch)), torch.tensor(rows.time[batch] - self.now)
            with torch.no_grad():
                moved = self.move(torch.tensor(np.nan_to_num(scaled)), time).numpy()
            values = (moved * self.scale + self.centre).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
            x[batch, self.columns] = np.where(np.isnan(scaled), np.nan, values)
        return replace(rows, x=x)

    def get_state(self) -> State:
        motion = self.motion and {"kind": type(self.motion).__name__.lower(), "arrays": self.motion.arrays()}
        return vars(self) | {"motion": motion}

    @classmethod
    def from_state(cls, state: State) -> Self:
        motion = state["motion"] and MAPS[state["motion"]["kind"]](**state["motion"]["arrays"])
        parts: State = state | {"motion": motion}
        return cls(**parts)


class AlignmentFitter:
    """Fits each family's map to the class moments of one stretch of the past, sharing the work."""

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
        self._curve = cache(partial(Curve.fit, self._path))  # the judge asks for each many times

    def fit(self, family: str, insist: bool = True) -> tuple[Alignment, SigmaPoints | None]:
        """The family's frame, and what its map was aligned on. It stands still if the past is too thin.

        Unless the caller insists, it also stands still if the map explains no more than chance would, or
        leaves much of the change unexplained: it may win on a few new periods by luck, and then run wild.
        """
        frame, outline = self._fit(family, insist)
        if not insist and frame.motion is not None:
            by_chance = _CHANCE_GAIN_OF_A_COLUMN * len(frame.columns) + _CHANCE_GAIN_OF_A_SEARCH
            needed = _LEAST_STEADINESS + 1.5 / len(self.data.periods)
            if outline is not None and (
                self._gain(frame, outline) < by_chance or frame.motion.steadiness(outline) < needed
            ):
                return self.still, None
        return frame, outline

    def evident(self, family: str) -> bool:
        """Whether the inputs alone leave no doubt of this map, whatever it does for a classifier."""
        gain = self._gain(*self.fit(family)) - (self._gain(*self.fit("shift")) if family == "ageing" else 0)
        # A turn about a distant centre can pass for a shift.
        needed = max(_EVIDENT, self.steadiness("ageing")) if family == "turn" else _EVIDENT
        return gain > _EVIDENT_GAIN + _EVIDENT_GAIN_OF_A_COLUMN * len(self.still.columns) and (
            self.steadiness(family) > needed
        )

    def _gain(self, frame: Alignment, outline: SigmaPoints | None) -> float:
        """The log likelihood that the map adds to all rows."""
        if frame.motion is None or outline is None:
            return 0.0
        return (outline.scatter(outline.points) - frame.motion.misfit(outline)).item() * len(self.data)

    def steadiness(self, family: str) -> float:
        """The share of all change between periods that the family's map accounts for."""
        frame, outline = self.fit(family)
        return 0.0 if frame.motion is None or outline is None else frame.motion.steadiness(outline)

    def _fit(self, family: str, insist: bool) -> tuple[Alignment, SigmaPoints | None]:
        width, periods = len(self.still.columns), len(self.data.periods)
        if width == 0 or periods < 2:
            return self.still, None
        if family in ("turn", "glide", "affine") and width >= 2 and periods >= 3:
            frame, turn, outline = self._turn
            motion = (
                turn if family == "turn" else (with_glide if family == "glide" else loosened)(turn, outline)
            )
            gain = (turn.misfit(outline) - motion.misfit(outline)).item() * len(self.data)
            if insist or family == "turn" or gain > _COST_OF_LOOSENING * outline.points.shape[-1]:
                return replace(frame, motion=motion), outline
        if family == "wander":
            level = Level.fit(self._path, end=self.data.period.max() + 1 - self.still.now)
            return replace(self.still, motion=Wander(**vars(level))), None
        if family in ("shift", "cycle"):
            curve = self._curve(cycles=2 * (family == "cycle"))
            if curve.coefficients[1:].any() and (family == "shift" or len(curve.rates)):
                return replace(self.still, motion=Shift.along(curve, self.span)), self._outline
        if family == "ageing" and periods >= 3:
            return replace(self.still, motion=self._ageing), self._outline
        return self.still, None

    def _moments(self, frame: Alignment, blocks: int) -> Moments:
        return Moments.of(frame.scaled(self.data), self.data, self.time, blocks)

    @cached_property
    def _outline(self) -> SigmaPoints:
        return self.moments.outline(correlated=False)

    @cached_property
    def _ageing(self) -> Ageing:
        velocity = self._curve(cycles=0).coefficients[1] * self.span
        zero = np.zeros_like(velocity)
        laws = [
            Ageing(span=self.span, growth=zero, velocity=velocity, pivot=zero, compounding=compounding)
            for compounding in (0, 1)
        ]
        return min(
            (law.aligned(self._outline) for law in laws),
            key=lambda law: law.misfit(self._outline).item(),
        )

    @cached_property
    def _turn(self) -> tuple[Alignment, Turn, SigmaPoints]:
        """A turn is rigid only in the right units: the columns' own, or else their spreads."""
        spread = self.still.scale
        scales = [np.full_like(spread, np.sqrt(np.mean(spread**2)))] * bool(spread.max() < 8 * spread.min())
        scales += [spread] * bool(spread.max() > 1.2 * spread.min())
        fits = []
        for scale in scales:
            frame = replace(self.still, scale=scale)
            moments = self._moments(frame, _MOST_FLOW_BLOCKS)
            basis = restless_subspace(moments)
            moments = moments.projected(basis)
            outline = moments.outline(correlated=True)
            turn = fit_turn(moments, outline, self.span)
            gain = (outline.scatter(outline.points) - turn.misfit(outline)).item()
            fits.append((gain, replace(frame, basis=basis), turn, outline))
        return max(fits, key=lambda fit: fit[0])[1:]
