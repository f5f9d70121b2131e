from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftwise import load
from driftwise.errors import DriftwiseError

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")

AS_TEXT = ["2024-01-05", "2024-01-05 13:30", "2024-01-05T13:30:09", "2024-01-05T13:30:09+02:00", "5 Jan 2024"]
AS_OBJECTS = [
    date(2024, 2, 29),
    datetime(2024, 1, 5, 23, 59, 59),
    pd.Timestamp("2024-01-05 10:00:00.5"),
]


def test_a_dictionary_or_a_list_of_them(classifier, orders):
    rows = orders(12, rows_each=40)
    expected, records = classifier.predict_proba(rows), rows.to_dict("records")
    np.testing.assert_allclose(classifier.predict_proba(records[3]), expected[3:4], atol=1e-6)
    np.testing.assert_allclose(classifier.predict_proba(records), expected, atol=1e-6)
    np.testing.assert_allclose(classifier.predict_proba(rows.to_dict("list")), expected, atol=1e-6)
    del records[1]["size"]
    assert np.isnan(classifier.schema_.rows(records[:2]).x[1, 0])
    with pytest.raises(DriftwiseError, match="'size' is missing"):
        classifier.predict(records[1])


@given(
    size=st.one_of(
        st.none(),
        st.floats(),
        st.integers(-(2**60), 2**60),
        st.booleans(),
        st.sampled_from(["1.5", "", ">2"]),
    ),
    region=st.sampled_from(["north", "North", " west", "", "NA", "east", None, float("nan")]),
    day=st.sampled_from([*AS_TEXT, *AS_OBJECTS]),
)
def test_the_quick_reader_agrees_with_the_full_one(classifier, size, region, day):
    row = {"date": day, "size": size, "region": region, "noise": 0, "tilt": 0.1, "lean": 2, "slant": 1}
    full = classifier.schema_.rows(
        pa.table({name: pa.array([cell], from_pandas=True) for name, cell in row.items()})
    )
    for form in (row, pd.DataFrame([row])):
        quick = classifier.schema_.rows(form)
        for part in ("x", "time", "days"):
            np.testing.assert_array_equal(getattr(quick, part), getattr(full, part))


def test_threads_share_one_model(classify, orders, tmp_path):
    model, records = classify("trees"), orders(12, rows_each=200).to_dict("records")
    model.save(tmp_path / "m.dw")
    with ThreadPoolExecutor(8) as pool:  # a model just opened still has its lookups to build
        together = np.concatenate(list(pool.map(load(tmp_path / "m.dw").predict_proba, records)))
    np.testing.assert_allclose(together, model.predict_proba(records), atol=1e-9)
