import re
from pathlib import Path

import pandas as pd
import pytest

from driftwise import load


def test_the_demo_beats_the_usual_approach_and_writes_its_files(run):
    status, out, _ = run("demo")
    accuracy = {name: float(value) for name, value in re.findall(r"^(\S+) .* ([\d.]+)% ", out, re.MULTILINE)}
    assert status == 0 and "lssae" in accuracy and "Use transport." in out
    assert (
        min(accuracy["transport"], accuracy["dpnets"]) > max(accuracy["trees"], accuracy["recent-trees"]) + 5
    )
    folder = Path("driftwise-demo")
    past, predictions = pd.read_csv(folder / "past.csv"), pd.read_csv(folder / "predictions.csv")
    assert past["date"].max() < predictions["date"].min()
    assert round(100 * (predictions["prediction"] == predictions["state"]).mean(), 1) == accuracy["transport"]
    assert load(folder / "model.dw").method_.name == "transport"
    assert "Use transport." in (folder / "report.html").read_text("utf-8")

    rmse = {
        name: int(value) for name, value in re.findall(r"(?m)^(\S+) \D+(\d+) +[+-]", out.replace(",", ""))
    }
    prices = pd.read_csv(folder / "prices-predictions.csv")
    assert round(((prices["prediction"] - prices["price"]) ** 2).mean() ** 0.5) == rmse["transport"]
    assert rmse["transport"] < 0.8 * min(rmse["dated-trees"], rmse["recent-dated-trees"])
    assert prices["price"].between(prices["lower"], prices["upper"]).mean() > 0.8
    assert "Harbour rises faster" in out
    assert load(folder / "prices-model.dw").model_.training.n_rows == len(
        pd.read_csv(folder / "prices-past.csv")
    )
    assert "Use transport." in (folder / "prices-report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["model.dw", "prices-past.csv"])
def test_the_demo_replaces_no_file_but_its_own(run, name):
    Path(name).write_text("mine")
    status, _, err = run("demo --out .")
    assert status == 2 and f"{name} exists" in err and Path(name).read_text() == "mine"
