"""Which candidates `auto` tries, the most needed first, so that a time budget cuts the least useful."""

from driftwise.data.domains import Domains
from driftwise.drift.maps.concept import shares_vary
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
from driftwise.methods.tabular.linear_score import LinearScore
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.methods.tabular.word_model import WordModel
from driftwise.methods.transport import Transport

# Trees ignore a useless phase. Smooth models take a cycle that was seen once for a trend.
PHASES, REPEATED = CyclePhases(turns=1.3), CyclePhases(turns=2.5)
CALENDAR, TIME = CyclePhases(turns=2.5, searching=False), TimeAsColumn()

CAREFUL = Pipeline("careful trees with time", CarefulTrees(), (CyclePhases(turns=1.0, searching=False), TIME))
# It has the detail that rows which never drift can bear.
FINE = Pipeline(
    "careful trees", CarefulTrees(max_leaves=80, learning_rate=0.08, column_share=0.35), (WithoutHistories(),)
)
USUAL_TREES = RandomTrees(cuts=2, column_share=0.6, learning_rate=0.13)
# Their rounds are fixed, since stopping early on one odd time block can leave every other member too plain.
RECENT_TREES = Pipeline(
    "recent trees",
    RandomTrees(n_trees=60, cuts=3, column_share=0.7, learning_rate=0.13, depth=6),
    (PHASES, TIME),
    memory=1 / 5,
)
SLOW_TREES = RandomTrees(cuts=3, depth=7, learning_rate=0.05, column_share=0.4, l2=10.0, rows_by_root=70)

# `benchmarks/portfolio.py` chooses these. The first list is the usual one; a time budget buys the next.
FOR_TABLES = (
    [
        CAREFUL,
        Pipeline(
            "noise-augmented network",
            TabM(ramps=False, jitter=0.5, weight_decay=0.1, batch=128, fewest_steps=300, lr=0.04),
            (REPEATED,),
            memory=1 / 2,
        ),
        Pipeline(
            "shallow trees",
            RandomTrees(cuts=3, depth=3, learning_rate=0.2, column_share=0.7),
            (PHASES, TIME),
            memory=1 / 2,
        ),
        Pipeline("trees on a linear score", USUAL_TREES, (PHASES, LinearScore(), TIME)),
        FINE,
        Pipeline("linear", Linear(scaling="log", iterations=40), (CALENDAR,)),
        Pipeline(
            "trees with components",
            RandomTrees(learning_rate=0.15, depth=6),
            (PHASES, Components()),
            memory=1 / 3,
        ),
    ],
    [
        Pipeline(
            "recent trees on scores",
            RandomTrees(cuts=2, learning_rate=0.11, column_share=0.4, l2=10.0),
            (PHASES, LinearScore(), Components(), TIME),
            memory=1 / 4,
        ),
        RECENT_TREES,
    ],
    [
        Pipeline("slow trees", SLOW_TREES, (PHASES, LinearScore(), TIME), memory=1 / 2),
        Pipeline(
            "large network",
            TabM(ramps=False, jitter=0.25, width=96, batch=192, steps=900, lr=0.025, weight_decay=0.15),
            (REPEATED,),
            memory=1 / 2,
        ),
    ],
)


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
        CAREFUL,
        FINE,
        Pipeline("linear", Linear(scaling="log"), (CALENDAR,)),
        Pipeline("recent linear", Linear(scaling="log"), (CALENDAR,), memory=1 / 4),
        Pipeline("recent shallow trees", shallow, (PHASES, TIME), memory=1 / 2),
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
