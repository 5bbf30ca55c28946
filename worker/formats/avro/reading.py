"""A reader for each of Avro's types. Written for mypyc.

Under a projection, neighbouring fields that no step touches become one entry of their record. It has the
name of the first, and holds the bytes of them all.
"""

from collections.abc import Callable
from typing import Any, Final, final

from librt.strings import read_f64_le
from mypy_extensions import i64

from worker.formats.avro.cursor import Cursor, Malformed, NeedsWhole
from worker.records.projection import JSON_STARTS, Projection
from worker.records.types import DOUBLE, DataType
from worker.records.values import MapValue, Typed, Value
from worker.schemas.model import Field

MAX_DEPTH: Final = 100
_MOST_KEYS: Final = 1_000  # Maps can bring ever-new keys, so only so many are remembered, and no long ones.
_LONGEST_KEY: Final = 100
_MAY_START_JSON: Final = bytes(
    [any(start.encode()[0] == byte for start in JSON_STARTS) for byte in range(256)]
)


class TypeReader:
    """The base class of the readers. By itself it reads Avro's null."""

    def read(self, cursor: Cursor) -> Value:
        return None

    def skip(self, cursor: Cursor) -> None:
        """Passes over a value, and checks it as strictly as `read` does."""
        self.read(cursor)


@final
class BooleanReader(TypeReader):
    def read(self, cursor: Cursor) -> Value:
        byte: i64 = cursor.data[cursor.at]
        if byte > 1:
            raise Malformed("has a boolean that is neither 0 nor 1")
        cursor.at += 1
        return byte == 1


@final
class IntegerReader(TypeReader):
    """Reads an int or a long. With a `kind`, the number is multiplied by `unit` and gets that type."""

    def __init__(self, is_long: bool, kind: DataType | None, unit: int) -> None:
        self._is_long = is_long
        self._kind = kind
        self._unit = unit

    def read(self, cursor: Cursor) -> Value:
        number = cursor.long() if self._is_long else cursor.int32()
        return number if self._kind is None else Typed(self._kind, number * self._unit)

    def skip(self, cursor: Cursor) -> None:
        if self._is_long:
            cursor.long()
        else:
            cursor.int32()


@final
class DoubleReader(TypeReader):
    def read(self, cursor: Cursor) -> Value:
        number = read_f64_le(cursor.data, cursor.span(8))
        # As `record_double`, without the call.
        return number if number == 0 or 1e-3 <= abs(number) < 1e7 else Typed(DOUBLE, number)

    def skip(self, cursor: Cursor) -> None:
        cursor.span(8)


@final
class EnumReader(TypeReader):
    def __init__(self, symbols: list[str]) -> None:
        self._symbols = symbols

    def read(self, cursor: Cursor) -> Value:
        return self._symbols[cursor.index(len(self._symbols), "has an enum index that is out of range")]


@final
class BytesReader(TypeReader):
    """Reads bytes or a string. With a `place`, it watches for JSON text, where a rule could miss a field."""

    def __init__(self, size: i64, is_text: bool, place: Projection | None) -> None:
        self._size = size
        self._is_text = is_text
        self._place = place
        self._pending: i64 = place.pending if place else 0
        self._checks_text: bool = place.checks_text if place else False

    def read(self, cursor: Cursor) -> Value:
        start = cursor.span(self._size)
        data, end = cursor.data, cursor.at
        if self._pending and start < end and _MAY_START_JSON[data[start]]:
            cursor.pending |= self._pending
        return data[start:end].decode() if self._is_text else data[start:end]

    def skip(self, cursor: Cursor) -> None:
        start = cursor.span(self._size)
        data, end = cursor.data, cursor.at
        if self._is_text:
            data[start:end].decode()
        if self._checks_text and start < end and _MAY_START_JSON[data[start]]:
            assert self._place is not None
            if cursor.within_limits(self._place.needs_text, data[start:end].decode(errors="replace")):
                raise NeedsWhole


@final
class ConvertingReader(TypeReader):
    """Reads with another reader, then calls `convert` with the value and its bytes."""

    def __init__(self, inner: TypeReader, convert: Callable[[Any, bytes], Value], may_fail: bool) -> None:
        self._inner = inner
        self._convert = convert
        self._may_fail = may_fail

    def read(self, cursor: Cursor) -> Value:
        start = cursor.at
        value = self._inner.read(cursor)
        return self._convert(value, cursor.data[start : cursor.at])

    def skip(self, cursor: Cursor) -> None:
        if self._may_fail:
            self.read(cursor)
        else:
            self._inner.skip(cursor)


@final
class UnionReader(TypeReader):
    def __init__(self, branches: list[TypeReader]) -> None:
        self._branches = branches
        self._count: i64 = len(branches)

    def read(self, cursor: Cursor) -> Value:
        return self._branches[cursor.index(self._count, _BAD_BRANCH)].read(cursor)

    def skip(self, cursor: Cursor) -> None:
        self._branches[cursor.index(self._count, _BAD_BRANCH)].skip(cursor)


_BAD_BRANCH: Final = "has a union index that is out of range"


@final
class ArrayReader(TypeReader):
    def __init__(self, items: TypeReader) -> None:
        self._items = items

    def read(self, cursor: Cursor) -> Value:
        items: list[Value] = []
        while count := cursor.block(not items):
            for _ in range(count):
                items.append(self._items.read(cursor))
        return items

    def skip(self, cursor: Cursor) -> None:
        is_first = True
        while count := cursor.block(is_first):
            is_first = False
            for _ in range(count):
                self._items.skip(cursor)


