"""The papers' benchmarks, and generators of drifting data."""

from driftwise.datasets.benchmark import Benchmark
from driftwise.datasets.catalog import CATALOG, load_benchmark
from driftwise.datasets.drifts import DRIFT_KINDS, make_drift
from driftwise.datasets.image_drifts import IMAGE_DRIFT_KINDS, make_image_drift
from driftwise.datasets.regression_drifts import REGRESSION_DRIFT_KINDS, make_regression_drift

__all__ = [
    "CATALOG",
    "DRIFT_KINDS",
    "IMAGE_DRIFT_KINDS",
    "REGRESSION_DRIFT_KINDS",
    "Benchmark",
    "load_benchmark",
    "make_drift",
    "make_image_drift",
    "make_regression_drift",
]
