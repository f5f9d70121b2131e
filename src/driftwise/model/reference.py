"""Reference data: what a model keeps in order to monitor, update and explain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from driftwise.data.capacity import MOST_PERIODS
from driftwise.data.domains import Domains, Rows
from driftwise.errors import require
from driftwise.features.schema import Schema
from driftwise.model.explain import Importances
from driftwise.model.explain.attribution import Background, newest_rows
from driftwise.model.later_scores import LaterScores
from driftwise.model.monitor.population import Population
from driftwise.model.monitor.profile import ROWS_IN_A_RUN, Profile
from driftwise.model.monitor.statistics import Watched
from driftwise.model.monitor.undersampling import is_undersampled, like_the_population
from driftwise.model.update import Adaptation, Members
from driftwise.model.update.memory import Memory
from driftwise.model.update.seen import FIT, LabelledPrints, SeenRows
from driftwise.tasks import Task
from driftwise.validation.out_of_time import OutOfTime

_ROWS_SCORED = 4000


@dataclass(frozen=True, kw_only=True)
class ReferenceData:
    """The parts after `newest` come from `update`.

    Attributes:
        backtested: what the method predicted for the newest training periods before it saw them.
        scores: the past of the frozen model's predictions; None in an older file.
        population, later: None in an older file.
        undersampled: whether the statistics are of the population that the rows' weights stand for.
        newest: the newest period that the model has learned from.
        n_updated: the rows that `update` has learned from.
        now: the time of the newest row that `update` was given, labelled or not.
        previous: the adaptation from before the latest update, so that its labels can be sent again.
    """

    background: Background
    importances: Importances
    profile: Profile
    scores: Profile | None
    population: Population | None = None
    later: LaterScores | None = None
    undersampled: bool = False
    seen: SeenRows
    labelled_prints: LabelledPrints | None = None
    backtested: OutOfTime | None
    newest: int
    n_updated: int = 0
    memory: Memory | None = None
    adaptation: Adaptation | None = None
    previous: Adaptation | None = None
    now: float | None = None

    @classmethod
    def of(
        cls,
        schema: Schema,
        data: Domains,
        horizon: int,
        tested: OutOfTime | None,
        predict: Callable[[Rows], np.ndarray],
        members: Members,
        waiting: Rows | None,
    ) -> Self:
        """The rows that are `waiting` for their labels show the population as it is now."""
        seen, undersampled = SeenRows.blank().plus(data, FIT, bool(schema.plan.time)), is_undersampled(data)
        data = data.take(like_the_population(data.weight)) if undersampled else data
        learned = schema.learnable(data)
        every = data.unlabelled().joined(waiting) if waiting and data.images is None else data
        found = cls(
            population=Population.of(schema, every, horizon, _in_units(schema, members), not undersampled),
            background=Background.of(learned),
            importances=Importances.of(schema, learned, predict),
            profile=Profile.of(partial(Watched.of, schema), data, horizon).knowing_calendar(schema, data),
            scores=Profile.of(
                _of_scores(members),
                learned.sample(_ROWS_SCORED if data.images is None else _ROWS_SCORED // 10),
                horizon,
            ),
            undersampled=undersampled,
            seen=seen,
            backtested=tested and tested.blurred(),
            newest=schema.plan.clock.last,
        )
        if not waiting:
            return found
        # No fit can learn a category before its labels are final, so it is no cause for one.
        unknown = np.isnan(Watched.of(schema, newest_rows(waiting, ROWS_IN_A_RUN)).codes).mean(axis=0)
        profile = replace(found.profile, novelty=np.maximum(found.profile.novelty, unknown))
        watched = replace(found, profile=profile).watching(schema, members, waiting)
        return replace(watched, population=found.population)

    def watching(self, schema: Schema, members: Members, rows: Rows) -> Self:
        """With the statistics of these newer rows."""
        if self.undersampled and isinstance(rows, Domains):
            rows = rows.take(like_the_population(rows.weight))
        scores = self.scores and self.scores.extended(_of_scores(members), rows)
        profile = self.profile.extended(partial(Watched.of, schema), rows)
        population = self.population and self.population.extended(rows, _in_units(schema, members))
        return replace(self, profile=profile, scores=scores, population=population)

    def check(self, schema: Schema, task: Task, n_members: int) -> None:
        """Raise ValueError if the parts are not of this model."""
        watched, width, profile = Watched.of(schema, schema.trial_rows()), len(schema.columns), self.profile
        sizes = len(watched.statistics), watched.numbers.shape[1], watched.codes.shape[1]
        require(
            (len(profile.variability), len(profile.usual_deviation), len(profile.novelty)) == sizes,
            "the profile",
        )
        require(np.isin(profile.correlated.pairs, range(sizes[1])).all(), "the profile")
        require(self.background.x.shape[1] == width, "the typical rows")
        require(0 <= self.newest - schema.plan.clock.last <= MOST_PERIODS, "the newest period")
        n_scores = len(Watched.of_scores(np.zeros((1, task.n_outputs))).statistics)
        require(self.scores is None or len(self.scores.variance) == n_scores, "the profile")
        if own := self.population:
            found = own.quantiles.shape[1], len(own.counts), own.ranges.shape, own.cut_offs.shape[1]
            wanted = sizes[1], sum(sizes[1:]), (3, len(schema.encoders)), task.n_outputs
            require(found == wanted and 2 * len(own.score_counts) == n_scores, "the population")
        if tested := self.tested:
            require(task.sound(tested.predictions[0]) and (tested.weight > 0).all(), "its backtest")
            require(tested.y.shape == tested.weight.shape == tested.period.shape, "its backtest")
            task.loss(tested.y, tested.predictions[0], tested.weight)
        if self.memory is not None:
            require(self.memory.rows(schema).x.shape[1] == width, "the newest rows")
            require(self.memory.members.shape[::2] == (n_members, task.n_outputs), "the newest rows")

    @cached_property
    def tested(self) -> OutOfTime | None:
        """Every out-of-time prediction: those of the fit, and those of the latest update."""
        records = [self.backtested, self.adaptation and self.adaptation.tested]
        found = [replace(one, weight=one.weight / one.weight.mean(), rows=None) for one in records if one]
        return found[0].joined(found[1]) if len(found) > 1 else next(iter(found), None)


def _of_scores(members: Members) -> Callable[[Rows], Watched]:
    return lambda rows: Watched.of_scores(members.frozen(rows))


def _in_units(schema: Schema, members: Members) -> Callable[[Rows], np.ndarray]:
    return lambda rows: members.frozen(rows) * schema.size_of(rows)[:, None]
