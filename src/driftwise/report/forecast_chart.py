"""The charts of `monitor` and `forecast`: what was observed, beside the range that was forecast."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from driftwise.report.charts import write_amounts
from driftwise.report.drawing import HOLLOW, SOLID, Style, SvgChart, name_places, new_axes, to_svg

_STYLES = {
    "learned from": Style(HOLLOW[1].colour, ""),
    "as expected": Style(SOLID[0].colour, "o", joined=False),
    "outside the range": Style(SOLID[1].colour, "D", joined=False),
}
_BLOCKS_SHOWN = 36


def forecast_chart(table: pd.DataFrame, key: str, label: str) -> SvgChart:
    """`table` is by time. Its rows that have a range are the new ones."""
    is_new = table["high"].notna()
    past, new = table[~is_new].iloc[-_BLOCKS_SHOWN:], table[is_new]
    outside = (new["observed"] < new["low"]) | (new["observed"] > new["high"])
    axes, drawn = new_axes("", label), dict(zip(_STYLES, (past, new[~outside], new[outside]), strict=True))
    for name, rows in drawn.items():
        axes.plot(rows.index, rows["observed"], **_STYLES[name].line)
    _draw_ranges(axes, new.replace([np.inf, -np.inf], np.nan), np.ptp([*past.index, *new.index]))
    name_places(axes, pd.concat([past, new])["period"].to_dict())
    write_amounts(axes)
    return SvgChart(to_svg(axes, key), {name: _STYLES[name] for name, rows in drawn.items() if len(rows)})


def series_chart(table: pd.DataFrame, key: str) -> SvgChart:
    """`table` is by step. It has what was `observed`, the `prediction` and perhaps `lower` and `upper`."""
    axes, few = new_axes(), table["prediction"].count() < 16
    styles = {"past": Style(HOLLOW[2].colour, ""), "forecast": Style(SOLID[0].colour, "o" * int(few))}
    for column, style in zip(("observed", "prediction"), styles.values(), strict=True):
        axes.plot(table.index, table[column], **style.line)[0].set(linewidth=1.3, markersize=3)
    if "lower" in table:
        axes.fill_between(
            table.index, table["lower"], table["upper"], color=SOLID[0].colour, alpha=0.18, linewidth=1
        )
    name_places(axes, table["period"].to_dict())
    write_amounts(axes)
    return SvgChart(to_svg(axes, key), styles)


def _draw_ranges(axes: Axes, new: pd.DataFrame, span: float) -> None:
    width = min([max(span / 25, 0.2), *(0.8 * np.diff(new.index))])
    bars = axes.bar(new.index, new["high"] - new["low"], width, new["low"], color=SOLID[0].colour, alpha=0.18)
    for bar in bars:
        bar.sticky_edges.y.clear()
    axes.margins(x=0.05 if span else 3)
