"""Which candidates `auto` tries for numbers, the most needed first."""

from driftwise.data.domains import Domains
from driftwise.drift.target.detrending import Detrend
from driftwise.features.transforms import LastFeatures, TimeAsColumn, Transform
from driftwise.methods.auto.candidates import PHASES, careful_baselines
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.careful_trees import CarefulTrees
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.methods.tabular.word_model import WordModel
from driftwise.methods.transport import Screening, Transport


def table_candidates(data: Domains, screening: Screening) -> list[Pipeline]:
    additive, level = Detrend(additive=True), Detrend()
    on_residuals = RandomTrees(cuts=2, learning_rate=0.15)
    candidates = [
        Pipeline("level, additive and trees", on_residuals, (additive,), prior=2.8),
        *careful_baselines(prior=0.6),
        Pipeline("level and trees", CarefulTrees(), (level,), prior=2.5),
        Pipeline("level and network", TabM(weight_decay=0.1), (level,), prior=1.5, memory=1 / 2),
        Pipeline("network", TabM(ramps=False, weight_decay=0.1), (PHASES,), prior=0.8),
    ]
    if screening.clear:
        candidates.insert(1, Pipeline("transport", Transport(**screening.settings), prior=2.0))
    return candidates


def beside_series() -> list[Pipeline]:
    """Where the series' own pasts do most of the work."""
    return [
        Pipeline(
            "level, additive and trees", RandomTrees(cuts=2, learning_rate=0.15), (Detrend(additive=True),)
        )
    ]


def text_candidates(data: Domains) -> list[Pipeline]:
    return [
        Pipeline("level and words", WordModel(), (Detrend(),), prior=2.0),
        Pipeline("level and recent words", WordModel(focus=0.6), (Detrend(),), prior=2.0, memory=1 / 3),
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
        Pipeline("level and trees", RandomTrees(n_trees=50, cuts=2), (Detrend(),)),
        Pipeline("level and linear", Linear(l2=1.0), (Detrend(),)),
    ]


def monotone_candidates() -> list[Pipeline]:
    shallow = CarefulTrees(max_leaves=6, learning_rate=0.15)
    return [
        Pipeline("level and trees", CarefulTrees(), (Detrend(),), prior=2.5),
        *careful_baselines(prior=0.6),
        Pipeline("level, additive and trees", shallow, (Detrend(additive=True),), prior=2.0),
        Pipeline("level and linear", Linear(), (Detrend(),), prior=1.5),
    ]


def photo_candidates(data: Domains) -> list[Pipeline]:
    """For a pretrained encoder's features."""
    return [
        Pipeline("linear", Linear(scaling="standard"), (TimeAsColumn(),), memory=1),
        Pipeline("level and linear", Linear(scaling="standard"), (LastFeatures(), Detrend())),
        Pipeline("network", TabM(ramps=False, weight_decay=0.1), (LastFeatures(),), memory=1 / 2),
    ]
