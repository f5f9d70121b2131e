"""Parquet files and folders of them, a batch at a time, with the types that they declare."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from driftwise.data.table import as_durations, refuse_too_many_columns, without_infinity
from driftwise.errors import DriftwiseError
from driftwise.io.delimited import check_cell_length
from driftwise.io.sources import check_unpacked_size
from driftwise.io.values import reaches_24_hours

_CELLS_IN_A_BATCH = 2_000_000
_MOST_ROWS_IN_A_BATCH = 131_072
_TEXT = (pa.string(), pa.large_string())
_MOST_SECONDS_IN_NANOSECONDS = 2**63 // 10**9
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path) -> Iterator[pa.Table]:
    with _as_damage():
        yield from _batches(path, _declared_schema(path))


@dataclass(frozen=True)
class Parts:
    """Several files as one table. A folder named `key=value` gives its files one of the `keys`, a column."""

    folder: Path
    paths: list[Path]
    schema: pa.Schema
    keys: dict[str, pa.Array]

    @classmethod
    def of(cls, folder: Path, paths: Sequence[Path]) -> Self:
        paths, schemas = sorted((one.relative_to(folder) for one in paths), key=_in_natural_order), []
        for path in paths:
            with _as_damage(f"The file {path}"):
                schemas.append(_declared_schema(folder / path))
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise DriftwiseError(
                f"The Parquet files are not one table ({error}). Give them one schema."
            ) from error
        schema = schema.with_metadata({"rows": str(sum(int(own.metadata[b"rows"]) for own in schemas))})
        keys = _partition_keys([path.parent.parts for path in paths], _categories(folder / paths[0]))
        return cls(folder, paths, schema, {key: one for key, one in keys.items() if key not in schema.names})

    def batches(self, only: int | None = None) -> Iterator[pa.Table]:
        """Those of all the files, or `only` of the one at that place."""
        for at in range(len(self.paths)) if only is None else [only]:
            with _as_damage(f"The file {self.paths[at]}"):
                own = _declared_schema(path := self.folder / self.paths[at])
                for batch in _batches(path, own):
                    absent = pa.nulls(len(batch))
                    cells = [batch[name] if name in own.names else absent for name in self.schema.names]
                    batch = pa.Table.from_arrays(cells, self.schema.names).cast(self.schema)
                    for key, values in self.keys.items():
                        batch = batch.append_column(key, values.take(np.full(len(batch), at)))
                    yield batch


def _in_natural_order(path: Path) -> list[str | int]:
    """Month 2 comes before month 10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", path.as_posix()))]


def _partition_keys(paths: list[tuple[str, ...]], categories: set[str]) -> dict[str, pa.Array]:
    """Each key's value for each file. Arrow's own discovery would read the code 007 as 7."""
    splits = [[name.split("=", 1) for name in path if "=" in name] for path in paths]
    pairs = [{unquote(key): unquote(value) for key, value in split} for split in splits]
    keys = {}
    for key in dict.fromkeys(key for found in pairs for key in found):
        values = [None if (value := found.get(key)) == _NO_VALUE else value for found in pairs]
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values if value is not None)
        cells = pa.array(values, pa.string()).cast(pa.int64() if whole else pa.string())
        keys[key] = cells.dictionary_encode() if key in categories else cells
    return keys


@contextmanager
def _as_damage(subject: str = "The Parquet file") -> Iterator[None]:
    try:
        yield
    except DriftwiseError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AssertionError) as error:
        reason = " ".join(str(error).split())[:200]
        raise DriftwiseError(f"{subject} is damaged or cut short ({reason}). Get a fresh copy.") from error


def _declared_schema(path: Path) -> pa.Schema:
    """Arrow's reading of the columns, with the categories and the index that it leaves to pandas."""
    import pandas as pd

    pa.array(pd.Series(dtype="period[D]"))  # only now does pandas teach Arrow its periods and intervals
    with pq.ParquetFile(path) as file:
        about = file.metadata
    refuse_too_many_columns(about.num_columns)
    size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    check_unpacked_size(size, path.stat().st_size)
    with pq.ParquetFile(path, coerce_int96_timestamp_unit=_int96_unit(path, about)) as file:
        schema, categories = file.schema_arrow, _categories(path)
    enums, intervals = (
        {column.path for column in about.schema if column.converted_type == kind}
        for kind in ("ENUM", "INTERVAL")
    )
    fields = []
    for field in schema:
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if field.name in enums or (
            field.name in categories and (plain in _TEXT or pa.types.is_primitive(plain))
        ):
            ordered = getattr(field.type, "ordered", False)
            field = field.with_type(
                pa.dictionary(pa.int32(), pa.string() if field.name in enums else plain, ordered)
            )
        fields.append(field.with_type(pa.duration("us")) if field.name in intervals else field)
    return pa.schema([*fields, *_counted_index(schema, about.num_rows)], {"rows": str(about.num_rows)})


