import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwise import DriftwiseError, DriftwiseWarning, FitSettings
from driftwise.data.parsing.numbers import read_numbers
from driftwise.model.fitting import encode
from driftwise.tasks.labels import labels_from_file, read_labels

pytestmark = pytest.mark.filterwarnings("error")


def table(separator=None, **columns):
    X = pd.DataFrame(columns)
    X.insert(0, "t", np.arange(len(X)) // 2)
    X.attrs["separator"] = separator
    return X


def fitted(X, **options):
    return encode(FitSettings(time="t", **options), X, np.arange(len(X)) % 2)[0]


@given(
    st.decimals(-(10**9), 10**9, places=2), st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from(".,")
)
def test_a_number_that_can_be_read_one_way_is_read_that_way(number, marks, decimal):
    cell = f"{number:,}".translate(str.maketrans(",.", marks))
    assert read_numbers(pa.array([cell]), decimal)[0][0] == float(number)


@pytest.mark.parametrize(
    ("X", "first"),
    [
        (table(a=["1.234", "2.5", "7"]), 1.234),
        (table(a=["1.234", "2,5", "7"]), 1234),
        (table(a=["1.234", "999", "7"], b=["0,5", "1", "2"]), 1234),
        (table(a=["1,234", "999", "7"], b=["0.5", "1", "2"]), 1234),
        (table(a=["1,234", "2,345"], separator=","), 1234),
        (table(a=["1,234", "2,345"], separator=";"), 1.234),
        (table(a=["1.234", "2.345"], separator=";"), 1.234),
        (table(a=[f"1.{n}" for n in range(234, 300)] + ["999", "12", "7"], separator=";"), 1234),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_number(X, first):
    assert fitted(X).rows(X).x[0, 0] == np.float32(first)


def test_a_number_that_nothing_settles_is_refused():
    X = table(a=["1.234", "999", "12", "7"], separator=";")
    with pytest.raises(DriftwiseError, match=r"'a' has numbers like '1.234'.*--decimal"):
        fitted(X)
    assert fitted(X, decimal=",").rows(X).x[0, 0] == 1234


def test_new_rows_follow_the_stored_spelling_unless_they_show_another():
    schema = fitted(table(a=["1.234,5", "2,5"], b=["3,5", "4,5"]))
    assert schema.rows(table(a=["1.234"], b=["3"])).x[0, 0] == 1234
    with pytest.warns(DriftwiseWarning, match="points, not commas") as caught:
        assert schema.rows(table(a=["1.234"], b=["3.5"])).x[0, 0] == np.float32(1.234)
    assert [str(warning.message)[:10] for warning in caught] == ["Column 'a'", "Column 'b'"]


@pytest.mark.parametrize(
    ("trained", "cell", "expected"),
    [
        (["10%", "30%"], "0.2", 0.2),
        (["10%", "30%"], "20", 0.2),
        (["10", "30"], "20%", 20),
        (["0.1", "0.3"], "20%", 0.2),
    ],
)
def test_percent_signs_that_come_or_go(trained, cell, expected):
    with pytest.warns(DriftwiseWarning, match="'a' .* percent"):
        assert fitted(table(a=trained)).rows(table(a=[cell])).x[0, 0] == np.float32(expected)


@pytest.mark.parametrize(("trained", "expected"), [(["1.5", "2.5"], 1.234), (["1500", "2500"], 1234)])
def test_a_doubtful_number_from_elsewhere_goes_by_its_size_in_training(trained, expected):
    schema = fitted(table(a=trained, separator=","))
    with pytest.warns(DriftwiseWarning, match="'a'") as caught:
        assert schema.rows(table(a=["1,234"], separator=";")).x[0, 0] == np.float32(expected)
    assert "--decimal" in str(caught[0].message)


def test_stray_text_among_numbers_is_named():
    X = table(a=[*map(str, np.arange(30) // 2), "about 5"])
    with pytest.warns(DriftwiseWarning, match="'about 5' in row 31"):
        assert np.isnan(fitted(X).rows(X).x[-1, 0])


def test_categories_are_matched_loosely_and_unseen_ones_are_missing():
    schema = fitted(table(code=["007", "007", "012", "7a"] * 2, town=["Rome", "Oslo", "Oslo", "Rome"] * 2))
    x = schema.rows(table(town=["ROME ", "Lima"], code=[12, 99], extra=[1, 2])).x
    np.testing.assert_array_equal(x, [[1, 1], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        (["NA", None], {"NA"}),
        (["NA", "None", None], {"NA", "None"}),
        (["None", "N/A", None], {"None"}),
        (["None", "N/A"], {"None"}),
        (["None", "none"], set()),
    ],
)
def test_na_and_none_are_categories_where_missing_is_spelled_otherwise(cells, kept):
    X = table(kind=[*cells, "Mild", "Severe"] * 2)
    schema = fitted(X)
    assert set(schema.encoders[0].categories) == {"Mild", "Severe", *kept}
    assert np.isfinite(schema.rows(X).x[: len(cells), 0]).tolist() == [cell in kept for cell in cells]


def test_only_the_commonest_categories_get_a_code():
    shops = [f"s{number}" for number in range(300)]
    X = table(shop=[*shops * 41, "s299"])
    schema = fitted(X, categorical="shop")
    assert (schema.encoders[0].categories[0], np.nanmax(schema.rows(X).x)) == ("s299", 254)
    schema = fitted(table(shop=shops * 3 + ["s299"] * 40))  # entities, known by their history
    assert (schema.encoders[0].categories, schema.derived[0].name) == (("s299",), "shop")


def test_awkward_columns_are_left_out_or_tamed():
    steps = np.arange(40) % 9
    X = table(
        empty=np.nan,
        constant="a",
        user_id=np.arange(40) * 3,
        note=[f"ref-{number}" for number in range(40)],
        born=pd.date_range("1980", periods=40).strftime("%d/%m/%Y"),
        endless=np.where(steps == 0, np.inf, steps),
        huge=steps * 1e300,
        offset=steps + 1e13,
    )
    schema = fitted(X)
    assert set(schema.plan.left_out) == {"empty", "constant", "user_id", "note", "born"}
    x = schema.rows(X[["t", "endless", "huge", "offset"]]).x
    assert not np.isinf(x).any()
    assert [len(np.unique(column)) for column in x.T] == [9, 9, 9]


def test_rows_without_a_label_or_a_time_are_counted():
    X = pd.DataFrame({"t": ["1", "2", "", "NA", "3", "4"], "a": range(6)})
    y = ["x", None, "x", "y", "y", " "]
    with pytest.warns(DriftwiseWarning) as caught:
        schema, data = encode(FitSettings(time="t"), X, y)
    assert [str(warning.message) for warning in caught] == [
        "Left out 2 rows with no label (first: row 2).",
        "Left out 2 rows with no time (first: row 3).",
    ]
    assert list(data.x[:, 0]) == [0, 4]
    with pytest.raises(DriftwiseError, match="is empty in 2 rows, from row 3 on"):
        schema.rows(X)


def test_rows_of_no_weight_teach_nothing():
    X = pd.DataFrame({"t": [0, 5, 6, 7], "a": ["z", "p", "q", "p"]})
    weighted, _ = encode(FitSettings(time="t"), X, ["c", "a", "b", "a"], [0, 1, 1, 1])
    assert weighted == encode(FitSettings(time="t"), X[1:], ["a", "b", "a"])[0]


@pytest.mark.parametrize(
    ("cells", "classes", "index"),
    [
        (["10", "9", "NA", "9.0", "9"], [9, 10], [1, 0, -1, 0, 0]),
        (["NA", "EU ", "None", ""], ["EU", "NA", "None"], [1, 0, 2, -1]),
        (["01", "1", "02"], ["01", "02", "1"], [0, 2, 1]),
        (["True", "False"], [False, True], [1, 0]),
        (["TRUE", "FALSE"], ["FALSE", "TRUE"], [1, 0]),
        (["+1", "-1"], ["+1", "-1"], [0, 1]),
    ],
)
def test_labels_in_a_file(cells, classes, index):
    found, found_index = read_labels(labels_from_file(pa.array(cells)))
    assert (list(map(repr, found.tolist())), list(found_index)) == (list(map(repr, classes)), index)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 4000, "only one class"),
        (np.linspace(0, 1, 4000), "continuous"),
        ([f"{number},5" for number in range(4000)], "continuous"),
        ([f"c{number % 1001}" for number in range(4000)], "limit is 1,000"),
        ([None] * 4000, "Every row has no label"),
        ([0, 1], "4,000 rows and y has 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_target_that_cannot_be_learned(y, message):
    with pytest.raises(DriftwiseError, match=message):
        encode(FitSettings(time="t"), table(a=np.arange(4000) % 5), y)
