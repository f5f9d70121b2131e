"""A sweep's results as tables or JSON."""

import json
from typing import Any

from driftwise.datasets.catalog import parse_name
from driftwise.reproduce.sweep import Result
from driftwise.text_tables import RENDERERS, TextTable, as_csv, cell


def render(grid: list[list[Result]], style: str) -> str:
    """A table for each data set or, as JSON and CSV, one list for all."""
    summaries = [result.summary() for results in grid for result in results]
    if style == "json":
        return json.dumps(summaries, indent=2, default=repr)
    if style == "csv":
        return as_csv(_flat_table(summaries))
    return "\n\n".join(RENDERERS[style](_dataset_table(results)) for results in grid)


def _dataset_table(results: list[Result]) -> TextTable:
    dataset, summaries = results[0].dataset, [result.summary() for result in results]
    domains = _domains(summaries)
    heading, measure = ("MAE", "MAE") if results[0].metric == "mae" else ("accuracy", "accuracy (%)")
    title = f"{dataset}: {measure} over the target domains, then on each."
    if parse_name(dataset)[0].reconstruction:
        title += " A reconstruction, so published figures are only a guide."
    rows = []
    for result, row in zip(results, summaries, strict=True):
        figures = [row["published"], row["seconds"], *map(row["domains"].get, domains)]
        rows.append([result.method, str(row["seeds"]), result.cell, *map(cell, figures)])
    for name, score in results[0].trivial.items():
        rows.append([f"({name})", "-", cell(score), *["-"] * (2 + len(domains))])
    return TextTable(title, ["method", "seeds", heading, "published", "seconds", *domains], rows)


def _flat_table(summaries: list[dict[str, Any]]) -> TextTable:
    domains = _domains(summaries)
    columns = ["dataset", "method", "seeds", "accuracy", "std", "published", "seconds", "cpu_seconds"]
    columns += ["mae"] * any("mae" in row for row in summaries)
    values = [[*map(row.get, columns), *map(row["domains"].get, domains)] for row in summaries]
    rows = [["" if value is None else str(value) for value in row] for row in values]
    return TextTable("", [*columns, *(f"domain_{domain}" for domain in domains)], rows)


def _domains(summaries: list[dict[str, Any]]) -> list[str]:
    return sorted({domain for row in summaries for domain in row["domains"]}, key=int)
