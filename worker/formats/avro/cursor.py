"""Keeps the position in an Avro message, and reads its numbers and lengths. Written for mypyc."""

from collections.abc import Callable
from typing import Any, Final, final

from mypy_extensions import i64

from worker.sql.budget import Budget

# An array of nulls takes no bytes, so the size of a message does not bound this.
MAX_ELEMENTS: Final = 1_000_000


class Malformed(Exception):
    """The message is not valid Avro. The error's text completes the sentence "the Avro data ..."."""


class NeedsWhole(Exception):
    """The message must be read without the projection."""


@final
class Cursor:
    """A position in a message, which moves as it reads. Raises IndexError where the message is cut off."""

    def __init__(self, data: bytes, at: i64) -> None:
        self.data = data
        self.at = at
        self.depth: i64 = 0
        self.pending: i64 = 0
        # Whether it has passed bytes that the writer would spell otherwise, such as a padded number.
        self.is_irregular = False
        self.is_out_of_date = (
            False  # Whether it has met a choice that the projection would now make otherwise.
        )
        self._elements = 0
        self._budget: Budget | None = None

    def long(self) -> int:
        data, at = self.data, self.at
        byte: i64 = data[at]
        number = byte
        if byte > 127:
            number &= 127
            shift: i64 = 7
            while byte > 127:
                at += 1
                byte = data[at]
                if shift == 63:
                    return self._longest(number, byte, at)
                number |= (byte & 127) << shift
                shift += 7
            if byte == 0:
                self.is_irregular = True
        self.at = at + 1
        return (number >> 1) ^ -(number & 1)

    def _longest(self, low: int, byte: int, at: i64) -> int:
        """Finishes a number of ten bytes, whose last byte has the bit that a signed machine word lacks."""
        if byte > 1:
            raise Malformed("has a number that does not fit 64 bits")
        if byte == 0:
            self.is_irregular = True
        self.at = at + 1
        return (low >> 1 | byte << 62) ^ -(low & 1)

    def int32(self) -> int:
        number = self.long()
        if not -(2**31) <= number < 2**31:
            raise Malformed("has an int that does not fit 32 bits")
        return number

    def index(self, count: i64, problem: str) -> i64:
        byte: i64 = self.data[self.at]
        if not byte & 0x81 and byte >> 1 < count:
            self.at += 1
            return byte >> 1
        index = self.long()
        if not 0 <= index < count:
            raise Malformed(problem)
        return index

    def span(self, size: i64) -> i64:
        """Skips `size` bytes or, if `size` is -1, a length and its bytes. Returns where the bytes start."""
        start = self.at
        if size < 0:
            size = self.data[start]
            if size & 0x81:
                size = self.long()
                start = self.at
                if size < 0:
                    raise Malformed("has a negative length")
            else:
                size >>= 1
                start += 1
        if size > len(self.data) - start:
            raise IndexError
        self.at = start + size
        return start

    def block(self, is_first: bool) -> i64:
        """The number of elements in the next block of an array or a map, which is 0 at its end."""
        if not self.data[self.at]:
            self.at += 1
            return 0
        count = self.long()
        if count < 0 or not is_first:
            self.is_irregular = True
        if count < 0:
            count = -count
            self.long()  # The block's size in bytes, which is not to be trusted.
        self._elements += count
        if self._elements > MAX_ELEMENTS:
            raise Malformed(f"has more than {MAX_ELEMENTS:,} elements in its arrays and maps")
        return count

    def within_limits(self, ask: Callable[[str], Any], text: str) -> Any:
        """Calls a projection within the record's budget, since it may run a user's regular expressions."""
        budget = self._budget = self._budget or Budget()
        return budget.run(ask, text)
