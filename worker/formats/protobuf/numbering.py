"""Chooses Protobuf field numbers for the fields that the input's schema does not number.

Each follows from the field's name alone, far above the numbers that people choose. So it stays the same when
the producer adds a field, and when steps change. Stored messages and keys depend on this rule.
"""

from collections.abc import Callable
from zlib import crc32

# Above the numbers that Protobuf keeps for itself, and within a tag of three bytes.
ADDED_NUMBERS = range(20_000, 2**18)


def added_number(name: str, is_taken: Callable[[int], bool]) -> int:
    """Returns the number for a field's name or, if that is taken, the next free number."""
    number = ADDED_NUMBERS[crc32(name.encode()) % len(ADDED_NUMBERS)]
    while is_taken(number):
        number += 1
    return number
