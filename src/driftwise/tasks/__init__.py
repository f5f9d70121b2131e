"""All that differs between classes and numbers."""

from driftwise.data.domains import Domains
from driftwise.tasks.base import Task
from driftwise.tasks.classification import Classification

__all__ = ["Classification", "Task", "task_of"]


def task_of(data: Domains) -> Task:
    """The task that these rows pose. Nothing else asks what kind of target they have."""
    return Classification(data.n_classes)
