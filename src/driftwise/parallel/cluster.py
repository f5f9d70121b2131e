"""Tasks on a Dask cluster whose workers have driftwise installed, and need none of the caller's files."""

import pickle
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from distributed import Client, Future, KilledWorker, Scheduler, WorkerPlugin, as_completed, get_worker

import driftwise
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.parallel.packing import pack
from driftwise.parallel.worker import Call, Reply, attempt_elsewhere

_SECONDS_TO_CONNECT = 10
_PREFIX = "driftwise-data"
# Seeds and thread limits belong to a whole process, so a worker with several threads takes turns.
_one_at_a_time = threading.Lock()


class SharedData(WorkerPlugin):
    """Data that the scheduler hands once to each worker, late ones too.

    Scattered data would be lost with the last worker that held it.
    """

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self.version = driftwise.__version__

    @cached_property
    def value(self) -> Any:
        if self.version != driftwise.__version__:
            raise DriftwiseError(
                f"A worker has driftwise {driftwise.__version__}. Install {self.version} there, as here."
            )
        return pickle.loads(vars(self).pop("packed"))


def run_on_cluster(calls: list[Call], shared: dict[Any, Any], address: str) -> Iterator[Reply]:
    with _connect(address) as client, _sharing(client, shared) as names:
        pending = {
            client.submit(_work, pack(call), names[call.key], key=f"task-{client.id}-{call.index}"): call
            for call in calls
        }
        for future in as_completed(list(pending), loop=client.loop):
            yield _collect(future, pending.pop(future), address)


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
def _sharing(client: Client, shared: dict[Any, Any]) -> Iterator[dict[Any, str]]:
    names = {key: f"{_PREFIX}/{client.id}/{number}" for number, key in enumerate(shared)}
    try:
        for abandoned in client.run_on_scheduler(_abandoned_data):
            with suppress(ValueError):  # another client got there first
                client.unregister_worker_plugin(abandoned)
        for key, name in names.items():
            client.register_plugin(SharedData(pack(shared[key], with_pixels=True)), name=name)
    except ImportError as error:
        raise DriftwiseError(
            f"The cluster lacks a package ({error}). Install driftwise[dask] on its scheduler and workers."
        ) from error
    try:
        yield names
    finally:
        if client.status == "running":
            for name in names.values():
                client.unregister_worker_plugin(name)


def _abandoned_data(dask_scheduler: Scheduler) -> list[str]:
    """What clients that were killed outright have left behind."""
    ours = [name for name in dask_scheduler.worker_plugins if name.startswith(_PREFIX)]
    return [name for name in ours if name.split("/")[1] not in dask_scheduler.clients]


def _work(packed_call: bytes, name: str) -> Reply:
    data = get_worker().plugins[name]
    assert isinstance(data, SharedData)
    with _one_at_a_time:
        return attempt_elsewhere(pickle.loads(packed_call), data.value)


def _collect(future: Future, call: Call, address: str) -> Reply:
    try:
        return future.result()
    except CancelledError as error:
        raise DriftwiseError(f"Lost the Dask scheduler at {address}. Start it and run this again.") from error
    except KilledWorker:
        return Reply(call.index, RuntimeError("Each worker that ran it died, perhaps for lack of memory."))
    except Exception as error:
        return Reply(call.index, error)
