"""`fit`, and the commands that use its model."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftwise import load
from driftwise.cli.options import configured, parse_settings
from driftwise.io import sources
from driftwise.methods import registry

FIT = "fit sales.csv --target label --time date --method linear --out model.dw"


@pytest.fixture
def sales(run):
    rng = np.random.default_rng(0)
    size = rng.normal(size=300).round(2)
    table = pd.DataFrame(
        {
            "date": pd.date_range("2023-01-01", periods=300).strftime("%d/%m/%Y"),
            "size": [f"{value:.2f}" for value in size],
            "note": rng.choice(["=1+1", 'say "hi",\nthen go', "007", "<r>x</r>", "NA", ""], 300),
            "label": np.where(size > 0, "01", "02"),
        }
    )
    table.to_csv("sales.csv", index=False)
    return table


@pytest.fixture
def model(run, sales):
    assert run(FIT).status == 0
    return Path("model.dw")


def as_text(source, **options):
    return pd.read_csv(source, dtype=str, keep_default_na=False, **options)


def test_fit_prints_the_period_it_chose_and_a_summary(run, sales):
    status, out, err = run(FIT)
    assert (status, err) == (0, "Chose --period week.\n")
    assert "44 periods, 2022-12-26 to 2023-10-23" in out


def test_predictions_keep_the_rows_and_their_text(run, sales, model, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1000)
    status, out, err = run("predict model.dw sales.csv")
    written = as_text(io.StringIO(out))
    assert (status, err, list(written)) == (0, "", [*sales, "prediction", "proba_01", "proba_02"])
    pd.testing.assert_frame_equal(written[list(sales)], sales, check_dtype=False)
    assert (written.prediction == sales.label).mean() > 0.95
    np.testing.assert_allclose(written.iloc[:, -2:].map(float), load(model).predict_proba(sales), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv.gz", as_text),
        ("out.tsv", lambda name: as_text(name, sep="\t")),
        ("out.parquet", pd.read_parquet),
        ("out.jsonl", lambda name: pd.read_json(name, lines=True, dtype=False)),
        (
            "out.xlsx",
            lambda name: pd.read_excel(name, engine="calamine", dtype=object, keep_default_na=False),
        ),
    ],
)
def test_each_output_format_keeps_text_as_text(name, read, run, sales, model):
    assert run(f"predict model.dw sales.csv --out {name}") == (0, "", "")
    written = read(name).fillna("")
    assert (list(written.note), list(written.label)) == (list(sales.note), list(sales.label))
    assert set(written.prediction) == {"01", "02"}


@pytest.mark.parametrize("note", ["a\rb", "{=1+1}"])
def test_a_cell_cannot_break_a_row_or_become_a_formula(note, run, sales, model):
    sales.assign(note=note).to_parquet("new.parquet")
    for name in ("out.csv", "out.xlsx"):
        assert run(f"predict model.dw new.parquet --out {name}").status == 0
    assert (
        list(as_text("out.csv").note)
        == list(pd.read_excel("out.xlsx", engine="calamine").note)
        == [note] * 300
    )


def test_the_user_overrules_a_guess(run, sales):
    sales.assign(store=np.arange(300) % 7, age=[f"0{row % 9}" for row in range(300)]).to_csv(
        "sales.csv", index=False
    )
    kinds = []
    for options in ("", " --categorical store,note --numeric AGE"):
        assert run(FIT + options).status == 0
        kinds.append(load("model.dw").describe()["categorical_columns"])
    assert kinds == [["note", "age"], ["note", "store"]]


def test_an_encoding_is_named_at_fit_and_at_predict(run, sales):
    sales["label"] = sales.label.map({"01": "Казань", "02": "Омск"})
    sales.to_csv("sales.csv", index=False, encoding="cp1251")
    assert "--encoding" in run(FIT).err
    assert "--encoding" not in run(f"{FIT} --encoding cp1251").err
    assert "--encoding" in run("predict model.dw sales.csv").err
    written = as_text(io.StringIO(run("predict model.dw sales.csv --encoding cp1251").out))
    assert (written.prediction == sales.label).mean() > 0.95 and list(written.label) == list(sales.label)


def test_a_folder_of_parquet_files_is_fitted_scored_and_not_overwritten(run, sales):
    sales.assign(half=np.arange(300) // 150).to_parquet("parts", partition_cols=["half"])
    assert run(FIT.replace("sales.csv", "parts")).status == 0
    assert list(as_text(io.StringIO(run("predict model.dw parts").out)).date) == list(sales.date)
    assert "also an input" in run(f"predict model.dw parts --out {next(Path('parts').glob('*/*'))}").err


def test_weights_from_a_file_reach_the_model(run):
    header = "@relation r\n@attribute date real\n@attribute x real\n@attribute label {a,b}\n@data\n"
    Path("w.arff").write_text(header + "".join(f"{t},{t % 2},a,{{9}}\n{t},{t % 2},b\n" for t in range(20)))
    assert run(FIT.replace("sales.csv", "w.arff")).status == 0
    written = pd.read_csv(io.StringIO(run("predict model.dw w.arff").out))
    assert list(written)[:4] == ["date", "x", "label", "prediction"]
    np.testing.assert_allclose(written.proba_a, [0.9] * 40, atol=0.03)


def test_an_input_column_is_never_overwritten(run, sales, model):
    sales.assign(prediction="mine").to_csv("new.csv", index=False)
    _, out, err = run("predict model.dw new.csv")
    written = as_text(io.StringIO(out))
    assert (set(written.prediction), set(written["prediction.1"])) == ({"mine"}, {"01", "02"})
    assert "prediction.1" in err


def test_one_row_spelled_another_way_and_no_rows(run, sales, model):
    Path("plain.csv").write_text("date,size,note\n2023-02-01,-0.25,NA\n")
    Path("other.csv").write_text("NOTE;Size ;date\nNA;-0,25;01/02/2023\n")
    plain, other = (run(f"predict model.dw {name}.csv").out.split(",")[-1] for name in ("plain", "other"))
    assert float(plain) == float(other) > 0.5
    Path("none.csv").write_text("date,size,note\n")
    assert run("predict model.dw none.csv") == (0, "date,size,note,prediction,proba_01,proba_02\n", "")


def test_warnings_are_added_up_over_a_streamed_file(run, sales, model, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1000)
    sales.loc[[100, 200, 299], "date"] = ""
    sales.loc[[0, 250], "date"] = "01/01/2024"
    sales.to_csv("new.csv", index=False)
    horizon, timeless = run("predict model.dw new.csv").err.splitlines()
    assert "beyond the fitted horizon" in horizon
    assert "3 rows with no time" in timeless and "row 101" in timeless


def test_a_spelling_that_shows_late_is_not_misread(run, sales, model, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1000)
    sales.assign(date=["01/02/2023"] * 299 + ["01/13/2023"]).to_csv("new.csv", index=False)
    status, _, err = run("predict model.dw new.csv --out out.csv")
    assert (status, "--date-format" in err, Path("out.csv").exists()) == (2, True, False)
    assert run("predict model.dw new.csv --date-format month-first").status == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            FIT.replace("label", "lable"),
            "sales.csv: There is no target column 'lable'. Did you mean 'label'?",
        ),
        (FIT.replace("label", "size") + " --task classification", "--task regression, or EvolvingRegressor"),
        (FIT.replace("date", "note"), "rows have no time"),
        (FIT.replace("--target label", ""), "--target"),
        (FIT.replace("linear", "tres"), "Did you mean 'trees'?"),
        (FIT.replace("linear", "dpnets") + " --period year", "needs at least"),
        (FIT.replace("model.dw", "./sales.csv"), "also an input"),
        (FIT.replace("model.dw", "."), "is a folder"),
        (FIT.replace("model.dw", "sales.csv/m.dw"), "not a folder"),
        (FIT + " --drop label", "one role"),
        (FIT + " --categorical size --numeric size", "one role"),
        (FIT + " --numeric sise", "Did you mean 'size'?"),
        (FIT + " --drop size --drop note", "no column to learn from"),
        (FIT + " --set oops", "KEY=VALUE"),
        (FIT + " --set oops=1", "no setting 'oops'"),
        (FIT.replace("linear", "erm") + " --set steps=many", "whole number"),
        (FIT + " --horizon soon", "--horizon"),
        (FIT + " --sheet 2", "not a workbook"),
        ("predict sales.csv sales.csv", "not a driftwise model"),
        ("predict model.dw sales.csv --out model.dw", "also an input"),
        ("predict model.dw sales.csv --out out.xls", "Cannot write .xls"),
        ("inspect nothing.dw", "no model file"),
        ("fti", "fti"),
    ],
)
def test_a_mistake_gets_one_message_and_loses_nothing(line, message, run, model):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("error: ")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def fail(error):
    def failing(*_):
        raise error

    return failing


@pytest.mark.parametrize(
    "line", [FIT, *(f"predict model.dw sales.csv --out old.{end}" for end in ("csv", "xlsx"))]
)
@pytest.mark.parametrize(
    ("mishap", "status"),
    [(fail(OSError(errno.ENOSPC, "No space left")), 2), (fail(KeyboardInterrupt()), 130)],
)
def test_a_failed_write_leaves_the_old_file_whole(line, mishap, status, run, model, monkeypatch):
    assert run(line).status == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(os, "fsync", mishap)
    assert run(line).status == status
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_kill_during_the_write_leaves_the_old_model(run, model):
    before = model.read_bytes()
    code = (
        "import os, signal; from driftwise.cli import main\n"
        f"os.fsync = lambda _: signal.raise_signal(signal.SIGKILL); main({[*FIT.split(), '--drop', 'note']})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == -signal.SIGKILL
    assert model.read_bytes() == before


def test_inspect(run, model):
    assert "01 (" in run("inspect model.dw").out
    described = json.loads(run("inspect model.dw --json").out)
    assert (described["classes"], described["date_format"], described["n_rows"]) == (
        ["01", "02"],
        "day-first",
        300,
    )


def test_methods(run):
    listed = [line.split()[0] for line in run("methods").out.splitlines()[1:]]
    assert listed == list(registry.SHIPPED)
    assert "steps" in run("methods erm").out


def test_settings_are_parsed_by_type():
    settings = parse_settings(["steps=1e3", "lr = 0.01", "scaling=none", "batch-size=None"])
    method = configured("erm", settings)
    assert repr((method.steps, method.lr, method.scaling, method.batch_size)) == "(1000, 0.01, 'none', None)"


def test_a_users_method_is_loaded_only_when_named(run, sales, monkeypatch):
    Path("mine.py").write_text("from driftwise.methods import Linear\n\nclass Mine(Linear):\n    pass\n")
    monkeypatch.setattr(registry, "_registered", {})
    assert run(FIT.replace("linear", "mine.py:Mine")).status == 0
    monkeypatch.setattr(registry, "_registered", {})
    assert "--plugin" in run("predict model.dw sales.csv").err
    assert run("predict model.dw sales.csv --plugin mine.py").status == 0


def test_help_and_trees_import_nothing_heavy(run, sales):
    assert run(FIT.replace("linear", "trees")).status == 0
    code = """
import sys
from driftwise.cli import main
for command in ([], ["fit"], ["predict"]):
    assert main([*command, "--help"]) == 0
assert not {"numpy", "pandas", "torch"} & set(sys.modules)
assert main(["predict", "model.dw", "sales.csv"]) == 0
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
