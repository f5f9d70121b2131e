import json
import os
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from driftwise import load
from driftwise.cli import main
from driftwise.datasets.drifts import make_drift

BACKTEST = "backtest data.csv --target label --time period --methods linear"


@pytest.fixture
def frame(run):
    frame = make_drift("none", n_periods=8, rows_per_period=60, n_features=3)
    frame.to_csv("data.csv", index=False)
    return frame


def test_the_table_goes_to_standard_output_and_warnings_to_standard_error(run, frame):
    frame.assign(ticket=frame.index).to_csv("data.csv", index=False)
    status, out, err = run(f"{BACKTEST} --origins 2 --horizon 2")
    assert status == 0 and out.startswith("Too few periods to tell.")
    assert all(
        word in out for word in ("trees-once", "recent-trees", "By steps ahead", "By period", "Drift:")
    )
    assert "warning: Column 'ticket' looks like an identifier" in err and "Chose --period 1." in err


def test_json_is_the_same_from_two_processes(run, frame):
    alone, shared = (
        run(f"{BACKTEST} --origins 3 --metric accuracy --json --jobs {jobs}").out for jobs in (1, 2)
    )
    found = json.loads(alone)
    assert found == json.loads(shared) and len(found["scores"]) == 12
    assert found["verdict"]["comparisons"][0]["metric"] == "accuracy" and found["diagnosis"]["kind"] == "none"


@pytest.mark.skipif(os.name != "posix", reason="the command is quoted for a POSIX shell")
@pytest.mark.thorough
def test_the_command_in_the_report_fits_the_recommended_model(run):
    frame = make_drift("none", n_periods=12, rows_per_period=100, n_features=8).assign(**{"-note": 1})
    frame["label"] = frame.iloc[:, 1:9].sum(axis=1) > frame.iloc[:, 1:9].sum(axis=1).median()
    frame.rename(columns={"label": "it's $(true) <b>"}).to_csv("my data.csv", index=False)
    options = "--time period --drop=-note --drop x8 --methods linear --set l2=0.5 --set scaling=none --gap 1"
    arguments = ["backtest", "my data.csv", "--target", "it's $(true) <b>", *options.split()]
    assert main([*arguments, "--origins", "5", "--seed", "3", "--report", "report.html"]) == 0
    command = Path("report.html").read_text("utf-8").split('id="fit-command">')[1].split("</code>")[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(unescape(command), shell=True, check=True, env=os.environ | {"PATH": path})
    model = load("model.dw")
    assert (model.method_.name, model.method_.l2, model.method_.scaling) == ("linear", 0.5, "none")
    assert (model.horizon, model.random_state, len(model.describe()["numeric_columns"])) == (2, 3, 7)
    assert len(model.predict(frame.iloc[:5, :8].to_numpy())) == 5  # without the dropped columns


def test_a_folder_of_dated_images_gets_samples_in_its_report(run):
    rng = np.random.default_rng(0)
    for year in range(7):
        for label in range(2):
            folder = Path(f"images/{2010 + year}/class{label}")
            folder.mkdir(parents=True)
            for at in range(12):
                pixels = rng.integers(0, 40, (6, 6)) + 15 * year
                pixels[3 * label] += 100
                Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{at}.png")
    status, out, _ = run("backtest images --methods linear --origins 2 --json --report report.html")
    found = json.loads(out)
    assert status == 0 and found["overall"][0]["accuracy"] > 0.9 and found["diagnosis"]["kind"] == "steady"
    assert Path("report.html").read_text("utf-8").count("data:image/png") == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report data.csv", "The output data.csv"),
        ("--origins 40", "data.csv: Too few periods"),
        ("--metric f1", "no metric 'f1'"),
        ("--set steps=3", "has the setting 'steps'"),
        ("--jobs 0", "--jobs must be"),
    ],
)
def test_mistakes_exit_with_2(run, frame, options, message):
    before = Path("data.csv").read_bytes()
    status, out, err = run(f"{BACKTEST} {options}")
    assert (status, out) == (2, "") and message in err and Path("data.csv").read_bytes() == before
