"""Rewrite the tables in docs/results/papers.md from stored trials, without running any.

    python benchmarks/paper_tables.py [FOLDER ...]

Each FOLDER is the `--out` of a `driftwise bench` run. Its trials with default settings are merged into
docs/benchmarks.csv, rows of a method's earlier revisions are dropped, and the tables are made from the rest.
For a data set of numbers, its `accuracy` column holds the MAE.
"""

import re
import sys
from functools import cache
from pathlib import Path

import pandas as pd

from driftwise.datasets import CATALOG, load_benchmark
from driftwise.methods.registry import BUILT_IN, make_method, method_class
from driftwise.reproduce.published import FIGURES, trivial_scores
from driftwise.reproduce.settings import benchmark_settings
from driftwise.reproduce.store import TrialStore
from driftwise.reproduce.trial import revision_of
from driftwise.text_tables import TextTable, as_markdown, cell

DOCS = Path(__file__).parents[1] / "docs"
KEYS = ["preset", "dataset", "method", "seed"]
MOST_SEEDS_IN_THE_MAIN_TABLES = 5
ENCODED = ["congress", "mars_rover"]


benchmark_of = cache(load_benchmark)


def stored_runs(folder: Path) -> pd.DataFrame:
    """One row a trial with default settings on the usual data, oldest first."""
    usual = {name: benchmark_of(name).fingerprint for name, entry in CATALOG.items() if entry.present}
    rows = [
        [*(trial[key] for key in KEYS), trial.get("revision", 0), score.accuracy, score.cpu_seconds]
        for trial, score in TrialStore(folder)
        if usual.get(trial["dataset"]) == trial["data"] and trial["method"] in BUILT_IN
        if not (trial["changes"] or trial["selecting"] or trial["probe"])
    ]
    return pd.DataFrame(rows, columns=[*KEYS, "revision", "accuracy", "cpu_seconds"])


def is_current(preset: str, dataset: str, method: str, revision: int) -> bool:
    """A data set that is not on this machine cannot be checked, and keeps its rows."""
    if not CATALOG[dataset].present:
        return True
    made = make_method(method, **benchmark_settings(make_method(method), dataset, preset))
    return revision == revision_of(made, benchmark_of(dataset).domains)


def current_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Those of each method's present revision. Of a trial that was run twice, the later counts."""
    current = [is_current(*row) for row in runs[["preset", "dataset", "method", "revision"]].to_numpy()]
    return runs[current].drop_duplicates(KEYS, keep="last").sort_values(KEYS)


def accuracy_cell(runs: pd.DataFrame, dataset: str, method: str) -> str:
    if CATALOG[dataset].metric == "mae" and "regression" not in method_class(method).tasks:
        return "classes only"
    accuracies = runs[(runs.dataset == dataset) & (runs.method == method)].accuracy
    spread = accuracies.std(ddof=0) if len(accuracies) > 1 else None
    measured = cell(accuracies.mean(), spread) if len(accuracies) else "not measured"
    figure = FIGURES.get((dataset, method))
    return measured if figure is None else f"{measured} ({figure})"


def accuracy_table(runs: pd.DataFrame, datasets: list[str], methods: list[str]) -> TextTable:
    header = [f"`{name}`{'†' if CATALOG[name].reconstruction else ''}" for name in datasets]
    rows = [[f"`{method}`", *(accuracy_cell(runs, each, method) for each in datasets)] for method in methods]
    return TextTable("", ["method", *header], rows)


def gi_table(runs: pd.DataFrame) -> TextTable:
    """Every method, below the trivial baselines."""
    datasets = [name for name, entry in CATALOG.items() if entry.from_gi]
    table = accuracy_table(runs, datasets, [*BUILT_IN])
    scores = [trivial_scores(benchmark_of(name)) for name in datasets]
    trivial = [[name, *(cell(each[name]) for each in scores)] for name in scores[0]]
    return TextTable("", table.header, [*trivial, *table.rows])


def published_table(datasets: list[str], methods: list[str]) -> TextTable:
    rows = [[f"`{name}`", *(cell(FIGURES.get((each, name))) for each in datasets)] for name in methods]
    return TextTable("", ["method, as published", *(f"`{each}`" for each in datasets)], rows)


def cost_table(runs: pd.DataFrame) -> TextTable:
    planar = [name for name, entry in CATALOG.items() if not entry.files]
    groups = {"2-D sets": planar} | {
        f"`{name}`": [name]
        for name in CATALOG
        if name in set(runs.dataset) - {*planar, *ENCODED} and not CATALOG[name].from_gi
    }
    rows = []
    for method in BUILT_IN:
        its = runs[runs.method == method]
        seconds = [its[its.dataset.isin(names)].cpu_seconds for names in groups.values()]
        rows.append([f"`{method}`", *(cell(each.mean() if len(each) else None) for each in seconds)])
    return TextTable("", ["method", *groups], rows)


def tables(runs: pd.DataFrame) -> dict[str, TextTable]:
    compact = runs[runs.preset == "compact"]
    main = compact[compact.seed < MOST_SEEDS_IN_THE_MAIN_TABLES]
    measured = [name for name in CATALOG if name in set(main.dataset)]
    absent = [name for name in CATALOG if name not in measured and not CATALOG[name].from_gi]
    paper = runs[runs.preset == "paper"]
    return {
        protocol: accuracy_table(
            main,
            [name for name in measured if CATALOG[name].protocol == protocol and name not in ENCODED],
            [*BUILT_IN],
        )
        for protocol in ("lssae", "dpnets")
    } | {
        "photographs": accuracy_table(
            main, ENCODED, [one for one in BUILT_IN if one in set(main.method[main.dataset.isin(ENCODED)])]
        ),
        "gi": gi_table(main),
        "absent": published_table(absent, ["erm", "lssae", "dpnets"]),
        "ten-seeds": accuracy_table(compact, ["circle", "sine"], ["erm", "lssae"]),
        "paper-preset": accuracy_table(paper, sorted(set(paper.dataset)), sorted(set(paper.method))),
        "cost": cost_table(main),
    }


def main(folders: list[str]) -> None:
    recorded = pd.read_csv(DOCS / "benchmarks.csv")
    runs = current_runs(pd.concat([recorded, *(stored_runs(Path(folder)) for folder in folders)]))
    runs = runs.astype({"accuracy": float, "cpu_seconds": float}).round({"accuracy": 3, "cpu_seconds": 2})
    runs.to_csv(DOCS / "benchmarks.csv", index=False)
    page = (DOCS / "results" / "papers.md").read_text()
    for name, table in tables(runs).items():
        between_marks = rf"(?s)(?<=<!-- table: {name} -->\n).*?(?=<!-- end -->)"
        page = re.sub(between_marks, f"\n{as_markdown(table).strip()}\n\n", page, count=1)
    (DOCS / "results" / "papers.md").write_text(page)


if __name__ == "__main__":
    main(sys.argv[1:])
