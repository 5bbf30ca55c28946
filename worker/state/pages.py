"""A hash table that holds its entries as bytes, in under half the memory of a dictionary.

An entry is a line: 0xFF, the key, 0xFE and the value in MessagePack. A key has neither of those bytes,
and a value has them escaped. A page is some lines one after the other, so one search finds a key in it.
The state topic stores the same lines, so their layout must never change.
"""

from typing import Any, Final, final

import msgspec
from librt.base64 import b64encode
from librt.strings import BytesWriter
from stringzilla import find, sha256

_LINES_IN_A_PAGE: Final = 16
_LONGEST_KEY: Final = 40

# Twice as fast as OpenSSL on short texts. `sql/digest.py` checks at the start that the two agree.
_sha256: Final = sha256
_find: Final = find  # It searches a page several times as fast as `bytes.find`.
_encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder().decode


def short_key(text: bytes) -> bytes:
    """The key for any bytes: themselves if they are short and plain, or else their digest."""
    if len(text) <= _LONGEST_KEY and text.isascii():
        return text
    digest: bytes = _sha256(text)
    return b"\x80" + b64encode(digest[:15])


def as_lines(entries: dict[bytes, Any]) -> bytes:
    lines = BytesWriter()
    for key, value in entries.items():
        packed: bytes = _encode(value)
        if 0xFF in packed or 0xFE in packed:
            packed = packed.replace(b"\xfe", b"\xfe\x01").replace(b"\xff", b"\xfe\x02")
        lines.append(0xFF)
        lines.write(key)
        lines.append(0xFE)
        lines.write(packed)
    return lines.getvalue()


def _end_of_key(line: bytes) -> int:
    end: int = _find(line, b"\xfe")
    return end


def _value_of(escaped: bytes) -> Any:
    if 0xFE in escaped:
        escaped = escaped.replace(b"\xfe\x02", b"\xff").replace(b"\xfe\x01", b"\xfe")
    return _decode(escaped)


@final
class PagedTable:
    """Grows by one page at a time (linear hashing), so no record waits for a large table to be copied."""

    def __init__(self, expected_entries: int = 0) -> None:
        self._round = 1 << (expected_entries // _LINES_IN_A_PAGE).bit_length()
        self.pages: list[bytes] = [b""] * self._round
        self.entries = 0
        self.size = 0  # In bytes.

    def get(self, key: bytes) -> Any:
        """The key's value, or None."""
        page, head = self.pages[self._index_of(key)], b"\xff" + key + b"\xfe"
        start: int = _find(page, head)
        if start < 0:
            return None
        start += len(head)
        end: int = _find(page, b"\xff", start)
        return _value_of(page[start:] if end < 0 else page[start:end])

    def put_lines(self, lines: bytes) -> None:
        for line in lines.split(b"\xff")[1:]:
            end_of_key = _end_of_key(line)
            index = self._index_of(line[:end_of_key])
            page, marked = self.pages[index], b"\xff" + line
            start: int = _find(page, marked[: end_of_key + 2])
            if start < 0:
                self.entries += 1
                changed = page + marked
            else:
                end: int = _find(page, b"\xff", start + 1)
                changed = page[:start] + marked + (b"" if end < 0 else page[end:])
            self.pages[index] = changed
            self.size += len(changed) - len(page)
            if self.entries > _LINES_IN_A_PAGE * len(self.pages):
                self._split_next_page()

    def sorted_keys(self) -> list[bytes]:
        return sorted([line[: _end_of_key(line)] for page in self.pages for line in page.split(b"\xff")[1:]])

    def expire(self, index: int, until: int) -> None:
        """Takes the entries out of one page whose value begins with this time, or an earlier one."""
        page = self.pages[index]
        lines = page.split(b"\xff")[1:]
        kept = [line for line in lines if _value_of(line[_end_of_key(line) + 1 :])[0] > until]
        if len(kept) < len(lines):
            self.pages[index] = b"\xff".join([b"", *kept])
            self.entries -= len(lines) - len(kept)
            self.size -= len(page) - len(self.pages[index])

    def _index_of(self, key: bytes) -> int:
        index = hash(key) & (2 * self._round - 1)
        return index if index < len(self.pages) else index - self._round

    def _split_next_page(self) -> None:
        """Lines move only to the new last page, so a walk from the first page to the last misses none."""
        index = len(self.pages) - self._round
        staying, moving = [b""], [b""]
        for line in self.pages[index].split(b"\xff")[1:]:
            (moving if hash(line[: _end_of_key(line)]) & self._round else staying).append(line)
        self.pages[index] = b"\xff".join(staying)
        self.pages.append(b"\xff".join(moving))
        if len(self.pages) == 2 * self._round:
            self._round *= 2
