"""Table files as pandas frames."""

from contextlib import suppress
from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.table import distinct_names
from driftwise.io import folders
from driftwise.io.databases import Location
from driftwise.io.readers import Reading, read_batches
from driftwise.io.several import Paths, expanded, stacked
from driftwise.io.values import reaches_24_hours


def read_table(
    path: Paths, *, query: str | None = None, encoding: str | None = None, sheet: str | int | None = None
) -> pd.DataFrame:
    """Read a file, a folder or a database as the command line does; or several files, as one table.

    Cells of text files stay text, for the estimator to decide how each column is spelled. Types that a
    file declares are kept, and an ARFF file's row weights are the column `sample_weight`.

    Args:
        query: for a database's file or URL, a SELECT or the name of a table.
        encoding: of a text file, such as `windows-1250`. UTF-8, UTF-16 and UTF-32 need none.
        sheet: of a workbook, by name or by number from 1.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "sales.csv").write_text("date;price\\n31.01.2024;1,50\\n")
        ...     read_table(f"{folder}/sales.csv").to_dict("records")
        [{'date': '31.01.2024', 'price': '1,50'}]
    """
    reading = Reading(encoding=encoding, sheet=None if sheet is None else str(sheet))

    def read_one(file: Location) -> pa.Table:
        table = pa.concat_tables(read_batches(file, reading))
        if not folders.holds_images(file):
            return table
        paths = folders.located(table[folders.IMAGE].combine_chunks(), file)
        return table.set_column(table.column_names.index(folders.IMAGE), folders.IMAGE, paths)

    table = stacked({str(file): read_one(file) for file in expanded(path, query)})
    columns = dict(zip(distinct_names(table.column_names), table.columns, strict=True))
    return as_frame(columns, (table.schema.metadata or {}).get(b"separator", b"").decode() or None)


def as_frame(columns: dict[str, pa.ChunkedArray], separator: str | None) -> pd.DataFrame:
    """Columns stay Arrow's, uncopied, but for the categories, periods and intervals that are pandas' own."""
    frame = pa.table({name: _for_python(cells) for name, cells in columns.items()}).to_pandas(
        types_mapper=_arrow_backed
    )
    frame.attrs["separator"] = separator
    return frame


def _for_python(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Python has no 24:00, and no moment that lies outside the years 1 to 9999 in UTC or in its own zone."""
    if reaches_24_hours(cells):
        return cells.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    if not getattr(cells.type, "tz", None) or cells.type.unit == "ns":
        return cells
    ends = pa.array([datetime.min, datetime.max], pa.timestamp("us")).cast(
        pa.timestamp(cells.type.unit), safe=False
    )
    with suppress(pa.ArrowInvalid):  # a zone that is not known
        for zone in ("UTC", cells.type.tz):
            for end, way in zip(pc.assume_timezone(ends, zone).cast(cells.type), (-1, 1), strict=True):
                beyond = pc.multiply(pc.subtract(cells, end), way)
                near = pc.and_(pc.greater(beyond, timedelta(0)), pc.less(beyond, timedelta(days=1)))
                cells = pc.if_else(near, end, cells) if pc.any(near).as_py() else cells
    return cells


def _arrow_backed(kind: pa.DataType) -> pd.ArrowDtype | None:
    if pa.types.is_dictionary(kind) and not pa.types.is_floating(kind.value_type):  # NaN is no category
        return None
    return None if getattr(kind, "extension_name", "").startswith("pandas.") else pd.ArrowDtype(kind)
