"""The backtest report: one HTML page that needs no network and runs no script."""

import base64
import io

import numpy as np
from PIL import Image

from driftwise.evaluation.record import BacktestRecord
from driftwise.evaluation.retraining import POLICIES
from driftwise.evaluation.scoring import metrics_in
from driftwise.report import charts
from driftwise.report.drawing import HOLLOW, SOLID, Style, SvgChart, assign_styles, to_svg
from driftwise.report.templating import render_template
from driftwise.tasks.choice import TASKS

_SPARKLINE_SIZE = (90, 22)
_NEARLY_ALL = 0.8


def render(result: BacktestRecord) -> str:
    scored = list(result.overall["method"])
    styles = assign_styles([name for name in scored if name not in result.usual])
    styles |= zip(result.usual.titles, HOLLOW, strict=True)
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
        metrics=metrics_in(result.ledger),
        usual=result.usual,
        estimator_type=TASKS[result.setup.task].estimator_type,
    )


def _charts(result: BacktestRecord, styles: dict[str, Style]) -> dict[str, SvgChart]:
    ledger, metric, baseline = result.ledger, result.setup.metric, result.verdict.baseline
    usual = {name: style for name, style in styles.items() if name in result.usual}
    # Trees trained once are often so far behind that the differences that matter would vanish.
    rivals = {name: style for name, style in styles.items() if name not in (baseline, result.usual.once)}
    leading = {name: styles[name] for name in _leading(result)}
    drawn = {
        "period": (charts.score_by_period(ledger, metric, styles), styles),
        "gain": (charts.gain_by_period(ledger, metric, rivals, baseline), rivals),
        "steps": (charts.score_by_count(ledger, "steps_ahead", "periods ahead", metric, styles), styles),
        "age": (charts.score_by_count(ledger, "age", "periods since the first origin", metric, usual), usual),
    }
    if len(result.calibration):
        drawn["calibration"] = charts.reliability(result.calibration, leading), leading
    if result.level is not None:
        drawn["level"] = charts.level(result.level), charts.LEVEL_STYLES
    fresh = {name: style for name, style in styles.items() if name != result.usual.once}
    for name, aim in (("bias", 0.0), ("coverage", result.setup.coverage)):
        if name in ledger and aim is not None:
            scored = {key: fresh[key] for key in fresh if key in set(ledger.dropna(subset=name)["method"])}
            by_steps = charts.score_by_count(ledger, "steps_ahead", "periods ahead", name, scored)
            drawn[name] = charts.aimed(charts.score_by_period(ledger, name, scored), aim), scored
            drawn[f"{name}_ahead"] = charts.aimed(by_steps, aim), scored
    if result.retraining is not None:
        policies = dict(zip(POLICIES, (HOLLOW[0], *SOLID), strict=False))
        scores = result.retraining.scores.rename(columns={"policy": "method"})
        drawn["retraining"] = charts.score_by_period(scores, metric, policies), policies
    diagnosis = result.diagnosis
    if len(diagnosis.divergence):
        drawn["divergence"] = charts.divergence(diagnosis), charts.DIVERGENCE_STYLES
    if diagnosis.paths is not None:
        shown = assign_styles(diagnosis.paths.classes)
        # Beside a class that has nearly all the rows, the others would lie flat on the axis.
        usual_share = diagnosis.class_shares.mean()
        lesser = {name: style for name, style in shown.items() if usual_share[name] < _NEARLY_ALL} or shown
        drawn["shares"] = charts.class_shares(diagnosis, lesser), lesser
        drawn["paths"] = charts.class_paths(diagnosis.paths, shown), shown
    return {key: SvgChart(to_svg(axes, key), legend) for key, (axes, legend) in drawn.items()}


def _boundary_charts(result: BacktestRecord) -> dict[str, SvgChart]:
    if (boundaries := result.boundaries) is None:
        return {}
    # The classes of the other charts come first, so that they keep their styles.
    commonest = result.diagnosis.paths.classes if result.diagnosis.paths else ()
    styles = assign_styles(list(dict.fromkeys([*commonest, *result.setup.classes])))
    each = [styles[name] for name in result.setup.classes]
    legend = {result.setup.classes[k]: each[k] for k in np.unique(boundaries.y)}
    return {
        name: SvgChart(to_svg(charts.decision_regions(boundaries, name, each), f"regions{at}"), legend)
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
