"""A linear model's score as a column, so that trees can cut across many columns at once."""

from dataclasses import dataclass, replace
from typing import Self

from driftwise.features.transforms import R, Transform
from driftwise.methods import Context, Domains
from driftwise.methods.ensemble import Pipeline
from driftwise.methods.tabular.linear import Linear

_MOST_ROWS, _MOST_SCORES = 10_000, 12


@dataclass(frozen=True)
class LinearScore(Transform):
    """The model is so constrained that it may score the rows that it learned from."""

    model: Pipeline | None = None

    def fit(self, data: Domains, context: Context) -> Self:
        linear = Pipeline("linear", Linear(l2=20.0, scaling="log", iterations=25))
        return type(self)(linear.fitted(data.sample(_MOST_ROWS), replace(context, validation=None)))

    def apply(self, rows: R) -> R:
        assert self.model is not None and self.model.task is not None
        raw = self.model.task.unlink(self.model.predict(rows))
        if raw.shape[1] > 1:
            raw = (raw - raw.mean(axis=1, keepdims=True))[:, self.model.task.free_outputs[:_MOST_SCORES]]
        # Rounding keeps a row on one side of a cut, in whichever batch it comes.
        return rows.with_columns(raw.round(5), ["score"] * raw.shape[1])
