import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from driftwise import DriftwiseError, EvolvingRegressor, load
from driftwise.data.table import Table
from driftwise.plan.numbers import DecimalClues
from driftwise.tasks.numeric_target import NumericTarget

FIT = "fit past.csv --target price --time month --horizon 2 --method linear --out model.dw"


@pytest.fixture
def houses(run):
    rng = np.random.default_rng(0)
    month, area = np.repeat(np.arange(8), 40), rng.integers(30, 120, 320)
    price = 1000 + 20 * area + rng.integers(0, 200, 320)
    frame = pd.DataFrame({"month": month, "area": area, "price": price})
    frame[:240].to_csv("past.csv", index=False)
    frame[240:].to_csv("future.csv", index=False)
    return frame


def test_a_continuous_target_is_predicted_with_the_intervals_of_the_model(run, houses):
    status, out, err = run(FIT)
    assert status == 0 and "Chose --task regression" in err
    assert "Task        regression" in out and "Range       any number" in out and "Classes" not in out
    model, future = load("model.dw"), houses[240:]
    for option, coverage in (("", 0.9), ("--coverage 0.5", 0.5)):
        written = pd.read_csv(io.StringIO(run(f"predict model.dw future.csv {option}").out))
        assert list(written) == [*houses, "prediction", "lower", "upper"]
        np.testing.assert_allclose(written["prediction"], model.predict(future))
        np.testing.assert_allclose(written[["lower", "upper"]], model.predict_interval(future, coverage))
    assert abs(written["prediction"] - written["price"]).mean() < 70
    status, out, err = run("predict model.dw future.csv --coverage 90")
    assert (status, out) == (2, "") and err.startswith("error: The coverage must lie between 0 and 1")


def test_numbered_classes_get_no_hint(run, houses):
    houses.assign(price=houses["area"] // 10).to_csv("past.csv", index=False)
    _, out, err = run(FIT)
    assert "Task        classification" in out and "count" not in err


def test_a_file_s_target_keeps_its_spelling_until_its_mark_is_known(run, houses):
    thousands = houses.assign(price=[f"{price | 1:,}".replace(",", ".") for price in houses["price"]])
    thousands.assign(area=houses["area"] + 0.5).to_csv("past.csv", index=False, sep=";", decimal=",")
    assert run(FIT).status == 0
    assert load("model.dw").schema_.plan.target.high == pytest.approx(houses["price"].max(), rel=0.02)


@pytest.mark.parametrize(
    ("cells", "beside", "decimal", "expected"),
    [
        (["1.234,5", "12,25"], "1", None, [1234.5, 12.25]),
        (["$1,234.50", "(12.00)"], "1,5", None, [1234.5, -12]),
        (["1.234 €", "12 €"], "1,5", None, [1234, 12]),
        (["1.234", "12"], "1.5", None, [1.234, 12]),
        (["1.234", "12"], "1.5", ",", [1234, 12]),
        (["0:01:30", "1:00:00"], "1", None, [90, 3600]),
    ],
)
def test_a_target_is_read_as_a_column_of_numbers_is(cells, beside, decimal, expected):
    table = Table.of(pd.DataFrame({"time": ["2020.01", "2020.02"], "x": beside}))
    values, index = NumericTarget.read(cells, DecimalClues(table, decimal, ["time"]))
    assert values[index].tolist() == expected


def test_a_target_that_can_be_read_in_two_ways_is_refused():
    X, y = pd.DataFrame({"x": range(4)}), pd.Series(["1.234", "12", "700", "85"], name="price")
    with pytest.raises(DriftwiseError, match=r"'price' has numbers like '1\.234'.*--decimal"):
        EvolvingRegressor("linear").fit(X, y)


def test_a_method_for_classes_alone_is_listed_so_and_refuses_numbers(run, houses):
    lines = {line.split()[0]: line for line in run("methods").out.splitlines()}
    assert "classes, numbers" in lines["dated-trees"] and "classes, numbers" not in lines["dpnets"]
    status, _, err = run(FIT.replace("linear", "dpnets"))
    assert status == 2 and "dpnets does not do regression" in err and not Path("model.dw").exists()


def test_a_backtest_of_images_whose_small_target_drifts(run):
    rng = np.random.default_rng(0)
    period, brightness = np.repeat(np.arange(12), 25), rng.integers(20, 200, 300)
    for at, level in enumerate(brightness):
        Image.fromarray((rng.integers(0, 20, (4, 4)) + level).astype(np.uint8)).save(f"{at}.png")
    dose = 1e-5 * (brightness * (1 + 0.3 * period) + rng.normal(size=300))
    frame = pd.DataFrame({"period": period, "file": [f"{at}.png" for at in range(300)], "dose": dose})
    frame.to_csv("scans.csv", index=False)
    options = "--target dose --time period --image file --origins 1 --methods dated-trees --coverage 0.5"
    found = json.loads(run(f"backtest scans.csv {options} --json").out)
    assert found["setup"]["coverage"] == 0.5 and "--task regression" in found["command"]
    assert found["diagnosis"]["findings"][0].startswith("dose rises")
    assert 0 < found["overall"][0]["rmse"] < dose[period == 11].std()
