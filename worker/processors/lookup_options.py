"""Declares and validates the options of the `lookup` step, and describes the table that they name."""

import pathlib
import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from worker.extras import missing_extra
from worker.formats.base import Counting
from worker.operations.formula import TargetedSql
from worker.operations.options import (
    Column,
    Columns,
    Count,
    Duration,
    Format,
    KeyFormat,
    Options,
    Path,
    Text,
    Topic,
    as_list,
    as_text,
)
from worker.records.types import (
    BINARY,
    BOOLEAN,
    DOUBLE,
    INTEGER_BITS,
    NULL,
    STRING,
    ArrayType,
    Atomic,
    DataType,
    DecimalType,
    MapType,
    StructType,
)
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.syntax.tokens import Tokens
from worker.sql.syntax.type_names import read_type
from worker.tables.file import FileSource
from worker.tables.layout import Layout, TableError
from worker.tables.remote import Meaning, RemoteSource
from worker.tables.table import TableSource
from worker.tables.topic import TopicSource


class Server(NamedTuple):
    """A kind of server, by the name of its extra and of the library that this installs."""

    extra: str
    library: str


# The kinds of server, by the option that says what to ask one.
SERVERS = {
    "table": Server("postgres", "psycopg"),
    "key": Server("redis", "redis"),
    "path": Server("http", "aiohttp"),
}
# The options that only one kind of lookup takes, by the option that makes it of that kind.
_OWN_OPTIONS = {
    "topic": ("format", "key_format", "message_indexes", "unwrap", "as_of", "history"),
    "connection": (*SERVERS, "cache_seconds", "miss_seconds", "timeout_seconds"),
    "path": ("concurrency", "statuses", "post"),
}
# So many of a file's rows are read when the pipeline is checked.
ROWS_CHECKED = 1_000
# A server is asked at least so often for the row of a record that waits.
ASKS_IN_A_WAIT = 10
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def _table_file(stated: Any, info: ValidationInfo) -> pathlib.Path:
    file = pathlib.Path(as_text(stated))
    if file.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise ValueError("a workbook cannot be read; save the sheet as CSV in UTF-8")
    # Links are left unresolved, since Kubernetes changes a file by pointing one elsewhere.
    return info.context.folder / file if info.context else file


def _named_type(text: str) -> DataType:
    """Parses a SQL type, or returns NULL if the text names none."""
    try:
        kind = read_type(tokens := Tokens(text))
        tokens.expect_end("the type's end")
    except ExpressionError:
        return NULL
    return kind


def _cell_type(stated: Any) -> DataType:
    kind = _named_type(text := as_text(stated))
    if not isinstance(kind, Atomic | DecimalType) or kind in (NULL, BINARY):
        raise ValueError(
            f"{text!r} is not a type for a cell; use string, boolean, int, bigint, double, "
            '"decimal(10,2)", date or timestamp'
        )
    return kind


def _row_type(stated: Any) -> DataType:
    kind = _named_type(text := as_text(stated))
    if not isinstance(kind, ArrayType | MapType | StructType):
        return _cell_type(stated)
    if not _is_of_json(kind):
        raise ValueError(f"{text!r} holds a type that JSON lacks; use string, boolean or a number inside it")
    return kind


def _is_of_json(kind: DataType) -> bool:
    if isinstance(kind, StructType):
        return all(_is_of_json(field) for _, field in kind.fields)
    if isinstance(kind, MapType):
        return kind.key is STRING and _is_of_json(kind.value)
    if isinstance(kind, ArrayType):
        return _is_of_json(kind.element)
    return kind in (STRING, BOOLEAN, DOUBLE, *INTEGER_BITS) or isinstance(kind, DecimalType)


def _connection_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        # What was written is not repeated, since it may be a URL with its password.
        raise ValueError("a connection is a name such as crm; put its URL in TAILRACE_CONNECTIONS__CRM")
    return name


def _seconds(stated: Any) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text := as_text(stated)):
        raise ValueError("this is not a number of seconds; write one such as 30 or 0.5")
    return float(text)


def _status(stated: Any) -> int:
    if not re.fullmatch(r"[2-5][0-9][0-9]", text := as_text(stated)) or text == "200":
        raise ValueError("this is not an HTTP status from 201 to 599; write one such as 403")
    return int(text)


