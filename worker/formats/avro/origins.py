"""Avro values that remember their branch of a union, or the bytes that they were read from."""

from functools import lru_cache
from typing import Any, Self

from worker.formats.avro.types import kind_of
from worker.records.types import DataType
from worker.records.values import Typed, Value
from worker.schemas.model import Scalar


class Stored(Typed):
    """A scalar value that remembers its bytes, and the Avro type that they encode."""

    __slots__ = ("data", "origin")

    def __init__(self, type: DataType, value: Any, origin: str, data: bytes) -> None:
        self.type = type
        self.value = value
        self.origin = origin
        self.data = data


class NamedRecord(dict[str, Value]):
    """A record that remembers its branch of a union. There is a subclass for each record name."""

    __slots__ = ()
    origin: str

    def copy(self) -> Self:
        return type(self)(self)


@lru_cache(maxsize=4096)
def record_class(name: str) -> type[NamedRecord]:
    return type("NamedRecord", (NamedRecord,), {"__slots__": (), "origin": name})


def origin_of(scalar: Scalar) -> str:
    """Returns a text that is equal for scalar types whose values are encoded alike."""
    form = scalar.attributes.get("symbols", scalar.attributes.get("size"))
    return f"{scalar.name or kind_of(scalar)} {scalar.type} {form}"
