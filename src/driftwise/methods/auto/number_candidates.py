"""Which candidates `auto` tries for numbers, the most needed first."""

from driftwise.data.domains import Domains
from driftwise.drift.target.detrending import Detrend
from driftwise.features.transforms import TimeAsColumn, Transform
from driftwise.methods.auto.candidates import PHASES
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.linear import Linear
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.methods.tabular.tabm import TabM
from driftwise.methods.tabular.word_model import WordModel
from driftwise.methods.transport import Screening, Transport

_NO_SLOPES = 1e6


def table_candidates(data: Domains, screening: Screening) -> list[Pipeline]:
    additive, level = Detrend(additive=True), Detrend()
    on_residuals = RandomTrees(cuts=2, learning_rate=0.15)
    dated = RandomTrees(cuts=3, column_share=0.8, depth=6, l2=2.0, learning_rate=0.15)
    on_level = RandomTrees(n_trees=70, cuts=3, column_share=0.7, depth=6, l2=2.0, learning_rate=0.13)
    candidates = [
        Pipeline("trees with time", dated, (PHASES, TimeAsColumn()), prior=1.5),
        Pipeline("level, additive and trees", on_residuals, (additive,), prior=2.8),
        Pipeline("level and network", TabM(weight_decay=0.1), (level,), prior=1.5, memory=1 / 2),
        Pipeline("level and trees", on_level, (level,), prior=1.5),
        Pipeline("level and additive", Linear(l2=_NO_SLOPES), (additive,), prior=0.6),
        Pipeline("network", TabM(ramps=False, weight_decay=0.1), (PHASES,), prior=0.8),
    ]
    if screening.clear:
        candidates.insert(1, Pipeline("transport", Transport(**screening.settings), prior=2.0))
    return candidates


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
