import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftwise import DriftwiseError, EvolvingClassifier, EvolvingRegressor, backtest, load
from driftwise.tasks.class_metrics import ranking_scores
from driftwise.tasks.review import cut_offs

MONTHLY = {"time": "month", "period": 1, "horizon": 2}
SIGNS = {"debt": 1, "income": -1}


def loans(seed=0):
    """Risk goes against the constraints over part of each range, and wholly so in the last months."""
    rng, month = np.random.default_rng(seed), np.arange(1800) // 150
    X = pd.DataFrame({"month": month, "debt": rng.normal(size=1800), "income": rng.gamma(2, size=1800)})
    X = X.assign(age=rng.normal(size=1800), region=rng.choice(["north", "South", "south"], 1800))
    risk = X["debt"] + 2 * np.sin(3 * X["debt"]) + 0.3 * X["income"] * X["age"] + X["age"] + 0.1 * month
    risk = risk.where(month < 9, 2 * X["income"] - 3 * X["debt"] - 4) + rng.normal(size=1800)
    return X.assign(debt=X["debt"].mask(rng.random(1800) < 0.05)), risk


def slopes(model, rows, name):
    grid = rows.loc[rows.index.repeat(41)].assign(
        **{name: np.tile(np.sinh(np.linspace(-4, 4, 41)), len(rows))}
    )
    found = model.predict_proba(grid)[:, 1] if hasattr(model, "predict_proba") else model.predict(grid)
    return np.diff(found.reshape(len(rows), -1), axis=1)


@pytest.mark.parametrize("method", ["auto", "recent-trees", "linear"])
@pytest.mark.parametrize("kind", [EvolvingClassifier, EvolvingRegressor])
def test_constraints_hold_for_every_row_also_after_updates(kind, method, tmp_path):
    X, risk = loans()
    y, past = 1 * (risk > 0) if kind is EvolvingClassifier else risk, X["month"] < 9
    kind(method, **MONTHLY, monotonic_cst=SIGNS).fit(X[past], y[past]).save(tmp_path / "m.dw")
    model, rows = load(tmp_path / "m.dw"), X[::30].assign(month=10)
    assert slopes(model, rows, "debt").sum(axis=1).mean() > 0.3
    for month in (9, 10, 11):
        assert slopes(model, rows, "debt").min() >= -1e-9 and slopes(model, rows, "income").max() <= 1e-9
        model.update(X[X["month"] == month], y[X["month"] == month])


def test_constraints_hold_for_series_and_beside_text():
    X, risk = loans()
    panel = X.assign(
        shop=X.index % 150, note=[f"loan {at} for a {('car', 'new roof')[at % 2]} now" for at in X.index]
    )
    panel = panel[panel["month"] > 5]
    for columns in (["month", "shop", "debt"], ["month", "note", "debt"]):
        model = EvolvingRegressor(**MONTHLY, monotonic_cst={"debt": 1}, lean=True)
        model.fit(panel[columns], (risk + 20 + X.index % 150)[panel.index])
        assert slopes(model, panel[::40].assign(month=12), "debt").min() >= -1e-9


def test_which_class_a_constraint_is_about():
    X, risk = loans()

    def fit(y, **more):
        return EvolvingClassifier("linear", **MONTHLY, monotonic_cst={"age": 1}, **more).fit(X, y)

    assert fit(1 * (risk > -2)).describe()["monotone"] == "the chance of 1 never falls with age"
    rare = fit(np.where(risk > 2, "bad", "good"))
    assert rare.describe()["monotone"] == "the chance of bad never falls with age"
    assert slopes(rare, X[:5], "age").max() < 0
    assert slopes(fit(np.where(risk > 2, "bad", "good"), positive="good"), X[:5], "age").min() >= 0


@pytest.mark.parametrize(
    ("method", "signs", "classes", "message"),
    [
        ("erm", SIGNS, 2, "erm cannot keep to"),
        ("auto", {"region": 1}, 2, "'region' is none"),
        ("auto", {"dept": 1}, 2, "Did you mean 'debt'"),
        ("auto", {"debt": 2}, 2, "1 or -1"),
        ("auto", SIGNS, 3, "there are 3"),
    ],
)
def test_a_constraint_that_cannot_be_kept_is_refused(method, signs, classes, message):
    X, _ = loans()
    with pytest.raises(DriftwiseError, match=message):
        EvolvingClassifier(method, **MONTHLY, monotonic_cst=signs).fit(X, X.index % classes)


def test_gini_ks_and_cut_offs_worked_out_on_paper():
    y, chance = np.array([1, 0, 1, 0, 0]), np.array([0.9, 0.7, 0.7, 0.2, 0.1])
    found = ranking_scores(y, np.column_stack([1 - chance, chance]), np.ones(5))
    assert found == pytest.approx({"gini": 5 / 6, "ks": 2 / 3})
    table = cut_offs(y == 1, chance, np.ones(5)).set_index("cut_off")
    assert table.loc[0.9].tolist() == pytest.approx([0.2, 1, 0.5, 0.25])
    assert table.loc[0.7].tolist() == pytest.approx([0.6, 2 / 3, 1, 0])


def test_a_backtest_by_segment():
    X, risk = loans()
    result = backtest(X, risk, **MONTHLY, methods=[], origins=2, segment="region")
    own = result.predictions.query("method == 'dated-trees'")
    north = own[X["region"][own["row"]].to_numpy() == "north"]
    found = result.by_segment.query("method == 'dated-trees'").set_index("segment")
    assert len(found) == 2 and found["n_rows"].sum() == len(own) and result.cut_offs.empty
    assert found.loc["north", "rmse"] == pytest.approx(
        ((north["prediction"] - north["label"]) ** 2).mean() ** 0.5
    )


def test_the_commands_review_a_model_by_a_column_that_it_does_not_use(run):
    X, risk = loans()
    X.assign(bad=1 * (risk > 1), region=X["region"].replace("north", "<b>")).to_csv("loans.csv", index=False)
    options = "loans.csv --target bad --time month --drop region --increasing debt --decreasing income"
    out = run(f"backtest {options} --methods linear --origins 2 --segment region --report r.html").out
    assert all(part in out for part in ("Gini", "KS", "Flagging '1' by", "By region:", "--increasing debt"))
    assert "<bdi>&lt;b&gt;</bdi>" in Path("r.html").read_text()
    assert (
        "the chance of 1 never falls with debt, and never rises with income"
        in run(f"fit {options} --method linear --out m.dw").out
    )
    pd.read_csv("loans.csv").assign(debt=X["debt"].fillna(0) + 0.001).to_csv(
        "loans.csv", index=False
    )  # other rows
    found = json.loads(run("monitor m.dw loans.csv --segment region --json").out)
    assert found["scores"]["gini"] == pytest.approx(2 * found["scores"]["roc_auc"] - 1)
    assert sum(row["n_rows"] for row in found["by_segment"]) == 1800 and found["cut_offs"][3][
        "flagged"
    ] == pytest.approx(0.1)
    assert (
        len(load("m.dw").monitor(X.assign(debt=X["debt"].fillna(0) + 0.001), segment="age").by_segment) == 10
    )
