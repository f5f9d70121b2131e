"""The backtest report: one HTML page that needs no network and runs no script."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image

from driftwise.backtesting.record import BacktestRecord
from driftwise.backtesting.retraining import POLICIES
from driftwise.backtesting.scoring import average, metrics_in
from driftwise.report import charts, render_template
from driftwise.report.drawing import HOLLOW, SOLID, Style, SvgChart, assign_styles, to_svg
from driftwise.tasks import TASKS

_SPARKLINE_SIZE = (90, 22)
_NEARLY_ALL = 0.8


def render(result: BacktestRecord) -> str:
    scored = list(result.overall["method"])
    styles = assign_styles([name for name in scored if name not in result.baselines])
    styles |= zip(result.baselines.titles, HOLLOW, strict=False)
    styles = {name: styles[name] for name in scored}
    return render_template(
        "backtest.html",
        {"score": result.written, "sparkline": _sparkline, "picture": _picture},
        result=result,
        setup=result.setup,
        verdict=result.verdict,
        diagnosis=result.diagnosis,
        styles=styles,
        charts=_charts(result, styles),
        boundaries=_boundary_charts(result),
        metrics=metrics_in(result.score_table),
        baselines=result.baselines,
        estimator_type=TASKS[result.setup.task].estimator_type,
    )


def _charts(result: BacktestRecord, styles: dict[str, Style]) -> dict[str, SvgChart]:
    scores, metric, baseline = result.score_table, result.setup.metric, result.verdict.baseline
    baselines = {name: style for name, style in styles.items() if name in result.baselines}
    # Trees trained once are often so far behind that the differences that matter would vanish.
    rivals = {name: style for name, style in styles.items() if name not in (baseline, result.baselines.once)}
    leading = {name: styles[name] for name in _leading(result)}
    drawn = {
        "period": (_by_period(scores, metric, styles), styles),
        "gain": (
            charts.gain_by_period(
                _means(scores, "index", metric), _periods(scores), metric, rivals, baseline
            ),
            rivals,
        ),
        "steps": (_by_count(scores, "steps_ahead", "periods ahead", metric, styles), styles),
        "age": (
            _by_count(scores, "age", "periods since the first origin", metric, baselines),
            baselines,
        ),
    }
    if len(result.calibration):
        drawn["calibration"] = charts.reliability(result.calibration, leading), leading
    if result.level is not None:
        drawn["level"] = charts.level(result.level.table), charts.LEVEL_STYLES
    fresh = {name: style for name, style in styles.items() if name != result.baselines.once}
    for name, aim in (("bias", 0.0), ("coverage", result.setup.coverage)):
        if name in scores and aim is not None:
            scored = {key: fresh[key] for key in fresh if key in set(scores.dropna(subset=name)["method"])}
            by_steps = _by_count(scores, "steps_ahead", "periods ahead", name, scored)
            drawn[name] = charts.aimed(_by_period(scores, name, scored), aim), scored
            drawn[f"{name}_ahead"] = charts.aimed(by_steps, aim), scored
    if result.retraining is not None:
        policies = dict(zip(POLICIES, (HOLLOW[0], *SOLID), strict=False))
        replayed = result.retraining.scores.rename(columns={"policy": "method"})
        drawn["retraining"] = _by_period(replayed, metric, policies), policies
    diagnosis = result.diagnosis
    if len(diagnosis.divergence):
        drawn["divergence"] = charts.divergence(diagnosis.divergence), charts.DIVERGENCE_STYLES
    if diagnosis.paths is not None:
        shown = assign_styles(diagnosis.paths.classes)
        # Beside a class that has nearly all the rows, the others would lie flat on the axis.
        usual_share = diagnosis.class_shares.mean()
        lesser = {name: style for name, style in shown.items() if usual_share[name] < _NEARLY_ALL} or shown
        drawn["shares"] = charts.class_shares(diagnosis.class_shares, diagnosis.periods, lesser), lesser
        drawn["paths"] = charts.class_paths(diagnosis.paths, shown), shown
    return {key: SvgChart(to_svg(axes, key), legend) for key, (axes, legend) in drawn.items()}


def _by_period(scores: pd.DataFrame, metric: str, styles: charts.Styles) -> Axes:
    return charts.score_by_period(_means(scores, "index", metric), _periods(scores), metric, styles)


def _by_count(scores: pd.DataFrame, key: str, xlabel: str, metric: str, styles: charts.Styles) -> Axes:
    return charts.score_by_count(_means(scores, key, metric), xlabel, metric, styles)


def _means(scores: pd.DataFrame, key: str, metric: str) -> pd.DataFrame:
    return average(scores, key).pivot(index=key, columns="method", values=metric)


def _periods(scores: pd.DataFrame) -> dict[int, Any]:
    return dict(zip(scores["index"], scores["period"], strict=True))


def _boundary_charts(result: BacktestRecord) -> dict[str, SvgChart]:
    if (boundaries := result.boundaries) is None:
        return {}
    # The classes of the other charts come first, so that they keep their styles.
    commonest = result.diagnosis.paths.classes if result.diagnosis.paths else ()
    styles = assign_styles(list(dict.fromkeys([*commonest, *result.setup.classes])))
    each, grid = [styles[name] for name in result.setup.classes], (boundaries.across, boundaries.up)
    legend = {result.setup.classes[k]: each[k] for k in np.unique(boundaries.y)}
    return {
        name: SvgChart(
            to_svg(
                charts.decision_regions(grid, boundaries.proba[name], boundaries.points, boundaries.y, each),
                f"regions{at}",
            ),
            legend,
        )
        for at, name in enumerate(_leading(result))
        if name in boundaries.proba
    }


def _leading(result: BacktestRecord) -> list[str]:
    """The methods that the verdict speaks of."""
    return [*(one.method for one in result.verdict.comparisons[:1]), result.verdict.baseline]


def _sparkline(series: list[list[float]], *ends: float) -> list[str]:
    """The points of small lines in a box, which spans their values or the two `ends`."""
    width, height = _SPARKLINE_SIZE
    values = np.ma.masked_invalid(series)
    low, high = ends or (values.min(), values.max())
    heights = height - 2 - (height - 4) * (values - low) / (high - low or 1)
    across = np.linspace(1, width - 1, values.shape[1])
    return [
        " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, line, strict=True) if y is not None)
        for line in heights.tolist()
    ]


def _picture(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
