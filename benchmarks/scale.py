"""Time and peak memory of `fit` on the largest tables that driftwise takes.

    python benchmarks/scale.py [rows] [periods] [entities] [texts]

`rows` is 5,000,000 rows by 50 columns, and needs 2 GiB of disk. `periods` is 1,000 periods with every
method.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from speed import WORKER
from timing import DRIFTWISE, Run, run

GENERATED = ("--target", "label", "--time", "period", "--period", 1)


def show(what: str, done: Run) -> None:
    print(f"| {what} | {done.cpu_seconds:.0f} | {done.peak_gib:.1f} |", flush=True)


def rows(folder: Path) -> None:
    table, model = folder / "rows.parquet", folder / "model.dw"
    run([*WORKER, "write-generated", table, 100_000, 50, 50])
    show("`fit` with `auto`, 5,000,000 by 50", run([*DRIFTWISE, "fit", table, *GENERATED, "--out", model]))


def periods(_: Path) -> None:
    done = run([*WORKER, "fit-every-method", 10, 1000, 10])
    seconds = json.loads(done.output)
    slowest = max(seconds, key=seconds.get)
    what = f"1,000 periods of 10 rows, the slowest of {len(seconds)} methods (`{slowest}`)"
    show(what, replace(done, cpu_seconds=seconds[slowest]))


def entities(folder: Path) -> None:
    _fit_written("write-entities", "1,000,000 rows of 100,000 customers", folder)


def texts(folder: Path) -> None:
    _fit_written("write-texts", "200,000 short texts in 10 classes", folder)


def _fit_written(job: str, what: str, folder: Path) -> None:
    table, model = folder / "rows.csv", folder / "model.dw"
    run([*WORKER, job, table])
    done = run([*DRIFTWISE, "fit", table, *GENERATED, "--out", model])
    show(f"`fit` with `auto`, {what}; a model of {model.stat().st_size / 1e6:.0f} MB", done)


PARTS = {"rows": rows, "periods": periods, "entities": entities, "texts": texts}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    print("| what | CPU seconds | peak GiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(temporary))
