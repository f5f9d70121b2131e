import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

# Tests run in parallel processes on small data, where threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-promises", action="store_true", help="check every table and every method")


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not item.config.getoption("--all-promises"):
        pytest.skip("`make promises` runs it.")


@pytest.fixture(scope="session")
def outside_data():
    """Finds a file under DRIFTWISE_DATA, or skips the test."""

    def find(relative):
        folder = os.environ.get("DRIFTWISE_DATA")
        if not folder or not (Path(folder) / relative).exists():
            pytest.skip(f"DRIFTWISE_DATA lacks {relative}")
        return Path(folder) / relative

    return find


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    from driftwise.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda line: Outcome(main(line.split()), *capsys.readouterr())
