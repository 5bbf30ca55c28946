"""Finds one type for all of a lookup table's rows, as a derived schema needs, and fits each row to it."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from worker.records.conversion import from_record, to_record, type_of
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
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
    is_temporal,
)
from worker.records.values import MapValue, Typed, Value
from worker.tables.layout import Layout
from worker.tables.matching import number_key, spelling
from worker.tables.objects import NOT_FINITE


def example_of(kind: DataType) -> Value:
    """Returns a value that has this type and no data. The null type counts as text, as in Spark."""
    if isinstance(kind, StructType):
        return {name: example_of(field) for name, field in kind.fields}
    if isinstance(kind, ArrayType):
        return [example_of(kind.element)]
    return Typed(STRING if kind is NULL else kind, None)


def merged_type(rows: Iterable[Value], layout: Layout) -> DataType:
    """Merges the rows' types. The fields that the layout names are included, even if no row has them."""
    if layout.row_type:
        return layout.row_type
    unlike = [*{type_of(row): row for row in rows}.values()]
    merged = type_of(unlike or [{}])
    assert isinstance(merged, ArrayType)
    row = example_of(merged.element)
    if not isinstance(row, dict | list):
        return merged.element
    for path, stated in [*((path, None) for path in layout.fields), *layout.types]:
        if not layout.fields or any(map(path.overlaps, layout.fields)):
            row = editor(path.parts, layout.case_sensitive, _stated_or_found, Creates.MISSING)(row, stated)
    return type_of(row)


def _stated_or_found(found: Value, parent: Value, stated: DataType | None) -> Value:
    return example_of(stated or NULL) if stated or found is None else found


def fitted(value: Value, kind: DataType, path: tuple[str, ...] = ()) -> Value:
    """Converts a value to this type, without the fields that the type lacks. Raises RecordError."""
    if value is None:
        return None
    if isinstance(kind, StructType) and isinstance(value, dict):
        return {name: fitted(value.get(name), field, (*path, name)) for name, field in kind.fields}
    if isinstance(kind, MapType) and isinstance(value, dict):
        return MapValue({name: fitted(entry, kind.value, path) for name, entry in value.items()})
    if isinstance(kind, ArrayType) and isinstance(value, list):
        return [fitted(element, kind.element, path) for element in value]
    if isinstance(kind, DecimalType):
        if (number := exact_decimal(value, kind)) is None:
            raise _does_not_fit(value, kind, path)
        return number
    if kind is DOUBLE and type(value) is str and value in NOT_FINITE:
        return Typed(DOUBLE, float(value))
    fits_bits = type(value) is int and (value if value >= 0 else ~value).bit_length() < INTEGER_BITS.get(
        kind, 0
    )
    if not (fits_bits or _widens(type_of(value), kind)):
        raise _does_not_fit(value, kind, path)
    bare, hold = from_record(kind)(value), to_record(kind)
    return hold(bare) if hold else bare


def require_known_fields(
    value: Value, kind: DataType, stated: Sequence[FieldPath], path: tuple[str, ...] = ()
) -> None:
    """Raises RecordError if `fitted` would drop a value, except where a stated type leaves it out."""
    if isinstance(kind, StructType) and isinstance(value, dict):
        if any(map(FieldPath(path).lies_in, stated)):
            return
        fields = dict(kind.fields)
        for name, inner in value.items():
            if name in fields and isinstance(inner, dict | list):
                require_known_fields(inner, fields[name], stated, (*path, name))
            elif name not in fields and inner is not None:  # Its name can be data, so it is left out.
                raise RecordError(
                    "TABLE_TYPE_MISMATCH",
                    "the row has a field that the output's schema lacks; list the wanted "
                    "ones under `fields`, or restart the worker if the table has changed",
                )
    elif isinstance(kind, ArrayType) and isinstance(value, list):
        for element in value:
            require_known_fields(element, kind.element, stated, path)


def exact_decimal(value: Value, kind: DecimalType) -> Typed | None:
    """A number as a decimal of this type, or None if the type cannot hold all its digits."""
    if not is_numeric(type_of(value)):
        return None
    number = Decimal(number_key(spelling(value)))
    if not number.is_finite() or -int(number.as_tuple().exponent) > kind.scale:
        return None
    if number and number.adjusted() >= kind.precision - kind.scale:
        return None
    return Typed(kind, from_record(kind)(number))


def _widens(actual: DataType, kind: DataType) -> bool:
    if kind in (actual, STRING):
        return True
    return is_numeric(actual) if kind is DOUBLE else kind is BIGINT and actual in INTEGER_BITS


def _does_not_fit(value: Value, kind: DataType, path: tuple[str, ...]) -> RecordError:
    name = ".".join(path)
    if isinstance(kind, DecimalType):
        cure = "state `double` or a wider decimal for it under `types`"
    elif is_temporal(kind) and isinstance(value, str):
        cure = "state `string` for it under `types`"
    else:
        cure = "state its type under `types`, or restart the worker if the table has changed"
    subject = f"the row's field {name!r}" if name else "the row"
    return RecordError(
        "TABLE_TYPE_MISMATCH", f"{subject} does not fit {kind}, its type in the output's schema; {cure}"
    )
