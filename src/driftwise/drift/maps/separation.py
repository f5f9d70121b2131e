"""The few directions in which classes differ, and a quick classifier that uses them to judge a frame."""

import numpy as np
from scipy.special import softmax

from driftwise.data.domains import Domains, Rows
from driftwise.features.dense import DenseEncoder

_NARROW = 4
_MOST_DIRECTIONS = 10
_WIDEST_COVARIANCE = 200
PROBE_ROWS = 4000
_PROBE_UNITS = 96


def separating_directions(residuals: np.ndarray, y: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """(column, direction): where class means or spreads differ by more than noise, at unit spread.

    `residuals` are rows less their class's mean; `contrasts` are those means less the mean of all classes.
    """
    rows, width = residuals.shape
    if width > _WIDEST_COVARIANCE:
        kept = np.argsort(-(contrasts**2).mean(axis=0) / (residuals.var(axis=0) + 1e-9))[:_WIDEST_COVARIANCE]
        found = separating_directions(residuals[:, kept], y, contrasts[:, kept])
        directions = np.zeros((width, found.shape[1]))
        directions[kept] = found
        return directions
    spread, axes = np.linalg.eigh(residuals.T @ residuals / rows)
    whiten = axes / np.sqrt(spread.clip(0) + (0.001 + width / rows / 4) * np.median(spread).clip(0) + 1e-6)
    if width <= _NARROW:
        return whiten
    residuals, contrasts = residuals @ whiten, contrasts @ whiten
    pooled, difference = residuals.T @ residuals / rows, contrasts.T @ contrasts / rows
    for label in np.unique(y):
        own = residuals[y == label]
        unlike = own.T @ own / len(own) - pooled
        difference += unlike @ unlike * len(own) ** 2 / (len(own) + 4 * width) / rows / 2
    sizes, axes = np.linalg.eigh(difference)
    count = int(np.clip((sizes > 3 * width * len(np.unique(y)) / rows).sum(), 2, _MOST_DIRECTIONS))
    return whiten @ axes[:, -count:]


def probe(past: Domains, newest: Rows) -> np.ndarray:
    """Probabilities for `newest` by discriminant analysis on random features: quick, and not linear."""
    past = past.sample(PROBE_ROWS)
    encoder = DenseEncoder.fit(past, "standard")
    x, x_newest = (encoder.transform(rows.x).astype(np.float64).clip(-30, 30) for rows in (past, newest))
    members = np.eye(past.n_classes)[past.y]
    sizes = members.sum(axis=0) + 1e-3
    means = (members.T @ x / sizes[:, None])[past.y]
    directions = separating_directions(x - means, past.y, means - x.mean(axis=0))
    inside = x @ directions
    rng = np.random.default_rng(0)
    units = min(_PROBE_UNITS, len(x) // 10)
    slopes = rng.normal(0, 2, (inside.shape[1], units)) / np.sqrt(inside.var(axis=0).sum() + 1e-9)
    anchors = (inside[rng.integers(len(x), size=units)] * slopes.T).sum(axis=1)
    seen, unseen = (np.hstack([z, np.tanh(z @ slopes - anchors)]) for z in (inside, x_newest @ directions))
    centres = members.T @ seen / sizes[:, None]
    residuals = seen - centres[past.y]
    ridge = 3 * np.eye(seen.shape[1])
    weights = np.linalg.solve((residuals.T @ residuals + ridge) / len(x), centres.T)
    logits = unseen @ weights - (centres * weights.T).sum(axis=1) / 2
    return softmax(logits / 2 + np.log(sizes), axis=1)
