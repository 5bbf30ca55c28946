"""How a field of CSV or XML becomes a typed value, and which type Spark infers for one."""

import re
from collections.abc import Callable
from typing import Any

from worker.records.types import (
    BIGINT,
    BINARY,
    BOOLEAN,
    DATE,
    DOUBLE,
    FLOATING,
    INT,
    INTEGER_BITS,
    MAX_PRECISION,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    DecimalType,
    StructType,
    describe,
)
from worker.sql.call import Call
from worker.sql.casts import converter, null_on_error
from worker.sql.code import Code
from worker.sql.errors import ExpressionError
from worker.sql.functions.format_options import FormatOptions

# Gives None for text that does not fit the type.
FieldReader = Callable[[str], Any]

_INTEGER = re.compile("[+-]?[0-9]+")
_INFINITIES = {"Inf": "Infinity", "-Inf": "-Infinity"}
_BOOLEANS = {"true": True, "false": False}


def struct_schema(call: Call, schema: Code) -> StructType:
    if not isinstance(schema.value, StructType):
        raise ExpressionError("INVALID_SCHEMA", f"'{call.name}' needs the schema of a STRUCT")
    return schema.value


def field_reader(call: Call, kind: DataType, options: FormatOptions) -> FieldReader:
    if kind in (STRING, BINARY):
        return str if kind is STRING else str.encode
    if kind is BOOLEAN:
        return lambda text: _BOOLEANS.get(text.lower())
    if kind in (DATE, TIMESTAMP, TIMESTAMP_NTZ):
        return null_on_error(options.time_reader(kind))
    if not (kind in INTEGER_BITS or kind in FLOATING or isinstance(kind, DecimalType)):
        raise ExpressionError("UNSUPPORTED_DATATYPE", f"'{call.name}' cannot read {describe(kind)}")
    read = converter(STRING, kind, lenient=True)
    if kind in INTEGER_BITS:
        return lambda text: read(text) if _INTEGER.fullmatch(text) else None
    if kind in FLOATING:
        return lambda text: read(_INFINITIES.get(text, text))
    return lambda text: read(text.replace(",", "")) if text == text.strip() else None


def inferred_type(call: Call, text: str, options: FormatOptions, *, narrowest: DataType = INT) -> DataType:
    for kind in (narrowest, BIGINT, DOUBLE, DATE, TIMESTAMP, BOOLEAN):
        if kind is DOUBLE and _INTEGER.fullmatch(text) and len(text.lstrip("+-0")) <= MAX_PRECISION:
            return DecimalType(len(text.lstrip("+-0")), 0)
        is_time = kind is DATE and ":" in text and not options.text("dateFormat")
        if not is_time and field_reader(call, kind, options)(text) is not None:
            return kind
    return STRING
