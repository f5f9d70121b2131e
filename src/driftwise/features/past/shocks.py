"""Finds what came once to a series and has gone, such as a lockdown, so that no season brings it back."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage

from driftwise.features.past.panel import Panel

# In median changes over a season: a shock reaches the first, and lasts while it is above the second.
_SHOCK, _CALM = 10.0, 4.0
# A change that lasts a whole season is a new level, and a series with more shocks is merely wild.
_LONGEST, _MOST_SHOCKS = 0.8, 2
_ALONG_THE_STEPS = [[0, 0, 0], [1, 1, 1], [0, 0, 0]]


def without_shocks(panel: Panel) -> Panel:
    values = panel.values
    for length in panel.seasons[::-1]:
        values = np.where(_shocks(values, length), np.nan, values)
    return replace(panel, values=values)


def _shocks(values: np.ndarray, length: int) -> np.ndarray:
    changes = pd.DataFrame(values.T).diff(length).abs()
    surprise = changes / changes.median().where(lambda usual: usual > 0)
    # The season before was ordinary there, and the one after does not repeat it.
    once = (
        ((surprise > _CALM) & (surprise.shift(length) < _CALM) & ~(surprise.shift(-length) < _CALM))
        .to_numpy()
        .T
    )
    run, count = ndimage.label(once, _ALONG_THE_STEPS)
    (series, step), surprise = np.nonzero(once), surprise.to_numpy().T
    runs = pd.DataFrame({"series": series, "step": step, "peak": surprise[once]}).groupby(run[once])
    runs = runs.agg(
        series=("series", "first"), first=("step", "min"), last=("step", "max"), peak=("peak", "max")
    )
    runs = runs[runs["peak"] > _SHOCK]
    after = np.column_stack([surprise, np.full(len(values), np.nan)])[runs["series"], runs["last"] + 1]
    gone = (after < _CALM) & (runs["last"] - runs["first"] + 1 < _LONGEST * length)
    rare = runs.groupby("series")["peak"].transform("size") <= _MOST_SHOCKS
    found = np.isin(np.arange(count + 1), runs.index[gone & rare])[run]
    echoes = np.pad(found, ((0, 0), (length, 0)))[:, : found.shape[1]]
    others = ((surprise > _SHOCK) & ~found & ~echoes).sum(axis=1)
    return found & (others <= _MOST_SHOCKS)[:, None]
