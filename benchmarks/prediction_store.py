"""What each candidate predicted for each table's newest fold and for its future, and what that cost.

A folder has one cutoff of a table, with a file for each candidate. A file that is there is not made again,
so delete those of a candidate that you change.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from corpus import Entry, stored
from table_files import Split
from wide_field import field_for

from driftwise import FitSettings
from driftwise.drift.series.change_points import abrupt_change
from driftwise.drift.series.phases import found_cycles
from driftwise.drift.target.detrending import Detrend
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.auto.drift_candidates import drift_candidates
from driftwise.methods.auto.fitting import CANDIDATES
from driftwise.methods.ensemble import Pipeline
from driftwise.model.fitting import encode
from driftwise.tasks import task_of
from driftwise.validation.folds import as_known_then, recent_folds

_MOST_ROWS, _MOST_SCORED, _CUTOFFS = 25_000, 5000, 2


class Predicted(NamedTuple):
    fold: np.ndarray
    future: np.ndarray
    fold_seconds: float
    refit_seconds: float


@dataclass(frozen=True)
class Problem:
    """A table at one cutoff, as `auto` gets it. A prediction for `future` is a multiple of `size`."""

    data: Domains
    past: Domains
    newest: Domains
    future: Rows
    y: np.ndarray
    size: np.ndarray
    horizon: int
    drifting: list[Pipeline]

    @classmethod
    def of(cls, split: Split) -> Self | None:
        """None for series and text, which have candidates of their own, and for a past with no fold."""
        task, horizon = "regression" if split.of_numbers else "classification", split.setup["horizon"]
        settings = FitSettings(**split.estimator().get_params(deep=False), task=task)
        schema, data = encode(settings, split.frame[split.past], split.y[split.past])
        data = schema.learnable(data).sample(_MOST_ROWS)
        folds = (
            [] if schema.plan.series or data.texts else [*recent_folds(data, horizon, 1, abrupt_change(data))]
        )
        if not folds:
            return None
        future, y = schema.rows(split.frame[split.future]), split.y[split.future]
        if data.classes:
            y = pd.Index(schema.plan.target.classes).get_indexer(pd.Index(y))
            future, y = future.take(y >= 0), y[y >= 0]
        kept = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_SCORED])
        future, [(past, newest)] = future.take(kept), folds
        newest = newest.sample(_MOST_SCORED)
        drifting = drift_candidates(data, past, newest, Context(horizon=horizon))
        return cls(
            data, *as_known_then(past, newest), future, y[kept], schema.size_of(future), horizon, drifting
        )

    def predicted(self, candidate: Pipeline, context: Context) -> Predicted:
        for rows in (self.past, self.data):  # what the candidates share is no part of one's cost
            found_cycles(rows, context) if rows.classes else Detrend().fit(rows, context)
        started = time.process_time()
        tried = candidate.fitted(self.past, replace(context, validation=self.newest))
        fold, between = tried.predict(self.newest), time.process_time()
        future = tried.tuned().fitted(self.data, context).predict(self.future)
        return Predicted(
            fold.astype(np.float32),
            future.astype(np.float32),
            between - started,
            time.process_time() - between,
        )


def filled(entry: Entry, store: Path) -> Iterator[tuple[Problem, dict[str, Predicted]]]:
    """A table that is set aside gets only the usual candidates."""
    home = store / entry.file_name
    problems = stored(home / "problems", lambda: [Problem.of(split) for split in entry.splits()[-_CUTOFFS:]])
    for number, problem in enumerate(problems):
        if problem is not None:
            task, context = task_of(problem.data).name, Context(horizon=problem.horizon).caching()
            field = CANDIDATES[task].FOR_TABLES[0] if entry.set_aside else field_for(task)
            yield (
                problem,
                {
                    one.label: stored(
                        home / str(number) / one.label, partial(problem.predicted, one, context)
                    )
                    for one in (*field, *problem.drifting)
                },
            )
