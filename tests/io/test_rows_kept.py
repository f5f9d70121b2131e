"""Rows of data are never taken for comments, totals or titles."""

import pytest

from driftwise import DriftwiseWarning, read_table
from driftwise.io.readers import Reading, read_whole

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("row", ["#1001,2024-01-15", "# 17,15 Jan 2024", "#red,soon"])
def test_a_short_row_that_starts_with_a_hash_is_data(row, saved):
    with pytest.warns(DriftwiseWarning, match="2 rows with fewer cells"):
        frame = read_table(saved(f"order,date,note\n{row}\n#2,2024-01-16,gift\n{row}\n"))
    assert list(frame.order) == [row.split(",")[0], "#2", row.split(",")[0]]


@pytest.mark.parametrize(
    ("last", "time"),
    [
        ("Total,2024-07-15,0.9", ["when"]),
        ("Total,2024-07-15,", []),
        ("Sum Ltd,2024,", ["When"]),
        ("Total,3,0.9", []),
        (',"March 15, 2024",', ["when"]),
    ],
)
def test_a_last_row_with_a_time_is_data(last, time, saved):
    path = saved(f"brand,when,x\nShell,1,0.1\nBP,2,0.5\n{last}\n")
    assert read_whole(path, Reading(time=time)).num_rows == 3


@pytest.mark.parametrize(
    ("rows", "time"),
    [
        ("BP,1,2\nEni,2,3\nTotal,,5", ["b"]),
        ("1,1,2\n2,2,3\nTotal,3,5", ["a"]),
        ("1,1,2\n2,2,3\nTotal,3,5", []),
    ],
)
def test_a_total_with_no_time_is_skipped_and_counted(rows, time, saved):
    with pytest.warns(DriftwiseWarning, match="1 row of notes or totals"):
        assert read_whole(saved(f"a,b,c\n{rows}\n"), Reading(time=time)).num_rows == 2


@pytest.mark.parametrize("slip", ["LATE", "late.", "ｌａｔｅ"])
def test_a_label_that_looks_like_another_is_that_one(slip, saved, encode):
    data = encode(saved(f"date,x,label\n1,1,late\n2,5,{slip}\n3,2,ok\n4,2,late\n"))[1]
    assert data.classes == ("late", "ok") and data.y.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("title", ["", "Tags by day\n\n"])
@pytest.mark.parametrize(
    ("separator", "inner"), [(",", ";"), (",", "|"), ("\t", ";"), (";", ","), ("\t", ",")]
)
def test_marks_inside_cells_do_not_displace_the_header(separator, inner, title, saved):
    tags, label = inner.join(["red", "big", "new"]), inner.join("axz")
    frame = read_table(saved(f"{title}tags{separator}y\n" + f"{tags}{separator}{label}\n" * 20))
    assert frame.to_dict("list") == {"tags": [tags] * 20, "y": [label] * 20}
