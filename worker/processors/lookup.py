import pathlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema, model_validator

from worker.processors.declaration import Example, Processor, StepContext
from worker.processors.effects import Effects, Verdict
from worker.processors.formula import Formula, Sql
from worker.processors.operation import Calculation, Operation, Scope, TypedFunction
from worker.processors.options import Column, Columns, Format, KeyFormat, Options, Path, Topic, as_text
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.types import BINARY, NULL, ArrayType, Atomic, DataType, DecimalType
from worker.records.values import Record, Value
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.syntax.tokens import Tokens
from worker.sql.syntax.type_names import read_type
from worker.tables.file import FileSource
from worker.tables.layout import Layout, TableError
from worker.tables.matching import Key, as_key
from worker.tables.row_types import fitted
from worker.tables.table import Table, TableSource, UnreachableTable
from worker.tables.topic import TopicSource

# So many of a file's rows are read when the pipeline is checked.
ROWS_CHECKED = 1_000
_KEY_IS_ARRAY = (
    "`match` gives an array, and not one key; to look up each element, put `into` inside the array and "
    "read the key from _parent, as in `match: _parent.sku, into: lines.item`"
)
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def _table_file(given: Any, info: ValidationInfo) -> pathlib.Path:
    file = pathlib.Path(as_text(given))
    if file.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise ValueError("a workbook cannot be read; save the sheet as CSV in UTF-8")
    # Links are left unresolved, since Kubernetes changes a file by pointing one elsewhere.
    return info.context.folder / file if info.context else file


def _cell_type(given: Any) -> DataType:
    text = as_text(given)
    try:
        kind = read_type(tokens := Tokens(text))
        tokens.expect_end("the type's end")
    except ExpressionError:
        kind = NULL
    if not isinstance(kind, Atomic | DecimalType) or kind in (NULL, BINARY):
        raise ValueError(
            f"{text!r} is not a type for a cell; use string, boolean, int, bigint, double, "
            '"decimal(10,2)", date or timestamp'
        )
    return kind


_TEXT_SCHEMA = WithJsonSchema({"type": "string"})
TableFile = Annotated[pathlib.Path, PlainValidator(_table_file), _TEXT_SCHEMA]
CellType = Annotated[DataType, PlainValidator(_cell_type), _TEXT_SCHEMA]


class LookupOptions(Options):
    file: TableFile | None = Field(None, description="a CSV file, or JSON if it ends in `.jsonl` or `.json`")
    by: Column | None = Field(None, description="the column of the file that holds each row's key")
    topic: Topic | None = Field(None, description="in place of `file`: a compacted topic, by message key")
    format: Format = Field("json", description="how the topic's values are encoded")
    key_format: KeyFormat = Field("text", description="how the topic's keys are encoded")
    match: Sql = Field(description="an expression that gives the key to look up")
    into: Path = Field(description="the field that gets the row")
    fields: Columns = Field([], description="the columns to take; by default all")
    types: dict[Column, CellType] = Field({}, description="SQL types for columns, as in `{lat: double}`")
    missing: Literal["keep", "drop", "fail"] = Field(
        "keep", description="what becomes of a record that has no row"
    )

    @model_validator(mode="after")
    def _names_one_table(self) -> Self:
        self.exactly_one_of("file", "topic")
        if self.topic is not None:
            if self.by is not None:
                raise ValueError("a topic's rows are found by their message key; remove 'by'")
        elif self.file is None or self.by is None:
            raise ValueError("a table needs 'topic', or 'file' and 'by', the column that holds the keys")
        elif stray := sorted(self.model_fields_set & {"format", "key_format"}):
            raise ValueError(f"{stray[0]!r} is for topics, and a file's name tells its format; remove it")
        else:
            try:
                FileSource(self.file, self._layout(Dialect())).load(most=ROWS_CHECKED)
            except TableError as error:
                raise ValueError(str(error)) from None
        return self

    def source(self, dialect: Dialect) -> TableSource:
        if self.file is not None:
            return FileSource(self.file, self._layout(dialect))
        assert self.topic is not None
        return TopicSource(self.topic, self.format, self.key_format, self._layout(dialect))

    def _layout(self, dialect: Dialect) -> Layout:
        types = tuple(self.types.items())
        return Layout(
            (self.by,) if self.by else (), tuple(self.fields), types, dialect.case_sensitive, dialect.timezone
        )


