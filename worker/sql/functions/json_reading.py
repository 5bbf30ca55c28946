"""`from_json`."""

import re
from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any

from worker.records.types import (
    BINARY,
    BOOLEAN,
    DATE,
    FLOATING,
    INTEGER_BITS,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    TINYINT,
    ArrayType,
    DataType,
    DecimalType,
    MapType,
    StructType,
    describe,
    is_nested,
)
from worker.sql import casts
from worker.sql.calendar import text
from worker.sql.calendar.days import SECOND
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Family, Prepared
from worker.sql.errors import ExpressionError
from worker.sql.functions.format_options import FormatOptions
from worker.sql.functions.json_queries import json_text
from worker.sql.java import utf16
from worker.sql.java.jackson import BLANKS, INFINITIES, JacksonReader, JsonNumber, rewritten
from worker.sql.java.numbers import wrap
from worker.sql.limits import reserve_elements
from worker.sql.syntax.parser import parse_schema

family = Family("JSON and URLs")

# Each option's field of JacksonReader, and its default.
LENIENCIES = {
    "allowBackslashEscapingAnyCharacter": ("any_escape", False),
    "allowComments": ("comments", False),
    "allowNonNumericNumbers": ("non_numeric_numbers", True),
    "allowNumericLeadingZeros": ("leading_zeros", False),
    "allowSingleQuotes": ("single_quotes", True),
    "allowUnquotedControlChars": ("control_characters", False),
    "allowUnquotedFieldNames": ("unquoted_names", False),
}
_NOT_FINITE = {"NaN": "NaN", "Infinity": "Infinity", "-Infinity": "-Infinity", **INFINITIES}
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")

# Makes a parsed value into a typed one, or raises ValueError. The list notes the fields left null.
_Convert = Callable[[Any, list[str]], Any]
_Leaf = Callable[[Any], Any]


@family.rule(spends=True)
def from_json(
    call: Call,
    json: Code,
    schema: Annotated[Code, STRING, CONSTANT, Prepared(parse_schema)],
    options: Annotated[Code, CONSTANT] | None = None,
) -> Code:
    """Reads JSON text as a struct, array or map. A field that is missing or does not fit its type is null.

    The options are `mode` (`FAILFAST` fails the record instead), `columnNameOfCorruptRecord`, `dateFormat`,
    `timestampFormat`, `timestampNTZFormat`, `timeZone`, and Spark's `allow…` options.

    from_json('{"id": 7, "lat": "north"}', 'id INT, lat DOUBLE') => {"id":7,"lat":null}
    from_json('["1.3.24"]', 'ARRAY<DATE>', map('dateFormat', 'd.M.yy')) => ["2024-03-01"]
    """
    if schema.value is None:
        raise ExpressionError("INVALID_SCHEMA", "'from_json' needs a schema that is not null")
    if not is_nested(schema.value):
        raise call.mismatch("needs the schema of a STRUCT, ARRAY or MAP")
    chosen = FormatOptions(call, options, "mode", "columnNameOfCorruptRecord", *LENIENCIES)
    return call.apply(
        schema.value, _JsonParser(call, schema.value, chosen).parse, json_text(call, json), nullable=True
    )


def lenient_reader(options: FormatOptions) -> JacksonReader:
    return JacksonReader(**{field: options.flag(name, usual) for name, (field, usual) in LENIENCIES.items()})


