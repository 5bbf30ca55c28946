"""Maps Kafka Connect's scalar types to Spark's and back."""

from worker.formats.connect_times import TIME_UNITS, TimeUnit, time_unit
from worker.records import types
from worker.records.errors import RecordError
from worker.records.types import MAX_PRECISION, DataType, DecimalType, describe
from worker.schemas.model import Attributes, Scalar

MOST_DIGITS = 1_000
PRECISION = "connect.decimal.precision"
_DECIMAL = "org.apache.kafka.connect.data.Decimal"

PRIMITIVES: dict[str, DataType] = {
    "boolean": types.BOOLEAN,
    "int8": types.TINYINT,
    "int16": types.SMALLINT,
    "int32": types.INT,
    "int64": types.BIGINT,
    "float": types.FLOAT,
    "double": types.DOUBLE,
    "string": types.STRING,
    "bytes": types.BINARY,
}
_DEFINITIONS: dict[DataType, Attributes] = {
    **{kind: {"type": name} for name, kind in PRIMITIVES.items()},
    **{
        unit.type: {"type": "int32" if unit.type is types.DATE else "int64", "name": name, "version": 1}
        for name, unit in reversed(TIME_UNITS.items())
    },
}


def scalar_for(definition: Attributes) -> Scalar:
    """Parses a scalar type. Raises KeyError, TypeError or ValueError if Connect would refuse it."""
    kind, named = PRIMITIVES[definition["type"]], (definition["type"], definition.get("name", ""))
    if named == ("bytes", _DECIMAL):
        scale = max(scale_of(definition), 0)
        precision = int(definition["parameters"].get(PRECISION, MAX_PRECISION)) - min(scale_of(definition), 0)
        if not 0 < precision <= MOST_DIGITS or abs(scale_of(definition)) > MOST_DIGITS:
            raise ValueError
        kind = DecimalType(max(precision, scale), scale)
    elif unit := unit_of(definition):
        kind = unit.type
    # A replaced value keeps its type's name only where the name says no more than Spark's type does.
    harmless = {"type", "name", "version"} if types.is_temporal(kind) else {"type"}
    is_recoded = (unit := unit_of(definition)) is not None and unit.own > 1
    restricted = is_recoded or not definition.keys() <= harmless
    return Scalar(kind, definition, restricted=restricted, raw_type=types.BIGINT if is_recoded else None)


def definition_of(scalar: Scalar) -> Attributes:
    """Returns the definition that was parsed, or else the Connect type for the scalar's Spark type."""
    kind = scalar.type
    if definition := scalar.attributes or _DEFINITIONS.get(kind):
        return definition
    if isinstance(kind, DecimalType):
        parameters = {"scale": str(kind.scale), PRECISION: str(kind.precision)}
        return {"type": "bytes", "name": _DECIMAL, "version": 1, "parameters": parameters}
    raise no_type_for("a field that can hold any JSON" if kind is types.MIXED else describe(kind))


def no_type_for(what: str) -> RecordError:
    advice = "cast it, apply to_json, or give the output a schema: FILE"
    return RecordError("CONNECT_TYPE", f"Connect has no type for {what}; {advice}")


def scale_of(definition: Attributes) -> int:
    return int(definition["parameters"]["scale"])


def unit_of(definition: Attributes) -> TimeUnit | None:
    """Returns the unit of a date or a timestamp, and None for any other type."""
    return time_unit(definition.get("name"), types.INTEGER_BITS.get(PRIMITIVES[definition["type"]], 0))
