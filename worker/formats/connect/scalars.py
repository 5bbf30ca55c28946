"""Converts the scalars of a Connect JSON payload to record values, and back."""

import math
import struct
from base64 import b64encode
from collections.abc import Callable
from decimal import Decimal
from typing import TypeAlias

from worker.formats.connect.types import MOST_DIGITS, PRECISION, PRIMITIVES, scale_of, unit_of
from worker.formats.fitting import (
    Misfit,
    fit_bytes,
    fit_decimal,
    fit_number,
    fit_text,
    temporal_parser,
    twos_complement,
    wrong_type,
)
from worker.records.conversion import record_double
from worker.records.types import (
    BINARY,
    BOOLEAN,
    FLOAT,
    FLOATING,
    INTEGER_BITS,
    DataType,
    DecimalType,
)
from worker.records.values import Typed, Value, Verbatim
from worker.schemas.model import Scalar

Convert: TypeAlias = Callable[[Value], Value]

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # Connect writes these as text.
_FLOAT = struct.Struct("<f")


class NumericDecimal(Typed):
    """A decimal that came as a JSON number, as under `decimal.format=NUMERIC`, and leaves as one."""

    __slots__ = ()


def scalar_reader(schema: Scalar) -> Convert:
    kind = schema.type
    if isinstance(kind, DecimalType):
        digits_of, scale = _digits(schema, kind, MOST_DIGITS), scale_of(schema.attributes)

        def read_decimal(value: Value) -> Typed:
            number = Decimal(f"{digits_of(value) * 10 ** (kind.scale - scale)}e{-kind.scale}")
            return Typed(kind, number) if isinstance(value, str) else NumericDecimal(kind, number)

        return read_decimal
    if unit := unit_of(schema.attributes):
        number, times = _integer(schema), unit.spark
        if schema.raw_type:  # Spark's type is too coarse to give the number back.
            return lambda value: unit.read(number(value))
        return lambda value: Typed(kind, number(value) * times)
    if kind in FLOATING:
        return lambda value: _floating(value, kind)
    return (lambda value: Typed(BINARY, fit_bytes(value))) if kind is BINARY else _plain(schema)


def scalar_writer(schema: Scalar, timezone: str, *, derived: bool) -> Convert:
    """Returns a function that writes a scalar. It also takes Connect's own spelling, and times as text."""
    kind = schema.type
    if isinstance(kind, DecimalType):
        is_limited = not derived and PRECISION in schema.attributes["parameters"]
        digits_of = _digits(schema, kind, kind.precision if is_limited else MOST_DIGITS)
        numeric = NumericDecimal | Verbatim | int if derived else NumericDecimal

        def write_decimal(value: Value) -> Value:
            if not derived and isinstance(value, str) and value.lstrip("+-").replace(".", "").isdigit():
                raise Misfit("is a number in quotes; give a number, or base64")
            digits = digits_of(value)
            return value if isinstance(value, numeric) else b64encode(twos_complement(digits)).decode()

        return write_decimal
    if unit := unit_of(schema.attributes):
        number, parse = _integer(schema), temporal_parser(kind, timezone)

        def write_temporal(value: Value) -> Value:
            value = parse(value) if isinstance(value, str) else value
            return number(
                unit.integer_for(value) if isinstance(value, Typed) and value.type is kind else value
            )

        return write_temporal
    return scalar_reader(schema)  # The JSON encoder spells these record values as Connect does.


def _plain(schema: Scalar) -> Convert:
    return (
        _integer(schema) if schema.type in INTEGER_BITS else _boolean if schema.type is BOOLEAN else fit_text
    )


def _boolean(value: Value) -> Value:
    if value.__class__ is not bool:
        raise wrong_type(value, "boolean")
    return value


def _integer(schema: Scalar) -> Callable[[Value], int]:
    name = schema.attributes["type"]
    bound = 1 << INTEGER_BITS[PRIMITIVES[name]] - 1

    def fit_integer(value: Value) -> int:
        number = value.value if isinstance(value, Typed) and value.type in INTEGER_BITS else value
        if number.__class__ is not int:
            raise wrong_type(value, name)
        if not -bound <= number < bound:
            raise Misfit(f"does not fit {name}")
        return int(number)

    return fit_integer


def _floating(value: Value, kind: DataType) -> Value:
    if isinstance(value, str) and value in _NOT_FINITE:
        return Typed(kind, float(value))
    exact = fit_number(value, str(kind))
    try:
        number = _FLOAT.unpack(_FLOAT.pack(float(exact)))[0] if kind is FLOAT else float(exact)
    except OverflowError:
        number = math.inf
    if math.isinf(number) and exact != number:
        raise Misfit(f"does not fit {kind}")
    if kind is FLOAT:
        return Typed(FLOAT, number)
    return value if isinstance(value, Verbatim | int) else record_double(number)


def _digits(schema: Scalar, kind: DecimalType, precision: int) -> Callable[[Value], int]:
    """Returns a function from a number, or from base64, to the decimal's digits at the schema's scale."""
    step = 10 ** (kind.scale - scale_of(schema.attributes))  # Oracle's scale can be negative.
    limited = DecimalType(precision, kind.scale)
    bound = 10**limited.precision

    def digits_of(value: Value) -> int:
        if isinstance(value, str):
            digits, rest = int.from_bytes(data := fit_bytes(value), signed=True), not data
        else:
            digits, rest = divmod(fit_decimal(value, limited), step)
        if rest or abs(digits * step) >= bound:
            raise Misfit(f"does not fit {kind}")
        return digits

    return digits_of
