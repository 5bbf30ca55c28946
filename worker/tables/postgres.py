"""A table or view in PostgreSQL. A batch is one query, whose keys are bound values."""

import os
import re
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Composable, Identifier

from worker.records import types
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.types import ArrayType, DataType, DecimalType
from worker.records.values import Record
from worker.tables.remote import LARGEST_ROW, TOO_LARGE, Parts, RemoteSource, RemoteTable, Reply
from worker.tables.row_types import specimen
from worker.tables.table import Connection

_TYPES: dict[str, DataType] = {
    "bool": types.BOOLEAN,
    "int2": types.INT,
    "int4": types.INT,
    "int8": types.BIGINT,
    "float4": types.DOUBLE,
    "float8": types.DOUBLE,
    "numeric": DecimalType(38, 18),
    "date": types.DATE,
    "timestamp": types.TIMESTAMP_NTZ,
    "timestamptz": types.TIMESTAMP,
}
# A key that is not of its column's type would fail the whole query. These are seen without asking.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_KEY_FORMS = {
    **dict.fromkeys(("int2", "int4", "int8"), _INTEGER),
    "numeric": re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"),
    "uuid": re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"),
}
# The query itself has been tried by then. Some types, such as ltree, raise the others for a bad value.
_BAD_VALUE = (psycopg.DataError, errors.SyntaxError, errors.NameTooLong, errors.ProgramLimitExceeded)
_ANY_TEXT = re.compile(r"[^\0]*")
# What libpq says when it cannot connect, and waiting would not help.
_REFUSALS = {
    r"authentication failed|no password supplied|pg_hba\.conf|role .* (does not exist|is not permitted)": (
        "PostgreSQL refused the credentials; correct"
    ),
    r"database .* does not exist|permission denied for database": "the database cannot be used; correct",
    r"certificate (verify|file|for)|not support SSL": (
        "TLS could not be set up or verified; check sslmode and sslrootcert in"
    ),
    r"invalid .*value|invalid port": "an option is not valid; correct",
}
_AMBIGUOUS = RecordError("LOOKUP_ROW", "the key has several unlike rows; give `by` columns that are unique")

_COLUMNS = """SELECT attname FROM pg_attribute
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_TYPE_NAMES = """SELECT t.oid, n.nspname, t.typname
FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = ANY($1::oid[])"""
# An empty text stands for a row that is too large, and null for several that differ.
_ROWS = """SELECT n, CASE WHEN min(j) <> max(j) THEN NULL WHEN octet_length(min(j)) > {largest} THEN ''
  ELSE convert_to(min(j), 'UTF8') END
FROM (SELECT k.n, (SELECT to_json(r.*)::text FROM (SELECT {columns}) r) COLLATE "C" AS j
  FROM {keys} JOIN {table} t ON ({by}) = ({cast_keys}) OFFSET 0) found
