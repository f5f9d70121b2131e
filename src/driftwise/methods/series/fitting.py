"""Fits a `Forecaster` on forecasts that could have been made from many past origins."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.features.past.lags import Lags, Requests
from driftwise.features.past.panel import Panel, smoothed
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.series.known_ahead import KnownAhead
from driftwise.methods.series.members import (
    KNOWN_SPAN,
    LEVELS,
    MEMBERS,
    ErrorModel,
    every_request,
    members_of,
    table_of,
)
from driftwise.methods.series.smoothing import smoothing_forecasts
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.tasks import Regression
from driftwise.validation.out_of_time import OutOfTime

_MOST_EXAMPLES, _EXAMPLES_A_ROW = 40_000, 6
_FEWEST_ROWS_TO_LEARN = 60
_SHARE_OF_EARLIER, _TRUST_IN_THE_BEST_BLEND, _ODDS_OF_THE_TABLE = 0.6, 0.5, 0.2
_STEEPNESS, _MOST_TRUST, _SERIES_FOR_HALF_TRUST = 5, 0.25, 30
_USUAL_WEIGHTS, _SHORT_SEASON = np.array([0.2, 0.8, 0.0, 0.0]), 7
_KINDS, _EXAMPLES_A_KIND = 6, 1500
_WIDEST, _SHARE_UNCUT = 10.0, 0.985


@dataclass(frozen=True)
class _Examples:
    """Requests whose answers are known, with what smoothing forecast and the table that learners see."""

    asked: Requests
    base: np.ndarray
    scale: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    table: Rows

    def take(self, kept: np.ndarray) -> Self:
        base, scale, y, weight = (one[kept] for one in (self.base, self.scale, self.y, self.weight))
        return type(self)(self.asked.take(kept), base, scale, y, weight, self.table.take(kept))

    def domains(self, y: np.ndarray, weight: np.ndarray) -> Domains:
        return Domains(
            **vars(self.table), y=y.clip(-_WIDEST, _WIDEST), weight=weight / weight.mean(), classes=()
        )


def fit_blend(
    data: Domains, members: tuple[str, ...], tested: OutOfTime | None, context: Context
) -> tuple[dict[str, Any], np.ndarray | None]:
    """The parts of a `Forecaster`, and what it would have predicted for the rows of `tested`."""
    seasons, horizon = context.seasons, context.steps_ahead
    learning, fold_rows = "trees" in members, tested and tested.rows
    effects = KnownAhead.fit(
        data, (data.take(data.time < fold_rows.time.min()) if fold_rows else data) if learning else None
    )
    panel = Panel.of(data, effects.removed(data, data.y), seasons, horizon)
    lags, known, rng = Lags(panel), effects.columns, np.random.default_rng(context.seed)
    x = data.without_constrained().x  # the trees could not keep to a direction
    usual = [smoothed(_spread_out(panel, data, x[:, at]), KNOWN_SPAN) for at in known]
    rows, drawn = _drawn(panel, data, rng)
    held, on_fold, cut = _fold(panel, tested)
    asked = Requests(*map(np.concatenate, zip(drawn, on_fold, every_request(panel), strict=True)))
    base, n_answered = smoothing_forecasts(panel, *asked), len(rows) + len(held)
    asked, ahead = asked.take(np.arange(n_answered)), base[n_answered:].reshape(len(panel.keys), -1)
    answered = np.vstack(
        [x[rows], *([tested.rows.without_constrained().x[held]] if tested and tested.rows else [])]
    )
    recent = np.array([one[asked.series, asked.origin] for one in usual]).reshape(len(known), n_answered).T
    scale, age = panel.scale[asked.series, asked.origin].astype(np.float64), panel.length - asked.step
    weight = np.append(data.weight[rows], np.ones(len(held))) * 0.5 ** (
        age / max(panel.length / 3, 2 * max(seasons, default=1))
    )
    table = table_of(lags, asked, base[:n_answered], answered[:, known], recent)
    every = _Examples(asked, base[:n_answered], scale, panel.values[asked.series, asked.step], weight, table)
    examples, fold = every.take(np.arange(len(rows))), every.take(np.arange(len(rows), n_answered))

    def predicted(own: _Examples, trees: Pipeline | None, by_table: np.ndarray) -> np.ndarray:
        return members_of(lags, own.asked, own.base, own.table, trees, by_table)

    # Trees from an earlier time meet many origins that they have not seen, which shows what they are worth.
    cut = min(cut, int(np.quantile(np.append(examples.asked.step, cut), _SHARE_OF_EARLIER)))
    earlier = _trees(examples.take(examples.asked.step <= cut), context.share(0.3)) if learning else None
    trees = _trees(examples, context.share(0.5)) if earlier else None
    tried, unseen = predicted(examples, earlier, examples.base), examples.asked.origin >= cut
    own = (
        _own_weights(tried[:, unseen], examples.take(unseen), panel)
        if learning
        else 1.0 * np.isin(MEMBERS, members)
    )
    errors, weights, out_of_time = _error_model(examples, own @ tried, context), own, None
    if len(held) and tested and tested.rows:
        later, out_of_time = tested.rows.take(held), tested.predictions[0, :, 0].copy()
        tried = predicted(fold, earlier, effects.removed(later, out_of_time[held]))
        if "table" in members:
            share = _share_of_the_table(np.array([own @ tried, tried[MEMBERS.index("table")]]), fold)
            weights = (1 - share) * own + share * (np.array(MEMBERS) == "table")
        out_of_time[held] = effects.restored(later, weights @ tried)
    newest = np.array([one[:, -1] for one in usual], np.float32).reshape(len(known), len(panel.keys)).T
    return {
        "panel": panel,
        "smoothed": ahead,
        "known": effects,
        "observed": Panel.of(data, data.y, seasons, horizon),
        "usual": newest,
        "trees": trees,
        "weights": weights,
        "errors": errors,
        "newcomers": panel.keys[:0],
    }, out_of_time


def _spread_out(panel: Panel, data: Domains, values: np.ndarray) -> np.ndarray:
    (series, step), spread = panel.places_of(data), np.full(panel.values.shape, np.nan, np.float32)
    spread[series[step >= 0], step[step >= 0]] = values[step >= 0]
    return spread


def _drawn(panel: Panel, data: Domains, rng: np.random.Generator) -> tuple[np.ndarray, Requests]:
    """Rows of `data`, the newer ones more often, each as a request from an origin within the horizon."""
    series, step = panel.places_of(data)
    start = (panel.last_seen >= 0).argmax(axis=1)[series]
    rows = np.flatnonzero(step > start)
    count = min(_MOST_EXAMPLES, len(rows) * min(panel.horizon, _EXAMPLES_A_ROW))
    if count < len(rows):
        rows = rows[np.argsort(rng.exponential(size=len(rows)) / (step[rows] + panel.length / 4))[:count]]
    rows = np.resize(rng.permutation(rows), count)
    ahead = 1 + (rng.random(count) * np.minimum(panel.horizon, step[rows] - start[rows])).astype(np.int64)
    return rows, Requests(series[rows], step[rows] - ahead, ahead)


def _fold(panel: Panel, tested: OutOfTime | None) -> tuple[np.ndarray, Requests, int]:
    """The rows of `tested` that the series can answer for, their requests, and the fold's origin."""
    if tested is None or tested.rows is None:
        none = np.zeros(0, np.int64)
        return none, Requests(none, none, none), panel.length - 1 - min(panel.horizon, panel.length // 3)
    series, step = panel.places_of(tested.rows)
    cut = int(step.min()) - 1
    # A fold that is longer than the horizon is forecast a horizon at a time.
    origin = cut + (step - cut - 1) // panel.horizon * panel.horizon
    held = np.flatnonzero((origin >= 0) & (panel.last_seen[series, origin.clip(0)] >= 0))
    return held, Requests(series, origin, step - origin).take(held), cut


def _trees(examples: _Examples, context: Context) -> Pipeline | None:
    n_rows = len(np.unique(examples.asked.series * 10**6 + examples.asked.step))
    if n_rows < _FEWEST_ROWS_TO_LEARN:
        return None
    missed = (examples.y - examples.base) / examples.scale
    widest, repeats = (
        np.quantile(abs(missed), _SHARE_UNCUT),
        len(missed) / n_rows,
    )  # a row may answer several examples
    trees = RandomTrees(
        n_trees=int(np.clip(n_rows**0.5 * 1.5, 10, 110)),
        depth=6,
        learning_rate=0.08,
        l2=20 * repeats,
        column_share=0.4,
    )
    data = examples.domains(missed.clip(-widest, widest), examples.weight * examples.scale**0.4)
    return Pipeline("trees", trees).fitted(data, context)


def _own_weights(tried: np.ndarray, unseen: _Examples, panel: Panel) -> np.ndarray:
    """Of the members that read the series' own pasts: half-way from the usual to the best blend."""
    weights, own = _USUAL_WEIGHTS.copy(), np.array(MEMBERS) != "table"
    # A value from long before the origin can be far off, after a change of level that the past never had.
    own[MEMBERS.index("naive")] = min(panel.seasons, default=1) <= max(panel.horizon, _SHORT_SEASON)
    if len(unseen.y):
        task, weight = Regression(0.0, float(unseen.scale.mean())), unseen.weight / unseen.scale**1.6
        best = task.pooling_weights(unseen.y, tried[own, :, None], weight)
        weights[own] += _TRUST_IN_THE_BEST_BLEND * (best - weights[own])
    return weights


def _share_of_the_table(tried: np.ndarray, fold: _Examples) -> float:
    """Mostly by its own loss, since one origin is thin evidence of how it goes with the others."""
    task, predictions, weight = Regression(0.0, float(fold.scale.mean())), tried[..., None], 1 / fold.scale
    others, table = (task.loss(fold.y, one, weight) + 1e-6 * task.scale for one in predictions)
    odds = _ODDS_OF_THE_TABLE * (others / table) ** (_STEEPNESS if table > others else 1)
    n_series = len(np.unique(fold.asked.series))
    trust = _MOST_TRUST * n_series / (n_series + _SERIES_FOR_HALF_TRUST)
    return float(
        trust * task.pooling_weights(fold.y, predictions, weight)[1] + (1 - trust) * odds / (1 + odds)
    )


def _error_model(examples: _Examples, forecast: np.ndarray, context: Context) -> ErrorModel:
    errors = (examples.y - forecast) / examples.scale
    trees = RandomTrees(
        n_trees=int(np.clip(len(errors) ** 0.5 / 3, 3, 50)),
        depth=5,
        learning_rate=0.12,
        l2=60.0,
        column_share=0.4,
    )
    size = Pipeline("size", trees).fitted(examples.domains(abs(errors), examples.weight), context)
    least = 0.1 * float(abs(errors).mean()) + 1e-9
    sizes = size.predict(examples.table)[:, 0].clip(least)
    ratio, n_kinds = (
        forecast / examples.scale / sizes,
        int(np.clip(len(errors) // _EXAMPLES_A_KIND, 1, _KINDS)),
    )
    edges = np.unique(np.quantile(ratio, np.arange(1, n_kinds) / n_kinds))
    kind, shapes = edges.searchsorted(ratio), []
    for number in range(len(edges) + 1):
        own = kind == number if (kind == number).any() else kind >= 0
        shapes.append(np.quantile(errors[own] / sizes[own], LEVELS))
    # Errors that a learner has seen are smaller than those to come, the more so the fewer they are.
    n_steps = len(np.unique(examples.asked.step)) / examples.asked.ahead.mean()
    return ErrorModel(size, least, edges, np.array(shapes) * (1.04 + 1 / (n_steps + 2)))
