"""Independent tasks, run in this process, on the local cores or on a Dask cluster, with equal results."""

import pickle
import tempfile
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config

from driftwise.errors import DriftwiseError
from driftwise.parallel.worker import Call, Reply, attempt, attempt_elsewhere, pack


def run_tasks(
    function: Callable[[Any, Any], Any],
    tasks: Sequence[tuple[Hashable, Any]],
    shared: Mapping[Any, Any],
    jobs: int = 1,
    scheduler: str | None = None,
    threads: int = 1,
    torch: bool = True,
) -> Iterator[tuple[int, Any]]:
    """Call `function(shared[key], task)` for each `(key, task)`, yielding `(index, result)` as each ends.

    A task that fails, or takes its process down, yields its exception and does not stop the others.

    Args:
        shared: the data, which goes to a worker once however many tasks use it.
        jobs: local processes; -1 means as many as the cores have room for.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        threads: for each task. It is the same wherever a task runs, since it affects rounding.
        torch: whether a task may use it.
    """
    if jobs < 1 and jobs != -1:
        raise DriftwiseError(f"--jobs must be at least 1, or -1 for every core, not {jobs}.")
    if threads < 1:
        raise DriftwiseError(f"--threads must be at least 1, not {threads}.")
    calls = [Call(index, function, key, task, threads, torch) for index, (key, task) in enumerate(tasks)]
    if not calls:
        return
    used = {call.key: shared[call.key] for call in calls}
    for outcome in _outcomes(calls, used, jobs, scheduler):
        for message in outcome.warnings:
            warnings.warn(message, stacklevel=2)
        yield outcome.index, outcome.result


def _outcomes(calls: list[Call], shared: dict[Any, Any], jobs: int, scheduler: str | None) -> Iterator[Reply]:
    if scheduler is not None:
        try:
            from driftwise.parallel.cluster import run_on_cluster
        except ImportError as error:
            raise DriftwiseError("--scheduler needs Dask. Run: pip install distributed") from error
        return run_on_cluster(calls, shared, scheduler)
    if jobs == 1 or len(calls) == 1:
        return (attempt(call, shared[call.key]) for call in calls)

    return run_on_cores(calls, shared, jobs)


def run_on_cores(calls: list[Call], shared: dict[Any, Any], jobs: int) -> Iterator[Reply]:
    if jobs == -1:
        jobs = cpu_count() // calls[0].threads
    jobs = max(1, min(jobs, len(calls)))
    with tempfile.TemporaryDirectory(prefix="driftwise-") as folder:
        files = {key: Path(folder) / str(number) for number, key in enumerate(shared)}
        for key, file in files.items():
            file.write_bytes(pack(shared[key]))
        waiting = {call.index: call for call in calls}
        while waiting:
            try:
                for outcome in _run_together(list(waiting.values()), files, jobs):
                    del waiting[outcome.index]
                    yield outcome
            except BrokenExecutor:
                # A dead process takes the pool with it. Tasks start in order, so the oldest are the suspects.
                for index in list(waiting)[:jobs]:
                    yield _run_alone(waiting.pop(index), files)


def _run_together(calls: list[Call], files: dict[Any, Path], jobs: int) -> Iterator[Reply]:
    with parallel_config("loky", inner_max_num_threads=calls[0].threads):
        pool = Parallel(jobs, return_as="generator_unordered", batch_size=1)
    return pool(delayed(_work)(pack(call), files[call.key]) for call in calls)


def _run_alone(call: Call, files: dict[Any, Path]) -> Reply:
    try:
        [outcome] = _run_together([call], files, jobs=2)  # with one job, joblib would use this process
    except BrokenExecutor:
        return Reply(call.index, RuntimeError("Its process died, perhaps for lack of memory."))
    return outcome


def _work(packed_call: bytes, data_file: Path) -> Reply:
    return attempt_elsewhere(pickle.loads(packed_call), _load(data_file))


@lru_cache(maxsize=1)
def _load(data_file: Path) -> Any:
    with data_file.open("rb") as file:
        return pickle.load(file)
