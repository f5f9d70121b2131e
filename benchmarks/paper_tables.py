"""Rewrite the tables in docs/benchmarks.md from stored trials, without running any.

    python benchmarks/paper_tables.py [FOLDER ...]

Each FOLDER is the `--out` of a `driftwise bench` run. Its trials with default settings replace the same
method's rows for that data set in docs/benchmarks.csv, and the tables are then made from that file.
For a data set of numbers, its `accuracy` column holds the MAE.
"""

import re
import sys
from pathlib import Path

import pandas as pd

from driftwise.bench.published import FIGURES
from driftwise.bench.store import TrialStore
from driftwise.bench.trivial import trivial_scores
from driftwise.datasets import CATALOG, load_benchmark
from driftwise.methods.registry import BUILT_IN, method_class
from driftwise.text_tables import TextTable, as_markdown, cell

DOCS = Path(__file__).parents[1] / "docs"
KEYS = ["preset", "dataset", "method"]
MOST_SEEDS_IN_THE_MAIN_TABLES = 5


def stored_runs(folder: Path) -> pd.DataFrame:
    """One row a seed. Where a trial was run more than once, as after a default changed, the newest counts."""
    usual = {name: load_benchmark(name).fingerprint for name, entry in CATALOG.items() if entry.present}
    rows = [
        [*(trial[key] for key in KEYS), trial["seed"], score.accuracy, score.cpu_seconds]
        for trial, score in TrialStore(folder)
        if usual.get(trial["dataset"]) == trial["data"] and trial["method"] in BUILT_IN
        if not (trial["changes"] or trial["selecting"] or trial["probe"])
    ]
    runs = pd.DataFrame(rows, columns=[*KEYS, "seed", "accuracy", "cpu_seconds"])
    return runs.drop_duplicates([*KEYS, "seed"], keep="last")


def merge(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    kept = old[~old.set_index(KEYS).index.isin(new.set_index(KEYS).index)]
    return pd.concat([kept, new]).sort_values([*KEYS, "seed"])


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
    """The methods that were run on any of GI's sets, below the trivial baselines."""
    datasets = [name for name, entry in CATALOG.items() if entry.from_gi]
    ran = set(runs[runs.dataset.isin(datasets)].method)
    table = accuracy_table(runs, datasets, [method for method in BUILT_IN if method in ran])
    scores = [trivial_scores(load_benchmark(name)) for name in datasets]
    trivial = [[name, *(cell(each[name]) for each in scores)] for name in scores[0]]
    return TextTable("", table.header, [*trivial, *table.rows])


def cost_table(runs: pd.DataFrame) -> TextTable:
    planar = [name for name, entry in CATALOG.items() if not entry.files]
    groups = {"2-D sets": planar} | {
        f"`{name}`": [name]
        for name in CATALOG
        if name in set(runs.dataset) - set(planar) and not CATALOG[name].from_gi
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
            main, [name for name in measured if CATALOG[name].protocol == protocol], [*BUILT_IN]
        )
        for protocol in ("lssae", "dpnets")
    } | {
        "gi": gi_table(main),
        "absent": accuracy_table(main, absent, ["erm", "lssae", "dpnets"]),
        "ten-seeds": accuracy_table(compact, ["circle", "sine"], ["erm", "lssae"]),
        "paper-preset": accuracy_table(paper, sorted(set(paper.dataset)), sorted(set(paper.method))),
        "cost": cost_table(main),
    }


def main(folders: list[str]) -> None:
    runs = pd.read_csv(DOCS / "benchmarks.csv")
    for folder in folders:
        runs = merge(runs, stored_runs(Path(folder)))
    runs = runs.astype({"accuracy": float, "cpu_seconds": float}).round({"accuracy": 3, "cpu_seconds": 2})
    runs.to_csv(DOCS / "benchmarks.csv", index=False)
    page = (DOCS / "benchmarks.md").read_text()
    for name, table in tables(runs).items():
        between_marks = rf"(?s)(?<=<!-- table: {name} -->\n).*?(?=<!-- end -->)"
        page = re.sub(between_marks, f"\n{as_markdown(table).strip()}\n\n", page, count=1)
    (DOCS / "benchmarks.md").write_text(page)


if __name__ == "__main__":
    main(sys.argv[1:])
