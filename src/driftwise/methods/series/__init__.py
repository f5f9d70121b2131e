"""Forecasts of series from their own pasts, and two classic methods to compare them with."""

from typing import ClassVar

from driftwise.methods.series.forecaster import Forecaster


class ETS(Forecaster):
    """Exponential smoothing of each series, averaged over its forms. A new series gets a linear model."""

    name: ClassVar[str] = "ets"
    series_members = ("smoothing",)


class SeasonalNaive(Forecaster):
    """Each series' last value at the same place in its season. A new series gets a linear model."""

    name: ClassVar[str] = "seasonal-naive"
    series_members = ("naive",)
