"""Whole processes timed from outside, and ratios held against their bounds."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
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


def run(command: Command) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        bytes_a_unit = 1 if sys.platform == "darwin" else 1024
        return Run(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_a_unit / 2**30, output.read()
        )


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
