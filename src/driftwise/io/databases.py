"""The rows of a query on SQLite, DuckDB or PostgreSQL, in batches, over a connection that cannot write.

No statement is put together here. For a table that is named, the database writes one from its catalogue.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote
from uuid import UUID

import pyarrow as pa

from driftwise.data.parsing.cells import as_text
from driftwise.errors import DriftwiseError, suggest
from driftwise.wording import passwords_in, without_passwords

_ROWS_IN_A_BATCH = 50_000
_SCHEME = re.compile(r"(?i)([a-z][a-z0-9]+)(?:\+\w+)?://")
_QUERY = re.compile(r"(?is)\s*(?:--[^\n]*\n\s*)*\(?(?:select|with)\s")
_SQLITE_READS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


@dataclass(frozen=True)
class Database(os.PathLike[str]):
    """It prints without its password.

    Attributes:
        address: a file's path, or a URL.
        query: a SELECT, or the name of a table or a view. None takes the only table.
    """

    kind: str
    address: str = field(repr=False)
    query: str | None = None

    @classmethod
    def at(cls, source: str | os.PathLike[str], query: str | None = None) -> Self | None:
        """None if `source` is no database. It may end in `#` and its own query."""
        text = os.fspath(source)
        if isinstance(source, cls):
            return source if source.query else cls(source.kind, source.address, query)
        # A password may hold a #, and so may a file's name.
        start = len(text) if os.path.exists(text) else len(re.match(r"(?:\w\S*://[^/\s]*@)?", text)[0])  # type: ignore[index]
        address, _, own = text[start:].partition("#")
        address, query = text[:start] + address, own or query
        if scheme := _SCHEME.match(address):
            kind, rest = scheme[1].lower(), address[scheme.end() :]
            if kind in ("postgres", "postgresql"):
                return cls("postgresql", f"postgresql://{rest}", query)
            if kind not in ("sqlite", "duckdb"):
                raise DriftwiseError(
                    f"Cannot read from {kind}://. Give a file, or a database of SQLite, DuckDB or PostgreSQL."
                )
            address = unquote(rest.removeprefix("/"))
            if not os.path.isfile(address):
                raise DriftwiseError(f"There is no database {address}. Check the path.")
        return cls(kind, address, query) if (kind := _kind_of_file(address)) else None

    def __fspath__(self) -> str:
        return without_passwords(self.address)

    def __str__(self) -> str:
        return self.__fspath__()

    @property
    def table_name(self) -> str:
        """What the rows are called: their table, or the first that the query reads."""
        if not self.query:
            return Path(self).stem
        found = re.search(r'(?i)\bfrom\s+(?:\w+\.)?"?(\w+)', self.query) if is_query(self.query) else None
        return found[1] if found else "events" if is_query(self.query) else self.query

    def batches(self) -> Iterator[pa.Table]:
        """At least one. Numbers in text have decimal points, as in a file with commas between its cells."""
        try:
            for batch in _READERS[self.kind](self):
                yield batch.replace_schema_metadata({"separator": ","})
        except DriftwiseError:
            raise
        except Exception as error:  # each driver has errors of its own, which may quote the address
            reason = " ".join(str(error).split())
            for secret in passwords_in(self.address):
                for part in sorted({secret, *re.split(r"[@:/?#%&]", secret)} - {""}, key=len, reverse=True):
                    reason = reason.replace(part, "***")
            failure = DriftwiseError(f"The database says: {reason[:400]} Check its address and --query.")
        else:
            return
        raise failure  # outside the handler, so that no traceback holds the driver's own words

    def table_among(self, names: list[str]) -> str:
        if self.query is None and len(names) == 1:
            return names[0]
        if self.query is None:
            raise DriftwiseError(
                f"Say which rows to read with --query: a SELECT, or a table. {suggest('', names)}"
            )
        found = [name for name in names if name.casefold() == self.query.casefold()]
        if not found:
            raise DriftwiseError(
                f"{self.query!r} is neither a SELECT nor a table, and nothing else is run. "
                f"{suggest(self.query, names)}"
            )
        return self.query if self.query in found else found[0]


def is_query(text: str | None) -> bool:
    return bool(text and _QUERY.match(text))


def _kind_of_file(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(16)
        return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else ""
    return ""


def _driver(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise DriftwiseError("This database needs an extra: in a checkout, pip install '.[sql]'.") from error


def _read_sqlite(database: Database) -> Iterator[pa.Table]:
    """A column may hold any type in any row, so cells come as text, as a CSV's do."""
    with closing(
        sqlite3.connect(f"{Path(database.address).resolve().as_uri()}?mode=ro", uri=True)
    ) as connection:
        query = database.query
        if not is_query(query):
            statements = dict(
                connection.execute(
                    """SELECT name, printf('SELECT * FROM "%w"', name) FROM sqlite_master
                    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"""
                )
            )
            query = statements[database.table_among(list(statements))]
        connection.set_authorizer(lambda action, *_: int(action not in _SQLITE_READS))
        cursor = connection.execute(str(query))
        names, rows = [column[0] for column in cursor.description], cursor.fetchmany(_ROWS_IN_A_BATCH)
        while True:
            columns = [*zip(*rows, strict=True)] or [()] * len(names)
            yield pa.Table.from_arrays([_written(cells) for cells in columns], names)
            if not (rows := cursor.fetchmany(_ROWS_IN_A_BATCH)):
                return


