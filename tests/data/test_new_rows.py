"""New rows are read by the stored rule. Another rule is named, and a mixture is refused."""

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, FitSettings
from driftwise.data.parsing.spellings import Spellings
from driftwise.model.fitting import encode

pytestmark = pytest.mark.filterwarnings("error")


def frame(cells):
    return pd.DataFrame({"t": np.arange(len(cells)) // 2, "a": cells})


def fitted(cells):
    return encode(FitSettings(time="t"), frame(cells), np.arange(len(cells)) % 2)[0]


POINTS, PERCENTS = ["1,500.5", "2.5"], ["1%", "3%"]


def test_a_value_that_its_batch_changes_is_named():
    schema = fitted(POINTS)
    assert schema.rows(frame(["1,234"])).x[0, 0] == schema.rows(frame(["1,234", "2.5"])).x[0, 0] == 1234
    with pytest.warns(DriftwiseWarning, match="'a' is read with decimal commas.* in 2 rows"):
        assert schema.rows(frame(["1,234", "2,5"])).x[0, 0] == np.float32(1.234)
    assert schema.rows(frame(["1,234", "2,5"]), Spellings(decimal=".")).x[0, 0] == 1234


@pytest.mark.parametrize(
    ("trained", "cells", "message"),
    [
        (
            POINTS,
            ["2.5", "7", "2,5"],
            "'a' mixes decimal points and commas: '2.5' in row 1 and '2,5' in row 3",
        ),
        (POINTS, [*(f"{n}.5" for n in range(400)), "2,5"], "'2,5' in row 401"),
        (PERCENTS, ["0.6", "2%"], "'a' mixes .* percent signs: '2%' in row 2 and '0.6' in row 1"),
        (POINTS, [*map(str, range(400)), "2%"], "'2%' in row 401"),
    ],
    ids=range(4),
)
def test_a_mixture_is_refused_in_one_batch_or_in_two(trained, cells, message):
    schema, spellings = fitted(trained), Spellings()
    with pytest.raises(DriftwiseError, match=message):
        schema.rows(frame(cells))
    schema.rows(frame(cells[1:2] if trained is PERCENTS else cells[:2]), spellings)
    with pytest.raises(DriftwiseError, match="'a' turns out"):
        schema.rows(frame(cells[:1] if trained is PERCENTS else cells[-1:]), spellings)


def test_a_mixture_that_training_had_is_no_surprise():
    cells = ["2.5", "3.5", "4,5", "10%"]
    np.testing.assert_allclose(fitted(cells).rows(frame(cells)).x[:, 0], [2.5, 3.5, 4.5, 0.1])


def test_zero_needs_no_percent_sign():
    np.testing.assert_allclose(fitted(PERCENTS).rows(frame(["0", "2%", ""])).x[:, 0], [0, 0.02, np.nan])


def test_a_files_first_batch_settles_what_a_percent_is():
    schema, spellings = fitted(PERCENTS), Spellings()
    with pytest.warns(DriftwiseWarning, match="took 12% to be 12 "):
        values = [schema.rows(frame([cell]), spellings).x[0, 0] for cell in ("2", "0.02")]
    np.testing.assert_allclose(values, [0.02, 0.0002])


def test_a_column_that_is_mostly_unseen_is_named():
    schema = fitted(["Köln", "Oslo"] * 2)
    schema.rows(frame(["Köln"] * 4 + ["Rome", "Lima", "Kyiv"] + [None] * 9))
    with pytest.warns(DriftwiseWarning, match=r"Most of column 'a' .*--encoding.* 3 rows .*'KÃ¶ln' in row 2"):
        schema.rows(frame(["Oslo", *["KÃ¶ln"] * 3]))
