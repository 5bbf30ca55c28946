"""Between Avro's types and Spark's, as Spark's own Avro reader and writer map them."""

from worker.formats.avro.schema import Array, Field, Map, Record, Scalar, Schema, is_null, nullable
from worker.records import types
from worker.records.errors import RecordError
from worker.records.types import ArrayType, DataType, DecimalType, IntervalType, MapType, StructType, describe

_PLAIN: dict[str, DataType] = {
    "null": types.NULL,
    "boolean": types.BOOLEAN,
    "int": types.INT,
    "long": types.BIGINT,
    "float": types.FLOAT,
    "double": types.DOUBLE,
    "string": types.STRING,
    "bytes": types.BINARY,
}
# With how many of Spark's units make one of Avro's.
_TEMPORAL: dict[tuple[str, str], tuple[DataType, int]] = {
    ("int", "date"): (types.DATE, 1),
    ("long", "timestamp-millis"): (types.TIMESTAMP, 1000),
    ("long", "timestamp-micros"): (types.TIMESTAMP, 1),
    ("long", "local-timestamp-millis"): (types.TIMESTAMP_NTZ, 1000),
    ("long", "local-timestamp-micros"): (types.TIMESTAMP_NTZ, 1),
}
_KIND_OF: dict[DataType, str] = {kind: name for name, kind in _PLAIN.items()}
_KIND_OF |= {types.TINYINT: "int", types.SMALLINT: "int"}


def temporal(scalar: Scalar) -> tuple[DataType, int] | None:
    return _TEMPORAL.get((scalar.kind, str(scalar.attributes.get("logicalType"))))


def scalar_type(scalar: Scalar) -> DataType:
    if found := temporal(scalar):
        return found[0]
    attributes = scalar.attributes
    if scalar.kind in ("bytes", "fixed") and attributes.get("logicalType") == "decimal":
        precision, scale = attributes.get("precision"), attributes.get("scale", 0)
        if isinstance(precision, int) and isinstance(scale, int) and 0 <= scale <= precision:
            return DecimalType(precision, scale)
    return _PLAIN[{"enum": "string", "fixed": "bytes"}.get(scalar.kind, scalar.kind)]


def possible_types(schema: Schema, within: tuple[Schema, ...] = ()) -> list[DataType]:
    """The types that a value which is not null can have: one, or more in a union of unlike branches."""
    if schema in within:
        return [types.NULL]  # No type of Spark's contains itself.
    within = (*within, schema)
    match schema:
        case Scalar():
            return [scalar_type(schema)]
        case Array():
            return [ArrayType(_one_type(schema.items, within))]
        case Map():
            return [MapType(types.STRING, _one_type(schema.items, within))]
        case Record():
            return [StructType(tuple((each.name, _one_type(each.schema, within)) for each in schema.fields))]
    branches = [branch for branch in schema.branches if not is_null(branch)]
    found = list(dict.fromkeys(kind for branch in branches for kind in possible_types(branch, within)))
    for narrow, wide in ((types.INT, types.BIGINT), (types.FLOAT, types.DOUBLE)):
        if set(found) == {narrow, wide}:
            return [wide]
    return found or [types.NULL]


def _one_type(schema: Schema, within: tuple[Schema, ...]) -> DataType:
    """A mixture inside an array or a struct is text, as it is in JSON."""
    found = possible_types(schema, within)
    return found[0] if len(found) == 1 else types.STRING


def schema_for(kind: DataType) -> Schema:
    """Spark does not tell us whether what is inside a computed array, map or struct can be null."""
    match kind:
        case ArrayType(element):
            return Array(nullable(schema_for(element)))
        case MapType(types.STRING, entry):
            return Map(nullable(schema_for(entry)))
        case StructType(fields):
            return Record(None, [Field(name, nullable(schema_for(each))) for name, each in fields])
        case DecimalType(precision, scale):
            return Scalar(
                "bytes", {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
            )
        case MapType() | IntervalType():
            raise RecordError(
                "AVRO_TYPE", f"Avro has no type for {describe(kind)}; cast it to one that it has"
            )
    for (name, logical), found in _TEMPORAL.items():
        if found == (kind, 1):
            return Scalar(name, {"type": name, "logicalType": logical})
    return Scalar(_KIND_OF[kind])


def common_type(first: DataType | None, second: DataType | None) -> DataType | None:
    """The one type that both are, but for their nulls. None if there is none."""
    match first, second:
        case (types.NULL, other) | (other, types.NULL):
            return other
        case ArrayType(), ArrayType() if element := common_type(first.element, second.element):
            return ArrayType(element)
        case MapType(), MapType() if entry := common_type(first.value, second.value):
            return MapType(first.key, entry)
        case StructType(), StructType() if dict(first.fields).keys() == dict(second.fields).keys():
            fields = [(name, common_type(kind, dict(second.fields)[name])) for name, kind in first.fields]
            known = tuple((name, kind) for name, kind in fields if kind)
            return StructType(known) if len(known) == len(fields) else None
    return first if first == second else None


def has_gaps(kind: DataType) -> bool:
    """Whether a nested type has a part of which nothing is known, as where a schema recurses."""
    match kind:
        case ArrayType(inner) | MapType(_, inner):
            parts = [inner]
        case StructType(fields):
            parts = [each for _, each in fields]
        case _:
            parts = []
    return any(part is types.NULL or has_gaps(part) for part in parts)
