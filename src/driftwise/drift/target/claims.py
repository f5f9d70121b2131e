"""Which parts of a fitted `TargetModel` later rows bore out. Only those are told to the user."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftwise.data.domains import Domains
from driftwise.drift.series.cycles import clock_of, echoes_the_week
from driftwise.drift.series.evidence import block_means, cycle_holds, jump_holds, level_lasts, trend_holds
from driftwise.drift.target import TargetModel, Varying

_MOST_ROWS, _MOST_ENTITIES = 40_000, 30


def with_claims(model: TargetModel, data: Domains) -> TargetModel:
    return replace(model, claims=tuple(_claims(model, data.sample(_MOST_ROWS).as_table())))


def _claims(model: TargetModel, data: Domains) -> Iterator[str]:
    level, time, weight = model.level, data.time, data.weight
    left = _left(model, data.y, model.mean(data))
    own = level.at(time)

    def means(others: TargetModel, additive: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Of what the targets have beyond the `others`, on the model's scale."""
        expected = others.mean(data, additive)
        times, sums = block_means(time, np.column_stack([data.y, expected]), weight)
        return times, np.log(sums[:, 0].clip(1e-300) / sums[:, 1]) if model.link == "log" else sums[
            :, 0
        ] - sums[:, 1]

    still = replace(model, level=level.scaled(0))
    times, of_like_rows = means(still)
    if trend_holds(times, of_like_rows, np.sign(level.slope[0])):
        yield "trend"
    if level_lasts(of_like_rows):
        yield "level"
    for at, (when, size) in enumerate(level.jumps):
        # A slow column can take the other side of a jump that never was, so the plain means must show it too.
        plain = means(replace(still, entities=(), effects=()), additive=False)[1]
        if jump_holds(times, of_like_rows, when, size) and _moved(times, plain, when) / size > 0.4:
            yield f"jump {at}"
    for at, season in enumerate(model.seasons):
        if echoes_the_week(season.length, data.days is not None) and len(model.seasons) > 1:
            continue
        wave = replace(model, seasons=(season,)).common(data) - own
        if cycle_holds(clock_of(data), (left + wave + own)[:, None], weight, season.length):
            yield f"season {at}"
    for at, entity in enumerate(model.entities):
        yield from (f"entity {at}{claim}" for claim in _of_entities(model, entity, data, left))
    for at, effect in enumerate(model.effects):
        values = (
            model.additive(data)
            if effect.column < 0
            else model.terms.encoder.numbers(data.x)[:, effect.column]
        )
        centred = values - np.interp(time, *block_means(time, values, weight))
        times, sums = block_means(
            time, np.column_stack([centred * (left + effect.paths.at(time) * values), centred**2]), weight
        )
        slopes = sums[:, 0] / (sums[:, 1] + 1e-300)
        yield from [f"effect {at} trend"] * trend_holds(times, slopes, np.sign(effect.paths.slope[0]))
        yield from [f"effect {at}"] * level_lasts(slopes)


def _left(model: TargetModel, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return (y / mean - 1).clip(max=10) if model.link == "log" else y - mean


def _moved(times: np.ndarray, means: np.ndarray, when: float) -> float:
    return float(np.median(means[times >= when][:3]) - np.median(means[times < when][-3:]))


def _of_entities(model: TargetModel, entity: Varying, data: Domains, left: np.ndarray) -> Iterator[str]:
    code, paths = model.terms.crossing.apply(data).x[:, entity.column], entity.paths
    apart, whole = paths.slope - np.median(paths.slope), []
    left = left - np.interp(data.time, *block_means(data.time, left, data.weight))
    for one in np.argsort(-abs(apart), kind="stable")[:_MOST_ENTITIES].tolist():
        if (rows := code == one).any():
            time = data.time[rows]
            times, means = block_means(time, left[rows] + paths.at(time, one), data.weight[rows])
            yield from [f" {one}"] * trend_holds(times, means, np.sign(apart[one]))
            whole.append(
                np.interp(np.linspace(times[0], times[-1], 12), times, means) if len(times) >= 12 else None
            )
    if known := [one for one in whole if one is not None]:
        yield from [""] * level_lasts(np.array(known).T)
