"""Whole processes timed from outside, and ratios held against their bounds."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]
PYTHON = (sys.executable,)
DRIFTWISE = (sys.executable, "-m", "driftwise")


@dataclass(frozen=True)
class Ratio:
    """`bound` is the most that `value` may be, or with `at_least` the least."""

    what: str
    against: str
    value: float
    bound: float
    detail: str
    at_least: bool = False

    @property
    def holds(self) -> bool:
        return self.value >= self.bound if self.at_least else self.value <= self.bound

    def __str__(self) -> str:
        return f"| {self.what} | {self.against} | {self.value:.3g} | {self.detail} |"


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_gib: float
    output: str


# A child's peak memory starts at its parent's, so a small process stands between them.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("\\n", time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


def run(command: Command) -> Run:
    done = subprocess.run([*PYTHON, "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, cpu_seconds, peak = map(float, done.stderr.split()[-3:])
    return Run(seconds, cpu_seconds, peak / 2 ** (30 if sys.platform == "darwin" else 20), done.stdout)


def in_turns(first: Command, second: Command, rounds: int) -> tuple[float, str]:
    """The ratio of their median seconds, and those seconds as text."""
    times = [(run(first).seconds, run(second).seconds) for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    return ours / theirs, f"{ours:.2f} s against {theirs:.2f} s"


def measure_parts(parts: Mapping[str, Callable[[Path], Iterator[Ratio]]], description: str) -> int:
    """Print the ratios of the parts that the command line names, or of all. 1 if any is beyond its bound."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--store", help="a folder for the parts' files, from which some of them can go on")
    options = parser.parse_args()
    wanted = options.parts or list(parts)
    for name in set(wanted) - set(parts):
        parser.error(f"There is no part {name!r}. Choose from: {', '.join(parts)}.")
    with tempfile.TemporaryDirectory() as folder:
        ratios = [
            ratio for name in parts if name in wanted for ratio in parts[name](Path(options.store or folder))
        ]
    print("| what | against | ratio | detail |\n|---|---|---|---|", *ratios, sep="\n")
    beyond = [ratio for ratio in ratios if not ratio.holds]
    for ratio in beyond:
        print(f"{ratio.what}: {ratio.value:.3g} is beyond its bound of {ratio.bound:g}.", file=sys.stderr)
    return int(bool(beyond))
