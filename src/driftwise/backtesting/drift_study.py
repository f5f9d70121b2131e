"""What a backtest learns about the drift itself. It is here that the tasks' diagnoses are told apart."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from driftwise.backtesting.plan import History
from driftwise.backtesting.plot_data import LevelPath
from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.data.parsing.spellings import Spellings
from driftwise.drift.diagnosis import Diagnosis, diagnose
from driftwise.drift.diagnosis.numbers import diagnose_numbers
from driftwise.drift.diagnosis.word_trends import word_trends
from driftwise.drift.target.detrending import Detrend
from driftwise.features.category_column import CategoryEncoder
from driftwise.features.schema import Schema
from driftwise.features.text_column import TextEncoder, distinct_texts
from driftwise.model.description import names_of
from driftwise.tasks import Classification, Regression, task_of


@dataclass(frozen=True)
class DriftStudy:
    """`past` is the rows up to the last origin, as `schema` encodes them.

    Attributes:
        without: columns whose movement says nothing about drift.
    """

    history: History
    schema: Schema
    past: Domains
    without: Collection[str]
    coverage: float

    def run(self) -> tuple[Diagnosis, LevelPath | None]:
        studies = {Classification.name: self._of_classes, Regression.name: self._of_numbers}
        diagnosis, level = studies[task_of(self.past).name]()
        if self.schema.texts:
            diagnosis = replace(
                diagnosis, words=pd.concat(map(self._words, self.schema.texts), ignore_index=True)
            )
        return diagnosis, level

    def _words(self, encoder: TextEncoder) -> pd.DataFrame:
        train, table = self.history.plan.folds[-1].train, self.history.table
        texts, index = distinct_texts(self.schema.column(table.take(train), encoder.name))
        return word_trends(encoder.name, [texts[at] for at in index], self.history.plan.period[train])

    def _of_classes(self) -> tuple[Diagnosis, LevelPath | None]:
        history, encoders = self.history, self.schema.encoders
        diagnosis = diagnose(
            self.past,
            horizon=history.settings.horizon,
            label=history.plan.clock.label,
            categories={
                encoder.name: encoder.categories
                for encoder in encoders
                if isinstance(encoder, CategoryEncoder)
            },
            without=self.without,
            seed=history.seed,
        )
        return diagnosis, None

    def _of_numbers(self) -> tuple[Diagnosis, LevelPath | None]:
        history, schema, past = self.history, self.schema, self.past
        context = Context(seed=history.seed, horizon=history.settings.horizon, cache=history.cache)
        model = Detrend().fit(past, context).fitted
        words = names_of(schema, history.target)
        diagnosis = diagnose_numbers(past, model, words, self.without, history.seed)
        return diagnosis, LevelPath.of(model, past, self._later(), schema, self.coverage)

    def _later(self) -> Domains:
        """The rows that the last origin is tested on."""
        history = self.history
        test = history.plan.folds[-1].test
        rows = self.schema.rows(history.rows(test), Spellings(decimal=history.settings.decimal, strict=False))
        weight = np.ones(len(test)) if history.weight is None else history.weight[test]
        return self.schema.relative(Domains(**vars(rows), y=history.y[test], weight=weight, classes=()))
