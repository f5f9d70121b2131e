"""Every type that a database or Polars lists is read as the value that it holds."""

import json
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from driftwise import DriftwiseError, EvolvingRegressor, load, read_table
from driftwise.data.table import Table, as_arrow
from driftwise.io.databases import Database
from driftwise.io.writers import write_batches

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
DAY, CLOCK, MOMENT = date(2024, 3, 1), time(0, 30), datetime(2024, 3, 1, 0, 30)
INSTANT, WAIT = datetime(2024, 2, 29, 23, 30, tzinfo=UTC), timedelta(days=365.25 + 30 + 2, hours=-3)
LONG = str(10**30 + 1)


def as_written(**cells):
    return {kind: (text, text) for kind, text in cells.items()}


# For each type, a value as SQL spells it, and as it must be read.
POSTGRESQL = {
    **dict.fromkeys(["int2", "int4", "int8"], ("7", 7)),
    **dict.fromkeys(["float4", "float8", "numeric", "numeric(6, 3)"], ("1.125", 1.125)),
    **dict.fromkeys(["text", "varchar", "bpchar", "name", '"char"'], ("a", "a")),
    **dict.fromkeys(["oid", "xid", "xid8", "cid", "json", "jsonb", "jsonpath"], ("7", "7")),
    **dict.fromkeys(["bit", "varbit"], ("1", "1")),
    **dict.fromkeys(["int4range", "int8range", "numrange"], ("[1,3)", "[1,3)")),
    **dict.fromkeys(["int4multirange", "int8multirange", "nummultirange"], ("{[1,3)}", "{[1,3)}")),
    **dict.fromkeys(["daterange", "tsrange", "tstzrange"], ("empty", "empty")),
    **dict.fromkeys(["datemultirange", "tsmultirange", "tstzmultirange"], ("{}", "{}")),
    **dict.fromkeys(["pg_snapshot", "txid_snapshot"], ("1:2:", "1:2:")),
    **dict.fromkeys(["tsvector", "tsquery"], ("a", "'a'")),
    **as_written(uuid=UUID, inet="10.0.0.200", cidr="10.0.0.0/8", xml="<a/>", pg_lsn="0/7", tid="(0,1)"),
    **as_written(macaddr="08:00:2b:01:02:03", macaddr8="08:00:2b:01:02:03:04:05", timetz="00:30:00+01"),
    **as_written(point="(1,2)", line="{1,2,3}", lseg="[(0,0),(1,2)]", box="(1,2),(0,0)", circle="<(1,2),3>"),
    **as_written(path="[(0,0),(1,2)]", polygon="((0,0),(1,2),(2,0))", refcursor="a", aclitem="ann=r/ann"),
    **as_written(mood="glad", pair="(1,a)"),
    "bool": ("t", True),
    "bytea": (r"\xff00", b"\xff\0"),
    "money": ("1234.56", 1234.56),
    "numeric(31)": (LONG, LONG),
    "price": ("1.125", 1.125),
    "date": ("2024-03-01", DAY),
    "time": ("00:30", CLOCK),
    "timestamp": ("2024-03-01 00:30", MOMENT),
    "timestamptz": ("2024-03-01 00:30", INSTANT),
    "interval": ("13 months 2 days -3 hours", WAIT),
}
DUCKDB = {
    **{f"{u}{size}": ("7", 7) for u in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")},
    **dict.fromkeys(["FLOAT", "DOUBLE", "DECIMAL"], ("1.125", 1.125)),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"], ("2024-03-01 00:30:00", MOMENT)),
    **dict.fromkeys(["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"], ("2024-03-01 00:30:00+01", INSTANT)),
    **dict.fromkeys(["TIME", "TIME_NS"], ("00:30:00", CLOCK)),
    **as_written(UUID=UUID, VARCHAR="a", BIT="101", VARIANT="a", GEOMETRY="POINT (1 2)"),
    **as_written(HUGEINT=LONG, UHUGEINT=str(2**128 - 1), BIGNUM=LONG),
    "TIMESTAMP_NS": ("2024-03-01 00:30:00", MOMENT),
    "TIME WITH TIME ZONE": ("00:30:00+01", "00:30:00+01"),
    "BOOLEAN": ("true", True),
    "BLOB": (r"\xff\x00", b"\xff\0"),
    "DATE": ("2024-03-01", DAY),
    "INTERVAL": ("13 months 2 days -3 hours", WAIT),
}
DUCKDB = {kind: (f"'{text}'::{kind}", value) for kind, (text, value) in DUCKDB.items()} | {
    "ENUM": ("'b'::ENUM('a', 'b')", "b"),
    "NULL": ("NULL", None),
    "LIST": ("[1, 2]", [1, 2]),
    "ARRAY": ("array_value(1, 2)", [1, 2]),
    "MAP": ("MAP {'a': 1}", [("a", 1)]),
    "STRUCT": ("{'uuid': 1}", {"uuid": 1}),
    "TUPLE": ("(1, 2)", {"v1": 1, "v2": 2}),
    "UNION": ("union_value(a := 'x')", "x"),
    "TYPE": ("get_type(1)", "INTEGER"),
}
POLARS = {
    **{getattr(pl, f"{u}Int{bits}"): (7, 7) for u in ("", "U") for bits in (8, 16, 32, 64, 128)},
    **dict.fromkeys([pl.Float16, pl.Float32, pl.Float64], (1.125, 1.125)),
    **dict.fromkeys([pl.String, pl.Categorical, pl.Enum(["a"]), pl.Object], ("a", "a")),
    **dict.fromkeys([pl.List(pl.Int64), pl.Array(pl.Int64, 1)], ([1], [1])),
    pl.Decimal(6, 3): (Decimal("1.125"), 1.125),
    pl.Boolean: (True, True),
    pl.Binary: (b"\xff", b"\xff"),
    pl.Date: (DAY, DAY),
    pl.Time: (CLOCK, CLOCK),
    pl.Datetime("us", "Europe/Berlin"): (INSTANT, INSTANT),
    pl.Duration: (WAIT, WAIT),
    pl.Null: (None, None),
    pl.Struct({"a": pl.Int64}): ({"a": 1}, {"a": 1}),
    pl.Map(pl.String, pl.Int64): ({"a": 1}, [("a", 1)]),
    pl.Extension("shop.size", pl.Float64): (1.125, 1.125),
}


def psql(server, command):
    subprocess.run(["psql", "-q", "-v", "ON_ERROR_STOP=1", server, "-c", command], check=True)


def values(frame):
    return {name: as_arrow(frame[name]).to_pylist() for name in frame.columns}


def check_use(source, query, tmp_path):
    """The columns can be written in every format, and none stops a fit."""
    for suffix in ("csv", "parquet", "jsonl", "xlsx"):
        write_batches(Database.at(source, query).batches(), tmp_path / f"out.{suffix}")
    assert "MonthDayNano" not in (tmp_path / "out.csv").read_text()
    X = pd.concat([read_table(source, query=query)] * 30, ignore_index=True)
    X, y = X.assign(t=np.arange(60) // 10, x=np.arange(60) % 5), np.arange(60) % 7 / 10
    assert np.isfinite(EvolvingRegressor("linear", time="t", lean=True).fit(X, y).predict(X)).all()


def test_every_type_of_postgresql(server, tmp_path):
    psql(server, "CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (a int, b text)")
    psql(server, "CREATE DOMAIN price AS numeric(6, 3)")
    listed = """SELECT typname::text FROM pg_type WHERE typtype IN ('b', 'r', 'm') AND typarray > 0
        AND typname !~ '^reg|^(int2|oid|gts)vector$'"""  # but for those that only the catalogue has
    assert set(read_table(server, query=listed)["typname"]) <= {kind.strip('"') for kind in POSTGRESQL}
    cells = [f"(CASE WHEN i = 1 THEN '{text}' END)::{kind}" for kind, (text, _) in POSTGRESQL.items()]
    query = f"SELECT {', '.join(cells)} FROM generate_series(1, 2) i"
    found = dict(zip(POSTGRESQL, values(read_table(server, query=query)).values(), strict=True))
    assert found == {kind: [value, None] for kind, (_, value) in POSTGRESQL.items()}
    check_use(server, query, tmp_path)
    query = f"SELECT {', '.join(f'ARRAY[{one}]' for one in cells)} FROM generate_series(1, 2) i"
    found = dict(zip(POSTGRESQL, values(read_table(server, query=query)).values(), strict=True))
    assert found["int4"][0] == [7] and found["uuid"][0] == [UUID] and found["int4range"][0] == '{"[1,3)"}'
    check_use(server, query, tmp_path)


def test_every_type_of_duckdb(tmp_path):
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        listed = {kind for (kind,) in connection.sql("SELECT logical_type FROM duckdb_types()").fetchall()}
    cells = ", ".join(DUCKDB[kind][0] for kind in listed)
    found = dict(zip(listed, values(read_table(path, query=f"SELECT {cells}")).values(), strict=True))
    assert found == {kind: [DUCKDB[kind][1]] for kind in listed}
    check_use(path, f"SELECT {cells} FROM range(2)", tmp_path)
    check_use(path, f"SELECT {', '.join(f'[{DUCKDB[kind][0]}]' for kind in listed)} FROM range(2)", tmp_path)


def test_parquet_that_duckdb_writes(tmp_path):
    cells = f"INTERVAL '1 month 2 days 3 hours' AS a, '{UUID}'::UUID AS b, 1.125::DECIMAL(6, 3) AS c"
    duckdb.connect().sql(f"SELECT {cells} UNION ALL SELECT NULL, NULL, NULL").to_parquet(str(tmp_path / "t"))
    expected = {"a": [timedelta(days=32, hours=3), None], "b": [UUID, None], "c": [1.125, None]}
    assert values(read_table(tmp_path / "t")) == expected


def test_numbers_keep_their_size_beside_text_of_another_file(tmp_path):
    pl.DataFrame({"t": [1], "a": [Decimal("1.125")]}).write_parquet(tmp_path / "1.parquet")
    (tmp_path / "2.csv").write_text("t;a\n2;n/a\n")
    assert Table.of(read_table(tmp_path / "*")).raw(1).numbers.read(",")[0][0] == 1.125


def test_every_type_of_sqlite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "s.db")) as connection:
        connection.executescript(
            """CREATE TABLE t(whole, real, text, blob, empty, numbers, mixed);
            INSERT INTO t VALUES (9007199254740993, 1.125, '007', x'ff', NULL, 1, 1.125),
            (NULL, NULL, NULL, NULL, NULL, 1.125, 'n/a')"""
        )
    frame = read_table(path)
    assert [*values(frame).values()][:-1] == [
        *([one, None] for one in (2**53 + 1, 1.125, "007", b"\xff", None)),
        [1, 1.125],
    ]
    assert Table.of(frame).raw(6).numbers.read(",")[0][0] == 1.125
    check_use(path, "t", tmp_path)


