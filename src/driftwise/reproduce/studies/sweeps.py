"""The studies that are sweeps: ablations, and rotated digits with other domains."""

from collections.abc import Sequence

import numpy as np

from driftwise.datasets import CATALOG
from driftwise.methods.registry import FAMILIES
from driftwise.reproduce import published
from driftwise.reproduce.published import DOMAIN_COUNTS, DOMAIN_STEPS
from driftwise.reproduce.studies.panels import Chart, Findings, Line
from driftwise.reproduce.sweep import Experiment, Result, Sweep, mean_or_none
from driftwise.text_tables import TextTable, cell

_LAST_CHECKPOINTS = 5
Datasets = Sequence[str | None]
"""A data set for each place on a chart's axis, or None to leave the place empty."""

_COUNT_AXIS = "domains, 10° apart"
_STEP_AXIS = "degrees between 12 domains"
_BY_COUNT = [f"rmnist-small:domains={count}" for count in DOMAIN_COUNTS]
_BY_STEP = [f"rmnist-small:step={step}" for step in DOMAIN_STEPS]


def prior(sweep: Sweep) -> Findings:
    figures = published.PRIOR_ACCURACY
    results = sweep.run([Experiment("powersupply", "lssae", {"prior": name}) for name in figures])
    rows = [[name, result.cell, cell(figures[name])] for name, result in zip(figures, results, strict=True)]
    series = Line("lssae", [result.accuracy for result in results], list(figures.values()))
    chart = Chart("powersupply", "prior of z^v", list(figures), [series])
    title = "Accuracy (%) on powersupply with each prior of z^v."
    return Findings(TextTable(title, ["prior", "accuracy", "published"], rows), [[chart]])


def smoothness(sweep: Sweep) -> Findings:
    datasets = ["rmnist", "caltran"] if CATALOG["caltran"].present else ["rmnist"]
    cases = [(dataset, on) for dataset in datasets for on in (False, True)]
    experiments = [Experiment(dataset, "lssae", {"smoothness": on}) for dataset, on in cases]
    results = dict(zip(cases, sweep.run(experiments), strict=True))
    rows = []
    for (dataset, on), (accuracy, variance) in published.SMOOTHNESS.items():
        result = results.get((dataset, on))
        ours = (result.cell, cell(_late_variance(result))) if result else ("not measured",) * 2
        rows.append([dataset, "on" if on else "off", ours[0], cell(accuracy), ours[1], cell(variance)])
    title = "Target accuracy (%), and the variance of intermediate accuracy over the last five checkpoints."
    header = ["data set", "constraint", "accuracy", "published", "variance", "published"]
    charts = [_training_curves(results[dataset, False], results[dataset, True]) for dataset in datasets]
    return Findings(TextTable(title, header, rows, n_labels=2), [charts])


def index(sweep: Sweep, methods: list[str]) -> Findings:
    datasets = ["evolcircle", "rplate"]
    grid = sweep.grid(datasets, methods)
    rows = [
        [results[0].method, *(text for result in results for text in (result.cell, cell(result.published)))]
        for results in zip(*grid, strict=True)
    ]
    charts = [
        Chart(
            dataset,
            "method",
            [result.method for result in results],
            [Line("measured", [each.accuracy for each in results], [each.published for each in results])],
        )
        for dataset, results in zip(datasets, grid, strict=True)
    ]
    header = ["method", *(text for dataset in datasets for text in (dataset, "published"))]
    return Findings(TextTable("Accuracy (%) when ERM is given the domain's index.", header, rows), [charts])


def _late_variance(result: Result) -> float | None:
    return mean_or_none([float(np.var(score.checkpoints[-_LAST_CHECKPOINTS:])) for score in result.scores])


def _training_curves(off: Result, on: Result) -> Chart | None:
    if not (off.scores and on.scores):
        return None
    series = [
        Line(label, np.mean([score.checkpoints for score in result.scores], axis=0).tolist())
        for label, result in (("without the constraint", off), ("with it", on))
    ]
    checkpoints = range(1, len(series[0].measured) + 1)
    return Chart(f"{on.dataset}, intermediate domains", "checkpoint", checkpoints, series)


def domain_count(sweep: Sweep, methods: list[str]) -> Findings:
    return _against_published(sweep.grid(_BY_COUNT, methods), _COUNT_AXIS, DOMAIN_COUNTS)


def domain_distance(sweep: Sweep, methods: list[str]) -> Findings:
    return _against_published(sweep.grid(_BY_STEP, methods), _STEP_AXIS, DOMAIN_STEPS)


def interpolation(sweep: Sweep, methods: list[str]) -> Findings:
    """A method that forecasts has only the future to predict, so it gets no target among the sources."""
    pooling = [name for name in methods if name not in FAMILIES["evolving"] | FAMILIES["auto"]]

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
