"""Whether later rows bear out a trend, a jump or a cycle.

Rows that are close in time share their luck, and luck may last. So each test counts blocks of time and not
rows, and allows for each block resembling the one before it.
"""

import numpy as np
from scipy import stats

_BLOCKS, _FEWEST_BLOCKS = 24, 6
_OLDER = 0.6
_CHANCE = 0.004
_CELLS_A_TURN, _HARMONICS = 24, 3
_JUMP = 5.0  # usual steps


def block_means(
    time: np.ndarray, values: np.ndarray, weight: np.ndarray, width: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The times and the weighted means of the blocks that have rows. `values` may be (row, series)."""
    width = width or (np.ptp(time) / _BLOCKS * 1.001 or 1.0)
    block = np.unique((time - time.min()) / width // 1, return_inverse=True)[1]
    mass = np.bincount(block, weight)
    sums = np.array([np.bincount(block, weight * one) for one in (time, *np.atleast_2d(values.T))])
    full = mass > 0.2 * np.median(mass)
    means = sums[:, full] / mass[full]
    return means[0], means[1:].T.reshape(-1, *values.shape[1:])


def _chance(observed: np.ndarray, foreseen: np.ndarray) -> float:
    """That luck alone would follow what was `foreseen` so closely."""
    count = len(observed)
    if count < _FEWEST_BLOCKS or not np.ptp(foreseen):
        return 1.0
    left = observed - np.polyval(np.polyfit(foreseen, observed, 1), foreseen)
    lasting = left[1:] @ left[:-1] / (left @ left + 1e-300)
    lasting = float(
        np.clip(lasting + (2 + 5 * max(0, lasting)) / count, 0, 1)
    )  # a short series understates it
    new, said, level = (one[1:] - lasting * one[:-1] for one in (observed, foreseen, np.ones(count)))
    if level.any():
        # The mean is that of all the blocks, where lasting luck leaves little to tell it by.
        new, said = (
            one - level * (level @ one + (1 - lasting**2) * first) / (level @ level + 1 - lasting**2)
            for one, first in ((new, observed[0]), (said, foreseen[0]))
        )
    slope = new @ said / (said @ said + 1e-300)
    error = np.sqrt(((new - slope * said) ** 2).sum() / (count - 3) / (said @ said + 1e-300))
    return float(stats.t.sf(slope / (error + 1e-300), count - 3))


def trend_holds(time: np.ndarray, means: np.ndarray, sign: float) -> bool:
    """The whole past must show it beyond luck, and the later blocks must have gone on from the older ones."""
    older = int(_OLDER * len(time))
    if len(time) < _FEWEST_BLOCKS:
        return False
    went_on = sign * (means[older:].mean() - means[older // 2 : older].mean()) > 0
    return bool(went_on and _chance(means, sign * time) < _CHANCE)


def level_lasts(means: np.ndarray) -> bool:
    """Whether blocks (block, series) clearly resemble the ones before them, over a good part of the past."""
    centred = means - means.mean(axis=0)
    pairs = [(centred[lag:] * centred[:-lag]).sum() / ((centred**2).sum() + 1e-300) for lag in (1, 2)]
    return bool(len(means) >= _FEWEST_BLOCKS and pairs[0] > 3.5 / np.sqrt(means.size) and pairs[1] > 0.4)


def jump_holds(time: np.ndarray, means: np.ndarray, when: float, size: float) -> bool:
    """It must dwarf the other steps between blocks, and have stayed."""
    at = int(np.searchsorted(time, when))
    if not 2 <= at <= len(time) - 2 or len(time) < _FEWEST_BLOCKS:
        return False
    steps = np.sign(size) * (means[2:] - means[:-2])
    own = abs(np.arange(1, len(time) - 1) - at + 0.5) < 2
    usual = (
        np.sqrt(np.mean(np.sort(steps[~own] ** 2)[: 1 + int(0.9 * (~own).sum())])) if (~own).any() else np.inf
    )
    stayed = np.sign(size) * (np.median(means[at:][:6]) - np.median(means[:at][-6:]))
    return bool(steps[own].max() > _JUMP * usual and 0.6 < stayed / abs(size) < 1.6)


def cycle_holds(clock: np.ndarray, values: np.ndarray, weight: np.ndarray, length: float) -> bool | None:
    """Whether the wave of the older rows foretold the later ones'. None if the past is too short to tell.

    `values` are (row, series).
    """
    time, means = block_means(clock, values, weight, length / _CELLS_A_TURN)
    older = time <= time[0] + max(_OLDER * np.ptp(time), length)
    if (~older).sum() < _FEWEST_BLOCKS or np.ptp(time[~older]) < 0.5 * length:
        return None
    angles = 2 * np.pi * np.outer(time / length, np.arange(1, _HARMONICS + 1))
    waves = np.hstack([np.cos(angles), np.sin(angles)])
    design = np.column_stack([waves, np.ones(len(time)), (time - time.mean()) / np.ptp(time)])
    penalty = np.diag([1.0] * waves.shape[1] + [1e-6] * 2)
    fitted = np.linalg.solve(design[older].T @ design[older] + penalty, design[older].T @ means[older])
    foreseen, trend = waves @ fitted[:-2], np.outer(design[:, -1], fitted[-1])
    strongest = np.argsort(-foreseen.var(axis=0) / (means.var(axis=0) + 1e-300))[:2]
    chances = [_chance((means - trend)[~older, at], foreseen[~older, at]) for at in strongest]
    return bool(min(chances) * len(chances) < 2 * _CHANCE)
