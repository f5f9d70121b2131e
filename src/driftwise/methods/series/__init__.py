"""Forecasts of series from their own pasts, and two classic methods to compare them with."""

from typing import ClassVar

from driftwise.methods.tabular.linear import Linear


class ETS(Linear):
    """Exponential smoothing of each series, averaged over its forms. A new series gets a linear model."""

    name: ClassVar[str] = "ets"
    tasks = ("regression",)
    series_members = ("smoothing",)


class SeasonalNaive(Linear):
    """Each series' last value at the same place in its season. A new series gets a linear model."""

    name: ClassVar[str] = "seasonal-naive"
    tasks = ("regression",)
    series_members = ("naive",)
