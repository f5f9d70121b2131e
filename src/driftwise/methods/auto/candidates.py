"""Which candidates `auto` tries, the most needed first, so that a time budget cuts the least useful."""

from dataclasses import replace

from driftwise.data.domains import Domains
from driftwise.drift.maps.concept import shares_vary
from driftwise.drift.maps.pipeline import DriftSpec
from driftwise.drift.series.phases import CyclePhases
from driftwise.features.transforms import (
    Components,
    EvenClasses,
    LastFeatures,
    TimeAsColumn,
    Transform,
    WithoutHistories,
)
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.careful_trees import CarefulTrees
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.methods.tabular.word_model import WordModel
from driftwise.methods.transport import Screening, Transport

_SMALL_TABLE, _LARGE_TABLE = 5000, 40_000
_ROWS_TO_RECENTRE = 3000
_STEPS_FOR_MANY_CLASSES = 400

# Trees ignore a useless phase. Smooth models take a cycle that was seen once for a trend.
PHASES, _REPEATED = CyclePhases(turns=1.3), CyclePhases(turns=2.5)
CALENDAR = CyclePhases(turns=2.5, searching=False)
# Large batches let it fit fine detail, which the noise of small ones hides.
_LARGE_BATCH_NETWORK = TabM(members=2, batch=256, steps=600, lr=0.03, weight_decay=0.1)


def careful_baselines(prior: float = 1.0) -> list[Pipeline]:
    """With and without the time. The one without has the detail that rows which never drift can bear."""
    dated = CyclePhases(turns=1.0, searching=False), TimeAsColumn()
    fine = CarefulTrees(max_leaves=80, learning_rate=0.08, column_share=0.35)
    return [
        Pipeline("careful trees with time", CarefulTrees(), dated, prior=prior, baseline=True),
        Pipeline("careful trees", fine, (WithoutHistories(),), prior=prior, baseline=True),
    ]


def table_candidates(data: Domains, screening: Screening) -> list[Pipeline]:
    """`screening` is what `transport` made of the newest fold."""
    large = len(data) > _LARGE_TABLE
    dated = RandomTrees(cuts=2, column_share=0.6, learning_rate=0.13)
    # Its rounds are fixed, since stopping early on one odd time block can leave every other member too plain.
    recent = RandomTrees(n_trees=60, cuts=3, column_share=0.7, learning_rate=0.13, depth=6)
    augmented = TabM(ramps=False, jitter=0.5, weight_decay=0.1, batch=128, steps=300, lr=0.04)
    if large:
        recent = replace(
            recent, n_trees=120, cuts=2, column_share=0.35, learning_rate=0.11, l2=10.0, rows_by_root=70
        )
        augmented = replace(_LARGE_BATCH_NETWORK, ramps=False, jitter=0.25)
    candidates = [
        *careful_baselines(),
        Pipeline("noise-augmented network", augmented, (_REPEATED,), memory=1 / 2),
        Pipeline("recent trees", recent, (PHASES, TimeAsColumn()), memory=1 / 4 if large else 1 / 5),
    ]
    if large:
        candidates.append(Pipeline("large-batch network", _LARGE_BATCH_NETWORK, (_REPEATED,), memory=1 / 2))
    else:
        random = RandomTrees(learning_rate=0.15, depth=6)
        # More classes have more boundaries to learn, and a small table can afford a wider network.
        steps = _STEPS_FOR_MANY_CLASSES if data.n_classes > 2 else None
        network = TabM(steps=steps, width=96 if len(data) <= _SMALL_TABLE else 48)
        candidates += [
            Pipeline("linear", Linear(scaling="log", iterations=40), (CALENDAR,)),
            Pipeline("random trees with time", dated, (PHASES, TimeAsColumn())),
            Pipeline("random trees with components", random, (PHASES, Components()), memory=1 / 3),
            Pipeline("recent network", network, (_REPEATED,), memory=1 / 5),
        ]
    # On a large table the recent trees cover a mere window, unless it is clear; one learner then does.
    mere_window = large and screening.spec.family == "none"
    if screening.spec != DriftSpec() and (
        screening.clear or not mere_window or screening.spec.shares != "steady"
    ):
        settings = screening._replace(clear=screening.clear and not mere_window).settings
        candidates.insert(1, Pipeline("transport", Transport(**settings), (CALENDAR,)))
    elif len(data) <= _ROWS_TO_RECENTRE and len(data.periods) > 2:
        recentred = Transport(**vars(DriftSpec("wander")), classifier="trees")
        candidates.append(Pipeline("re-centred trees", recentred, (PHASES,)))
    return candidates


def text_candidates(data: Domains) -> list[Pipeline]:
    shifting = len(data.periods) > 2 and shares_vary(data)
    return [
        Pipeline("NB-weighted words", WordModel(focus=0.6, shifting=shifting), (CALENDAR,), memory=1 / 2),
        Pipeline("words", WordModel()),
        Pipeline("recent words", WordModel(focus=1.0), (CALENDAR,), memory=1 / 5),
    ]


def around_a_stack(data: Domains) -> tuple[Transform, ...]:
    return () if data.images is not None else (CALENDAR,)


def image_candidates() -> list[Pipeline]:
    return [Pipeline("transport", Transport()), Pipeline("linear", Linear(l2=30.0))]


def untested_candidates(data: Domains) -> list[Pipeline]:
    """For a past too short to backtest on."""
    if data.images is not None:
        return [Pipeline("transport", Transport(family="none"))]
    return [Pipeline("trees", RandomTrees(n_trees=50, cuts=2)), Pipeline("linear", Linear(l2=1.0))]


def monotone_candidates() -> list[Pipeline]:
    shallow = CarefulTrees(max_leaves=4, learning_rate=0.08, column_share=0.3)
    return [
        *careful_baselines(),
        Pipeline("linear", Linear(scaling="log"), (CALENDAR,)),
        Pipeline("recent linear", Linear(scaling="log"), (CALENDAR,), memory=1 / 4),
        Pipeline("recent shallow trees", shallow, (PHASES, TimeAsColumn()), memory=1 / 2),
    ]


def photo_candidates(data: Domains) -> list[Pipeline]:
    """For a pretrained encoder's features."""
    shifting = len(data.periods) > 2 and shares_vary(data)
    even, flat = ((EvenClasses(power),) * shifting for power in (0.5, 1.0))
    network = TabM(ramps=False, weight_decay=0.1, steps=300, width=96)
    return [
        Pipeline("linear", Linear(scaling="standard"), even, memory=1),
        Pipeline("linear on the last block", Linear(scaling="standard"), (LastFeatures(), *even)),
        Pipeline("recent linear", Linear(scaling="standard", l2=50.0), flat, memory=1 / 3),
        Pipeline("network", network, even, memory=1),
    ]
