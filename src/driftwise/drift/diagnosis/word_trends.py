"""The words of a text column that rose and that fell, from the oldest rows to the newest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from driftwise.data.tokens import Tokens

TREND_COLUMNS = ["column", "word", "before", "after"]
_MOST_ROWS_EACH = 20_000
_WORDS_EACH_WAY = 8
_FALSE_FINDINGS = 0.02
_LEAST_RATIO = 1.5


def word_trends(name: str, texts: Sequence[str], time: np.ndarray) -> pd.DataFrame:
    """`before` and `after` are the shares of the oldest and the newest third of the rows that have the word.

    The risen come first. Each way, the surest lead, and chance would put any there one time in fifty.
    """
    order, third = np.argsort(time, kind="stable"), len(texts) // 3
    step = 1 + third // _MOST_ROWS_EACH
    old, new = order[:third:step], order[::-1][:third:step]
    if not len(old):
        return pd.DataFrame(columns=TREND_COLUMNS)
    tokens, n_rows = Tokens.of(texts[row] for row in (*old, *new)), len(old)
    before, after = (part.sum(axis=0) for part in (tokens.presence[:n_rows], tokens.presence[n_rows:]))
    total = before + after
    # The arcsine steadies the variance of a share, whatever its size.
    angles = np.arcsin(np.sqrt((np.array([before, after]) + 0.375) / (n_rows + 0.75)))
    z = (angles[1] - angles[0]) * np.sqrt(2 * n_rows)
    tested = (total >= 10) & [len(word) > 1 or word.isalpha() for word in tokens.words]
    sure = abs(z) > -ndtri(_FALSE_FINDINGS / 2 / max(1, tested.sum()))
    moved = np.flatnonzero(
        tested & sure & (np.maximum(before, after) > _LEAST_RATIO * np.minimum(before, after))
    )
    moved = moved[np.argsort(-abs(z[moved]), kind="stable")]
    shown = [*moved[z[moved] > 0][:_WORDS_EACH_WAY], *moved[z[moved] < 0][:_WORDS_EACH_WAY]]
    rows = [(name, tokens.words[at], float(before[at] / n_rows), float(after[at] / n_rows)) for at in shown]
    return pd.DataFrame(rows, columns=TREND_COLUMNS)
