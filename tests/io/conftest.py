import glob
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftwise import FitSettings
from driftwise.cli.data_options import DataOptions
from driftwise.cli.files import Files
from driftwise.model import fitting


@pytest.fixture
def clean():
    """A table with every kind of column, which the tests then spell in other ways."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "date": pd.date_range("2023-01-03", periods=90, freq="4D").strftime("%Y-%m-%d"),
            "amount": rng.uniform(-2000, 90_000, 90).round(2),
            "count": rng.integers(0, 4000, 90),
            "share": rng.integers(1, 999, 90) / 1000,
            "city": rng.choice(["Köln", "São Paulo", 'Oslo, "N"; x'], 90),
            "zip": rng.choice(["01234", "00501", "90210"], 90),
            "member": rng.choice([True, False], 90),
            "label": rng.choice(["NA", "None", "café"], 90),
        }
    )
    table.loc[[5, 9], ["amount", "city"]] = np.nan
    return table


@pytest.fixture(scope="session")
def encode():
    """Reads a file as `driftwise fit` does, up to the rows that a method would get."""

    def read(path, target="label", time="date", **options):
        X, y, keywords = DataOptions(target=target, time=time, **options).read(Files([path]))
        weights = keywords.pop("sample_weight", None)
        return fitting.encode(FitSettings("linear", **keywords | {"task": "classification"}), X, y, weights)

    return read


@pytest.fixture
def reads_as_clean(clean, encode, tmp_path):
    """Asserts that a file, or the text or bytes of one, gives what the clean CSV gives."""
    clean.to_csv(tmp_path / "clean.csv", index=False)
    _, expected = encode(tmp_path / "clean.csv")

    def check(content, **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "variant"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        _, found = encode(path, **options)
        assert [column.name.lower() for column in found.columns] == [
            column.name for column in expected.columns
        ]
        assert found.classes == expected.classes == ("NA", "None", "café")
        for field in ("x", "y", "time", "days"):
            np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))

    return check


@pytest.fixture
def saved(tmp_path):
    """Puts text or bytes in a file, and gives its path."""

    def save(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return save


@pytest.fixture
def fuzz_rounds():
    """How many mutations each fuzz test tries. Set DRIFTWISE_FUZZ_ROUNDS for a longer run."""
    return int(os.environ.get("DRIFTWISE_FUZZ_ROUNDS", "50"))


@pytest.fixture(scope="module")
def server():
    """The URL of a PostgreSQL server on loopback, in the time zone of Berlin."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text("s3cret-Pa55")
        user = "postgres" if os.getuid() == 0 else None  # the server refuses to run as root
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [Path(initdb).with_name(program), "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ann", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F -c timezone=Europe/Berlin -c lc_monetary=C"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://ann:s3cret-Pa55@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
