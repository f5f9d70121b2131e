"""What overrules the weights that the folds call for, and which drift models those bore out."""

import numpy as np

from driftwise.methods.auto.by_group import ByGroup
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.transport import Transport
from driftwise.methods.transport.particles import Particles
from driftwise.validation.out_of_time import OutOfTime

_CLEAR_LEAD, _MOST_WITHOUT_A_LEAD = 0.9, 0.3
_PERIODS_FOR_TRUST, _MOST_ON_A_SHORT_PAST = 8, 0.7
_LEAST_OF_A_BASELINE, _LEAST_OF_A_FIELD = 0.04, 0.6
_KEEPING_UP = 1.4
_LEAST_LEAD, _SURE, _LEVEL_WITH = 0.03, 2.5, 1.05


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


def toward_equal(weights: np.ndarray, tested: OutOfTime) -> np.ndarray:
    """Later photographs are often unlike any that were tested on, so all candidates that kept up count."""
    near = tested.losses() <= _KEEPING_UP * tested.losses().min() + tested.task.negligible_loss
    return (weights + 2 * near / near.sum()) / 3


def with_floors(weights: np.ndarray, members: list[Pipeline], tested: OutOfTime) -> np.ndarray:
    """The careful baselines always keep a part, which is less the further behind they are.

    A velocity field has been borne out by every period, where a short past's folds cannot tell it from none.
    """
    losses, floors = tested.losses() + tested.task.negligible_loss, np.zeros(len(members))
    for at, member in enumerate(members):
        if member.baseline:
            floors[at] = _LEAST_OF_A_BASELINE * (losses.min() / losses[at]) ** 4
        elif isinstance(member.learner, Particles) and losses[at] < _LEVEL_WITH * losses.min() + 0.02:
            floors[at] = _LEAST_OF_A_FIELD
    raised = floors > weights
    return np.where(raised, floors, weights * (1 - floors[raised].sum()) / weights[~raised].sum())


def borne_out(members: list[Pipeline], tested: OutOfTime, clear: bool) -> dict[str, bool]:
    """Whether each drift model surely beat all that have none; or, if its own map was `clear`, kept up."""
    forecasting = np.array([isinstance(one.learner, Transport | ByGroup | Particles) for one in members])
    if forecasting.all():
        return {}
    losses = tested.losses() + tested.task.negligible_loss
    rival = int(np.where(forecasting, np.inf, losses).argmin())
    found = {}
    for at in np.flatnonzero(forecasting):
        learner = members[at].learner
        mapped = isinstance(learner, Particles) or (
            clear and getattr(learner, "family", "none") not in ("none", "wander")
        )
        lead, error, _ = (each[rival] for each in tested.behind(int(at)))
        held = lead > max(_LEAST_LEAD, _SURE * error) or (mapped and -lead < np.log(_LEVEL_WITH))
        # Far behind another drift model, it has told only a part of the story, or a wrong one.
        found[members[at].label] = bool(held and losses[at] < _KEEPING_UP * losses.min())
    return found
