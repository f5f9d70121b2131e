"""The rows of a query on SQLite, DuckDB or PostgreSQL, in batches, over a connection that cannot write.

The database judges the query, and quotes a table's name. A type that Arrow lacks comes as it writes it.
"""

import os
import re
import sqlite3
import zoneinfo
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftwise.data.parsing.cells import matches
from driftwise.data.table import without_intervals
from driftwise.errors import DriftwiseError, suggest
from driftwise.io.values import column_of, field_for, kind_of
from driftwise.wording import passwords_in, without_passwords

_ROWS_IN_A_BATCH = 50_000
_SCHEME = re.compile(r"(?i)([a-z][a-z0-9]+)(?:\+\w+)?://")
_UP_TO_THE_HOST = re.compile(r"(?:\w\S*://[^/:#]*:[^/]*@)?")
_UNENCODED = re.compile(r"(?i)[@/\s]|%(?![0-9a-f]{2})|%00")
_ONE_SELECT = "--query must be one SELECT or the name of a table, and nothing else is run."
_CATEGORIES = pa.dictionary(pa.int32(), pa.string())
_MOST_DIGITS = 38  # of Arrow's decimals
# The types that each driver hands over rightly.
_PLAIN_IN_DUCKDB = r"boolean|u?(tiny|small|big)int|u?integer|hugeint|float|double|decimal|varchar|blob"
_PLAIN_IN_POSTGRESQL = r"bool|int[248]|float[48]|text|varchar|bytea"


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
        start = len(text) if os.path.exists(text) else len(_UP_TO_THE_HOST.findall(text)[0])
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
        query = re.sub(r"(?s)--[^\n]*|/\*.*?\*/", " ", self.query)
        found = re.search(r'(?i)(?:\bfrom|^\s*table)\s+(?:\w+\.)?"?(\w+)', query)
        return found[1] if found else "events" if re.search(r"(?i)\b(select|values)\b", query) else self.query

    def batches(self) -> Iterator[pa.Table]:
        """At least one. Numbers in text have decimal points, as in a file with commas between its cells."""
        try:
            for batch in _READERS[self.kind](self):
                yield batch.replace_schema_metadata({"separator": ","})
        except DriftwiseError:
            raise
        except Exception as error:  # each driver has errors of its own, which may quote the address
            reason = without_passwords(" ".join(str(error).split()))
            failure = DriftwiseError(f"The database says: {reason[:400]} Check its address and --query.")
        else:
            return
        raise failure  # outside the handler, so that no traceback holds the driver's own words

    def statement(self, tables: Iterable[tuple[str, str, str, bool]]) -> str:
        """The query, or one for the table that it names.

        Each table has its schema, its name, both as SQL quotes them, and whether the name alone finds it.
        """
        short, spelled = dict[str, str](), dict[str, str]()
        for schema, name, quoted, visible in tables:
            short[name if visible else f"{schema}.{name}"] = quoted
            for own in (name, f'"{name}"'):
                spelled |= dict.fromkeys([f"{schema}.{own}", f'"{schema}".{own}', *[own] * visible], quoted)
        if not self.query and len(short) != 1:
            raise DriftwiseError(
                f"Say which rows to read with --query: a SELECT, or a table. {suggest('', short)}"
            )
        query = (self.query or next(iter(short))).lstrip("\ufeff")
        folded = {name.casefold(): quoted for name, quoted in spelled.items()}
        if table := spelled.get(query) or folded.get(query.strip().casefold()):
            return f"SELECT * FROM {table}"
        if re.fullmatch(r'[\w."-]*', query.strip()):
            raise DriftwiseError(f"{query!r} is neither a SELECT nor a table. {suggest(query, short)}")
        return query


def _kind_of_file(path: str) -> str:
    start = _first_bytes(path) if os.path.isfile(path) else b""
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else ""


def _first_bytes(path: str) -> bytes:
    """Closing a file drops every lock that the process has on it, so one that is open is not opened again."""
    for descriptor in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return os.pread(descriptor, 16, 0)
    with suppress(OSError), open(path, "rb") as file:
        return file.read(16)
    return b""


