"""Logistic regression on robustly scaled columns."""

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from driftwise.data.context import Context
from driftwise.data.domains import Domains, Rows
from driftwise.features.dense import DenseEncoder, Scaling
from driftwise.methods.base import State
from driftwise.methods.limits import Positive, Weight
from driftwise.methods.tabular.jitter import class_mean_moves
from driftwise.methods.tuning import SelfTuningMethod, favour_recent
from driftwise.model_selection.metrics import log_loss

_PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.003)
_MOST_CELLS = 6_000_000
_SHAKEN_ROWS = 8000
_ABSENT_CLASS_LOGIT = -12.0


@dataclass(kw_only=True)
class Linear(SelfTuningMethod):
    """Logistic regression on robustly scaled columns, blind to time.

    Attributes:
        l2: penalty on the squared weights, against the summed loss; None chooses it on the newest periods.
        jitter: shake each row along the ways that class means have moved between periods, by this multiple.
        half_life: periods over which a row's weight halves; None weights all rows alike.
    """

    name: ClassVar[str] = "linear"

    l2: Positive | None = None
    jitter: Weight = 0.0
    half_life: Positive | None = None
    scaling: Scaling = "robust"

    def undecided(self) -> bool:
        return self.l2 is None

    def choose(self, past: Domains, newest: Domains, context: Context) -> None:
        past, x = self._encode(past, context)
        x_newest = self.encoder_.transform(newest.as_table().x)
        solver, best = _solver(), np.inf
        for penalty in _PENALTIES:
            coefficients = _solve(solver, x, past, penalty)
            loss = log_loss(newest.y, _probabilities(x_newest, coefficients), newest.weight)
            if loss >= best * 0.998:
                break
            best, self.coefficients_, self.chosen_ = loss, coefficients, {"l2": penalty}
            if context.seconds_left < 0:
                break

    def learn(self, data: Domains, context: Context) -> None:
        data, x = self._encode(data, context)
        self.coefficients_ = _solve(_solver(), x, data, self.setting("l2") or 1.0)

    def _encode(self, data: Domains, context: Context) -> tuple[Domains, np.ndarray]:
        data = favour_recent(data, self.half_life).as_table()
        self.encoder_ = DenseEncoder.fit(data, self.scaling)
        data = data.sample(max(20_000, _MOST_CELLS // self.encoder_.width), context.seed)
        x, weight = self.encoder_.transform(data.x), data.weight / data.weight.mean()
        if not self.jitter:
            return replace(data, weight=weight), x
        # Several shaken copies of a row share its weight.
        copies, moves = max(1, _SHAKEN_ROWS // len(x)), self.jitter * class_mean_moves(x, data)
        rows = np.tile(np.arange(len(x)), copies)
        shakes = np.random.default_rng(context.seed).normal(size=(len(rows), len(moves))) @ moves
        return replace(data, weight=weight / copies).take(rows), x[rows] + shakes.astype(np.float32)

    def predict_proba(self, rows: Rows) -> np.ndarray:
        return _probabilities(self.encoder_.transform(rows.as_table().x), self.coefficients_)

    def get_state(self) -> State:
        return {
            "encoder": self.encoder_.get_state(),
            "coefficients": self.coefficients_,
            "chosen": self.chosen_,
        }

    def set_state(self, state: State) -> None:
        self.encoder_ = DenseEncoder(**state["encoder"])
        self.coefficients_, self.chosen_ = state["coefficients"], state["chosen"]


def _solver() -> LogisticRegression:
    return LogisticRegression(max_iter=150, warm_start=True)


def _solve(solver: LogisticRegression, x: np.ndarray, data: Domains, penalty: float) -> np.ndarray:
    """Weights shaped (column, class), with the intercepts as the last row."""
    present = np.unique(data.y)
    coefficients = np.zeros((x.shape[1] + 1, data.n_classes))
    coefficients[-1] = _ABSENT_CLASS_LOGIT
    coefficients[-1, present] = 0.0
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is one more penalty
            solver.set_params(C=1 / penalty).fit(x, data.y, data.weight)
        coefficients[:, present[-len(solver.coef_) :]] = np.vstack([solver.coef_.T, solver.intercept_])
    return coefficients


def _probabilities(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return softmax(x @ coefficients[:-1] + coefficients[-1], axis=1)