GROUP BY n"""


class PostgresTable(RemoteTable):
    """Its columns are read at the first connection."""

    schemes = ("postgresql", "postgres")

    def __init__(self, source: RemoteSource, connection: Connection) -> None:
        super().__init__(source, connection)
        defaults = {"connect_timeout": source.timeout_seconds, "application_name": "tailrace"}
        try:
            self._options: dict[str, Any] = defaults | conninfo_to_dict(
                connection.url, client_encoding="UTF8"
            )
        except (psycopg.Error, ValueError):
            raise self.bad_url("is not a URL that PostgreSQL takes; percent-encode its password") from None
        self._connection: psycopg.Connection | None = None
        self._example: Record = {}
        self._key_forms: list[Callable[[str], object]] = []
        self._rows_query = self._keys_query = b""

    def connect(self) -> None:
        if not self._rows_query:
            with self._transaction() as connection:
                self._describe(connection)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def examples(self) -> Iterable[Record]:
        self.connect()
        return [self._example]

    def fetch(self, keys: list[Parts]) -> Iterator[tuple[Parts, Reply]]:
        self.connect()
        for index, fits in enumerate(self._key_forms):
            keys = [key for key in keys if fits(key[index])]
        if (rows := self._ask(self._rows_query, keys)) is None:
            keys = self._castable(keys)
            if (rows := self._ask(self._rows_query, keys)) is None:
                raise self.refused(f"PostgreSQL cannot compute the rows of {self.source.target}; see its log")
        for number, row in rows:
            yield keys[number - 1], _AMBIGUOUS if row is None else row or TOO_LARGE

    def _castable(self, keys: list[Parts]) -> list[Parts]:
        """Those that PostgreSQL can read as their columns' types."""
        if self._ask(self._keys_query, keys) is not None:
            return keys
        half = len(keys) // 2
        return self._castable(keys[:half]) + self._castable(keys[half:]) if half else []

    def _ask(self, query: bytes, keys: list[Parts]) -> list[Any] | None:
        """None if a value is at fault."""
        if not keys:
            return []
        with self._transaction() as connection, suppress(*_BAD_VALUE):
            return connection.execute(query, [*map(list, zip(*keys, strict=True))], binary=True).fetchall()
        return None

    def _describe(self, connection: psycopg.Connection) -> None:
        """Finds the columns, and writes the queries."""
        layout, names = self.layout, FieldPath.parse(self.source.target).names
        for table in (Identifier(*names), Identifier(*map(str.lower, names))):
            if known := [name for (name,) in connection.execute(_COLUMNS, [table.as_string(connection)])]:
                break
        else:
            raise self.refused(f"there is no table {self.source.target}; correct `table`, as in schema.name")
        by = [self._column(".".join(path.names), known) for path in layout.by]
        wanted = [*dict.fromkeys(self._column(path.names[0], known) for path in layout.fields)] or known
        for path, _ in layout.types:
            self._column(path.names[0], known)
        listed = SQL("SELECT {} FROM {} t LIMIT 0").format(_of_table(by + wanted), table)
        described = connection.execute(listed).description or []
        oids = [column.type_code for column in described]
        type_names = {oid: name for oid, *name in connection.execute(_TYPE_NAMES, [oids])}

        key_types = [type_names[oid] for oid in oids[: len(by)]]
        self._key_forms = [_KEY_FORMS.get(name, _ANY_TEXT).fullmatch for _, name in key_types]
        self._write_queries(connection, table, by, wanted, key_types)
        self._use_types(
            {each.name: _type(type_names[each.type_code][1], each) for each in described[len(by) :]}
        )

    def _write_queries(
        self,
        connection: psycopg.Connection,
        table: Identifier,
        by: list[str],
        wanted: list[str],
        key_types: list[list[str]],
    ) -> None:
        numbers = range(1, len(by) + 1)
        arrays, parts = (", ".join(map(form.format, numbers)) for form in ("${}::text[]", "k{}"))
        keys = SQL(f"unnest({arrays}) WITH ORDINALITY k({parts}, n)")
        # Without the column's length, to which a cast would cut the key.
        cast_keys = SQL(", ").join(
            SQL(f"k.k{number}::{{}}").format(Identifier(space, "int8" if name in ("int2", "int4") else name))
            for number, (space, name) in enumerate(key_types, 1)
        )
        self._keys_query = SQL("SELECT {} FROM {}").format(cast_keys, keys).as_bytes(connection)
        names = {"table": table, "by": _of_table(by), "columns": _of_table(wanted)}
        rows = SQL(_ROWS).format(keys=keys, cast_keys=cast_keys, largest=LARGEST_ROW, **names)
        connection.execute(query := rows.as_bytes(connection), [[] for _ in by])  # It may be refused.
        self._rows_query = query

    def _use_types(self, columns: dict[str, DataType | None]) -> None:
        """Rows come as JSON, in which dates and decimals have lost their types."""
        layout = self.layout
        stated = {path.names[0].lower() for path, _ in layout.types}
        entered = {path.names[0].lower() for path in layout.fields if len(path.parts) > 1}
        lost = [
            (FieldPath((name,)), kind)
            for name, kind in columns.items()
            if kind
            and (types.is_temporal(kind) or (isinstance(kind, DecimalType) and kind != _TYPES["numeric"]))
            if name.lower() not in stated
        ]
        self.shape_rows(
            replace(layout, fields=layout.fields if entered else (), types=(*layout.types, *lost))
        )
        self._example = {
            name: specimen(kind or types.STRING)
            for name, kind in columns.items()
            if kind or name.lower() not in entered | stated
        }

    def _column(self, name: str, known: list[str]) -> str:
        for column in (name, *(each for each in known if each.lower() == name.lower())):
            if column in known:
                return column
        close = get_close_matches(name, known, n=1)
        fix = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
        raise self.refused(f"table {self.source.target} has no column {name!r}; {fix}")

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Connection]:
        """It leaves no setting and no prepared statement behind, so a pooler may stand in between."""
        seconds = self.source.timeout_seconds
        try:
            connection = self._connection = self._connection or self._connect()
            with _hang_up_after(seconds + 1, connection.fileno()):
                connection.execute(f"BEGIN READ ONLY; SET LOCAL statement_timeout = {seconds * 1000}")
                yield connection
                connection.execute("ROLLBACK")
            return
        except (errors.InsufficientPrivilege, errors.InvalidSchemaName):
            problem: Exception = self.refused(
                f"no permission to read {self.source.target}; grant SELECT on it, and USAGE on its schema"
            )
        except psycopg.ProgrammingError as error:
            problem = self.refused(
                f"{self.source.target} cannot be read ({type(error).__name__}); check `by` and `fields`"
            )
        except errors.QueryCanceled:
            problem = self.unavailable(f"{self.source.target} is locked or slow; has `by` an index?")
        except psycopg.Error as error:
            problem = self.unavailable(f"PostgreSQL gave no rows ({type(error).__name__})")
        self.close()
        raise problem

    def _connect(self) -> psycopg.Connection:
        try:
            return psycopg.connect(
                autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **self._options
            )
        except psycopg.Error as error:
            text = str(error)
        for sign, refusal in _REFUSALS.items():
            if re.search(sign, text):
                raise self.refused(f"{refusal} {self.source.setting}")
        raise self.unavailable("PostgreSQL cannot be reached, or takes no connections")


def _of_table(columns: Sequence[str]) -> Composable:
    return SQL(", ").join(Identifier("t", name) for name in columns)


def _type(name: str, column: psycopg.Column) -> DataType | None:
    """None for what is text in a schema."""
    if name == "numeric" and column.precision and 0 <= (column.scale or 0) <= column.precision <= 38:
        return DecimalType(column.precision, column.scale or 0)
    if name.startswith("_"):
        element = _TYPES.get(name[1:], types.STRING)
        return ArrayType(types.STRING if types.is_temporal(element) else element)
    return _TYPES.get(name)


@contextmanager
def _hang_up_after(seconds: float, descriptor: int) -> Iterator[None]:
    """A server that hangs keeps no timeout of its own, and psycopg has none."""

    def hang_up() -> None:
        with suppress(OSError):
            wire.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(descriptor)) as wire:
        (timer := threading.Timer(seconds, hang_up)).start()
        try:
            yield
        finally:
            timer.cancel()


TABLE = PostgresTable