def _driver(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise DriftwiseError("This database needs an extra: in a checkout, pip install '.[sql]'.") from error


def _read_sqlite(database: Database) -> Iterator[pa.Table]:
    """A column may hold any type in any row, so the rows are gone through once to find the types."""
    address = f"{Path(database.address).resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as connection:
        connection.executescript("PRAGMA query_only = ON; BEGIN")
        # Even so, ATTACH and VACUUM INTO would make files.
        connection.set_authorizer(lambda action, *_: int(action == sqlite3.SQLITE_ATTACH))
        tables = connection.execute(
            """SELECT 'main', name, printf('"%w"', name), true FROM sqlite_master
            WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"""
        )
        cursor = connection.execute(query := database.statement(tables))
        if cursor.description is None:
            raise DriftwiseError(_ONE_SELECT)
        kinds: list[set[type]] = [set() for _ in cursor.description]
        while rows := cursor.fetchmany(_ROWS_IN_A_BATCH):
            for found, cells in zip(kinds, zip(*rows, strict=True), strict=True):
                found.update(map(kind_of, cells))
        schema = pa.schema(map(field_for, [column[0] for column in cursor.description], kinds))
        rows = cursor.execute(query).fetchmany(_ROWS_IN_A_BATCH)
        while True:
            columns = [*zip(*rows, strict=True)] or [()] * len(schema)
            yield pa.Table.from_arrays([*map(column_of, schema, columns)], schema=schema)
            if not (rows := cursor.fetchmany(_ROWS_IN_A_BATCH)):
                return


def _read_duckdb(database: Database) -> Iterator[pa.Table]:
    duckdb = _driver("duckdb")
    with _open_duckdb(duckdb, database.address) as connection:
        connection.execute("BEGIN TRANSACTION READ ONLY")
        query = database.statement(
            connection.execute(
                """SELECT table_schema, table_name,
                printf('"%s"."%s"', replace(table_schema, '"', '""'), replace(table_name, '"', '""')),
                table_schema = current_schema()
                FROM information_schema.tables WHERE table_catalog = current_database()"""
            ).fetchall()
        )
        if [one.type for one in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise DriftwiseError(_ONE_SELECT)
        query = _enclosed(query, connection.extract_statements)
        described = connection.sql(query[1:-1])
        expressions = [_from_duckdb(duckdb, f"c{at}", kind) for at, kind in enumerate(described.types)]
        reader = connection.sql(_select(expressions, query)).to_arrow_reader(_ROWS_IN_A_BATCH)
        yield from _tables(reader, described.columns, {})


def _open_duckdb(duckdb: Any, path: str) -> Any:
    """A file that this process has open already can be opened again only in the same way."""
    for read_only, config in ((True, {"autoinstall_known_extensions": False}), (True, {}), (False, {})):
        with suppress(duckdb.ConnectionException):
            return duckdb.connect(path, read_only, config)
    raise DriftwiseError("The file is open with settings of its own. Close that connection first.")


def _from_duckdb(duckdb: Any, column: str, kind: Any) -> str:
    def portable(kind: Any) -> Any:
        if kind.id in ("list", "array"):
            return duckdb.list_type(portable(kind.children[0][1]))
        if kind.id == "map":
            return duckdb.map_type(*(portable(child) for _, child in kind.children))
        if kind.id in ("struct", "tuple") and kind.children:
            fields = enumerate(kind.children, start=1)
            return duckdb.struct_type({name or f"v{at}": portable(child) for at, (name, child) in fields})
        return kind if re.fullmatch(_PLAIN_IN_DUCKDB, kind.id) else duckdb.sqltype("VARCHAR")

    if kind.id.startswith(("date", "timestamp")):
        return _finite(column)
    return column if kind.id in ("time", "time_ns", "interval", "enum") else f"{column}::{portable(kind)}"


def _open_postgresql(address: str) -> Any:
    """libpq quotes pieces of a password that it cannot parse. To mask them in its words would show them."""
    driver = _driver("adbc_driver_postgresql.dbapi")
    if not any(_UNENCODED.search(one) or address.count("@") > 1 for one in passwords_in(address)):
        return driver.connect(address)
    with suppress(Exception):
        return driver.connect(address)
    raise DriftwiseError(
        "Cannot connect to the database, whose answer may quote the password. Percent-encode punctuation "
        "and spaces in the user and the password, or give the password in PGPASSWORD."
    )


def _read_postgresql(database: Database) -> Iterator[pa.Table]:
    with _open_postgresql(database.address) as connection, connection.cursor() as cursor:

        def rows(statement: str) -> list[Any]:
            cursor.execute(statement)
            return cursor.fetchall()

        def described(statement: str) -> pa.Schema:
            """The server parses the statement, and does not run it."""
            try:
                return cursor.adbc_execute_schema(statement)
            finally:
                connection.rollback()

        query = database.statement(
            rows(
                """SELECT nspname, relname, format('%I.%I', nspname, relname), pg_table_is_visible(c.oid)
                FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_|^information_schema$'
                AND has_any_column_privilege(c.oid, 'SELECT')"""
            )
        )
        schema, query = described(query), _enclosed(query, described)
        # A transaction cannot be made writable again once it has run a query.
        cursor.execute("SET TRANSACTION READ ONLY")
        enums = [name for (name,) in rows("SELECT typname FROM pg_type WHERE typtype = 'e'")]
        expressions, kinds = [], {}
        for at, column in enumerate(schema):
            name = column.metadata[b"POSTGRESQL:type"].decode()
            expressions.append(_from_postgresql(f"c{at}", name, column.type))
            if name in ("numeric", "money"):
                kinds[at] = _declared_digits(int(column.metadata.get(b"POSTGRESQL:typmod", -1)))
            elif name == "timestamptz":
                kinds[at] = pa.timestamp("us", _zone_shown(rows))
            elif name in enums:
                kinds[at] = _CATEGORIES
        cursor.execute(_select(expressions, query))
        yield from _tables(cursor.fetch_record_batch(), schema.names, kinds)


def _from_postgresql(column: str, name: str, kind: pa.DataType) -> str:
    if re.fullmatch(f"_?(?:{_PLAIN_IN_POSTGRESQL})|time|interval", name):
        return column
    if name in ("date", "timestamp", "timestamptz"):
        return _finite(column)
    if name in ("numeric", "money"):
        return f"nullif({column}::numeric, 'NaN')::text"
    if pa.types.is_list(kind):
        return f"{column}::text[]"
    return f"CASE WHEN num_nulls({column}) = 0 THEN concat({column}) END"  # a cast is not what an export has


def _finite(column: str) -> str:
    return f"nullif(nullif({column}, 'infinity'), '-infinity')"


def _declared_digits(modifier: int) -> pa.DataType | None:
    """Of a numeric(digits, places), which PostgreSQL packs into one number."""
    digits, places = divmod(modifier - 4, 2**16)
    return pa.decimal128(digits, places) if places <= digits <= _MOST_DIGITS else None


def _zone_shown(rows: Callable[[str], list[Any]]) -> str:
    """Arrow knows the IANA names and fixed offsets, and PostgreSQL the rules of POSIX too."""
    [(name, winter, summer)] = rows(
        """SELECT current_setting('TimeZone'), to_char(date_trunc('year', now()), 'TZH:TZM'),
        to_char(date_trunc('year', now()) + interval '6 months', 'TZH:TZM')"""
    )
    if name in zoneinfo.available_timezones() - {"localtime"}:
        return name
    if winter != summer:
        raise DriftwiseError(
            f"The server's time zone {name!r} is not a place. Name one in PGTZ, as in PGTZ=Europe/Berlin."
        )
    return winter


def _enclosed(query: str, parse: Callable[[str], object]) -> str:
    """One statement in brackets. Whether a semicolon ends it, or is in a comment, the database says."""
    for end in [len(query), *(at for at in reversed(range(len(query))) if query[at] == ";")]:
        with suppress(Exception):
            parse(f"SELECT 1 FROM ({query[:end]}\n) AS q")
            return f"({query[:end]}\n)"
    raise DriftwiseError(_ONE_SELECT)


def _select(expressions: list[str], enclosed: str) -> str:
    """The columns are called c0, c1 and so on, since their own names may repeat."""
    names = [f"c{at}" for at in range(len(expressions))]
    return f"SELECT {', '.join(expressions)} FROM {enclosed} AS q({', '.join(names)})"


def _tables(
    reader: pa.RecordBatchReader, names: list[str], kinds: dict[int, pa.DataType | None]
) -> Iterator[pa.Table]:
    """The columns at the places in `kinds` get those types. None is a number of undeclared digits."""
    batches = (pa.Table.from_batches([batch]) for batch in reader)
    undeclared = [at for at, kind in kinds.items() if kind is None]
    for batch in chain([next(batches, reader.schema.empty_table())], batches):
        for at in undeclared:
            kinds[at] = _type_of_digits(names[at], batch[at], kinds[at])
        columns = [_typed(names[at], cells, kinds.get(at)) for at, cells in enumerate(batch.columns)]
        yield pa.Table.from_arrays(columns, names)


def _type_of_digits(name: str, text: pa.ChunkedArray, so_far: pa.DataType | None) -> pa.DataType:
    """A float, but for codes whose digits it would lose."""
    whole = matches(text.drop_null(), rf"-?\d{{1,{_MOST_DIGITS}}}").all()
    codes = pa.decimal128(_MOST_DIGITS, 0)
    kind = codes if whole and (so_far == codes or matches(text, r"-?\d{16,}").any()) else pa.float64()
    if so_far not in (None, kind):
        raise DriftwiseError(
            f"Column {name!r} has very long whole numbers in some rows only. In --query, cast it to "
            f"numeric({_MOST_DIGITS}) if they are codes, or else to float."
        )
    return kind


def _typed(name: str, cells: pa.ChunkedArray, kind: pa.DataType | None) -> pa.ChunkedArray:
    cells = cells.cast(kind) if kind else without_intervals(cells)
    if pa.types.is_dictionary(cells.type):
        return cells.cast(pa.string()).cast(_CATEGORIES)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        if getattr(cells.type, "tz", None) in ("Etc/UTC", "+00:00"):
            cells = cells.cast(pa.timestamp(cells.type.unit, "UTC"))
        ends = np.array([end.value or 0 for end in pc.min_max(cells).values()])
        days = ends.astype(f"M8[{getattr(cells.type, 'unit', 'D')}]").astype("M8[D]")
        spare = np.timedelta64(int(bool(getattr(cells.type, "tz", None))), "D")  # they are counted in UTC
        if days[0] + spare < np.datetime64("0001-01-01") or days[1] - spare > np.datetime64("9999-12-31"):
            raise DriftwiseError(
                f"Column {name!r} has dates outside the years 1 to 9999. Correct them, or leave it out of "
                "--query."
            )
    return cells


_READERS: dict[str, Callable[[Database], Iterator[pa.Table]]] = {
    "sqlite": _read_sqlite,
    "duckdb": _read_duckdb,
    "postgresql": _read_postgresql,
}
Location = Path | Database
"""Where a table is."""
