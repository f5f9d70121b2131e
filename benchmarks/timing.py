"""Whole processes timed from outside, and ratios held against their bounds."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

Command = Sequence[object]
PYTHON = (sys.executable,)
DRIFTWISE = (sys.executable, "-m", "driftwise")


@dataclass(frozen=True)
class Ratio:
    """`bound` is the most that `value` may be, or the least if it is a speed-up."""

    what: str
    against: str
    value: float
    bound: float
    detail: str
    speed_up: bool = False

    @property
    def holds(self) -> bool:
        return self.value >= self.bound if self.speed_up else self.value <= self.bound

    def __str__(self) -> str:
        return f"| {self.what} | {self.against} | {self.value:.2f} | {self.detail} |"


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
