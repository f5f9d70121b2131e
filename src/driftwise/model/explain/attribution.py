"""Each input's part in a prediction, as sampled Shapley values (Štrumbelj and Kononenko, 2014).

A walk starts at a typical row of the newest training period, and takes the row's own inputs one by one. Each
step's change goes to the input that was taken, so the parts add up exactly, however few the walks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from driftwise.data.blurring import ROWS_IN_A_GROUP, alike_groups, rounded_columns
from driftwise.data.domains import Domains, Rows
from driftwise.data.images import Images
from driftwise.data.words import Words
from driftwise.errors import require
from driftwise.features.dense import DenseEncoder
from driftwise.features.transforms import R

_MOST_TYPES = 8
_ROWS_SAMPLED = 2000
_IMAGES_AVERAGED = 200
_FIRST_STEPS, _STRIDES_HALVED = 128, 16
_STEPS_FOR_A_ROW = 400
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Background:
    """Each is the median of an equal share of the newest rows, which are like one another.

    Attributes:
        days: a moment of the newest year for each, which gives it an hour, a weekday and a season.
        image: the mean image, if the rows have any.
    """

    x: np.ndarray
    days: np.ndarray | None
    image: np.ndarray | None

    def __post_init__(self) -> None:
        require(self.x.ndim == 2 and 0 < len(self.x) <= _MOST_TYPES, "the typical rows")

    @classmethod
    def of(cls, data: Domains) -> Self:
        newest = newest_rows(data, _MOST_TYPES * ROWS_IN_A_GROUP).sample(_ROWS_SAMPLED)
        groups = alike_groups(DenseEncoder.fit(newest).transform(newest.x), _MOST_TYPES)
        x = np.array([_typical(newest, group, place) for place, group in enumerate(groups)], np.float32)
        x = rounded_columns(x, data.sample(_ROWS_SAMPLED).x)
        if data.texts:  # an empty text has neither length nor topics
            x[:, [column.role == "topic" for column in data.columns]] = 0
        x[:, [column.role == "calendar" for column in data.columns]] = 0  # an ordinary day
        days = None
        if data.days is not None:
            year = data.days[data.days > data.days.max() - 365]
            days = year[
                ((np.arange(len(x)) + np.random.default_rng(0).random(len(x))) * len(year) / len(x)).astype(
                    int
                )
            ]
        images = newest.sample(_IMAGES_AVERAGED).images
        return cls(
            x,
            None if days is None else np.floor(days * 24 + 1e-6) / 24,
            None if images is None else images.read().mean(axis=0),
        )


def newest_rows(data: R, fewest: int) -> R:
    """Those of the newest period, and earlier ones only where it has too few."""
    return data.take(slice(-max(fewest, int((data.period == data.period.max()).sum())), None))


def _typical(data: Domains, group: np.ndarray, place: int) -> np.ndarray:
    """Each column's value at a quantile of its own, so that the types together spread as the rows do."""
    ordered = np.sort(data.x[group], axis=0)
    # Steps of the golden ratio cover the quantiles evenly, and differently in each column.
    quantile = ((place + 0.5) * 0.382 + np.arange(ordered.shape[1]) * 0.618) % 1
    return ordered[((0.05 + 0.9 * quantile) * len(group)).astype(int), np.arange(ordered.shape[1])]


