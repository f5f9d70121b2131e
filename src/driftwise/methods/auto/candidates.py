"""Which candidates `auto` tries, the most needed first, so that a time budget cuts the least useful."""

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.phases import CyclePhases, calendar_cycles
from driftwise.drift.pipeline import DriftSpec
from driftwise.drift.rules import shares_vary
from driftwise.features.kernel import KernelFeatures
from driftwise.features.transforms import Components, TimeAsColumn, Transform
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.evolving.transport.method import Transport
from driftwise.methods.registry import make_method
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.network import Network
from driftwise.methods.tabular.trees import Trees
from driftwise.methods.tabular.word_model import WordModel
from driftwise.tasks import task_of

_LARGE_TABLE = 30_000
_CELLS_FOR_MORE_TREES = 250_000
_SECONDS_FOR_PAPER_METHODS = 60.0


def table_candidates(data: Domains, cycles: list[float], drift: DriftSpec, abrupt: bool) -> list[Pipeline]:
    """`drift` is what `transport` made of the newest fold; `abrupt` says that the rule once jumped."""
    span = float(np.ptp(data.period) + 1)
    # Trees ignore a useless phase. Smooth models take a cycle that was seen once for a trend.
    calendar, repeated = (_phases(sorted({*cycles, *calendar_cycles(data, turns)})) for turns in (1.3, 2.5))
    large = len(data) > _LARGE_TABLE
    recent_network = Network(members=2 if large else 4, ramps=True, half_life=span / 3)
    candidates = [
        Pipeline("trees with time", _trees(), (*calendar, TimeAsColumn())),
        Pipeline("recent network", recent_network, repeated),
        Pipeline("trees with components", _trees(), (Components(), *calendar)),
        Pipeline("recent linear", Linear(half_life=max(span / 8, 1.0)), repeated),
        Pipeline("linear with time", Linear(half_life=max(span / 4, 1.0)), (*repeated, TimeAsColumn())),
        Pipeline("recent trees", _trees(half_life=span / 8), calendar),
    ]
    if not large:
        candidates += [
            Pipeline(
                "shaken network",
                Network(members=2, width=128, weight_decay=0.2, jitter=0.5, half_life=span / 2),
                repeated,
            ),
            Pipeline("kernel", Linear(scaling="none"), (*repeated, KernelFeatures())),
            Pipeline("shaken linear", Linear(scaling="log", l2=1.0, jitter=0.5), repeated),
        ]
    if data.x.size * task_of(data).n_outputs <= _CELLS_FOR_MORE_TREES:
        trees = _trees(column_share=0.8, l2=1.0, half_life=span / 3)
        candidates.append(Pipeline("trees", trees, calendar))
        small = _trees(max_leaves=8, l2=20.0)
        candidates.append(Pipeline("small trees with time", small, (*calendar, TimeAsColumn())))
        if drift == DriftSpec() and len(data.periods) > 2:
            recentred = Transport(**vars(DriftSpec("wander")), classifier="trees")
            candidates.append(Pipeline("re-centred trees", recentred, calendar))
    # On a large table a mere window of recent rows is not worth a fit beside the recency weights.
    if drift != DriftSpec() and not (large and drift.family == "none" and not abrupt):
        classifier = "network" if large and drift.family != "classes" else None
        transport = Transport(**vars(drift), classifier=classifier)
        candidates.insert(1, Pipeline("transport", transport, _phases(calendar_cycles(data, 2.5))))
    return candidates


def text_candidates(data: Domains) -> list[Pipeline]:
    span = float(np.ptp(data.period) + 1)
    repeated = _phases(calendar_cycles(data, 2.5))
    shifting = len(data.periods) > 2 and shares_vary(data)
    return [
        Pipeline("telling words", WordModel(focus=0.6, half_life=span / 2, shifting=shifting), repeated),
        Pipeline("words", WordModel()),
        Pipeline("recent words", WordModel(focus=1.0, half_life=span / 5), repeated),
    ]


def around_a_stack(data: Domains) -> tuple[Transform, ...]:
    return () if data.images is not None else _phases(calendar_cycles(data, 2.5))


def image_candidates() -> list[Pipeline]:
    return [Pipeline("transport", Transport()), Pipeline("linear", Linear(l2=30.0))]


def untested_candidates(data: Domains) -> list[Pipeline]:
    """For a past too short to backtest on."""
    if data.images is not None:
        return [Pipeline("transport", Transport(family="none"))]
    return [Pipeline("trees", _trees(n_trees=50)), Pipeline("linear", Linear(l2=1.0))]


def paper_candidates(data: Domains, context: Context) -> list[Pipeline]:
    """They cost several times what the others do and seldom gain weight, so they need a budget to spare."""
    if not _SECONDS_FOR_PAPER_METHODS <= context.seconds_left < np.inf or len(data.periods) < 4:
        return []
    return [Pipeline(name, make_method(name)) for name in ("dpnets", "lssae")]


def _phases(lengths: list[float]) -> tuple[CyclePhases, ...]:
    return (CyclePhases(tuple(lengths)),) if lengths else ()


def _trees(**settings: float) -> Trees:
    return Trees(learning_rate=0.1, column_share=0.35, l2=5.0).set_params(**settings)
