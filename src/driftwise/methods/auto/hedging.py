"""Limits the weight of a forecast drift, whose account was chosen on the very fold that then judges it."""

import numpy as np

from driftwise.methods.auto.by_group import ByGroup
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.evolving.transport.method import Transport
from driftwise.model_selection.out_of_time import OutOfTime

_CLEAR_LEAD, _MOST_WITHOUT_A_LEAD = 0.9, 0.3
_PERIODS_FOR_TRUST, _MOST_ON_A_SHORT_PAST = 8, 0.7


def hedged(weights: np.ndarray, members: list[Pipeline], tested: OutOfTime, n_periods: int) -> np.ndarray:
    """A narrow lead may be the luck of that choice, and a few periods can look like a trend by chance."""
    forecasting = np.array([isinstance(member.learner, Transport | ByGroup) for member in members])
    if forecasting.all() or not forecasting.any():
        return weights
    losses, held = tested.losses(), weights[forecasting].sum()
    most = _MOST_ON_A_SHORT_PAST if n_periods < _PERIODS_FOR_TRUST else 1.0
    if losses[forecasting].min() > _CLEAR_LEAD * losses[~forecasting].min():
        most = _MOST_WITHOUT_A_LEAD
    if held <= most + 1e-9:
        return weights
    limited, others = weights * most / held, np.flatnonzero(~forecasting)
    priors = np.array([members[at].prior for at in others])
    limited[others] = (1 - most) * tested.of_candidates(others).weights(priors)
    return limited
