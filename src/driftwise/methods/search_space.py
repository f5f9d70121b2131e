"""Hyperparameters that carry their own search range."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Protocol, TypeVar

import numpy as np

T = TypeVar("T")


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
