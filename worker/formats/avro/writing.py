"""Encodes record values in Avro's binary encoding. What does not fit the schema fails; nothing is dropped."""

from sys import intern
from typing import Any, Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from worker.formats.avro.defaults import default_value
from worker.formats.avro.origins import NamedRecord, Stored, origin_of
from worker.formats.avro.reading import Copied, FieldRun, built
from worker.formats.avro.scalars import Write, long_bytes, scalar_writer, write_long, write_string
from worker.formats.avro.types import kind_of, union_tag
from worker.formats.fitting import Misfit, unknown_field, wrong_type
from worker.records.conversion import type_of
from worker.records.paths import MISSING
from worker.records.types import BIGINT, INT, INTEGER_BITS
from worker.records.values import MapValue, Value
from worker.schemas.combining import alike
from worker.schemas.model import (
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    is_null,
    is_nullable,
)

# Unions of like records, one inside another, could take a number of tries that doubles with each level.
MOST_FAILED_BRANCHES: Final = 200_000
# A record's default can hold that record again, and compiled code has no limit of its own.
_MOST_RECORDS_DEEP: Final = 1_000
_MISSING: Final = MISSING


class _NeedsBuilding(Exception):
    """Copied bytes do not fit their place in the output schema, so they must be decoded first."""


@final
class _Output:
    """The bytes that have been written of one value, and the counters that limit the work."""

    def __init__(self) -> None:
        self.buffer = BytesWriter()
        self.depth: i64 = 0
        self.failed_branches: i64 = 0


class _TypeWriter:
    def write(self, value: Value, out: _Output) -> None:
        raise NotImplementedError


@final
class BinaryEncoder:
    """Writes values of one schema, one at a time.

    A derived schema describes values that came with a schema: a field that is absent was removed, so it is
    null and not its default, and text is written as it came.
    """

    def __init__(self, schema: Schema, timezone: str = "UTC", *, derived: bool = False) -> None:
        self._timezone = timezone
        self._derived = derived
        self._records: dict[Record, _RecordWriter] = {}
        self._root = self._writer(schema)

    def write(self, value: Value) -> bytes:
        out = _Output()
        try:
            self._root.write(value, out)
            return out.buffer.getvalue()
        except _NeedsBuilding:
            problem = None
        except Misfit as misfit:
            problem = misfit
        except RecursionError:
            problem = Misfit("is nested too deeply")
        if problem is None:
            return self.write(built(value))
        raise problem.error("AVRO_MISMATCH")

    def _writer(self, schema: Schema) -> _TypeWriter:
        if isinstance(schema, Record):
            return self._records.get(schema) or self._record(schema)
        if isinstance(schema, Array):
            return _ArrayWriter(self._writer(schema.items))
        if isinstance(schema, Map):
            return _MapWriter(_FieldWriter([Field("", schema.items)], self._writer(schema.items), None, True))
        if isinstance(schema, Union):
            return _UnionWriter(schema, [self._writer(branch) for branch in schema.branches])
        is_any_text = self._derived and kind_of(schema) == "string"
        return _ScalarWriter(write_string if is_any_text else scalar_writer(schema, self._timezone))

    def _record(self, schema: Record) -> _TypeWriter:
        writer = self._records[schema] = _RecordWriter(schema)
        for at, field in enumerate(schema.fields):
            inner, otherwise = self._writer(field.schema), self._if_absent(field)
            writer.fields.append(_FieldWriter(schema.fields, inner, otherwise, False, at))
        return writer

    def _if_absent(self, field: Field) -> Value:
        if "default" in field.attributes and not self._derived:
            return default_value(field.attributes["default"], field.schema)
        return None if is_nullable(field.schema) else MISSING


@final
class _ScalarWriter(_TypeWriter):
    def __init__(self, write: Write) -> None:
        self.write_to = write

    def write(self, value: Value, out: _Output) -> None:
        self.write_to(value, out.buffer)


@final
class _FieldWriter:
    """Writes one field of a record, or the values of a map."""

    def __init__(
        self, fields: list[Field], writer: _TypeWriter, otherwise: Value, is_in_map: bool, at: int = 0
    ) -> None:
        self.name = intern(fields[at].name)
        self.writer = writer
        # Saves a call for each field.
        self.write_scalar: Write | None = writer.write_to if isinstance(writer, _ScalarWriter) else None
        self.otherwise = otherwise
        self._fields, self._at = fields, at
        self._is_in_map = is_in_map
        self._accepted: set[FieldRun] = set()

    def copy(self, copied: Copied, out: _Output) -> i64:
        """Writes copied bytes, if their fields are encoded here as in the input. Returns how many fields."""
        run = copied.run
        if run not in self._accepted:
            here = self._fields[self._at : self._at + len(run.fields)]
            if run.is_in_map != self._is_in_map or len(here) != len(run.fields):
                raise _NeedsBuilding
            for ours, theirs in zip(here, run.fields, strict=True):
                if ours.name != theirs.name or not alike(ours.schema, theirs.schema):
                    raise _NeedsBuilding
            self._accepted.add(run)
        out.buffer.write(copied.data)
        return len(run.fields)


