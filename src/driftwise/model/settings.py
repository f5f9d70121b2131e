"""The arguments of a fit. They are declared here, and nowhere else."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, FrozenInstanceError, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.parsing.codes import missing_codes
from driftwise.data.parsing.zones import zone_named
from driftwise.data.table import Table
from driftwise.errors import DriftwiseError
from driftwise.features.fit_schema import Pretrained
from driftwise.features.holidays import calendar_named
from driftwise.methods import Method, make_method
from driftwise.methods.limits import check_settings
from driftwise.methods.registry import SHIPPED
from driftwise.model.decisions import Goal
from driftwise.model.pretrained import EncoderNames, encoder_names, fetch_encoders
from driftwise.plan.label_timing import stated_delay
from driftwise.plan.options import COLUMN_OPTIONS, SharedOptions, TableOptions
from driftwise.tasks import Regression, Task, task_named
from driftwise.tasks.numeric_target import stated_bounds


@dataclass(eq=False, repr=False)
class SharedArguments(SharedOptions):
    method: str | Method = "auto"
    _: KW_ONLY
    time_budget: float | None = None
    random_state: int | np.random.RandomState | None = None
    device: str = "auto"
    encoder: EncoderNames = None
    lean: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class ClassifierArguments(SharedArguments):
    positive: Any = None
    cost: tuple[float, ...] | str | None = None
    recall: float | None = None
    precision: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class RegressorArguments(SharedArguments, TableOptions):
    pass


@dataclass(eq=False, kw_only=True)
class FitSettings(ClassifierArguments, RegressorArguments):
    """The arguments of a fit, checked when it is made. The estimators and `backtest` take the same ones.

    Args:
        method: a method's name, `file.py:Class`, or a configured method such as `LSSAE(steps=2000)`.
        task: "classification" or "regression". An estimator gives its own.
        time: the time column, by name or index, or several, as in `"year,month,day"`. It is never a
            feature. None takes the only column of dates; without any, rows are in time order.
        period: `hour`, `day`, `week`, `month`, `quarter`, `year` or a multiple (`2w`) for dates; a width
            for numeric time; a number of rows without `time`. None chooses one.
        horizon: how many periods ahead the model will be used.
        timezone: the zone of times that have none, and the one in which days and periods are counted.
        holidays: a country, or one of its parts, whose holidays are to be known: `DE`, `US-NY`.
        image: a column of image paths or arrays.
        time_budget: seconds after which training ends with what it has learned.
        random_state: the seed. None is seed 0, so that every fit can be repeated.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`, for neural methods.
        date_format: a `strptime` format, or `day-first`, `month-first`, `year-first`, `epoch`, `excel`.
        decimal: `.` or `,`, where numbers in text do not show which is the decimal mark.
        encoder: a pretrained network for text or for images, or one for each: a name on Hugging Face, a
            folder, or `minilm`. Photographs get `facebook/dinov2-small` unless this is `"none"`. With
            `chronos-2`, that pretrained forecaster joins the blend of series.
        categorical/numeric/text: columns, by name or index, to read as categories, as numbers or as free
            text, whatever they look like.
        drop: columns that are never features.
        keep: columns that are known at the row's time, though they look as if they were filled in later.
        missing: codes that stand for no value, such as -999, in every column; or "COLUMN=VALUE" for one.
        label_delay: how long after its row's time a label is final, spelled as a period is. 0 says that all
            are.
        known_at: a column of the times at which the labels became known. It is never a feature.
        id: a column that names each row, so that `update` can replace a label that was wrong. It is never a
            feature.
        monotonic_cst: 1 or -1 by column. The prediction, or the positive class's probability, then never
            falls, or never rises, as that column rises.
        lean: fit only what `predict` needs. That spares a method other than `auto` a second fit, and gives
            up `monitor`, `update`, `explain` and `predict_set`.
        positive: for classes, the one that a threshold is for. Of two classes, None is the rarer.
        cost/recall/precision: what to choose that threshold for, out of time: the costs of a false positive
            and of a false negative, or a wanted recall, or a wanted precision.
        bounds: for numbers, the lowest and the highest value that the target can have; None is open.
        series: for numbers, the columns that name a series; an empty list for a single one, and False
            for none. None finds them.
        absent: what it means that a series has no row at some step: `zero` or `unknown`.
        past_only: columns of series that are known only up to now. They are used through their lags.

    Examples:
        >>> FitSettings(time="date", period="month", horizon=3, recall=0.8).horizon
        3
    """

    task: str = "classification"

    def __post_init__(self) -> None:
        if not isinstance(self.horizon, Integral) or not 1 <= self.horizon <= MOST_PERIODS:
            raise DriftwiseError(
                f"horizon must be a whole number from 1 to {MOST_PERIODS:,}, not {self.horizon!r}."
            )
        if self.time_budget is not None and not (isinstance(self.time_budget, Real) and self.time_budget > 0):
            raise DriftwiseError(
                f"The time budget must be a positive number of seconds, not {self.time_budget!r}."
            )
        seed = self.random_state
        if not (seed is None or isinstance(seed, np.random.RandomState)) and not (
            isinstance(seed, Integral) and 0 <= int(seed) < 2**32
        ):
            raise DriftwiseError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        signs = {} if self.monotonic_cst is None else self.monotonic_cst
        if not (isinstance(signs, Mapping) and all(sign in (-1, 0, 1) for sign in signs.values())):
            raise DriftwiseError(f"monotonic_cst gives columns 1 or -1, as in {{'debt': 1}}, not {signs!r}.")
        missing_codes(self.missing)
        stated_delay(self.label_delay)
        if self.timezone is not None:
            zone_named(self.timezone)
        if self.holidays is not None:
            calendar_named(self.holidays)
        if self.absent is not None and self.task_type is not Regression:
            raise DriftwiseError(
                "--absent is for series of numbers. Give --task regression, or leave it out."
            )
        if self.absent not in (None, "zero", "unknown"):
            raise DriftwiseError(f"--absent must be zero or unknown, not {self.absent!r}.")
        self._check_task()
        self._check_device()

    def __setattr__(self, name: str, value: Any) -> None:
        """Frozen by hand: a frozen dataclass cannot share its fields with the estimators, which are not."""
        if name in vars(self):
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        super().__setattr__(name, value)

    def _check_task(self) -> None:
        if self.task_type is Regression and self.decides:
            raise DriftwiseError(
                "--positive, --cost, --recall and --precision decide between classes, and this model "
                "predicts numbers. Leave them out, or give --task classification."
            )
        if stated_bounds(self.bounds) and self.task_type is not Regression:
            raise DriftwiseError(
                "--bounds are those of a number, and this model predicts classes. Leave them out, or give "
                "--task regression."
            )

    def _check_device(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(self.device)):
            raise DriftwiseError(
                f"There is no device {self.device!r}. Choose auto, cpu, cuda, cuda:N or mps."
            )
        if self.device not in ("auto", "cpu"):
            from driftwise.nn.device import resolve_device

            resolve_device(self.device)

    @property
    def task_type(self) -> type[Task]:
        """The class of the task."""
        return task_named(self.task)

    @property
    def goal(self) -> Goal:
        """What a threshold is chosen for."""
        return Goal.of(self.cost, self.recall, self.precision)

    @property
    def decides(self) -> bool:
        """Whether a threshold is asked for."""
        return self.goal.given or self.positive is not None

    def seed(self) -> int:
        """A whole number, which is drawn if `random_state` is a generator."""
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(self.random_state or 0)

    def new_method(self) -> Method:
        """An unfitted method, whose own settings are sound and which takes the task."""
        check_settings(method := make_method(self.method))
        method.check_task(self.task_type)
        if any((self.monotonic_cst or {}).values()):
            method.check_monotone()
        return method

    def pretrained(self, X: Any) -> Pretrained:
        """The networks that read this input. Only a fit looks for them, since a model holds its own."""
        if self.image is None:
            return fetch_encoders(self.encoder, self.device)
        table, method = Table.of(X), make_method(self.method)
        unasked = method.reads_both and method.name in SHIPPED  # the others learn from pixels by design
        return fetch_encoders(self.encoder, self.device, table, table.find(self.image, "image"), unasked)

    def plain(self) -> dict[str, Any]:
        """All but the method and the task, as values that a file can hold and any machine can use."""
        plain = {name: value for name, value in vars(self).items() if name not in ("method", "task")}
        for role in (*COLUMN_OPTIONS, "missing"):  # pandas gives names as an index
            if isinstance(plain[role], Iterable) and not isinstance(plain[role], str | tuple):
                plain[role] = list(plain[role])
        encoders = encoder_names(self.encoder)
        return plain | {
            "device": "auto",
            "monotonic_cst": self.monotonic_cst
            and {str(name): int(one) for name, one in self.monotonic_cst.items()},
            "encoder": encoders if len(encoders) > 1 else next(iter(encoders), None),
            "bounds": stated_bounds(self.bounds),
            "cost": self.goal.cost,
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
        }