@dataclass(frozen=True, kw_only=True)
class Attribution:
    """The parts are those of the `inputs`, then the calendar's, then the drift's, and last the baseline.

    Attributes:
        image: the input that holds raw images, if one does.
        now: the time of the typical rows, from which the drift is counted.
    """

    predict: Callable[[Rows], np.ndarray]
    background: Background
    inputs: Sequence[str]
    image: str | None
    now: float
    names_series: str = ""

    def parts(self, rows: Rows, output: np.ndarray) -> np.ndarray:
        """(row, part) of each row's `output`. Every row takes the same walks, so none depends on another."""
        n_types = min(len(self.background.x), max(2, _STEPS_FOR_A_ROW // (2 * self._n_players)))
        types = np.linspace(0, len(self.background.x) - 1, n_types).round().astype(int)
        return np.mean([self._both_ways(rows, output, start) for start in types], axis=0)

    def sizes(self, rows: Rows, output: np.ndarray) -> np.ndarray:
        """(part,): the mean size over the rows, each of which is walked to from one typical row alone."""
        n_types = len(self.background.x)
        shares = (np.arange(start, len(rows), n_types) for start in range(min(n_types, len(rows))))
        found = [self._both_ways(rows.take(own), output[own], start) for start, own in enumerate(shares)]
        return abs(np.concatenate(found)).mean(axis=0)

    @property
    def _n_players(self) -> int:
        return len(self.inputs) + 2

    def _both_ways(self, rows: Rows, output: np.ndarray, start: int) -> np.ndarray:
        """An order and its reverse share out what two inputs do together exactly in halves."""
        turn = np.random.default_rng(start).permutation(self._n_players)
        width = rows.x.shape[1] + (0 if rows.images is None else int(np.prod(rows.images.shape)))
        at_once = max(1, _CELLS_AT_ONCE // (2 * min(self._n_players + 1, _FIRST_STEPS) * max(20, width)))
        found = [np.zeros((0, self._n_players + 1))]
        for first in range(0, len(rows), at_once):
            own = slice(first, first + at_once)
            forth, back = self._walks(rows.take(own), output[own], np.array([turn, turn.max() - turn]), start)
            changes = (np.diff(forth, axis=0) + np.diff(back, axis=0)[::-1]) / 2
            found.append(np.vstack([changes[turn], forth[:1]]).T)
        return np.concatenate(found)

    def _walks(self, rows: Rows, output: np.ndarray, turns: np.ndarray, start: int) -> np.ndarray:
        """(walk, step, row): the prediction after each number of steps.

        In a wide table only some steps are predicted at first. Those strides in which a row's prediction
        changed most are then halved, until the change is traced to single inputs.
        """

        def predicted(steps: np.ndarray) -> np.ndarray:
            taken = (turns[:, None, None] < steps[..., None]).reshape(-1, len(rows), self._n_players)
            found = self.predict(self._mixed(rows, taken, start))
            return found[np.arange(len(found)), np.tile(output, len(taken))].reshape(steps.shape)

        first = np.linspace(0, self._n_players, min(self._n_players, _FIRST_STEPS) + 1).round().astype(int)
        values = predicted(steps := np.tile(first[:, None], (len(turns), 1, len(rows))))
        if len(first) > self._n_players:
            return values
        for _ in range(2 + int(np.log2(self._n_players / _FIRST_STEPS))):
            changes = abs(np.diff(values, axis=1)) * (np.diff(steps, axis=1) > 1)
            largest = np.argsort(-changes, axis=1, kind="stable")[:, :_STRIDES_HALVED]
            halves = np.take_along_axis((steps[:, 1:] + steps[:, :-1]) // 2, largest, 1)
            steps, values = np.hstack([steps, halves]), np.hstack([values, predicted(halves)])
            order = np.argsort(steps, axis=1, kind="stable")
            steps, values = (np.take_along_axis(one, order, 1) for one in (steps, values))
        every = np.arange(self._n_players + 1)
        filled = [
            [np.interp(every, *row) for row in zip(at.T, known.T, strict=True)]
            for at, known in zip(steps, values, strict=True)
        ]
        return np.swapaxes(filled, 1, 2)

    def _mixed(self, rows: Rows, taken: np.ndarray, start: int) -> Rows:
        """For each mixture of `taken` (mixture, row, player), the rows with the others' values typical."""
        place, typical = {name: at for at, name in enumerate(self.inputs)}, self.background

        def mix(player: int, own: np.ndarray, other: Any) -> np.ndarray:
            return np.where(taken[:, :, player], own, other).ravel()

        of_columns = taken[
            :, :, [place.get(column.input_name, -2) for column in rows.columns]
        ]  # or the calendar's
        x = np.where(of_columns, rows.x, typical.x[start]).reshape(len(taken) * len(rows), -1)
        time, each = mix(-1, rows.time, self.now), np.arange(len(rows))
        days = None if rows.days is None or typical.days is None else mix(-2, rows.days, typical.days[start])
        texts = tuple(
            _with_empty(words).take(mix(place[words.name], each, len(rows))) for words in rows.texts
        )
        images = None
        if rows.images is not None and typical.image is not None and self.image is not None:
            pixels = np.concatenate([rows.images.read(), typical.image[None]])
            images = Images(pixels, mix(place[self.image], each, len(rows)))
        period, series, step = np.floor(time).astype(np.int64), None, None
        if rows.series is not None and rows.step is not None:
            # A series' own past comes with the first column that names it, or else with the time.
            series = mix(place.get(self.names_series, -1), rows.series, np.uint64(0))
            step = np.tile(rows.step, len(taken))
        return Rows(
            x=x,
            columns=rows.columns,
            period=period,
            time=time,
            days=days,
            images=images,
            texts=texts,
            series=series,
            step=step,
        )


def _with_empty(words: Words) -> Words:
    empty = sparse.csr_array((1, words.tokens.shape[1]), dtype=np.float32)
    return replace(words, tokens=sparse.vstack([words.tokens, empty], "csr")).compacted()
