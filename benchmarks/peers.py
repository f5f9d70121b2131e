"""Ways to use LightGBM on a dated table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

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


def as_categories(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number").columns, "category"))


def with_dates(inputs: pd.DataFrame, time: np.ndarray, days: np.ndarray | None) -> pd.DataFrame:
    """The inputs, and then time itself and, for dates, the hour, the weekday and the month."""
    calendar = {}
    if days is not None:
        dates = pd.to_datetime((days * 86_400).round(), unit="s")
        calendar = {"the hour": dates.hour, "the weekday": dates.weekday, "the month": dates.month}
    return inputs.assign(**calendar, **{"the time": time})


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
    periods = np.unique(past.period)
    older = past.period < periods[-max(1, min(past.horizon, len(periods) // 3))]
    newest = ~older & (past.y.dtype.kind == "f" or np.isin(past.y, past.y[older]))
    span = np.ptp(periods) + 1

    def fit(rows: np.ndarray, half_life: float, dropped: tuple[str, ...], trees: int, validate: bool) -> Any:
        x, weight = (
            past.x.drop(columns=list(dropped)),
            0.5 ** ((past.period[rows].max() - past.period[rows]) / half_life),
        )
        return _booster(past, seed, n_estimators=trees, **_CAREFUL).fit(
            x[rows],
            past.y[rows],
            sample_weight=weight / weight.mean(),
            eval_X=x[newest] if validate else None,
            eval_y=past.y[newest] if validate else None,
            callbacks=[lightgbm.early_stopping(30, verbose=False)] if validate else None,
        )

    options = product([np.inf, span / 3, span / 10], list(dict.fromkeys([(), tuple(without)])))
    trials = {
        (half_life, dropped): fit(older, half_life, dropped, 600, True) for half_life, dropped in options
    }
    best = min(trials, key=lambda option: min(trials[option].best_score_["valid_0"].values()))
    return fit(np.ones(len(older), bool), best[0], best[1], max(10, trials[best].best_iteration_), False)


PEERS: dict[str, Any] = {"default": default_peer, "careful": careful_peer}
