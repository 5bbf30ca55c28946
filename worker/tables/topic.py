"""A lookup table in a compacted topic, where each message key's latest value is its row."""

import re
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from worker.formats.base import Counting, FormatOptions, Headers
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.message_keys import read_key
from worker.records.errors import RecordError
from worker.records.paths import MISSING, finder
from worker.records.types import BINARY
from worker.records.values import Record, Typed, Value
from worker.schemas.model import Schema
from worker.schemas.registry import Registry
from worker.schemas.sql_types import possible_types
from worker.tables.change_events import changed_row, is_truncate, whole_row
from worker.tables.layout import BadRow, Layout
from worker.tables.matching import Key, as_key, key_text, synonyms
from worker.tables.memory import MemoryTable, Rows
from worker.tables.networks import new_rows
from worker.tables.objects import decode_json, selector, shaper
from worker.tables.row_types import example_of
from worker.tables.table import Answers, Connections, Table, UnreachableTable
from worker.tables.versions import Stamp, VersionedRows, split_time

# The starts of message keys that hold more than plain text: JSON, Connect's text for a struct, or binary.
WRAPPED = ("{", '"', "Struct{", "\0")
_UNSTAMPED = Stamp()


def unwrapped_key(message_key: Value) -> Value:
    """Unwraps a message key that is JSON text, Kafka Connect's text for a struct, or Connect's envelope."""
    if isinstance(message_key, str) and message_key.startswith("Struct{"):
        message_key = dict(re.findall(r"[{,](\w+)=(.*?)(?=,\w+=|}$)", message_key)) or message_key
    elif isinstance(message_key, str) and message_key.startswith(WRAPPED):
        with suppress(ValueError, RecursionError):
            message_key = decode_json(message_key)
    return (
        message_key["payload"]
        if isinstance(message_key, dict) and message_key.keys() == {"schema", "payload"}
        else message_key
    )


@dataclass(frozen=True)
class TopicSource:
    """The source of a lookup that names a `topic`."""

    name: str
    format: str
    key_format: str
    layout: Layout
    counting: Counting | None = None
    has_change_events: bool = False
    history: int = 0  # For `as_of`: for how many milliseconds a replaced version is kept.

    def new_rows(self) -> Rows:
        return VersionedRows(self.layout, self.history) if self.history else new_rows(self.layout)

    @property
    def formats(self) -> tuple[str, ...]:
        return self.format, self.key_format

    def open(self, connections: Connections) -> Table:
        """Opens the table without a broker, so it cannot be read."""
        return UnreachableTable(
            self.name,
            self.layout,
            f"the lookup reads topic {self.name}, which needs a broker; "
            "set TAILRACE_BOOTSTRAP_SERVERS, or use `tailrace test` with the rows under `tables`",
        )


