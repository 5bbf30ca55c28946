"""The tables that lookups read, in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from worker.formats.json import decode_value, encoder
from worker.records.paths import FieldPath
from worker.records.types import BIGINT, BOOLEAN, DOUBLE, STRING, DataType, StructType
from worker.records.values import Record, Value
from worker.sql.digest import value_text
from worker.tables.files.cells import caster, spelling
from worker.tables.files.csv_rows import read_csv
from worker.tables.files.json_rows import read_json_lines, rereader
from worker.tables.layout import Contents, Layout, TableError, Types
from worker.tables.matching import match_key
from worker.tables.row_types import common_type

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TYPES_OF_JSON = (STRING, BOOLEAN, BIGINT, DOUBLE)
_ROWS_BETWEEN_PAUSES = 10_000


class NoRowsYet(TableError):
    pass


class Rows:
    """One load of a table. A thread may change it while another reads.

    A row is kept as its JSON. That takes a third of a dict's memory, costs the garbage collector nothing,
    can be written out as it is, and gives each record a row of its own.
    """

    def __init__(self, layout: Layout, types: Types, columns: tuple[str, ...] | None = None) -> None:
        self.layout = layout
        self.types = types
        self.columns = columns
        self.by_key: dict[str, bytes | Record] = {}
        # Stand-ins for the rows of each Avro schema, which know the types of fields that are null.
        self.specimens: list[Record] = []
        self.encode = encoder(layout.timezone)
        # A number is filed under its plain digits, and found by its spelling too: `1.10`.
        self._spellings: dict[str, str] = {}
        casts = [(path, caster(kind, layout.timezone)) for path, kind in types if kind not in _TYPES_OF_JSON]
        self._restore_types = rereader(casts, layout.case_sensitive or columns is not None)

    def put(self, key: Value, row: Record, *, as_json: bool = True) -> None:
        """Only rows with types that JSON lacks and `types` does not state must not be kept as JSON."""
        text = match_key(key)
        if text is not key and (spelled := spelling(key)) != text:
            self._spellings[spelled] = text
        # The encoder's result has room to spare, which a copy has not.
        self.by_key[text] = bytes(memoryview(self.encode(row))) if as_json else row

    def remove(self, key: Value) -> None:
        self.by_key.pop(match_key(key), None)
        self._spellings.pop(spelling(key), None)

    def find(self, key: Value) -> bytes | Record | None:
        if key is None:
            return None
        text = match_key(key)
        if (row := self.by_key.get(text)) is not None:
            return row
        if text is key or type(key) is int:
            return self.by_key.get(self._spellings[text]) if text in self._spellings else None
        return self.by_key.get(value_text(key))

    def opened(self, row: bytes | Record) -> Record:
        return self._restore_types(decode_value(row)) if isinstance(row, bytes) else row

    def row_type(self) -> DataType:
        layout = self.layout
        if self.columns is not None:
            return common_type((), [FieldPath((name,)) for name in self.columns], self.types, True)
        rows = self.specimens or map(self.opened, list(self.by_key.values()))
        added = [(path, kind) for path, kind in self.types if self._is_wanted(path)]
        return common_type(rows, layout.fields, tuple(added), layout.case_sensitive)

    def _is_wanted(self, path: FieldPath) -> bool:
        return not self.layout.fields or any(map(path.overlaps, self.layout.fields))


@dataclass(frozen=True)
class FileSource:
    file: Path
    layout: Layout
    formats = ()

    @property
    def name(self) -> str:
        return self.file.name

    def read(self) -> Contents:
        is_json = self.file.suffix.lower() in JSON_LINES_SUFFIXES
        return (read_json_lines if is_json else read_csv)(self.file, self.layout)

    def load(self, pause: Callable[[], None] = lambda: None) -> Rows:
        """Raises TableError, or whatever `pause` raises to give up."""
        contents = self.read()
        rows = Rows(self.layout, contents.types, contents.columns)
        for count, (key, row) in enumerate(contents.entries):
            if not count % _ROWS_BETWEEN_PAUSES:
                pause()
            rows.put(key, row)
        return rows


@dataclass(frozen=True)
class TopicSource:
    name: str
    format: str
    key_format: str
    layout: Layout

    @property
    def formats(self) -> tuple[str, ...]:
        return self.format, self.key_format


class Table:
    """A table through its reloads, each of which replaces `rows`."""

    def __init__(self, name: str, rows: Rows) -> None:
        self.name = name
        self.rows = rows
        self.hits = self.misses = 0
        self._row_type: DataType | None = None

    def some_columns(self) -> tuple[str, ...]:
        """Those of one row, which the others may or may not share."""
        rows = self.rows
        return rows.columns or tuple(
            name for row in [*islice(rows.by_key.values(), 1)] for name in rows.opened(row)
        )

    @property
    def row_type(self) -> DataType:
        """As it is when first asked for, since a schema that was derived from it stays in use."""
        if self._row_type is None:
            if (kind := self.rows.row_type()) == StructType(()):
                raise NoRowsYet(
                    f"table {self.name} has no rows to take an Avro schema's fields from; "
                    "list the fields under `types`"
                )
            self._row_type = kind
        return self._row_type

    def row(self, key: Value) -> Record | None:
        rows = self.rows
        return None if (row := rows.find(key)) is None else rows.opened(row)

    def json(self, key: Value) -> bytes | None:
        """The row as an output would have it."""
        rows = self.rows
        kind = type(key)
        row = rows.by_key.get(key) if kind is str else rows.by_key.get(str(key)) if kind is int else None
        if row is None and (row := rows.find(key)) is None:
            return None
        return row if type(row) is bytes else rows.encode(row)


class _OutOfReach(Rows):
    """A topic's rows where there is no broker. The pipeline can be planned and explained, but not run."""

    def __init__(self, source: TopicSource) -> None:
        super().__init__(source.layout, source.layout.types)
        self._topic = source.name

    def find(self, key: Value) -> bytes | Record | None:
        raise TableError(
            f"the lookup reads topic {self._topic}, which needs a broker; "
            "use `tailrace preview --from-topic N`, or try the step with `file` and `by` in place of `topic`"
        )


class Tables:
    """Reads each file once. The runtime's subclass keeps tables up to date, and reads topics."""

    def __init__(self) -> None:
        self._tables: dict[FileSource | TopicSource, Table] = {}

    def table(self, source: FileSource | TopicSource) -> Table:
        if source not in self._tables:
            self._tables[source] = self._open(source)
        return self._tables[source]

    def _open(self, source: FileSource | TopicSource) -> Table:
        return Table(source.name, source.load() if isinstance(source, FileSource) else _OutOfReach(source))
