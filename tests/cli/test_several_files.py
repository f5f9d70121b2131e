"""Several files as one table, and a column of weights."""

import json
from pathlib import Path

import numpy as np
import pytest

from driftwise import EvolvingClassifier, load, read_table
from driftwise.datasets import make_drift

TABLE = make_drift("none", n_periods=11, rows_per_period=30, n_features=2).round(3)
FIT = "--target label --time period --method linear"


@pytest.fixture
def months(run):
    for period, rows in TABLE.groupby("period"):
        rows.to_csv(f"month{period}.csv", index=False)
    TABLE.to_csv("all.csv", index=False)
    assert run(f"fit all.csv {FIT} --out all.dw").status == 0
    return TABLE[TABLE["period"] == 3]


def same_as_one_file(path):
    return np.allclose(load(path).predict_proba(TABLE), load("all.dw").predict_proba(TABLE))


def test_a_pattern_or_a_list_is_the_table_in_one_file(run, months):
    months[months.columns[::-1]].rename(columns=str.upper).to_csv("month3.csv", index=False, sep=";")
    TABLE[TABLE["period"] == 4].to_parquet("month4.parquet", index=False)
    Path("month4.csv").unlink()
    assert run(f"fit month* month1.csv {FIT} --out m.dw").status == 0
    assert same_as_one_file("m.dw")
    assert read_table("month*")["period"].astype(int).tolist() == TABLE["period"].tolist()


def test_columns_that_disagree_are_named_and_can_be_dropped(run, months):
    months.rename(columns={"x2": "z"}).to_csv("month3.csv", index=False)
    status, _, err = run(f"fit month*.csv {FIT} --out m.dw")
    assert status == 2
    assert "month3.csv are not those of month0.csv: it lacks 'x2', and also has 'z'" in err
    months.assign(z=1).to_csv("month3.csv", index=False)
    assert run(f"fit month*.csv {FIT} --drop z --out m.dw").status == 0
    assert same_as_one_file("m.dw")


@pytest.mark.parametrize(
    ("write", "line", "message"),
    [
        (
            lambda rows: rows.to_csv("month3.csv", index=False, sep=";", decimal=","),
            "month*.csv",
            "decimal commas",
        ),
        (
            lambda rows: rows.assign(period="soon").to_csv("month3.csv", index=False),
            "month*.csv",
            "row 1 of month3.csv",
        ),
        (lambda rows: None, "year*.csv", "No file matches year*.csv"),
        (lambda rows: None, "all.csv --tagret label", "Unknown option: --tagret"),
        (lambda rows: rows.assign(w=-1).to_csv("w.csv", index=False), "w.csv --weight w", "'-1' in row 1"),
        (lambda rows: None, "all.csv --weight x1 --drop x1", "Give it one role"),
    ],
)
def test_mistakes(run, months, write, line, message):
    write(months)
    status, _, err = run(f"fit {line} {FIT} --out m.dw")
    assert (status, message in err) == (2, True), err


def test_no_input_is_overwritten(run, months):
    assert "is also an input" in run(f"fit month*.csv {FIT} --out month7.csv").err


def test_weights_count_in_the_fit_and_in_the_scores(run):
    weight = np.where(TABLE["label"] == TABLE["label"][0], 5.5, 1.0)
    TABLE.assign(w=weight).to_csv("data.csv", index=False, sep=";", decimal=",")
    assert run(f"fit data.csv {FIT} --weight w --out m.dw").status == 0
    expected = EvolvingClassifier("linear", time="period").fit(
        TABLE.drop(columns="label"), TABLE["label"], weight
    )
    np.testing.assert_allclose(load("m.dw").predict_proba(TABLE), expected.predict_proba(TABLE), atol=1e-6)
    line = "backtest data.csv --target label --time period --methods linear --origins 1 --json"
    weighted, plain = (json.loads(run(f"{line} {more}").out) for more in ("--weight w", "--drop w"))
    assert weighted["overall"] != plain["overall"]
    assert "--weight w" in json.dumps(weighted)


def test_an_estimator_is_named_by_its_module(run, months):
    line = "fit all.csv --target label --time period --out m.dw --set candidates=linear,sklearn"
    assert run(f"{line}.tree:DecisionTreeClassifier").status == 0
    assert "DecisionTreeClassifier" in run("inspect m.dw").out
    assert "Cannot make an estimator" in run(f"{line}.tree:Bush").err
