"""A lookup table in a PostgreSQL table or view. A batch is one query, whose keys are bound values."""

import os
import re
import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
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
from worker.records.types import DataType
from worker.records.values import Record
from worker.tables.postgres_types import ColumnType, record_type, restorer
from worker.tables.remote import (
    LARGEST_ROW,
    TOO_LARGE,
    Parts,
    RemoteSource,
    RemoteTable,
    Replies,
    Reply,
    RowBudget,
)
from worker.tables.row_types import example_of
from worker.tables.table import Connection

# libpq holds so many rows at a time. Before version 17 it can only hold one, or all.
ROWS_PER_CHUNK = 16 if psycopg.capabilities.has_stream_chunked() else 1
# What libpq or PgBouncer says when it cannot connect, and waiting would not help.
_REFUSALS = {
    r"authentication failed|no password supplied|pg_hba\.conf|role .* (does not exist|is not permitted)": (
        "PostgreSQL refused the credentials; correct"
    ),
    r"no such user": "PgBouncer refused the credentials; correct",
    r"database .* does not exist|no such database|permission denied for database": (
        "the database cannot be used; correct"
    ),
    r"certificate (verify|file|for)|not support SSL": (
        "TLS could not be set up or verified; check sslmode and sslrootcert in"
    ),
    r"invalid .*value|invalid port": "an option is not valid; correct",
}
_AMBIGUOUS = RecordError("LOOKUP_ROW", "the key has several unlike rows; give `by` columns that are unique")

_COLUMNS = """SELECT attname FROM pg_attribute
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_TYPES = """SELECT t.oid, n.nspname, t.typname, coalesce((
  SELECT s.nspname FROM pg_operator o JOIN pg_namespace s ON s.oid = o.oprnamespace
  WHERE o.oprname = '=' AND o.oprleft = t.oid AND o.oprright = t.oid ORDER BY o.oid LIMIT 1), 'pg_catalog')
FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace WHERE t.oid = ANY($1::oid[])"""
# An empty text stands for a row that is too large. Nothing is sorted or grouped, so rows come as found.
_ROWS = """SELECT n, CASE WHEN octet_length(j) > {largest} THEN '' ELSE convert_to(j, 'UTF8') END
FROM (SELECT k.n, (SELECT to_json(r.*)::text FROM (SELECT {columns}) r) AS j
  FROM {keys} JOIN {table} t ON {matches} OFFSET 0) found"""
# An error that is caught does not reach the server's log, where it would quote the key. A DO block has no
# parameters and no result, so a setting carries the keys in, as hex, and the numbers of the good ones out.
_TEST_KEYS = """DECLARE k record; good int[] := '{{}}';
BEGIN
  FOR k IN SELECT string_to_array(key, ':') AS parts, n
    FROM unnest(string_to_array(current_setting('tailrace.keys'), ',')) WITH ORDINALITY keys(key, n) LOOP
    BEGIN
      PERFORM {casts};
      good := good || k.n::int;
    EXCEPTION WHEN data_exception OR syntax_error_or_access_rule_violation OR program_limit_exceeded
      OR feature_not_supported OR integrity_constraint_violation OR internal_error THEN NULL;
    END;
  END LOOP;
  PERFORM set_config('tailrace.keys', good::text, true);
