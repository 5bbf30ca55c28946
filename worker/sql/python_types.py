"""The annotations that a user's function may have, and how their values become SQL's and back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from worker.records.conversion import Converter
from worker.records.types import (
    BIGINT,
    BINARY,
    BOOLEAN,
    DATE,
    DOUBLE,
    STRING,
    TIMESTAMP,
    ArrayType,
    DataType,
    DecimalType,
    MapType,
)
from worker.sql.casts import unchanged
from worker.sql.decimals import fitter

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DECIMAL = DecimalType(38, 18)


@dataclass(frozen=True)
class PythonType:
    type: DataType
    # Makes a result into SQL's value. Raises TypeError, ValueError or ArithmeticError if it does not fit.
    write: Converter
    # Makes SQL's value into an argument. None for a type that only a result can have.
    read: Converter | None = unchanged

    @property
    def is_native(self) -> bool:
        return self.read is unchanged


def _only(kinds: Any, convert: Converter) -> Converter:
    def write(value: Any) -> Any:
        if not isinstance(value, kinds):
            raise TypeError
        return convert(value)

    return write


def _text(value: Any) -> str:
    text = str.__str__(value)  # Refuses any other class, and gives the text of an enum's member.
    if not text.isascii():
        text.encode()  # Refuses half of a character.
    return text


def _integer(value: Any) -> int:
    if not (isinstance(value, int) and -(2**63) <= value < 2**63):
        raise ValueError
    return int(value)


def _decimal(value: Decimal | int) -> Decimal:
    if not Decimal(value).is_finite():
        raise ValueError
    return fitter(_DECIMAL)(value)


_SCALARS = {
    str: PythonType(STRING, _text),
    bytes: PythonType(BINARY, _only(bytes | bytearray, bytes)),
    bool: PythonType(BOOLEAN, _only(bool, bool)),
    int: PythonType(BIGINT, _integer),
    float: PythonType(DOUBLE, _only((float, int), float)),
    Decimal: PythonType(_DECIMAL, _only(Decimal | int, _decimal)),
    date: PythonType(
        DATE, lambda day: (day - _EPOCH.date()).days, lambda days: _EPOCH.date() + timedelta(days)
    ),
    datetime: PythonType(
        TIMESTAMP, lambda time: (time - _EPOCH) // _MICROSECOND, lambda micros: _EPOCH + micros * _MICROSECOND
    ),
}


def without_none(annotation: Any) -> tuple[Any, bool]:
    """`str | None` gives `str`, and True."""
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
    if len(choices) == 2 and NoneType in choices:
        return choices[choices[0] is NoneType], True
    return annotation, False


def python_type(annotation: Any) -> PythonType | None:
    annotation, _ = without_none(annotation)
    origin, parts = get_origin(annotation), get_args(annotation)
    inner = python_type(parts[-1]) if parts else None
    if inner and origin is list:
        # An argument is copied, since the record may share it and the function may change it.
        return PythonType(
            ArrayType(inner.type), _only(list | tuple, _each(inner.write)), inner.read and _each(inner.read)
        )
    if inner and origin is dict and parts[0] is str:
        values = _each(inner.write)
        write = _only(
            dict, lambda entries: dict(zip(map(_text, entries), values(entries.values()), strict=True))
        )
        return PythonType(MapType(STRING, inner.type), write, None)
    return _SCALARS.get(annotation)


def _each(convert: Converter) -> Callable[[Any], list[Any]]:
    return lambda values: [None if value is None else convert(value) for value in values]
