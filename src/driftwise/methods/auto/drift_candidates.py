"""Looks for drift. A drift model becomes a candidate only where a test of its own calls for it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import MEASURED, Domains
from driftwise.drift.maps.groups import find_groups
from driftwise.drift.maps.pipeline import DriftSpec
from driftwise.drift.series.phases import found_cycles
from driftwise.methods.auto.by_group import ByGroup
from driftwise.methods.auto.candidates import CALENDAR, PHASES
from driftwise.methods.auto.threads import Runner, in_turn
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.transport import Screening, Transport
from driftwise.methods.transport.particles import Particles, carried_by_a_field
from driftwise.tasks import task_of

# That test is evidence beside the fold's.
_PRIOR = 3.0
# A map that was clear on so long a past is a surer guide than a field, and says what the drift is.
_PERIODS_FOR_A_MAP = 8


def drift_candidates(
    data: Domains, past: Domains, newest: Domains, context: Context, run: Runner = in_turn
) -> list[Pipeline]:
    """`past` and `newest` are the newest fold of `data`."""
    jobs: list[Callable[[], Any]] = [
        partial(_screened, past.only(*MEASURED), newest.only(*MEASURED), context),
        partial(_by_group, data, past, newest, context),
        partial(carried_by_a_field, data, context),
        partial(found_cycles, data, context),  # every candidate asks for them
    ]
    screening, by_group, carried, _ = run(jobs, "Looking for drift")
    found = []
    if screening.clear:
        before = (CALENDAR,) if data.classes else ()
        found.append(Pipeline("transport", Transport(**screening.settings), before, prior=_PRIOR))
        carried &= screening.spec.family == "none" or len(data.periods) < _PERIODS_FOR_A_MAP
    elif screening.spec.family == "wander":
        found.append(
            Pipeline("re-centred trees", Transport(**vars(screening.spec), classifier="trees"), (PHASES,))
        )
    if by_group is not None:
        found.append(Pipeline("transport by group", by_group, prior=_PRIOR))
    return found + [Pipeline("velocity field", Particles(), prior=_PRIOR)] * carried


def _screened(past: Domains, newest: Domains, context: Context) -> Screening:
    if past.columns and np.ptp(newest.y):  # on one class alone, any map that favours it would win
        return Transport().screen(past, newest, context)
    return Screening(DriftSpec(), False)


def _by_group(data: Domains, past: Domains, newest: Domains, context: Context) -> ByGroup | None:
    groups = find_groups(task_of(data).as_classes(data)) if context.seconds_left > 0 else None
    return None if groups is None else ByGroup.of(groups, past, newest, context)
