"""`explain`, and the importances: each input's part in the user's own columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from driftwise.data.domains import Domains, Rows
from driftwise.data.table import distinct_names
from driftwise.drift.moments import blocks_of
from driftwise.errors import require
from driftwise.features.schema import Schema
from driftwise.model.explain.attribution import Attribution, Background, newest_rows
from driftwise.tasks import task_of

_FEWEST_ROWS_WEIGHED, _MOST_ROWS_WEIGHED = 16, 256
_CELLS_WEIGHED = 400_000
_MOST_BLOCKS = 5
_FEWEST_ROWS_EACH, _MOST_ROWS_EACH = 60, 1200
_MOST_RESPONSES, _MOST_COLUMNS_TRIED = 8, 24


@dataclass(frozen=True)
class Importances:
    """Both are for the attribution's inputs, in their order.

    Attributes:
        sizes: the mean size of each one's part in the newest rows' predictions, and then the calendar's.
        starts: the first period of each block.
        shares: (block, input) its share of what a small forest learns from that block's rows alone.
    """

    sizes: np.ndarray
    starts: np.ndarray
    shares: np.ndarray

    def __post_init__(self) -> None:
        require(self.shares.shape == (len(self.starts), len(self.sizes) - 1), "the importances")

    @classmethod
    def of(cls, schema: Schema, data: Domains, predict: Callable[[Rows], np.ndarray]) -> Self:
        attribution = attribution_of(schema, Background.of(data), predict)
        width = data.x.shape[1] + (0 if data.images is None else int(np.prod(data.images.shape)))
        count = _CELLS_WEIGHED // (2 * min(len(attribution.inputs) + 2, 128) * max(1, width))
        count = int(np.clip(count, _FEWEST_ROWS_WEIGHED, _MOST_ROWS_WEIGHED))
        newest = newest_rows(data, count).sample(count)
        sizes = attribution.sizes(newest, attribution.predict(newest).argmax(axis=1))[:-2]
        return cls(sizes, *_shares_over_time(data, attribution.inputs))


def _shares_over_time(data: Domains, inputs: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor  # predicting does not need it

    data = data.only("value", "history", "topic", "feature")
    block = blocks_of(data.period, max(1, min(_MOST_BLOCKS, len(data) // _FEWEST_ROWS_EACH)))
    place = {name: at for at, name in enumerate(inputs)}
    owner, starts, shares = [place[column.input_name] for column in data.columns], [], []
    for number in (
        np.flatnonzero(np.bincount(block) >= _FEWEST_ROWS_EACH) if owner and data.images is None else ()
    ):
        rows = np.flatnonzero(block == number)
        sample = data.take(rows[:: 1 + len(rows) // _MOST_ROWS_EACH])
        responses = task_of(sample).responses(sample)
        responses = responses[:, np.argsort(-responses.var(axis=0), kind="stable")[:_MOST_RESPONSES]]
        tried = min(len(owner), max(_MOST_COLUMNS_TRIED, len(owner) // 10))
        forest = ExtraTreesRegressor(
            12, max_leaf_nodes=16, min_samples_leaf=5, max_features=tried, random_state=0
        )
        # Ranks, so that a random cut of a skewed column is as good as one of any other.
        ranks = np.column_stack([np.searchsorted(np.sort(values), values) for values in sample.x.T])
        forest.fit(ranks, responses.squeeze(), sample.weight)
        starts.append(sample.period.min())
        shares.append(np.bincount(owner, forest.feature_importances_, len(inputs)))
    return np.array(starts, np.int64), np.array(shares).reshape(len(starts), len(inputs))


def attribution_of(
    schema: Schema, background: Background, predict: Callable[[Rows], np.ndarray]
) -> Attribution:
    image = schema.image.name if schema.image else None
    now = schema.plan.clock.last + 0.5 * schema.plan.clock.dated
    naming = next(iter(schema.plan.series.key.names), "") if schema.plan.series else ""
    return Attribution(
        predict=predict, background=background, inputs=schema.used, image=image, now=now, names_series=naming
    )


def parts_frame(schema: Schema, parts: np.ndarray) -> pd.DataFrame:
    """The attribution's parts, with a column for every input, and then `drift` and `baseline`."""
    of_inputs = _by_input(schema, parts[:, :-2])
    names = distinct_names([*of_inputs.columns, "drift", "baseline"])
    return pd.DataFrame(np.hstack([of_inputs, parts[:, -2:]]), columns=list(names))


def importance_series(schema: Schema, importances: Importances) -> pd.Series:
    sizes = _by_input(schema, importances.sizes[None]).iloc[0]
    return (sizes / (sizes.sum() or 1.0)).sort_values(ascending=False, kind="stable").rename("importance")


def importance_history(schema: Schema, importances: Importances) -> pd.DataFrame:
    periods = pd.Index([schema.plan.clock.label(start) for start in importances.starts.tolist()], name="from")
    return pd.DataFrame(importances.shares, periods, schema.used)


def _by_input(schema: Schema, values: np.ndarray) -> pd.DataFrame:
    """The calendar's part goes to the time column, and a column that is not used has none."""
    frame = pd.DataFrame(values[:, :-1], columns=schema.used)
    if schema.plan.time:
        frame = pd.concat([frame, pd.Series(values[:, -1], name=schema.plan.time[0])], axis=1)
    return frame.reindex(
        columns=list(dict.fromkeys([*schema.plan.inputs, *schema.plan.time[:1]])), fill_value=0.0
    )
