"""A declared type is believed, a guess can be overruled, and one odd cell decides nothing."""

import shlex
from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, FitSettings, backtest, load
from driftwise.model.fitting import encode
from driftwise.model.summary import summary

pytestmark = pytest.mark.filterwarnings("error")

N = 120
STEPS = np.arange(N) % 8
Y = STEPS % 2
SECONDS = STEPS * 11_160


def frame(**columns):
    return pd.DataFrame({"t": np.arange(N) // 16} | columns)


def encoded(X, **settings):
    """The first column's encoder, or the reason why there is none, and its values."""
    schema, data = encode(FitSettings("linear", time="t", **settings), X, Y)
    return schema.encoders[0], data.x[:, 0]


DECLARED = {
    "pandas": lambda: frame(a=pd.Categorical(STEPS)),
    "pandas, of numbers as text": lambda: frame(a=pd.Categorical((STEPS / 2).astype(str))),
    "pandas, of words for missing": lambda: frame(a=pd.Categorical(np.array([*"abcde?-", "None"])[STEPS])),
    "pandas, of periods": lambda: frame(
        a=pd.Categorical(pd.period_range("2024", periods=8, freq="M")[STEPS])
    ),
    "bands": lambda: frame(a=pd.cut(STEPS, 8)),
    "intervals": lambda: frame(a=pd.arrays.IntervalArray.from_arrays(STEPS, STEPS + 1)),
    "arrow": lambda: pa.Table.from_pandas(frame(a=pd.Categorical(STEPS))),
    "arrow intervals": lambda: pa.Table.from_pandas(frame(a=pd.interval_range(0, 8)[STEPS])),
    "arrow in pandas": lambda: frame(a=pd.arrays.ArrowExtensionArray(pa.array(STEPS).dictionary_encode())),
    "polars": lambda: pl.from_pandas(frame(a=STEPS.astype(str))).cast({"a": pl.Categorical}),
    "polars enum": lambda: pl.from_pandas(frame(a=STEPS.astype(str))).cast({"a": pl.Enum([*"01234567"])}),
}


@pytest.mark.parametrize("kind", DECLARED)
def test_declared_categories_are_categories(kind):
    encoder, x = encoded(DECLARED[kind]())
    assert (len(encoder.categories), len(set(zip(x, STEPS, strict=True)))) == (8, 8)
    assert not any("{" in category for category in encoder.categories)


def test_declared_categories_are_found_again_in_plain_cells():
    model = EvolvingClassifier("linear", time="t").fit(frame(a=pd.Categorical(STEPS + 10**10)), Y)
    for cells in (STEPS + 10**10, STEPS + 1e10, (STEPS + 10**10).astype(str)):
        assert list(model.predict(frame(a=cells))) == list(Y)


DURATIONS = pd.to_timedelta(SECONDS, "s")
CLOCKS = pd.Timestamp("2024") + DURATIONS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (DURATIONS, SECONDS),
        (DURATIONS.astype(str), SECONDS),
        ((-3 * DURATIONS).astype(str), -3 * SECONDS),
        ([str(one) for one in (3 * DURATIONS).to_pytimedelta()], 3 * SECONDS),
        ([str(one) for one in (-DURATIONS).to_pytimedelta()], -SECONDS),
        ([one.isoformat() for one in DURATIONS], SECONDS),
        (pd.to_timedelta(STEPS, "D").astype(str), STEPS * 86_400),
        ([f"{20 + step}:30" for step in STEPS], (20.5 + STEPS) * 3600),
        (CLOCKS.time, SECONDS),
        (pd.arrays.ArrowExtensionArray(pa.array(CLOCKS.time, pa.time32("s"))), SECONDS),
        (CLOCKS.strftime("%H:%M"), SECONDS),
        (CLOCKS.strftime("%I:%M:%S %p"), SECONDS),
    ],
    ids=range(12),
)
def test_durations_and_times_of_day_are_seconds(cells, expected):
    np.testing.assert_array_equal(encoded(frame(a=cells))[1], expected)


def test_a_stored_model_reads_durations_in_any_spelling(tmp_path):
    EvolvingClassifier("linear", time="t").fit(frame(a=DURATIONS), Y).save(tmp_path / "m.dw")
    for cell in ("0 days 01:30:00", "1:30", time(1, 30), 5400):
        assert load(tmp_path / "m.dw").schema_.rows(pd.DataFrame({"t": [1], "a": [cell]})).x[0, 0] == 5400


TEN_DIGITS = 4 * 10**10 + STEPS % 4 + STEPS // 4 * 10**9


@pytest.mark.parametrize(
    "codes",
    [
        TEN_DIGITS,
        TEN_DIGITS.astype(float),
        TEN_DIGITS.astype(str),
        4 * 10**9 + STEPS,
        2**60 + STEPS,
        (2**60 + STEPS).astype(str),
        np.uint64(2**63) + STEPS.astype(np.uint64),
        [10**25 + int(step) for step in STEPS],
        [Decimal(10**18 + int(step)) for step in STEPS],
        [Decimal(10**30 + int(step)) for step in STEPS],
    ],
    ids=range(10),
)
def test_integer_codes_keep_every_digit(codes):
    x = encoded(frame(a=codes))[1]
    assert len(set(x)) == len(set(zip(x, STEPS, strict=True))) == 8


