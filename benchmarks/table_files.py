"""Where the real tables are, and how each is split."""

import json
import os
import sys
from pathlib import Path
from typing import Any


def table_setups(folder: str = "tables") -> dict[str, dict[str, Any]]:
    return json.loads(_prepared(folder, "tables.json").read_text())


def table_setup(name: str, folder: str = "tables") -> dict[str, Any]:
    setups = table_setups(folder)
    if name not in setups:
        sys.exit(f"There is no table {name!r} in tables.json. Choose from: {', '.join(setups)}.")
    return setups[name]


def table_path(name: str, folder: str = "tables") -> Path:
    return _prepared(folder, f"{name}.csv.gz")


def _prepared(folder: str, name: str) -> Path:
    path = Path(os.environ.get("DRIFTWISE_DATA", ".")) / folder / name
    if not path.exists():
        sys.exit(f"{path} is missing. docs/real-tables.md and regression.md say how to prepare the tables.")
    return path
