"""All that differs between classes and numbers."""

from driftwise.data.domains import Domains
from driftwise.tasks.base import Task
from driftwise.tasks.classification import Classification
from driftwise.tasks.decision_metrics import DECISION_METRICS
from driftwise.tasks.metric import Metric
from driftwise.tasks.regression import Regression

__all__ = ["METRICS", "Classification", "Metric", "Regression", "Task", "task_of"]

METRICS: dict[str, Metric] = Classification.metrics | DECISION_METRICS | Regression.metrics
"""The metrics of every task, by the names under which results hold them."""


def task_of(data: Domains) -> Task:
    """The task that these rows pose. Nothing else asks what kind of target they have."""
    return Classification(data.n_classes) if data.classes else Regression.of(data)
