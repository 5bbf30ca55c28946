"""From record values to Avro's binary encoding. What does not fit the schema fails; nothing is dropped."""

from typing import Any

from worker.formats.avro.defaults import default_value
from worker.formats.avro.reading import NamedRecord, Stored, origin_of
from worker.formats.avro.scalars import Write, scalar_writer, write_long, write_string
from worker.formats.avro.types import kind_of, union_tag
from worker.formats.fitting import Misfit, unknown_field, wrong_type
from worker.records.conversion import type_of
from worker.records.paths import MISSING
from worker.records.types import BIGINT, INT, INTEGER_BITS
from worker.records.values import MapValue, Value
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
MOST_FAILED_BRANCHES = 200_000


class BinaryEncoder:
    """Writes values of one schema, one at a time.

    A derived schema describes values that came with a schema: a field that is absent was removed, so it is
    null and not its default, and text is written as it came.
    """

    def __init__(self, schema: Schema, timezone: str = "UTC", *, derived: bool = False) -> None:
        self._timezone = timezone
        self._derived = derived
        self._records: dict[Record, Write] = {}
        self._failed_branches = 0
        self._write = self._writer(schema)

    def write(self, value: Value) -> bytes:
        out = bytearray()
        self._failed_branches = 0
        try:
            self._write(value, out)
        except Misfit as misfit:
            error = misfit.error("AVRO_MISMATCH")
        else:
            return bytes(out)
        raise error

    def _writer(self, schema: Schema) -> Write:
        match schema:
            case Record():
                return self._records.get(schema) or self._record(schema)
            case Array() | Map():
                return self._collection(schema)
            case Union():
                return self._union(schema)
            case Scalar() if self._derived and kind_of(schema) == "string":
                return write_string
        return scalar_writer(schema, self._timezone)

    def _record(self, schema: Record) -> Write:
        fields: list[tuple[str, Write, Value]] = []
        names = frozenset(each.name for each in schema.fields)

        def write_record(value: Value, out: bytearray) -> None:
            if not isinstance(value, dict):
                raise wrong_type(value, "a record")
            if not names.issuperset(value):
                raise unknown_field()
            try:
                for name, write, otherwise in fields:
                    if (each := value.get(name, otherwise)) is MISSING:
                        raise Misfit("is missing, and has no default")
                    write(each, out)
            except Misfit as misfit:
                misfit.path.append(name)
                raise

        self._records[schema] = write_record
        fields += [(each.name, self._writer(each.schema), self._if_absent(each)) for each in schema.fields]
        return write_record

    def _if_absent(self, field: Field) -> Value:
        if "default" in field.attributes and not self._derived:
            return default_value(field.attributes["default"], field.schema)
        return None if is_nullable(field.schema) else MISSING

    def _collection(self, schema: Array | Map) -> Write:
        write_item = self._writer(schema.items)

        def write_array(value: Value, out: bytearray) -> None:
            if not isinstance(value, list):
                raise wrong_type(value, "an array")
            if value:
                write_long(len(value), out)
                for item in value:
                    write_item(item, out)
            out.append(0)

        def write_map(value: Value, out: bytearray) -> None:
            if not isinstance(value, dict):
                raise wrong_type(value, "a map")
            if value:
                write_long(len(value), out)
                for key, item in value.items():
                    write_string(key, out)
                    write_item(item, out)
            out.append(0)

        return write_array if isinstance(schema, Array) else write_map

    def _union(self, schema: Union) -> Write:
        branches = [(branch, _index(at), self._writer(branch)) for at, branch in enumerate(schema.branches)]
        null = next((index for branch, index, _ in branches if is_null(branch)), None)
        others = [each for each in branches if not is_null(each[0])]

        def write_union(value: Value, out: bytearray) -> None:
            if value is None and null:
                out += null
                return None
            first, start = None, len(out)
            likeliest_first = (
                others if len(others) == 1 else sorted(others, key=lambda each: _rank(each[0], value))
            )
            for _, index, write in likeliest_first:
                try:
                    out += index
                    return write(value, out)
                except Misfit as misfit:
                    first = first or misfit
                    del out[start:]
                    self._failed_branches += 1
                    if self._failed_branches > MOST_FAILED_BRANCHES:
                        break
            raise first or wrong_type(value, " or ".join(map(union_tag, schema.branches)))

        return write_union


def _index(number: int) -> bytes:
    write_long(number, out := bytearray())
    return bytes(out)


def _rank(branch: Schema, value: Any) -> int:
    """0 for the branch that the value came from, and more the less like it the branch is."""
    if isinstance(value, NamedRecord):
        return 0 if isinstance(branch, Record) and branch.name == value.origin else 2
    if isinstance(value, dict):
        return 1 if isinstance(branch, Map if isinstance(value, MapValue) else Record) else 2
    if not isinstance(branch, Scalar) or isinstance(value, list):
        return 2
    if isinstance(value, Stored):
        return 0 if origin_of(branch) == value.origin else 2
    own, held = type_of(value), branch.type
    if own == held:
        return 1 if branch.name else 0
    return 1 if own in INTEGER_BITS and held in (INT, BIGINT) else 2
