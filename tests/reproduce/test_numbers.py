"""A benchmark whose targets are numbers, and the trivial baselines beside it."""

import json

import pandas as pd
import pytest

from driftwise.cli import main
from driftwise.datasets import load_benchmark
from driftwise.reproduce.published import trivial_scores
from driftwise.reproduce.store import TrialStore


@pytest.fixture
def sales(tmp_path, monkeypatch):
    """Prices of 10 for each bedroom, and 1 more each year. One sale of 2019 is in a new postcode."""
    rows = [(year, 2600, bedrooms) for year in range(2012, 2020) for bedrooms in (1, 2, 3)]
    table = pd.DataFrame([*rows, (2019, 2999, 3)], columns=["year", "postcode", "bedrooms"])
    price = 10_000 * (10 * table.bedrooms + table.year - 2013)
    dates = [f"2/7/{year} 0:00" for year in table.pop("year")]
    (tmp_path / "raw").mkdir()
    table = table.assign(datesold=dates, price=price, propertyType="house")
    table.to_csv(tmp_path / "raw" / "house_sales.csv", index=False)
    monkeypatch.setenv("DRIFTWISE_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_numbers_are_scored_by_mae_beside_the_trivial_baselines(sales, tmp_path, capsys):
    line = ["bench", "house", "--methods", "erm,lssae", "--set", "steps=20", "--trials", "3", "--out", "out"]
    assert main([*line, "--json"]) == 0
    printed = capsys.readouterr()
    [row] = json.loads(printed.out)
    assert "Left out on house, which is regression: lssae." in printed.err
    assert row["trivial"] == pytest.approx({"constant": (6.5 + 3.5 + 2 * 13.5) / 4, "lookup": (3 + 11) / 4})
    assert row["accuracy"] is None and row["mae"] == row["domains"]["6"] < row["trivial"]["constant"]
    tried = [(score.validation, trial["changes"]) for trial, score in TrialStore(tmp_path / "out")]
    assert row["settings"] == min(pair for pair in tried if pair[0] is not None)[1]
    assert main(line) == 0
    table = capsys.readouterr().out
    assert "MAE over the target" in table and "(lookup)" in table and "reconstruction" in table
    assert main(["bench", "house", "--methods", "lssae"]) == 2


def test_the_house_lookup_scores_as_it_does_on_the_authors_files(outside_data):
    outside_data("raw/house_sales.csv")
    assert trivial_scores(load_benchmark("house"))["lookup"] == pytest.approx(8.81, abs=0.3)
