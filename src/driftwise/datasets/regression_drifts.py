"""Tables with a numeric target that drifts in a known way."""

import numpy as np
import pandas as pd
from scipy.special import expit

from driftwise.datasets.drifts import kept_periods
from driftwise.errors import DriftwiseError, suggest

REGRESSION_DRIFT_KINDS = (
    *("trend", "growth", "season", "regime", "walk", "spread", "entities", "effects"),
    *("mix", "counts", "bounded", "none"),
)
_ENTITIES = np.array([f"e{number}" for number in range(1, 9)])
_NOISE = 0.5


def make_regression_drift(
    kind: str,
    *,
    n_periods: int = 24,
    rows_per_period: int = 200,
    n_features: int = 4,
    strength: float = 1.0,
    gaps: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """A table with the columns `period`, `x1`, `x2`, ..., `entity` and `target`.

    Before it drifts, the target is a random curved function of the columns, plus each entity's own level.
    Other arguments are those of `make_drift`.

    Args:
        kind: "trend" (the level rises or falls), "growth" (a skewed, positive target is multiplied),
            "season" (a cycle of a random length), "regime" (one jump of the level), "walk" (a random walk,
            which has no direction), "spread" (the noise grows), "entities" (each has its own trend),
            "effects" (that of `x1` changes sign), "mix" (the columns and entities shift, and the rule holds),
            "counts" (that grow), "bounded" (a share that nears 1) or "none".
    """
    if kind not in REGRESSION_DRIFT_KINDS:
        raise DriftwiseError(
            f"There is no drift of the kind {kind!r}. {suggest(kind, REGRESSION_DRIFT_KINDS)}"
        )
    if min(n_periods, n_features) < 2 or rows_per_period < 1 or not 0 <= gaps < 1:
        raise DriftwiseError("Ask for at least 2 periods and features, 1 row, and gaps from 0 to below 1.")
    rng = np.random.default_rng(seed)
    period = np.repeat(kept_periods(rng, n_periods, gaps), rows_per_period)
    progress, count = strength * period / (n_periods - 1), len(period)
    mixing = progress * (kind == "mix")
    x = rng.normal(size=(count, n_features)) + np.outer(mixing, rng.uniform(1, 2, n_features))
    entity = np.argmax(np.outer(mixing, np.linspace(-2, 2, 8)) + rng.gumbel(size=(count, 8)), axis=1)
    slopes = rng.normal(0, n_features**-0.5, n_features)
    mean = x @ slopes + np.sin(1.5 * x[:, 1]) + 0.3 * x[:, 0] * x[:, 1] + np.linspace(-1, 1, 8)[entity]
    size = rng.choice([-1, 1]) * rng.uniform(3, 6)
    mean += {
        "trend": size * progress,
        "season": strength
        * size
        / 3
        * np.sin(2 * np.pi * (period / rng.uniform(4, 4 + n_periods / 6) + rng.random())),
        "regime": strength * size / 2 * (period > rng.uniform(0.4, 0.7) * n_periods),
        "walk": strength * rng.normal(0, 0.4, n_periods).cumsum()[period],
        "entities": size * rng.permutation(np.linspace(-1, 1, 8))[entity] * progress,
        "effects": size * (progress - 0.4) * x[:, 0],
    }.get(kind, 0)
    noise = _NOISE * rng.normal(size=count) * np.exp(1.5 * progress * (kind == "spread"))
    if kind in ("growth", "counts"):
        mean = np.exp(0.4 * mean + abs(size) / 3 * progress) * (1000 if kind == "growth" else 2)
        target = mean * rng.gamma(25, 1 / 25, count) if kind == "growth" else rng.poisson(mean)
    elif kind == "bounded":
        mean = expit(0.6 * mean + abs(size) * (progress - 0.4))
        target = rng.binomial(50, mean) / 50
    else:
        target = mean + noise
    frame = pd.DataFrame(x, columns=[f"x{number}" for number in range(1, n_features + 1)])
    frame.insert(0, "period", period)
    return frame.assign(entity=_ENTITIES[entity], target=target)
