"""Reads and writes Protobuf's message indexes in Confluent's framing: a count, then one for each level."""

from collections.abc import Sequence

from worker.records.errors import RecordError

_MOST_LEVELS = 100


def read_indexes(data: bytes, at: int) -> tuple[list[int], int]:
    """Returns the indexes, and the position after them. A count of 0 is short for the first message."""
    count, at = _read_number(data, at)
    if count > _MOST_LEVELS:
        raise _unreadable()
    indexes = []
    for _ in range(count):
        index, at = _read_number(data, at)
        indexes.append(index)
    return indexes or [0], at


def write_indexes(indexes: Sequence[int]) -> bytes:
    out = bytearray()
    for number in [0] if list(indexes) == [0] else [len(indexes), *indexes]:
        number <<= 1
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    """Reads a zigzag varint, and refuses an odd one, which stands for a negative number."""
    number = 0
    for place, byte in enumerate(data[at : at + 5]):
        number |= (byte & 127) << 7 * place
        if byte < 128 and not number & 1:
            return number >> 1, at + place + 1
    raise _unreadable()


def _unreadable() -> RecordError:
    problem = "the data does not start with a schema's id and message indexes; bare data needs framing: none"
    return RecordError("INVALID_PROTOBUF", problem)
