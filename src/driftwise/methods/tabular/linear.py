"""Logistic regression on robustly scaled columns."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from driftwise.drift.moments import mean_moves
from driftwise.features.dense import DenseEncoder, Scaling
from driftwise.methods import Context, Domains, Rows
from driftwise.methods.base import EVERY_TASK
from driftwise.methods.limits import Count, Positive, Weight
from driftwise.methods.tuning import SelfTuningMethod, favour_recent

_PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.003)
# A pretrained encoder's features repeat one another, so they bear far more.
_PENALTIES_OF_FEATURES = (3000.0, 300.0, 100.0, 30.0, 10.0)
_MOST_CELLS = 6_000_000
_AUGMENTED_ROWS = 8000


@dataclass(kw_only=True)
class Linear(SelfTuningMethod):
    """Logistic regression on robustly scaled columns, blind to time.

    Attributes:
        l2: penalty on the squared weights, against the summed loss; None chooses it on the newest periods.
        jitter: noise on each row, as a multiple of how class means have moved between periods.
        half_life: periods over which a row's weight halves; None weights all rows alike.
        iterations: the most that a logistic regression may take.
    """

    name: ClassVar[str] = "linear"
    tasks = EVERY_TASK
    record = "linear-state"
    reads_both = True
    monotone = True

    l2: Positive | None = None
    jitter: Weight = 0.0
    half_life: Positive | None = None
    scaling: Scaling = "robust"
    iterations: Count = 150

    def undecided(self) -> bool:
        return self.l2 is None

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        past, x = self._encode(past, context)
        x_newest = self.encoder_.transform(newest.as_table().x)
        solver, best = None, np.inf
        for penalty in _PENALTIES_OF_FEATURES if past.of_photographs else _PENALTIES:
            solver = self.task_.linear_model(penalty, self.iterations, solver)
            coefficients = self._solve(solver, x, past)
            loss = self.task_.loss(newest.y, self._predict(x_newest, coefficients), newest.weight)
            if loss >= best * 0.998:
                break
            best, self.coefficients_, self.chosen_ = loss, coefficients, {"l2": penalty}
            if context.seconds_left < 0:
                break

    def learn(self, data: Domains, context: Context) -> None:
        (rows, x), l2 = (
            self._encode(data, context),
            self.setting("l2") or (100.0 if data.of_photographs else 1.0),
        )
        solve = partial(self._solve, self.task_.linear_model(l2, self.iterations), x, rows)
        self.coefficients_ = context.cached(data.as_table(), (repr(self.task_), repr(self), l2), solve)

    def _encode(self, data: Domains, context: Context) -> tuple[Domains, np.ndarray]:
        data = favour_recent(data, self.half_life).as_table()
        self.encoder_ = DenseEncoder.fit(data, self.scaling)
        data = data.sample(max(20_000, _MOST_CELLS // self.encoder_.width), context.seed)
        x, weight = self.encoder_.transform(data.x), data.weight / data.weight.mean()
        if not self.jitter:
            return replace(data, weight=weight), x
        # Several noisy copies of a row share its weight.
        copies, moves = max(1, _AUGMENTED_ROWS // len(x)), self.jitter * mean_moves(x, data)
        rows = np.tile(np.arange(len(x)), copies)
        jitter = np.random.default_rng(context.seed).normal(size=(len(rows), len(moves))) @ moves
        return replace(data, weight=weight / copies).take(rows), x[rows] + jitter.astype(np.float32)

    def _solve(self, solver: Any, x: np.ndarray, data: Domains) -> np.ndarray:
        """Weights shaped (column, output), with the intercepts as the last row.

        A column whose weight goes against its direction is taken out, and the others are fitted again.
        """
        directions, out = data.directions[self.encoder_.numeric], np.zeros(x.shape[1], bool)
        while True:
            coefficients = self._unconstrained(solver, x * ~out if out.any() else x, data)
            coefficients[:-1][out] = 0
            slopes = coefficients[: len(directions)]
            against = directions * (slopes[:, -1] - (slopes[:, 0] if data.classes else 0))
            if against.min(initial=0) >= 0:
                return coefficients
            out[against.argmin()] = True

    def _unconstrained(self, solver: Any, x: np.ndarray, data: Domains) -> np.ndarray:
        coefficients = np.zeros((x.shape[1] + 1, self.task_.n_outputs))
        coefficients[-1] = self.task_.constant(data)
        if np.ptp(data.y):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is one more penalty
                solver.fit(x, self.task_.targets(data), data.weight)
            fitted = np.column_stack([np.atleast_2d(solver.coef_), solver.intercept_]).T
            outputs, coefficients[-1] = self.task_.raw_columns(solver, fitted.shape[1])
            coefficients[:, outputs] = fitted
        return coefficients

    def predict_raw(self, rows: Rows) -> np.ndarray:
        return self._predict(self.encoder_.transform(rows.as_table().x), self.coefficients_)

    def _predict(self, x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return self.task_.link(x @ coefficients[:-1] + coefficients[-1])
