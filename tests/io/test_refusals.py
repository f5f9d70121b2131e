"""Damaged and oversized files get a message, and never a crash or a misread."""

import csv
import gzip
import io
import os
import random
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from driftwise import DriftwiseError, DriftwiseWarning
from driftwise.data import capacity
from driftwise.io import arff
from driftwise.io.readers import read_whole


@pytest.fixture
def read(saved):
    return lambda content: read_whole(saved(content))


ROWS = "a,b,c\n" + "1,2,3\n" * 20
REFUSED = {
    "empty": ("", "empty"),
    "a long row": (ROWS + "1,2,3,4\n", "Line 22 has 4 cells"),
    "unquoted decimal commas": ("d,b,c\n2024-01-01,2,5,x\n2024-01-02,3,5,y\n", "Line 2 has 4 cells"),
    "an open quote": (ROWS + '1,"2,3\n' + "1,2,3\n" * 3, "Line 22 opens a quotation mark"),
    "a quote that swallows rows": (ROWS + '1,"2,3\n1,2,3\n1,"2,3\n', "Line 22 opens a quotation mark"),
    "a cut gzip": (gzip.compress(ROWS.encode())[:-9], "cut short"),
    "a cut parquet": (pd.DataFrame({"a": [1]}).to_parquet()[:-9], "Parquet file is damaged"),
    "an image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not text"),
    "two encodings": ("a,b\né,é\n".encode() + b"\xe9,1\n", "Line 3 is not UTF-8"),
    "bad json": ('{"a": 1}\n{"a": \n', "Line 2 is not one JSON object"),
    "a comment above json": ('// export\n{"a": 1, "b": 2}\n', "Line 1 is not one JSON object"),
    "a short arff row": ("@relation r\n@attribute a real\n@attribute b real\n@data\n1\n", "Line 5"),
    "an arff date in another format": (
        '@relation r\n@attribute a date "dd/MM/yyyy"\n@data\n12/31/2024\n',
        "declared as dates like 'dd/MM/yyyy', but has '12/31/2024'",
    ),
    "a relational attribute": ("@relation r\n@attribute bag relational\n@data\n", "Line 2 declares a table"),
    "too many columns": (("a," * 20_001 + "a\n") * 2, "20,002 columns"),
    "a long cell": (ROWS + "1,2," + "x" * (2 << 20), "column 'c' is longer than 1 MiB"),
    "a long cell, repeated": (
        pd.DataFrame({"c": pd.Series(["x" * (2 << 20)] * 3, dtype=object)}).to_parquet(),
        "column 'c' is longer than 1 MiB",
    ),
    "an endless line": ("x" * (21 << 20), "line is longer"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_the_message_names_the_cause(case, read):
    content, message = REFUSED[case]
    with pytest.raises(DriftwiseError, match=message):
        read(content)


def test_short_rows_are_counted(read):
    with pytest.warns(DriftwiseWarning, match="2 rows with fewer cells.*line 22"):
        assert read(ROWS + "4,5\n6,7\n")["c"].to_pylist()[-3:] == ["3", None, None]


def test_a_company_called_total_is_not_a_totals_row(read):
    assert read("firm,t,v\nEni,1,2\nTotal,1,3\nEni,2,4\nTotal,2,4\n").num_rows == 4


def test_too_many_cells_are_refused_before_they_are_read(read, monkeypatch):
    monkeypatch.setattr(capacity, "MOST_TRAINING_CELLS", 999)
    monkeypatch.setattr(arff, "_CELLS_IN_A_BATCH", 10)
    header = "@relation r\n" + "@attribute a real\n" * 10 + "@data\n"
    with pytest.raises(DriftwiseError, match="more than 999 cells"):  # and not for the broken second row
        read(header + "{0 1}\n" + "{77 1}\n" * 99)


def test_a_full_disk_under_standard_input_is_named(monkeypatch):
    if not os.path.exists("/dev/full"):
        pytest.skip("There is no /dev/full")
    opener = Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, mode: opener(Path("/dev/full") if "w" in mode else path, mode)
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ROWS.encode())))
    with pytest.raises(DriftwiseError, match=r"No space left.*TMPDIR"):
        read_whole(Path("-"))


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "sales.csv").touch()
    with pytest.raises(DriftwiseError, match=r"Did you mean 'sales\.csv'"):
        read_whole(tmp_path / "sale.csv")


def archive_of(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: archive_of({"t.csv": content})])
def test_a_file_that_unpacks_too_far(pack, read, monkeypatch):
    monkeypatch.setattr(capacity, "FREELY_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(DriftwiseError, match="unpacks to more than"):
        read(pack(b"1,2,3\n" * 1_000_000))


def test_an_archive_writes_nothing(read, tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    assert read(archive_of({"../escaped.csv": ROWS})).num_rows == 20
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inner", "table"]
    with pytest.raises(DriftwiseError, match="2 files"):
        read(archive_of({"a.csv": ROWS, "b.csv": ROWS}))


def test_a_far_cell_in_a_workbook(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    with pytest.raises(DriftwiseError, match="stray cells"):
        read(file.getvalue())


CELLS = st.text('ab ,;"\n\té1.', max_size=8).map(lambda text: f"x{text}")


@given(
    rows=st.lists(st.tuples(CELLS, CELLS, st.integers().map(str)), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
@pytest.mark.filterwarnings("ignore:The file is not UTF-8")
def test_any_cells_come_back_as_written(rows, separator, ending, encoding, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator=ending).writerows([("p", "q", "r"), *rows])
    assert read_whole(path).to_pylist() == [dict(zip("pqr", row, strict=True)) for row in rows]


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 10])):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice(
            [rng.randbytes(1), b"", *rb'" , ; - . 9e999 00000 / : { [ % T'.split(), b"\n", b"\r"]
        )
        content[at : at + rng.choice([0, 1, 1, 5, 60])] = piece
    return bytes(content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content)


def samples(table):
    workbook = io.BytesIO()
    table.to_excel(workbook, index=False, engine="xlsxwriter")
    stamps = pd.to_datetime(table.date).dt.strftime("%d/%m/%Y %H:%M+01:00")
    arff = "@relation r\n" + "".join(f"@attribute {name} string\n" for name in table.columns.drop("city"))
    return {
        "csv": table.to_csv(index=False).encode(),
        "european": table.assign(date=stamps).to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
        "zip": archive_of({"t.csv": table.to_csv()}),
        "parquet": table.assign(date=pd.to_datetime(table.date)).to_parquet(compression=None),
        "workbook": workbook.getvalue(),
        "json": table.to_json(orient="records", lines=True).encode(),
        "arff": (arff + "@data\n" + table.drop(columns="city").to_csv(index=False, header=False)).encode(),
    }


@pytest.mark.filterwarnings("error", "ignore::driftwise.DriftwiseWarning")
@pytest.mark.parametrize("kind", ["csv", "european", "zip", "parquet", "workbook", "json", "arff"])
def test_fuzzed_files_give_rows_or_a_clean_error(kind, clean, encode, tmp_path, fuzz_rounds):
    content, refused = samples(clean[:12])[kind], 0
    for seed in range(fuzz_rounds):
        (tmp_path / "fuzzed").write_bytes(mutated(content, random.Random(seed)))
        try:
            _, data = encode(tmp_path / "fuzzed")
        except DriftwiseError:
            refused += 1
        else:
            assert not (abs(data.x) == float("inf")).any()
    assert refused
