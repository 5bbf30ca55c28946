"""The types and values of numbers, strings and typed literals."""

import math
import re
from decimal import Decimal
from typing import Any

from worker.records.types import (
    BIGINT,
    BINARY,
    DATE,
    DOUBLE,
    FLOAT,
    INT,
    INTEGER_BITS,
    MAX_PRECISION,
    SMALLINT,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    TINYINT,
    DataType,
)
from worker.sql.calendar import text as calendar
from worker.sql.calendar.zones import zone_named
from worker.sql.decimals import fitter, type_of_literal
from worker.sql.errors import ExpressionError
from worker.sql.java.numbers import to_float, wrap
from worker.sql.variables import VARIABLE, Variables

TYPED_KEYWORDS = ("x", "date", "timestamp", "timestamp_ltz", "timestamp_ntz")

_INTEGER_TYPES = {"": (INT, BIGINT), "y": (TINYINT,), "s": (SMALLINT,), "l": (BIGINT,)}
_SPARK_VARIABLE = re.compile(r"\$\{(?:(\w{1,20}):)?\S{1,200}?\}")
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": r"\%", "_": r"\_"}
_ESCAPE = r"\\(?:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|([01][0-7]{2})|(.))"


def number_literal(text: str) -> tuple[DataType, Any]:
    """1 is an INT, 1.0 a DECIMAL and 1e0 a DOUBLE, unless a suffix says otherwise."""
    digits = text.lower().rstrip("bdlsyf")
    suffix = text[len(digits) :].lower()
    if suffix in ("d", "f") or (not suffix and "e" in digits):
        kind, number = (FLOAT, to_float(float(digits))) if suffix == "f" else (DOUBLE, float(digits))
        if math.isfinite(number):
            return kind, number
    elif len(digits.partition("e")[2]) < 10:
        exact = Decimal(digits)
        for kind in _INTEGER_TYPES.get(suffix, ()) if "." not in digits and "e" not in digits else ():
            if abs(exact) < 2**64 and wrap(int(exact), INTEGER_BITS[kind]) == exact:
                return kind, int(exact)
        decimal = type_of_literal(exact)
        if suffix in ("", "bd") and decimal.precision <= MAX_PRECISION:
            return decimal, fitter(decimal)(exact)
    raise ExpressionError("INVALID_NUMERIC_LITERAL_RANGE", "this number does not fit its type")


def string_literal(text: str, variables: Variables) -> str:
    """A variable's value is data: quotes and backslashes in it are not read again."""
    if variables.environment is None:
        text = _SPARK_VARIABLE.sub(_substitute, text)
    is_raw = text[0] in "rR"
    # Raw literals have no escapes, and `(?!)` matches nothing.
    escapes = "(?!)" if is_raw else f"{_ESCAPE}|{text[0] * 2}"

    def replaced(found: re.Match[str]) -> str:
        if not found[0].startswith("$"):
            return _unescape(found)
        value = variables.value(found)
        return re.sub(escapes, _unescape, found["default"], flags=re.DOTALL) if value is None else value

    pattern = escapes if variables.environment is None else f"{escapes}|{VARIABLE}"
    unescaped = re.sub(pattern, replaced, text[1 + is_raw : -1], flags=re.DOTALL)
    # Two \u escapes may spell one character. Half of a pair becomes a question mark, as in Java.
    return (
        unescaped.encode("utf-16", "surrogatepass")
        .decode("utf-16", "surrogatepass")
        .encode(errors="replace")
        .decode()
    )


def _substitute(variable: re.Match[str]) -> str:
    """Spark fills in `${name}` from its own settings before it parses, with nothing if there is none."""
    if variable[1] in ("env", "system"):
        message = "an expression cannot read the environment; for the text itself, write $\\{ in place of ${"
        raise ExpressionError("UNSUPPORTED_FEATURE", message)
    return "" if variable[1] in (None, "spark", "sparkconf", "hivevar", "hiveconf") else variable[0]


def _unescape(escape: re.Match[str]) -> str:
    short, long, octal, character = escape.groups()[:4]
    if short or long or octal:
        return chr(int(octal, 8) if octal else int(short or long, 16))
    return escape[0][0] if character is None else _ESCAPES.get(character, character)


def typed_literal(keyword: str, text: str, timezone: str) -> tuple[DataType, Any]:
    """X'4142', DATE '2020-04-08' or TIMESTAMP '2020-04-08 21:08:24'."""
    zone = zone_named(timezone)
    kind: DataType
    readings: list[Any]
    match keyword:
        case "x":
            is_hex = re.fullmatch("[0-9a-fA-F]*", text)
            kind, readings = BINARY, [is_hex and bytes.fromhex("0" * (len(text) % 2) + text)]
        case "date":
            kind, readings = DATE, [calendar.special_time(text), calendar.parse_date(text)]
        case "timestamp_ntz":
            kind = TIMESTAMP_NTZ
            readings = [calendar.special_time(text), calendar.parse_timestamp_ntz(text)]
        case _:
            kind = TIMESTAMP
            readings = [calendar.special_time(text), calendar.parse_timestamp(text, zone)]
    for value in readings:
        if value is not None:
            return kind, value
    raise ExpressionError("INVALID_TYPED_LITERAL", f"this is not a valid {keyword.upper()} literal")