class _JsonParser:
    def __init__(self, call: Call, schema: DataType, options: FormatOptions) -> None:
        self._fails_fast = options.fails_fast()
        self._call = call
        self._options = options
        self._reader = lenient_reader(options)
        self._convert = self._converter(schema)
        self._takes_lone_struct = isinstance(schema, ArrayType) and isinstance(schema.element, StructType)

        fields = schema.fields if isinstance(schema, StructType) else None
        self._unreadable = None if fields is None else (None,) * len(fields)
        self._corrupt_index = options.corrupt_index(schema)

    def parse(self, written: str) -> Any:
        if not written.strip(BLANKS):
            return None
        misfits: list[str] = []
        try:
            value = self._reader.read(written)
            result = self._convert(
                [value] if self._takes_lone_struct and type(value) is tuple else value, misfits
            )
        except ValueError:
            result = None
        is_corrupt = result is None or bool(misfits)
        if is_corrupt and self._fails_fast:
            raise ExpressionError("MALFORMED_RECORD_IN_PARSING", "the text is not JSON that fits the schema")
        if result is None:
            result = self._unreadable
        if (at := self._corrupt_index) is not None:
            return (*result[:at], written if is_corrupt else None, *result[at + 1 :])
        return result

    def _converter(self, kind: DataType) -> _Convert:
        match kind:
            case StructType(fields):
                return _guarded(tuple, _struct([(name, self._converter(field)) for name, field in fields]))
            case ArrayType(element):
                return _guarded(list, _array(self._converter(element)))
            case MapType(key, entry):
                if key is not STRING:
                    raise self._call.mismatch("needs maps whose keys are STRING")
                return _guarded(tuple, _map(self._converter(entry)))
        leaves = self._leaves(kind)

        def convert(value: Any, _: list[str]) -> Any:
            if value is None:
                return None
            try:
                result = leaves[type(value)](value)
            except (KeyError, ArithmeticError, ExpressionError):
                result = None
            if result is None:
                raise ValueError
            return result

        return convert

    def _leaves(self, kind: DataType) -> dict[type, _Leaf]:
        """How each class of parsed value becomes this type. None, or an error, is a misfit."""
        if kind is STRING:
            return {str: utf16.well_formed} | dict.fromkeys((int, bool, JsonNumber, list, tuple), rewritten)
        if kind is BOOLEAN:
            return {bool: bool}
        if kind is TINYINT:
            return {int: lambda number: wrap(number, 8) if -128 <= number <= 255 else None}
        if kind in INTEGER_BITS:
            return {int: lambda number: number if number == wrap(number, INTEGER_BITS[kind]) else None}
        if kind in FLOATING:
            narrow = casts.converter(STRING, kind)
            named = _NOT_FINITE if self._reader.non_numeric_numbers else {}
            return {
                int: lambda number: narrow(str(number)),
                JsonNumber: narrow,
                str: lambda name: float(named[name]),
            }
        if isinstance(kind, DecimalType):
            fit = casts.converter(STRING, kind)
            return dict.fromkeys((int, JsonNumber, str), lambda number: _decimal(str(number), fit))
        if kind is BINARY:
            return {str: lambda written: b64decode(written.strip(BLANKS), validate=True)}
        if kind is DATE:
            return {str: self._options.time_reader(kind) if self._options.text("dateFormat") else _date}
        if kind is TIMESTAMP:
            return {
                str: self._options.time_reader(kind),
                int: lambda seconds: wrap(seconds * SECOND, 64) if seconds == wrap(seconds, 64) else None,
            }
        if kind is TIMESTAMP_NTZ:
            return {str: self._options.time_reader(kind)}
        raise ExpressionError("UNSUPPORTED_FEATURE.JSON_TYPE", f"'from_json' cannot read {describe(kind)}")


def _date(written: str) -> int | None:
    days = text.parse_date(written)
    # Spark 1.5 wrote a date as its number of days.
    if days is None and re.fullmatch("[+-]?[0-9]{1,9}", written):
        return int(written)
    return days


def _decimal(written: str, fit: Callable[[str], Decimal]) -> Decimal | None:
    digits = written.replace(",", "")
    return fit(digits) if _DECIMAL.fullmatch(digits) else None


def _guarded(expected: type, convert: _Convert) -> _Convert:
    def guarded(value: Any, misfits: list[str]) -> Any:
        if value is None:
            return None
        if type(value) is not expected:
            raise ValueError
        return convert(value, misfits)

    return guarded


def _struct(fields: list[tuple[str, _Convert]]) -> _Convert:
    places = {name: (index, convert) for index, (name, convert) in enumerate(fields)}

    def struct(pairs: tuple[tuple[str, Any], ...], misfits: list[str]) -> tuple[Any, ...]:
        reserve_elements(len(fields))
        row = [None] * len(fields)
        for name, value in pairs:
            if place := places.get(name):
                try:
                    row[place[0]] = place[1](value, misfits)
                except ValueError:
                    misfits.append(name)
        return tuple(row)

    return struct


def _array(convert: _Convert) -> _Convert:
    return lambda elements, misfits: [convert(element, misfits) for element in elements]


def _map(convert: _Convert) -> _Convert:
    def entries(pairs: tuple[tuple[str, Any], ...], misfits: list[str]) -> dict[str, Any]:
        converted = {utf16.well_formed(name): convert(value, misfits) for name, value in pairs}
        if len(converted) < len(pairs):
            raise ExpressionError("DUPLICATED_MAP_KEY", "'from_json' cannot read a repeated name into a map")
        return converted

    return entries
