"""Labels and weights are paired with rows by their pandas index, and otherwise by position."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from driftwise.data.table import refuse_lazy
from driftwise.errors import DriftwiseError, DriftwiseWarning


def as_column(y: Any) -> Any:
    """Targets as they are if they are a column of any library, and otherwise as a 1D array."""
    if isinstance(y, pa.Array | pa.ChunkedArray) or len(getattr(y, "shape", ())) == 1:
        return y
    y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    return y if y.ndim == 1 else column_or_1d(y, warn=True)


def by_index(X: Any, other: Any, name: str = "y") -> Any:
    """`other` in the order of the rows of `X`, if both have an index and theirs say what that is."""
    if not nw.dependencies.is_into_dataframe(other):
        refuse_lazy(other, name)
    if not (isinstance(X, pd.DataFrame) and isinstance(other, pd.Series | pd.DataFrame)) or _same(X, other):
        return other
    numbered = any(one.index.equals(pd.RangeIndex(len(one))) for one in (X, other))
    comparable = other.index.is_unique and X.index.nlevels == other.index.nlevels
    comparable &= len(X) == len(other) or not X.index.equals(pd.RangeIndex(len(X)))
    if comparable and (places := other.index.get_indexer(X.index)).min(initial=0) >= 0:
        message = (
            f"X and {name} list their rows differently, so {name} follows its index. If position is meant, "
            f"pass {name}.to_numpy()."
        )
        warnings.warn(message, DriftwiseWarning, stacklevel=3)
        return other.iloc[places]
    if numbered or len(X) != len(other):  # an index that only counts the rows says nothing against position
        return other
    raise DriftwiseError(
        f"X and {name} have different indexes, so their rows cannot be paired. Give them one index or, if "
        f"position is right, pass {name}.to_numpy()."
    )


def _same(X: pd.DataFrame, other: pd.Series | pd.DataFrame) -> bool:
    # Equal labels may be held in types that `equals` tells apart.
    return X.index.equals(other.index) or X.index.astype(object).equals(other.index.astype(object))
