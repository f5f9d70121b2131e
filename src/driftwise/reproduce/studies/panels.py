"""What a study found, as plain data for a figure and a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftwise.text_tables import TextTable


@dataclass(frozen=True)
class Line:
    """Accuracies, with None where there is none. The published ones are drawn beside the measured."""

    label: str
    measured: Sequence[float | None]
    published: Sequence[float | None] = ()


@dataclass(frozen=True)
class Chart:
    """Lines over numbers, or bars over names."""

    title: str
    x_label: str
    x: Sequence[float] | Sequence[str]
    series: list[Line]


@dataclass(frozen=True)
class Regions:
    """The class that a method gives each cell of a grid, under labelled points."""

    title: str
    extent: tuple[float, float, float, float]
    predicted: np.ndarray
    points: np.ndarray
    labels: np.ndarray
    is_target: np.ndarray


@dataclass(frozen=True)
class Scatter:
    title: str
    points: np.ndarray
    domains: np.ndarray


@dataclass(frozen=True)
class Strip:
    """Grey images (row, domain, height, width). `cuts` are the first intermediate and target domains."""

    title: str
    images: np.ndarray
    cuts: tuple[int, ...]


Panel = Chart | Regions | Scatter | Strip


@dataclass(frozen=True)
class Findings:
    """`panels` are in rows. None stands for one whose trial failed."""

    table: TextTable
    panels: Sequence[Sequence[Panel | None]]
