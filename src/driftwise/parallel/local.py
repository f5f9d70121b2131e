"""Tasks on this machine's cores, through joblib."""

import pickle
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config

from driftwise.parallel.packing import pack
from driftwise.parallel.worker import Call, Reply, attempt_elsewhere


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
