import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from driftwise import DriftwiseError, backtest
from driftwise.datasets.drifts import make_drift
from driftwise.tasks import METRICS, Classification, Metric

COLUMNS = ["<script>alert(1)</script>", "_hidden $\\frac{$ 温度 " + "long" * 30]
LABELS = ["<img src=x onerror=alert(2)>", "_$x^2$ [bold]\x1b[2J"]
METHOD = "</td><b>mine"
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.fixture(scope="module")
def result():
    frame = make_drift("turn", n_periods=10, rows_per_period=80, n_features=2)
    X = frame.drop(columns="label").set_axis(["period", *COLUMNS], axis=1)
    y = pd.Series(np.array(LABELS)[frame["label"]], name="</title><script>")
    return backtest(X, y, time="period", horizon=2, origins=3, methods={METHOD: LogisticRegression()})


@pytest.fixture(scope="module")
def html(result):
    return result.to_html()


def test_the_verdict_comes_first_and_the_sections_in_order(result, html):
    page = Page(html)
    sections = ["verdict", "scores", "decay", "calibration", "diagnosis", "view", "command"]
    assert [name for name in page.values("id") if name in sections] == sections
    assert result.verdict.reason in page.text and "Decision boundary" in page.text


def test_the_page_needs_nothing_else(html):
    page = Page(html)
    ids = page.values("id")
    assert len(set(ids)) == len(ids) and "://" not in html
    links = {*page.values("href", "src"), *re.findall(r"url\((.*?)\)", html)}
    assert links and links <= {f"#{name}" for name in ids}


def test_names_stay_text(result, html):
    page = Page(html)
    assert not page.tags & {"script", "img"}
    assert all(name in page.text for name in (*COLUMNS, *LABELS, METHOD))
    assert METHOD in str(result) and "\x1b" not in str(result)


def test_a_notebook_gets_the_same_page_and_matplotlib_is_left_alone(result, html):
    before = dict(dict.items(matplotlib.rcParams))
    assert Page(result._repr_html_()).values("srcdoc") == [html]
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_chromium_draws_every_chart_within_a_phone_s_width(html, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    (tmp_path / "report.html").write_text(html, "utf-8")
    (tmp_path / "phone.html").write_text(
        """<iframe src="report.html" width="390" height="800" onload="
        const page = this.contentDocument, charts = [...page.querySelectorAll('.chart svg')];
        const drawn = charts.filter(svg => svg.getBBox().width > 200 && svg.clientWidth > 300);
        document.title = [page.documentElement.scrollWidth, drawn.length, page.scripts.length]
        "></iframe>"""
    )
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [
        chromium,
        *CHROMIUM_FLAGS.split(),
        *["--no-sandbox"] * root,
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command += ["--allow-file-access-from-files", "--dump-dom", (tmp_path / "phone.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    width, drawn, scripts = map(int, re.search(r"<title>(.*)</title>", dom)[1].split(","))
    assert width <= 390 and drawn == html.count('class="chart"') >= 9 and scripts == 0


def test_the_metrics_and_prediction_columns_are_the_tasks(monkeypatch):
    def scores(self, y, predictions, weight):
        return {"miss": np.abs(y - predictions[:, 1]).mean()}

    metric = Metric("mean miss", "missed", lower_is_better=True)
    monkeypatch.setitem(METRICS, "miss", metric)
    monkeypatch.setattr(Classification, "metrics", {"miss": metric})
    monkeypatch.setattr(Classification, "loss_name", "miss")
    monkeypatch.setattr(Classification, "scores", scores)
    monkeypatch.setattr(
        Classification, "prediction_columns", lambda _, found, classes: {"guess": found[:, 1]}
    )
    X = make_drift("turn", n_periods=8, rows_per_period=60, n_features=2)
    y = X.pop("label")
    result = backtest(X, y, time="period", origins=3, methods=[])
    assert list(result.overall) == ["method", "n_rows", "gini", "ks", "miss"]
    assert result.overall["miss"].is_monotonic_increasing
    assert list(result.predictions)[-2:] == ["label", "guess"]
    text, page = str(result), Page(result.to_html()).text
    assert "worst missed" in text and "Lower is better for mean miss." in page
    assert not re.search("log.loss|Brier", text + page + result.to_json())
    with pytest.raises(DriftwiseError, match="no metric 'brier'"):
        backtest(X, y, time="period", metric="brier")
