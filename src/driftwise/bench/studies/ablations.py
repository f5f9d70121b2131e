"""What a part of a method adds: LSSAE's prior and its smoothness constraint, and ERM's domain index."""

import numpy as np

from driftwise.bench import published
from driftwise.bench.studies.panels import Chart, Findings, Line
from driftwise.bench.sweep import Experiment, Result, Sweep, mean_or_none
from driftwise.datasets import CATALOG
from driftwise.text_tables import TextTable, cell

_LAST_CHECKPOINTS = 5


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
