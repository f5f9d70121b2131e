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

from driftwise import EvolvingClassifier, EvolvingRegressor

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
    assert run("export m.dw --out served").status == 0 and "exists" in run("export m.dw --out served").err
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


def test_a_pyfunc_of_numbers_takes_the_frame_that_it_was_fitted_on(tmp_path):
    import mlflow.pyfunc

    rows = ROWS.assign(date=pd.to_datetime(ROWS["date"]), size=rng.normal(size=600))
    model = EvolvingRegressor("linear", time="date", period="month").fit(
        rows, rows["rooms"] + rng.normal(size=600)
    )
    model.save_mlflow(tmp_path / "served")
    served = mlflow.pyfunc.load_model(str(tmp_path / "served"))
    signature = served.metadata.signature
    assert signature.inputs.input_names() == list(rows)
    assert signature.outputs.input_names() == ["prediction", "lower", "upper"]
    np.testing.assert_allclose(served.predict(rows)[["lower", "upper"]], model.predict_interval(rows))
