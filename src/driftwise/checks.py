"""What every method must do. Run it on your own with `check_method(MyMethod())`."""

import random
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from driftwise.errors import DriftwiseError, suggest
from driftwise.estimators import ESTIMATORS, load
from driftwise.methods import Method, make_method
from driftwise.model.outputs import Outputs

_PAST_PERIODS = (0, 1, 2, 3, 6, 7, 8)
_HORIZON = 3
_EASY_SCORE = 0.85
_SAME = 1e-6
_WORDS = ("late", "parcel", "broken", "thanks", "again", "wrong", "size", "refund")


class CheckFailure(AssertionError):
    """A method broke a rule."""


class Checkup:
    """A method and a small, easy, slowly drifting table, fitted once for all the checks.

    The table has a category, missing values, a gap, periods of uneven size, and a period that lacks a class.
    """

    def __init__(self, method: str | Method, task: str = "classification") -> None:
        if task not in ESTIMATORS:
            raise DriftwiseError(f"There is no task {task!r}. {suggest(task, ESTIMATORS)}")
        self.method, self.estimator = make_method(method), ESTIMATORS[task]
        rng = np.random.default_rng(0)
        periods = [*_PAST_PERIODS, *(_PAST_PERIODS[-1] + 1 + np.arange(_HORIZON))]
        period = np.repeat(periods, [70, 9, *[70] * (len(periods) - 2)])
        label = np.where(period == 1, rng.integers(2, size=len(period)), rng.integers(3, size=len(period)))
        place = (
            3 * np.exp(2j * np.pi * label / 3) + 0.1 * period + rng.normal(0, 0.9, (len(period), 2)) @ [1, 1j]
        )
        frame = pd.DataFrame(
            {
                "period": period,
                "across": place.real,
                "up": 100 * place.imag,
                "patchy": np.where(rng.random(len(period)) < 0.1, np.nan, rng.normal(size=len(period))),
                "colour": rng.choice(["red", "blue"], len(period)),
            }
        )
        targets = {
            "classification": np.array(["ant", "bee", "cat"])[label],
            "regression": 50 + 2 * place.real - place.imag + 0.3 * period + rng.normal(0, 0.5, len(period)),
        }
        labels, past = targets[task], period <= _PAST_PERIODS[-1]
        self.past, self.past_labels = frame[past], labels[past]
        self.future, self.future_labels = frame[~past], labels[~past]

    def fit(self, past: pd.DataFrame | None = None, labels: np.ndarray | None = None) -> Any:
        model = self.estimator(
            self.method, time="period", period=1, horizon=_HORIZON, random_state=0, lean=True
        )
        return model.fit(self.past if past is None else past, self.past_labels if labels is None else labels)

    @cached_property
    def model(self) -> Any:
        return self.fit()

    @cached_property
    def predictions(self) -> np.ndarray:
        return _predicted(self.model, self.future)


def check_learns_an_easy_problem(checkup: Checkup) -> None:
    model = checkup.model
    sound = model.model_.task.sound(
        model.model_.task.predictions_of(model.method_, model.schema_.rows(checkup.future))
    )
    _require(sound, "its outputs are not probabilities, or not one finite number a row")
    score = model.score(checkup.future, checkup.future_labels)
    _require(score >= _EASY_SCORE, f"it scores {score:.0%} on three well-parted classes, or on a plane")


def check_the_future_never_leaks(checkup: Checkup) -> None:
    """Rule 1. `fit` is handed past rows only, so what is left to show is that predicting teaches nothing."""
    expected, stored = checkup.predictions, _saved(checkup.model)
    _predicted(checkup.model, checkup.future.assign(across=1e3, up=-checkup.future["up"], colour="green"))
    unchanged = _saved(checkup.model) == stored and _same(_predicted(checkup.model, checkup.future), expected)
    _require(unchanged, "predicting corrupted future rows changed the model")


def check_rows_are_independent(checkup: Checkup) -> None:
    """Rule 2."""
    order = np.random.default_rng(0).permutation(len(checkup.future))
    for rows, how in [(order, "order"), (order[:1], "batch"), (order[:17], "batch")]:
        again = _predicted(checkup.model, checkup.future.iloc[rows])
        _require(_same(again, checkup.predictions[rows]), f"a row's prediction depends on its {how}")


