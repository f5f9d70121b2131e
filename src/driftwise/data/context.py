"""What a fit is told besides its data."""

import hashlib
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np

from driftwise.data.domains import Domains

T = TypeVar("T")

_MOST_CELLS_KEPT = 100_000_000
_MOST_KEPT = 128


class Cache:
    """Results by the content of their rows, so using one again cannot change what is learned.

    A fit's candidates share their searches in it. In a backtest, the rows that one origin validates on top
    of are those that an earlier origin refits on.
    """

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, tuple[int, Any]] = OrderedDict()
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Each process starts with none."""
        return type(self), ()

    def get(self, data: Domains, recipe: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, which must depend on nothing but the table in `data` and the `recipe`."""
        key = _fingerprint(data), recipe
        found = self._kept.get(key) or (data.x.size + len(data), make())
        with self._lock:
            self._kept[key] = found
            self._kept.move_to_end(key)
            while (
                len(self._kept) > _MOST_KEPT
                or sum(size for size, _ in self._kept.values()) > _MOST_CELLS_KEPT
            ):
                self._kept.popitem(last=False)
        return found[1]


def _fingerprint(data: Domains) -> Hashable:
    digest = hashlib.sha256()
    for values in (data.x, data.y, data.weight, data.time, data.days):
        digest.update(b"" if values is None else np.ascontiguousarray(values).data)
    return digest.digest(), data.columns, data.classes


@dataclass(frozen=True, kw_only=True)
class Context:
    """The circumstances of one fit.

    Attributes:
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        horizon: how many periods ahead the model will be used.
        seasons/steps_ahead: for series, the lengths of their seasons and of the horizon, in steps.
        pretrained_forecaster: whether one is to join the blend of series.
        deadline: the value of `time.monotonic()` by which to finish with what has been learned.
        validation: later periods to choose with (a checkpoint, a tree count), never to train on.
        cache: where `cached` keeps its results; None keeps nothing.
    """

    seed: int = 0
    device: str = "auto"
    horizon: int = 1
    seasons: tuple[int, ...] = ()
    steps_ahead: int = 1
    pretrained_forecaster: bool = False
    deadline: float = math.inf
    validation: Domains | None = None
    cache: Cache | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> Self:
        """The same context with only a fraction of the time that is left."""
        return replace(self, deadline=time.monotonic() + fraction * self.seconds_left)

    def caching(self) -> Self:
        return replace(self, cache=self.cache or Cache())

    def cached(self, data: Domains, recipe: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives for these rows, perhaps from another candidate or another fit."""
        return make() if self.cache is None else self.cache.get(data, (recipe, self.seed, self.horizon), make)
