"""Fits candidates side by side, which uses a few cores better than many threads on one fit."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from driftwise.nn.device import resolve_device
from driftwise.progress import show_progress, track

T = TypeVar("T")
Runner = Callable[[Sequence[Callable[[], T]], str], list[T]]

# With fewer rows the work is mostly Python's, and threads would only wait for each other.
_ROWS_WORTH_THREADS = 8_000
_MOST_WORKERS = 4


def in_turn(jobs: Sequence[Callable[[], T]], description: str) -> list[T]:
    return [job() for job in jobs]


@contextmanager
def side_by_side(n_rows: int, device: str) -> Iterator[Runner]:
    """Yield `run(jobs, description)`, which returns the jobs' results in order."""
    # torch's count honours the caller's limits, such as one thread a trial under --jobs.
    pools, cores = ThreadpoolController(), torch.get_num_threads()
    # MPS does not support use from several threads.
    worth_it = n_rows >= _ROWS_WORTH_THREADS and resolve_device(device).type != "mps"
    workers = min(cores, _MOST_WORKERS) if worth_it else 1
    each = max(1, cores // _MOST_WORKERS) if workers > 1 else 1

    def quietly(job: Callable[[], T]) -> T:
        # OpenMP's limit is per thread.
        with pools.limit(limits=each, user_api="openmp"), show_progress(False):
            return job()

    def run(jobs: Sequence[Callable[[], T]], description: str) -> list[T]:
        if workers == 1:
            return [job() for job in track(jobs, description)]
        executor = ThreadPoolExecutor(workers)
        try:
            return list(track(executor.map(quietly, jobs), description, len(jobs)))
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    # Warning filters are shared by all threads, so they are set and put back once, out here.
    with pools.limit(limits=each), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        torch.set_num_threads(each)
        try:
            yield run
        finally:
            torch.set_num_threads(cores)
