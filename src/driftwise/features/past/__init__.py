"""Encoders of a key's past: its history, its size, its lags and its events."""

from typing import Protocol, Self

from driftwise.data.periods import Places
from driftwise.data.table import Table
from driftwise.features.cells import Encoded
from driftwise.features.past.known import Known
from driftwise.plan.keys import Key


class PastEncoder(Protocol):
    """It learns from labels only as `Known` hands them out, so a training row sees what a new row will."""

    @property
    def key(self) -> Key: ...

    @classmethod
    def fit(cls, key: Key, known: Known) -> tuple[Self, Encoded] | None:
        """With the training rows as they are to be learned from. None if too few of them have a past."""

    def encode(self, table: Table, places: Places) -> Encoded: ...

    def updated(self, known: Known) -> Self:
        """A copy that knows these rows too, which may be of any periods."""
