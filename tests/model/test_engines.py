"""Dask and Spark give the local numbers. Both run on 127.0.0.1."""

import os
import re
import shutil
import sys
import threading
import time
from functools import cache
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

from driftwise import DriftwiseError, EvolvingClassifier, EvolvingRegressor, read_table
from driftwise.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KINDS = ["plain", "entities", "series", "events"]
START = pd.Timestamp("2024-01-01")


@cache
def case(kind):
    """A model, its next rows, and its logs by name."""
    rng, (week, shop) = np.random.default_rng(0), np.divmod(np.arange(14 * 300), 300)
    shop = shop if kind == "series" else rng.integers(300, size=len(shop))
    hours = 0 if kind == "series" else rng.integers(7 * 24, size=len(shop))
    frame = pd.DataFrame(
        {"date": START + pd.to_timedelta(7 * 24 * week + hours, "h"), "x": rng.normal(size=len(shop))}
    )
    frame["kind"] = rng.choice(["a", "b"], len(shop))
    if kind != "plain":
        frame["shop"] = [f"S{one}" for one in shop]
    score, logs = frame["x"] + rng.normal(size=300)[shop] + rng.normal(size=len(shop)), {}
    if kind == "events":
        frame["agent"] = rng.integers(40, size=len(shop))
        at = START + pd.to_timedelta(rng.integers(-20 * 24, 14 * 7 * 24, 9000), "h")
        calls = pd.DataFrame(
            {"at": at, "amount.net": rng.gamma(2, 9, 9000), "way": rng.choice(["web", "desk"], 9000)}
        )
        logs["calls"] = calls.assign(shop=[f"s{one}" for one in rng.integers(300, size=9000)])
        logs["shifts"] = pd.DataFrame({"agent": rng.integers(40, size=900).astype(float), "at": at[:900]})
    reading, past = {"time": "date", "period": "week", "horizon": 2}, week < 12
    events = {name: (log, "shop" if name == "calls" else "agent", "at") for name, log in logs.items()} or None
    if kind == "series":
        model = EvolvingRegressor("ets", **reading, series="shop").fit(frame[past], 20 + score[past])
    else:
        method = "auto" if kind == "plain" else "linear"
        model = EvolvingClassifier(method, **reading).fit(frame[past], 1 * (score[past] > 0), events=events)
    return model, frame[~past].sample(frac=1, random_state=0).assign(row=range(600)), logs


def local(kind):
    model, rows, logs = case(kind)
    return model.score_frame(rows, logs or None)


def same(found, wanted):
    pd.testing.assert_frame_equal(
        found, wanted, check_dtype=False, check_index_type=False, rtol=1e-12, atol=1e-14
    )


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        pytest.skip("Spark needs Java.")
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # quick to start
        options = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "3"}
        options |= {
            "spark.sql.session.timeZone": "Asia/Tokyo",
            "spark.sql.execution.arrow.pyspark.enabled": "true",
        }
        with SparkSession.builder.master("local[1]").config(map=options).getOrCreate() as session:
            yield session


@pytest.mark.parametrize("kind", KINDS)
def test_a_local_frame_gets_the_columns_of_predict(kind):
    model, rows, logs = case(kind)
    wanted = local(kind)
    np.testing.assert_array_equal(wanted["prediction"], model.predict(rows, events=logs or None))
    assert wanted.index.equals(rows.index) and list(wanted)[: rows.shape[1]] == list(rows)
    for frame in (
        pl.from_pandas(rows),
        pl.from_pandas(rows).lazy(),
        pa.Table.from_pandas(rows, preserve_index=False),
    ):
        found = model.score_frame(
            frame, {name: pl.from_pandas(one).lazy() for name, one in logs.items()} or None
        )
        assert type(found) is type(frame)
        found = found.collect() if isinstance(found, pl.LazyFrame) else found
        same(found.to_pandas(), wanted.reset_index(drop=True))


@pytest.mark.parametrize("kind", KINDS)
def test_dask_gives_the_local_numbers_in_their_order(kind, client):
    model, rows, logs = case(kind)
    events = {
        name: dd.from_pandas(log.set_index("at"), 7) if name == "calls" else log for name, log in logs.items()
    }
    found = model.score_frame(dd.from_pandas(rows, 3, sort=False), events or None)
    assert isinstance(found, dd.DataFrame) and found.npartitions == 3
    same(found.compute(), local(kind))
    assert not any(client.run(lambda: "torch" in sys.modules).values())


def test_dask_gives_them_after_a_worker_is_killed(client):
    model, rows, logs = case("events")
    frame = dd.from_pandas(rows, 12, sort=False).map_partitions(
        lambda part: time.sleep(0.2) or part, meta=rows
    )
    found = model.score_frame(frame, {name: dd.from_pandas(log, 5) for name, log in logs.items()})
    victim = next(iter(client.run(os.getpid).values()))
    killer = threading.Timer(1.5, os.kill, (victim, 9))
    killer.start()
    computed = found.compute()
    assert killer.finished.is_set()
    same(computed, local("events"))
    client.wait_for_workers(2)


def test_a_lazy_frame_is_checked_at_once_and_its_log_as_a_whole(client):
    model, rows, logs = case("events")
    frame = dd.from_pandas(rows, 3, sort=False)
    for given, message in (((frame.drop(columns="x"), logs), "'x' is missing"), ((frame,), "--events")):
        with pytest.raises(DriftwiseError, match=message):
            model.score_frame(*given)
    stale = logs | {"calls": dd.from_pandas(logs["calls"].query("at < '2024-02'"), 4)}
    with pytest.raises(DriftwiseError, match="The log ends"):
        model.score_frame(frame, stale).compute()