def check_gaps_count_as_time(checkup: Checkup) -> None:
    """Rule 3. A method whose forecast changes with the period must tell a gap from a neighbour."""
    furthest = (checkup.future["period"] == checkup.future["period"].max()).to_numpy()
    alone = _predicted(checkup.model, checkup.future[furthest])
    _require(
        _same(alone, checkup.predictions[furthest]),
        "a period's forecast depends on which others are asked for",
    )
    if _same(
        _predicted(checkup.model, checkup.future.assign(period=_PAST_PERIODS[-1] + 1)), checkup.predictions
    ):
        return
    missing = _PAST_PERIODS[-1] + 1 - len(_PAST_PERIODS)
    closed = checkup.fit(checkup.past.assign(period=np.searchsorted(_PAST_PERIODS, checkup.past["period"])))
    predicted = _predicted(closed, checkup.future.assign(period=checkup.future["period"] - missing))
    _require(
        not np.array_equal(predicted, checkup.predictions),
        "it treats the periods on both sides of a gap as neighbours",
    )


def check_the_newest_period_is_learned(checkup: Checkup) -> None:
    """Rule 4. Reordering the newest labels barely moves a validation choice, but must move the refit."""
    newest = np.flatnonzero(checkup.past["period"] == _PAST_PERIODS[-1])[:8]
    labels = checkup.past_labels.copy()
    labels[newest] = np.roll(labels[newest], 1)
    predicted = _predicted(checkup.fit(labels=labels), checkup.future)
    _require(
        not np.array_equal(predicted, checkup.predictions), "the newest period's labels have no effect on it"
    )


def check_a_seed_repeats(checkup: Checkup) -> None:
    """Rule 5."""
    expected, before = checkup.predictions, _global_random_state()
    predicted = _predicted(checkup.fit(), checkup.future)
    _require(_global_random_state() == before, "it changed the global random state")
    _require(np.array_equal(predicted, expected), "two fits with one seed differ")


def check_the_model_is_one_file(checkup: Checkup) -> None:
    """Rule 6."""
    predicted = _predicted(_reloaded(checkup.model), checkup.future)
    _require(_same(predicted, checkup.predictions), "it predicts differently after save and load")


def check_every_kind_of_column(checkup: Checkup) -> None:
    """Rules 2 and 6 again, on a table that also has entities, another date and free text."""

    def with_more_columns(frame: pd.DataFrame) -> pd.DataFrame:
        rng = np.random.default_rng(len(frame))
        day = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["period"], "D")
        return frame.assign(
            period=day,
            customer=[f"c{number}" for number in rng.integers(1000, size=len(frame))],
            ordered=day - pd.to_timedelta(rng.integers(30, size=len(frame)), "D"),
            note=[" ".join(words) for words in rng.choice(_WORDS, (len(frame), 5))],
        )

    model = checkup.estimator(
        checkup.method, time="period", period="day", horizon=_HORIZON, random_state=0, lean=True
    )
    model.fit(with_more_columns(checkup.past), checkup.past_labels)
    future = with_more_columns(checkup.future)
    expected = _predicted(model, future)
    _require(
        _same(_predicted(model, future[::-7]), expected[::-7]), "a row's prediction depends on its batch"
    )
    _require(
        _same(_predicted(_reloaded(model), future), expected), "it predicts differently after save and load"
    )


CHECKS: tuple[Callable[[Checkup], None], ...] = (
    check_learns_an_easy_problem,
    check_the_future_never_leaks,
    check_rows_are_independent,
    check_gaps_count_as_time,
    check_the_newest_period_is_learned,
    check_a_seed_repeats,
    check_the_model_is_one_file,
    check_every_kind_of_column,
)


def check_method(method: str | Method, task: str = "classification") -> None:
    """Run every check on a method, named or configured, and raise `CheckFailure` with all that fail.

    `task` is "classification" or "regression".
    """
    checkup, failures = Checkup(method, task), []
    for check in CHECKS:
        try:
            check(checkup)
        except CheckFailure as failure:
            failures.append(f"{check.__name__}: {failure}")
    heading = f"{checkup.method.name} fails {len(failures)} of the checks:"
    _require(not failures, "\n  ".join([heading, *failures]))


def _predicted(model: Any, X: pd.DataFrame) -> np.ndarray:
    """Every number that `driftwise predict` would write: probabilities, or a mean and its interval."""
    columns = Outputs().columns(model.model_, model.schema_.rows(X)).values()
    return np.column_stack([column for column in columns if column.dtype.kind == "f"])


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise CheckFailure(otherwise)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=0, atol=_SAME)


def _saved(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.dw")
        return path.read_bytes()


def _reloaded(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.dw")
        return load(path)


def _global_random_state() -> tuple[object, ...]:
    _, keys, position, *_ = np.random.get_state()
    return random.getstate(), np.asarray(keys).tobytes(), position, torch.get_rng_state().numpy().tobytes()
