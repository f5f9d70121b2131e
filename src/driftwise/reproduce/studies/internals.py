"""Looks inside fitted methods: their decision regions, their generated digits and their features."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.linear_model import RidgeCV
from sklearn.manifold import TSNE
from sklearn.model_selection import KFold, cross_val_score

from driftwise.data.domains import Rows
from driftwise.datasets import Benchmark
from driftwise.errors import DriftwiseError
from driftwise.methods import Method, make_method
from driftwise.reproduce.studies.panels import Findings, Regions, Scatter, Strip
from driftwise.reproduce.sweep import Experiment, Result, Sweep
from driftwise.tasks import task_of
from driftwise.text_tables import TextTable, cell

_PLANAR = ["circle", "circle-c", "sine", "sine-c", "evolcircle", "rplate", "moons"]
_OVERLAPPING = {"rplate", "moons"}
_GRID_SIDE = 120
_DIGITS_EMBEDDED = 1200
_DIGITS_RECONSTRUCTED = 500
_STRIPS = {
    "originals": "One digit from each domain",
    "reconstructions": "Reconstructed",
    "static": "Generated with the static code held",
    "dynamic": "Generated with the dynamic code held as in the first domain",
}


def boundaries(sweep: Sweep, methods: list[str]) -> Findings:
    grid = sweep.grid(_PLANAR, methods, _probe_regions)
    rows = [[results[0].dataset, *map(_beside_published, results)] for results in grid]
    title = "Accuracy (%) on the target domains, with the published figure in brackets."
    table = TextTable(title, ["data set", *(result.method for result in grid[0])], rows)
    return Findings(table, [[_regions(each, sweep.benchmark(each.dataset)) for each in row] for row in grid])


def generation(sweep: Sweep) -> Findings:
    [result] = sweep.run([Experiment("rmnist", "lssae", probe=_probe_digits)])
    benchmark = sweep.benchmark("rmnist")
    cuts = (benchmark.intermediate_periods[0], benchmark.target_periods[0])
    probed = result.scores[0].probed if result.scores else {}
    rows = [
        [part, *(f"{error:.4f}" for error in errors)] for part, errors in probed.get("errors", {}).items()
    ]
    title = "Mean squared error of a pixel, from 0 to 1. The paper prints no figures for this."
    strips = [[Strip(text, np.array(probed[key]), cuts) if probed else None] for key, text in _STRIPS.items()]
    return Findings(TextTable(title, ["domains", "reconstruction", "mean source digit"], rows), strips)


def embedding(sweep: Sweep, methods: list[str]) -> Findings:
    for name in methods:
        if not hasattr(make_method(name), "embed"):
            raise DriftwiseError(f"{name} learns no features to embed. Choose neural methods, such as erm.")
    [results] = sweep.grid(["rmnist-small"], methods, _probe_features)
    rows, panels = [], []
    for result in results:
        probed = result.scores[0].probed if result.scores else {}
        rows.append([result.method, result.cell, cell(result.published), cell(probed.get("explained"))])
        panels.append(
            Scatter(result.method, np.array(probed["points"]), np.array(probed["domains"]))
            if probed
            else None
        )
    title = "Accuracy (%) on rmnist-small, and how much of the angle's variance (%) the features explain."
    return Findings(TextTable(title, ["method", "accuracy", "published", "angle explained"], rows), [panels])


def _beside_published(result: Result) -> str:
    return result.cell if result.published is None else f"{result.cell} ({result.published})"


def _regions(result: Result, benchmark: Benchmark) -> Regions | None:
    if not result.scores:
        return None
    score, data = result.scores[0], benchmark.domains
    is_target = np.isin(data.period, benchmark.target_periods)
    shown = is_target if benchmark.name in _OVERLAPPING else slice(None)
    return Regions(
        f"{result.dataset}: {result.method}, {score.accuracy:.1f}%",
        tuple(score.probed["extent"]),
        np.array(score.probed["predicted"]),
        data.x[shown],
        data.y[shown],
        is_target[shown],
    )


def _probe_regions(method: Method, benchmark: Benchmark) -> dict[str, Any]:
    """Each cell is classified for the domain nearest to it; where all domains overlap, for the target."""
    data = benchmark.target if benchmark.name in _OVERLAPPING else benchmark.domains
    low, high = data.x.min(axis=0), data.x.max(axis=0)
    cells = np.stack(np.meshgrid(*np.linspace(low, high, _GRID_SIDE).T), axis=-1).reshape(-1, 2)
    centres = np.array([data.x[data.period == period].mean(axis=0) for period in data.periods])
    # Measured across each domain's own spread, so that a tall and narrow one keeps its whole column.
    spread = (data.x - centres[np.searchsorted(data.periods, data.period)]).std(axis=0)
    period = data.periods[KDTree(centres / spread).query(cells / spread)[1]]
    rows = Rows(x=cells.astype(np.float32), columns=data.columns, period=period, time=period.astype(float))
    predicted = (
        task_of(benchmark.source).predictions_of(method, rows).argmax(axis=1).reshape(_GRID_SIDE, _GRID_SIDE)
    )
    return {"extent": np.column_stack([low, high]).ravel().tolist(), "predicted": predicted.tolist()}


def _probe_digits(method: Any, benchmark: Benchmark) -> dict[str, Any]:
    data = benchmark.domains
    firsts = np.searchsorted(data.period, data.periods)
    shown = data.take(np.concatenate([firsts, firsts + 1]))
    like = data.take(firsts[0] + np.arange(2))
    images = {
        "originals": _pixels(shown),
        "reconstructions": method.reconstruct(shown),
        "static": method.generate(data.periods, hold="static", like=like),
        "dynamic": method.generate(data.periods, hold="dynamic", like=like),
    }
    mean_digit = _pixels(benchmark.source.sample(_DIGITS_RECONSTRUCTED)).mean(axis=0)
    errors = {}
    for part in ("source", "intermediate", "target"):
        rows = getattr(benchmark, part).sample(_DIGITS_RECONSTRUCTED, seed=1)
        guesses = (method.reconstruct(rows), mean_digit)
        errors[part] = [float(np.square(guess - _pixels(rows)).mean()) for guess in guesses]
    shape = (2, len(firsts), *mean_digit.shape[1:])
    levels = {key: np.rint(255 * value).astype(int).reshape(shape).tolist() for key, value in images.items()}
    return {"errors": errors, **levels}


def _probe_features(method: Any, benchmark: Benchmark) -> dict[str, Any]:
    rows = benchmark.domains.sample(_DIGITS_EMBEDDED)
    features = method.embed(rows)
    folds = KFold(5, shuffle=True, random_state=0)
    explained = cross_val_score(RidgeCV(np.logspace(-2, 3, 6)), features, rows.period, cv=folds).mean()
    points = TSNE(max_iter=500, random_state=0).fit_transform(features)
    return {"points": points.tolist(), "domains": rows.period.tolist(), "explained": 100 * float(explained)}


def _pixels(rows: Rows) -> np.ndarray:
    assert rows.images is not None
    return rows.images.read()
