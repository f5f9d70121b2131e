"""A pretrained forecaster as a member of the blend. A model keeps its forecasts, not its weights."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.errors import require
from driftwise.features.past.lags import Requests
from driftwise.features.past.panel import Panel


@dataclass(frozen=True, eq=False)
class PretrainedForecasts:
    """`values` are (series, step ahead) from the panel's origin, and NaN for a series with no past."""

    revision: str
    sha256: str
    values: np.ndarray

    @classmethod
    def of(cls, panel: Panel, device: str) -> Self:
        from driftwise.nn.chronos import HASHES, REVISION  # predicting needs no torch

        every = np.arange(len(panel.keys))
        return cls(
            REVISION, HASHES["model.safetensors"], _from(panel, every, panel.length - 1, panel.reach, device)
        )

    def moved_to(self, panel: Panel) -> Self:
        from driftwise.nn.chronos import HASHES, REVISION

        require(
            (self.revision, self.sha256) == (REVISION, HASHES["model.safetensors"]),
            "its pretrained forecaster",
        )
        return self.of(panel, "auto")


def past_forecasts(panel: Panel, asked: Requests, device: str) -> np.ndarray:
    """Each origin takes a run of the network, so they should be few."""
    found = np.empty(len(asked.series))
    for origin in np.unique(asked.origin).tolist():
        series, place = np.unique(asked.series[own := asked.origin == origin], return_inverse=True)
        found[own] = _from(panel, series, origin, panel.horizon, device)[place, asked.ahead[own] - 1]
    return found


def _from(panel: Panel, series: np.ndarray, origin: int, n_steps: int, device: str) -> np.ndarray:
    from driftwise.nn.chronos import chronos_forecasts

    found, started = np.full((len(series), n_steps), np.nan), panel.last_seen[series, origin] >= 0
    with warnings.catch_warnings(action="ignore"):  # of a long horizon, which the weights judge
        found[started] = chronos_forecasts(panel.values[series[started], : origin + 1], n_steps, device)
    return found
