import io
import subprocess
import sysconfig
import venv
from importlib.metadata import distribution, requires
from pathlib import Path

import numpy as np
import pandas as pd
from packaging.requirements import Requirement

import driftwise

ROOT = Path(__file__).parents[2]
LISTED = [line for line in (ROOT / "requirements-scoring.txt").read_text().splitlines() if line[0] != "#"]


def with_their_needs(lines):
    for one in map(Requirement, lines):
        if not one.marker or one.marker.evaluate({"extra": ""}):
            yield one.name
            yield from with_their_needs(requires(one.name) or [])


def test_an_environment_of_the_listed_packages_alone_scores_a_table(tmp_path):
    assert set(LISTED) < set(requires("driftwise"))
    venv.create(tmp_path, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path}))
    (packages / "driftwise").symlink_to(Path(driftwise.__file__).parent)
    for installed in map(distribution, set(with_their_needs(LISTED))):
        for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(installed.locate_file(name))

    def run(*words):
        return subprocess.run([tmp_path / "bin/python", "-I", *words], capture_output=True, text=True)

    assert "No module named 'torch'" in run("-c", "import torch").stderr
    for model in (ROOT / "tests/fixtures/format-3/tables").glob("auto*.dw"):
        done = run("-m", "driftwise", "predict", model, model.with_name("rows.csv"))
        assert done.returncode == 0, done.stderr
        found = pd.read_csv(io.StringIO(done.stdout)).filter(regex="proba_|lower|upper").iloc[:, -1]
        np.testing.assert_allclose(found, np.loadtxt(model.with_suffix(".txt"))[:, -1], atol=1e-4)
    assert done.stdout
