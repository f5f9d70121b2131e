"""Labels and weights are paired with rows by their pandas index, and otherwise by position."""

import warnings
from dataclasses import replace
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from driftwise.data.table import Table, refuse_lazy
from driftwise.errors import DriftwiseError, DriftwiseWarning


def as_column(y: Any) -> Any:
    """Targets as they are if they are a column of any library, and otherwise as a 1D array."""
    if isinstance(y, pa.Array | pa.ChunkedArray) or len(getattr(y, "shape", ())) == 1:
        return y
    y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    return y if y.ndim == 1 else column_or_1d(y, warn=True)


def split_target(X: Any, y: Any) -> tuple[Any, Any]:
    """If `y` is the name of a column, the other columns and that one."""
    if not isinstance(y, str):
        return X, y
    table = Table.of(X)
    at = table.find(y, "target")
    others = [place for place in range(len(table.names)) if place != at]
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, others], X.iloc[:, at]
    y = pd.Series(pd.arrays.ArrowExtensionArray(table.column(at)), name=table.names[at])
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True)[:, others].to_native(), y
    names, sources = (tuple(own[place] for place in others) for own in (table.names, table.sources))
    return replace(table, names=names, sources=sources), y


def frame_library(X: Any) -> str | None:
    """The name of that of a Polars frame or an Arrow table. Anything else is answered in pandas."""
    if nw.dependencies.is_polars_dataframe(X):
        return "polars"
    return "pyarrow" if isinstance(X, pa.Table | pa.RecordBatch) else None


def frame_like(X: Any, frame: pd.DataFrame, library: Any = None) -> Any:
    """`frame` in the library of `X`, or else in the one that is named."""
    library = cast(Any, frame_library(X) or library)
    if library is None:
        return frame
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    fields = [one.with_type(pa.string()) if pa.types.is_null(one.type) else one for one in table.schema]
    return nw.from_arrow(table.cast(pa.schema(fields)), backend=library).to_native()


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
