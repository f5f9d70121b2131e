"""The figure of a study."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from driftwise.io.outputs import atomic_write
from driftwise.reproduce.studies.panels import Chart, Findings, Regions, Scatter, Strip

_PANEL_INCHES = {Chart: (4.8, 3.8), Regions: (2.5, 1.7), Scatter: (3.8, 3.2), Strip: (9.0, 1.35)}
_CLASS_COLOURS = np.array(["#0072b2", "#d55e00"])
_REGION_COLOURS = ListedColormap(["#cfe5f3", "#fadfc9"])


def save_figure(findings: Findings, path: Path) -> None:
    rows = findings.panels
    kind = next((type(panel) for row in rows for panel in row if panel is not None), Chart)
    width, height = _PANEL_INCHES[kind]
    figure = Figure(figsize=(width * len(rows[0]), height * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for panel, axes in zip(chain(*rows), grid.flat, strict=True):
        axes.set_title("failed" if panel is None else panel.title, fontsize=10)
        if not isinstance(panel, Chart):
            axes.set(xticks=[], yticks=[])
        match panel:
            case Chart():
                (_draw_bars if isinstance(panel.x[0], str) else _draw_lines)(axes, panel)
                axes.set(xlabel=panel.x_label, ylabel="accuracy (%)")
                axes.spines[["top", "right"]].set_visible(False)
            case Regions():
                _draw_regions(axes, panel)
            case Scatter():
                dots = axes.scatter(*panel.points.T, c=panel.domains, s=5, cmap="coolwarm_r", linewidths=0)
                figure.colorbar(dots, ax=axes, label="domain")
            case Strip():
                _draw_strip(axes, panel)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=90)


def _draw_lines(axes: Axes, chart: Chart) -> None:
    for series in chart.series:
        [line] = axes.plot(chart.x, _numbers(series.measured), marker="o", markersize=4, label=series.label)
        if any(series.published):
            axes.plot(chart.x, _numbers(series.published), ":", color=line.get_color())
    if any(any(series.published) for series in chart.series):
        axes.plot([], [], ":", color="0.4", label="published")
    if len(chart.x) <= 10:
        axes.set_xticks(np.array(chart.x))
    axes.legend(frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3)


def _draw_bars(axes: Axes, chart: Chart) -> None:
    [series] = chart.series
    places = np.arange(len(chart.x))
    for shift, values, label, colour in (
        (-0.2, series.measured, "measured", "C0"),
        (0.2, series.published, "published", "0.75"),
    ):
        bars = axes.bar(places + shift, _numbers(values), 0.4, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_xticks(places, list(map(str, chart.x)), fontsize=8)
    axes.set(ylim=(0, 115), yticks=range(0, 101, 20))
    axes.legend(frameon=False, fontsize=8, loc="upper left", ncols=2)


def _draw_regions(axes: Axes, panel: Regions) -> None:
    axes.imshow(
        panel.predicted, _REGION_COLOURS, vmin=0, vmax=1, extent=panel.extent, origin="lower", aspect="auto"
    )
    for chosen, size, alpha in ((~panel.is_target, 1, 0.35), (panel.is_target, 4, 1)):
        colours = _CLASS_COLOURS[panel.labels[chosen]]
        x, y = panel.points[chosen].T
        axes.scatter(x, y, color=colours, s=size, alpha=alpha, linewidths=0)


def _draw_strip(axes: Axes, panel: Strip) -> None:
    axes.imshow(np.vstack([np.hstack(row) for row in panel.images]), "gray", vmin=0, vmax=255)
    for cut, colour in zip(panel.cuts, ("orange", "deeppink"), strict=True):
        axes.axvline(cut * panel.images.shape[-1] - 0.5, color=colour)


def _numbers(values: Sequence[float | None]) -> np.ndarray:
    return np.array(values, float)  # None becomes NaN, which is not drawn
