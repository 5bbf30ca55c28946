"""Fits record values to a schema's scalar types, for the writers. A value fits only without loss."""

import math
import struct
from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal, InvalidOperation

from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.types import BINARY, FLOATING, INTEGER_BITS, STRING, DataType, DecimalType, describe
from worker.records.values import Typed, Value, Verbatim
from worker.sql.digest import value_text
from worker.sql.expression import Dialect, Expression


class Misfit(Exception):
    """A value does not fit its schema. `path` holds the fields that lead to it, innermost first."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[str] = []

    def error(self, code: str) -> RecordError:
        place = f"field {'.'.join(reversed(self.path))}" if self.path else "the value"
        return RecordError(code, f"the record does not fit the schema: {place} {self.problem}")


def wrong_type(value: Value, wanted: str) -> Misfit:
    found = "an object" if isinstance(value, dict) else "an array" if isinstance(value, list) else None
    return Misfit(f"is {found or ('null' if value is None else describe(type_of(value)))}, not {wanted}")


def unknown_field() -> Misfit:
    """Returns the error for a field that the schema lacks. The name is record contents, so it is left out."""
    return Misfit("has a field that the schema lacks; remove it, or add it to the schema")


def fit_text(value: Value) -> str:
    if isinstance(value, Typed) and value.type is STRING:
        return str(value.value)
    if not isinstance(value, str):
        raise wrong_type(value, "string")
    return value


def fit_bytes(value: Value) -> bytes:
    if isinstance(value, Typed) and value.type is BINARY:
        return bytes(value.value)
    if not isinstance(value, str):
        raise wrong_type(value, "bytes")
    try:
        return b64decode(value, validate=True)
    except ValueError:
        raise Misfit("is text that is not base64") from None


def fit_number(value: Value, wanted: str) -> int | float | Decimal | str:
    """Returns the value as a number. A JSON number that kept its spelling is returned as that text."""
    if isinstance(value, Verbatim):
        return bytes(value).decode()
    if isinstance(value, Typed) and (
        value.type in FLOATING or value.type in INTEGER_BITS or isinstance(value.type, DecimalType)
    ):
        value = value.value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise wrong_type(value, wanted)
    return value


def fit_floating(value: Value, wanted: str, title: str) -> float:
    """Returns the nearest "float" or "double". An integer fits only if that leaves it unchanged."""
    number = fit_number(value, wanted)
    try:
        near = float(number)
        near = struct.unpack("<f", struct.pack("<f", near))[0] if wanted == "float" else near
    except OverflowError:
        raise Misfit(f"does not fit {title}") from None
    if (isinstance(number, int) and near != number) or (math.isinf(near) and not isinstance(number, float)):
        raise Misfit(f"does not fit {title}")
    return near


def fit_decimal(value: Value, kind: DecimalType) -> int:
    """The decimal's digits, without its point."""
    number = fit_number(value, str(kind))
    try:
        exact = Decimal(value_text(value) if isinstance(number, float) else number)
    except InvalidOperation:
        exact = Decimal("NaN")
    if exact.is_finite() and (not exact or -kind.scale <= exact.adjusted() < kind.precision - kind.scale):
        numerator, denominator = exact.as_integer_ratio()
        digits, rest = divmod(numerator * 10**kind.scale, denominator)
        if not rest:
            return int(digits)
    raise Misfit(f"does not fit {kind}")


def twos_complement(digits: int, size: int = 0) -> bytes:
    """Returns a number's bytes as Java's BigInteger writes them, padded to at least `size`."""
    return digits.to_bytes(max((digits + (digits < 0)).bit_length() // 8 + 1, size), signed=True)


def temporal_parser(kind: DataType, timezone: str) -> Callable[[str], Typed]:
    """Returns a function that parses a date or time from JSON text, in the form that Tailrace writes."""
    cast = Expression(f"CAST(text AS {kind})", Dialect(timezone=timezone)).evaluate

    def parse(text: str) -> Typed:
        try:
            parsed: Typed = cast(text)
        except RecordError:
            raise Misfit(f"is text that is not a {kind}") from None
        return parsed

    return parse
