"""Sums of forecasts, whose errors go together as the series' errors did from past origins."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from driftwise.data.domains import Rows

if TYPE_CHECKING:
    from driftwise.model import Model

_ENDS = np.array([0.0005, 0.9995])


def totals(
    model: "Model", rows: Rows, predictions: np.ndarray, cell: np.ndarray, run: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each sum, and its quantiles (sum, level).

    Args:
        cell: for each row, the number of its sum.
        run: for each sum, a number. It also takes in all the earlier sums that have that number.
    """
    assert model.series is not None

    def summed(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(cell).sum().groupby(run).cumsum().to_numpy()

    sizes, mean = model.error_sizes(rows, predictions)[:, None], summed(predictions)
    together = summed(model.quantiles(rows, predictions, np.append(levels, _ENDS)))
    widest, apart = summed(sizes) + 1e-300, np.sqrt(summed(sizes**2))
    seen = np.sqrt(np.mean(summed(sizes * model.series.past_errors(rows)) ** 2, axis=1, keepdims=True))
    size = np.maximum(seen, apart)
    # Errors that cancel lose their skew as fast as their size.
    kept = (size / widest).clip(max=1)
    found = mean + kept**2 * (together[:, :-2] - mean) + (1 - kept) * size * ndtri(levels)
    ends = np.minimum(together[:, -2:-1], together[:, :-2]), np.maximum(together[:, -1:], together[:, :-2])
    return mean[:, 0], found.clip(*ends)
