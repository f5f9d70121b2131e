"""Which candidates `auto` tries for numbers, the most needed first."""

from dataclasses import replace

from driftwise.data.domains import Domains
from driftwise.drift.target.detrending import Detrend
from driftwise.features.transforms import HeldIn, LastFeatures, Transform
from driftwise.methods.auto.candidates import (
    CALENDAR,
    CAREFUL,
    FINE,
    PHASES,
    RECENT_TREES,
    REPEATED,
    SLOW_TREES,
    TIME,
    USUAL_TREES,
)
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.careful_trees import CarefulTrees
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.linear_score import LinearScore
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.methods.tabular.word_model import WordModel
from driftwise.methods.transport import Transport

LEVEL, ADDITIVE = Detrend(), Detrend(additive=True)
# Beside series it is the only one, since their own pasts do most of the work.
ON_RESIDUALS = Pipeline(
    "level, additive and random trees", RandomTrees(cuts=2, learning_rate=0.15), (ADDITIVE,)
)
_DEEPER_TREES, _PLAIN_NETWORK = replace(USUAL_TREES, depth=6), TabM(ramps=False, weight_decay=0.1)

# As for classes.
FOR_TABLES = (
    [
        Pipeline("level, additive and trees", CarefulTrees(), (ADDITIVE,)),
        Pipeline(
            "recent trees on a linear score", _DEEPER_TREES, (PHASES, LinearScore(), TIME), memory=1 / 5
        ),
        Pipeline("level and linear", Linear(scaling="standard"), (HeldIn(), LEVEL)),
        Pipeline("level, additive and network", _PLAIN_NETWORK, (ADDITIVE,), memory=1 / 2),
        Pipeline("linear with time", Linear(scaling="standard"), (HeldIn(), CALENDAR, TIME), memory=1 / 3),
        Pipeline("recent network with time", TabM(weight_decay=0.1), (REPEATED, TIME), memory=1 / 5),
        CAREFUL,
        Pipeline("level and random trees", _DEEPER_TREES, (LEVEL,)),
    ],
    [
        Pipeline("level and trees", CarefulTrees(), (LEVEL,)),
        ON_RESIDUALS,
        RECENT_TREES,
    ],
    [
        Pipeline("level and slow trees", SLOW_TREES, (LEVEL,), memory=1 / 2),
        Pipeline(
            "level and large network",
            TabM(width=96, batch=192, steps=900, lr=0.025, weight_decay=0.15),
            (LEVEL,),
            memory=1 / 2,
        ),
    ],
)


def text_candidates(data: Domains) -> list[Pipeline]:
    return [
        Pipeline("level and words", WordModel(), (LEVEL,)),
        Pipeline("level and recent words", WordModel(focus=0.6), (LEVEL,), memory=1 / 3),
    ]


def around_a_stack(data: Domains) -> tuple[Transform, ...]:
    return (LEVEL,)


def image_candidates() -> list[Pipeline]:
    return [Pipeline("transport", Transport()), Pipeline("level and linear", Linear(l2=30.0), (LEVEL,))]


def untested_candidates(data: Domains) -> list[Pipeline]:
    """For a past too short to backtest on."""
    if data.images is not None:
        return [Pipeline("transport", Transport(family="none"))]
    return [
        Pipeline("level and trees", RandomTrees(n_trees=50, cuts=2), (LEVEL,)),
        Pipeline("level and linear", Linear(l2=1.0), (LEVEL,)),
    ]


def monotone_candidates() -> list[Pipeline]:
    shallow = CarefulTrees(max_leaves=6, learning_rate=0.15)
    return [
        Pipeline("level and trees", CarefulTrees(), (LEVEL,)),
        CAREFUL,
        FINE,
        Pipeline("level, additive and trees", shallow, (ADDITIVE,)),
        Pipeline("level and linear", Linear(), (LEVEL,)),
    ]


def photo_candidates(data: Domains) -> list[Pipeline]:
    """For a pretrained encoder's features."""
    return [
        Pipeline("linear", Linear(scaling="standard"), (TIME,), memory=1),
        Pipeline("level and linear", Linear(scaling="standard"), (LastFeatures(), LEVEL)),
        Pipeline("network", _PLAIN_NETWORK, (LastFeatures(),), memory=1 / 2),
    ]
