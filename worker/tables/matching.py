"""Turns values into lookup keys, so that `42`, `42.0` and `"42"` count as the same."""

import re
from decimal import Decimal, InvalidOperation
from itertools import product
from typing import TypeAlias

from worker.records.recoded import Recoded, struct_decimal
from worker.records.types import BIGINT, DOUBLE, FLOAT, INT, SMALLINT, TINYINT, DecimalType
from worker.records.values import AliasedEnum, Typed, Value, Verbatim
from worker.sql.digest import value_text

_NUMERIC = frozenset({TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE})
# Beyond this, writing out an exponent's zeros would take unbounded memory.
_LARGEST_EXPONENT = 400
_is_grouped = re.compile(r"-?[1-9][0-9]{0,2}([, '\u00a0\u202f][0-9]{3}){1,9}").fullmatch
_is_fraction = re.compile(r"-?(0|[1-9][0-9]{0,99})[.,][0-9]{1,99}").fullmatch
_BOOLEANS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}

# A lookup key. A number stays a number, since 1.5 finds the cell `1.50` and the text "1.5" does not.
Key: TypeAlias = str | int | Decimal | tuple["Key", ...]


def match_key(value: Value) -> str:
    """The text by which a value that is not null is compared. Equal numbers have the same one."""
    if type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if type(value) is Verbatim:
        # The spelling is exact, where the double nearest to it could be another id.
        return number_key(bytes(value).decode())
    if isinstance(value, Recoded):
        value = Typed(value.type, value.value)
    elif (number := struct_decimal(value)) is not None:
        return number_key(str(number))
    return number_key(value_text(value)) if _is_number(value) else value_text(value)


def _is_number(value: Value) -> bool:
    if isinstance(value, Typed):
        return value.type in _NUMERIC or isinstance(value.type, DecimalType)
    return type(value) in (int, float, Verbatim) or struct_decimal(value) is not None


def number_key(spelling: str) -> str:
    try:
        number = Decimal(spelling)
    except InvalidOperation:
        return spelling
    if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
        return spelling
    digits = f"{number:f}" if number else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def spelling(value: Value) -> str:
    """A value's text, with a number as it was written."""
    return bytes(value).decode() if type(value) is Verbatim else value_text(value)


def as_key(value: Value) -> Key:
    """The key that a value stands for, if it is not null. A tuple holds a value for each key column."""
    if type(value) is str or type(value) is int:
        return value
    if type(value) is tuple:
        return tuple(map(as_key, value))
    text = match_key(value)
    return Decimal(text) if _is_number(value) and text.lstrip("-").replace(".", "").isdigit() else text


def key_text(key: Key) -> Key:
    """The text under which a key's row is filed, or a text for each column."""
    if isinstance(key, tuple):
        return tuple(map(key_text, key))
    return f"{key:f}" if isinstance(key, Decimal) else str(key)


def alias_keys(value: Value) -> list[Key]:
    """The other keys that a value stands for, where an enum in it has several names."""
    if isinstance(value, AliasedEnum):
        return list(value.names[1:])
    if type(value) is tuple and any(map(alias_keys, value)):
        keys: list[Key] = [*product(*([as_key(part), *alias_keys(part)] for part in value))]
        return keys[1:]
    return []


def synonyms(value: Value) -> list[Key]:
    """The keys that find the row whose key is this value, though they differ from its `key_text`."""
    if type(value) is str:
        if value.isalnum():
            return [_BOOLEANS[value]] if value in _BOOLEANS else []
        if _is_grouped(value):
            return [int(re.sub("[^-0-9]", "", value))]
        return [Decimal(value.replace(",", "."))] if _is_fraction(value) else []
    if type(value) is tuple:
        if not any(map(synonyms, value)):
            return []
        return [*product(*({as_key(part), match_key(part), *synonyms(part)} for part in value))]
    if isinstance(value, AliasedEnum):
        return alias_keys(value)
    return [spelling(value)] if type(value) is not int and spelling(value) != match_key(value) else []
