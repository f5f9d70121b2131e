"""How a hyperparameter is declared: a type that carries the values it allows, and a range to search."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Protocol, TypeVar, Union, get_args, get_origin

import numpy as np

from driftwise.errors import DriftwiseError
from driftwise.methods.base import Method
from driftwise.methods.registry import name_of

T = TypeVar("T")


@dataclass(frozen=True)
class Limits:
    """The range of a number. An end that is open is itself left out."""

    low: float
    high: float = math.inf
    open_low: bool = False
    open_high: bool = False

    def hold(self, value: float) -> bool:
        above = value > self.low if self.open_low else value >= self.low
        below = value < self.high if self.open_high else value <= self.high
        return above and below and value != math.inf

    def __str__(self) -> str:
        low = f"above {self.low}" if self.open_low else f"of at least {self.low}"
        high = f"below {self.high}" if self.open_high else f"at most {self.high}"
        return low if self.high == math.inf else f"{low} and {high}"


Count = Annotated[int, Limits(1)]
Positive = Annotated[float, Limits(0, open_low=True)]
Weight = Annotated[float, Limits(0)]
Share = Annotated[float, Limits(0, 1)]
Fraction = Annotated[float, Limits(0, 1, open_high=True)]


class Range(Protocol):
    def draw(self, rng: np.random.Generator) -> Any: ...


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float

    def draw(self, rng: np.random.Generator) -> float:
        return float(rng.uniform(self.low, self.high))


@dataclass(frozen=True)
class LogUniform:
    low: float
    high: float

    def draw(self, rng: np.random.Generator) -> float:
        return math.exp(rng.uniform(math.log(self.low), math.log(self.high)))


class Choice:
    def __init__(self, *options: Any) -> None:
        self.options = options

    def draw(self, rng: np.random.Generator) -> Any:
        return self.options[rng.integers(len(self.options))]

    def __repr__(self) -> str:
        return f"Choice{self.options!r}"


def tunable(default: T, search: Range) -> T:
    """A dataclass field with a default, and the range that random search draws from."""
    return field(default=default, metadata={"search": search})


def search_space(method: Any) -> dict[str, Range]:
    return {item.name: item.metadata["search"] for item in fields(method) if "search" in item.metadata}


def check_settings(method: Method) -> None:
    """Raise if a field holds a value that its type rules out. Types of other kinds allow anything."""
    for item in fields(method):
        value = getattr(method, item.name)
        options = get_args(item.type) if get_origin(item.type) in (Union, UnionType) else (item.type,)
        if not any(_allows(option, value) for option in options):
            wanted = ", or ".join(map(_describe, options))
            raise DriftwiseError(
                f"The setting {item.name} of {name_of(type(method))} must be {wanted}, not {value!r}."
            )


def _allows(kind: Any, value: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is Annotated:
        number, limits = get_args(kind)[:2]
        return _allows(number, value) and (not isinstance(limits, Limits) or limits.hold(value))
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if kind is bool:
        return value in (True, False)
    return kind is not NoneType or value is None


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return " or ".join(map(repr, get_args(kind)))
    if get_origin(kind) is Annotated:
        number, limits = get_args(kind)[:2]
        return f"{_describe(number)} {limits}"
    return {int: "a whole number", float: "a number", bool: "true or false", NoneType: "None"}[kind]
