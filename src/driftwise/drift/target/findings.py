"""How a numeric target drifts, in the user's own names and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from driftwise.data.periods import Clock
from driftwise.drift.series.phases import cycle_name
from driftwise.drift.series.trajectories import Trajectories
from driftwise.drift.target import Season, TargetModel, waves

_STANDARD_ERRORS = 2.0
# Among many entities some stand out by chance.
_STANDARD_ERRORS_OF_AN_ENTITY = 3.0
_WORTH_TELLING = 0.05  # of the target's spread
_MOST_NAMED = 3


@dataclass(frozen=True)
class Names:
    """The names of the target, of the encoded columns, and of each categorical column's codes.

    The target is `relative` where it is learned as a multiple of each series' size.
    """

    target: str
    columns: Sequence[str]
    categories: Mapping[str, Sequence[str]]
    clock: Clock
    relative: bool = False

    def amount(self, model: TargetModel, change: float) -> str:
        if model.link == "log" or self.relative:
            share = np.expm1(min(change, 30)) if model.link == "log" else change
            return f"{100 * share:+,.{1 if abs(change) >= 0.005 else 3}f}%"
        return f"{change:+,.0f}" if abs(change) >= 100 else f"{change:+.3g}"

    @property
    def each_period(self) -> str:
        if not self.clock.dated:
            return "a period"
        length = self.clock.describe()
        return f"every {length}" if length[0].isdigit() else f"{'an' if length == 'hour' else 'a'} {length}"


def describe_target(model: TargetModel, words: Names) -> list[str]:
    """A sentence for each part that moves by more than noise, if later rows bore it out."""
    level, found = model.level, []
    if _steady(model, level) and model.holds("trend"):
        slope = level.slope[0]
        pace = f"{words.amount(model, slope)[1:]} {words.each_period}"
        found.append(f"{words.target} {'rises' if slope > 0 else 'falls'} {pace}, for like rows.")
    for at, (time, size) in enumerate(level.jumps):
        if abs(size) > _WORTH_TELLING * model.spread and model.holds(f"jump {at}"):
            found.append(
                f"{words.target} jumped by {words.amount(model, size)} in {words.clock.label(int(time))}."
            )
    if not found and _moves(model, level) and model.holds("level"):
        usual = words.amount(model, level.past[:, 0].std()).lstrip("+")
        how = (
            f"has {'risen' if level.slope[0] > 0 else 'fallen'}, though not steadily"
            if _steady(model, level)
            else f"wanders by about {usual}, in no steady direction"
        )
        found.append(f"The level of {words.target} {how}.")
    for at, season in enumerate(model.seasons):
        if (swing := _swing(season)) > 2 * _WORTH_TELLING * model.spread and model.holds(f"season {at}"):
            how_often = cycle_name(season.length, words.clock.dated)
            manifold = model.link == "log" and swing > 0.5
            size = (
                f"{np.exp(min(2 * swing, 30)):,.0f}-fold"
                if manifold
                else f"by ±{words.amount(model, swing)[1:]}"
            )
            found.append(f"{words.target} swings {size} {how_often}.")
    for describe, parts in ((_describe_entity, model.entities), (_describe_effect, model.effects)):
        found += filter(
            None, (describe(model, at, words) for at, one in enumerate(parts) if _moves(model, one.paths))
        )
    return found


def describe_spread(size: TargetModel, words: Names) -> list[str]:
    """`size` is the model of the absolute errors."""
    if not (_steady(size, size.level) and size.holds("trend")):
        return []
    slope = size.level.slope[0]
    change = (
        f"{'widens' if slope > 0 else 'narrows'} {words.amount(size, slope).lstrip('+-')} {words.each_period}"
    )
    return [f"The spread of {words.target} about its prediction {change}."]


def _describe_entity(model: TargetModel, at: int, words: Names) -> str | None:
    entity = model.entities[at]
    paths, crossing = entity.paths, model.terms.crossing
    if entity.column < len(words.columns):
        column = words.columns[entity.column]
        names = words.categories[column]
    else:
        first, second = (words.columns[one] for one in crossing.columns)
        column = f"{first} and {second}"
        names = [f"{words.categories[first][a]}, {words.categories[second][b]}" for a, b in crossing.codes]
    apart = paths.slope - np.median(paths.slope)
    leading = np.argsort(-abs(apart), kind="stable")[:_MOST_NAMED]
    rising = model.level.slope[0] > 0 if _steady(model, model.level) and model.holds("trend") else None
    told = []
    for code in leading[abs(apart[leading]) > _STANDARD_ERRORS_OF_AN_ENTITY * paths.slope_error]:
        if not model.holds(f"entity {at} {code}"):
            continue
        own = model.level.slope[0] + paths.slope[code]
        pace = "" if rising != (own > 0) else " faster" if (apart[code] > 0) == rising else " more slowly"
        way = "rises" if own > 0 else "falls"
        told.append(f"{column} {names[code]} {way}{pace} ({words.amount(model, own)} {words.each_period})")
    if told:
        return f"{words.target} of {'; of '.join(told)}."
    return f"Each {column} has a level of its own, which moves." if model.holds(f"entity {at}") else None


def _describe_effect(model: TargetModel, at: int, words: Names) -> str | None:
    effect = model.effects[at]
    paths = effect.paths
    subject = (
        "all columns together"
        if effect.column < 0
        else words.columns[model.terms.encoder.numeric[effect.column]]
    )
    if not (_steady(model, paths) and model.holds(f"effect {at} trend")):
        return (
            f"The effect of {subject} on {words.target} changes over time."
            if model.holds(f"effect {at}")
            else None
        )
    way = ("weakens", "grows") if effect.column < 0 else ("falls", "rises")
    return f"The effect of {subject} on {words.target} {way[int(paths.slope[0] > 0)]} steadily."


def _steady(model: TargetModel, paths: Trajectories) -> bool:
    slope = abs(paths.slope[0])
    total = slope * (paths.time[len(paths.past) - 1] - paths.time[0])
    return slope > _STANDARD_ERRORS * paths.slope_error and total > _WORTH_TELLING * model.spread


def _moves(model: TargetModel, paths: Trajectories) -> bool:
    noise = paths.error[: len(paths.past)].mean()
    return paths.past.std(axis=0).max() > max(_STANDARD_ERRORS * noise, _WORTH_TELLING * model.spread)


def _swing(season: Season) -> float:
    return (
        float(np.ptp(waves(np.linspace(0, 1, 50), len(season.coefficients) // 2) @ season.coefficients)) / 2
    )
