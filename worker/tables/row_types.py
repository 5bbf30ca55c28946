"""One type for all of a table's rows, which a derived schema needs."""

from collections.abc import Iterable
from decimal import Decimal

from worker.records.conversion import from_record, to_record, type_of
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.types import (
    BIGINT,
    DOUBLE,
    INTEGER_BITS,
    NULL,
    STRING,
    ArrayType,
    DataType,
    DecimalType,
    MapType,
    StructType,
    is_numeric,
)
from worker.records.values import MapValue, Record, Spelled, Typed, Value
from worker.tables.layout import Layout
from worker.tables.matching import spelling


def specimen(kind: DataType) -> Value:
    """A value that holds nothing but this type. What has only ever been null counts as text, as in Spark."""
    if isinstance(kind, StructType):
        return {name: specimen(field) for name, field in kind.fields}
    if isinstance(kind, ArrayType):
        return [specimen(kind.element)]
    return Typed(STRING if kind is NULL else kind, None)


def merged_type(rows: Iterable[Record], layout: Layout) -> DataType:
    """The rows' types merged. The fields that are named are in it, even if no row has them."""
    merged = type_of([{}, *{type_of(row): row for row in rows}.values()])
    assert isinstance(merged, ArrayType)
    row = specimen(merged.element)
    for path, stated in [*((path, None) for path in layout.fields), *layout.types]:
        if not layout.fields or any(map(path.overlaps, layout.fields)):
            row = editor(path.parts, layout.case_sensitive, _stated_or_found, Creates.MISSING)(row, stated)
    return type_of(row)


def _stated_or_found(found: Value, parent: Value, stated: DataType | None) -> Value:
    return specimen(stated or NULL) if stated or found is None else found


def fitted(value: Value, kind: DataType) -> Value:
    """The value as one of this type. Fields that the type lacks are left out."""
    if value is None:
        return None
    if isinstance(kind, StructType) and isinstance(value, dict):
        return {name: fitted(value.get(name), field) for name, field in kind.fields}
    if isinstance(kind, MapType) and isinstance(value, dict):
        return MapValue({name: fitted(entry, kind.value) for name, entry in value.items()})
    if isinstance(kind, ArrayType) and isinstance(value, list):
        return [fitted(element, kind.element) for element in value]
    if isinstance(kind, DecimalType) and type(value) in (Spelled, int):
        number = Decimal(spelling(value))
        if number.adjusted() < kind.precision - kind.scale and -int(number.as_tuple().exponent) <= kind.scale:
            return Typed(kind, from_record(kind)(number))
    fits_bits = type(value) is int and (value if value >= 0 else ~value).bit_length() < INTEGER_BITS.get(
        kind, 0
    )
    if not (fits_bits or _widens(type_of(value), kind)):
        raise RecordError(
            "TABLE_TYPE_MISMATCH",
            "the row has a value of another type than the table had when the output's schema was derived; "
            "restart the worker, or state the type under `types`",
        )
    bare, hold = from_record(kind)(value), to_record(kind)
    return hold(bare) if hold else bare


def _widens(own: DataType, kind: DataType) -> bool:
    if kind in (own, STRING):
        return True
    if kind is DOUBLE:
        return is_numeric(own)
    if isinstance(kind, DecimalType):
        return own in INTEGER_BITS or (isinstance(own, DecimalType) and own.scale <= kind.scale)
    return kind is BIGINT and own in INTEGER_BITS
