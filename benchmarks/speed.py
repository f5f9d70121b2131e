"""Each speed, as a ratio to a reference that is timed beside it. Run it on an idle machine.

    python benchmarks/speed.py [steps] [predict] [help] [growth] [jobs]

It exits with 1 if a ratio is beyond its bound.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import DRIFTWISE, PYTHON, Ratio, in_turns, measure_parts, run

# A child's peak memory starts from its parent's, so this process imports nothing large until `steps`.
WORKER = (*PYTHON, Path(__file__).with_name("speed_worker.py"))
USUAL_SIZE = {"rows": 100, "periods": 20, "columns": 10}
PREDICTED_TREES = 200


def predict(folder: Path) -> Iterator[Ratio]:
    run([*WORKER, "prepare-predict", folder, PREDICTED_TREES])
    ours = [*DRIFTWISE, "predict", folder / "trees.dw", folder / "rows.csv", "--out", folder / "ours.csv"]
    ratio, detail = in_turns(ours, [*WORKER, "peer-predict", folder], rounds=1)
    yield Ratio("`predict` on 1,000,000 rows of CSV, `trees`", "pandas and LightGBM", ratio, 1, detail)


def show_help(_: Path) -> Iterator[Ratio]:
    ratio, detail = in_turns([*DRIFTWISE, "--help"], [*PYTHON, "-c", "import torch"], rounds=5)
    yield Ratio("`driftwise --help`", "importing torch", ratio, 0.4, detail)


def growth(_: Path) -> Iterator[Ratio]:
    def cost(method: str, size: dict[str, int]) -> tuple[float, float]:
        done = run([*WORKER, "fit-generated", method, *size.values()])
        return float(done.output), done.peak_gib

    for method in ("auto", "lssae", "dpnets", "transport"):
        seconds, memory = cost(method, USUAL_SIZE)
        larger = {name: cost(method, USUAL_SIZE | {name: 10 * size}) for name, size in USUAL_SIZE.items()}
        ratios = {name: (took / seconds, held / memory) for name, (took, held) in larger.items()}
        detail = ", ".join(f"{name} {took:.1f} and {held:.1f}" for name, (took, held) in ratios.items())
        what = f"`{method}` at ten times the size: the worst of time and memory"
        yield Ratio(what, f"the usual size ({seconds:.1f} s)", max(map(max, ratios.values())), 10, detail)


def jobs(folder: Path) -> Iterator[Ratio]:
    methods = "erm,dpnets,mixup,lssae"
    sweep = [*DRIFTWISE, "bench", "circle", "sine", "rplate", "--methods", methods, "--seeds", 10]
    alone, together = ([*sweep, "--jobs", count, "--out", folder / f"jobs-{count}"] for count in (1, 2))
    ratio, detail = in_turns(alone, together, rounds=1)  # a second round would find the trials stored
    yield Ratio("Speed-up of `bench --jobs 2`", "`--jobs 1`, one thread", ratio, 1.6, detail, at_least=True)


def steps(_: Path) -> Iterator[Ratio]:
    import training_steps

    yield from training_steps.measure()


PARTS: dict[str, Callable[[Path], Iterator[Ratio]]] = {
    "predict": predict,
    "help": show_help,
    "growth": growth,
    "jobs": jobs,
    "steps": steps,
}


if __name__ == "__main__":
    sys.exit(measure_parts(PARTS, __doc__))
