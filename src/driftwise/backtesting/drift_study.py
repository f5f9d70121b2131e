"""What a backtest learns about the drift itself. It is here that the tasks' diagnoses are told apart."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from driftwise.backtesting.plan import History
from driftwise.backtesting.plot_data import LevelPath
from driftwise.data.context import Context
from driftwise.data.domains import Domains
from driftwise.drift.diagnosis import Diagnosis, diagnose
from driftwise.drift.diagnosis.numbers import diagnose_numbers
from driftwise.drift.diagnosis.word_trends import word_trends
from driftwise.drift.target.detrending import Detrend
from driftwise.features.cells.category import CategoryEncoder
from driftwise.features.cells.text import TextEncoder, distinct_texts
from driftwise.features.schema import Schema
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
        train = self.history.plan.folds[-1].train
        texts, index = distinct_texts(
            self.schema.plan.column(self.history.joined(self.schema, train), encoder.name)
        )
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
        model = Detrend().fit(schema.learnable(past), context).fitted
        words = names_of(schema, history.target)
        diagnosis = diagnose_numbers(schema.learnable(past), model, words, self.without, history.seed)
        return diagnosis, LevelPath.of(model, past, self._later(), schema, self.coverage)

    def _later(self) -> Domains:
        """The rows that the last origin is tested on."""
        history = self.history
        test = history.plan.folds[-1].test
        rows = history.encoded(self.schema, test)
        weight = np.ones(len(test)) if history.weight is None else history.weight[test]
        return self.schema.relative(Domains(**vars(rows), y=history.y[test], weight=weight, classes=()))
