"""Every learning method, importable by its class name, and the parts for writing another."""

from importlib import import_module
from typing import Any

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.methods.base import Method, State
from driftwise.methods.limits import Choice, LogUniform, Uniform, tunable
from driftwise.methods.registry import BUILT_IN, make_method, method_class, method_names, register

__all__ = [
    "Choice",
    "Context",
    "Domains",
    "LogUniform",
    "Method",
    "Rows",
    "State",
    "Uniform",
    "make_method",
    "method_class",
    "method_names",
    "register",
    "tunable",
]

_HOMES = {home.split(":")[1]: home.split(":")[0] for home in BUILT_IN.values()} | {"NeuralMethod": "neural"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
