"""Which candidates `auto` tries for numbers, the most needed first."""

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.detrending import Detrend
from driftwise.drift.phases import CyclePhases, calendar_cycles
from driftwise.drift.pipeline import DriftSpec
from driftwise.features.transforms import TimeAsColumn, Transform
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.evolving.transport.method import Transport
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import Network
from driftwise.methods.tabular.trees import Trees
from driftwise.methods.tabular.word_model import WordModel

_LARGE_TABLE = 30_000
_NO_SLOPES = 1e6


def table_candidates(data: Domains, cycles: list[float], drift: DriftSpec, abrupt: bool) -> list[Pipeline]:
    span = float(np.ptp(data.period) + 1)
    phases = CyclePhases(tuple(sorted({*cycles, *calendar_cycles(data, 1.3)})))
    network = Network(members=2 if len(data) > _LARGE_TABLE else 4, ramps=True, half_life=span / 2)
    # Some drifts add and some multiply, and two forecasts of one drift err less together than alone.
    multiplied, added = (Detrend(link=link, additive=True) for link in ("log", "identity"))
    candidates = [
        Pipeline("level, additive and trees", _trees(), (multiplied,), prior=2.0),
        Pipeline("trees with time", _trees(column_share=0.8, l2=1.0), (phases, TimeAsColumn()), prior=1.8),
        Pipeline("level and network", network, (Detrend(),), prior=1.8),
        Pipeline("level and trees", _trees(half_life=span / 2), (Detrend(),), prior=1.4),
        Pipeline("level and additive", Linear(l2=_NO_SLOPES), (Detrend(additive=True),)),
        Pipeline("added level, additive and trees", _trees(), (added,), prior=1.2),
        Pipeline("network", Network(), (phases,), prior=0.6),
        Pipeline("trees", _trees(), (phases,), prior=0.5),
    ]
    if drift != DriftSpec():
        candidates.insert(1, Pipeline("transport", Transport(**vars(drift)), prior=2.0))
    return candidates


def text_candidates(data: Domains) -> list[Pipeline]:
    span = float(np.ptp(data.period) + 1)
    return [
        Pipeline("level and words", WordModel(), (Detrend(),), prior=2.0),
        Pipeline("level and recent words", WordModel(focus=0.6, half_life=span / 3), (Detrend(),), prior=2.0),
    ]


def around_a_stack(data: Domains) -> tuple[Transform, ...]:
    return (Detrend(),)


def image_candidates() -> list[Pipeline]:
    return [Pipeline("transport", Transport()), Pipeline("level and linear", Linear(l2=30.0), (Detrend(),))]


def untested_candidates(data: Domains) -> list[Pipeline]:
    """For a past too short to backtest on."""
    if data.images is not None:
        return [Pipeline("transport", Transport(family="none"))]
    return [
        Pipeline("level and trees", _trees(n_trees=50), (Detrend(),)),
        Pipeline("level and linear", Linear(l2=1.0), (Detrend(),)),
    ]


def _trees(**settings: float) -> Trees:
    return Trees(learning_rate=0.07, column_share=0.5, l2=5.0).set_params(**settings)
