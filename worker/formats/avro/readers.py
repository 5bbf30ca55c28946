"""Builds the reader of an Avro schema from the readers of its types, following a projection if any."""

import struct
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache, partial
from sys import intern
from typing import Any
from uuid import UUID

from worker.formats.avro import reading
from worker.formats.avro.cursor import Malformed
from worker.formats.avro.origins import Stored, origin_of, record_class
from worker.formats.avro.reading import BytesReader, ConvertingReader, FieldReader, FieldRun, TypeReader
from worker.formats.avro.types import kind_of, temporal
from worker.records.projection import ALL_PENDING, Action, Choice, Projection
from worker.records.recoded import Recoded
from worker.records.types import BINARY, INT, STRING, DecimalType
from worker.records.values import Typed
from worker.schemas.model import Array, Field, Map, Record, Scalar, Schema, Union, branches_of, is_null
from worker.sql.budget import Budget

LONGEST_DECIMAL = 1_000
_READ = Choice(Action.READ)
_PLAIN = {"null": TypeReader(), "boolean": reading.BooleanReader(), "double": reading.DoubleReader()}


class ReaderMaker:
    """Builds a schema's readers.

    A `place` is the projection for the objects at one place in a record. Without a `place`, every field is
    built.
    """

    def __init__(self, schema: Schema, copies: bool) -> None:
        self._copies = copies
        self._records: dict[tuple[Record, Projection | None], reading.RecordReader] = {}
        self._unfinished: set[Record] = set()
        self._choice = cache(lambda place, name: Budget().run(place.field, name) if place else _READ)
        self.whole = self.reader(schema, None)

    def reader(self, schema: Schema, place: Projection | None) -> TypeReader:
        match schema:
            case Record():
                return reading.RefusingReader() if _has_both(schema, place) else self._record(schema, place)
            case Array():
                return reading.ArrayReader(self.reader(schema.items, place))
            case Map():
                entry_for = lru_cache(64)(partial(self._entry, Field("", schema.items)))
                return reading.MapReader(self.reader(schema.items, None), place, entry_for)
            case Union():
                is_mixed = sum(not is_null(branch) for branch in schema.branches) > 1
                make = self._named if is_mixed else self.reader
                return reading.UnionReader([make(branch, place) for branch in schema.branches])
        return _scalar(schema, place)

    def _named(self, branch: Schema, place: Projection | None) -> TypeReader:
        """Builds the reader of a union's branch.

        A value's class tells its branch, except among named types, so their values carry their names.
        """
        reader = self.reader(branch, place)
        if isinstance(branch, Scalar) and branch.name and branch.type is STRING:
            return _storing(branch, reader)
        if isinstance(branch, Record) and branch.name:
            named = record_class(branch.name)
            return ConvertingReader(reader, lambda record, data: named(record), False)
        return reader

    def _record(self, schema: Record, place: Projection | None) -> TypeReader:
        if reader := self._records.get((schema, place)):
            reader.is_recursive |= schema in self._unfinished
            return reader
        reader = self._records[schema, place] = reading.RecordReader()
        if place:
            reader.is_recursive = self._records[schema, None].is_recursive
        else:
            self._unfinished.add(schema)
        run = None
        for field in schema.fields:
            choice = self._choice(place, field.name)
            if not self._can_copy(field, choice):
                reader.fields.append(self._field(field, choice))
                run = None
                continue
            if run is None:
                reader.fields.append(FieldReader(intern(field.name), run := FieldRun(False)))
            self._extend(run, field, choice)
        self._unfinished.discard(schema)
        return reader

    def _entry(self, field: Field, choice: Choice) -> FieldReader:
        if not self._can_copy(field, choice):
            return self._field(field, choice)
        self._extend(run := FieldRun(True), field, choice)
        return FieldReader("", run)

    def _extend(self, run: FieldRun, field: Field, choice: Choice) -> None:
        run.add(field, self.reader(field.schema, choice.inside), self.reader(field.schema, None))

    def _field(self, field: Field, choice: Choice) -> FieldReader:
        place, pending = choice.inside, choice.pending
        if choice.provisional:
            place, pending = None, ALL_PENDING | (place.pending if place else 0)
        elif (
            place
            and choice.action is Action.READ
            and not all(isinstance(branch, Scalar) for branch in branches_of(field.schema))
        ):
            pending, place = pending | place.pending, None
        reader = FieldReader(intern(field.name), self.reader(field.schema, place))
        reader.pending, reader.provisional = pending, choice.provisional
        reader.is_dropped = choice.action is Action.DROP and not choice.provisional
        reader.is_needed = not (choice is _READ or reader.is_dropped or _is_copy(choice))
        return reader

    def _can_copy(self, field: Field, choice: Choice) -> bool:
        return self._copies and _is_copy(choice) and self._is_untouched(field.schema, choice.inside, set())

    def _is_untouched(self, schema: Schema, place: Projection | None, seen: set[object]) -> bool:
        if place is None or (schema, place) in seen:
            return True
        seen.add((schema, place))
        match schema:
            case Record():
                choices = ((field, self._choice(place, field.name)) for field in schema.fields)
                return all(
                    _is_copy(choice) and self._is_untouched(member.schema, choice.inside, seen)
                    for member, choice in choices
                )
            case Array():
                return self._is_untouched(schema.items, place, seen)
            case Union():
                return all(self._is_untouched(branch, place, seen) for branch in schema.branches)
        return not isinstance(schema, Map)  # Whether a map is touched depends on its keys.


