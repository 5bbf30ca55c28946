"""The values that a record holds between decoding and encoding.

A record is a tree of dicts and lists. Its leaves are None, bool, str, int (BIGINT, or DECIMAL beyond it),
float (DOUBLE), `Verbatim` and `Typed`. Outputs can share a record, so a container changes in place only where
nothing else holds it (see `Assumes.OWNERSHIP` in `editing.py`). Otherwise it is copied first, always with its
own `copy()`, so a format can subclass a container to carry what it must remember.
"""

from typing import Any, Self, TypeAlias

import msgspec

from worker.records.types import BIGINT, STRING, DataType

Value: TypeAlias = Any
Record: TypeAlias = dict[str, Value]

# A DOUBLE as the input spelled it, so that an untouched 7.2500 leaves as 7.2500.
Verbatim = msgspec.Raw
_decode_double = msgspec.json.Decoder(float).decode


def parse_double(spelled: Verbatim) -> float:
    """Parses a number as `float` does, in a third of the time."""
    try:
        return _decode_double(spelled)
    except msgspec.ValidationError:  # It is too large, and so infinite.
        return float(bytes(spelled))


class Typed:
    """A non-null leaf whose Python class does not tell its type or spelling: an INT, a date, a NaN."""

    __slots__ = ("type", "value")

    def __init__(self, type: DataType, value: Any) -> None:
        self.type = type
        self.value = value


class AliasedEnum(Typed):
    """An enum's value that has several names. It shows as the first, and a rule may use any."""

    __slots__ = ("names",)

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(STRING, names[0])
        self.names = names


class Packed(Typed):
    """A BINARY value that holds a message, as in Protobuf's Any. No rule can reach the fields in it."""

    __slots__ = ()


class Unpacked(dict[str, Value]):
    """The fields of a message that came packed, and that its format packs again."""

    __slots__ = ()


class MapValue(dict[str, Value]):
    """A MAP with text keys. Steps treat its entries as fields; expressions see a map, not a struct."""

    __slots__ = ()

    def copy(self) -> Self:
        return type(self)(self)


# JSON's `-0`: the integer 0 to every reader, and written back as it came.
NEGATIVE_ZERO = Typed(BIGINT, 0)
