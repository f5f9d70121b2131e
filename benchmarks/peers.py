"""What a practitioner would run instead: LightGBM on a dated table, or TF-IDF on dated text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from driftwise.tasks.probabilities import logistic_penalty

_CAREFUL = {
    "learning_rate": 0.05,
    "subsample": 0.8,
    "subsample_freq": 1,
    "colsample_bytree": 0.8,
    "reg_lambda": 1.0,
}


@dataclass(frozen=True)
class Past:
    """What a peer learns from: inputs with text as pandas categories, labels, and each row's period."""

    x: pd.DataFrame
    y: np.ndarray
    period: np.ndarray
    horizon: int

    @property
    def fold(self) -> tuple[np.ndarray, np.ndarray]:
        """Which rows to learn from, and which to choose by: those of the newest periods."""
        periods = np.unique(self.period)
        older = self.period < periods[-max(1, min(self.horizon, len(periods) // 3))]
        return older, ~older & (self.y.dtype.kind == "f" or np.isin(self.y, self.y[older]))

    @property
    def half_lives(self) -> list[float]:
        span = np.ptp(self.period) + 1
        return [np.inf, span / 3, span / 10]

    def weights(self, rows: np.ndarray, half_life: float) -> np.ndarray:
        weight = 0.5 ** ((self.period[rows].max() - self.period[rows]) / half_life)
        return weight / weight.mean()


def as_categories(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number").columns, "category"))


def dated_columns(inputs: pd.DataFrame, time: np.ndarray, days: np.ndarray | None) -> pd.DataFrame:
    """The inputs, with other dates as days before the row's; then the hour, weekday, month and time."""
    added = {}
    if days is not None:
        dates = pd.to_datetime((days * 86_400).round(), unit="s")
        for name, cells in inputs.select_dtypes(exclude="number").items():
            if cells.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
                added[str(name)] = (dates - pd.DatetimeIndex(cells)) / pd.Timedelta(days=1)
        added |= {"the hour": dates.hour, "the weekday": dates.weekday, "the month": dates.month}
    return as_categories(inputs.assign(**added, **{"the time": time}))


def _booster(past: Past, seed: int, **settings: Any) -> Any:
    # n_jobs=0 leaves the thread count to OpenMP, as it is for driftwise.
    kind = lightgbm.LGBMRegressor if past.y.dtype.kind == "f" else lightgbm.LGBMClassifier
    return kind(random_state=seed, n_jobs=0, verbose=-1, **settings)


def default_peer(past: Past, seed: int = 0, **settings: Any) -> Any:
    return _booster(past, seed, **settings).fit(past.x, past.y)


def careful_peer(past: Past, seed: int = 0, without: Sequence[str] = ()) -> Any:
    """Chooses a recency half-life and a tree count on the newest periods, then refits on all rows.

    It also chooses whether to leave out the columns named in `without`, which are then the last ones.
    """
    older, newest = past.fold

    def fit(rows: np.ndarray, half_life: float, dropped: tuple[str, ...], trees: int, validate: bool) -> Any:
        x = past.x.drop(columns=list(dropped))
        return _booster(past, seed, n_estimators=trees, **_CAREFUL).fit(
            x[rows],
            past.y[rows],
            sample_weight=past.weights(rows, half_life),
            eval_X=x[newest] if validate else None,
            eval_y=past.y[newest] if validate else None,
            callbacks=[lightgbm.early_stopping(30, verbose=False)] if validate else None,
        )

    options = product(past.half_lives, [(), *[tuple(without)] * (0 < len(without) < past.x.shape[1])])
    trials = {
        (half_life, dropped): fit(older, half_life, dropped, 600, True) for half_life, dropped in options
    }
    best = min(trials, key=lambda option: min(trials[option].best_score_["valid_0"].values()))
    return fit(np.ones(len(older), bool), best[0], best[1], max(10, trials[best].best_iteration_), False)


class TextPeer:
    """TF-IDF of the first column's words and word pairs, and logistic regression.

    Its penalty and half-life are chosen as `careful_peer` chooses.
    """

    n_features_in_ = 1

    def __init__(self, past: Past) -> None:
        older, newest = past.fold
        x = self._learn_words(past, older)
        x_newest, losses = self._words.transform(past.x.iloc[newest, 0]), {}
        for option in product([2, 10], past.half_lives):
            model = self._fitted(past, older, x, *option)
            codes = np.searchsorted(model.classes_, past.y[newest])
            losses[option] = -np.log(
                model.predict_proba(x_newest)[np.arange(len(codes)), codes].clip(1e-4)
            ).mean()
        every = np.ones(len(older), bool)
        self._model = self._fitted(
            past, every, self._learn_words(past, every), *min(losses, key=losses.__getitem__)
        )
        self.classes_ = self._model.classes_

    def predict_proba(self, x: pd.DataFrame) -> np.ndarray:
        return self._model.predict_proba(self._words.transform(x.iloc[:, 0]))

    def _learn_words(self, past: Past, rows: np.ndarray) -> Any:
        self._words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, max_features=30_000, sublinear_tf=True)
        return self._words.fit_transform(past.x.iloc[rows, 0])

    @staticmethod
    def _fitted(past: Past, rows: np.ndarray, x: Any, c: float, half_life: float) -> Any:
        return LogisticRegression(**logistic_penalty(1 / c), max_iter=200).fit(
            x, past.y[rows], past.weights(rows, half_life)
        )