def test_every_type_of_polars():
    listed = {one for one in vars(pl).values() if isinstance(one, type) and issubclass(one, pl.DataType)}
    assert listed - {pl.DataType, pl.BaseExtension, pl.Unknown} == {kind.base_type() for kind in POLARS}
    frame = pl.DataFrame(pl.Series(str(kind), [cell, None] * 30, kind) for kind, (cell, _) in POLARS.items())
    assert values(frame[:2]) == {str(kind): [value, None] for kind, (_, value) in POLARS.items()}
    frame = frame.with_columns(
        t=np.arange(60) // 10, nested=pl.Series([[2**100]] * 60, dtype=pl.List(pl.Int128))
    )
    model = EvolvingRegressor("linear", time="t", lean=True).fit(frame, np.arange(60) % 7 / 10)
    assert np.isfinite(model.predict(frame)).all()
    assert as_arrow(pl.Series([int(LONG)], dtype=pl.Int128)).to_pylist() == [LONG]


def test_a_lazy_frame_is_refused_by_name():
    import dask.dataframe as dd

    X = pd.DataFrame({"t": np.arange(60) // 10, "a": np.arange(60) % 7 / 10})
    model = EvolvingRegressor("linear", time="t", lean=True).fit(X, X["a"])
    for lazy in (dd.from_pandas(X, 2), pl.from_pandas(X).lazy(), duckdb.from_df(X)):
        with pytest.raises(DriftwiseError, match=f"X is a lazy {type(lazy).__name__}"):
            model.predict(lazy)
    with pytest.raises(DriftwiseError, match="y is a lazy Series"):
        model.fit(X, dd.from_pandas(X["a"], 2))


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinity_is_no_date_and_a_far_one_is_refused(server, tmp_path, kind):
    query = f"SELECT a::{kind} AS a FROM (VALUES ('infinity'), ('-infinity'), ('9999-12-30')) q(a)"
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        connection.execute(f"COPY ({query}) TO '{tmp_path}/t.parquet'")
    for frame in (
        *(read_table(one, query=query) for one in (server, path)),
        read_table(tmp_path / "t.parquet"),
    ):
        assert frame["a"].isna().tolist() == [True, True, False]
    for source in (server, path):
        with pytest.raises(DriftwiseError, match="'a' has dates outside the years"):
            read_table(source, query=f"SELECT '20240-01-01'::{kind} AS a")


@pytest.mark.parametrize(
    ("zone", "shown"),
    [("Asia/Tokyo", "08:30+09:00"), ("UTC", "23:30+00:00"), ("<+0530>-5:30", "05:00+05:30")],
)
def test_a_timestamptz_comes_in_the_zone_that_the_server_shows(server, monkeypatch, zone, shown):
    monkeypatch.setenv("PGTZ", zone)
    [found] = read_table(server, query=f"SELECT timestamptz '{INSTANT}' AS a")["a"]
    assert found == INSTANT and found.isoformat(timespec="minutes").endswith(shown)


def test_a_table_gives_one_model_from_postgresql_its_export_duckdb_and_parquet(server, run):
    psql(
        server,
        """SELECT setseed(0.1);
        CREATE TABLE orders AS SELECT timestamptz '2024-01-01' + i * interval '10 hours' AS placed,
            (1 + random() * 8)::numeric(6, 3) AS weight, nullif(i % 7, 0) AS items,
            CASE WHEN i % 9 > 0 THEN random() < 0.5 END AS rush,
            justify_interval(floor(random() * 2000) * interval '1 hour') - interval '5 hours' AS wait,
            date '2023-01-01' + floor(random() * 300)::int AS joined,
            time '06:00' + floor(random() * 600) * interval '1 minute' AS slot,
            md5((i % 5)::text)::uuid AS shop, 'size ' || i % 4 AS size, random() AS y
        FROM generate_series(0, 599) i;
        UPDATE orders SET y = y + weight + extract(epoch FROM wait) / 1e6 + coalesce(rush::int, 0)""",
    )
    psql(server, r"\copy orders TO orders.csv csv header")
    types = "{'weight': 'DECIMAL(6, 3)', 'wait': 'INTERVAL', 'shop': 'UUID', 'size': 'VARCHAR'}"
    with duckdb.connect("d.duckdb") as connection:
        connection.execute(f"CREATE TABLE orders AS FROM read_csv('orders.csv', types = {types})")
        connection.execute("SET GLOBAL TimeZone = 'Europe/Berlin'")
        write_batches(Database.at(server, "orders").batches(), Path("orders.parquet"))
        sources, found = [f"{server}#orders", "orders.csv", "d.duckdb", "orders.parquet"], []
        for source in sources:
            options = "--target y --time placed --period month --method linear --out m.dw"
            assert run(f"fit {source} {options}").status == 0
            found += [load("m.dw").predict(read_table(other)) for other in sources]
    np.testing.assert_allclose(found, [found[0]] * 16, rtol=1e-9)
    assert np.std(found[0] - read_table(sources[0])["y"].to_numpy(float)) < 0.35


def test_a_list_such_as_5_comma_3_does_not_make_decimals_a_thousand_times_larger(run):
    steps = np.arange(200)
    X = pd.DataFrame(
        {"t": steps // 20, "weight": 1.001 + steps % 37 / 8, "size": [f"{at % 4 + 1},5" for at in steps]}
    )
    y = X["weight"].rename("y") * 2 + steps % 3
    X.assign(y=y).to_csv("t.csv", index=False, float_format="%.3f")
    assert "--decimal" in run("fit t.csv --target y --time t --method linear --out m.dw").err
    typed = EvolvingRegressor("linear", time="t").fit(X, y)
    np.testing.assert_allclose(typed.predict(read_table("t.csv")), typed.predict(X), rtol=1e-4)


@pytest.mark.parametrize(
    ("zone", "moment"),
    [
        ("America/New_York", "9999-12-31 23:59:59"),
        ("Europe/Berlin", "9999-12-31 23:59:59+00"),
        ("Asia/Tokyo", "0001-01-01"),
    ],
)
def test_the_first_and_last_moment_are_read_in_any_zone(server, monkeypatch, tmp_path, zone, moment):
    monkeypatch.setenv("PGTZ", zone)
    query = f"""SELECT a, extract(epoch FROM a)::int8 AS seconds
        FROM (VALUES (timestamptz '{moment}'), ('2024-03-01')) q(a)"""
    frame = read_table(server, query=query)
    [batch] = Database.at(server, query).batches()
    assert (batch["a"].cast("int64").to_numpy() // 10**6).tolist() == frame["seconds"].tolist()
    assert frame["a"][1].timestamp() == frame["seconds"][1]
    if moment > "1677" or not pd.__version__.startswith("2."):  # pandas 2 crashes as it prints one so early
        assert f"{moment[:10]} " in str(frame)
    check_use(server, query, tmp_path)


def test_the_end_of_the_day_is_86400_seconds(server, tmp_path):
    query = "SELECT a::time AS a FROM (VALUES ('24:00'), ('00:00'), ('00:30'), (NULL)) q(a)"
    with duckdb.connect(path := str(tmp_path / "d.duckdb")) as connection:
        connection.execute(f"COPY ({query}) TO '{tmp_path}/t.parquet'")
    for frame in (
        *(read_table(one, query=query) for one in (server, path)),
        read_table(tmp_path / "t.parquet"),
    ):
        np.testing.assert_array_equal(Table.of(frame).raw(0).seconds[0], [86_400, 0, 1800, np.nan])
        assert frame["a"][0] == timedelta(days=1)
    check_use(server, f"{query} LIMIT 2", tmp_path)


def test_durations_are_read_as_pandas_and_polars_write_them_in_json():
    seconds = [-93_206, -86_400, -0.5, 1.5, 93_206]
    waits = pd.DataFrame({"a": pd.to_timedelta(seconds, "s")})
    for text in (waits.to_json(orient="records", date_format="iso"), pl.from_pandas(waits).write_json()):
        column = Table.of(json.loads(text)).raw(0)
        assert column.holds_durations and column.seconds[0].tolist() == seconds