@final
class FieldRun(TypeReader):
    """Neighbouring fields of a record, or the value of a map's entry, that are checked and not built."""

    def __init__(self, is_in_map: bool) -> None:
        self.is_in_map = is_in_map
        self.fields: list[Field] = []
        self._checking: list[TypeReader] = []
        self._whole: list[TypeReader] = []

    def add(self, field: Field, checking: TypeReader, whole: TypeReader) -> None:
        self.fields.append(field)
        self._checking.append(checking)
        self._whole.append(whole)

    def read(self, cursor: Cursor) -> Value:
        start = cursor.at
        cursor.is_irregular = False
        self.skip(cursor)
        if cursor.is_irregular:
            raise NeedsWhole
        return Copied(self, cursor.data[start : cursor.at])

    def skip(self, cursor: Cursor) -> None:
        for reader in self._checking:
            reader.skip(cursor)

    def values(self, data: bytes) -> list[Value]:
        cursor = Cursor(data, 0)
        return [reader.read(cursor) for reader in self._whole]


@final
class Copied:
    """The bytes of a run of untouched fields, which only Avro's writer understands."""

    def __init__(self, run: FieldRun, data: bytes) -> None:
        self.run = run
        self.data = data


def built(value: Value) -> Value:
    """Returns the value with every `Copied` in it decoded into its fields."""
    if isinstance(value, list):
        return [built(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    fields: Value = type(value)()
    for name, inner in value.items():
        if isinstance(inner, Copied):
            names = [name] if inner.run.is_in_map else [field.name for field in inner.run.fields]
            fields.update(zip(names, inner.run.values(inner.data), strict=True))
        else:
            fields[name] = built(inner)
    return fields


@final
class FieldReader:
    """Reads a record's field or a map's entry in the way that the projection chose."""

    def __init__(self, name: str, reader: TypeReader) -> None:
        self.name = name
        self.reader = reader
        self.is_dropped = False
        self.is_needed = False  # If so, the value that it lies in cannot be skipped.
        self.pending: i64 = 0
        self.provisional: Callable[[], bool] | None = None

    def note(self, cursor: Cursor) -> None:
        cursor.pending |= self.pending
        if self.provisional is not None and self.provisional():
            cursor.is_out_of_date = True

    def skip(self, cursor: Cursor) -> None:
        if self.is_needed:
            self.note(cursor)
            raise NeedsWhole
        self.reader.skip(cursor)


@final
class RecordReader(TypeReader):
    def __init__(self) -> None:
        self.fields: list[FieldReader] = []
        self.is_recursive = False

    def read(self, cursor: Cursor) -> Value:
        if self.is_recursive:
            _descend(cursor)
        record: dict[str, Value] = {}
        for field in self.fields:
            if field.is_dropped:
                field.reader.skip(cursor)
                continue
            if field.pending:
                field.note(cursor)
            record[field.name] = field.reader.read(cursor)
        if self.is_recursive:
            cursor.depth -= 1
        return record

    def skip(self, cursor: Cursor) -> None:
        if self.is_recursive:
            _descend(cursor)
        for field in self.fields:
            field.skip(cursor)
        if self.is_recursive:
            cursor.depth -= 1


def _descend(cursor: Cursor) -> None:
    cursor.depth += 1
    if cursor.depth > MAX_DEPTH:
        raise RecursionError


@final
class RefusingReader(TypeReader):
    """Raises NeedsWhole, in place of the reader of a record that the projection wants read whole."""

    def read(self, cursor: Cursor) -> Value:
        raise NeedsWhole


@final
class MapReader(TypeReader):
    """Reads a map. With a `place`, `entry_for` makes a reader from the projection's choice for a map key."""

    def __init__(
        self, items: TypeReader, place: Projection | None, entry_for: Callable[[Any], FieldReader]
    ) -> None:
        self._keys = BytesReader(-1, True, None)
        self._any_entry = FieldReader("", items)
        self._place = place
        self._together: tuple[str, ...] = place.together if place else ()
        self._entry_for = entry_for
        self._entries: dict[str, FieldReader] = {}

    def read(self, cursor: Cursor) -> Value:
        return MapValue(self._pass(cursor, True))

    def skip(self, cursor: Cursor) -> None:
        self._pass(cursor, False)

    def _pass(self, cursor: Cursor, builds: bool) -> dict[str, Value]:
        entries: dict[str, Value] = {}
        dropped: list[str] = []
        total: i64 = 0
        while count := cursor.block(total == 0):
            total += count
            for _ in range(count):
                key: str = self._keys.read(cursor)
                entry = self._any_entry if self._place is None else self._entry(key, self._place, cursor)
                if builds and not entry.is_dropped:
                    if entry.pending:
                        entry.note(cursor)
                    entries[key] = entry.reader.read(cursor)
                    continue
                entry.skip(cursor)
                entries[key] = None
                if builds:
                    dropped.append(key)
        if len(entries) != total:
            cursor.is_irregular = True
        if self._together and self._together[0] in entries and self._together[1] in entries:
            raise NeedsWhole
        for key in dropped:
            entries.pop(key, None)
        return entries

    def _entry(self, key: str, place: Projection, cursor: Cursor) -> FieldReader:
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entry_for(cursor.within_limits(place.field, key))
            if len(self._entries) < _MOST_KEYS and len(key) <= _LONGEST_KEY:
                self._entries[key] = entry
        return entry
