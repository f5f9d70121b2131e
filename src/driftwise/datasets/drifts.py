"""Tables that drift in a known way, with random planes, rates, widths and gaps."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from driftwise.errors import DriftwiseError, suggest

DRIFT_KINDS = ("shift", "turn", "ageing", "classes", "cycle", "abrupt", "shares", "jumps", "none")


@dataclass(frozen=True)
class _StillRows:
    """Rows before they drift.

    Attributes:
        progress: each row's time, from 0 in the first period to 1 in the last.
        informative: orthonormal columns that span the directions in which the classes differ.
    """

    x: np.ndarray
    y: np.ndarray
    period: np.ndarray
    progress: np.ndarray
    informative: np.ndarray
    strength: float
    rng: np.random.Generator

    def plane(self) -> np.ndarray:
        """Two orthonormal directions in which the classes differ, so that moving along them matters."""
        return self.informative @ _orthonormal(self.rng, self.informative.shape[1], 2)

    def offset(self, shortest: float, longest: float) -> np.ndarray:
        return self.strength * self.rng.uniform(shortest, longest) * self.plane()[:, 0]

    def turned(self, angle: np.ndarray) -> np.ndarray:
        plane = self.plane()
        before = (self.x @ plane - self.rng.normal(0, 1, 2)) @ [1, 1j]
        moved = before * np.expm1(1j * self.strength * self.rng.choice([-1, 1]) * angle)
        return self.x + np.column_stack([moved.real, moved.imag]) @ plane.T


def make_drift(
    kind: str,
    *,
    n_periods: int = 24,
    rows_per_period: int = 200,
    n_features: int = 6,
    n_classes: int = 2,
    strength: float = 1.0,
    gaps: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """A table with the columns `period`, `x1`, `x2`, ... and `label`.

    Each class is one or two Gaussian blobs in a random subspace; the other directions are noise.

    Args:
        kind: "shift" (everything slides), "turn" (in a random plane), "ageing" (each column's gain and
            offset change), "classes" (each slides its own way), "cycle" (of a random length), "abrupt" (one
            change, near the middle), "shares" (of the classes), "jumps" (a new random place each period,
            which nothing can foresee) or "none".
        strength: multiplies how far the data moves.
        gaps: the share of periods left out; the first and the last always stay.
    """
    if kind not in DRIFT_KINDS:
        raise DriftwiseError(f"There is no drift of the kind {kind!r}. {suggest(kind, DRIFT_KINDS)}")
    if min(n_periods, n_features, n_classes) < 2 or rows_per_period < 1 or not 0 <= gaps < 1:
        raise DriftwiseError(
            "Ask for at least 2 periods, features and classes, 1 row, and gaps from 0 to below 1."
        )
    rng = np.random.default_rng(seed)
    period = np.repeat(kept_periods(rng, n_periods, gaps), rows_per_period)
    progress = period / (n_periods - 1)
    trend = rng.permutation(np.linspace(-2, 2, n_classes)) * strength * (kind == "shares")
    shares = softmax(np.outer(2 * progress - 1, trend), axis=1)
    y = (shares.cumsum(axis=1)[:, :-1] < rng.random((len(period), 1))).sum(axis=1)
    informative = _orthonormal(rng, n_features, min(n_features, int(rng.integers(2, 5))))
    centres = _spread_out(rng, 2 * n_classes, informative.shape[1]) * (0.45 if kind == "shares" else 1)
    blob = y + n_classes * rng.integers(0, rng.integers(1, 3), len(y))
    x = centres[blob] @ informative.T + rng.normal(size=(len(y), n_features))
    sample = _StillRows(x, y, period, progress, informative, strength, rng)
    x = _MOVES[kind](sample) if kind in _MOVES else x
    frame = pd.DataFrame(x, columns=[f"x{number}" for number in range(1, n_features + 1)])
    frame.insert(0, "period", period)
    return frame.assign(label=y)


def kept_periods(rng: np.random.Generator, n_periods: int, gaps: float) -> np.ndarray:
    inner = np.arange(1, n_periods - 1)
    return np.setdiff1d(np.arange(n_periods), rng.choice(inner, int(gaps * len(inner)), replace=False))


def _orthonormal(rng: np.random.Generator, width: int, count: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(width, count)))[0]


def _spread_out(rng: np.random.Generator, count: int, width: int) -> np.ndarray:
    """Random centres, the nearest two of them 3 noise deviations apart."""
    drawn = rng.normal(size=(20, count, width))
    distances = np.linalg.norm(drawn[:, :, None] - drawn[:, None], axis=-1)
    nearest = (distances + np.diag(np.full(count, np.inf))).min(axis=(1, 2))
    evenness = nearest / distances.max(axis=(1, 2))
    return 3 * (drawn / nearest[:, None, None])[evenness.argmax()]


def _shift(sample: _StillRows) -> np.ndarray:
    return sample.x + np.outer(sample.progress, sample.offset(12, 24))


def _turn(sample: _StillRows) -> np.ndarray:
    return sample.turned(sample.progress * sample.rng.uniform(2.5, 7))


def _ageing(sample: _StillRows) -> np.ndarray:
    rng, width = sample.rng, sample.x.shape[1]
    age = sample.strength * sample.progress[:, None]
    zero, log_gain, offset = rng.normal(0, 2, width), rng.uniform(-1.5, 1, width), rng.normal(0, 6, width)
    return (sample.x + zero) * np.exp(age * log_gain) + age * offset


def _classes(sample: _StillRows) -> np.ndarray:
    velocities = np.array([sample.offset(10, 18) for _ in range(sample.y.max() + 1)])
    return sample.x + (sample.progress[:, None] - 0.75) * velocities[sample.y]


def _cycle(sample: _StillRows) -> np.ndarray:
    length = sample.rng.uniform(3.5, max(4, sample.period.max() / 2.5))
    phase = 2 * np.pi * (sample.period / length + sample.rng.random())
    major, minor = sample.offset(2.5, 5), sample.offset(0, 3)
    return sample.x + np.outer(np.cos(phase), major) + np.outer(np.sin(phase), minor)


def _abrupt(sample: _StillRows) -> np.ndarray:
    after = sample.progress > sample.rng.uniform(0.45, 0.7)
    return sample.turned(after * sample.rng.uniform(2, np.pi)) + np.outer(after, sample.offset(0, 2))


def _jumps(sample: _StillRows) -> np.ndarray:
    places = np.array([sample.offset(1, 4) for _ in range(sample.period.max() + 1)])
    return sample.x + places[sample.period]


_MOVES: dict[str, Callable[[_StillRows], np.ndarray]] = {
    "shift": _shift,
    "turn": _turn,
    "ageing": _ageing,
    "classes": _classes,
    "cycle": _cycle,
    "abrupt": _abrupt,
    "jumps": _jumps,
}
