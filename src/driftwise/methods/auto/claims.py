"""Which drift models the folds bore out, so that `auto` may state what they found."""

import numpy as np

from driftwise.methods.auto.stack import Stack
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.transport.particles import Particles
from driftwise.validation.out_of_time import OutOfTime

_KEEPING_UP = 1.4
_LEAST_LEAD, _SURE, _LEVEL_WITH = 0.03, 2.5, 1.05


def borne_out(members: list[Pipeline], tested: OutOfTime) -> dict[str, bool]:
    """Whether each drift model surely beat all that have none; or, if it has a clear map, kept up."""
    forecasting = np.array(
        [one.learner.tells_of_drift and not isinstance(one.learner, Stack) for one in members]
    )
    if forecasting.all():
        return {}
    losses = tested.losses() + tested.task.negligible_loss
    rival = int(np.where(forecasting, np.inf, losses).argmin())
    found = {}
    for at in np.flatnonzero(forecasting):
        learner = members[at].learner
        mapped = isinstance(learner, Particles) or getattr(learner, "family", None) not in (
            None,
            "none",
            "wander",
        )
        lead, error = (each[rival] for each in tested.behind(int(at)))
        held = lead > max(_LEAST_LEAD, _SURE * error) or (mapped and -lead < np.log(_LEVEL_WITH))
        # Far behind another drift model, it has told only a part of the story, or a wrong one.
        found[members[at].label] = bool(held and losses[at] < _KEEPING_UP * losses.min())
    return found
