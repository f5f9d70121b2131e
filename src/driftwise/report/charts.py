"""The charts of the reports. Each takes frames or arrays and returns its axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator

from driftwise.drift.diagnosis.view import ClassPaths
from driftwise.report.drawing import GRID, HOLLOW, INK, MUTED, SOLID, Style, name_places, new_axes
from driftwise.tasks import METRICS

Styles = Mapping[str, Style]

DIVERGENCE_STYLES = {"as they are": HOLLOW[1], "after the learned map": SOLID[0]}
LEVEL_STYLES = {
    "level": Style(SOLID[0].colour, ""),
    "forecast": Style(SOLID[0].colour, "", (3, 1.5)),
    "observed, for like rows": Style(INK, "o", joined=False),
    "came later": Style(SOLID[1].colour, "D", joined=False),
    "plain mean": Style(HOLLOW[0].colour, "", (1, 1.6), hollow=True),
}


def score_by_period(means: pd.DataFrame, periods: Mapping[int, Any], metric: str, styles: Styles) -> Axes:
    """`means` has a column for each method, and a row for each of `periods`, which are names by number."""
    axes = _lines(means, styles, "test period", _score_label(metric), metric)
    name_places(axes, periods)
    return axes


def aimed(axes: Axes, aim: float) -> Axes:
    """A chart with a line at the value that its scores should have."""
    axes.axhline(aim, color=INK, linewidth=1)
    return axes


def gain_by_period(
    means: pd.DataFrame, periods: Mapping[int, Any], metric: str, styles: Styles, baseline: str
) -> Axes:
    gains = METRICS[metric].merit(means.sub(means[baseline], axis=0))
    axes = _lines(gains, styles, "test period", f"gain in {METRICS[metric].title}", metric)
    name_places(axes, periods)
    return aimed(axes, 0)


def score_by_count(means: pd.DataFrame, xlabel: str, metric: str, styles: Styles) -> Axes:
    """Scores against a number of periods: the `steps_ahead`, or the `age` of the first origin."""
    axes = _lines(means, styles, xlabel, _score_label(metric), metric)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return axes


def level(levels: pd.DataFrame) -> Axes:
    axes, table = new_axes("period", "mean of the target"), levels.set_index("index")
    past, later, ahead = table[~table["forecast"]], table[table["forecast"]], table.dropna(subset="low")
    series = past["level"], ahead["level"], past["adjusted"], later["adjusted"], table["mean"]
    for values, style in zip(series, LEVEL_STYLES.values(), strict=True):
        axes.plot(values.index, values, **style.line | {"markersize": np.clip(130 / len(table), 1.5, 4)})
    axes.fill_between(ahead.index, ahead["low"], ahead["high"], color=SOLID[0].colour, alpha=0.16, lw=0)
    name_places(axes, table["period"].to_dict())
    write_amounts(axes)
    return axes


def reliability(calibration: pd.DataFrame, styles: Styles) -> Axes:
    axes = new_axes("predicted probability", "observed frequency")
    shown = calibration[calibration["method"].isin(list(styles))]
    values = shown[["predicted", "observed"]].to_numpy()
    axes.plot([values.min(), values.max()], [values.min(), values.max()], color=GRID, linewidth=5, zorder=1)
    for name, bins in shown.groupby("method", sort=False):
        axes.plot(bins["predicted"], bins["observed"], **styles[name].line)
    return axes


def effect(means: pd.Series, of_chances: bool) -> Axes:
    """`means` are by the values of a column."""
    return _lines(
        means.to_frame("effect"), {"effect": SOLID[0]}, "", "", "coverage" if of_chances else "rmse"
    )


def divergence(found: pd.DataFrame) -> Axes:
    values = found[["before", "after"]].set_axis(list(DIVERGENCE_STYLES), axis=1)
    axes = _lines(values, DIVERGENCE_STYLES, "period", "estimated divergence, bits")
    # A floor on the scale, so that noise does not fill the chart.
    top = max(0.05, 1.08 * values.to_numpy().max())
    axes.set_ylim(-0.03 * top, top)
    name_places(axes, dict(enumerate(found["period"])))
    return axes


def class_shares(shares: pd.DataFrame, periods: Sequence[str], styles: Styles) -> Axes:
    axes = _lines(shares.reset_index(drop=True), styles, "period", "share of rows")
    axes.set_ylim(0, min(1.03, 1.3 * shares[list(styles)].to_numpy().max()))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
    name_places(axes, dict(enumerate(periods)))
    return axes


def class_paths(paths: ClassPaths, styles: Styles) -> Axes:
    axes = _plane(ticks=paths.axes is not None)
    for name, centres, forecast, rows in zip(
        paths.classes, paths.centres, paths.forecast, paths.newest, strict=True
    ):
        style = styles[name]
        path = centres[~np.isnan(centres).any(axis=1)]
        _dots(axes, rows, style, s=7, alpha=0.18, linewidths=0)
        axes.plot(*path.T, color=style.colour, linewidth=1, alpha=0.6)
        _dots(axes, path, style, s=np.linspace(5, 34, len(path)), zorder=3)
        ahead = np.vstack([path[-1:], forecast[1:]])
        axes.plot(*ahead.T, color=style.colour, linewidth=1.8, linestyle=(0, (2, 1.5)), zorder=4)
        axes.plot(*ahead[-1], marker=style.marker, color=style.colour, ms=9, mfc="white", mew=1.8, zorder=5)
    _frame(axes, np.vstack([*paths.centres, *paths.forecast]), np.vstack(paths.newest))
    return axes


def decision_regions(
    grid: tuple[np.ndarray, np.ndarray],
    proba: np.ndarray,
    points: np.ndarray,
    y: np.ndarray,
    styles: list[Style],
) -> Axes:
    """`proba` is (up, across, class) on the `grid`, and `styles` has one for each class."""
    axes = _plane(ticks=True)
    for k in np.unique(proba.argmax(axis=2)):
        margin = proba[:, :, k] - np.delete(proba, k, axis=2).max(axis=2)
        axes.contourf(*grid, margin, levels=[0, 2], cmap=ListedColormap([styles[k].colour]), alpha=0.13)
        if margin.min() < 0 < margin.max():
            axes.contour(*grid, margin, levels=[0], colors=INK, linewidths=1.2)
    for k in np.unique(y):
        _dots(axes, points[y == k], styles[k], s=13, alpha=0.8, linewidths=0)
    axes.set(xlim=grid[0][[0, -1]], ylim=grid[1][[0, -1]])
    return axes


def _score_label(metric: str) -> str:
    if not METRICS[metric].decides:
        return METRICS[metric].title
    return f"{METRICS[metric].title} ({'lower' if METRICS[metric].lower_is_better else 'higher'} is better)"


def _lines(values: pd.DataFrame, styles: Styles, xlabel: str, ylabel: str, metric: str | None = None) -> Axes:
    axes, unit = new_axes(xlabel, ylabel), metric and METRICS[metric].unit
    if unit == "target":
        write_amounts(axes)
    elif unit == "share":
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
    for name, style in styles.items():
        if name in values:
            axes.plot(values.index, values[name], markevery=1 + len(values) // 25, **style.line)
    return axes


def write_amounts(axes: Axes) -> None:
    """Each tick in full, where matplotlib would put a factor or an offset in the corner."""

    def written(value: float, _: int) -> str:
        rounding = 1e-9 * np.ptp(axes.get_ylim())
        return f"{value if abs(value) > rounding else 0:,.10g}".replace("-", "−")

    axes.yaxis.set_major_formatter(FuncFormatter(written))


def _dots(axes: Axes, points: np.ndarray, style: Style, **look: Any) -> None:
    axes.scatter(points[:, 0], points[:, 1], color=style.colour, marker=style.marker, **look)


def _plane(ticks: bool) -> Axes:
    axes = new_axes()
    axes.grid(visible=False)
    axes.spines[:].set(visible=True, color=GRID)
    axes.tick_params(left=ticks, bottom=ticks, labelleft=ticks, labelbottom=ticks, color=MUTED)
    return axes


def _frame(axes: Axes, centres: np.ndarray, rows: np.ndarray) -> None:
    """Show every centre, and all but the wildest rows."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    places = np.vstack([centres, np.percentile(rows, [3, 97], axis=0)]) if len(rows) else centres
    low, high = np.nanmin(places, axis=0), np.nanmax(places, axis=0)
    margin = np.where(high > low, 0.08 * (high - low), 1.0)
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
