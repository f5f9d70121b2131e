"""What a sweep measured."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftwise.bench import published
from driftwise.bench.trial import Score
from driftwise.text_tables import cell


@dataclass(frozen=True)
class Result:
    """An experiment's chosen settings, and its score for each seed that finished."""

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


def mean_or_none(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
