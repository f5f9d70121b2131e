"""Scores that take no learning, to set a method's beside."""

import numpy as np
import pandas as pd

from driftwise.bench.trial import domain_scores
from driftwise.datasets import Benchmark
from driftwise.methods import Domains


def trivial_scores(benchmark: Benchmark) -> dict[str, float]:
    """`constant` is the sources' commonest class or median.

    `lookup` is that of the rows with the very same inputs in the last domain before the target, or else of
    that whole domain.
    """
    source, target = benchmark.source, benchmark.target
    before = source.split(target.periods[0])[0]
    newest = before.take(before.period == before.periods[-1])

    def typical(y: np.ndarray) -> float:
        return float(np.bincount(y).argmax() if source.classes else np.median(y))

    remembered = pd.Series(newest.y).groupby(_inputs(newest)).agg(typical)
    predictions = {
        "constant": np.full(len(target), typical(source.y)),
        "lookup": remembered.reindex(_inputs(target)).fillna(typical(newest.y)).to_numpy(),
    }
    return {
        name: float(np.mean([*domain_scores(target, each).values()])) for name, each in predictions.items()
    }


def _inputs(data: Domains) -> np.ndarray:
    """A hash of each row's inputs."""
    return pd.util.hash_pandas_object(pd.DataFrame(data.as_table().x), index=False).to_numpy()
