"""Copies JSON as the encoder would have written it, and checks it on the way. Written for mypyc."""

from typing import Final, final

from librt.strings import BytesWriter, read_u64_le, write_u64_le
from mypy_extensions import i64, u8

from worker.formats.json.names import KnownField, Place, SeenNames, name_hash
from worker.formats.json.scanning import (
    BACKSLASH,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    MINUS,
    NINE,
    OPEN_ARRAY,
    OPEN_OBJECT,
    PADDING,
    QUOTE,
    SLASH,
    SPACE,
    ZERO,
    Unusual,
    after,
    blanks_end,
    colon_end,
    escaped_unit,
    fraction_end,
    integer_end,
    may_hold_json,
    multibyte_end,
    plain_end,
    word_end,
)
from worker.formats.json.whole import MAX_DEPTH
from worker.sql.json_text import encoder

_ASCII_SPELLINGS: Final = [encoder()(chr(code))[1:-1] for code in range(0x80)]
_SHORT_COPY: Final = 64  # Up to here, copying words beats making a slice.


@final
class Copier:
    """Copies JSON.

    A method takes a position, adds the JSON there to the copy, and returns where it ends.

    The copy is lazy: it is the buffer, followed by the text from `_pending` on. Only a blank, a needless
    escape or a dropped field moves bytes to the buffer, so most copies end up as one slice of the text.
    """

    def __init__(self) -> None:
        self._buffer = BytesWriter()
        self._pending: i64 = 0
        self._seen = [SeenNames(depth) for depth in range(MAX_DEPTH)]
        self._name_copier: Copier | None = None
        self.end: i64 = 0  # Where the name ends that was copied last.
        self.has_met_minus_zero = False  # Whether any number began with `-0`, since this was last cleared.

    def restart(self, at: i64) -> None:
        if len(self._buffer):
            self._buffer.truncate(0)
        self._pending = at

    def length_at(self, at: i64) -> i64:
        """The copy's length once it has reached this position."""
        return i64(len(self._buffer)) + at - self._pending

    def take(self, text: bytes, length: i64) -> bytes:
        """The copy, as it was when it had this length."""
        if not len(self._buffer):
            return text[self._pending : self._pending + length]
        self.cut(text, length, self._pending)
        return self._buffer.getvalue()

    def cut(self, text: bytes, length: i64, resume: i64) -> None:
        """Takes the copy back to this length, and goes on from a later position."""
        buffer = self._buffer
        start = self._pending
        end = start + length - i64(len(buffer))
        self._pending = resume
        if end - start > _SHORT_COPY:
            buffer.write(text[start:end])
        elif end != start:
            for at in range(start, end, 8):
                write_u64_le(buffer, read_u64_le(text, at))
            buffer.truncate(length)

    def blanks(self, text: bytes, at: i64) -> i64:
        return at if i64(text[at]) > SPACE else self._leave_out_blanks(text, at)

    def _leave_out_blanks(self, text: bytes, at: i64) -> i64:
        end = blanks_end(text, at)
        self.cut(text, self.length_at(at), end)
        return end

    def value(self, text: bytes, at: i64, place: Place | None, depth: i64) -> i64:
        """Copies a value without the fields that `place` drops. `depth` counts the containers around it."""
        first = i64(text[at])
        if first == QUOTE:
            end = self.string(text, at)
            if (
                place is not None
                and place.checks_text
                and may_hold_json(text, at)
                and place.needs_text(text[at:end])
            ):
                raise Unusual
            return end
        if first <= NINE:
            if first == MINUS and i64(text[at + 1]) == ZERO:
                self.has_met_minus_zero = True
            return fraction_end(text, integer_end(text, at))
        if first == OPEN_OBJECT:
            return self._object(text, at, place, depth)
        if first == OPEN_ARRAY:
            return self._array(text, at, place, depth)
        return word_end(text, at)

    def string(self, text: bytes, at: i64) -> i64:
        at = plain_end(text, at + 1)
        while (byte := i64(text[at])) != QUOTE:
            at = plain_end(text, self._escape(text, at) if byte == BACKSLASH else multibyte_end(text, at))
        return at + 1

    def _escape(self, text: bytes, at: i64) -> i64:
        letter = i64(text[at + 1])
        if letter == SLASH:
            self.cut(text, self.length_at(at), at + 1)
        elif letter == ord("u"):
            return self._unicode_escape(text, at)
        elif letter not in (QUOTE, BACKSLASH, ord("n"), ord("r"), ord("t"), ord("b"), ord("f")):
            raise Unusual
        return at + 2

    def _unicode_escape(self, text: bytes, at: i64) -> i64:
        code, end = escaped_unit(text, at), at + 6
        if 0xD800 <= code < 0xE000:
            low = escaped_unit(text, end)
            if code >= 0xDC00 or not 0xDC00 <= low < 0xE000:
                raise Unusual
            code, end = 0x10000 + (code - 0xD800 << 10) + low - 0xDC00, end + 6
        self.cut(text, self.length_at(at), end)
        if code < 0x80:
            self._buffer.write(_ASCII_SPELLINGS[code])
            return end
        following: i64 = 1 if code < 0x800 else 2 if code < 0x10000 else 3
        self._buffer.append(u8(0xF80 >> following & 0xF0 | code >> 6 * following))
        while following:
            following -= 1
            self._buffer.append(u8(0x80 | code >> 6 * following & 0x3F))
        return end

    def _array(self, text: bytes, at: i64, place: Place | None, depth: i64) -> i64:
        if depth >= MAX_DEPTH:
            raise Unusual
        at = self.blanks(text, at + 1)
        if i64(text[at]) != CLOSE_ARRAY:
            at = self.blanks(text, self.value(text, at, place, depth + 1))
            while i64(text[at]) == COMMA:
                at = self.blanks(text, self.value(text, self.blanks(text, at + 1), place, depth + 1))
        return after(text, at, CLOSE_ARRAY)

    def _object(self, text: bytes, at: i64, place: Place | None, depth: i64) -> i64:
        seen = self.start_object(place, depth)
        length = self.length_at(at + 1)  # Up to the end of the last field that stays.
        is_empty = True
        at = self.blanks(text, at + 1)
        if i64(text[at]) == CLOSE_OBJECT:
            return at + 1
        while True:
            field = self.name(text, at, place, seen)
            if field is None or field.is_copied:
                inside = None if field is None else field.inside
                at = self.value(text, self.colon(text, self.end), inside, depth + 1)
                length, is_empty = self.length_at(at), False
            elif field.is_dropped:
                at = self.value(text, colon_end(text, self.end), field.inside, depth + 1)
                self.cut(text, length, at)
            else:
                raise Unusual
            at = self.blanks(text, at)
            if i64(text[at]) != COMMA:
                return after(text, at, CLOSE_OBJECT)
            if is_empty:
                self.cut(text, length, at + 1)
            at = self.blanks(text, at + 1)

    def start_object(self, place: Place | None, depth: i64) -> SeenNames:
        if depth >= MAX_DEPTH or (place is not None and place.refuses_objects):
            raise Unusual
        seen = self._seen[depth]
        seen.start_object()
        return seen

    def name(self, text: bytes, at: i64, place: Place | None, seen: SeenNames) -> KnownField | None:
        """Copies a field's name, and returns the projection's choice for that field."""
        if i64(text[at]) != QUOTE:
            raise Unusual
        end = plain_end(text, at + 1)
        if i64(text[end]) == QUOTE:
            field = _look_up(text, at + 1, end, place, seen)
            self.end = end + 1
        else:
            spelling = self._respelled(text, at)
            field = _look_up(spelling + PADDING, 1, len(spelling) - 1, place, seen)
            self.end = self.string(text, at)
        return field

    def colon(self, text: bytes, at: i64) -> i64:
        return self.blanks(text, after(text, self.blanks(text, at), COLON))

    def _respelled(self, text: bytes, at: i64) -> bytes:
        """Returns a name as the encoder would spell it, however the text escapes it."""
        copier = self._name_copier = self._name_copier or Copier()
        copier.restart(at)
        return copier.take(text, copier.length_at(copier.string(text, at)))


def _look_up(text: bytes, start: i64, end: i64, place: Place | None, seen: SeenNames) -> KnownField | None:
    hashed = name_hash(text, start, end)
    seen.add(hashed)
    return None if place is None else place.field(text, start, end, hashed)
