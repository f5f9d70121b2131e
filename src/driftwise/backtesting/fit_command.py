"""The command, and the Python, that fit the recommended model."""

import math
import shlex
import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.backtesting.candidates import Candidate, changed_settings
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.table import Table
from driftwise.estimators import ESTIMATORS
from driftwise.features.schema import EventColumns
from driftwise.methods import Method
from driftwise.methods.registry import SHIPPED, name_of
from driftwise.model.pretrained import encoder_names
from driftwise.model.settings import FitSettings
from driftwise.plan.options import COLUMN_OPTIONS, OPTION_NAMES, named_by
from driftwise.plan.placement import time_of
from driftwise.tasks import Classification
from driftwise.tasks.numeric_target import stated_bounds
from driftwise.wording import without_passwords

_SPELLED_ELSEWHERE = ("period", "horizon", "date_format", "monotonic_cst")


@dataclass(frozen=True)
class FitCommand:
    """How to fit a method on all the rows, as the backtest fitted it on some.

    Attributes:
        estimator, keywords: the name of the estimator's class, and its arguments.
        file_options: the options of `driftwise fit` that say how to read `data`.
        data: the file or files, if the rows came from any.
    """

    method: Method
    estimator: str
    keywords: dict[str, Any]
    file_options: dict[str, Any]
    data: str | list[str] | None = None

    @classmethod
    def of(
        cls,
        candidate: Candidate,
        settings: FitSettings,
        table: Table,
        target: Any,
        task_given: bool,
        events: EventColumns,
    ) -> Self:
        estimator_type = ESTIMATORS[settings.task]
        defaults = estimator_type().get_params(deep=False) | {"method": settings.method, "horizon": None}
        keywords = {
            key: value for key in defaults if repr(value := getattr(settings, key)) != repr(defaults[key])
        }
        if isinstance(settings.period, float) and settings.period.is_integer():
            keywords["period"] = int(settings.period)
        if candidate.is_baseline:
            keywords.pop("time_budget", None)
        file_options = {
            "target": "TARGET" if target is None else target,
            "task": settings.task if task_given or settings.task_type is not Classification else None,
            **{name: getattr(settings, name) for name in OPTION_NAMES if name not in _SPELLED_ELSEWHERE},
            **{name: _names(settings, name, table) for name in COLUMN_OPTIONS},
            "time": ",".join(time_of(table, settings)) or None,
            **(
                {"series": "none" if settings.series is False else "single"}
                if settings.series is not None and not _names(settings, "series", table)
                else {}
            ),
            "missing": list(missing_codes(settings.missing)),
            "bounds": (bounds := stated_bounds(settings.bounds))
            and ",".join(f"{end:.12g}" if math.isfinite(end) else "" for end in bounds),
            "encoder": encoder_names(settings.encoder),
            "increasing": [str(name) for name, sign in (settings.monotonic_cst or {}).items() if sign > 0],
            "decreasing": [str(name) for name, sign in (settings.monotonic_cst or {}).items() if sign < 0],
            "events": [(f"{one.source}.csv", ",".join(one.row_key), one.time) for one in events.encoders],
            "events_inclusive": any(one.rule.inclusive for one in events.encoders),
        }
        return cls(candidate.model, estimator_type.__name__, keywords, file_options)

    @property
    def command(self) -> str:
        """For a POSIX shell."""
        cost = self.keywords.get("cost")
        options = self.file_options | {
            key: self.keywords.get(key) for key in ("period", "horizon", "date_format")
        }
        options |= {
            "method": _reference(type(self.method)),
            "set": [f"{key}={_typed(value)}" for key, value in changed_settings(self.method).items()],
            "time_budget": self.keywords.get("time_budget"),
            **{key: self.keywords.get(key) for key in ("positive", "recall", "precision")},
            "cost": cost if cost is None or isinstance(cost, str) else ",".join(map(str, cost)),
            "seed": self.keywords.get("random_state") or None,
            "device": self.keywords.get("device"),
            "out": "model.dw",
        }
        files = self.data if isinstance(self.data, list) else [self.data or "data.csv"]
        words = [
            "driftwise",
            "fit",
            *(f"./{one}" if one.startswith("-") and one != "-" else one for one in files),
        ]
        for key, given in options.items():
            flag = f"--{key.replace('_', '-')}"
            words += [flag] * (given is True)
            for value in (
                given
                if isinstance(given, list)
                else []
                if given is None or isinstance(given, bool)
                else [given]
            ):
                several = value if isinstance(value, tuple) else [value]
                words += [f"{flag}={value}"] if str(value).startswith("-") else [flag, *map(str, several)]
        return shlex.join(map(without_passwords, words))

    @property
    def python(self) -> str:
        kind, settings = type(self.method), changed_settings(self.method)
        imports, method = f"from driftwise import {self.estimator}\n", repr(name_of(kind))
        if settings or name_of(kind) not in SHIPPED:
            method = f"{kind.__name__}({', '.join(f'{key}={value!r}' for key, value in settings.items())})"
            imports += f"from driftwise.methods import {kind.__name__}\n" * (name_of(kind) in SHIPPED)
        arguments = ", ".join([method, *(f"{key}={value!r}" for key, value in self.keywords.items())])
        return (
            f"{imports}\nmodel = {self.estimator}({arguments}).fit(X, "
            f"y{', events=events' * bool(self.file_options.get('events'))})"
        )


def _names(settings: FitSettings, option: str, table: Table) -> list[str]:
    given = getattr(settings, option)
    of_events = [
        one
        for one in ([given] if isinstance(given, str) else given if np.ndim(given) else [])
        if ": " in str(one)
    ]
    return [*dict.fromkeys([*named_by(settings, option, table.with_index(), before_events=True), *of_events])]


def _typed(value: Any) -> str:
    """A setting as `--set` reads it back."""
    word = isinstance(value, str) and value.isidentifier() and value.islower()
    return value if word and value not in ("true", "false", "null") else repr(value)


def _reference(kind: type[Method]) -> str:
    """What `--method` takes for a class: its name, or the file that defines it."""
    if name_of(kind) in SHIPPED:
        return name_of(kind)
    return f"{getattr(sys.modules.get(kind.__module__), '__file__', None) or 'my_method.py'}:{kind.__name__}"
