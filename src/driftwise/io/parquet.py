"""Parquet files, a batch at a time."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from driftwise.data.table import refuse_too_many_columns
from driftwise.errors import DriftwiseError
from driftwise.io.delimited import check_cell_length
from driftwise.io.sources import check_unpacked_size

_CELLS_IN_A_BATCH = 2_000_000
_MOST_ROWS_IN_A_BATCH = 131_072
_TEXT = (pa.string(), pa.large_string())


def read_parquet(path: Path) -> Iterator[pa.Table]:
    try:
        about = pq.read_metadata(path)
        schema, packed_size = about.schema.to_arrow_schema(), path.stat().st_size
        refuse_too_many_columns(len(schema))
        check_unpacked_size(
            sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups)), packed_size
        )
        # Text comes as dictionaries, so that one long cell repeated can be measured before it is unpacked.
        texts = [field.name for field in schema if field.type in _TEXT]
        size = min(_MOST_ROWS_IN_A_BATCH, _CELLS_IN_A_BATCH // max(1, len(schema)))
        with pq.ParquetFile(path, read_dictionary=texts, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(size):
                batch.validate(full=True)
                columns = map(_unpacked, batch.columns, schema, repeat(packed_size))
                yield pa.Table.from_arrays(list(columns), schema.names)
        if about.num_rows == 0:
            yield schema.remove_metadata().empty_table()
    except DriftwiseError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise DriftwiseError(
            f"The Parquet file is damaged or cut short ({reason}). Get a fresh copy."
        ) from error


def _unpacked(cells: pa.Array, field: pa.Field, packed_size: int) -> pa.Array:
    if field.type not in _TEXT or not pa.types.is_dictionary(cells.type):
        return cells
    check_cell_length(field.name, cells.dictionary)
    check_unpacked_size(
        pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0, packed_size
    )
    return cells.dictionary_decode()
