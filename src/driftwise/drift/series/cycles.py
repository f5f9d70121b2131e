"""The search for cycles: in the link between a table's inputs and its target."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import find_peaks
from scipy.stats import f, gamma

from driftwise.data.domains import Domains, Rows
from driftwise.drift.moments import narrow_inputs, narrow_responses
from driftwise.drift.series import spectrum
from driftwise.drift.series.evidence import cycle_holds

CALENDAR = {"day": 1.0, "week": 7.0, "month": 365.2425 / 12, "year": 365.2425}

_MOST_ROWS = 60_000
_MOST_SIGNALS = 12
_MOST_RESPONSES = 3
_OVERSAMPLING = 8
_FEWEST_REPEATS = 1.8
_MOST_CYCLES = 3
_FALSE_ALARMS = 0.02
_NEIGHBOURS = 41
_MOST_SHAPE = 2.5
_SHORT_SERIES = 60
_PURE_TONE = 0.9
_OLDER, _TURNS_TO_FIND, _TURNS_BESIDE_THE_CALENDAR = 0.7, 6, 3


def clock_of(rows: Rows) -> np.ndarray:
    return rows.time if rows.days is None else rows.days


def phases(rows: Rows, lengths: list[float]) -> np.ndarray:
    """A cosine and a sine for each length, rounded so that equal phases give equal values."""
    angles = 2 * np.pi * clock_of(rows)[:, None] / np.array(lengths, np.float64) + 0.1
    return np.hstack([np.cos(angles), np.sin(angles)]).round(4)


def find_cycles(data: Domains) -> list[float]:
    """Cycle lengths, in days for dates and otherwise in periods, the clearest first.

    They are the peaks in the spectrum of what a timeless linear model gets wrong. A calendar length needs
    less evidence than one that is searched for, and one repeat is enough.
    """
    data = data.sample(_MOST_ROWS)
    clock = clock_of(data) - clock_of(data).min()
    gaps = np.diff(np.unique(clock))
    if len(gaps) < 7:
        return []
    span, spacing = clock.max() + np.median(gaps), float(np.median(gaps))
    signals = _without_trend(_surprises(data), clock)
    frequency, power = spectrum(clock, signals, _OVERSAMPLING)

    # Slow changes fill the low frequencies, so a peak is measured against its neighbours.
    coarse = slice(_OVERSAMPLING, None, _OVERSAMPLING // 2)
    background = median_filter(power[coarse], min(_NEIGHBOURS, len(power[coarse])), mode="mirror")
    height = power / np.interp(frequency, frequency[coarse], background)
    spread = 1.4826 * np.median(np.abs(np.log(height[coarse])))
    shape = float(np.clip(1 / max(spread, 0.05) ** 2, 1, _MOST_SHAPE))

    def threshold(tries: float) -> float:
        return gamma.isf(_FALSE_ALARMS / tries, shape) / gamma.median(shape)

    found: list[float] = []
    for length in CALENDAR.values() if data.days is not None else ():
        clearest = np.interp(np.array([1, 2]) / length, frequency, height, right=0).max()
        if 2 * spacing < length <= span and clearest > threshold(8):
            found.append(length)
    if (
        not found
        and span / spacing <= _SHORT_SERIES
        and (steps := _repeating_steps(signals, clock / spacing))
    ):
        # If one overtone is all there is to it, the cycle is that overtone, which need not fill whole steps.
        tones = np.interp(np.arange(1, steps // 2 + 1) / (steps * spacing), frequency, power)
        if tones[1:].max(initial=0) < _PURE_TONE * tones.sum():
            found.append(_snapped(steps * spacing, span, spacing, dated=data.days is not None))
    peaks = find_peaks(np.append(height, 0), height=threshold(len(height) / 2))[0]
    peaks = peaks[frequency[peaks] * span >= _FEWEST_REPEATS]
    for at in peaks[np.argsort(-power[peaks])][:12]:
        # Phases of a cycle already express its overtones, and a strong peak has weak skirts.
        overtones = [np.arange(1, 8) / length for length in found]
        if (
            len(found) < _MOST_CYCLES
            and power[at] > 0.1 * power[peaks].max()
            and all(abs(near - frequency[at]).min() * span > 1.6 for near in overtones)
        ):
            found.append(_snapped(1 / frequency[at], span, spacing, dated=data.days is not None))
    return found


def judged_cycles(data: Domains) -> dict[float, bool | None]:
    """Each of `find_cycles`, and whether later rows bore it out; None where the past is too short to tell."""
    data = data.sample(_MOST_ROWS)
    if not (found := find_cycles(data)):
        return {}
    clock, signals = clock_of(data), _surprises(data)
    judged = {length: cycle_holds(clock, signals, np.ones(len(data)), length) for length in found}
    # A length that was searched for in all the rows must be there to be found in the older ones alone.
    searched = [one for one in found if judged[one] and (data.days is None or one not in CALENDAR.values())]
    if data.days is not None:  # two holidays, some way apart, look like a cycle of their own
        judged |= {one: None for one in searched if np.ptp(clock) < _TURNS_BESIDE_THE_CALENDAR * one}
    older = clock <= clock.min() + _OLDER * np.ptp(clock)
    if searched := [one for one in searched if np.ptp(clock[older]) > _TURNS_TO_FIND * one]:
        early = np.array(find_cycles(data.take(older)))
        judged |= {one: bool((abs(1 / early - 1 / one) * np.ptp(clock) < 1.5).any()) for one in searched}
    return judged


def _surprises(data: Domains) -> np.ndarray:
    """(row, signal): a linear model's errors, alone and times the main directions of the inputs."""
    x, responses = narrow_inputs(data), narrow_responses(data)
    responses = responses[:, : np.clip(responses.shape[1] - 1, 1, _MOST_RESPONSES)]  # the rest imply the last
    gram = (x.T @ x).astype(np.float64) / len(x)
    slopes = np.linalg.solve(gram + 0.01 * np.eye(len(gram)), x.T @ responses / len(x)).astype(np.float32)
    errors = responses - x @ slopes
    axes = np.linalg.eigh(gram)[1][:, ::-1][:, : _MOST_SIGNALS // errors.shape[1]].astype(np.float32)
    factors = x @ np.hstack([slopes, axes])
    products = (errors[:, :, None] * (factors / (factors.std(axis=0) + 1e-9))[:, None]).reshape(len(x), -1)
    return np.hstack([2 * errors, products])


def _without_trend(signals: np.ndarray, clock: np.ndarray) -> np.ndarray:
    line = np.column_stack([np.ones(len(clock)), clock / clock.max()])
    return signals - line @ np.linalg.solve(line.T @ line, line.T @ signals)


def _repeating_steps(signals: np.ndarray, step: np.ndarray) -> int | None:
    """The whole number of steps after which a short series repeats almost exactly, whatever its shape.

    A jagged cycle's overtones fill so short a spectrum, and leave no background to stand out from.
    """
    step = np.round(step).astype(np.int64)

    def explained(group: np.ndarray) -> tuple[float, int]:
        sizes = np.bincount(group)
        sums = np.array([np.bincount(group, signal) for signal in signals.T])
        return (sums**2 / np.maximum(sizes, 1)).sum(), int(np.count_nonzero(sizes))

    total, n_steps = explained(step)
    chances = {}
    for length in range(2, n_steps // 2 + 1):
        part, n_phases = explained(step % length)
        if n_phases > 1 and part > 0.9 * total:
            ratio = part / (n_phases - 1) / (max(total - part, 1e-12) / (n_steps - n_phases))
            chances[length] = f.sf(ratio, 2 * (n_phases - 1), 2 * (n_steps - n_phases))
    best = min(chances, key=chances.__getitem__, default=None)
    return best if best and chances[best] < _FALSE_ALARMS / n_steps else None


def _snapped(length: float, span: float, spacing: float, dated: bool) -> float:
    """A calendar length or a whole number of time steps, if the data cannot tell it from `length`."""
    months = CALENDAR["month"] * np.array([1, 2, 3, 4, 6, 12])
    for candidate in [*(months if dated else ()), max(1, round(length / spacing)) * spacing]:
        if abs(1 / candidate - 1 / length) * span < 0.15:
            return float(candidate)
    return float(length)


def echoes_the_week(length: float, dated: bool) -> bool:
    """Whether a short cycle may be no more than the way in which the days of the week differ."""
    turns = CALENDAR["week"] / length
    return dated and length != CALENDAR["day"] and turns > 1.5 and abs(turns - round(turns)) < 0.02
