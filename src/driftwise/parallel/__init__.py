"""Independent tasks, run in this process, on the local cores or on a Dask cluster, with equal results."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from driftwise.errors import DriftwiseError
from driftwise.parallel.worker import Call, Reply, attempt


def run_tasks(
    function: Callable[[Any, Any], Any],
    tasks: Sequence[tuple[Hashable, Any]],
    shared: Mapping[Any, Any],
    jobs: int = 1,
    scheduler: str | None = None,
    threads: int = 1,
) -> Iterator[tuple[int, Any]]:
    """Call `function(shared[key], task)` for each `(key, task)`, yielding `(index, result)` as each ends.

    A task that fails, or takes its process down, yields its exception and does not stop the others.

    Args:
        shared: the data, which goes to a worker once however many tasks use it.
        jobs: local processes; -1 means as many as the cores have room for.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        threads: for each task. It is the same wherever a task runs, since it affects rounding.
    """
    if jobs < 1 and jobs != -1:
        raise DriftwiseError(f"--jobs must be at least 1, or -1 for every core, not {jobs}.")
    if threads < 1:
        raise DriftwiseError(f"--threads must be at least 1, not {threads}.")
    calls = [Call(index, function, key, task, threads) for index, (key, task) in enumerate(tasks)]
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
            raise DriftwiseError("--scheduler needs Dask. Run: pip install 'driftwise[dask]'") from error
        return run_on_cluster(calls, shared, scheduler)
    if jobs == 1 or len(calls) == 1:
        return (attempt(call, shared[call.key]) for call in calls)
    from driftwise.parallel.local import run_on_cores

    return run_on_cores(calls, shared, jobs)
