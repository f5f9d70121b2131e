"""A table that is written and read again is the same table, and gives the same model."""

import json
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from driftwise import EvolvingClassifier, FitSettings, read_table
from driftwise.estimators import as_estimator
from driftwise.io.readers import read_batches, read_whole
from driftwise.io.writers import write_batches
from driftwise.model.fitting import fit_model

pytestmark = pytest.mark.filterwarnings("error")

WORDS = st.lists(
    st.text('bcé高 ,;|"\n#=', max_size=5).map("w{}w".format), min_size=2, max_size=3, unique=True
)


def as_arff(frame):
    kinds = {"date": 'date "dd/MM/yyyy HH:mm"', "x": "real", "n": "integer"}
    header = "".join(f"@attribute {name} {kinds.get(name, 'string')}\n" for name in frame)
    cells = frame.assign(date=frame.date.dt.strftime("%d/%m/%Y %H:%M"), took=frame.took.map(str)).astype(
        object
    )
    rows = (",".join("?" if pd.isna(cell) else repr(cell) for cell in row) for row in cells.to_numpy())
    return f"@relation r\n{header}@data\n" + "\n".join(rows)


@settings(max_examples=5, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32), size=st.sampled_from([1e-4, 1, 1e9]), words=WORDS, labels=WORDS)
def test_every_format_gives_the_same_model(seed, size, words, labels, encode, tmp_path_factory):
    rng, n, folder = np.random.default_rng(seed), 60, tmp_path_factory.mktemp("formats")
    X = pd.DataFrame(
        {
            "date": pd.Timestamp("2023-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 3000, n)), unit="h"),
            "x": np.where(rng.random(n) < 0.1, np.nan, size * rng.normal(size=n)),
            "n": rng.integers(-5, 5000, n),
            "word": rng.choice(words, n),
            "flag": rng.random(n) < 0.5,
            "took": pd.to_timedelta(rng.integers(0, 4000, n), unit="min"),
        }
    )
    frame = X.assign(label=rng.choice(labels, n))
    expected = EvolvingClassifier("linear", time="date", period="month").fit(X, frame.label)
    for suffix in ("csv", "tsv.gz", "jsonl", "parquet", "xlsx"):
        write_batches([pa.Table.from_pandas(frame)], folder / f"t.{suffix}")
    (folder / "t.arff").write_text(as_arff(frame), encoding="utf-8")
    (folder / "parts").mkdir()
    for part in range(12):
        frame[5 * part : 5 * part + 5].to_parquet(folder / "parts" / f"{part}.parquet")
    for path in folder.iterdir():
        model = as_estimator(fit_model(FitSettings("linear"), *encode(path, period="month")))
        assert list(model.classes_) == list(expected.classes_), path.name
        for rows in (X, read_table(path)):
            np.testing.assert_array_equal(model.predict_proba(rows), expected.predict_proba(X), path.name)


TYPED = {
    "took": (pa.array([timedelta(hours=25, minutes=49)]), "1 days 01:49:00"),
    "until": (pa.array([datetime(9999, 12, 31)]), "9999-12-31 00:00:00"),
    "day": (pa.array([date(2024, 2, 29)]), "2024-02-29"),
    "at": (pa.array([time(1, 2, 3)]), "01:02:03"),
    "month": (pa.array(pd.Series(pd.period_range("2023-01", periods=1, freq="M"))), "2023-01"),
    "band": (pa.array(pd.Series(pd.interval_range(0.0, 1.0))), "(0.0, 1.0]"),
    "old": (pa.array([date(1850, 1, 1)]), "1850-01-01"),
    "early": (pa.array([timedelta(hours=-1)]), "-1 days +23:00:00"),
    "zoned": (pa.array([0], pa.timestamp("ms", "Europe/Oslo")), "1970-01-01 01:00:00+0100"),
    "fine": (pa.array([10**18 + 1], pa.timestamp("ns")), "2001-09-09 01:46:40.000000001"),
    "code": (pa.array([2**60 + 1]), "1152921504606846977"),
    "digits": (pa.array(["12"]), "12"),
    "store": (pa.array([7]).dictionary_encode(), "7"),
    "x": (pa.array([0.1 + 0.2]), "0.30000000000000004"),
    "price": (pa.array([Decimal("1.25")]), "1.25"),
}


@pytest.fixture
def rewritten(tmp_path):
    """Writes many types, and a row of missing values, as `predict` would. Gives what is read back."""
    table = pa.table({name: cells.take([0, None]) for name, (cells, _) in TYPED.items()} | {"row": [1, 2]})
    pq.write_table(table, tmp_path / "in.parquet")

    def rewrite(suffix):
        write_batches(read_batches(tmp_path / "in.parquet"), tmp_path / f"out.{suffix}")
        first, second = read_whole(tmp_path / f"out.{suffix}").drop_columns("row").to_pylist()
        assert set(second.values()) == {None}
        return first

    return rewrite


@pytest.mark.parametrize(
    ("suffix", "kept"),
    [
        ("csv", []),
        ("jsonl", ["code", "store", "x", "price"]),
        ("xlsx", ["took", "day", "at", "store", "x", "price"]),
        ("parquet", list(TYPED)),
    ],
)
def test_values_keep_their_type_or_are_spelled_out(suffix, kept, rewritten):
    expected = {name: cells[0].as_py() if name in kept else text for name, (cells, text) in TYPED.items()}
    if suffix == "xlsx":
        expected["until"] = date(9999, 12, 31)
    assert rewritten(suffix) == expected


def test_json_keeps_its_lists_and_mixed_values(saved, tmp_path):
    records = [
        {"a": [1, {"b": None}], "c": 1.125, "d": "12", "e": 2**70},
        {"a": None, "c": "n/a", "d": "x", "e": 1},
    ]
    write_batches(read_batches(saved("\n".join(map(json.dumps, records)))), tmp_path / "out.jsonl")
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == records


def test_a_workbook_that_needs_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 2000)
    write_batches([pa.table({"a": range(200), "b": range(200)})], tmp_path / "out.xlsx")
    assert list(read_table(tmp_path / "out.xlsx").a) == list(range(200))
