"""Maps Avro's scalar types to Spark's and back, as Spark's own Avro reader and writer do."""

import math

from worker.formats.connect_times import TimeUnit, time_unit
from worker.records import types
from worker.records.errors import RecordError
from worker.records.types import DataType, DecimalType, describe
from worker.schemas.model import Attributes, Record, Scalar, Schema

_MOST_PLACES = 1_000
PRIMITIVES: dict[str, DataType] = {
    "null": types.NULL,
    "boolean": types.BOOLEAN,
    "int": types.INT,
    "long": types.BIGINT,
    "float": types.FLOAT,
    "double": types.DOUBLE,
    "string": types.STRING,
    "bytes": types.BINARY,
}
_TEMPORAL: dict[tuple[str, str], TimeUnit] = {
    ("int", "date"): TimeUnit(types.DATE),
    ("long", "timestamp-millis"): TimeUnit(types.TIMESTAMP, 1000),
    ("long", "timestamp-micros"): TimeUnit(types.TIMESTAMP),
    ("long", "local-timestamp-millis"): TimeUnit(types.TIMESTAMP_NTZ, 1000),
    ("long", "local-timestamp-micros"): TimeUnit(types.TIMESTAMP_NTZ),
}
_DEFINITIONS: dict[DataType, Attributes] = {
    **{kind: {"type": name} for name, kind in PRIMITIVES.items()},
    **{kind: {"type": "int"} for kind in (types.TINYINT, types.SMALLINT)},
    **{
        unit.type: {"type": primitive, "logicalType": logical}
        for (primitive, logical), unit in _TEMPORAL.items()
        if unit.spark == 1
    },
}


def scalar_for(definition: Attributes, name: str | None = None) -> Scalar:
    """Parses a scalar type. An unknown or invalid logical type is ignored, as the specification says."""
    kind, logical = str(definition["type"]), str(definition.get("logicalType"))
    found = PRIMITIVES[{"enum": "string", "fixed": "bytes"}.get(kind, kind)]
    if (kind, logical) in _TEMPORAL:
        found = _TEMPORAL[kind, logical].type
    elif recoded := _recoded_type(definition):
        return Scalar(recoded, definition, name, restricted=True, raw_type=found)
    elif (kind, logical) == ("fixed", "uuid") and definition["size"] == 16:
        found = types.STRING
    elif kind in ("bytes", "fixed") and logical == "decimal":
        found = _decimal_type(definition) or found
    is_plain = definition.keys() == {"type"}
    return Scalar(found, {} if is_plain else definition, name, bool(name) or "logicalType" in definition)


def _recoded_type(definition: Attributes) -> DataType | None:
    """The type of what Connect's converters write, where Avro itself sees only an integer or bytes."""
    if unit := _named_unit(definition):
        return unit.type
    precision, scale = definition.get("precision"), definition.get("scale")
    is_decimal = (definition["type"], definition.get("logicalType")) == ("bytes", "decimal")
    if is_decimal and type(precision) is int and type(scale) is int and 0 < precision < scale <= _MOST_PLACES:
        # Oracle's NUMBER comes as decimal(64,127), whose precision counts only the significant digits.
        return DecimalType(max(precision, types.MAX_PRECISION) + scale, scale)
    return None


def _named_unit(definition: Attributes) -> TimeUnit | None:
    return time_unit(definition.get("connect.name"), {"int": 32, "long": 64}.get(definition["type"], 0))


def _decimal_type(definition: Attributes) -> DecimalType | None:
    precision, scale = definition.get("precision"), definition.get("scale", 0)
    most = (8 * definition["size"] - 1) * math.log10(2) if definition["type"] == "fixed" else math.inf
    if type(precision) is int and type(scale) is int and 0 < precision <= most and 0 <= scale <= precision:
        return DecimalType(precision, scale)
    return None


def definition_of(scalar: Scalar) -> Attributes:
    """Returns the definition that was parsed, or else the Avro type that holds all of the Spark type."""
    kind = scalar.type
    if definition := scalar.attributes or _DEFINITIONS.get(kind):
        return definition
    if isinstance(kind, DecimalType):
        return {"type": "bytes", "logicalType": "decimal", "precision": kind.precision, "scale": kind.scale}
    if kind is types.MIXED:
        problem = "Avro has no type for a field that can hold any JSON"
        raise RecordError(
            "AVRO_TYPE", f"{problem}; cast it, apply to_json, or give the output a schema: FILE"
        )
    raise RecordError("AVRO_TYPE", f"Avro has no type for {describe(kind)}; cast it to one that it has")


def kind_of(scalar: Scalar) -> str:
    """Returns the name of the scalar's Avro type: a primitive's name, "enum" or "fixed"."""
    return str(definition_of(scalar)["type"])


def temporal(scalar: Scalar) -> TimeUnit | None:
    definition = definition_of(scalar)
    return _TEMPORAL.get((kind_of(scalar), str(definition.get("logicalType")))) or _named_unit(definition)


def union_tag(schema: Schema) -> str:
    """Returns what tells a union's branches apart. No two branches may have the same tag."""
    if isinstance(schema, Scalar):
        return schema.name or kind_of(schema)
    return schema.name or "record" if isinstance(schema, Record) else type(schema).__name__.lower()