_TEXT_SCHEMA = WithJsonSchema({"type": "string"})
TableFile = Annotated[pathlib.Path, PlainValidator(_table_file), _TEXT_SCHEMA]
CellType = Annotated[DataType, PlainValidator(_cell_type), _TEXT_SCHEMA]
RowTypes = Annotated[
    Annotated[dict[Column, CellType], Tag("mapping")]
    | Annotated[DataType, PlainValidator(_row_type), _TEXT_SCHEMA, Tag("word")],
    Discriminator(lambda stated: "mapping" if isinstance(stated, dict | list) else "word"),
]
ConnectionName = Annotated[Text, AfterValidator(_connection_name)]
Seconds = Annotated[float, PlainValidator(_seconds), WithJsonSchema({"type": ["number", "string"]})]
Status = Annotated[int, PlainValidator(_status), _TEXT_SCHEMA]
Matches = Annotated[
    list[TargetedSql], Field(min_length=1), BeforeValidator(as_list, TargetedSql | list[TargetedSql])
]


class LookupOptions(Options):
    file: TableFile | None = Field(
        None, description="CSV; or JSON if it ends in `.jsonl` or `.json`; or `.mmdb`"
    )
    topic: Topic | None = Field(None, description="in place of `file`: a compacted topic, by message key")
    connection: ConnectionName | None = Field(
        None, description="in place of `file`: a server, by its setting"
    )
    table: Column | None = Field(None, description="for PostgreSQL: the table or view")
    key: Text | None = Field(None, description='for Redis: the key, as in `"site:{key}"`')
    path: Text | None = Field(None, description='for HTTP: what follows the URL, as in `"/items/{key}"`')
    by: Columns = Field([], description="the column that holds each row's key, or several")
    match: Matches = Field([], description="an expression for the key to look up, or one for each column")
    post: TargetedSql | None = Field(
        None, description="for HTTP, in place of `match`: an expression whose value is sent as JSON"
    )
    match_as: Literal["exact", "network"] = Field(
        "exact", description="`network` finds the smallest network that holds an IP address"
    )
    into: Path = Field(description="the field that gets the row")
    fields: Columns = Field([], description="the columns to take; by default all")
    types: RowTypes = Field(
        {}, description="SQL types for columns, as in `{lat: double}`, or the type of the whole row"
    )
    missing: Literal["keep", "drop", "fail"] = Field(
        "keep", description="what becomes of a record that has no row"
    )
    wait: Duration = Field(
        0, description="how long a record is held for a row that has not come yet, as in `5s`"
    )
    as_of: TargetedSql | None = Field(
        None, description="for a topic: an expression for the time whose version of the row is wanted"
    )
    history: Duration = Field(0, description="with `as_of`: how long a replaced version is kept, as in `7d`")
    unwrap: Literal["debezium"] | None = Field(None, description="for a topic of Debezium's change events")
    format: Format = Field("json", description="how the topic's values are encoded")
    key_format: KeyFormat = Field("text", description="how the topic's keys are encoded")
    message_indexes: Counting | None = Field(None, description="for a Protobuf topic, as on the input")
    cache_seconds: Seconds = Field(30, description="how long a server's row is used again; 0 for never")
    miss_seconds: Seconds = Field(
        1, description="how long a server's miss is remembered; unless stated, at most `cache_seconds`"
    )
    timeout_seconds: Count = Field(
        5, ge=1, le=600, description="how long a server may take before it counts as down"
    )
    concurrency: Count = Field(
        64, ge=1, le=1000, description="the most HTTP requests that a worker has under way"
    )
    statuses: dict[Status, Meaning] = Field(
        {}, description="what HTTP statuses mean, as in `{403: miss, 404: outage}`"
    )

    @model_validator(mode="after")
    def _names_one_table(self) -> Self:
        self.exactly_one_of("file", "topic", "connection")
        if not (self.file or self.topic or self.connection):
            raise ValueError("the table has no name; fill in 'file', 'topic' or 'connection'")
        for kind, kind_options in _OWN_OPTIONS.items():
            if getattr(self, kind) is None and (
                stray := sorted(self.model_fields_set.intersection(kind_options))
            ):
                raise ValueError(f"{stray[0]!r} is for a lookup with {kind!r}; remove it")
        self._check_key()
        if isinstance(self.types, DataType) and (self.file or self.table or self.fields or self.unwrap):
            raise ValueError("these rows have columns; give `types` for each, as in {lat: double}")
        if self.by and len(self.by) != len(self.match):
            raise ValueError(
                f"'by' lists {len(self.by)} and 'match' {len(self.match)}; give an expression for each column"
            )
        if self.match_as == "network" and (self.connection or len(self.match) > 1):
            raise ValueError("'match_as: network' takes one address, and a file or a topic; remove it")
        if self.connection:
            self._check_server()
        elif self.file:
            self._check_file(FileSource(self.file, self._layout(Dialect())))
        elif len(self.by) == 1:
            raise ValueError("a topic's rows are found by their message key; remove 'by'")
        return self

    def _check_key(self) -> None:
        if self.post and (stray := sorted(self.model_fields_set & {"match", "by"})):
            raise ValueError(f"'post' takes the place of {stray[0]!r}; remove one of them")
        if not (self.match or self.post):
            raise ValueError("'match' is missing; add an expression that gives the key to look up")
        if self.as_of and not self.history:
            raise ValueError("'as_of' needs to know how far back it may look; add, for example, history: 7d")
        if "history" in self.model_fields_set and not self.as_of:
            raise ValueError("'history' is for a lookup with 'as_of'; add as_of: _kafka.timestamp")
        if self.as_of and self.match_as == "network":
            raise ValueError("'as_of' and 'match_as: network' cannot go together; remove one of them")

    @property
    def expressions(self) -> list[str]:
        """All the expressions that give a part of what the table is asked for."""
        return [*self.match, *filter(None, (self.as_of, self.post))]

    def _check_file(self, source: FileSource) -> None:
        try:
            if not source.is_maxmind:
                if not self.by:
                    raise ValueError("a file needs 'by', the column that holds the keys")
                source.load(most=ROWS_CHECKED)
            elif self.by or len(self.match) > 1:
                raise ValueError("a MaxMind database is searched by one IP address; remove 'by'")
            elif advice := missing_extra("maxminddb", "maxmind"):
                raise ValueError(f"a MaxMind database {advice}")
            else:
                source.open({})
        except TableError as error:
            raise ValueError(str(error)) from None

    def _check_server(self) -> None:
        self.exactly_one_of(*SERVERS)
        option, target = self._target()
        if not self.by and (option == "table" or len(self.match) > 1):
            raise ValueError("'by' is missing; name a column for each expression of 'match'")
        names = [f"{{{path}}}" for path in self.by] or ["{key}"]
        if self.post:
            if "{key}" in target:
                raise ValueError("'post' sends its value as the body; remove {key} from 'path'")
        elif option != "table" and not (
            all(name in target for name in names) or (len(names) == 1 and "{key}" in target)
        ):
            raise ValueError(f"{option!r} has no place for the key; put {' and '.join(names)} in it")
        if option == "path" and not target.startswith(("/", "?")):
            raise ValueError("'path' follows the connection's URL; start it with /")
        if advice := missing_extra(SERVERS[option].library, SERVERS[option].extra):
            raise ValueError(f"a lookup with {option!r} {advice}")

    def _target(self) -> tuple[str, str]:
        """The option that says what to ask the server, and its text."""
        for option in SERVERS:
            if stated := getattr(self, option):
                return option, str(stated)
        raise ValueError("there is nothing to ask the server; fill in 'table', 'key' or 'path'")

    def source(self, dialect: Dialect) -> TableSource:
        layout = self._layout(dialect)
        if self.file:
            return FileSource(self.file, layout)
        if self.topic:
            return TopicSource(
                self.topic,
                self.format,
                self.key_format,
                layout,
                self.message_indexes,
                has_change_events=bool(self.unwrap),
                history=self.history,
            )
        option, target = self._target()
        is_stated = "miss_seconds" in self.model_fields_set
        miss_seconds = self.miss_seconds if is_stated else min(self.miss_seconds, self.cache_seconds)
        if self.wait:
            miss_seconds = min(miss_seconds, self.wait / 1000 / ASKS_IN_A_WAIT)
        return RemoteSource(
            str(self.connection),
            SERVERS[option].extra,
            target,
            layout,
            cache_seconds=self.cache_seconds,
            miss_seconds=miss_seconds,
            timeout_seconds=self.timeout_seconds,
            concurrency=self.concurrency,
            statuses=tuple(self.statuses.items()),
            posts=bool(self.post),
        )

    def _layout(self, dialect: Dialect) -> Layout:
        types, row_type = (self.types, None) if isinstance(self.types, dict) else ({}, self.types)
        columns = tuple(self.by), tuple(self.fields), tuple(types.items())
        by_network = self.match_as == "network"
        return Layout(*columns, dialect.case_sensitive, dialect.timezone, by_network, row_type)
