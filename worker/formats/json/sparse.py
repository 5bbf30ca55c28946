"""Reads a JSON object, and builds only what a projection asks for. Written for mypyc.

Neighbouring fields that no step touches become one entry of the record. It has the name of the first, and
its value is the text from that field's value on: `{"a": Verbatim(b'1,"b":2')}`. Steps leave it alone, as they
would leave `a`, and the ordinary encoder writes it as it is.
"""

from codecs import BOM_UTF8
from typing import Any, Final, final

from mypy_extensions import i64

from worker.formats.json.copying import Copier
from worker.formats.json.names import Place, Places, name_hash
from worker.formats.json.scanning import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COMMA,
    DOT,
    MINUS,
    NINE,
    OPEN_ARRAY,
    OPEN_OBJECT,
    PADDING,
    QUOTE,
    ZERO,
    Unusual,
    after,
    blanks_end,
    colon_end,
    digits_end,
    fraction_end,
    integer_end,
    may_hold_json,
    plain_end,
    word_end,
)
from worker.formats.json.whole import MAX_DEPTH, decode_record, decode_value
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING, ProjectingReader, Projection
from worker.records.values import Record, Value, Verbatim
from worker.sql.json_text import encoder

_SPELLED: Final = Verbatim  # A final name is not looked up again at each use.
_BOM: Final = BOM_UTF8
_MOST_DIGITS: Final = 18  # So many digits are sure to fit in 64 bits.
_POWERS_OF_TEN: Final = [float(10**power) for power in range(16)]


