"""The manual's examples run, and its reference leaves nothing out. `make docs` checks its links."""

import doctest
import json
import pkgutil
import re
import shlex
import shutil
import sys
from contextlib import chdir, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import driftwise
from driftwise import cli, load
from driftwise.methods import registry

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")


def read(page):
    return page.read_text(encoding="utf-8")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def anchor(title):
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def sections(page):
    """The text under each second-level heading, by the heading's anchor."""
    _, *parts = re.split(r"(?m)^## (.*)\n", read(page))
    return dict(zip(map(anchor, parts[::2]), parts[1::2], strict=True))


def examples(text, language):
    return [body for kind, body in BLOCK.findall(text) if kind == language]


def shell_lines(text):
    return "".join(examples(text, "sh")).replace("\\\n", "").splitlines()


def commands(text):
    """The arguments of each `driftwise` command."""
    return [
        shlex.split(line, comments=True)[1:] for line in shell_lines(text) if line.startswith("driftwise ")
    ]


def run_command(line):
    """A command must succeed, unless its comment says `exits with N`. Only installing is not run."""
    program, *arguments = shlex.split(line, comments=True)
    if (program, arguments[0]) != ("pip", "install"):
        assert program == "driftwise", line
        status = re.search(r"# exits with (\d+)", line)
        assert cli.main(arguments) == (int(status[1]) if status else 0), line


def without_figures(text):
    """Figures differ a little between machines, so quoted output is compared by its words."""
    return " ".join(re.sub(r"\d[\d,.]*", "0", text).split())


def run_examples(text):
    """Run the examples in order, and return what they print. It must hold each line of a `text` block."""
    names = {}
    with redirect_stdout(StringIO()) as printed:
        for block in BLOCK.finditer(text):
            kind, body = block.groups()
            if kind == "python":
                exec(compile(body, "example", "exec"), names)
            elif kind == "sh":
                for line in shell_lines(block[0]):
                    run_command(line)
            else:
                assert kind == "text"
                for line in body.splitlines():
                    assert without_figures(line) in without_figures(printed.getvalue())
    return printed.getvalue()


