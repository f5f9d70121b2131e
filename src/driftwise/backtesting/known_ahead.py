"""What a backtest of series owes to the columns that it took as known ahead."""

from dataclasses import replace
from typing import Any

import pandas as pd

from driftwise.backtesting.candidates import Candidate
from driftwise.backtesting.plan import History
from driftwise.backtesting.replay import replay_all
from driftwise.backtesting.scoring import average, error_size, score_replay
from driftwise.features.schema import Schema
from driftwise.methods.series.forecaster import Forecaster
from driftwise.model.outputs import Outputs
from driftwise.plan.options import named_by
from driftwise.tasks import METRICS, Task
from driftwise.wording import listed, shown


def known_ahead(schema: Schema) -> list[str]:
    """The inputs that change within a series."""
    index = schema.plan.series
    return [
        name for name in schema.needed if index and name not in index.cells and name not in schema.events.keys
    ]


def about_known_ahead(
    columns: list[str],
    history: History,
    task: Task,
    candidate: Candidate,
    scores: pd.DataFrame,
    metric: str,
    asked: Outputs,
    jobs: int,
    scheduler: str | None,
) -> str:
    taken, them = listed([shown(name) for name in columns], 8), "them" if len(columns) > 1 else "it"
    advice = "If a column is known only afterwards, give --past-only."
    if isinstance(candidate.model, Forecaster):
        return f"The trees took {taken} as known ahead, and {candidate.name} does without {them}. {advice}"
    settings = history.settings

    def others(option: str) -> list[str]:
        return [
            name
            for name in named_by(settings, option, history.table, before_events=True)
            if name not in columns
        ]

    roles: dict[str, Any] = {option: others(option) for option in ("keep", "categorical", "numeric", "text")}
    settings = replace(
        settings,
        **roles,
        drop=[*others("drop"), *columns],
        monotonic_cst={
            name: sign for name, sign in (settings.monotonic_cst or {}).items() if name not in columns
        },
        series=list(history.series or ()),
    )
    blind, alone = replace(history, settings=settings, probe=None), replace(candidate, once=None)
    without = score_replay(
        blind, task, replay_all(blind, [alone], False, asked, jobs, scheduler), [alone.name], asked
    )[0]
    if without.empty:
        return f"It took {taken} as known ahead. {advice}"
    now, then = (
        METRICS[metric].written(
            average(one).set_index("method")[metric][alone.name], error_size(scores, metric)
        )
        for one in (scores, without)
    )
    return (
        f"It took {taken} as known ahead. Without {them}, the {METRICS[metric].title} of {alone.name} "
        f"is {then}, and not {now}. {advice}"
    )
