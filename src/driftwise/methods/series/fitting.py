"""Fits a `Forecaster` on forecasts that could have been made from many past origins."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.features.past.drivers import Driver
from driftwise.features.past.lags import Lags, Requests
from driftwise.features.past.panel import Panel, smoothed
from driftwise.features.past.shocks import without_shocks
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.series.known_ahead import KnownAhead
from driftwise.methods.series.members import (
    KNOWN_SPAN,
    LEVELS,
    LONG_HORIZON,
    MEMBERS,
    ErrorModel,
    Examples,
    every_request,
    units_of,
)
from driftwise.methods.series.newcomers import Traits
from driftwise.methods.series.pretrained import PretrainedForecasts, past_forecasts
from driftwise.methods.series.smoothing import smoothing_forecasts
from driftwise.methods.tabular.random_trees import RandomTrees
from driftwise.tasks import Regression
from driftwise.validation.out_of_time import OutOfTime

_MOST_EXAMPLES, _EXAMPLES_A_ROW = 40_000, 6
_FEWEST_ROWS_TO_LEARN = 60
_MOST_TREES = 170
_KEEPING_UP = 1.1
_SHARE_OF_EARLIER, _TRUST_IN_THE_BEST_BLEND = 0.6, 0.5
# The table's odds where it is level with the others, and the power of its lead by which they rise.
_WITH_COLUMNS, _WITHOUT_COLUMNS = (0.25, 5), (0.1, 3)
_FALL = 5  # the power by which a member's part falls as it is behind
# Where few horizons show which member is best, they count more alike, and the table's odds rise by this.
_HORIZONS_FOR_HALF_TRUST, _ODDS_IN_DOUBT = 6, 0.5
_MOST_TRUST, _SERIES_FOR_HALF_TRUST = 0.25, 30
_USUAL_WEIGHTS, _SHORT_SEASON = np.array([0.2, 0.8, 0.0, 0.0, 0.0]), 7
_ORIGINS_FOR_PRETRAINED, _SERIES_FOR_PRETRAINED = 12, 400
_KINDS, _EXAMPLES_A_KIND = 6, 1500
_LEAST_VARIANCE = 0.02  # of the levels' logarithms, below which they say little of the errors
_WIDEST, _SHARE_UNCUT = 10.0, 0.998


@dataclass(frozen=True)
class _Answered:
    """Examples whose answers are known."""

    examples: Examples
    y: np.ndarray
    weight: np.ndarray

    def take(self, kept: np.ndarray) -> Self:
        return type(self)(self.examples.take(kept), self.y[kept], self.weight[kept])

    @property
    def n_rows(self) -> int:
        return len(np.unique(self.examples.asked.series * 10**6 + self.examples.asked.step))

    def domains(self, y: np.ndarray, weight: np.ndarray) -> Domains:
        return Domains(
            **vars(self.examples.table),
            y=y.clip(-_WIDEST, _WIDEST),
            weight=weight / weight.mean(),
            classes=(),
        )

    def best_weights(self, tried: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return Regression(0.0, float(self.examples.scale.mean())).pooling_weights(
            self.y, tried[..., None], weight
        )


def fit_blend(
    data: Domains, members: tuple[str, ...], tested: OutOfTime | None, context: Context
) -> tuple[dict[str, Any], np.ndarray | None]:
    """The parts of a `Forecaster`, and what it would have predicted for the rows of `tested`."""
    seasons, horizon, rng = context.seasons, context.steps_ahead, np.random.default_rng(context.seed)
    if horizon > LONG_HORIZON and "table" in members and tested and _table_suffices(data, tested, seasons):
        members, horizon, tested = ("table",), 1, None
    learning, fold_rows = "trees" in members, tested and tested.rows
    before_the_fold = data.take(data.time < fold_rows.time.min()) if fold_rows else data
    effects = KnownAhead.fit(data, before_the_fold if learning else None)
    panel = Panel.of(data, effects.removed(data, data.y), seasons, horizon)
    panel = without_shocks(panel) if "smoothing" in members else panel
    lags, drivers = Lags(panel), Driver.all_of(panel, data) if learning else ()
    x = data.without_constrained().x[:, effects.columns]  # the trees could not keep to a direction
    usual = np.array([smoothed(_spread_out(panel, data, values), KNOWN_SPAN) for values in x.T], np.float32)
    usual = usual.reshape(-1, *panel.values.shape)
    held, on_fold, cut = _fold(panel, tested)
    with_pretrained = learning and context.pretrained_forecaster
    (rows, drawn), (trial_rows, on_trial) = (
        _drawn(panel, data, rng),
        _for_pretrained(panel, data, with_pretrained),
    )

    # One pass of the filters serves the examples, the trial of a pretrained member, the fold and the future.
    asked = Requests(*map(np.concatenate, zip(drawn, on_trial, on_fold, every_request(panel), strict=True)))
    base, usual_errors = smoothing_forecasts(panel, asked)
    scale = panel.scale[asked.series, asked.origin].astype(np.float64)
    unit, ends = units_of(usual_errors, scale), np.cumsum([len(rows), len(trial_rows), len(held)])
    asked, rows, n_answered = asked.take(np.arange(ends[-1])), np.append(rows, trial_rows), ends[-1]
    known = np.vstack(
        [x[rows], *([fold_rows.without_constrained().x[held][:, effects.columns]] if fold_rows else [])]
    )
    half_life = max(panel.length / 3, 2 * max(seasons, default=1))
    every = _Answered(
        Examples.of(
            lags,
            asked,
            base[:n_answered],
            unit[:n_answered],
            known,
            usual[:, asked.series, asked.origin].T,
            drivers,
        ),
        panel.values[asked.series, asked.step],
        np.append(data.weight[rows], np.ones(len(held))) * 0.5 ** ((panel.length - asked.step) / half_life),
    )
    past, trial, fold = (every.take(own) for own in np.split(np.arange(n_answered), ends[:-1]))

    # Trees from an earlier time meet many origins that they have not seen, which shows what they are worth.
    steps = past.examples.asked.step
    cut = min(cut, int(np.quantile(np.append(steps, cut), _SHARE_OF_EARLIER)))
    earlier = _trees(past.take(steps <= cut), context.share(0.3)) if learning else None
    trees = _trees(past, context.share(0.5)) if earlier else None
    tried, unseen = (
        past.examples.members(lags, earlier, past.examples.base),
        past.examples.asked.origin >= cut,
    )
    own = (
        _own_weights(tried[:, unseen], past.take(unseen), panel)
        if learning
        else 1.0 * np.isin(MEMBERS, members)
    )
    weights, errors, out_of_time = own, _error_model(past, own @ tried, panel, context), None
    has_columns = any(data.columns[at].role == "value" for at in effects.columns)
    if len(held) and tested and fold_rows:
        later, out_of_time = fold_rows.take(held), tested.predictions[0, :, 0].copy()
        on_the_fold = fold.examples.members(lags, earlier, effects.removed(later, out_of_time[held]))
        on_the_fold = fold.examples.reined_in(on_the_fold)
        if "table" in members:
            doubt = _doubt(past.take(unseen), panel)
            share = _share_of_the_table(own @ on_the_fold, on_the_fold[2], fold, has_columns, doubt)
            weights = _with(own, "table", share)
        out_of_time[held] = effects.restored(later, fold.examples.blended(on_the_fold, weights, errors))
        out_of_time[effects.is_closed(fold_rows)] = 0
    if with_pretrained:
        ours = own @ trial.examples.members(lags, earlier, trial.examples.base)
        theirs = past_forecasts(panel, trial.examples.asked, context.device)
        best = (
            trial.best_weights(np.array([ours, theirs]), 1 / trial.examples.unit / trial.examples.scale)[1]
            if len(ours)
            else 0.5
        )
        weights = _with(
            weights, "pretrained", (0.5 + _TRUST_IN_THE_BEST_BLEND * (best - 0.5)) * (1 - weights[2])
        )
    return {
        "panel": panel,
        "smoothed": base[n_answered:].reshape(len(panel.keys), -1),
        "units": unit[n_answered :: panel.reach],
        "known": effects,
        "observed": Panel.of(data, data.y, seasons, horizon),
        "usual": usual[:, :, -1].T,
        "drivers": drivers,
        "traits": Traits.of(data) if learning else None,
        "trees": trees,
        "pretrained": PretrainedForecasts.of(panel, context.device) if with_pretrained else None,
        "weights": weights,
        "errors": errors,
        "newcomers": panel.keys[:0],
    }, out_of_time


def _table_suffices(data: Domains, tested: OutOfTime, seasons: tuple[int, ...]) -> bool:
    """Whether it has columns to go by, and kept up on the fold with the mean of the newest seasons."""
    assert tested.rows is not None and tested.rows.step is not None and data.step is not None
    if not any(data.columns[at].role == "value" for at in KnownAhead.fit(data, None).columns):
        return False
    season, start = max((one for one in seasons if one < 700), default=1), tested.rows.step.min()
    newest = data.take((data.step < start) & (data.step >= start - max(4 * season, 50)))
    means = pd.Series(newest.y).groupby([newest.series, np.asarray(newest.step) % season]).mean()
    simple = means.reindex(
        pd.MultiIndex.from_arrays([tested.rows.series, tested.rows.step % season])
    ).to_numpy()
    y, table = tested.rows.y, tested.predictions[0, :, 0]
    return bool(
        np.sum((table - y)[np.isfinite(simple)] ** 2) <= _KEEPING_UP**2 * np.nansum((simple - y) ** 2)
    )


def _with(weights: np.ndarray, member: str, share: float) -> np.ndarray:
    return (1 - share) * weights + share * (np.array(MEMBERS) == member)


def _spread_out(panel: Panel, data: Domains, values: np.ndarray) -> np.ndarray:
    return replace(panel, values=np.full_like(panel.values, np.nan)).with_values(data, values).values


def _answerable(panel: Panel, series: np.ndarray, step: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The places of those that have a value, and a past by their origin."""
    has_a_past = (origin >= 0) & (panel.last_seen[series, origin.clip(0)] >= 0)
    return np.flatnonzero(has_a_past & ~np.isnan(panel.values[series, step.clip(0)]))


