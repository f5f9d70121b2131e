"""Rotated digits with more domains, wider steps, or the target among the sources."""

from collections.abc import Sequence

from driftwise.bench.published import DOMAIN_COUNTS, DOMAIN_STEPS
from driftwise.bench.studies.panels import Chart, Findings, Line
from driftwise.bench.sweep import Result, Sweep
from driftwise.methods.registry import BUILT_IN
from driftwise.text_tables import TextTable, cell

Datasets = Sequence[str | None]
"""A data set for each place on a chart's axis, or None to leave the place empty."""

_COUNT_AXIS = "domains, 10° apart"
_STEP_AXIS = "degrees between 12 domains"
_BY_COUNT = [f"rmnist-small:domains={count}" for count in DOMAIN_COUNTS]
_BY_STEP = [f"rmnist-small:step={step}" for step in DOMAIN_STEPS]


def domain_count(sweep: Sweep, methods: list[str]) -> Findings:
    return _against_published(sweep.grid(_BY_COUNT, methods), _COUNT_AXIS, DOMAIN_COUNTS)


def domain_distance(sweep: Sweep, methods: list[str]) -> Findings:
    return _against_published(sweep.grid(_BY_STEP, methods), _STEP_AXIS, DOMAIN_STEPS)


def interpolation(sweep: Sweep, methods: list[str]) -> Findings:
    """A method that forecasts has only the future to predict, so it gets no target among the sources."""
    pooling = [name for name in methods if not BUILT_IN.get(name, "").startswith(("evolving.", "auto."))]

    def chart(title: str, axis: str, x: Sequence[int], at_end: Datasets, inside: Datasets) -> Chart:
        series = _measure(sweep, at_end, methods, "at the end") + _measure(sweep, inside, pooling, "inside")
        return Chart(title, axis, x, series)

    count_middles = [f"rmnist-small:domains={count},target={count // 2}" for count in DOMAIN_COUNTS]
    step_middles = [f"{name},target=6" for name in _BY_STEP]
    six = "rmnist-small:domains=6,step=15"
    backwards = "rmnist-small:domains=6,start=75,step=-15"  # which makes the 0° domain the future
    inner = [f"{six},target={domain}" for domain in range(1, 5)]
    charts = [
        chart("More domains", _COUNT_AXIS, DOMAIN_COUNTS, _BY_COUNT, count_middles),
        chart("Wider steps", _STEP_AXIS, DOMAIN_STEPS, _BY_STEP, step_middles),
        chart(
            "Each of six domains held out",
            "degrees of the target",
            range(0, 90, 15),
            [backwards, *[None] * len(inner), six],
            [None, *inner, None],
        ),
    ]
    rows = [
        [each.x_label if at == 0 else "", str(x), *(cell(series.measured[at]) for series in each.series)]
        for each in charts
        for at, x in enumerate(each.x)
    ]
    title = "Accuracy (%) on rotated digits by where the target lies. The paper only plots these."
    header = ["varied", "value", *(series.label for series in charts[0].series)]
    return Findings(TextTable(title, header, rows), [charts])


def _measure(sweep: Sweep, datasets: Datasets, methods: list[str], where: str) -> list[Line]:
    series = []
    for results in zip(*sweep.grid(list(filter(None, datasets)), methods), strict=True):
        accuracy = {result.dataset: result.accuracy for result in results}
        series.append(Line(f"{results[0].method}, {where}", [accuracy.get(name or "") for name in datasets]))
    return series


def _against_published(grid: list[list[Result]], axis: str, x: Sequence[int]) -> Findings:
    series, rows = [], []
    for results in zip(*grid, strict=True):
        method, figures = results[0].method, [each.published for each in results]
        series.append(Line(method, [each.accuracy for each in results], figures))
        rows.append([method, *(each.cell for each in results)])
        if any(figures):
            rows.append([f"{method}, published", *map(cell, figures)])
    table = TextTable("Accuracy (%) on the last domain of rotated digits.", [axis, *map(str, x)], rows)
    return Findings(table, [[Chart("rmnist-small", axis, x, series)]])
