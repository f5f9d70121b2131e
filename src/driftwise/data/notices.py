"""Warnings that count rows. While a file is streamed, they are added up and given once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from driftwise.errors import DriftwiseWarning
from driftwise.wording import counted

_tallies: ContextVar[dict[str, tuple[int, str]] | None] = ContextVar("tallies", default=None)


def warn_about_rows(message: str, count: int, first: str = "") -> None:
    """Warn with `message`, in which `{rows}` stands for the count. `first` says where the first one is."""
    tallies = _tallies.get()
    if tallies is None:
        text = message.replace("{rows}", counted(count, "row")) + (f" (first: {first})." if first else ".")
        warnings.warn(text, DriftwiseWarning, stacklevel=3)
    else:
        so_far, first = tallies.get(message, (0, first))
        tallies[message] = so_far + count, first


@contextmanager
def tallied() -> Iterator[None]:
    """Hold these warnings back until the block has ended."""
    tallies: dict[str, tuple[int, str]] = {}
    token = _tallies.set(tallies)
    try:
        yield
    finally:
        _tallies.reset(token)
    for message, (count, first) in tallies.items():
        warn_about_rows(message, count, first)