def _drawn(panel: Panel, data: Domains, rng: np.random.Generator) -> tuple[np.ndarray, Requests]:
    """Rows of `data`, the newer ones more often, each as a request from an origin within the horizon."""
    series, step = panel.places_of(data)
    start = (panel.last_seen >= 0).argmax(axis=1)[series]
    rows = _answerable(panel, series, step, step - 1)
    count = min(_MOST_EXAMPLES, len(rows) * min(panel.horizon, _EXAMPLES_A_ROW))
    if count < len(rows):
        rows = rows[np.argsort(rng.exponential(size=len(rows)) / (step[rows] + panel.length / 4))[:count]]
    rows = np.resize(rng.permutation(rows), count)
    ahead = 1 + (rng.random(count) * np.minimum(panel.horizon, step[rows] - start[rows])).astype(np.int64)
    return rows, Requests(series[rows], step[rows] - ahead, ahead)


def _for_pretrained(panel: Panel, data: Domains, wanted: bool) -> tuple[np.ndarray, Requests]:
    """The rows of the newest horizons, for a sample of the series. Few series get more horizons."""
    (series, step), n_series = panel.places_of(data), len(panel.keys)
    count = np.clip(_SERIES_FOR_PRETRAINED // n_series, 2, _ORIGINS_FOR_PRETRAINED) * wanted
    back = (panel.length - 1 - step) // panel.horizon + 1
    origin = panel.length - 1 - back * panel.horizon
    rows = _answerable(
        panel, series, step, np.where((back <= count) & (origin >= panel.length // 2), origin, -1)
    )
    rows = rows[series[rows] % (1 + 2 * n_series // _SERIES_FOR_PRETRAINED) == 0]
    return rows, Requests(series, origin, step - origin).take(rows)


def _fold(panel: Panel, tested: OutOfTime | None) -> tuple[np.ndarray, Requests, int]:
    """The rows of `tested` that the series can answer for, their requests, and the fold's origin."""
    if tested is None or tested.rows is None:
        none = np.zeros(0, np.int64)
        return none, Requests(none, none, none), panel.length - 1 - min(panel.horizon, panel.length // 3)
    series, step = panel.places_of(tested.rows)
    cut = int(step.min()) - 1
    # A fold that is longer than the horizon is forecast a horizon at a time.
    origin = cut + (step - cut - 1) // panel.horizon * panel.horizon
    held = _answerable(panel, series, step, origin)
    return held, Requests(series, origin, step - origin).take(held), cut


def _trees(past: _Answered, context: Context) -> Pipeline | None:
    (_, base, unit, *_), n_rows = past.examples, past.n_rows
    if n_rows < _FEWEST_ROWS_TO_LEARN:
        return None
    missed = (past.y - base) / unit
    widest, examples_a_row = np.quantile(abs(missed), _SHARE_UNCUT), len(missed) / n_rows
    trees = RandomTrees(
        n_trees=int(np.clip(n_rows**0.5 * 1.5, 10, _MOST_TREES)),
        depth=6,
        learning_rate=0.08,
        l2=20 * examples_a_row,
        column_share=0.4,
        cuts=2,
    )
    return Pipeline("trees", trees).fitted(
        past.domains(missed.clip(-widest, widest), past.weight * unit**0.4), context
    )


def _own_weights(tried: np.ndarray, unseen: _Answered, panel: Panel) -> np.ndarray:
    """Of the members that read the series' own pasts: half-way from the usual blend to the best."""
    weights, own = _USUAL_WEIGHTS.copy(), _USUAL_WEIGHTS > 0
    # A value from long before the origin can be far off, after a change of level that the past never had.
    own[MEMBERS.index("naive")] = min(panel.seasons, default=1) <= max(panel.horizon, _SHORT_SEASON)
    doubt = _doubt(unseen, panel)
    weights += doubt * (own / own.sum() - weights)
    if len(unseen.y):
        weight = unseen.weight / unseen.examples.unit**1.6
        losses = (
            np.sqrt(np.average((tried[own] - unseen.y) ** 2, 1, weight)) + 1e-9 * unseen.examples.scale.mean()
        )
        weights[own] = np.maximum(weights[own], 0.01) * (losses.min() / losses) ** _FALL
        weights /= weights.sum()
        best = unseen.best_weights(tried[own], weight)
        weights[own] += (1 - doubt) * _TRUST_IN_THE_BEST_BLEND * (best - weights[own])
    return weights


def _doubt(answered: _Answered, panel: Panel) -> float:
    """The rows of one horizon share their luck, so a few horizons hardly tell which member is best."""
    n_horizons = answered.n_rows / panel.horizon
    return 1 / (1 + (n_horizons / _HORIZONS_FOR_HALF_TRUST) ** 2)


def _share_of_the_table(
    others: np.ndarray, table: np.ndarray, fold: _Answered, has_columns: bool, doubt: float
) -> float:
    """Mostly by its own loss, since one origin is thin evidence of how it goes with the others."""
    tried, weight = np.array([others, table]), 1 / fold.examples.unit
    theirs, its = np.sqrt(np.average((tried - fold.y) ** 2, 1, weight)) + 1e-6 * fold.examples.scale.mean()
    level, rise = _WITH_COLUMNS if has_columns else _WITHOUT_COLUMNS
    odds = (level + _ODDS_IN_DOUBT * doubt) * (theirs / its) ** (_FALL if its > theirs else rise)
    n_series = len(np.unique(fold.examples.asked.series))
    trust = _MOST_TRUST * n_series / (n_series + _SERIES_FOR_HALF_TRUST)
    return float(trust * fold.best_weights(tried, weight)[1] + (1 - trust) * odds / (1 + odds))


def _error_model(past: _Answered, forecast: np.ndarray, panel: Panel, context: Context) -> ErrorModel:
    if (kept := panel.varied[past.examples.asked.series, past.examples.asked.origin]).any():
        past, forecast = past.take(kept), forecast[kept]
    asked, _, unit, scale, table = past.examples
    levels, errors = np.log(ErrorModel.level_of(forecast, scale)), (past.y - forecast) / unit
    logs = np.log(abs(errors) + 0.1 * abs(errors).mean() + 1e-9)
    power = float(np.clip(np.cov(levels, logs, bias=True)[0, 1] / (levels.var() + _LEAST_VARIANCE), 0, 1))
    unit, errors = unit * np.exp(power * levels), errors / np.exp(power * levels)
    trees = RandomTrees(
        n_trees=int(np.clip(len(errors) ** 0.5 / 3, 3, 50)),
        depth=5,
        learning_rate=0.12,
        l2=60.0,
        column_share=0.4,
    )
    size = Pipeline("size", trees).fitted(past.domains(abs(errors), past.weight), context)
    least = 0.1 * float(abs(errors).mean()) + 1e-9
    sizes = size.predict(table)[:, 0].clip(least)
    ratio, n_kinds = forecast / unit / sizes, int(np.clip(len(errors) // _EXAMPLES_A_KIND, 1, _KINDS))
    edges = np.unique(np.quantile(ratio, np.arange(1, n_kinds) / n_kinds))
    kind, shapes = edges.searchsorted(ratio), []
    for number in range(len(edges) + 1):
        own = kind == number if (kind == number).any() else kind >= 0
        shapes.append(np.quantile(errors[own] / sizes[own], LEVELS))
    # Errors that a learner has seen are smaller than those to come, the more so the fewer they are.
    n_steps = len(np.unique(asked.step)) / asked.ahead.mean()
    return ErrorModel(size, least, edges, np.array(shapes) * (1.04 + 1 / (n_steps + 2)), power)
