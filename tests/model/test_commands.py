import json
from pathlib import Path

import pandas as pd
import pytest

from driftwise import backtest
from driftwise.cli import main

FORMAT_1 = sorted((Path(__file__).parents[1] / "fixtures" / "format-1").glob("*.dw"))[0]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, classifier, regressor, orders):
    monkeypatch.chdir(tmp_path)
    classifier.save("status.dw")
    regressor.save("value.dw")
    for month in (12, 13):
        orders(month).to_csv(f"month{month}.csv", index=False)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize("model", ["status.dw", "value.dw"])
def test_monitor_exits_with_3_when_something_needs_attention(run, orders, model):
    status, out, _ = run(f"monitor {model} month*.csv --json")
    result = json.loads(out)
    assert (status, result["alerts"], result["advice"], result["scores"]["n_labelled"]) == (
        0,
        [],
        "carry on",
        600,
    )
    orders(12).assign(size=0).drop(columns=["status", "value"]).to_csv(
        "broken.csv", index=False, sep=";", decimal=","
    )
    status, out, _ = run(f"monitor {model} broken.csv --json --report page.html")
    [alert] = json.loads(out)["alerts"]
    assert (status, alert["column"], alert["kind"], json.loads(out)["scores"]) == (3, "size", "constant", {})
    assert "Mend the feed." in Path("page.html").read_text(encoding="utf-8")
    assert run(f"monitor {model} broken.csv --target status")[0] == 2


def test_update_never_touches_the_file_that_it_started_from(run):
    before = Path("value.dw").read_bytes()
    assert "is also an input" in run("update value.dw month12.csv --out ./value.dw")[2]
    assert "Learned from 300 new rows" in run("update value.dw month12.csv --out next.dw")[1]
    assert "Learned from 300 new rows" in run("update next.dw month*.csv --out last.dw")[1]
    assert "600 rows up to 2024-02, for use up to 2024-05" in run("inspect last.dw")[1]
    assert Path("value.dw").read_bytes() == before


def test_predict_adds_sets_and_reasons_and_takes_a_threshold(run):
    assert (
        run("predict status.dw month12.csv --coverage 0.98 --reasons 2 --threshold 0.05 --out p.csv")[0] == 0
    )
    written = pd.read_csv("p.csv")
    assert set(written["set"]) >= {"fine", "fine|late"}
    assert written["prediction"].eq("late").equals(written["proba_late"] >= 0.05)
    worst = written.loc[written["proba_late"].idxmax()]
    assert worst["reason_1"].startswith(f"tilt = {worst['tilt']:.6g} raises the chance of late by ")
    assert written["reason_2"].str.split().str[0].isin(written.columns).all()
    assert run("predict value.dw month12.csv --reasons 1 --out p.parquet")[0] == 0
    assert (
        pd.read_parquet("p.parquet")["reason_1"].str.match(r"(size|region) = \S+ (adds|takes away) \d").all()
    )
    assert "decides between classes" in run("predict value.dw month12.csv --threshold 0.3")[2]


def test_inspect_shows_the_threshold_and_the_importances(run):
    line = "fit month*.csv --target status --time date --period week --drop value --method linear --out m.dw"
    assert run(f"{line} --cost 1,4")[0] == 0
    out = run("inspect m.dw")[1]
    assert "for costs of 1 a false positive and 4 a false negative" in out
    assert out.partition("importance")[2].splitlines()[1].startswith("tilt")


@pytest.mark.parametrize(
    "line",
    ["monitor {} month12.csv", "update {} month12.csv --out m.dw", "predict {} month12.csv --reasons 1"],
)
def test_a_model_of_format_1_says_that_fitting_again_mends_it(run, line):
    Path("old.dw").write_bytes(FORMAT_1.read_bytes())
    status, _, err = run(line.format("old.dw"))
    assert (status, "from an earlier release" in err, "Fitting it again" in err) == (2, True, True)


@pytest.mark.thorough
def test_the_backtest_replays_three_ways_to_keep_a_model(orders):
    rows = orders(0, 12, 150)
    y = rows["value"] - 3 * rows["size"] + 10 * (rows.index >= 8 * 150) * rows["noise"]
    rows = pd.concat([rows[: 11 * 150], rows[-3:]]).drop(
        columns=["value", "status", "size", "tilt", "lean", "slant"]
    )
    y = y[rows.index].mask(rows.index > 11 * 150, 60)  # the last period has three rows, all far off
    result = backtest(rows, y, time="date", period="month", methods=[], origins=2, retraining=3)
    scores = result.retraining.scores.query("period < '2023-12'").groupby("policy")["rmse"].mean()
    assert max(scores["updated"], scores["fitted again"]) < 0.85 * scores["frozen"]
    assert "2023-12" not in set(result.worst_period["rmse_period"])
    page, plain = result.to_html(), json.loads(result.to_json())
    assert all(heading in page for heading in ("What to do next", "How often to retrain", "What matters"))
    assert [row["policy"] for row in plain["retraining"]["overall"]] == ["frozen", "updated", "fitted again"]
    assert next(iter(plain["importances"])) == "noise"