GUIDE = sections(DOCS / "guide.md")
FIRST_STEPS = ["install", "prepare-a-table", "fit-a-model"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def after_the_first_steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    with chdir(folder):
        printed = run_examples("".join(GUIDE[name] for name in FIRST_STEPS))
    (folder / "printed.txt").write_text(printed, encoding="utf-8")
    return folder


def test_the_demo_beats_the_usual_approach_and_writes_its_files(after_the_first_steps):
    out, folder = read(after_the_first_steps / "printed.txt"), after_the_first_steps / "driftwise-demo"
    accuracy = {name: float(value) for name, value in re.findall(r"^(\S+) .* ([\d.]+)% ", out, re.MULTILINE)}
    assert "lssae" in accuracy and "Use transport." in out
    assert (
        min(accuracy["transport"], accuracy["dpnets"]) > max(accuracy["trees"], accuracy["recent-trees"]) + 5
    )
    past, predictions = pd.read_csv(folder / "past.csv"), pd.read_csv(folder / "predictions.csv")
    assert past["date"].max() < predictions["date"].min()
    assert round(100 * (predictions["prediction"] == predictions["state"]).mean(), 1) == accuracy["transport"]
    assert load(folder / "model.dw").method_.name == "transport"
    assert "Use transport." in (folder / "report.html").read_text("utf-8")

    rmse = {
        name: int(value) for name, value in re.findall(r"(?m)^(\S+) \D+(\d+) +[+-]", out.replace(",", ""))
    }
    prices = pd.read_csv(folder / "prices-predictions.csv")
    assert round(((prices["prediction"] - prices["price"]) ** 2).mean() ** 0.5) == rmse["transport"]
    assert rmse["transport"] < 0.8 * min(rmse["dated-trees"], rmse["recent-dated-trees"])
    assert prices["price"].between(prices["lower"], prices["upper"]).mean() > 0.8
    assert "Harbour rises faster" in out
    assert load(folder / "prices-model.dw").model_.training.n_rows == len(
        pd.read_csv(folder / "prices-past.csv")
    )
    assert "Use transport." in (folder / "prices-report.html").read_text("utf-8")


def predicts_the_future(printed):
    predictions = pd.read_csv("predictions.csv")
    return (predictions["prediction"] == predictions["state"]).mean() > 0.95


def updates_pay(printed):
    updated, frozen = map(float, re.findall(r"\d\.\d+", printed.splitlines()[-1]))
    return updated < 0.5 * frozen


CLAIMS = {
    "predict": predicts_the_future,
    "backtest": lambda printed: "Use transport." in read(Path("report.html")) and "ours today" in printed,
    "decide-at-a-threshold": lambda printed: "healthy|worn" in read(Path("sets.csv")),
    "explain-a-prediction": lambda printed: "raises the chance of worn" in read(Path("reasons.csv")),
    "forecast-series": lambda printed: len(pd.read_csv("forecast.csv")) == 36,
    "use-photographs": lambda printed: (
        pd.read_csv("labels.csv")["prediction"].tolist() == ["green"] * 3 + ["ripe"] * 3
    ),
    "from-a-database-to-a-served-model": lambda printed: "purchases: " in printed and "proba_1" in printed,
    "take-a-credit-model-to-review": lambda printed: (
        "lowers" not in read(Path("decisions.csv")) and "Cut-offs for" in read(Path("credit.html"))
    ),
    "update-the-model": updates_pay,
}


@pytest.mark.parametrize("name", [name for name in GUIDE | CLAIMS if name not in FIRST_STEPS])
def test_each_section_of_the_guide_runs_after_the_first_steps(name, after_the_first_steps):
    shutil.copytree(after_the_first_steps, ".", dirs_exist_ok=True)
    printed = run_examples(GUIDE[name])
    assert name not in CLAIMS or CLAIMS[name](printed)


def test_the_guide_has_at_most_6000_words():
    assert len(read(DOCS / "guide.md").split()) <= 6000


def test_the_commands_of_the_readme_are_those_that_the_guide_runs():
    in_the_guide = commands(read(DOCS / "guide.md"))
    assert [line for line in commands(read(ROOT / "README.md")) if line not in in_the_guide] == []


def test_the_python_example_of_the_readme(capsys):
    exec("".join(examples(read(ROOT / "README.md"), "python")), {})
    accuracy, findings = capsys.readouterr().out.splitlines()
    assert float(accuracy) > 0.9
    assert "° a period" in findings


@pytest.mark.parametrize("page", ["paper-methods.md", "benchmarks.md"])
def test_the_python_examples_of_the_reference(page):
    (source,) = examples(read(REFERENCE / page), "python")
    exec(source, {})


@pytest.mark.parametrize("page", [page for page in PAGES if commands(read(page))], ids=page_id)
def test_every_command_is_understood_even_if_it_takes_hours_or_a_cluster(page):
    for line in commands(read(page)):
        assert cli._app().parse_args(cli._completed(line))[0].__name__ == line[0]


def test_the_added_method_passes_the_checks_and_runs_in_a_sweep(tmp_path, monkeypatch, capsys):
    text = read(REFERENCE / "adding-a-method.md")
    (source, check), (line,) = examples(text, "python"), commands(text)
    (tmp_path / "tilted.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    try:
        exec(check, {})
    finally:
        sys.modules.pop("tilted", None)
    assert cli.main([*line, "--json"]) == 0
    assert [row["method"] for row in json.loads(capsys.readouterr().out)] == ["erm", "tilted"]


def test_the_examples_in_the_docstrings():
    found = pkgutil.walk_packages(driftwise.__path__, "driftwise.")
    names = ["driftwise", *(module.name for module in found if module.name != "driftwise.__main__")]
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = {name: doctest.testmod(import_module(name), verbose=False, optionflags=flags) for name in names}
    assert [name for name, result in results.items() if result.failed] == []
    assert any(result.attempted for result in results.values())


@pytest.mark.parametrize("module", ["driftwise", "driftwise.datasets", "driftwise.methods", "driftwise.nn"])
def test_every_public_name_is_in_the_api_reference(module):
    text = read(REFERENCE / "api.md") + read(REFERENCE / "research-api.md")
    assert [name for name in import_module(module).__all__ if f"::: {module}.{name}\n" not in text] == []


def test_every_method_is_described():
    text = read(REFERENCE / "methods.md") + read(REFERENCE / "paper-methods.md")
    assert [name for name in registry.SHIPPED if f"`{name}`" not in text] == []


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_flag_is_described_under_its_command_or_in_the_options_that_it_links_to(command):
    parts = sections(REFERENCE / "commands.md")
    shared = re.findall(r"\]\(#([\w-]+-options)\)", parts[command])
    described = re.findall(r"--[a-z-]+", "".join(parts[name] for name in [command, *shared]))
    names = [
        name for one in cli._app()[command].assemble_argument_collection() if one.show for name in one.names
    ]
    flags = [name for name in names if re.match(r"--(?!no-|empty-)", name)]
    assert [flag for flag in flags if flag not in described] == []


def test_the_readme_links_to_every_page():
    text = read(ROOT / "README.md")
    assert [page_id(page) for page in PAGES[1:] if f"]({page_id(page)})" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_no_page_installs_the_unpublished_package_by_name(page):
    assert not re.search(r"pip install ['\"]?driftwise|driftwise\[", read(page))