def _counted_index(schema: pa.Schema, n_rows: int) -> Iterator[pa.Field]:
    """A named index in even steps, of which pandas stores only the bounds."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        named = (
            isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in schema.names
        )
        if named and len(range(index["start"], index["stop"], index["step"])) == n_rows:
            steps = {"start": str(index["start"]), "step": str(index["step"])}
            yield pa.field(str(index["name"]), pa.int64(), metadata=steps)


def _categories(path: Path) -> set[str]:
    """The columns that Arrow or pandas wrote as categories. Arrow itself restores only those of text."""
    stored = (pq.read_metadata(path).metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else pq.read_schema(path)
    columns = (schema.pandas_metadata or {}).get("columns", [])
    by_pandas = {str(column["name"]) for column in columns if column["pandas_type"] == "categorical"}
    return by_pandas | {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _int96_unit(path: Path, about: pq.FileMetaData) -> str:
    """Nanoseconds, unless a timestamp of Spark's or Impala's lies outside their 584 years."""
    names = [column.path for column in about.schema if column.physical_type == "INT96"]
    with pq.ParquetFile(path, coerce_int96_timestamp_unit="s") as file:
        for batch in file.iter_batches(columns=names) if names else ():
            for cells in batch.columns:
                if not pa.types.is_timestamp(cells.type):
                    return "us"
                if (pc.max(pc.abs(cells.cast(pa.int64()))).as_py() or 0) >= _MOST_SECONDS_IN_NANOSECONDS:
                    return "us"
    return "ns"


def _batches(path: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    about, packed_size, done = pq.read_metadata(path), path.stat().st_size, 0
    with pq.ParquetFile(
        path,
        # Text comes as dictionaries, so that one long cell repeated can be measured before it is unpacked.
        read_dictionary=[field.name for field in schema if field.type in _TEXT],
        coerce_int96_timestamp_unit=_int96_unit(path, about),
        buffer_size=1 << 20,
        pre_buffer=False,
    ) as file:
        for batch in file.iter_batches(min(_MOST_ROWS_IN_A_BATCH, _CELLS_IN_A_BATCH // max(1, len(schema)))):
            batch.select([at for at, one in enumerate(batch.columns) if not reaches_24_hours(one)]).validate(
                full=True
            )
            columns = [_as_declared(*pair, packed_size) for pair in zip(batch.columns, schema, strict=False)]
            if len(columns) < len(schema):
                index = schema[-1].metadata
                columns.append(
                    int(index[b"start"]) + int(index[b"step"]) * np.arange(done, done + len(batch))
                )
            done += len(batch)
            yield pa.Table.from_arrays(columns, schema=schema)
    if done == 0:
        yield schema.empty_table()


def _as_declared(cells: pa.Array, field: pa.Field, packed_size: int) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        if cells.dictionary.type in _TEXT:
            check_cell_length(field.name, cells.dictionary)
            lengths = pc.binary_length(cells.dictionary).take(cells.indices)
            check_unpacked_size(pc.sum(lengths).as_py() or 0, packed_size)
        cells = cells if pa.types.is_dictionary(field.type) else cells.dictionary_decode()
    elif pa.types.is_dictionary(field.type):
        cells = cells.dictionary_encode()
    elif pa.types.is_fixed_size_binary(cells.type) and pa.types.is_duration(field.type):
        parts = np.frombuffer(b"".join(cells.fill_null(bytes(12)).to_pylist()), "<u4").reshape(-1, 3)
        return as_durations(parts * np.array([1, 1, 1000]), cells.is_null())
    return without_infinity(cells if cells.type == field.type else cells.cast(field.type))
