"""Charts as inline SVG, and the styles that tell their lines apart without colour.

No name from the user's data is drawn: legends and axis names are HTML, where text stays text in any script.
"""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, GRID = "#1c2430", "#5b6573", "#e4e7eb"
# Small enough that the lettering keeps its size on a phone.
_INCHES = (4.7, 3.1)
_FONT_SIZE = 9.5
_MARKER_PATHS = {
    "": "",
    "o": "M0-4A4 4 0 1 0 0 4A4 4 0 1 0 0-4",
    "s": "M-4-4H4V4H-4Z",
    "^": "M0-4.5L4.5 4H-4.5Z",
    "v": "M0 4.5L4.5-4H-4.5Z",
    "D": "M0-5L5 0L0 5L-5 0Z",
    "<": "M-4.5 0L4-4.5V4.5Z",
    ">": "M4.5 0L-4-4.5V4.5Z",
}


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()
    hollow: bool = False
    joined: bool = True

    @property
    def marker_path(self) -> str:
        return _MARKER_PATHS[self.marker]

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for `Axes.plot`."""
        return {
            "color": self.colour,
            "linestyle": (0, self.dashes) if self.dashes else "-" if self.joined else "",
            "linewidth": 1.3 if self.hollow else 1.8,
            "marker": self.marker,
            "markersize": 4.8,
            "markerfacecolor": "white" if self.hollow else self.colour,
            "zorder": 2 if self.hollow else 3,
        }


@dataclass(frozen=True)
class SvgChart:
    svg: Markup
    legend: dict[str, Style]


SOLID = (
    Style("#0b63b0", "o"),
    Style("#cc5500", "s", (5, 1.5)),
    Style("#00835f", "^", (1, 1.2)),
    Style("#a8488a", "D", (5, 1.5, 1, 1.5)),
    Style("#9a7400", "v", (2.5, 2.5)),
    Style("#3f9bd1", "<", (8, 2)),
    Style("#5a3fa8", ">", (3, 1, 1, 1, 1, 1)),
)
HOLLOW = (
    Style("#8a939f", "v", (1, 1.6), hollow=True),
    Style("#66707d", "s", (4, 2), hollow=True),
    Style("#2d3642", "D", (6, 2, 1, 2), hollow=True),
    Style("#8c6d46", "^", (2, 2), hollow=True),
    Style("#4f7a6a", "o", (7, 2), hollow=True),
)


def assign_styles(names: Sequence[str]) -> dict[str, Style]:
    return dict(zip(names, cycle(SOLID), strict=False))


def new_axes(xlabel: str = "", ylabel: str = "") -> Axes:
    """Axes on a figure of their own, which pyplot and its backend never hear of."""
    axes = Figure(figsize=_INCHES, layout="constrained", facecolor="none").add_subplot(facecolor="none")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.grid(axis="y", color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.tick_params(colors=MUTED, labelsize=_FONT_SIZE, left=False)
    axes.locator_params(nbins=5)
    axes.set_xlabel(xlabel, color=MUTED, fontsize=_FONT_SIZE)
    axes.set_ylabel(ylabel, color=MUTED, fontsize=_FONT_SIZE)
    return axes


def name_places(axes: Axes, names: Mapping[int, Any]) -> None:
    """Tick a few whole places along the bottom, as many as their names leave room for."""
    room = max(2, 42 // (max((len(str(name)) for name in names.values()), default=0) + 3))
    places = sorted(names)
    apart = (places[-1] - places[0]) / room
    ticks = places[:1]
    for place in places[1:]:
        if place - ticks[-1] >= apart:
            ticks.append(place)
    axes.set_xticks(ticks, [str(names[place]) for place in ticks])


def to_svg(axes: Axes, key: str) -> Markup:
    """The figure as an element whose ids, all starting with `key`, are the same on every run."""
    buffer = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer, format="svg", facecolor="none", edgecolor="none")
    svg = buffer.getvalue()
    box = re.search(r'viewBox="[^"]*"', svg)
    assert box is not None
    body = svg[svg.index("</metadata>") + len("</metadata>") :].replace("xlink:href", "href")
    body = re.sub(r"<style.*?</style>|<!--.*?-->", "", body, flags=re.DOTALL)
    ids: dict[str, str] = {}
    body = re.sub(
        r'( id="|href="#|url\(#)([^")]+)',
        lambda found: found[1] + ids.setdefault(found[2], f"{key}-{len(ids)}"),
        body,
    )
    body = re.sub(r"\s+", " ", re.sub(r"(\d\d\.\d\d)\d+", r"\1", body))
    return Markup(f'<svg {box[0]} aria-hidden="true" stroke-linejoin="round">{body}')
