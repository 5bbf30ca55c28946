"""Makes record values into Protobuf's scalars. A value is accepted only if the type holds it without loss."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor

from worker.formats.connect_times import TimeUnit
from worker.formats.fitting import Misfit, fit_bytes, fit_floating, fit_text, temporal_parser, wrong_type
from worker.formats.protobuf.descriptors import type_name
from worker.formats.protobuf.parsing import UNSIGNED, unit_of
from worker.records.recoded import as_raw
from worker.records.types import DATE, INTEGER_BITS, TIMESTAMP_NTZ, DecimalType
from worker.records.values import AliasedEnum, Typed, Value
from worker.sql.json_text import leaf_text

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_INT32 = range(-(2**31), 2**31)


def scalar_maker(field: FieldDescriptor, timezone: str) -> Callable[[Value], Any]:
    name = type_name(field)
    if field.enum_type:
        return _enum(field.enum_type)
    if unit := unit_of(field):
        return _time(unit, _integer(name), timezone)
    if name in ("float", "double"):
        return lambda value: fit_floating(value, name, f"a Protobuf {name}")
    return {"string": _string, "bytes": fit_bytes, "bool": _boolean}.get(name) or _integer(name)


def key_maker(field: FieldDescriptor, timezone: str) -> Callable[[str], Any]:
    """Returns a function that makes a Protobuf map key from the text that stands for it in a record."""
    make = scalar_maker(field, timezone)
    return (
        (lambda key: make({"true": True, "false": False}.get(key, key)))
        if type_name(field) == "bool"
        else make
    )


def integer_range(name: str) -> range:
    bits = int(name[-2:])
    return range(2**bits) if name in UNSIGNED else range(-(2 ** (bits - 1)), 2 ** (bits - 1))


def _integer(name: str) -> Callable[[Value], int]:
    holds = integer_range(name)

    def make_integer(value: Value) -> int:
        number = value if value.__class__ is int else _whole_number(value)
        if number is None:
            raise wrong_type(value, name)
        if number not in holds:
            raise Misfit(f"does not fit a Protobuf {name}")
        return number

    return make_integer


def _time(unit: TimeUnit, make_integer: Callable[[Value], int], timezone: str) -> Callable[[Value], int]:
    parse = temporal_parser(unit.type, timezone)

    def make_count(value: Value) -> int:
        time = parse(value) if isinstance(value, str) and not _INTEGER.fullmatch(value) else value
        return make_integer(
            unit.integer_for(time) if isinstance(time, Typed) and time.type is unit.type else time
        )

    return make_count


def _whole_number(value: Value) -> int | None:
    """Returns the value as an integer, or None. Digits in quotes count, as Protobuf's own JSON has them."""
    value = as_raw(value)
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else None
    if isinstance(value, Typed) and (value.type in INTEGER_BITS or isinstance(value.value, Decimal)):
        return int(value.value) if value.value == int(value.value) else None
    return value if value.__class__ is int else None


def _enum(enum: EnumDescriptor) -> Callable[[Value], int]:
    numbers = {member.name: member.number for member in enum.values}
    holds = set(numbers.values()) if enum.is_closed else _INT32

    def make_number(value: Value) -> int:
        value = value.value if isinstance(value, AliasedEnum) else value
        number = numbers.get(value) if isinstance(value, str) else None
        number = _whole_number(value) if number is None else number
        if number is None or number not in holds:
            raise Misfit("is not one of the enum's values")
        return number

    return make_number


def _string(value: Value) -> str:
    """Fits a value to a string field. Decimals, dates and local times, which Protobuf lacks, become text."""
    if isinstance(value, Typed) and (
        value.type in (DATE, TIMESTAMP_NTZ) or isinstance(value.type, DecimalType)
    ):
        return leaf_text(value.type, value.value)
    return fit_text(value)


def _boolean(value: Value) -> bool:
    if value.__class__ is not bool:
        raise wrong_type(value, "bool")
    return value
