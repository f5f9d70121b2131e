"""Labels as their owners hold them, and their pairing with the rows."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

from driftwise import DriftwiseError, DriftwiseWarning, EvolvingClassifier, RollingOrigin, backtest

pytestmark = pytest.mark.filterwarnings("error")

N = 120
X = pd.DataFrame({"t": np.arange(N) // 15, "a": np.random.default_rng(0).normal(size=N)})
Y = (X["a"] > 0).astype(int)
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "résilié") for form in ("NFC", "NFD"))


def linear():
    return EvolvingClassifier("linear", time="t")


def test_an_accent_typed_in_two_ways_is_one_class():
    y = np.where(Y, np.where(X.index % 2, COMPOSED, DECOMPOSED), "ok")
    assert list(linear().fit(X, y).classes_) == ["ok", COMPOSED]
    model = linear().fit(X, np.where(Y, DECOMPOSED, "ok"))
    assert list(model.classes_) == ["ok", DECOMPOSED]
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (pd.cut(X["a"], [-9, 0, 9]), ["(-9, 0]", "(0, 9]"]),
        (pd.period_range("2024Q1", periods=2, freq="Q")[Y], ["2024Q1", "2024Q2"]),
        (Y.astype(bool).astype(object), [False, True]),
        (Y * 0.5, [0, 0.5]),
        (Y.astype("category"), [0, 1]),
        (Y + 2**60, [2**60, 2**60 + 1]),
        (pl.Series(np.array(["no", "yes"])[Y]).cast(pl.Categorical), ["no", "yes"]),
    ],
    ids=range(7),
)
def test_score_takes_the_labels_that_fit_took(y, classes):
    model = linear().fit(X, y)
    assert model.classes_.tolist() == classes
    assert model.score(X, y) == linear().fit(X, Y).score(X, Y) > 0.9


def test_a_value_outside_every_band_has_no_label():
    with pytest.warns(DriftwiseWarning, match="no label"):
        assert list(linear().fit(X, pd.cut(X["a"], [-1, 0, 1])).classes_) == ["(-1, 0]", "(0, 1]"]


def test_score_skips_rows_without_a_label_and_counts_new_classes_as_errors():
    model = linear().fit(X, Y)
    rows = pd.DataFrame({"t": 7, "a": [-3, 3, 3, 3]})
    with pytest.warns(DriftwiseWarning, match="1 row with no label"):
        assert model.score(rows, [0, 1, None, 5], sample_weight=[1, 2, 50, 1]) == 0.75
    with pytest.raises(DriftwiseError, match="4 rows and y has 2"):
        model.score(rows, [0, 1])


USES = {
    "fit": lambda X, y, weight: linear().fit(X, y, weight),
    "score": lambda X, y, weight: linear().fit(X, y.to_numpy()).score(X, y, weight),
    "backtest": lambda X, y, weight: backtest(X, y, sample_weight=weight, time="t", methods=[], origins=1),
}
NOISY = Y.where(X.index % 3 > 0, 1 - Y)


@pytest.mark.parametrize("use", USES)
def test_indexes_that_cannot_be_paired_are_refused(use):
    with pytest.raises(DriftwiseError, match="X and sample_weight have different indexes"):
        USES[use](X.set_axis(X.index + 5), NOISY.set_axis(X.index + 5), pd.Series(1.0, X.index + 1))


def test_a_splitter_follows_the_index_too():
    shuffled, labels = X.sort_values("a"), Y.where(X["a"] > 0)
    with pytest.warns(DriftwiseWarning, match="y follows its index"):
        train, _ = next(RollingOrigin(time="t").split(shuffled, labels))
    assert (shuffled["a"].iloc[train] > 0).all()


def test_indexes_that_agree_pass_in_silence():
    assert linear().fit(X[::-1], Y[::-1].set_axis(X.index[::-1].astype("Int64"))).score(X, Y) > 0.9
