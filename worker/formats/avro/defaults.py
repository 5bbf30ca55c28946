"""A field's default, which a schema writes in JSON of its own kind."""

from typing import Any

from worker.formats.avro.reading import Reader
from worker.formats.avro.scalars import write_long
from worker.formats.avro.schema import Array, Map, Record, Scalar, Schema, Union
from worker.records.paths import MISSING
from worker.records.values import MapValue, Value

_CLASSES: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    "int": (int,),
    "long": (int,),
    "float": (int, float),
    "double": (int, float),
}


def fitted_default(default: Any, schema: Schema) -> Any:
    """The default without the fields that the schema has lost, or MISSING if it is not of that type."""
    match schema:
        case Union():
            # Older readers hold a default to the first branch.
            return fitted_default(default, schema.branches[0]) if schema.branches else MISSING
        case Array() if isinstance(default, list):
            items = [fitted_default(item, schema.items) for item in default]
            return MISSING if MISSING in items else items
        case Map() if isinstance(default, dict):
            entries = {key: fitted_default(item, schema.items) for key, item in default.items()}
            return MISSING if MISSING in entries.values() else entries
        case Record() if isinstance(default, dict):
            given = [
                each for each in schema.fields if each.name in default or "default" not in each.attributes
            ]
            entries = {each.name: fitted_default(default.get(each.name), each.schema) for each in given}
            return MISSING if MISSING in entries.values() else entries
        case Scalar() if type(default) in _CLASSES.get(schema.kind, (str,)):
            is_unknown_symbol = schema.kind == "enum" and default not in schema.attributes["symbols"]
            return MISSING if is_unknown_symbol else default
    return MISSING


def default_value(default: Any, schema: Schema) -> Value:
    """The default as a record value, or MISSING if it is not of that type."""
    if isinstance(schema, Union):
        values = (default_value(default, branch) for branch in schema.branches)
        return next((value for value in values if value is not MISSING), MISSING)
    match schema, default:
        case Array(), list():
            return [default_value(item, schema.items) for item in default]
        case Map(), dict():
            return MapValue({key: default_value(item, schema.items) for key, item in default.items()})
        case Record(), dict():
            given = [each for each in schema.fields if each.name in default]
            return {each.name: default_value(default[each.name], each.schema) for each in given}
        case Scalar("bytes" | "fixed"), str():
            # Each character stands for one byte.
            data, out = default.encode("latin-1", "replace"), bytearray()
            if schema.kind == "bytes":
                write_long(len(data), out)
            elif len(data) != schema.attributes["size"]:
                return MISSING
            return Reader(schema).read(bytes(out + data))
    return fitted_default(default, schema)