@final
class _RecordWriter(_TypeWriter):
    def __init__(self, schema: Record) -> None:
        self.fields: list[_FieldWriter] = []
        self._names = frozenset([field.name for field in schema.fields])

    def write(self, value: Value, out: _Output) -> None:
        if not isinstance(value, dict):
            raise wrong_type(value, "a record")
        depth = out.depth
        if depth > _MOST_RECORDS_DEEP:
            raise RecursionError
        if not self._names.issuperset(value):
            raise unknown_field()
        out.depth = depth + 1
        fields = self.fields
        at: i64 = 0
        count: i64 = len(fields)
        try:
            while at < count:
                field = fields[at]
                item = value.get(field.name, field.otherwise)
                if type(item) is Copied:
                    at += field.copy(item, out)
                    continue
                if item is _MISSING:
                    raise Misfit("is missing, and has no default")
                if field.write_scalar is None:
                    field.writer.write(item, out)
                else:
                    field.write_scalar(item, out.buffer)
                at += 1
        except Misfit as misfit:
            out.depth = depth
            # The field may only seem to be missing, or a copied one may be the first that does not fit.
            if any(isinstance(sibling, Copied) for sibling in value.values()):
                raise _NeedsBuilding from None
            misfit.path.append(fields[at].name)
            raise
        out.depth = depth


@final
class _ArrayWriter(_TypeWriter):
    def __init__(self, items: _TypeWriter) -> None:
        self._items = items

    def write(self, value: Value, out: _Output) -> None:
        if not isinstance(value, list):
            raise wrong_type(value, "an array")
        if value:
            write_long(len(value), out.buffer)
            for item in value:
                self._items.write(item, out)
        out.buffer.append(0)


@final
class _MapWriter(_TypeWriter):
    def __init__(self, entries: _FieldWriter) -> None:
        self._entries = entries

    def write(self, value: Value, out: _Output) -> None:
        if not isinstance(value, dict):
            raise wrong_type(value, "a map")
        if value:
            write_long(len(value), out.buffer)
            for key, item in value.items():
                write_string(key, out.buffer)
                if type(item) is Copied:
                    self._entries.copy(item, out)
                else:
                    self._entries.writer.write(item, out)
        out.buffer.append(0)


@final
class _BranchWriter:
    def __init__(self, schema: Schema, index: int, writer: _TypeWriter) -> None:
        self.schema = schema
        self.index = long_bytes(index)
        self.writer = writer


@final
class _UnionWriter(_TypeWriter):
    def __init__(self, schema: Union, writers: list[_TypeWriter]) -> None:
        branches = [_BranchWriter(branch, at, writers[at]) for at, branch in enumerate(schema.branches)]
        self._schema = schema
        self._null = b"".join([branch.index for branch in branches if is_null(branch.schema)][:1])
        self._others = [branch for branch in branches if not is_null(branch.schema)]

    def write(self, value: Value, out: _Output) -> None:
        if value is None and self._null:
            out.buffer.write(self._null)
            return
        first: Misfit | None = None
        start = len(out.buffer)
        for branch in self._others if len(self._others) == 1 else _likeliest_first(self._others, value):
            try:
                out.buffer.write(branch.index)
                branch.writer.write(value, out)
                return
            except Misfit as misfit:
                first = first or misfit
            out.buffer.truncate(start)
            out.failed_branches += 1
            if out.failed_branches > MOST_FAILED_BRANCHES:
                break
        raise first or wrong_type(value, " or ".join(map(union_tag, self._schema.branches)))


def _likeliest_first(branches: list[_BranchWriter], value: Value) -> list[_BranchWriter]:
    return sorted(branches, key=lambda branch: _rank(branch.schema, value))


def _rank(branch: Schema, value: Any) -> int:
    """Returns 0 for the branch that the value came from, and more for branches that are less like it."""
    if isinstance(value, NamedRecord):
        return 0 if isinstance(branch, Record) and branch.name == value.origin else 2
    if isinstance(value, dict):
        return 1 if isinstance(branch, Map if isinstance(value, MapValue) else Record) else 2
    if not isinstance(branch, Scalar) or isinstance(value, list):
        return 2
    if isinstance(value, Stored):
        return 0 if origin_of(branch) == value.origin else 2
    value_type, branch_type = type_of(value), branch.type
    if value_type == branch_type:
        return 1 if branch.name else 0
    return 1 if value_type in INTEGER_BITS and branch_type in (INT, BIGINT) else 2
