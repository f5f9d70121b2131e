"""Work that one fit leaves for the next, where both learn from the very same rows."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from driftwise.data.domains import Domains

T = TypeVar("T")

_MOST_CELLS_KEPT = 100_000_000
_MOST_KEPT = 128


class Reuse:
    """Results by the content of their rows, so reusing one cannot change what is learned.

    In a backtest, the rows that one origin validates on top of are those that an earlier origin refits on.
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
        digest.update(b"" if values is None else np.ascontiguousarray(values).tobytes())
    return digest.digest(), data.columns, data.classes
