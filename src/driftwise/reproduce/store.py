"""A folder of finished trials, one JSON file each, named by the hash of what determines it."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from driftwise.errors import DriftwiseError
from driftwise.io.outputs import atomic_write
from driftwise.reproduce.trial import Score, Trial

FORMAT = 1


class TrialStore:
    def __init__(self, out: Path) -> None:
        self.folder = out / "trials"

    def check_writable(self) -> None:
        """Fail now, and not after the first trial has run."""
        advice = "Choose another --out."
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DriftwiseError(f"Cannot make {self.folder}: {error.strerror}. {advice}") from error
        if not os.access(self.folder, os.W_OK):
            raise DriftwiseError(f"Cannot write in {self.folder}. {advice}")

    def get(self, name: str) -> Score | None:
        """A trial's score; None if it has to be run, as when its file is damaged."""
        found = _read(self.folder / f"{name}.json")
        return None if found is None else found[1]

    def put(self, name: str, trial: Trial, description: dict[str, Any], score: Score) -> None:
        labels = {"dataset": trial.dataset, "preset": trial.preset, "changes": trial.changes}
        record = {"format": FORMAT, "trial": labels | description, "score": asdict(score)}
        with atomic_write(self.folder / f"{name}.json") as file:
            file.write(json.dumps(record, default=repr).encode())

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Score]]:
        """Each trial's description and score, oldest first."""
        paths = sorted(self.folder.glob("*.json"), key=lambda path: path.stat().st_mtime)
        return filter(None, map(_read, paths))


def _read(path: Path) -> tuple[dict[str, Any], Score] | None:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] <= FORMAT:
            return record["trial"], Score(**record["score"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise DriftwiseError(f"{path} is from a newer release. Upgrade driftwise, or choose another --out.")
