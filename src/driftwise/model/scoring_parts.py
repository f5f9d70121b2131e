"""A folder of Parquet files, scored a file at a time into another, side by side."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftwise.data.notices import tallied
from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.features.past.event_log import EventLog
from driftwise.io import folders
from driftwise.io.outputs import keep_as_private_as, mode_for_folders, refuse_foreign
from driftwise.io.parquet import Parts
from driftwise.io.readers import Reading, gathered
from driftwise.io.writers import write_batches
from driftwise.model.events import with_events
from driftwise.model.scoring import Scorer
from driftwise.parallel import run_tasks
from driftwise.progress import track

DONE = "_SUCCESS"  # as Spark and Hive mark a whole folder
_ROWS_TO_SHOW_KEYS = 10_000


@dataclass(frozen=True)
class _Work:
    scorer: Scorer
    parts: Parts
    logs: list[EventLog]
    out: Path


def score_parts(
    scorer: Scorer, data: Path, out: Path, events: Any, encoding: str | None, jobs: int, scheduler: str | None
) -> None:
    """Each file appears whole or not at all, and `DONE` only after the last."""
    data, out = data.resolve(), out.resolve()
    if out.is_relative_to(data) or data.is_relative_to(out):
        raise DriftwiseError("One of the two folders lies in the other. Choose another --out.")
    parts, earlier = Parts.of(data, folders.parquet_parts(data)), _earlier_files(out)
    work = _Work(scorer, parts, scorer.logs_of(data, Reading(encoding=encoding), events), out)
    next(scorer.scored(iter([next(parts.batches())[:100]]), work.logs, data))  # most mistakes show here
    if work.logs:  # one file may have too few keys to show that the log's are others
        first = next(gathered(parts.batches(), _ROWS_TO_SHOW_KEYS))[:_ROWS_TO_SHOW_KEYS]
        with warnings.catch_warnings(action="ignore", category=DriftwiseWarning):  # they are read again
            with_events(scorer.model.schema, first, work.logs, scorer.spellings)
    try:
        for path in earlier:  # or a run that is stopped would leave old predictions among the new
            path.unlink()
        out.mkdir(mode_for_folders(), parents=True, exist_ok=True)
    except OSError as error:
        raise DriftwiseError(f"Cannot write {out}: {error.strerror}. Choose another path.") from error
    tasks = [("work", at) for at in range(len(parts.paths))]
    ended = run_tasks(_score_part, tasks, {"work": work}, jobs, scheduler, torch=scorer.model.needs_torch)
    for at, outcome in track(ended, "Scoring files", len(tasks)):
        if isinstance(outcome, Exception):
            cause = (
                outcome.message
                if isinstance(outcome, DriftwiseError)
                else f"{type(outcome).__name__}: {outcome}"
            )
            raise DriftwiseError(f"{parts.paths[at]}: {cause}") from outcome
    (out / DONE).touch()


def _score_part(work: _Work, at: int) -> None:
    parts, path = work.parts, work.parts.paths[at]
    keep_as_private_as(work.out)
    # A key stays in the name of its folder alone.
    scored = (
        one.drop_columns(list(parts.keys))
        for one in work.scorer.scored(parts.batches(at), work.logs, parts.folder / path)
    )
    with tallied():
        write_batches(scored, work.out / (path if path.suffix.lower() == ".parquet" else f"{path}.parquet"))


def _earlier_files(out: Path) -> list[Path]:
    """Those of an earlier run, with `DONE` first. Any other file is refused."""
    found = sorted((path for path in out.rglob("*") if path.is_file()), key=lambda path: path.name != DONE)
    for path in found:
        if not (path.name.startswith(".") and path.suffix == ".part"):
            refuse_foreign(path, "table of predictions")
    return found