class Fetch:
    """The computation from a key to its row, or to None. It answers from what the batch has asked for."""

    spends = False

    def __init__(self, table: Table) -> None:
        self.table = table
        self.text = f"row of {table.name}"
        self._answers: dict[Key, Record | RecordError | None] = {}

    def ask(self, values: Iterable[Value]) -> None:
        keys = dict.fromkeys(
            as_key(each) for each in values if each is not None and not isinstance(each, list)
        )
        self._answers = {**keys, **self.table.get_many(keys)} if keys else {}

    def evaluate(self, value: Value) -> Record | None:
        if isinstance(value, list):
            raise RecordError("LOOKUP_KEY", _KEY_IS_ARRAY)
        if value is None:
            row = None
        elif (key := as_key(value)) in self._answers:
            row = self._answers[key]
        else:
            row = self.table.get_many([key]).get(key)
        if row is None:
            self.table.misses += 1
        elif isinstance(row, RecordError):
            raise RecordError(
                row.code, row.message
            )  # A new one, since a cached one would collect tracebacks.
        else:
            self.table.hits += 1
        return row

    def result_type(self, types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
        if any(isinstance(kind, ArrayType) for kind in types):
            raise RecordError("LOOKUP_KEY", _KEY_IS_ARRAY)
        return self.table.row_type, False

    def specialise(self, types: tuple[DataType, ...]) -> TypedFunction:
        kind = self.table.row_type
        return Calculation(self.text, kind, lambda key: fitted(self.evaluate(key), kind))


class Lookup(Operation):
    """Puts a table's row into the record."""

    def __init__(self, options: LookupOptions, context: StepContext) -> None:
        source = options.source(context.dialect)
        unopened = UnreachableTable(source.name, source.layout, f"table {source.name} is not open")
        self._fetch = Fetch(context.tables.table(source) if context.tables else unopened)
        self._match = Formula(options.match, context.dialect)
        self._put = editor(
            options.into.parts, context.case_sensitive, lambda _, __, row: row, Creates.MISSING
        )
        self._missing = options.missing
        self._keys: dict[Scope, Value] = {}  # Of the batch, so that each is computed once.
        self.step = context.step
        self.text = f"look up {options.match} in {self._fetch.table.name}, into {options.into}"
        if options.missing != "keep":
            self.text += f", or {options.missing}"
        self.effects = Effects(
            formulas=(self._match,),
            writes=(options.into,),
            creates=Creates.MISSING,
            stops=Verdict.DROPPED if options.missing == "drop" else None,
            tables=(source,),
        )

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        keys = self._keys = {}
        for record, scope in zip(records, scopes, strict=True):
            try:
                keys[scope] = self._match.of(record, scope)
            except Exception:
                continue  # It is raised again in `apply`, where it fails this record alone.
        self._fetch.ask(keys.values())

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        key = self._keys.pop(scope) if scope in self._keys else self._match.of(record, scope)
        row = scope.compute(self._fetch, key)
        if scope.exists(row):
            enriched: Record = self._put(record, row)
            return enriched
        if self._missing == "fail":
            raise RecordError("LOOKUP_MISSING", f"table {self._fetch.table.name} has no row for the record")
        return self.effects.stops or record


LOOKUP = Processor(
    name="lookup",
    summary="Adds the matching row of a table: a file, or a compacted topic.",
    details="""
Give either `file` and `by`, or `topic`. The table is loaded before the first record, and kept up to date.
Keys match as the values of `delete_record` do, and a file may give a key only one row. CSV cells
are text unless `types` says otherwise. The row is put at `into` as `field_adder` would put it.

The example's `sites.csv` has the columns `id`, `city` and `country`. [Enriching](../enriching.md) has
the details.
""",
    options=LookupOptions,
    example=Example(
        step="lookup: {file: sites.csv, by: id, match: site_id, into: site, fields: [city, country]}",
        before='{"site_id":"007"}',
        after='{"site_id":"007","site":{"city":"Bergen","country":"NO"}}',
    ),
    build=lambda options, context: [Lookup(options, context)],
)
