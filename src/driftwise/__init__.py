"""Models that learn how data drifts and train for the periods to come."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from driftwise.errors import DriftwiseError, DriftwiseWarning

if TYPE_CHECKING:
    from driftwise.estimators.classifier import EvolvingClassifier
    from driftwise.estimators.loading import load
    from driftwise.estimators.regressor import EvolvingRegressor
    from driftwise.evaluation import backtest
    from driftwise.io.frames import read_table
    from driftwise.model_selection.splitter import RollingOrigin

__version__ = "0.2.0"
__all__ = [
    "DriftwiseError",
    "DriftwiseWarning",
    "EvolvingClassifier",
    "EvolvingRegressor",
    "RollingOrigin",
    "backtest",
    "load",
    "read_table",
]

# Imported on first use, so that `driftwise --help` starts at once.
_HOMES = {
    "EvolvingClassifier": "driftwise.estimators.classifier",
    "EvolvingRegressor": "driftwise.estimators.regressor",
    "load": "driftwise.estimators.loading",
    "backtest": "driftwise.evaluation",
    "read_table": "driftwise.io.frames",
    "RollingOrigin": "driftwise.model_selection.splitter",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
