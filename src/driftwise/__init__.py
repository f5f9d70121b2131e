"""Models that learn how data drifts and train for the periods to come."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from driftwise.errors import DriftwiseError, DriftwiseWarning
from driftwise.version import __version__ as __version__

if TYPE_CHECKING:
    from driftwise.backtesting import backtest
    from driftwise.estimators import EvolvingClassifier, EvolvingRegressor, load
    from driftwise.io.frames import read_table
    from driftwise.model import Model
    from driftwise.model.events import Events
    from driftwise.model.settings import FitSettings
    from driftwise.validation.splitter import RollingOrigin

__all__ = [
    "DriftwiseError",
    "DriftwiseWarning",
    "Events",
    "EvolvingClassifier",
    "EvolvingRegressor",
    "FitSettings",
    "Model",
    "RollingOrigin",
    "backtest",
    "load",
    "read_table",
]

# Imported on first use, so that `driftwise --help` starts at once.
_HOMES = {
    "EvolvingClassifier": "driftwise.estimators",
    "EvolvingRegressor": "driftwise.estimators",
    "load": "driftwise.estimators",
    "FitSettings": "driftwise.model.settings",
    "Events": "driftwise.model.events",
    "Model": "driftwise.model",
    "backtest": "driftwise.backtesting",
    "read_table": "driftwise.io.frames",
    "RollingOrigin": "driftwise.validation.splitter",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
