"""Whether the data drifts, what moves, and whether the movement can be foreseen."""

from driftwise.drift.diagnosis.summary import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]
