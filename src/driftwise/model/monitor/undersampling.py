"""Weights that make up for rows left out, as when a lender keeps one good loan in ten."""

import numpy as np
import pandas as pd
from scipy.stats import entropy

from driftwise.data.domains import Domains

_EXPLAINED_BY_THE_CLASS = 0.5  # of the variance of the weights' logarithms


def is_undersampled(data: Domains) -> bool:
    """Whether the weights go by class and make the classes less even. Others say nothing of who comes."""
    if not data.n_classes or not np.ptp(data.weight):
        return False
    logs = pd.Series(np.log(data.weight))
    by_class = logs.groupby(data.y).transform("mean").var() > _EXPLAINED_BY_THE_CLASS * logs.var()
    return bool(by_class and entropy(np.bincount(data.y, data.weight)) < entropy(np.bincount(data.y)))


def like_the_population(weight: np.ndarray) -> np.ndarray:
    """The places of a random part of the rows, in which each kind is as common as its weight says."""
    return np.flatnonzero(np.random.default_rng(0).random(len(weight)) * weight.max(initial=0) <= weight)
