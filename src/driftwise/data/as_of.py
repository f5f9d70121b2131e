"""What was known when. Folds, entity histories, `update` and the backtest all ask here."""

import numpy as np

_ROUNDING = 1e-9


def as_of(now: float, time: np.ndarray, delay: np.ndarray | None = None) -> np.ndarray:
    """Which rows had come, and had their final labels, at the time `now`. All three are in periods."""
    return (time if delay is None else time + delay) <= now + _ROUNDING


def end_of(period: int) -> float:
    """The last moment of a period."""
    return period + 1 - 2 * _ROUNDING
