import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from driftwise import EvolvingClassifier, EvolvingRegressor, read_table

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "date": pd.date_range("2024-02-01", periods=150).repeat(4).astype(str),
        "customer": rng.integers(40, size=600),
        "rooms": rng.integers(1, 6, size=600),
        "town": rng.choice(["Oslo", "Rome", None], 600),
    }
)
CALLS = pd.DataFrame({"customer": rng.integers(38, size=900), "minutes": rng.integers(60, size=900)}).assign(
    time=(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(182 * 24, size=900), "h")).astype(str)
)


def post(port, rows):
    body = json.dumps({"dataframe_records": rows}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return pd.DataFrame(json.load(answer)["predictions"])


def test_a_served_model_gives_what_predict_does(run):
    y = np.where(ROWS["rooms"] + rng.normal(size=600) > 3, "late", "fine")
    model = EvolvingClassifier("linear", time="date", period="month")
    model.fit(ROWS, y, events={"calls": (CALLS, "customer", "time")}).save("m.dw")
    status, _, said = run("export m.dw --out served")
    assert status == 0 and "x1b" not in said and "example" not in said
    assert "exists" in run("export m.dw --out served").err
    needed = Path("served/requirements.txt").read_text()
    assert "pandas" in needed and "torch" not in needed and "driftwise" not in needed
    new = ROWS[-40:].assign(rooms=ROWS["rooms"].mask(ROWS.index % 7 == 0))
    rows = json.loads(new.to_json(orient="records"))
    rows = [row | {"calls": CALLS[CALLS["customer"] == row["customer"]].to_dict("records")} for row in rows]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"mlflow models serve -m served --host 127.0.0.1 --port {port} --env-manager local".split()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    server = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0 or server.poll() is not None:
                    break
            time.sleep(0.2)
        found, expected = post(port, rows), model.predict_proba(new, events=CALLS)[:, 1]
        np.testing.assert_allclose(found["proba_late"], expected, atol=1e-9)
        assert found["prediction"].tolist() == model.predict(new, events=CALLS).tolist()
        for at, row in enumerate(rows[:12]):
            assert post(port, [row])["proba_late"][0] == pytest.approx(expected[at])
        assert len(post(port, [rows[0] | {"calls": []}])) == 1
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(port, [rows[0] | {"date": "soon"}])
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A model of every kind of column, its rows, and its export as MLflow loads it."""
    import mlflow.pyfunc

    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("export") / "served"
    rows = ROWS.assign(
        date=pd.to_datetime(ROWS["date"]).dt.tz_localize("Europe/Berlin"),
        price=rng.integers(100, 9999, 600) / 100,
        member=rng.random(600) < 0.5,
        shop=pd.Categorical(rng.integers(1, 4, 600)),
        account=2**60 + rng.integers(4, size=600),
        wait=pd.to_timedelta(rng.integers(99, size=600), "h"),
        joined=pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(99, size=600), "D"),
    )
    y = rows["rooms"] + rows["member"] + rows["shop"].cat.codes + rows["account"] % 4 + rng.normal(size=600)
    model = EvolvingRegressor("linear", time="date", period="month").fit(rows, y)
    model.save_mlflow(folder)
    return model, rows, mlflow.pyfunc.load_model(str(folder))


def answer(served, body, kind="application/json"):
    from mlflow.pyfunc.scoring_server import invocations

    text = body if isinstance(body, str) else json.dumps({"dataframe_records": body})
    response = invocations(text, kind, served, served.metadata.get_input_schema()).response
    return [row["prediction"] for row in json.loads(response)["predictions"]]


def test_the_signature_has_each_type(exported):
    signature = exported[2].metadata.signature
    kinds = {one.name: one.type.name for one in signature.inputs.inputs}
    assert list(kinds) == list(exported[1]) and set(kinds.values()) == {"double", "string"}
    assert kinds["price"] == kinds["rooms"] == "double" and kinds["account"] == kinds["date"] == "string"
    assert signature.outputs.input_names() == ["prediction", "lower", "upper"]


def test_an_export_takes_the_rows_in_every_form(exported, tmp_path):
    model, rows, served = exported
    np.testing.assert_allclose(served.predict(rows)[["lower", "upper"]], model.predict_interval(rows))
    rows.to_csv(tmp_path / "t.csv", index=False)
    records = json.loads(rows.astype({"date": str, "wait": str, "joined": str}).to_json(orient="records"))
    for found in (
        served.predict(read_table(tmp_path / "t.csv"))["prediction"],
        served.predict(rows.convert_dtypes().iloc[:, ::-1])["prediction"],
        answer(served, (tmp_path / "t.csv").read_text(), "text/csv"),
        answer(served, records),
    ):
        np.testing.assert_allclose(found, model.predict(rows))


def test_numbers_that_training_had_as_text_are_served_from_its_csv(tmp_path):
    import mlflow.pyfunc

    rooms = ROWS["rooms"].astype(str)
    text = {
        "flag": np.where(ROWS.index % 3, "t", "f"),
        "money": [f"${at * 7.01:,.2f}" for at in rng.integers(600, size=600)],
        "asked": rooms.mask(ROWS.index % 9 == 0, "?"),
        "coded": rooms.mask(ROWS.index % 8 == 0, "unknown"),
    }
    plain = {
        "gaps": rooms.mask(ROWS.index % 7 == 0, "NA"),
        "member": np.where(ROWS.index % 5, "True", "False"),
    }
    rows = ROWS[["date"]].assign(**text, **plain)
    model = EvolvingRegressor("linear", time="date", period="month", missing=["coded=unknown", -99])
    model.fit(rows, ROWS["rooms"] + ROWS.index % 3).save_mlflow(tmp_path / "served")
    served = mlflow.pyfunc.load_model(str(tmp_path / "served"))
    assert {one.name for one in served.metadata.signature.inputs if one.type.name == "double"} == set(plain)
    np.testing.assert_allclose(answer(served, rows.to_csv(index=False), "text/csv"), model.predict(rows))


def test_a_null_changes_no_other_row(exported):
    from mlflow.exceptions import MlflowException

    model, rows, served = exported
    text = rows[:2].astype({"date": str, "wait": str, "joined": str})
    first, second = json.loads(text.to_json(orient="records"))
    expected = pytest.approx(model.predict(rows[:1])[0])
    for name in rows.columns.drop(["date", "account"]):
        found = answer(served, [first, second | {name: None}])
        assert found[0] == expected and [found[1]] == pytest.approx(answer(served, [second | {name: None}]))
    assert (
        answer(served, [first | {"account": str(first["account"])}, second | {"account": None}])[0]
        == expected
    )
    csv = text.assign(account=[str(first["account"]), None], member=[first["member"], None]).to_csv(
        index=False
    )
    assert answer(served, csv, "text/csv")[0] == expected
    with pytest.raises(MlflowException, match="'account' have lost digits"):
        answer(served, [first, second | {"account": None}])


def test_other_models_keep_the_checks_of_mlflow(exported):
    import mlflow.pyfunc
    from mlflow.exceptions import MlflowException

    _, rows, served = exported
    about = mlflow.models.Model(signature=served.metadata.signature)
    about.add_flavor("python_function", loader_module="another")
    with pytest.raises(MlflowException, match="enforce schema"):
        mlflow.pyfunc.PyFuncModel(about, exported[0]).predict(rows)
