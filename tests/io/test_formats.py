"""Every way to save a table gives the rows that the clean CSV gives."""

import bz2
import csv
import gzip
import io
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, DriftwiseWarning
from driftwise.io import readers, sources

pytestmark = pytest.mark.filterwarnings("error")


def text(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def spelled(table, column, spell):
    return table.assign(**{column: table[column].map(spell, na_action="ignore")})


def german(number, places=2):
    return f"{number:,.{places}f}".translate(str.maketrans(",.", ".,"))


def in_germany(table):
    table = spelled(spelled(table, "amount", lambda v: f"{german(v)} €"), "count", lambda v: german(v, 0))
    table = spelled(
        spelled(table, "share", lambda v: german(v, 3)), "member", {True: "WAHR", False: "FALSCH"}
    )
    table["date"] = pd.to_datetime(table.date).dt.strftime("%d.%m.%Y")
    return text(table, sep=";", lineterminator="\r\n").encode("utf-8-sig")


def as_arff(table):
    header = "% a comment\n@RELATION sales\n" + "".join(f"@attribute '{name}' string\n" for name in table)
    rows = table.map(lambda cell: "?" if pd.isna(cell) else repr(cell)).agg(", ".join, axis=1)
    return header + "@data\n" + "\n".join(rows) + ",\n"


def as_sparse_arff(table):
    rows = [
        ",".join(
            f"{at} {'?' if pd.isna(cell) else repr(cell)}" for at, cell in enumerate(row) if cell is not False
        )
        for row in table.to_numpy()
    ]
    return as_arff(table).split("@data")[0] + "@data\n" + "".join(f"{{{row}}}\n" for row in rows)


def as_workbook(table, **options):
    file = io.BytesIO()
    table.assign(date=pd.to_datetime(table.date)).to_excel(file, index=False, engine="xlsxwriter", **options)
    return file.getvalue()


def from_r(table, sep):
    return text(
        table.set_axis(map(str, range(1, 91))),
        sep=sep,
        index=True,
        index_label=False,
        quoting=csv.QUOTE_NONNUMERIC,
    )


FORMS = {
    "tabs": lambda t: text(t, sep="\t"),
    "semicolons": lambda t: text(t, sep=";"),
    "bars": lambda t: text(t, sep="|"),
    "sep line": lambda t: "sep=;\r\n" + text(t, sep=";"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "space after commas": lambda t: text(t, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "bzip2": lambda t: bz2.compress(text(t).encode()),
    "xz": lambda t: lzma.compress(text(t).encode()),
    "zip": lambda t: zipped({"a/t.csv": text(t), "__MACOSX/a/._t.csv": "x", "readme.txt": "hello"}),
    "zipped workbook": lambda t: zipped({"t.xlsx": as_workbook(t)}),
    "parquet": lambda t: t.assign(date=pd.to_datetime(t.date), city=t.city.astype("category")).to_parquet(),
    "workbook": as_workbook,
    "workbook with a margin": lambda t: as_workbook(t, startrow=3, startcol=2),
    "json lines": lambda t: t.to_json(orient="records", lines=True),
    "arff": as_arff,
    "sparse arff": as_sparse_arff,
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "german spreadsheet": in_germany,
    "thousands commas": lambda t: text(spelled(t, "count", "{:,}".format)),
    "thousands spaces": lambda t: text(spelled(t, "amount", lambda v: f"{v:,}".replace(",", "\u202f"))),
    "thousands apostrophes": lambda t: text(spelled(t, "amount", lambda v: f"CHF {v:,}".replace(",", "'"))),
    "dollars": lambda t: text(spelled(t, "amount", lambda v: f"${v:,}" if v > 0 else f"(${-v:,})")),
    "percent": lambda t: text(spelled(t, "share", "{:.1%}".format)),
    "byte-order mark": lambda t: text(t).encode("utf-8-sig"),
    "utf-16": lambda t: text(t, sep="\t").encode("utf-16"),
    "utf-16 without a mark": lambda t: text(t).encode("utf-16-be"),
    "crlf": lambda t: text(t, lineterminator="\r\n"),
    "cr": lambda t: text(t, lineterminator="\r"),
    "no last line end": lambda t: text(t).rstrip(),
    "titles": lambda t: "Sales, by day\nExported:,2024-01-01\n\n" + text(t),
    "padded titles": lambda t: "Sales, by day;;;;;;;\n;;;;;;;\n" + text(t, sep=";", decimal=","),
    "comments": lambda t: "# one, two, three, four, five\n" + text(t),
    "empty lines": lambda t: text(t).replace("\n", "\n\n  \n", 7),
    "empty columns": lambda t: "".join(f",{line},,\n" for line in text(t).splitlines()),
    "separator ending each row": lambda t: text(t).replace("\n", ",\n").replace(",\n", "\n", 1),
    "stray spaces": lambda t: text(t.map(" {} ".format, na_action="ignore").add_suffix(" ")),
    "no-break spaces": lambda t: text(t).replace("São Paulo", "São\xa0Paulo", 3),
    "zero padding": lambda t: text(t).replace("Köln", "Köln\0\0"),
    "upper-case names": lambda t: text(t.rename(columns=str.upper)),
    "r": lambda t: from_r(t, ","),
    "r with spaces": lambda t: from_r(t, " "),
    "pandas index": lambda t: text(t, index=True),
    "identifiers and free text": lambda t: text(
        t.assign(
            order_id=np.arange(90)[::-1] * 7, note=[f"note\n{row}" for row in range(90)], shipped=t.date, k=1
        )
    ),
    **{
        f"missing as {mark}": lambda t, mark=mark: text(t, na_rep=mark)
        for mark in ("NA", "n/a", "NaN", "NULL", "None", "?", "-", "#N/A", ".")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_reads_as_the_clean_file(form, clean, reads_as_clean):
    reads_as_clean(FORMS[form](clean))


@pytest.mark.parametrize(
    "form", ["identifiers and free text", "german spreadsheet", "utf-16", "cr", "json lines", "parquet"]
)
def test_a_large_file_is_read_in_blocks_and_shrunk(form, clean, reads_as_clean, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1001)
    monkeypatch.setattr(readers, "_BYTES_KEPT_AS_READ", 2000)
    reads_as_clean(FORMS[form](clean))


def test_the_clean_file_is_itself_read_rightly(clean, encode, tmp_path):
    clean.to_csv(tmp_path / "t.csv", index=False)
    schema, data = encode(tmp_path / "t.csv")
    numbers = clean[["amount", "count", "share", "member"]].to_numpy(np.float32)
    np.testing.assert_array_equal(data.x[:, [0, 1, 2, 5]], numbers)
    assert list(np.array(schema.encoders[4].categories)[data.x[:, 4].astype(int)]) == list(clean.zip)
    assert list(schema.plan.target.classes[data.y]) == list(clean.label)


def test_standard_input(clean, reads_as_clean, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(in_germany(clean)))))
    reads_as_clean(Path("-"))


def test_a_sheet_is_chosen_by_name_or_number(clean, reads_as_clean, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        clean.to_excel(book, sheet_name="Sales", index=False)
        clean[:10].to_excel(book, sheet_name="Draft", index=False)
        clean.to_excel(book, sheet_name="Final", index=False, startrow=2)
        book.sheets["Final"].write(0, 0, "Sales by day")
    reads_as_clean(path, sheet="final")
    reads_as_clean(path, sheet="3")
    with pytest.warns(DriftwiseWarning, match="100 rows that they repeat are counted once"):
        reads_as_clean(path)
    with pytest.raises(DriftwiseError, match="Did you mean 'Final'"):
        reads_as_clean(path, sheet="Finale")


def test_totals_notes_and_repeated_headers_are_skipped_with_a_warning(clean, reads_as_clean):
    with pytest.warns(DriftwiseWarning, match="2 rows of notes or totals .* from 'Total' on"):
        reads_as_clean(text(clean) + "Total,12.5,7,,,,,\nSource: our ledger\n")
    with pytest.warns(DriftwiseWarning, match="1 row repeating the header"):
        reads_as_clean(text(clean[:40]) + text(clean[40:]))
    with pytest.warns(DriftwiseWarning, match="7 rows with only empty cells"):
        reads_as_clean(text(clean).replace("\n", "\n,,,,,,,\n", 7))
    with pytest.warns(DriftwiseWarning, match="2 rows of comments.*line 2"):
        reads_as_clean(text(clean).replace("\n", "\n# checked, and found sound\n", 2))


def test_duplicate_names_stay_apart(clean, encode, tmp_path):
    clean.rename(columns={"count": "amount"}).to_csv(tmp_path / "t.csv", index=False)
    _, data = encode(tmp_path / "t.csv")
    assert [column.name for column in data.columns[:2]] == ["amount", "amount.1"]
    np.testing.assert_array_equal(data.x[:, 1], clean["count"])


@pytest.mark.parametrize(
    ("name", "target", "time", "shape", "first", "first_row"),
    [
        ("occupancy.txt", "Occupancy", "date", (8143, 5), "2015-02-04", [23.18, 27.272, 426]),
        ("chess.csv", "outcome", "year,month,day", (533, 6), "2007-12-07", [19, 0, 1266]),
        ("house_sales.csv", "propertyType", "datesold", (29_580, 3), "2007-02-07", [2607, 525_000, 4]),
    ],
)
def test_public_files_as_their_makers_saved_them(
    name, target, time, shape, first, first_row, encode, outside_data
):
    schema, data = encode(outside_data(f"raw/{name}"), target, time, period="day")
    assert (data.x.shape, schema.plan.clock.label(0)) == (shape, first)
    np.testing.assert_allclose(data.x[0, :3], first_row, rtol=1e-6)


def test_the_public_file_with_semicolons(encode, outside_data):
    path = outside_data("raw/absenteeism.csv")
    _, data = encode(path, "Social drinker", "Month of absence")
    load = data.x[:, [column.name for column in data.columns].index("Work load Average/day")]
    expected = pd.read_csv(path, sep=";")["Work load Average/day "]
    np.testing.assert_allclose(np.sort(load), np.sort(expected), rtol=1e-6)


def test_the_public_file_without_a_class(encode, outside_data, tmp_path):
    path = outside_data("raw/istanbul_exchange.csv")
    with pytest.raises(DriftwiseError, match="continuous"):
        encode(path, "SP", "date")
    table = pd.read_csv(path)
    table.assign(label=table.SP > 0).to_csv(tmp_path / "t.csv", index=False)
    days = encode(tmp_path / "t.csv")[1].days.astype(int).astype("datetime64[D]")
    np.testing.assert_array_equal(days, pd.to_datetime(table.date, format="%d-%b-%y"))