@final
class SparseReader(ProjectingReader):
    """Reads what a projection asks for. A method returns the value at a position, and sets `_end`."""

    def __init__(self, projection: Projection, root: str | None = None) -> None:
        super().__init__()
        self._root_name = root
        self._root_spelling = encoder()(root) + PADDING
        self._copier = Copier()
        self._end: i64 = 0
        self._places = Places()
        self._root = self._places.of(projection)

    def read(self, data: bytes, headers: Any = None) -> Record:
        """Reads a record. An invalid or unusual message goes to `decode_record`, so errors are the same."""
        try:
            return self.read_usual(data)
        except (Unusual, RecordError):
            self.pending = ALL_PENDING
        return decode_record(data, self._root_name)

    def read_usual(self, data: bytes) -> Record:
        if self._places.is_full():
            self._places.forget()
        self.pending = 0
        self._places.budget = None
        text = data + PADDING
        at = blanks_end(text, len(_BOM) if text.startswith(_BOM) else 0)
        if self._root_name is not None:
            record = self._as_root_field(text, at)
        elif i64(text[at]) == OPEN_OBJECT:
            record = self._open_object(text, at, self._root, 0)
        else:
            raise Unusual
        if blanks_end(text, self._end) != len(data):
            raise Unusual
        return record

    def _as_root_field(self, text: bytes, at: i64) -> Record:
        spelling, end = self._root_spelling, i64(len(self._root_spelling) - len(PADDING) - 1)
        field = self._root.field(spelling, 1, end, name_hash(spelling, 1, end))
        self.pending = ALL_PENDING if field.is_dropped else field.pending
        opens = field.is_opened or field.is_copied or field.is_moved
        return {field.name: self._build(text, at, field.inside, opens, 0)}

    def _open_object(self, text: bytes, at: i64, place: Place, depth: i64) -> Record:
        copier = self._copier
        seen = copier.start_object(place, depth)
        together: i64 = 0
        record: Record = {}
        run: str | None = None  # The name of the first field that is being copied.
        length: i64 = 0  # The copy's length, up to the end of the last copied field.
        at = blanks_end(text, at + 1)
        has_more = i64(text[at]) != CLOSE_OBJECT
        while has_more:
            if run is None:
                copier.restart(at)
            field = copier.name(text, at, place, seen)
            assert field is not None
            together += field.together
            is_in_run = field.is_copied and run is not None
            at = copier.colon(text, copier.end) if is_in_run else colon_end(text, copier.end)
            if field.is_copied:
                if run is None:
                    run = field.name
                    copier.restart(at)
                at = copier.value(text, at, field.inside, depth + 1)
                length = copier.length_at(at)
            elif field.is_dropped:
                at = copier.value(text, at, field.inside, depth + 1)
                if run is not None:
                    copier.cut(text, length, at)
            else:
                if run is not None:
                    record[run] = _SPELLED(copier.take(text, length))
                    run = None
                self.pending |= field.pending
                if field.is_moved:
                    record[field.name] = _SPELLED(self._copy(text, at, field.inside, depth + 1))
                else:
                    record[field.name] = self._build(text, at, field.inside, field.is_opened, depth + 1)
                at = self._end
            at = blanks_end(text, at) if run is None else copier.blanks(text, at)
            if has_more := i64(text[at]) == COMMA:
                at = blanks_end(text, at + 1) if run is None else copier.blanks(text, at + 1)
        if run is not None:
            record[run] = _SPELLED(copier.take(text, length))
        if together > 1:
            raise Unusual
        self._end = after(text, at, CLOSE_OBJECT)
        return record

    def _open_array(self, text: bytes, at: i64, place: Place, depth: i64) -> list[Value]:
        if depth >= MAX_DEPTH:
            raise Unusual
        elements: list[Value] = []
        at = blanks_end(text, at + 1)
        has_more = i64(text[at]) != CLOSE_ARRAY
        while has_more:
            elements.append(self._build(text, at, place, True, depth + 1))
            at = blanks_end(text, self._end)
            if has_more := i64(text[at]) == COMMA:
                at = blanks_end(text, at + 1)
        self._end = after(text, at, CLOSE_ARRAY)
        return elements

    def _build(self, text: bytes, at: i64, place: Place | None, opens: bool, depth: i64) -> Value:
        """Builds the whole value or, with `opens`, only the parts that `place` asks for."""
        first = i64(text[at])
        if place is not None and first not in (OPEN_OBJECT, OPEN_ARRAY, ord("n")):
            self.pending |= place.pending_for_leaf
        if first == QUOTE:
            if place is not None and may_hold_json(text, at):
                self.pending |= place.pending
            end = plain_end(text, at + 1)
            if i64(text[end]) == QUOTE:
                self._end = end + 1
                return text[at + 1 : end].decode()
        elif first <= NINE:
            return self._number(text, at)
        elif first not in (OPEN_OBJECT, OPEN_ARRAY):
            self._end = word_end(text, at)
            return None if first == ord("n") else first == ord("t")
        elif place is not None:
            if not opens:
                self.pending |= place.pending
                if place.refuses_objects:
                    return self._decode(text, at, place, depth)
            elif first == OPEN_OBJECT:
                return self._open_object(text, at, place, depth)
            else:
                return self._open_array(text, at, place, depth)
        return self._decode(text, at, None, depth)

    def _number(self, text: bytes, start: i64) -> Value:
        point = integer_end(text, start)
        end = self._end = fraction_end(text, point)
        is_negative = i64(text[start]) == MINUS
        first = start + 1 if is_negative else start
        if end == point:
            if end - first > _MOST_DIGITS or (is_negative and i64(text[first]) == ZERO):
                return decode_value(text[start:end])
            number = _digits_value(text, first, end, 0)
            return -number if is_negative else number
        if (double := _plain_double(text, first, point, end)) > 0:
            return -double if is_negative else double
        return _SPELLED(text[start:end])

    def _decode(self, text: bytes, at: i64, place: Place | None, depth: i64) -> Value:
        self._copier.has_met_minus_zero = False
        copy = self._copy(text, at, place, depth)
        return decode_value(copy, is_ordinary=not self._copier.has_met_minus_zero)

    def _copy(self, text: bytes, at: i64, place: Place | None, depth: i64) -> bytes:
        copier = self._copier
        copier.restart(at)
        self._end = copier.value(text, at, place, depth)
        return copier.take(text, copier.length_at(self._end))


def _digits_value(text: bytes, start: i64, end: i64, before: i64) -> i64:
    for at in range(start, end):
        before = before * 10 + i64(text[at]) - ZERO
    return before


def _plain_double(text: bytes, start: i64, point: i64, end: i64) -> float:
    """Returns the number if the encoder would spell it the same, so it needs no `Verbatim`. Otherwise 0."""
    decimals = end - point - 1
    if point - start > 7 or end - start > 16 or (decimals > 1 and i64(text[end - 1]) == ZERO):
        return 0.0
    if i64(text[point]) != DOT or digits_end(text, point + 1) != end:
        return 0.0
    # Both are exact as doubles, so their quotient is the nearest double.
    digits = _digits_value(text, point + 1, end, _digits_value(text, start, point, 0))
    number = float(digits) / _POWERS_OF_TEN[decimals]
    return number if number >= 0.001 else 0.0
