import copy

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingClassifier, backtest
from driftwise.cli import main
from driftwise.methods import Linear

pytestmark = pytest.mark.filterwarnings("ignore::driftwise.errors.DriftwiseWarning")
MONTHLY = {"time": "date", "period": "month", "horizon": 3}
RATE = 0.1


def claims(n_months=36, each=250, seed=0):
    """A claim shows in 1 to 6 months, and a policy is known to have none only after 6."""
    rng, month = np.random.default_rng(seed), np.repeat(np.arange(n_months), each)
    dates = pd.date_range("2020-01-01", periods=n_months + 6, freq="MS")
    rows = pd.DataFrame({"date": dates[month], "risk": rng.normal(size=len(month))})
    rows["claim"] = 1 * (rng.random(len(month)) < 2 * RATE / (1 + np.exp(-2 * rows["risk"])))
    return rows.assign(known=dates[month + np.where(rows["claim"], rng.integers(1, 7, len(month)), 6)])


def as_it_stood(now, open_as):
    rows = claims().query("date <= @now")
    return rows.assign(
        claim=rows["claim"].where(rows["known"] <= now, open_as),
        known=rows["known"].where(rows["known"] <= now),
    )


def rate(model):
    return model.predict_proba(claims().query("date >= '2022-07'"))[:, 1].mean()


@pytest.mark.parametrize(
    ("open_as", "options"),
    [
        (np.nan, {}),
        (np.nan, {"known_at": "known"}),
        (0, {"known_at": "known"}),
        (0, {"label_delay": "6month"}),
    ],
)
def test_open_cases_do_not_move_the_rate(open_as, options):
    rows = as_it_stood("2022-06-01", open_as)
    X = rows[["date", "risk", *["known"] * ("known_at" in options)]]
    model = EvolvingClassifier("recent-trees", **MONTHLY, **options).fit(X, rows["claim"])
    assert rate(model) == pytest.approx(RATE, rel=0.2)
    assert model.model_.last_period_covered == 29 + 3


def test_open_cases_that_are_written_as_good_are_refused_and_a_real_fall_is_not():
    rows = as_it_stood("2022-06-01", 0)
    with pytest.raises(DriftwiseError, match="--label-delay or --known-at"):
        EvolvingClassifier("linear", **MONTHLY).fit(rows[["date", "risk"]], rows["claim"])
    rows = claims()
    fallen = rows["claim"].mask((rows["date"] > "2022-06") & (rows.index % 2 == 0), 0)
    assert (
        EvolvingClassifier("linear", **MONTHLY).fit(rows[["date", "risk"]], fallen).describe()["n_rows"]
        == 9000
    )


@pytest.mark.parametrize("open_as", [np.nan, 0])
def test_an_update_learns_only_final_labels_or_refuses(open_as):
    old, new = claims().query("date < '2021-10'"), as_it_stood("2022-06-01", open_as)
    told = EvolvingClassifier("linear", **MONTHLY, label_delay="6month").fit(
        old[["date", "risk"]], old["claim"]
    )
    told.update(new, new["claim"])
    assert (told.describe()["updates"]["last_period"], rate(told)) == (
        "2021-12",
        pytest.approx(RATE, rel=0.2),
    )
    untold = EvolvingClassifier("linear", **MONTHLY).fit(old[["date", "risk"]], old["claim"])
    with pytest.raises(DriftwiseError, match="--label-delay or --known-at"):
        untold.update(new, new["claim"])


def test_a_cohort_that_is_sent_alone_needs_to_be_called_final():
    old, cohort = as_it_stood("2021-12-01", np.nan), claims()[4500:4750]
    model = EvolvingClassifier("linear", **MONTHLY, label_delay="6month").fit(
        old[["date", "risk"]], old["claim"]
    )
    with pytest.raises(DriftwiseError, match="None of these labels is final by 2021-12"):
        copy.copy(model).update(cohort, cohort["claim"])
    about = model.update(cohort, cohort["claim"], label_delay=0).describe()
    assert (about["updates"]["n_rows"], about["updates"]["covers"], about["labels"]) == (
        250,
        "2022-04",
        "final after 6month",
    )


def test_a_backtest_trains_on_no_label_before_it_was_known():
    """The rule turns round in one month, which a model that waits six months for labels cannot know."""
    rng, month = np.random.default_rng(0), np.repeat(np.arange(30), 60)
    X = pd.DataFrame({"month": month, "x": rng.normal(size=len(month))})
    y = (X["x"] > 0) ^ (month >= 23)
    options = {"time": "month", "period": 1, "methods": [Linear(half_life=0.5, l2=1.0)], "origins": 1}
    late, prompt = backtest(X, y, label_delay=6, **options), backtest(X, y, **options)
    assert late.overall["accuracy"].max() < 0.1 < 0.7 < prompt.overall["accuracy"].max()


def test_the_commands_remember_the_delay_and_the_weights(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, now in (("old", "2021-12-01"), ("new", "2022-02-01")):
        rows = as_it_stood(now, 0).drop(columns="known")
        rows.assign(w=1 * (rows.index % 5 > 0)).to_csv(f"{name}.csv", index=False)
    fit = "fit old.csv --target claim --time date --period month --method linear --label-delay 6month"
    rows.to_csv("unweighted.csv", index=False)
    assert main([*fit.split(), "--weight", "w", "--out", "a.dw"]) == 0
    assert main(["update", "a.dw", "new.csv", "--out", "b.dw"]) == 0
    assert "Learned from 400 new rows" in capsys.readouterr().out
    assert main(["update", "a.dw", "unweighted.csv", "--out", "c.dw"]) == 2
    assert "weights in 'w'" in capsys.readouterr().err


def test_an_outcome_that_comes_in_bursts_may_rest_over_a_weekend():
    time = pd.date_range("2024-01-03", "2024-01-07 23:50", freq="5min")
    busy = (time.hour >= 9) & (time.hour < 17) & (time.day_of_week < 5)
    light = 400 * busy + np.random.default_rng(0).normal(50, 100, len(time))
    model = EvolvingClassifier("linear", time="time", period="day")
    assert model.fit(pd.DataFrame({"time": time, "light": light}), busy).describe()["n_rows"] == len(time)


def test_a_class_that_really_dies_out_is_no_open_case():
    rng, month = np.random.default_rng(0), np.repeat(np.arange(20), 200)
    y = rng.random(4000) < 0.4 * ((15 - month) / 7).clip(0, 1)
    X = pd.DataFrame({"month": month, "size": rng.normal(3 * y)})
    assert EvolvingClassifier("linear", time="month").fit(X, y).describe()["n_rows"] == 4000
    with pytest.raises(DriftwiseError, match="fades to nothing"):
        EvolvingClassifier("linear", time="month").fit(
            X.assign(size=rng.normal(3 * (y | (month > 8) & (rng.random(4000) < 0.4)))), y
        )
