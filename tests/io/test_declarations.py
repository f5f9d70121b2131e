"""What a workbook, a Parquet file or an ARFF header declares is believed."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from driftwise import DriftwiseError, DriftwiseWarning, FitSettings, read_table
from driftwise.io import parquet, readers
from driftwise.model import fitting

pytestmark = pytest.mark.filterwarnings("error")


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        fill(book.add_worksheet(), lambda code: book.add_format({"num_format": code}))
    return file.getvalue()


def open_document(rows):
    """A sheet whose rows are lists of the attributes of their cells."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    body = "".join(
        f"<table:table-row>{''.join(f'<table:table-cell {cell}/>' for cell in row)}</table:table-row>"
        for row in rows
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return file.getvalue()


def cell(kind, value, more=""):
    return f'office:value-type="{kind}" office:{kind}-value="{value}" {more}'


def test_a_merged_cell_fills_its_range_but_a_title_is_no_header(saved):
    def fill(sheet, _):
        sheet.merge_range("B2:E2", "Sales by month")
        sheet.write_row("B3", ["month", "low", "high", "y"])
        sheet.merge_range("B4:B6", "2024-01")
        sheet.merge_range("C4:D5", 7)
        sheet.write_row("C6", [1, 2])
        sheet.write_column("E4", ["a", "b", "c"])

    expected = {"month": ["2024-01"] * 3, "low": [7, 7, 1], "high": [7, 7, 2], "y": ["a", "b", "c"]}
    assert read_table(saved(workbook(fill))).to_dict("list") == expected


def test_names_that_are_merged_over_two_rows(saved):
    def fill(sheet, _):
        sheet.merge_range("A1:A2", "month")
        sheet.merge_range("B1:C1", "Sales")
        sheet.write_row("B2", ["net", "gross"])
        sheet.write_row("A3", [1, 2, 3])

    assert read_table(saved(workbook(fill))).to_dict("list") == {"month": [1], "net": [2], "gross": [3]}


def test_a_sheets_dates_durations_and_times_keep_their_types(saved):
    expected = {
        "when": [datetime(2024, 1, 1), datetime(2024, 1, 2, 12)],
        "took": [timedelta(hours=25), timedelta(minutes=5)],
        "at": [time(1, 2), time(23, 59)],
    }

    def fill(sheet, style):
        sheet.write_row(0, 0, list(expected))
        for at, code in enumerate(["yyyy-mm-dd hh:mm", "[h]:mm", "hh:mm"]):
            sheet.write_column(1, at, list(expected.values())[at], style(code))

    assert read_table(saved(workbook(fill))).to_dict("list") == expected


def test_times_in_a_sheet_match_the_categories_of_a_model(saved):
    def fill(sheet, style):
        sheet.write_row(0, 0, ["day", "start", "took"])
        for row in (1, 2):
            sheet.write_datetime(row, 0, date(2024, 1, row), style("yyyy-mm-dd"))
            sheet.write_datetime(row, 1, time(row), style("hh:mm"))
            sheet.write_datetime(row, 2, timedelta(hours=row), style("[h]:mm"))

    X = pd.DataFrame(
        {
            "day": ["2024-01-01", "2024-01-02"],
            "start": ["01:00:00", "02:00:00"],
            "took": ["1:00:00", "2:00:00"],
        }
    )
    schema, _ = fitting.encode(
        FitSettings("linear", time="day", categorical=["start", "took"]),
        pd.concat([X, X], ignore_index=True),
        [0, 1] * 2,
    )
    assert schema.rows(read_table(saved(workbook(fill)))).x.tolist() == [[0, 0], [1, 1]]


def test_a_sheets_date_and_time_of_day_make_one_time(saved, encode):
    def fill(sheet, style):
        sheet.write_row(0, 0, ["date", "time", "x", "label"])
        for row in range(1, 5):
            sheet.write_datetime(row, 0, date(2024, 1, 1), style("yyyy-mm-dd"))
            sheet.write_datetime(row, 1, time(2 * row), style("hh:mm"))
            sheet.write_row(row, 2, [row / 2, row % 2])

    assert list(encode(saved(workbook(fill)), time="date,time", period="hour")[1].period) == [0, 2, 4, 6]


def test_open_document_durations_and_merged_cells(saved):
    rows = [
        [cell("string", "month"), cell("string", "took")],
        [cell("date", "2024-01-01", 'table:number-rows-spanned="2"'), cell("time", "PT25H30M00S")],
        ["", cell("time", "PT01H00M00S")],
        [cell("date", "2024-02-01"), cell("time", "-PT00H00M01.5S")],
    ]
    assert read_table(saved(open_document(rows))).to_dict("list") == {
        "month": [date(2024, 1, 1), date(2024, 1, 1), date(2024, 2, 1)],
        "took": [timedelta(hours=25.5), timedelta(hours=1), timedelta(seconds=-1.5)],
    }


