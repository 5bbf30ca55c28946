"""Between Connect's scalar types and Spark's."""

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
# With how many of Spark's units make one of theirs. A computed value gets the first that has its type.
_TEMPORAL: dict[tuple[str, str], tuple[DataType, int]] = {
    ("int32", "org.apache.kafka.connect.data.Date"): (types.DATE, 1),
    ("int64", "org.apache.kafka.connect.data.Timestamp"): (types.TIMESTAMP, 1000),
    ("int32", "io.debezium.time.Date"): (types.DATE, 1),
    ("int64", "io.debezium.time.MicroTimestamp"): (types.TIMESTAMP_NTZ, 1),
    ("int64", "io.debezium.time.Timestamp"): (types.TIMESTAMP_NTZ, 1000),
}
_DEFINITIONS: dict[DataType, Attributes] = {
    **{kind: {"type": name} for name, kind in PRIMITIVES.items()},
    **{kind: {"type": a, "name": b, "version": 1} for (a, b), (kind, _) in reversed(_TEMPORAL.items())},
}


def scalar_for(definition: Attributes) -> Scalar:
    """Raises KeyError, TypeError or ValueError for a definition that Connect would refuse."""
    kind, named = PRIMITIVES[definition["type"]], (definition["type"], definition.get("name", ""))
    if named == ("bytes", _DECIMAL):
        scale = max(scale_of(definition), 0)
        precision = int(definition["parameters"].get(PRECISION, MAX_PRECISION)) - min(scale_of(definition), 0)
        if not 0 < precision <= MOST_DIGITS or abs(scale_of(definition)) > MOST_DIGITS:
            raise ValueError
        kind = DecimalType(max(precision, scale), scale)
    elif named in _TEMPORAL:
        kind = _TEMPORAL[named][0]
    # A replaced value keeps its type's name only where the name says no more than Spark's type does.
    harmless = {"type", "name", "version"} if named in _TEMPORAL else {"type"}
    return Scalar(kind, definition, restricted=not definition.keys() <= harmless)


def definition_of(scalar: Scalar) -> Attributes:
    """As it was parsed, or else the Connect type for its Spark type."""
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


def unit_of(definition: Attributes) -> int:
    """How many of Spark's days or microseconds make one of this date's or timestamp's units."""
    return _TEMPORAL[definition["type"], definition["name"]][1]
