"""How much each input matters: to the model, and to the target in each stretch of the past."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.moments import blocks_of
from driftwise.errors import require
from driftwise.lifecycle.attribution import Attribution
from driftwise.lifecycle.background import newest_rows
from driftwise.tasks import task_of

_FEWEST_ROWS_WEIGHED, _MOST_ROWS_WEIGHED = 16, 256
_CELLS_WEIGHED = 400_000
_MOST_STRETCHES = 5
_FEWEST_ROWS_EACH, _MOST_ROWS_EACH = 60, 1200
_MOST_RESPONSES, _MOST_COLUMNS_TRIED = 8, 24


@dataclass(frozen=True)
class Importances:
    """Both are for the attribution's inputs, in their order.

    Attributes:
        sizes: the mean size of each one's part in the newest rows' predictions, and then the calendar's.
        starts: the first period of each stretch.
        shares: (stretch, input) its share of what a small forest learns from that stretch's rows alone.
    """

    sizes: np.ndarray
    starts: np.ndarray
    shares: np.ndarray

    def __post_init__(self) -> None:
        require(self.shares.shape == (len(self.starts), len(self.sizes) - 1), "the importances")

    @classmethod
    def of(cls, attribution: Attribution, data: Domains) -> Self:
        width = data.x.shape[1] + (0 if data.images is None else int(np.prod(data.images.shape)))
        count = _CELLS_WEIGHED // (2 * min(len(attribution.inputs) + 2, 128) * max(1, width))
        count = int(np.clip(count, _FEWEST_ROWS_WEIGHED, _MOST_ROWS_WEIGHED))
        newest = newest_rows(data, count).sample(count)
        sizes = attribution.sizes(newest, attribution.predict(newest).argmax(axis=1))[:-2]
        return cls(sizes, *_shares_over_time(data, attribution.inputs))


def _shares_over_time(data: Domains, inputs: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor  # predicting does not need it

    data = data.only("value", "history", "topic", "feature")
    block = blocks_of(data.period, max(1, min(_MOST_STRETCHES, len(data) // _FEWEST_ROWS_EACH)))
    place = {name: at for at, name in enumerate(inputs)}
    owner, starts, shares = [place[column.input_name] for column in data.columns], [], []
    for number in (
        np.flatnonzero(np.bincount(block) >= _FEWEST_ROWS_EACH) if owner and data.images is None else ()
    ):
        rows = np.flatnonzero(block == number)
        stretch = data.take(rows[:: 1 + len(rows) // _MOST_ROWS_EACH])
        responses = task_of(stretch).responses(stretch)
        responses = responses[:, np.argsort(-responses.var(axis=0), kind="stable")[:_MOST_RESPONSES]]
        tried = min(len(owner), max(_MOST_COLUMNS_TRIED, len(owner) // 10))
        forest = ExtraTreesRegressor(
            12, max_leaf_nodes=16, min_samples_leaf=5, max_features=tried, random_state=0
        )
        # Ranks, so that a random cut of a skewed column is as good as one of any other.
        ranks = np.column_stack([np.searchsorted(np.sort(values), values) for values in stretch.x.T])
        forest.fit(ranks, responses.squeeze(), stretch.weight)
        starts.append(stretch.period.min())
        shares.append(np.bincount(owner, forest.feature_importances_, len(inputs)))
    return np.array(starts, np.int64), np.array(shares).reshape(len(starts), len(inputs))