def test_the_types_of_pandas_come_back_from_parquet(saved, monkeypatch):
    monkeypatch.setattr(parquet, "_MOST_ROWS_IN_A_BATCH", 2)
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2023-01", periods=3, freq="M"),
            "band": pd.interval_range(0, 3),
            "took": pd.to_timedelta([1, 2, 3], unit="h"),
            "store": pd.Categorical([2**60, 2**60 + 1, 2**60]),
            "city": pd.Categorical(["1", "2", "3"]),
            "plain": ["a", "b", "a"],
        },
        index=pd.RangeIndex(10, 25, 5, name="step"),
    )
    found = read_table(saved(frame.to_parquet()))
    assert found.to_dict("list") == frame.reset_index().to_dict("list")
    assert list(found.select_dtypes("category")) == ["store", "city"]


def test_categories_of_arrow_may_be_floats_with_gaps(tmp_path, encode):
    grades = pa.array([1.5, float("nan"), 2.5, 1.5, 2.5]).dictionary_encode()
    pq.write_table(
        pa.table({"date": [1, 2, 3, 4, 5], "grade": grades, "label": list("ababa")}), tmp_path / "t"
    )
    assert encode(tmp_path / "t")[0].encoders[0].categories == ("1.5", "2.5")


def test_months_of_pandas_are_a_time_even_as_the_index(clean, encode, saved):
    frame = clean.assign(date=pd.PeriodIndex(clean.date, freq="M")).set_index("date")
    schema, data = encode(saved(frame.to_parquet()), period="month")
    assert (schema.plan.clock.label(0), len(data.periods)) == ("2023-01", 12)


@pytest.mark.parametrize(
    "stamp", [pa.scalar(datetime(9999, 12, 31)), pa.scalar(10**18 + 1, pa.timestamp("ns"))]
)
def test_int96_timestamps_neither_wrap_nor_lose_digits(stamp, tmp_path):
    pq.write_table(pa.table({"t": pa.repeat(stamp, 2)}), tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert readers.read_whole(tmp_path / "t")["t"][0] == stamp


def test_a_partitioned_folder_is_one_table_in_order(tmp_path):
    parts = {
        "m=10/zip=007/a.parquet": {"x": [3.5], "new": ["n"]},
        "m=2/zip=New%20York/000000_0": {"x": [1, 2]},
        "m=11/zip=__HIVE_DEFAULT_PARTITION__/a.snappy.parquet": {"x": [4.0]},
        "_temporary/b.parquet": {"x": [99]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True)
        pq.write_table(pa.table(columns), tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    assert readers.read_whole(tmp_path).to_pydict() == {
        "x": [1, 2, 3.5, 4],
        "new": [None, None, "n", None],
        "m": [2, 2, 10, 11],
        "zip": ["New York", "New York", "007", None],
    }
    (tmp_path / "m=2/cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(DriftwiseError, match=r"cut\.parquet is damaged"):
        read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(DriftwiseError, match="deleted rows"):
        read_table(tmp_path)


def test_a_large_file_declares_no_categories_and_keeps_long_codes(saved, monkeypatch):
    monkeypatch.setattr(readers, "_BYTES_KEPT_AS_READ", 0)
    table = readers.read_whole(saved(f"word,code,x\na,{10**11},0.5\nb,{10**11 + 1},2.5\n"))
    assert table.schema.types == [pa.string(), pa.string(), pa.float32()]


@pytest.mark.parametrize(
    ("declared", "written", "meant"),
    [
        ('"dd/MM/yyyy"', "01/02/2023", date(2023, 2, 1)),
        ("'M/d/yy h:mm a'", "'1/2/23 3:04 PM'", datetime(2023, 1, 2, 15, 4)),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSS\"", "2023-01-02T03:04:05.678", datetime(2023, 1, 2, 3, 4, 5, 678_000)),
        ("ddMMMyyyy", "02Jan2023", date(2023, 1, 2)),
        ('"dd.MM.yyyy HH:mmZ"', '"02.01.2023 03:04+0100"', "2023-01-02 03:04:00+01:00"),
        ("", "2023-01-02T03:04:05", datetime(2023, 1, 2, 3, 4, 5)),
    ],
)
def test_arff_dates(declared, written, meant, saved):
    frame = read_table(saved(f"@relation r\n@attribute t date {declared}\n@data\n{written}\n?\n"))
    assert frame.t[0] == meant and pd.isna(frame.t[1])


ARFF = """@relation r
@attribute date numeric
@attribute code {1,2,3}
@attribute n integer
@attribute label {a,b}
@data
1,2,007,a,{5}
{0 2, 2 8, 3 b}, {0.5} % light
3,2,9,b
"""


def test_arff_categories_numbers_and_weights(saved, encode):
    assert list(read_table(saved(ARFF)).select_dtypes("category")) == ["code", "label"]
    _, data = encode(saved(ARFF))
    assert ([column.name for column in data.columns], list(data.x[:, 1])) == (["code", "n"], [7, 8, 9])
    assert (list(data.weight), data.columns[0].categorical) == ([5, 0.5, 1], True)
    with pytest.warns(DriftwiseWarning, match="1 row of weight 0"):
        encode(saved(ARFF + "3,3,9,b,{0}\n"))
