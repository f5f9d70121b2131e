"""Tasks on a Dask cluster whose workers have driftwise installed, and need none of the caller's files."""

import logging
import pickle
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from distributed import Client, Future, KilledWorker, Scheduler, WorkerPlugin, as_completed, get_worker
from distributed.client import ClosedClientError

from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.parallel.worker import Call, Reply, attempt_elsewhere, pack
from driftwise.version import __version__

_SECONDS_TO_CONNECT = 10
# Dask refuses a value of 2 GiB or more in a message.
_BYTES_IN_A_PIECE = 1 << 28
_LOST = (OSError, CancelledError, ClosedClientError)
_PREFIX = "driftwise-data"
# Seeds and thread limits belong to a whole process, so a worker with several threads takes turns.
_one_at_a_time = threading.Lock()


class SharedData(WorkerPlugin):
    """A piece of the data that the scheduler hands once to each worker, late ones too.

    Scattered data would be lost with the last worker that held it.
    """

    value: Any

    def __init__(self, piece: bytes) -> None:
        self.piece = piece
        self.version = __version__


def run_on_cluster(calls: list[Call], shared: dict[Any, Any], address: str) -> Iterator[Reply]:
    try:
        with _no_logged_tracebacks(), _connect(address) as client, _sharing(client, shared) as names:
            pending = {
                client.submit(_work, pack(call), names[call.key], key=f"task-{client.id}-{call.index}"): call
                for call in calls
            }
            for future in as_completed(list(pending), loop=client.loop):
                yield _collect(future, pending.pop(future))
    except _LOST as error:
        raise DriftwiseError(f"Lost the Dask scheduler at {address}. Start it and run this again.") from error


@contextmanager
def _no_logged_tracebacks() -> Iterator[None]:
    """A client that is closed while it looks for its scheduler logs one."""

    def has_none(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(has_none)
    try:
        yield
    finally:
        logger.removeFilter(has_none)


def _connect(address: str) -> Client:
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise DriftwiseError(
            f"Cannot reach a Dask scheduler at {address}: {error}. "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    threads = client.nthreads().values()
    if not threads:
        warnings.warn(f"Waiting for a worker. Start one with `dask worker {address}`.", DriftwiseWarning, 2)
    elif max(threads) > 1:
        advice = "A Dask worker runs one trial at a time. To use every core, start it with"
        warnings.warn(f"{advice} `--nworkers CORES --nthreads 1`.", DriftwiseWarning, 2)
    return client


@contextmanager
def _sharing(client: Client, shared: dict[Any, Any]) -> Iterator[dict[Any, list[str]]]:
    """Yields the names of the pieces of each value."""
    names: dict[Any, list[str]] = {key: [] for key in shared}
    try:
        for abandoned in client.run_on_scheduler(_abandoned_data):
            with suppress(ValueError):  # another client got there first
                client.unregister_worker_plugin(abandoned)
        for number, key in enumerate(shared):
            for at, piece in enumerate(_pieces(shared[key])):
                names[key].append(f"{_PREFIX}/{client.id}/{number}/{at}")
                client.register_plugin(SharedData(piece), name=names[key][-1])
    except ImportError as error:
        raise DriftwiseError(
            f"The cluster lacks a package ({error}). Install driftwise from its source, with the dask "
            "extra, on its scheduler and workers."
        ) from error
    try:
        yield names
    finally:
        with suppress(*_LOST):  # the data went with the scheduler
            for name in chain.from_iterable(names.values()) if client.status == "running" else ():
                client.unregister_worker_plugin(name)


def _pieces(value: Any) -> Iterator[bytes]:
    packed = pack(value, with_pixels=True)
    return (packed[start : start + _BYTES_IN_A_PIECE] for start in range(0, len(packed), _BYTES_IN_A_PIECE))


def _abandoned_data(dask_scheduler: Scheduler) -> list[str]:
    """What clients that were killed outright have left behind."""
    ours = [name for name in dask_scheduler.worker_plugins if name.startswith(_PREFIX)]
    return [name for name in ours if name.split("/")[1] not in dask_scheduler.clients]


def _work(packed_call: bytes, names: list[str]) -> Reply:
    with _one_at_a_time:
        return attempt_elsewhere(pickle.loads(packed_call), _assembled(names))


def _assembled(names: list[str]) -> Any:
    """The value that these pieces make. The first of them keeps it, for the worker's later tasks."""
    pieces: list[Any] = [get_worker().plugins[name] for name in names]
    if pieces[0].version != __version__:
        raise DriftwiseError(
            f"A worker has driftwise {__version__}. Install {pieces[0].version} there, as here."
        )
    if not hasattr(pieces[0], "value"):
        pieces[0].value = pickle.loads(b"".join(part.piece for part in pieces))
        for part in pieces:
            del part.piece
    return pieces[0].value


def _collect(future: Future, call: Call) -> Reply:
    try:
        return future.result()
    except KilledWorker:
        return Reply(call.index, RuntimeError("Each worker that ran it died, perhaps for lack of memory."))
    except Exception as error:
        if isinstance(error, _LOST) and future.status != "error":
            raise
        return Reply(call.index, error)
