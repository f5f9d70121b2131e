"""What happens to one task, in whichever process runs it."""

import pickle
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from driftwise.errors import DriftwiseWarning
from driftwise.progress import show_progress


@dataclass(frozen=True)
class Call:
    index: int
    function: Callable[[Any, Any], Any]
    key: Hashable
    task: Any
    threads: int


@dataclass(frozen=True)
class Reply:
    """A call's result or exception, and the warnings that another process kept for the caller."""

    index: int
    result: Any
    warnings: tuple[Warning, ...] = ()


def attempt(call: Call, data: Any) -> Reply:
    try:
        with _thread_limit(call.threads), show_progress(False):
            return Reply(call.index, call.function(data, call.task))
    except Exception as error:
        return Reply(call.index, error)


def attempt_elsewhere(call: Call, data: Any) -> Reply:
    """`attempt`, with an outcome that can be sent back to the caller."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DriftwiseWarning)
        result = attempt(call, data).result
    if isinstance(result, Exception):
        result = _portable(result)
    messages = dict.fromkeys((item.category is DriftwiseWarning, str(item.message)) for item in caught)
    kept = tuple((DriftwiseWarning if ours else UserWarning)(message) for ours, message in messages)
    return Reply(call.index, result, kept)


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note; or a stand-in, if it would not survive pickling."""
    note = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error


@contextmanager
def _thread_limit(threads: int) -> Iterator[None]:
    # A limit reaches only the thread pools that are loaded already.
    import sklearn  # noqa: F401
    import torch

    before = torch.get_num_threads()
    try:
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            yield
    finally:
        torch.set_num_threads(before)
