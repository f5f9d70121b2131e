import warnings

import numpy as np
import pandas as pd
import pytest

from driftwise import FitSettings
from driftwise.errors import DriftwiseWarning
from driftwise.features.dense import DenseEncoder
from driftwise.model.fitting import encode


def table(rows, columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(period=np.arange(rows) * 10 // rows)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_short_budget_keeps_the_columns_that_tell_and_those_that_were_named(task):
    frame = table(600, 700).assign(colour=lambda rows: np.where(rows["x0"] > 0, "red", "blue"))
    y = frame["x699"] ** 2 + 2 * (frame["colour"] == "red")
    settings = FitSettings(task=task, time="period", period=1, time_budget=5, numeric="x500")
    with pytest.warns(DriftwiseWarning, match=r"allows only \d+ of the 701 columns"):
        schema, _ = encode(settings, frame, y > 2.5 if task == "classification" else y)
    assert {"x699", "colour", "x500"} < set(schema.used) and len(schema.used) < 350
    assert len(schema.used) + len(schema.plan.left_out) == 701


def test_a_short_budget_keeps_every_class_and_the_whole_span_of_a_long_table():
    frame, y = table(400_000, 12), np.arange(400_000) % 2
    y[1234], frame.loc[399_999, "period"] = 2, 12
    with pytest.warns(DriftwiseWarning, match=r"a random [\d,]+ of the 400,000 rows"):
        _, data = encode(FitSettings(time="period", period=1, time_budget=5), frame, y)
    assert len(data) < 350_000 and set(data.y) == {0, 1, 2} and data.period.max() == 12


def test_an_ample_budget_reads_the_table_as_none_does():
    frame = table(500, 400)
    with warnings.catch_warnings(action="error"):
        ample, none = (
            encode(FitSettings(time="period", period=1, time_budget=budget), frame, frame["x0"] > 0)[1]
            for budget in (60, None)
        )
    np.testing.assert_array_equal(ample.x, none.x)


def test_many_categories_get_indicators_for_their_commonest_values_only():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"c{at}": rng.integers(40, size=2000) for at in range(30)}).map("v{}".format)
    frame = frame.assign(answer=rng.choice(["yes", "no", "maybe"], 2000), period=np.arange(2000) // 200)
    data = encode(FitSettings(time="period", period=1, keep="answer"), frame, frame["answer"] == "yes")[
        1
    ].only("value")
    encoder = DenseEncoder.fit(data)
    assert encoder.width == 600 and (encoder.indicator_column == 30).sum() == 3
