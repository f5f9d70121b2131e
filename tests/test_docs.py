"""The examples run, both those of today's manual and those of release 0.1, and links lead somewhere."""

import json
import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

from driftwise import cli
from driftwise.datasets import make_drift
from driftwise.methods import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUALS = {"today": ROOT, "0.1": ROOT / "tests" / "fixtures" / "release-0.1"}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(*pages):
    script = "".join(example for page in pages for example in examples(page, "sh")).replace("\\\n", "")
    lines = dict.fromkeys(re.findall(r"(?m)^driftwise (.*)", script))
    return [shlex.split(line, comments=True) for line in lines]


def versions(read, *more):
    """A case for what `read` finds in each manual, and one for both where they agree."""
    today, released = map(read, MANUALS.values())
    cases = {"both": today} if today == released else {"today": today, "0.1": released}
    return [pytest.param(found, *more, id="-".join([*more[:1], name])) for name, found in cases.items()]


def python_of(page, expected):
    return versions(lambda root: "".join(examples(root / page, "python")), page, expected)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "lines", versions(lambda root: commands(root / "README.md", root / "docs/backtest.md"))
)
def test_the_commands_of_the_first_pages(lines, monkeypatch):
    monkeypatch.setattr("driftwise.cli.demos.prices.show", lambda files: None)  # the demo's own test runs it
    for line in lines:
        assert cli.main(line) == 0, line
    predictions = pd.read_csv("predictions.csv")
    assert (predictions["prediction"] == predictions["state"]).mean() > 0.95
    assert "Use transport." in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("lines", versions(lambda root: commands(root / "docs/usage.md")))
def test_the_commands_on_a_table_of_ones_own(lines):
    table = make_drift("none", n_periods=7, rows_per_period=30, n_features=2)
    table = table.assign(date=[f"2024-{month + 1:02}-15" for month in table.pop("period")])
    table[:120].rename(columns={"label": "churned"}).to_csv("sales.csv", index=False)
    table[120:].drop(columns="label").to_csv("next_quarter.csv", index=False)
    for line in lines:
        assert cli.main(line) == 0, line
    assert pd.read_csv("predictions.csv")["prediction"].count() == 90


@pytest.mark.parametrize("page", ["benchmarks.md", "cluster.md", "studies.md"])
def test_the_commands_that_take_hours_or_a_cluster_are_understood(page):
    for line in commands(*(root / "docs" / page for root in MANUALS.values())):
        assert cli._app().parse_args(line)[0].__name__ == line[0]


@pytest.mark.parametrize(
    ("source", "page", "printed"),
    [
        *python_of("README.md", "° a period"),
        *python_of("docs/usage.md", "rounds of trees"),
        *python_of("docs/backtest.md", "ours today"),
        *python_of("docs/transport.md", "° a period in the plane of x1 and x2"),
        pytest.param(
            *examples(ROOT / "docs/regression.md", "python"), "regression.md", "% a period", id="numbers"
        ),
        pytest.param(
            *examples(ROOT / "docs/columns.md", "python"),
            "columns.md",
            "{'customer': 'the earlier",
            id="columns",
        ),
    ],
)
def test_the_python_examples(source, page, printed, capsys):
    exec(compile(source, page, "exec"), {})
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "page", "holds"),
    [
        *python_of("docs/methods.md", "rebuilt.shape == (1000, 2)"),
        *python_of("docs/benchmarks.md", "len(source) == 1500"),
    ],
)
def test_the_python_examples_that_print_nothing(source, page, holds):
    exec(compile(f"{source}assert {holds}", page, "exec"), {})


def test_a_year_with_one_model(outside_data, capsys):
    page = ROOT / "docs/a-year.md"
    Path("elec2.csv.gz").write_bytes(outside_data("tables/elec2.csv.gz").read_bytes())
    exec(compile("".join(examples(page, "python")), page.name, "exec"), {})
    *months, total = capsys.readouterr().out.splitlines()
    assert len(months) == 12
    assert 0 < sum("fit again" in line for line in months) < 4
    kept, frozen = map(float, re.findall(r"0\.\d+", total))
    assert kept < 0.95 * frozen
    assert [cli.main(line) for line in commands(page)] in ([0, 0, 0], [0, 3, 0])


def added_method(root):
    page = root / "docs/adding-a-method.md"
    return *examples(page, "python"), *commands(page)


@pytest.mark.parametrize("steps", versions(added_method))
def test_the_added_method_passes_the_checks_and_runs_in_a_sweep(steps, tmp_path, monkeypatch, capsys):
    source, check, line = steps
    (tmp_path / "tilted.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    try:
        exec(check, {})
    finally:
        sys.modules.pop("tilted", None)
    assert cli.main([*line, "--json"]) == 0
    assert [row["method"] for row in json.loads(capsys.readouterr().out)] == ["erm", "tilted"]


def test_every_method_is_described():
    page = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    assert [name for name in registry.BUILT_IN if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, heading in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert heading in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]