def test_large_amounts_stay_numbers_though_two_lie_close():
    amounts = np.arange(N) ** 2 * 10**8 + 10**10
    amounts[1] = amounts[0] + 1
    assert not encoded(frame(a=amounts))[0].columns[0].categorical


@pytest.mark.parametrize(
    "usual", [STEPS, 18 + STEPS, 90_000 + 7 * (np.arange(N) // 2)], ids=["few", "ages", "many"]
)
@pytest.mark.parametrize("odd", ["07", "00", "00042"])
def test_one_cell_with_a_leading_zero_is_a_number(usual, odd):
    x = encoded(frame(a=[odd, *map(str, usual[1:])]))[1]
    np.testing.assert_array_equal(x, [int(odd), *usual[1:]])


@pytest.mark.parametrize("odd", ["three", "12:30"])
def test_one_word_among_a_few_numbers_is_missing(odd):
    with pytest.warns(DriftwiseWarning, match=f"'{odd}' in row 1"):
        x = encoded(frame(a=[odd, *map(str, STEPS[1:])]))[1]
    np.testing.assert_array_equal(x, [np.nan, *STEPS[1:]])


@pytest.mark.parametrize("recurring", ["4+", "07"])
def test_such_a_cell_makes_categories_when_it_recurs(recurring):
    assert recurring in encoded(frame(a=np.where(STEPS == 7, recurring, STEPS.astype(str))))[0].categories


def test_one_percent_sign_does_not_make_a_column_of_percents():
    assert not encoded(frame(a=["5%", *map(str, STEPS[1:])]))[0].percent


@pytest.mark.parametrize("named", [["a"], "a", [1], [-2], pd.Index(["a"]), np.array([1])], ids=range(6))
def test_a_guess_can_be_overruled_and_the_choice_is_stored(named, tmp_path):
    X = frame(a=STEPS, b=[f"{step:03}" for step in STEPS])
    EvolvingClassifier("linear", time="t", categorical=named, numeric=["b"]).fit(X, Y).save(tmp_path / "m.dw")
    stored = load(tmp_path / "m.dw")
    for model in (stored, EvolvingClassifier(**stored.get_params(deep=False)).fit(X, Y)):
        assert [model.describe()[f"{kind}_columns"] for kind in ("categorical", "numeric")] == [["a"], ["b"]]


def test_an_overruled_column_is_not_left_out_as_an_identifier():
    assert encoded(frame(user_id=np.arange(N)), numeric=["user_id"])[0].name == "user_id"
    assert (
        len(encoded(frame(a=[f"k{row % (N - 2)}" for row in range(N)]), categorical=["a"])[0].categories) == 2
    )
    np.testing.assert_array_equal(encoded(frame(a=pd.Categorical(STEPS * 5)), numeric=["a"])[1], STEPS * 5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"categorical": ["a"], "numeric": [1]}, "'a' is named by two"),
        ({"categorical": ["t"]}, "'t' is named by two"),
        ({"numeric": ["words"]}, "'words' .* no numbers.*'a' in row 1"),
        ({"categorical": [False, True, False]}, "name or index, not as False"),
        ({"numeric": ["word"]}, "Did you mean 'words'"),
    ],
)
def test_choices_that_cannot_be_followed(settings, message):
    with pytest.raises(DriftwiseError, match=message):
        encoded(frame(a=STEPS, words=np.array([*"abcdefgh"])[STEPS]), **settings)


def test_a_backtest_follows_the_choices_and_recommends_them():
    X = frame(a=STEPS, b=[f"{step:03}" for step in STEPS])
    choices = {"categorical": [1], "numeric": ["b"]}
    with pytest.warns(DriftwiseWarning, match="may give the target away"):
        result = backtest(X, Y, time="t", methods=["linear"], origins=1, keep_models=True, **choices)
    assert all(model.describe()["categorical_columns"] == ["a"] for model in result.models.values())
    assert shlex.join(["--categorical", "a", "--numeric", "b"]) in result.recipe.command
    assert "categorical=[1]" in result.recipe.python


def test_the_summary_says_how_every_column_was_read():
    many = {f"x{at}": STEPS + at for at in range(20)}
    X = frame(**many, share=[f"{step},5%" for step in STEPS], wait=DURATIONS, shop=pd.Categorical(STEPS), k=1)
    text = "\n".join(summary(EvolvingClassifier("linear", time="t").fit(X, Y).describe()))
    for part in (
        *many,
        "share (decimal comma, percent)",
        "wait (seconds)",
        "shop (8 values)",
        "k (constant)",
    ):
        assert part in text
