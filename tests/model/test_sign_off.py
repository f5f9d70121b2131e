"""What a reviewer signs: reasons, stability, the score before the labels, cut-offs and the model's report."""

import copy
import html
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from driftwise import DriftwiseError, EvolvingClassifier, EvolvingRegressor, load
from driftwise.cli import main

pytestmark = pytest.mark.filterwarnings("error::driftwise.DriftwiseWarning")
READING = {"time": "date", "period": "month", "horizon": 3}


def loans(first, months=1, rows=1500):
    rng, count = np.random.default_rng(first), months * rows
    frame = pd.DataFrame(
        {
            "date": pd.date_range("2023-01-01", periods=40, freq="MS")[first + np.arange(count) // rows],
            "debt": rng.normal(size=count).round(2),
            "income": rng.normal(size=count).round(2),
            "<b>grade": rng.choice(list("ABC"), count),
        }
    )
    risk = 1.2 * frame["debt"] - 0.6 * frame["income"] + frame["<b>grade"].map({"A": -1, "B": 0, "C": 1})
    loss = 100 + 10 * risk + np.where(frame["<b>grade"] == "C", 20, 4) * rng.normal(size=count)
    return frame.assign(status=np.where(rng.random(count) < expit(risk - 1.5), "bad", "good"), loss=loss)


@pytest.fixture(scope="module")
def model():
    return EvolvingClassifier(**READING, drop="loss").fit(loans(0, 12, 500), "status")


def test_reasons_for_a_class_are_its_largest_raising_parts(model):
    rows = loans(12, rows=60)
    found, parts = model.reasons(rows, 3, towards="bad"), model.explain(rows, "bad").iloc[:, :-2]
    assert list(found)[:2] == ["reason_1", "reason_1_column"] and len(found.columns) == 6
    for (_, told), (_, own) in zip(found.iterrows(), parts.iterrows(), strict=True):
        raising = own[own > 0.04 * own.abs().max()].drop("date", errors="ignore").nlargest(3).index.tolist()
        assert told[1::2].dropna().tolist()[: len(raising)] == raising
        assert all("raises the chance of bad" in one for one in told[::2].dropna())
    assert found["reason_3"].isna().any() and not (found == "date").any(axis=None)
    with pytest.raises(DriftwiseError, match="no class 'bda'"):
        model.reasons(rows, towards="bda")


def test_the_command_and_the_export_give_those_reasons(model, tmp_path):
    import mlflow.pyfunc

    rows, paths = loans(12, rows=20), [str(tmp_path / name) for name in ("m.dw", "in.csv", "out.csv")]
    model.save(paths[0])
    rows.to_csv(paths[1], index=False)
    assert main(["predict", *paths[:2], "--reasons-for", "bad", "--out", paths[2]]) == 0
    model.save_mlflow(tmp_path / "served")
    served, wanted = mlflow.pyfunc.load_model(str(tmp_path / "served")), model.reasons(rows, towards="bad")
    for found in (pd.read_csv(paths[2]), served.predict(rows, params={"reasons_for": "bad"})):
        assert (
            found[wanted.columns].astype(object).fillna("").to_numpy().tolist()
            == wanted.fillna("").to_numpy().tolist()
        )
    carried = served.metadata.metadata
    assert carried["settings.horizon"] == "3"
    assert float(carried["scores.gini"]) == pytest.approx(model.describe()["scores"]["gini"], abs=1e-5)


def test_a_large_shift_of_the_scores_is_an_alert_whatever_the_labels_say(model):
    rows = loans(12, rows=4000)
    steady = model.monitor(rows)
    assert not steady.alerts and max(steady.score_psi, *steady.column_psi) < 0.05
    riskier = rows[(rows["debt"] > -0.3) & (rows["<b>grade"] != "A")]
    for result in (model.monitor(riskier), model.monitor(riskier, "status")):
        assert "stability" in [alert.kind for alert in result.alerts] and result.score_psi > 0.25
        assert (
            result.column_psi.index[-1] == "income" and json.loads(result.to_json())["column_psi"]["debt"] > 1
        )
    later = riskier.assign(date=pd.Timestamp("2024-02-01"))
    known = copy.copy(model).update(riskier, "status").monitor(later)
    assert "stability" in [note.kind for note in known.notes] and not known.alerts


def test_the_index_is_the_usual_one(model):
    rows = loans(12, rows=6000)
    rows = rows[(rows["<b>grade"] == "C") | (rows.index % 2 == 0)]
    wanted = sum((now - 1 / 3) * np.log(3 * now) for now in (0.25, 0.25, 0.5))
    assert model.monitor(rows).column_psi["<b>grade"] == pytest.approx(wanted, abs=0.04)


def test_the_estimated_score_follows_the_population(model):
    rows = loans(12, rows=20_000)
    rows = rows[rows["debt"].between(0, 0.8)]
    result, chance = model.monitor(rows), model.predict_proba(rows)
    truth = {
        "roc_auc": roc_auc_score(rows["status"], chance[:, 1]),
        "log_loss": log_loss(rows["status"], chance),
    }
    for name, own in result.estimates.items():
        assert own["low"] < truth[name] < own["high"]
        assert abs(own["estimate"] - truth[name]) < abs(own["last"] - truth[name]) / 2
    assert "cannot see a changed rule" in str(result) and len(result.estimates) == 2


def test_the_estimated_error_of_a_number_follows_the_population():
    model = EvolvingRegressor("linear", **READING, drop="status").fit(loans(0, 12, 400), "loss")
    rows = loans(12).query("`<b>grade` != 'C'")
    own = model.monitor(rows).estimates["rmse"]
    assert own["estimate"] == pytest.approx(4, rel=0.25) and own["last"] > 10
    lowering = model.reasons(rows[:20], 1, "lower")["reason_1"].dropna()
    assert len(lowering) and lowering.str.contains("takes away").all()


def test_rows_that_wait_for_their_labels_are_no_cause_for_a_new_fit():
    rows = loans(0, 12, 300).drop(columns="loss")
    waiting = rows["date"] >= "2023-10-01"
    rows.loc[waiting & (rows.index % 3 == 0), "<b>grade"] = "D"
    rows["term"] = np.where(waiting & (rows.index % 2 == 0), 60, 36)
    model = EvolvingClassifier("linear", **READING, label_delay="3month")
    with pytest.warns(UserWarning, match="label"):
        model.fit(rows.drop(columns="status"), rows["status"].mask(waiting))
    assert model.monitor(rows[-300:]).advice == "carry on"


def test_the_cut_offs_flag_their_share_with_the_deployed_model(model):
    chance = model.predict_proba(loans(12, rows=5000))[:, 0]
    cuts = pd.DataFrame(model.describe()["cut_offs"])
    assert len(cuts) == 10
    np.testing.assert_allclose(
        [np.mean(chance >= one) for one in cuts["cut_off"]], cuts["flagged"], atol=0.04
    )


def one_good_in_four(rows):
    kept = rows[(rows["status"] == "bad") | (rows.index % 4 == 0)]
    return kept.assign(weight=np.where(kept["status"] == "bad", 1, 4))


def test_a_sample_with_weights_stands_for_its_population(tmp_path):
    past, rows = one_good_in_four(loans(0, 12)), loans(12, rows=5000)
    model = EvolvingClassifier("linear", **READING, drop=["loss", "weight"], positive="bad")
    model.fit(past, "status", sample_weight=past["weight"]).save(tmp_path / "m.dw")
    model, sample = load(tmp_path / "m.dw"), one_good_in_four(rows)
    chance, cuts = model.predict_proba(rows)[:, 0], pd.DataFrame(model.describe()["cut_offs"])
    np.testing.assert_allclose(
        [np.mean(chance >= one) for one in cuts["cut_off"]], cuts["flagged"], atol=0.06
    )
    assert not model.monitor(rows).alerts and not model.monitor(sample, "status", sample["weight"]).alerts
    assert "stability" in [alert.kind for alert in model.monitor(rows[rows["debt"] > 0.3]).alerts]


def test_weights_that_balance_the_classes_say_nothing_of_who_comes():
    past = loans(0, 12, 500)
    weight = 1 / past.groupby("status")["status"].transform("size")
    model = EvolvingClassifier("linear", **READING, drop="loss").fit(past, "status", sample_weight=weight)
    assert model.monitor(loans(12, rows=5000)).score_psi < 0.05


def test_after_an_update_the_cut_offs_have_the_precision_of_its_rows(model):
    rows, later = (loans(first, rows=8000).query("debt > 0.3") for first in (12, 13))
    model = copy.copy(model).update(rows, "status")
    chance, cuts = model.predict_proba(later)[:, 0], pd.DataFrame(model.describe()["cut_offs"])[3:]
    found = [np.mean(later["status"][chance >= one] == "bad") for one in cuts["cut_off"]]
    np.testing.assert_allclose(found, cuts["precision"], atol=0.06)


def test_the_report_is_made_from_the_file_alone(model, tmp_path):
    model.save(tmp_path / "m.dw")
    assert main(["inspect", str(tmp_path / "m.dw"), "--report", str(tmp_path / "m.html")]) == 0
    page = (tmp_path / "m.html").read_text()
    assert page == model.to_html() == load(tmp_path / "m.dw").to_html()
    for part in ("data", "columns", "scores", "cut-offs", "effects", "drift", "limits"):
        assert f'<section id="{part}">' in page
    assert "<b>grade" not in page and "&lt;b&gt;grade" in page and "not an input: dropped" in page


def test_an_effect_has_the_true_shape(model):
    from driftwise.model.explain.effects import effect_of

    debt, income, grade = (effect_of(model.model_, at, 0) for at in range(3))
    assert debt.iloc[-1] > 10 * debt.iloc[0] and income.iloc[0] > 2 * income.iloc[-1]
    assert grade["A"] < grade["B"] < grade["C"]


def test_a_notebook_shows_each_page_in_a_frame(model):
    result = model.monitor(loans(12))
    for shown, page in (
        (model._repr_mimebundle_()["text/html"], model.to_html()),
        (model.model_._repr_html_(), model.to_html()),
        (result._repr_html_(), result.to_html()),
    ):
        assert shown.startswith("<iframe") and html.escape(page) in shown
    assert "<iframe" not in EvolvingClassifier()._repr_html_()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_frames_come_back_in_their_library(convert):
    past, rows = loans(0, 6, 100), loans(6, rows=5)
    usual, model = (
        EvolvingClassifier("linear", **READING, drop="loss").fit(one, "status")
        for one in (past, convert(past))
    )
    for name in ("explain", "reasons"):
        found = getattr(model, name)(convert(rows))
        assert type(found) is type(convert(rows))
        assert found.to_pandas().fillna("").to_dict() == getattr(usual, name)(rows).fillna("").to_dict()
    assert model.score(convert(rows), "status") == usual.score(rows, rows["status"])
