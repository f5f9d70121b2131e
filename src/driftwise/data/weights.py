"""What weighted rows count for."""

import numpy as np


def effective_count(weight: np.ndarray) -> float:
    """How many rows of equal weight would give a mean as sure as these do (Kish)."""
    return float(weight.sum() ** 2 / (weight**2).sum())