def _is_copy(choice: Choice) -> bool:
    return choice.action is Action.COPY and not choice.provisional and not choice.pending


def _has_both(schema: Record, place: Projection | None) -> bool:
    return bool(place and place.together and {field.name for field in schema.fields} >= {*place.together})


def _scalar(schema: Scalar, place: Projection | None) -> TypeReader:
    kind, name = schema.type, kind_of(schema)
    if name == "enum":
        return reading.EnumReader(schema.attributes["symbols"])
    if name == "string":
        return BytesReader(-1, True, place)
    if name in ("bytes", "fixed"):
        size = schema.attributes["size"] if name == "fixed" else -1
        if kind is STRING:
            return ConvertingReader(
                BytesReader(size, False, None), lambda raw, _: str(UUID(bytes=raw)), False
            )
        if isinstance(kind, DecimalType) and schema.raw_type:
            return ConvertingReader(
                BytesReader(size, False, None),
                lambda raw, _: Recoded(kind, _decimal(kind.scale, raw), Typed(BINARY, raw)),
                True,
            )
        if isinstance(kind, DecimalType):
            return _storing(schema, BytesReader(size, False, None), partial(_decimal, kind.scale))
        return _storing(schema, BytesReader(size, False, place))
    if name == "float":
        return _storing(schema, BytesReader(4, False, None), lambda raw: struct.unpack("<f", raw)[0])
    if name in ("int", "long"):
        return _integer(schema, name == "long")
    return _PLAIN[name]


def _integer(schema: Scalar, is_long: bool) -> TypeReader:
    plain = reading.IntegerReader(is_long, None if is_long else INT, 1)
    if not (unit := temporal(schema)):
        return plain
    if schema.raw_type:
        return ConvertingReader(plain, lambda raw, _: unit.read(raw), False)
    return reading.IntegerReader(is_long, unit.type, unit.spark)


def _storing(schema: Scalar, reader: TypeReader, parse: Callable[[bytes], Any] | None = None) -> TypeReader:
    kind, origin = schema.type, origin_of(schema)

    def stored(value: Any, data: bytes) -> Stored:
        return Stored(kind, parse(value) if parse else value, origin, data)

    return ConvertingReader(reader, stored, isinstance(kind, DecimalType))


def _decimal(scale: int, digits: bytes) -> Decimal:
    if len(digits) > LONGEST_DECIMAL:
        raise Malformed(f"has a decimal of more than {LONGEST_DECIMAL:,} bytes")
    return Decimal(f"{int.from_bytes(digits, signed=True)}E-{scale}")