END"""
_BAD_VALUE = (psycopg.DataError, errors.ProgramLimitExceeded)


class PostgresTable(RemoteTable):
    """A table in PostgreSQL. Its columns are read at the first connection, and again when a type changes."""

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
        self._key_types: list[ColumnType] = []
        self._column_types: list[tuple[int, int]] = []
        self._table = Identifier("")
        self._rows_query = self._columns_query = self._keys_query = b""

    def connect(self) -> None:
        if not self._rows_query:
            with self._transaction() as connection:
                self._require_visible_rows(connection)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def examples(self) -> Iterable[Record]:
        self.connect()
        return [self._example]

    def fetch(self, keys: list[Parts]) -> Replies:
        with self._transaction() as connection:
            keys = self._castable(connection, keys)
            rows = self._rows_of(connection, keys) if keys else {}
            if not rows:
                self._require_visible_rows(connection)
        for number, row in rows.items():
            yield keys[number - 1], row

    def _rows_of(self, connection: psycopg.Connection, keys: list[Parts]) -> dict[int, Reply]:
        """The rows, by the numbers of their keys."""
        budget, rows = RowBudget(self.name), dict[int, Reply]()
        arrays = [*map(list, zip(*keys, strict=True))]
        stream: Any = connection.cursor().stream(self._rows_query, arrays, binary=True, size=ROWS_PER_CHUNK)
        with closing(stream):
            for number, row in stream:
                if number not in rows:
                    budget.spend(row)
                    rows[number] = row or TOO_LARGE
                elif rows[number] != (row or TOO_LARGE):
                    rows[number] = _AMBIGUOUS
        return rows

    def _castable(self, connection: psycopg.Connection, keys: list[Parts]) -> list[Parts]:
        """The keys that PostgreSQL can read as their columns' types. Any other would fail the whole query."""
        for index, fits in enumerate(kind.key_test for kind in self._key_types):
            keys = [key for key in keys if fits(key[index])]
        if not (keys and self._keys_query):
            return keys
        listed = ",".join(":".join(f"\\x{part.encode().hex()}" for part in key) for key in keys)
        connection.execute("SELECT set_config('tailrace.keys', $1, true) IS NULL", [listed])
        connection.execute(self._keys_query)
        [(numbers,)] = connection.execute("SELECT current_setting('tailrace.keys')::int[]")
        return [keys[number - 1] for number in numbers]

    def _require_visible_rows(self, connection: psycopg.Connection) -> None:
        """Refuses a table whose row-level security hides every row, also behind a view."""
        query = SQL("SELECT FROM {} t").format(self._table)
        plan = connection.execute(SQL("EXPLAIN (FORMAT JSON) ") + query).fetchall()[0][0][0]["Plan"]
        if plan.get("One-Time Filter") != "false":
            return
        try:
            # A table without partitions has the same plan, but only row-level security makes this an error.
            connection.execute(SQL("SET LOCAL row_security = off; ") + query)
        except errors.InsufficientPrivilege:
            raise self.refused(
                f"row-level security hides every row of {self.source.target}; "
                "create a policy FOR SELECT that applies to this user"
            ) from None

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
        cursor = connection.execute(listed)
        described = cursor.description or []
        oids = [column.type_code for column in described]
        kinds = {oid: ColumnType(*names) for oid, *names in connection.execute(_TYPES, [oids])}

        self._table, self._key_types = table, [kinds[oid] for oid in oids[: len(by)]]
        self._write_queries(connection, by, wanted)
        self._use_types(
            {
                column.name: record_type(kinds[column.type_code].name, column)
                for column in described[len(by) :]
            }
        )
        self._columns_query, self._column_types = listed.as_bytes(connection), _types_in(cursor)

    def _write_queries(self, connection: psycopg.Connection, by: list[str], wanted: list[str]) -> None:
        numbers = range(1, len(by) + 1)
        arrays, parts = (", ".join(map(form.format, numbers)) for form in ("${}::text[]", "k{}"))
        keys = SQL(f"unnest({arrays}) WITH ORDINALITY k({parts}, n)")
        matches, casts = [], []
        for number, column, kind in zip(numbers, by, self._key_types, strict=True):
            # Without the column's length, to which a cast would cut the key.
            cast = Identifier(kind.schema, "int8" if kind.name in ("int2", "int4") else kind.name)
            match = SQL(f"{{}} OPERATOR({{}}.=) k.k{number}::{{}}")
            matches.append(match.format(Identifier("t", column), Identifier(kind.equals_schema), cast))
            casts.append(SQL(f"convert_from(k.parts[{number}]::bytea, 'UTF8')::{{}}").format(cast))
        names = {"table": self._table, "columns": _of_table(wanted), "matches": SQL(" AND ").join(matches)}
        rows = SQL(_ROWS).format(keys=keys, largest=LARGEST_ROW, **names)
        connection.execute(query := rows.as_bytes(connection), [[] for _ in by])  # It may be refused.
        self._rows_query, self._keys_query = query, b""
        takes_any_text = connection.info.parameter_status("server_encoding") in ("UTF8", "SQL_ASCII")
        if not takes_any_text or any(kind.needs_server_to_test for kind in self._key_types):
            block = SQL(_TEST_KEYS).format(casts=SQL(", ").join(casts)).as_string(connection)
            self._keys_query = SQL("DO {}").format(block).as_bytes(connection)

    def _use_types(self, columns: dict[str, DataType | None]) -> None:
        layout = self.layout
        stated = {path.names[0].lower() for path, _ in layout.types}
        entered = {path.names[0].lower() for path in layout.fields if len(path.parts) > 1}
        unstated = {name: kind for name, kind in columns.items() if name.lower() not in stated}
        self.shape_rows(
            replace(layout, fields=layout.fields if entered else ()), restorer(unstated, layout.timezone)
        )
        self._example = {
            name: example_of(kind or types.STRING)
            for name, kind in columns.items()
            if kind or name.lower() not in entered | stated
        }

    def _column(self, name: str, known: list[str]) -> str:
        for column in (name, *(candidate for candidate in known if candidate.lower() == name.lower())):
            if column in known:
                return column
        close = get_close_matches(name, known, n=1)
        fix = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
        raise self.refused(f"table {self.source.target} has no column {name!r}; {fix}")

    @contextmanager
    def _transaction(self) -> Iterator[psycopg.Connection]:
        """A transaction whose queries fit the table's columns as they are now.

        It leaves no setting and no prepared statement behind, so a pooler may stand in between.
        """
        seconds = self.source.timeout_seconds
        begin = b"BEGIN READ ONLY; SET LOCAL statement_timeout = %d;" % (seconds * 1000)
        try:
            connection = self._connection = self._connection or self._connect()
            with _hang_up_after(seconds + 1, connection.fileno()):
                # The query's lock keeps the columns as they are until the transaction ends.
                cursor = connection.execute(begin + self._columns_query)
                while cursor.nextset():
                    pass
                if not self._rows_query or _types_in(cursor) != self._column_types:
                    self._describe(connection)
                yield connection
                connection.execute("ROLLBACK")
            return
        except (errors.InsufficientPrivilege, errors.InvalidSchemaName):
            problem: Exception = self.refused(
                f"no permission to read {self.source.target}; grant SELECT on it, "
                "and USAGE on its schema and on that of its key's type"
            )
        except psycopg.ProgrammingError as error:
            problem = self.refused(
                f"{self.source.target} cannot be read ({type(error).__name__}); check `by` and `fields`"
            )
        except _BAD_VALUE:
            problem = self.refused(f"PostgreSQL cannot compute the rows of {self.source.target}; see its log")
        except errors.QueryCanceled:
            problem = self.unavailable(f"{self.source.target} is locked or slow; has `by` an index?")
        except psycopg.Error as error:
            is_lost = self._connection is not None and self._connection.broken
            problem = self.unavailable(
                "PostgreSQL is down or hangs, or the connection to it was lost"
                if is_lost
                else f"PostgreSQL failed the query ({type(error).__name__})"
            )
        except BaseException:
            self.close()  # Its transaction is still open.
            raise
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
        raise self.unavailable("PostgreSQL is down, cannot be reached, or takes no connections")


def _of_table(columns: Sequence[str]) -> Composable:
    return SQL(", ").join(Identifier("t", name) for name in columns)


def _types_in(cursor: psycopg.Cursor) -> list[tuple[int, int]]:
    """Each column's type, and its length or precision."""
    result = cursor.pgresult
    return [(result.ftype(index), result.fmod(index)) for index in range(result.nfields)] if result else []


@contextmanager
def _hang_up_after(seconds: float, descriptor: int) -> Iterator[None]:
    """Shuts the socket after a time, since a hung server keeps no timeout and psycopg has none."""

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
