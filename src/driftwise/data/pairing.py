"""Labels and weights are paired with rows by position, whatever pandas' indexes say."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from driftwise.errors import DriftwiseWarning


def as_column(y: Any) -> Any:
    """Targets as they are if they are a column of any library, and otherwise as a 1D array."""
    if isinstance(y, pa.Array | pa.ChunkedArray) or len(getattr(y, "shape", ())) == 1:
        return y
    y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    return y if y.ndim == 1 else column_or_1d(y, warn=True)


def warn_if_unaligned(X: Any, **others: Any) -> None:
    """Name each of `others` whose index is not that of `X`."""
    if not isinstance(X, pd.DataFrame):
        return
    for name, other in others.items():
        if isinstance(other, pd.Series | pd.DataFrame) and len(other) == len(X) and not _same(X, other):
            warnings.warn(
                f"X and {name} have different indexes, and their rows are paired by position. To pair them "
                f"by index, pass {name}.loc[X.index]; if position is right, {name}.to_numpy().",
                DriftwiseWarning,
                stacklevel=3,
            )


def _same(X: pd.DataFrame, other: pd.Series | pd.DataFrame) -> bool:
    # Equal labels may be held in types that `equals` tells apart.
    return X.index.equals(other.index) or X.index.astype(object).equals(other.index.astype(object))
