import io
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

from driftwise import DriftwiseError, read_table
from driftwise.cli import main
from driftwise.io import databases

PASSWORD = "s3cret-Pa55"
ODD_NAME = 'odd "name"; DROP TABLE cases'
rng = np.random.default_rng(0)
CASES = pd.DataFrame(
    {
        "day": pd.date_range("2024-02-01", periods=150).repeat(4).date,
        "customer": rng.integers(40, size=600),
        "size": np.where(rng.random(600) < 0.1, np.nan, rng.normal(3, 1, 600).round(3)),
        "town": rng.choice(["Oslo", "=Rome", "Łódź", None], 600),
        "late": rng.integers(2, size=600),
    }
)
CALLS = pd.DataFrame(
    {
        "customer": rng.integers(40, size=2000),
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(182 * 24, size=2000), "h"),
        "minutes": rng.integers(60, size=2000),
    }
)
TABLES = {"cases": CASES, "calls": CALLS, ODD_NAME: CALLS[:3]}


@pytest.fixture(scope="module")
def postgresql(server):
    with dbapi.connect(server, autocommit=True) as connection, connection.cursor() as cursor:
        for name, frame in TABLES.items():
            cursor.adbc_ingest(name, pa.Table.from_pandas(frame))
        cursor.execute("CREATE SEQUENCE counter")
    return server


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path):
    path = str(tmp_path / "shop.db")
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(path)) as connection:
        for name, frame in TABLES.items():
            if request.param == "sqlite":
                frame.to_sql(name, connection, index=False)
            else:
                connection.execute('CREATE TABLE "{}" AS FROM frame'.format(name.replace('"', '""')))
    return path


def test_a_database_gives_what_a_file_of_the_same_rows_does(database, run, capsys, monkeypatch):
    monkeypatch.setattr(databases, "_ROWS_IN_A_BATCH", 250)
    CASES.to_csv("cases.csv", index=False)
    CALLS.to_csv("calls.csv", index=False)
    options = "--target late --time day --period month --method linear"
    assert run(f"fit cases.csv {options} --events calls.csv customer time --out file.dw").status == 0
    expected = pd.read_csv(io.StringIO(run("predict file.dw cases.csv --events calls.csv").out))
    source = [
        database,
        "--query",
        "SELECT * FROM cases;",
        "--events",
        "SELECT * FROM calls",
        "customer",
        "time",
    ]
    assert main(["fit", *source, *options.split(), "--out", "base.dw"]) == 0
    capsys.readouterr()
    for line in (
        f"base.dw {database} --query cases --events calls",
        f"file.dw {database}#cases --events {database}#calls",
    ):
        found = pd.read_csv(io.StringIO(run(f"predict {line}").out))
        np.testing.assert_allclose(found["proba_1"], expected["proba_1"], atol=1e-9)
        assert "'=Rome" in set(found["town"])
    said = run(
        f"backtest {database} --query cases --target late --period month --methods linear --origins 1 "
        "--report r.html"
    )
    assert said.status == 0 and "--query cases" in said.out
    assert PASSWORD not in said.out + said.err + Path("r.html").read_text() + Path("base.dw").read_text(
        "latin-1"
    )


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM cases",
        "SELECT 1; DELETE FROM cases",
        "SELECT 1) TO STDOUT; COMMIT; DELETE FROM cases; COPY (SELECT 1",
        "WITH gone AS (DELETE FROM cases RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM cases",
        "SELECT nextval('counter')",
        "cases; DROP TABLE cases",
        "/* SELECT */ DELETE FROM cases RETURNING *",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "ATTACH 'made.db' AS made",
        "VACUUM INTO 'made.db'",
        "COPY cases TO 'made.db'",
    ],
)
def test_nothing_can_be_written(database, query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DriftwiseError):
        read_table(database, query=query)
    assert len(read_table(database, query="cases")) == len(CASES) and not Path("made.db").exists()


@pytest.mark.parametrize(
    "query",
    [
        "-- the report; monthly\nSELECT ';' AS a;\n",
        "\ufeff/* ; */ SELECT ';' AS a -- all;",
        "WITH one AS (SELECT ';' AS a)\r\nSELECT a FROM one; -- done; at last",
    ],
)
def test_a_query_may_be_as_a_file_holds_it(database, query):
    assert read_table(database, query=query).to_dict("list") == {"a": [";"]}


def test_a_query_on_the_command_line_may_start_with_a_comment(database, run):
    options = "--target late --time day --method linear --lean --out m.dw"
    assert main(["fit", database, "--query", "-- all\nSELECT * FROM cases;", *options.split()]) == 0


def test_views_and_other_schemas_are_found(postgresql, tmp_path):
    script = """CREATE SCHEMA mart; CREATE TABLE mart."Big one" AS SELECT 1 a;
        CREATE {} VIEW summary AS SELECT 2 a"""
    subprocess.run(["psql", "-q", postgresql, "-c", script.format("MATERIALIZED")], check=True)
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        connection.execute(script.format(""))
    for source, usual in ((postgresql, "public"), (path, "main")):
        names = ['mart."Big one"', "mart.Big one", "SUMMARY", f"{usual}.summary"]
        assert [read_table(source, query=name)["a"][0] for name in names] == [1, 1, 2, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nothing else open the file")
def test_a_file_that_the_notebook_has_open_is_read_and_stays_locked(tmp_path):
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 a; CREATE SEQUENCE counter")
        assert read_table(path)["a"].tolist() == [1]
        with pytest.raises(DriftwiseError, match="read-only"):
            read_table(path, query="SELECT nextval('counter')")
        other = [sys.executable, "-c", f"import duckdb; duckdb.connect({path!r})"]
        assert "lock" in subprocess.run(other, capture_output=True, text=True).stderr


def test_sqlite_unpacks_json_and_keeps_a_type_through_its_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "_ROWS_IN_A_BATCH", 1)
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
        connection.executescript("CREATE TABLE t(tags); INSERT INTO t VALUES ('[null, 1, 2.125]')")
    found = read_table(tmp_path / "s.db", query="SELECT value FROM t, json_each(tags)")
    assert found["value"].dropna().tolist() == [1, 2.125]


def test_tables_are_named_or_listed_and_no_rows_keep_their_columns(database):
    assert len(read_table(database, query=ODD_NAME)) == 3
    assert list(read_table(database, query="SELECT * FROM calls WHERE minutes < 0")) == list(CALLS)
    for nothing in (None, ""):
        with pytest.raises(DriftwiseError, match=r"--query.*calls"):
            read_table(database, query=nothing)
    with pytest.raises(DriftwiseError, match="Did you mean 'cases'"):
        read_table(database, query="casse")


@pytest.mark.parametrize("wrong", ["hunter2x", "hun@ter2x", "hun%zzter2x", "hun#ter2x", "hun/ter2x"])
def test_no_password_reaches_a_message(postgresql, run, wrong):
    url = postgresql.replace(PASSWORD, wrong)
    with pytest.raises(DriftwiseError) as caught:
        read_table(url + "?hostaddr=127.0.0.1", query="cases")
    assert "ter2x" not in "".join(traceback.format_exception(caught.value))
    for line in (f"inspect m.dw {url}", f"fit {url}?hostaddr=127.0.0.1 --target late --out m.dw"):
        status, out, err = run(line)
        assert status == 2 and "ter2x" not in out + err


def test_a_query_needs_a_database(run):
    CASES.to_csv("cases.csv")
    assert "is no database" in run("fit cases.csv --query cases --target late --out m.dw").err
    assert "no database lost.db" in run("fit sqlite:///lost.db --target late --out m.dw").err
    assert not Path("lost.db").exists()
