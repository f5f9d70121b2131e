"""Nothing is lost or counted twice, published layouts are read or refused, and text stays text."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, load, read_table

FIT = "--target y --time date --period month --method linear"

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.DriftwiseWarning")


@pytest.fixture
def rows(year, run):
    table = year.X.assign(y=np.where(year.chance, "late", "ok"))
    table.to_csv("all.csv", index=False)
    return table


def n_rows_fitted(run, data, options=FIT):
    status, _, err = run(f"fit {data} {options} --out m.dw")
    assert status == 0, err
    return load("m.dw").describe()["n_rows"]


@pytest.mark.parametrize(
    "line",
    [
        f"fit all.csv {FIT} --out",
        "update m.dw all.csv --out",
        "predict m.dw all.csv --out",
        "monitor m.dw all.csv --report",
        "backtest all.csv --target y --time date --methods linear --origins 1 --report",
    ],
)
def test_an_output_replaces_only_its_own_kind(line, rows, run):
    n_rows_fitted(run, "all.csv")
    Path("page.html").write_text("<!doctype html><title>Mine</title>")
    rows.to_csv("other.csv", index=False)
    for name in ("other.csv", "page.html"):
        before = Path(name).read_bytes()
        status, _, err = run(f"{line} {name}")
        assert (status, Path(name).read_bytes()) == (2, before) and "is not a" in err
    assert run(f"{line} own").status == run(f"{line} own").status != 2


def test_save_does_not_replace_a_table(rows, classifier):
    with pytest.raises(DriftwiseError, match="is not a model"):
        classifier().fit(rows[["date", "a"]], rows["y"]).save("all.csv")


def test_exports_that_overlap_count_once(rows, year, run):
    rows[rows["date"] <= "2023-06-10"].to_csv("1.csv", index=False)
    rows[rows["date"] >= "2023-06-10"].sample(frac=1, random_state=0).to_parquet("2.parquet", index=False)
    rows[year.month > 8].to_csv("3.csv", index=False, float_format="%.6f")
    assert n_rows_fitted(run, "1.csv 2.parquet 3.csv") == len(rows)
    assert len(read_table(["3.csv", "all.csv"])) == len(rows)


def test_rows_that_are_alike_by_chance_are_all_kept(rng, run):
    days = pd.date_range("2023-01-01", periods=200)
    for shop in "ab":
        pd.DataFrame({"date": days, "open": days.day % 2, "y": rng.poisson(0.2, 200)}).to_csv(
            f"{shop}.csv", index=False
        )
        coarse = {
            "date": days[::40].repeat(100),
            "sex": rng.choice(["f", "m"], 500),
            "y": rng.integers(2, size=500),
        }
        pd.DataFrame(coarse).to_csv(f"{shop}.tsv", index=False)
    assert len(read_table("*.csv")) == 400 and len(read_table("*.tsv")) == 1000


def test_a_row_that_comes_again_with_another_label_is_refused(rows, year, run):
    rows[year.month < 8].assign(y=lambda own: own["y"].mask(own.index == 7, "lost")).to_csv(
        "old.csv", index=False
    )
    status, _, err = run(f"fit old.csv all.csv {FIT} --out m.dw")
    assert status == 2 and "another 'y'" in err and "its row 8" in err


def test_every_sheet_of_the_table_is_read(rows, year, run):
    def save(**more):
        with pd.ExcelWriter("book.xlsx") as book:
            pd.DataFrame({"term": ["a", "b"], "means": ["age", "weight"]}).to_excel(
                book, sheet_name="Key", index=False
            )
            rows[year.month < 6].to_excel(book, sheet_name="H1", index=False)
            rows[year.month >= 6].rename(columns=more).to_excel(book, sheet_name="H2", index=False)

    save()
    assert n_rows_fitted(run, "book.xlsx") == len(rows)
    save(y="label")
    status, _, err = run(f"fit book.xlsx {FIT} --out m.dw")
    assert status == 2 and "--sheet" in err


@pytest.mark.parametrize(
    "header",
    [
        "date,a,b,y\n,m/s,kg,\n",
        "Price,a,b,y\nTicker,X,X,X\ndate,,,\n",
        "Series,Speed,Mass,State\nScale:,1,1000,\nCode:,S/1,M/2,Y/3\ndate,a,b,y\n",
    ],
)
@pytest.mark.parametrize("workbook", [False, True])
def test_a_header_of_several_rows(header, workbook, rows, run):
    text = header + rows.to_csv(index=False, header=False)
    Path("t").write_text(text)
    if workbook:
        pd.read_csv(io.StringIO(text), header=None).to_excel(
            "t", engine="xlsxwriter", header=False, index=False
        )
    assert n_rows_fitted(run, "t") == len(rows)
    assert load("m.dw").describe()["numeric_columns"] == ["a", "b"]


@pytest.mark.parametrize(
    ("below", "cause"),
    [
        ("\nTotals\ndate,a,b,y\n2023-12-31,1,2,ok\n", "second table"),
        ("\nYear,Mean,Most\n2023,1,2\n", "second table"),
        ("\ndate,a,b,y\n2023,1,2,ok\n", "a whole year"),
    ],
)
def test_a_second_table_is_refused(below, cause, rows, run):
    Path("t.csv").write_text(rows.to_csv(index=False) + below)
    status, _, err = run(f"fit t.csv {FIT} --out m.dw")
    assert status == 2 and cause in err


@pytest.mark.parametrize("name", ["{}", "{} [YR{}]", "Jan {}", "{}-01"])
@pytest.mark.parametrize("options", ["--target sales --time year", "--target region"])
def test_years_across_the_columns_are_named_as_the_cause(name, options, rng, run):
    table = pd.DataFrame(rng.normal(size=(6, 8)), columns=[name.format(at, at) for at in range(2010, 2018)])
    table.assign(region=list("ababab")).to_csv("t.csv", index=False)
    status, _, err = run(f"fit t.csv {options} --out m.dw")
    assert status == 2 and "a row for each time" in err


def test_no_cell_becomes_a_formula_or_drives_the_terminal(rows, run, monkeypatch):
    labels = {"late": "=1+1", "ok": "ok\x1b[2J"}
    table = rows.rename(columns={"a": "@a"}).replace({"y": labels})
    table.to_csv("t.csv", index=False)
    n_rows_fitted(run, "t.csv")
    table[-20:].assign(note="=cmd|calc").to_parquet("new.parquet")
    written = pd.read_csv(io.StringIO(run("predict m.dw new.parquet --reasons 1").out), dtype=str)
    assert set(written["note"]) == {"'=cmd|calc"} and set(written["prediction"]) == {"'=1+1", labels["ok"]}
    assert not written["reason_1"].str.match("[=@]").any()
    np.testing.assert_array_equal(written["@a"].astype(float), table["@a"][-20:])

    for line in (
        "inspect m.dw",
        "monitor m.dw t.csv",
        "backtest t.csv --target y --methods linear --origins 1",
    ):
        assert "\x1b" not in "".join(run(line)[1:])
    terminal = type("Terminal", (io.BytesIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(terminal, write_through=True))
    run("predict m.dw new.parquet")
    assert b"ok\\x1b[2J" in terminal.getvalue() and b"\x1b" not in terminal.getvalue()