@pytest.mark.parametrize("kind", KINDS)
def test_spark_gives_the_local_numbers(kind, spark):
    model, rows, logs = case(kind)
    events = {name: spark.createDataFrame(log) if name == "calls" else log for name, log in logs.items()}
    found = model.score_frame(spark.createDataFrame(rows).repartition(2), events or None)
    same(found.toPandas().sort_values("row", ignore_index=True), local(kind).reset_index(drop=True))


def other_keys(log):
    return log.assign(shop=log["shop"] + "000")


def test_other_keys_are_refused_however_small_the_parts(client, spark, folder, capsys):
    model, rows, logs = case("events")
    wrong = logs | {"calls": other_keys(logs["calls"])}
    with pytest.raises(DriftwiseError, match="keys do not match"):
        model.score_frame(dd.from_pandas(rows, 20, sort=False), wrong).compute()
    spark.conf.set("spark.sql.shuffle.partitions", "200")
    found = model.score_frame(spark.createDataFrame(rows.assign(Prediction=0)), wrong)
    spark.conf.set("spark.sql.shuffle.partitions", "6")
    with pytest.raises(Exception, match="keys do not match"):
        found.collect()
    assert "prediction.1" in found.columns
    rows.to_parquet("small", partition_cols=["agent"], index=False)
    wrong["calls"].to_parquet("calls.parquet")
    assert main([*folder[:2], "small", *folder[3:]]) == 2 and "keys do not match" in capsys.readouterr().err


def test_a_fit_takes_each_lazy_frame(spark):
    import duckdb

    rows = case("entities")[1].assign(y=lambda rows: rows["x"] + rows["row"] % 3).drop(columns="row")
    model = EvolvingRegressor("linear", time="date", period="day")
    wanted = model.fit(rows, "y").predict(rows)
    lazy = dd.from_pandas(rows, 3, sort=False), pl.from_pandas(rows).lazy(), duckdb.from_df(rows)
    for frame in (*lazy, spark.createDataFrame(rows).coalesce(1)):
        np.testing.assert_allclose(model.fit(frame, "y").predict(rows), wanted)


@pytest.mark.thorough
def test_the_examples_of_the_reference_agree(spark, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, rows, logs = case("events")
    cases = rows.rename(columns={"shop": "customer", "x": "age"})[["date", "customer", "age"]]
    purchases = logs["calls"].rename(columns={"shop": "customer", "at": "time", "amount.net": "amount"})
    purchases = purchases.drop(columns="way").assign(customer=purchases["customer"].str.upper())
    model = EvolvingClassifier("linear", time="date", period="day")
    model.fit(
        cases, cases["age"] + np.sin(rows["row"]) > 0, events={"purchases": (purchases, "customer", "time")}
    )
    model.save("shop.dw")
    model.save_mlflow("served")
    for name, frame in (("cases", cases), ("purchases", purchases)):
        Path(name).mkdir()
        frame.to_parquet(f"{name}/0.parquet", index=False, coerce_timestamps="us")
    page = (Path(__file__).parents[2] / "docs/reference/large-data.md").read_text()
    # Spark's own folder is still the one in which it started.
    source = "".join(re.findall(r"(?s)```python\n(.*?)```", page))
    exec(re.sub(r'parquet\(\s*"', f'parquet("{tmp_path}/', source), {})
    assert main(re.search(r"driftwise (predict.*)", page)[1].split()) == 0
    wanted = np.sort(model.predict_proba(cases, events=purchases)[:, 1])
    for name in ("scored", "scored-by-spark", "scored-by-mlflow", "scored-here"):
        found = pd.read_parquet(name)
        found = pd.DataFrame(found["scores"].tolist()) if "scores" in found else found
        np.testing.assert_allclose(np.sort(found["proba_True"]), wanted, rtol=1e-9)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, rows, logs = case("events")
    model.save("m.dw")
    rows.to_parquet("in", partition_cols=["kind"], index=False, max_rows_per_file=100, row_group_size=100)
    for name, log in logs.items():
        log.to_parquet(f"{name}.parquet")
    return [
        "predict",
        "m.dw",
        "in",
        "--events",
        "calls.parquet",
        "--events",
        "shifts.parquet",
        "--out",
        "out",
    ]


@pytest.mark.parametrize("where", ["here", "jobs", "scheduler"])
def test_a_folder_is_scored_a_file_at_a_time(folder, where, client, tmp_path):
    options = {"here": [], "jobs": ["--jobs", "2"], "scheduler": ["--scheduler", client.scheduler.address]}
    assert main([*folder, *options[where]]) == 0
    found = read_table("out").sort_values("row")
    np.testing.assert_allclose(found["proba_1"].astype(float), local("events")["proba_1"], rtol=1e-12)
    names = [
        {path.relative_to(tmp_path / one) for path in (tmp_path / one).rglob("*.parquet")}
        for one in ("in", "out")
    ]
    assert names[0] == names[1] and (tmp_path / "out" / "_SUCCESS").exists()


def test_a_stopped_run_leaves_whole_new_files_and_no_other_file_is_replaced(folder, tmp_path, monkeypatch):
    from driftwise.io import writers

    assert main(folder) == 0
    usual, calls = writers._write_parquet, []

    def stopping(batches, file):
        calls.append(file.write(b"PAR1") if len(calls) == 2 else usual(batches, file))
        if len(calls) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(writers, "_write_parquet", stopping)
        assert main(folder) == 130
    left = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [len(pd.read_parquet(path)) for path in left] == [100, 100]
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert main(folder) == 2 and all(path.exists() for path in left)
    assert main([*folder[:-1], "in"]) == main([*folder[:-1], "one.csv", "--jobs", "2"]) == 2
