"""Stores a lookup table's rows in memory, packed as JSON and indexed by lookup key."""

from collections.abc import Callable, Collection, Iterable

import msgspec

from worker.records.errors import RecordError
from worker.records.types import BIGINT, BOOLEAN, DOUBLE, INTEGER_BITS, STRING, DataType, is_temporal
from worker.records.values import Record, Typed, Value
from worker.sql.json_text import spell
from worker.tables.cells import CellReader, caster
from worker.tables.layout import Layout
from worker.tables.matching import Key, as_key, key_text, spelling, synonyms
from worker.tables.objects import decode_json, rereader
from worker.tables.table import Answers, Table

_TYPES_OF_JSON = (STRING, BOOLEAN, BIGINT, DOUBLE)


class Packer:
    """Keeps a row as JSON, which takes a third of a dict's memory and costs the garbage collector nothing."""

    def __init__(self, layout: Layout) -> None:
        self._encode = msgspec.json.Encoder(
            enc_hook=lambda leaf: leaf.value if is_temporal(leaf.type) else spell(leaf)
        ).encode
        lost = [(path, _restorer(kind)) for path, kind in layout.types if kind not in _TYPES_OF_JSON]
        restore = rereader(lost, layout.case_sensitive)
        self.unpack: Callable[[bytes], Record] = (
            (lambda row: restore(decode_json(row))) if lost else decode_json
        )
        if layout.plain_type and layout.plain_type not in _TYPES_OF_JSON:
            restore_row = _restorer(layout.plain_type)
            self.unpack = lambda row: restore_row(spelling(decode_json(row)))

    def pack(self, row: Record) -> bytes:
        """Returns the row as JSON. A type that JSON lacks is lost unless the layout states it."""
        return bytes(memoryview(self._encode(row)))  # The encoder's result has room to spare, a copy has not.


def _restorer(kind: DataType) -> CellReader:
    if is_temporal(kind) or kind in INTEGER_BITS:
        return lambda text: Typed(kind, int(text))
    return caster(kind, "UTC")


class Rows(Packer):
    """The rows of one load of a table. One thread may change them while another reads."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.layout = layout
        self.by_key: dict[Key, Value] = {}
        self._synonyms: dict[Key, Key] = {}

    def filed_under(self, key: Value) -> Key:
        return key if type(key) is str else key_text(as_key(key))

    def opened(self, row: Value) -> Value:
        return self.unpack(row) if isinstance(row, bytes) else row

    def put(self, key: Value, row: Value, also: Iterable[Key] = ()) -> Value:
        """Files a row under its key and the keys in `also`. Returns the row that the key had before."""
        text = self.filed_under(key)
        before, self.by_key[text] = self.by_key.get(text), row
        for synonym in (*synonyms(key), *also):
            self._synonyms[synonym] = text
        return before

    def remove(self, key: Value, also: Iterable[Key] = ()) -> None:
        self.by_key.pop(self.filed_under(key), None)
        for synonym in (*synonyms(key), *also):
            self._synonyms.pop(synonym, None)

    def clear(self) -> None:
        self.by_key, self._synonyms = {}, {}

    def latest(self, key: Value) -> Value:
        """Returns the row that is filed under a key, or None."""
        return self.opened(self.by_key.get(self.filed_under(key)))

    def stored(self) -> list[Value]:
        return list(self.by_key.values())

    def get_many(self, keys: Collection[Key]) -> Answers:
        get, synonym, unpack = self.by_key.get, self._synonyms.get, self.unpack
        found: Answers = {}
        for key in keys:
            text = key if type(key) is str else str(key) if type(key) is int else key_text(key)
            if (row := get(text)) is None and (filed := synonym(key) or synonym(text)):
                row = get(filed)
            if row is not None:
                found[key] = unpack(row) if isinstance(row, bytes) else row
        return found


class MemoryTable(Table):
    """A table whose rows are all in memory. Each reload replaces `rows`."""

    is_in_memory = True

    def __init__(self, name: str, rows: Rows) -> None:
        super().__init__(name, rows.layout)
        self.rows = rows

    def get_many(self, keys: Collection[Key]) -> Answers:
        return self.rows.get_many(keys)

    def size(self) -> int:
        return len(self.rows.by_key)

    def examples(self) -> Iterable[Record]:
        rows = self.rows
        return (rows.opened(row) for row in rows.stored() if not isinstance(row, RecordError | None))
