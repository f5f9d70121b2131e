"""Labels and columns stay the same, and every column of a wide table is looked at."""

import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from PIL import Image
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from driftwise import DriftwiseError, backtest, load
from driftwise.methods import Auto

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.DriftwiseWarning")


def test_labels_and_weights_follow_their_index(year, classifier, rng):
    X, y, weight = year.X.sort_values("b")[:-7], year.X["a"] > 0, pd.Series(rng.random(len(year.X)))
    expected = classifier().fit(X, y[X.index].to_numpy(), weight[X.index].to_numpy()).predict_proba(X)
    np.testing.assert_array_equal(classifier().fit(X, y, weight).predict_proba(X), expected)


def test_spellings_of_a_label_or_a_category_are_one(year, classifier, rng):
    y, town = np.where(year.chance, "late", "ok"), pd.Series(rng.choice(["Bath", "York"], len(year.X)))
    slips = rng.random(len(y)) < 0.3
    typed = np.where(slips, np.strings.add(np.strings.upper(y), "."), y)
    model = classifier().fit(year.X.assign(town=town.mask(slips, town.str.lower())), typed)
    clean = classifier().fit(X := year.X.assign(town=town), y)
    np.testing.assert_array_equal(model.predict_proba(X), clean.predict_proba(X))
    assert model.classes_.tolist() == ["late", "ok"] and model.score(X, np.strings.title(y)) == clean.score(
        X, y
    )


def test_labels_that_could_not_come_back_as_they_are_are_refused(year, classifier):
    with pytest.raises(DriftwiseError, match="all text, all numbers"):
        classifier().fit(year.X, [[0, "late"][int(one)] for one in year.chance])


@pytest.fixture
def every_kind(year, rng):
    who = rng.integers(300, size=len(year.X))
    return year.X.assign(
        note=[f"order {at} came {('fine, thanks', 'late and broken')[at % 2]}" for at in range(len(who))],
        customer=[f"C{one}" for one in who],
        ordered=(year.X["date"] - pd.to_timedelta(who, "D")).astype(str),
        town=np.where(who % 2, "Bath", "York"),
    )


def test_every_column_must_come_and_be_of_its_kind(every_kind, year, classifier):
    model, new = classifier().fit(every_kind, year.chance), every_kind[-30:]
    for name in every_kind:
        with pytest.raises(DriftwiseError, match=f"{name!r} is missing"):
            model.predict(new.drop(columns=name))
    for name, cells in {"a": "2 kg", "b": "high", "ordered": "soon", "town": 1, "note": range(30)}.items():
        with pytest.raises(DriftwiseError, match=f"Column {name!r} held"):
            model.predict(new.assign(**{name: cells}))
    assert "a" in [alert.column for alert in model.monitor(new.assign(a="2 kg")).alerts]


def test_a_word_that_meant_no_value_in_training_still_does(year, classifier):
    model = classifier().fit(
        year.X.assign(a=year.X["a"].astype(str).mask(year.X.index % 9 == 0, "refused")), year.chance
    )
    new = year.X[-3:]
    np.testing.assert_array_equal(
        model.predict_proba(new.assign(a="Refused")), model.predict_proba(new.assign(a=np.nan))
    )


def test_an_explanation_finds_the_few_columns_that_matter_among_many(year, regressor, rng):
    X = pd.concat([year.X, pd.DataFrame(rng.normal(size=(len(year.X), 700))).add_prefix("noise")], axis=1)[
        ::4
    ]
    model = regressor("trees", horizon=1).fit(X, 1.0 * (X["a"] > 0) + (X["noise345"] > 0))
    parts = model.explain(X[-3:])
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(X[-3:]))
    assert model.importances_[["a", "noise345"]].sum() > 0.8
    assert parts[["a", "noise345"]].abs().sum(axis=None) > 0.8 * parts.iloc[:, :-2].abs().sum(axis=None)


def test_a_time_budget_screens_the_last_column_too(year, classifier, rng):
    noise = pd.DataFrame(rng.normal(size=(360, 3200))).add_prefix("noise")
    X = pd.concat([noise, year.X[::4].reset_index(drop=True)], axis=1)
    assert "a" in classifier(time_budget=5, lean=True).fit(X, X["a"] > 0).describe()["numeric_columns"]


@pytest.mark.parametrize(
    "learner",
    [
        RidgeClassifier(),
        SGDClassifier(loss="log_loss"),
        SGDClassifier(loss="modified_huber"),
        GradientBoostingClassifier(n_estimators=3),
        GammaRegressor(),
        HistGradientBoostingRegressor(loss="poisson", max_iter=3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_scikit_learns_linear_models_and_boosting_are_saved(
    learner, cuts, year, classifier, regressor, tmp_path
):
    X, of_classes = year.X[::4], sklearn.base.is_classifier(learner)
    score = X["a"] + year.chance[::4] - 0.5
    model = (classifier if of_classes else regressor)(Auto(candidates=[learner]), lean=True)
    model.fit(X, np.digitize(score, cuts) if of_classes else np.exp(score)).save(tmp_path / "m.dw")
    np.testing.assert_array_equal(load(tmp_path / "m.dw").predict(X), model.predict(X))


@pytest.mark.parametrize(
    "learner", [make_pipeline(StandardScaler(), LogisticRegression()), KNeighborsClassifier(25)]
)
def test_weights_reach_any_learner(learner, year, classifier):
    y = year.X.index % 2 == 0
    with sklearn.config_context(enable_metadata_routing=True):
        model = classifier(Auto(candidates=[learner]), lean=True).fit(year.X, y, np.where(y, 9, 1))
    assert model.predict_proba(year.X)[:, 1].mean() > 0.8


def test_reading_images_in_threads_leaves_the_warning_filters_alone(classifier, tmp_path):
    for shade in (0, 255):
        Image.new("L", (4, 4), shade).save(tmp_path / f"{shade}.png")
    X = pd.DataFrame(
        {"t": np.arange(80) // 20, "path": [str(tmp_path / f"{at % 2 * 255}.png") for at in range(80)]}
    )
    model, before = (
        classifier(time="t", period=1, image="path", lean=True).fit(X, X.index % 2),
        warnings.filters[:],
    )
    threads = [threading.Thread(target=model.predict, args=[X]) for _ in range(8)]
    for step in (threading.Thread.start, threading.Thread.join):
        [*map(step, threads)]
    assert warnings.filters == before


def test_the_backtests_command_fits_the_method_that_did_best(year):
    result = backtest(year.X, year.chance, time="date", period="month", methods="linear", origins=2)
    assert result.verdict.outcome != "switch" and result.overall["method"][0] == "linear"
    assert "--method linear" in result.command and "linear, which did best" in result.next_step


def test_the_report_ranks_columns_by_rows_affected_and_shows_a_rare_class(year, rng):
    X = year.X.assign(b=year.X["b"] + 0.1 * year.month, a=year.X["a"].mask(year.month == 3))
    kept = (year.month != 3) | (X.index % 6 == 0)
    y = np.where(rng.random(len(X)) < 0.03, "rare", "usual")
    result = backtest(X[kept], y[kept], time="date", period="month", methods=[], origins=1)
    assert result.diagnosis.columns["column"][0] == "b"
    legend = result.to_html().partition("<h3>Class shares</h3>")[2].partition("</ul>")[0]
    assert "rare" in legend and "usual" not in legend