def _written(cells: tuple[Any, ...]) -> pa.Array:
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _read_duckdb(database: Database) -> Iterator[pa.Table]:
    duckdb = _driver("duckdb")
    with duckdb.connect(database.address, True, {"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        if is_query(database.query):
            statements = connection.extract_statements(database.query)
            if [one.type for one in statements] != [duckdb.StatementType.SELECT]:
                raise DriftwiseError("--query must be one SELECT, and nothing else is run.")
            found = connection.sql(statements[0])
        else:
            name = database.table_among([name for (name,) in connection.execute("SHOW TABLES").fetchall()])
            found = connection.sql("""FROM query_table('"' || replace(?, '"', '""') || '"')""", params=[name])
        yield from _tables(found.to_arrow_reader(_ROWS_IN_A_BATCH))


def _read_postgresql(database: Database) -> Iterator[pa.Table]:
    with (
        _driver("adbc_driver_postgresql.dbapi").connect(database.address) as connection,
        connection.cursor() as cursor,
    ):
        query = database.query
        # A transaction cannot be made writable again once it has run a query.
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute(
            """SELECT concat_ws('.', nullif(table_schema, current_schema()), table_name),
            format('SELECT * FROM %I.%I', table_schema, table_name) FROM information_schema.tables
            WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"""
        )
        statements = dict(cursor.fetchall())
        cursor.execute(query if is_query(query) else statements[database.table_among(list(statements))])
        yield from _tables(cursor.fetch_record_batch())


def _tables(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    any_rows = False
    for batch in reader:
        any_rows = True
        yield _plain(pa.Table.from_batches([batch]))
    if not any_rows:
        yield _plain(reader.schema.empty_table())


def _plain(table: pa.Table) -> pa.Table:
    """Without the types that are a database's own. A decimal stays as it is written."""
    columns = []
    for column, cells in zip(table.schema, table.columns, strict=True):
        about = f"{column.type} {column.metadata}"
        cells = cells.combine_chunks()
        cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
        if "uuid" in about and not pa.types.is_string(cells.type):
            cells = _written(tuple(cell and UUID(bytes=cell) for cell in cells.to_pylist()))
        columns.append(as_text(cells.dictionary_decode()) if pa.types.is_dictionary(cells.type) else cells)
    return pa.Table.from_arrays(columns, table.column_names)


_READERS: dict[str, Callable[[Database], Iterator[pa.Table]]] = {
    "sqlite": _read_sqlite,
    "duckdb": _read_duckdb,
    "postgresql": _read_postgresql,
}
Location = Path | Database
"""Where a table is."""