class TopicTable(MemoryTable):
    """A table that is fed a topic's messages through `apply`, and knows nothing of Kafka itself."""

    def __init__(self, source: TopicSource, registry: Registry) -> None:
        super().__init__(source.name, source.new_rows())
        self._source = source
        self._format = FORMATS[source.format]
        options = FormatOptions("value", (source.name,), registry, counting=source.counting)
        self._values = self._format.reader(options)
        self._keys = KEY_FORMATS[source.key_format].reader(replace(options, part="key"))
        self._shaped, self._selected = shaper(source.layout), selector(source.layout)
        self._key_finders = [finder(path.parts, self.layout.case_sensitive) for path in self.layout.by]
        self._schemas: dict[Schema, None] = {}
        self._filling = self.rows
        # How many fields the keys of its rows have had, and why the last message gave none.
        self._widths: set[int] = set()
        self._problem = ""
        # Returns once the topic is read to its end, or raises ServiceUnavailable.
        self.catch_up: Callable[[], None] = lambda: None

    def begin_load(self) -> None:
        self._schemas |= dict.fromkeys(self._values.latest_schemas())
        self._filling, self._widths, self._problem = self._source.new_rows(), set(), ""

    def end_load(self) -> None:
        self.rows = self._filling
        if isinstance(self.rows, VersionedRows):
            self.rows.end_load()

    def apply(
        self, raw_key: bytes | None, data: bytes | None, headers: Headers, stamp: Stamp = _UNSTAMPED
    ) -> None:
        try:
            if raw_key is not None:
                self._store(read_key(self._keys, raw_key, headers), data, headers, stamp)
            elif self._source.has_change_events and data and is_truncate(self._values.read(data, headers)[0]):
                self._filling.clear()
            else:
                raise BadRow("the message has no key")
        except (RecordError, BadRow) as problem:
            self._problem = str(problem)
            raise
        finally:
            self.changed_at = time.monotonic()

    def _store(self, message_key: Value, data: bytes | None, headers: Headers, stamp: Stamp) -> None:
        parts = self._parts(message_key)
        inner = parts[0] if len(parts) == 1 else parts
        message_key = inner if self.layout.by_network else message_key
        also = [] if inner is message_key or not parts else [key_text(as_key(inner)), *synonyms(inner)]
        try:
            row = None if data is None else self._row(message_key, data, headers)
        except (RecordError, BadRow):
            # The row that this message was to replace may be wrong by now, or erased.
            self._replace(message_key, None, stamp, also)
            raise
        if row is None:
            self._filling.remove(message_key, also)
        else:
            self._replace(message_key, row, stamp, also)
            self._widths.add(len(parts))

    def _row(self, message_key: Value, data: bytes, headers: Headers) -> Value:
        """Returns a message's row as it is stored, or None if the message removes the row."""
        row, schema = self._values.read(data, headers)
        if row is not None and self._source.has_change_events:
            row = changed_row(row)
        if row is None:
            return None
        if self._source.has_change_events:
            row = whole_row(row, self._shaped, partial(self._filling.latest, message_key))
        else:
            row = self._shaped(row)
        if schema:
            self._schemas[schema] = None
        return row if schema or isinstance(row, RecordError | None) else self._filling.pack(row)

    def _replace(self, message_key: Value, row: Value, stamp: Stamp, also: list[Key]) -> None:
        """Gives a key this row from now on, or no row."""
        if isinstance(rows := self._filling, VersionedRows):
            rows.add(message_key, row, stamp, also)
        elif row is None:
            rows.remove(message_key, also)
        else:
            rows.put(message_key, row, also)

    def _parts(self, message_key: Value) -> tuple[Value, ...]:
        """Returns the values that a message key is made of. A binary key that was read as text has none."""
        if isinstance(message_key, Typed) and message_key.type is BINARY:
            with suppress(UnicodeDecodeError):
                return self._parts(message_key.value.decode()) or (message_key,)
        if isinstance(message_key, str) and message_key.startswith("\0"):
            return ()
        if not isinstance(message_key := unwrapped_key(message_key), dict):
            return (message_key,)
        if MISSING in (named := tuple(find(message_key) for find in self._key_finders)):
            raise BadRow("the key lacks a field that `by` names")
        return named or tuple(message_key.values())

    def get_many(self, keys: Collection[Key]) -> Answers:
        found = self.rows.get_many(keys)
        if (len(found) < len(keys) or self._source.history) and not self.has_caught_up:
            self.catch_up()  # The row, or a later version, may be written already, and still on its way here.
            self.has_caught_up = True
            found = self.rows.get_many(keys)
        if self._problem or self._widths:
            for lookup_key in keys:
                if lookup_key not in found and (reason := self._why_no_match(lookup_key)):
                    found[lookup_key] = RecordError(
                        "LOOKUP_KEY", f"no key of topic {self.name} can match: {reason}"
                    )
        return found

    def has_answer(self, keys: Collection[Key]) -> bool:
        return bool(self.rows.get_many(keys))

    def _why_no_match(self, lookup_key: Key) -> str | None:
        lookup_key = split_time(lookup_key)[0] if self._source.history else lookup_key
        width, widths = len(lookup_key) if isinstance(lookup_key, tuple) else 1, self._widths
        if width in widths:
            return None
        if not (widths := widths.copy()):
            return f"none of its messages is readable ({self._problem}); check `format` and `key_format`"
        if isinstance(lookup_key, str) and lookup_key.startswith(WRAPPED):
            return None
        if not max(widths):
            return "they are binary, and not text; set `key_format`"
        return f"each has {max(widths)} fields, and `match` gives {width}; list one for each, as in [a, b]"

    def examples(self) -> Iterable[Record]:
        """Returns rows made from the schemas if any, which know the types of fields that are always null."""
        rows = [example_of(kind) for schema in [*self._schemas] for kind in possible_types(schema)]
        if self._source.has_change_events:
            rows = [event.get("after") for event in rows if isinstance(event, dict)]
        return [self._selected(row) for row in rows if isinstance(row, dict)] or super().examples()
