"""What a sweep measured, and how it is printed."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftwise.bench import published
from driftwise.bench.trial import Score
from driftwise.datasets.catalog import parse_name
from driftwise.text_tables import RENDERERS, TextTable, as_csv, cell


@dataclass(frozen=True)
class Result:
    """An entrant's chosen settings, and its score for each seed that finished."""

    dataset: str
    method: str
    settings: dict[str, Any]
    scores: list[Score]

    @property
    def accuracy(self) -> float | None:
        return mean_or_none([score.accuracy for score in self.scores])

    @property
    def published(self) -> float | None:
        return published.ACCURACY.get((self.dataset, self.method))

    @property
    def std(self) -> float | None:
        return float(np.std([score.accuracy for score in self.scores])) if self.scores else None

    @property
    def cell(self) -> str:
        """The accuracy as text, with its spread if there are several seeds."""
        return cell(self.accuracy, self.std if len(self.scores) > 1 else None) if self.scores else "failed"

    def summary(self) -> dict[str, Any]:
        """Means over seeds, with None where no seed finished."""
        scores = self.scores
        domains = scores[0].domains if scores else {}
        return {
            "dataset": self.dataset,
            "method": self.method,
            "seeds": len(scores),
            "accuracy": self.accuracy,
            "std": self.std,
            "published": self.published,
            "seconds": mean_or_none([score.seconds for score in scores]),
            "cpu_seconds": mean_or_none([score.cpu_seconds for score in scores]),
            "domains": {
                domain: mean_or_none([score.domains[domain] for score in scores]) for domain in domains
            },
            "settings": self.settings,
        }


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
    title = f"{dataset}: accuracy (%) over the target domains, then on each."
    if parse_name(dataset)[0].reconstruction:
        title += " A reconstruction, so published figures are only a guide."
    rows = [
        [
            result.method,
            str(row["seeds"]),
            result.cell,
            *map(cell, [row["published"], row["seconds"], *map(row["domains"].get, domains)]),
        ]
        for result, row in zip(results, summaries, strict=True)
    ]
    return TextTable(title, ["method", "seeds", "accuracy", "published", "seconds", *domains], rows)


def _flat_table(summaries: list[dict[str, Any]]) -> TextTable:
    domains = _domains(summaries)
    columns = ["dataset", "method", "seeds", "accuracy", "std", "published", "seconds", "cpu_seconds"]
    values = [[*map(row.get, columns), *map(row["domains"].get, domains)] for row in summaries]
    rows = [["" if value is None else str(value) for value in row] for row in values]
    return TextTable("", [*columns, *(f"domain_{domain}" for domain in domains)], rows)


def _domains(summaries: list[dict[str, Any]]) -> list[str]:
    return sorted({domain for row in summaries for domain in row["domains"]}, key=int)


def mean_or_none(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
