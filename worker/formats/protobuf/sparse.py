"""Reads and writes only the Protobuf fields that steps touch, and copies the rest.

Written for mypyc.

Neighbouring fields that no step touches become one entry of the record. It has the name of the first, and its
value is their bytes, tags included. Only the commonest scalars are decoded here. The library takes the other
values, and every message that is invalid or unusual.
"""

import math
from collections.abc import Callable
from typing import Final, final

from librt.strings import BytesWriter, read_f64_le, read_u64_le, write_f64_le
from mypy_extensions import i64, u8, u64

from worker.records.conversion import record_double
from worker.records.projection import Projection
from worker.records.values import Record, Value
from worker.sql.budget import Budget

VARINT: Final = 0
FIXED64: Final = 1
SIZED: Final = 2
FIXED32: Final = 5

# What becomes of a field. From OPEN on it is built.
COPY: Final = 0
DROP: Final = 1
OPEN: Final = 2
STRING: Final = 3
DOUBLE: Final = 4
OTHER: Final = 5

_DEEPEST: Final = 40
_TOP_BITS: Final[u64] = 0x8080808080808080


class UnusualMessage(Exception):
    """The message is invalid or unusual, so the Protobuf library must handle all of it."""


@final
class FieldLayout:
    def __init__(self, name: str, number: int, action: int) -> None:
        self.name = name
        self.number: i64 = number
        self.action: i64 = action
        self.tag = b""
        self.bit: i64 = 0  # The members of a oneof share one.
        self.is_repeated = self.is_member = self.is_string = self.omits_zero = False
        self.packed: i64 = -1  # The wire type of its elements, if they can be packed.
        self.most: i64 = -1  # The largest value that it may have, if not all are valid.
        self.message: MessageLayout | None = None
        self.inside: Projection | None = None  # The projection inside a text field, which may hold JSON.
        self.pending: i64 = 0


@final
class MessageLayout:
    def __init__(self, others: Callable[[Value], Value]) -> None:
        self.others = others  # The library's decoder or encoder.
        self.by_name: dict[str, FieldLayout] = {}
        self.by_tag: dict[int, FieldLayout] = {}
        self.by_short_tag: list[FieldLayout | None] = [None] * 128
        self.unset: Record = {}  # What the built fields are if the message lacks them.
        self.collections: list[str] = []
        self.pending: i64 = 0


@final
class SparseDecoder:
    """Decodes a message by its layout. A method leaves the end of what it has read in `_at`."""

    def __init__(self) -> None:
        self.pending: i64 = 0
        self._at: i64 = 0
        self._start: i64 = 0  # Where the last field's value starts.
        self._budget: Budget | None = None  # The current record's budget, made when it first needs one.

    def read(self, data: bytes, start: i64, layout: MessageLayout) -> Record:
        self.pending, self._budget = 0, None
        return self._open(data, start, len(data), layout, 0)

    def _open(self, data: bytes, at: i64, end: i64, layout: MessageLayout, depth: i64) -> Record:
        record = layout.unset.copy()
        for name in layout.collections:
            record[name] = record[name].copy()
        self.pending |= layout.pending
        run: FieldLayout | None = None
        others: list[tuple[str, bytes]] | None = None
        run_start: i64 = 0
        seen: i64 = 0
        highest: i64 = 0
        while at < end:
            field = self._field(data, at, end, layout)
            start, after, action = self._start, self._at, field.action
            _refuse_repeat(field, seen, highest)
            seen, highest = seen | field.bit, max(highest, field.number)
            if action == COPY:
                if run is None:
                    run, run_start = field, at
            elif run is not None:
                record[run.name], run = data[run_start:at], None
            self.pending |= field.pending
            if action <= DROP:
                self._check_value(data, start, after, field, action == DROP, depth)
            elif action == OPEN:
                if field.message is None or depth > _DEEPEST:
                    raise UnusualMessage
                inner = self._open(data, start, after, field.message, depth + 1)
                if field.is_repeated:
                    elements: list[Value] = record[field.name]
                    elements.append(inner)
                else:
                    record[field.name] = inner
            elif action == STRING:
                record[field.name] = data[start:after].decode()
                if field.inside is not None and _may_hold_json(data, start, after):
                    self.pending |= field.inside.pending
            elif action == DOUBLE:
                number = read_f64_le(data, start)
                record[field.name] = number if 1e-3 <= abs(number) < 1e7 else record_double(number)
            else:
                others = others or []
                others.append((field.name, data[at:after]))
            at = after
        if run is not None:
            record[run.name] = data[run_start:end]
        if others is not None:
            built = layout.others(b"".join([encoded for _, encoded in others]))
            for name, _ in others:
                record[name] = built[name]
        return record

    def _check(
        self, data: bytes, at: i64, end: i64, layout: MessageLayout, is_dropped: bool, depth: i64
    ) -> None:
        """Checks that a message which is not built is valid, and fit to be passed on as it is."""
        seen: i64 = 0
        highest: i64 = 0
        while at < end:
            field = self._field(data, at, end, layout)
            start, at = self._start, self._at
            _refuse_repeat(field, seen, highest)
            seen, highest = seen | field.bit, max(highest, field.number)
            if field.action != COPY and not (is_dropped and field.action == DROP):
                raise UnusualMessage
            self._check_value(data, start, at, field, is_dropped, depth)

    def _check_value(
        self, data: bytes, at: i64, end: i64, field: FieldLayout, is_dropped: bool, depth: i64
    ) -> None:
        if field.message is not None:
            if depth > _DEEPEST:
                raise UnusualMessage
            self._check(data, at, end, field.message, is_dropped, depth + 1)
        elif field.packed == VARINT:
            while at < end:
                self._varint(data, at, end)
                at = self._at
        elif field.packed > 0 and (end - at) % (8 if field.packed == FIXED64 else 4):
            raise UnusualMessage
        if field.is_string:
            _check_utf8(data, at, end)
        if field.inside is not None and _may_hold_json(data, at, end):
            self._check_text(data[at:end].decode(errors="replace"), field.inside)

    def _check_text(self, text: str, projection: Projection) -> None:
        """Gives up if the projection needs this text. A user's regular expressions run within the budget."""
        budget = self._budget = self._budget or Budget()
        if projection.checks_text and budget.run(projection.needs_text, text):
            raise UnusualMessage

    def _field(self, data: bytes, at: i64, end: i64, layout: MessageLayout) -> FieldLayout:
        tag = self._varint(data, at, end)
        field = layout.by_short_tag[tag] if 0 <= tag < 128 else layout.by_tag.get(tag)
        if field is None or self._at - at > 5:
            raise UnusualMessage
        self._start = at = self._at
        if tag & 7 == VARINT:
            number = self._varint(data, at, end)
            if field.most >= 0 and not 0 <= number <= field.most:
                raise UnusualMessage
            return field
        size: i64 = 8 if tag & 7 == FIXED64 else 4
        if tag & 7 == SIZED:
            size = self._varint(data, at, min(end, at + 4))
            self._start = at = self._at
        if size > end - at:
            raise UnusualMessage
        self._at = at + size
        return field

    def _varint(self, data: bytes, at: i64, end: i64) -> i64:
        """Reads a varint. Returns -1 if it takes more than 56 bits."""
        number: i64 = 0
        shift: i64 = 0
        while at < end and shift < 70:
            byte = i64(data[at])
            at += 1
            number |= (byte & 127) << shift if shift < 56 else i64(-1)
            if byte < 128:
                self._at = at
                return number
            shift += 7
        raise UnusualMessage


def _refuse_repeat(field: FieldLayout, seen: i64, highest: i64) -> None:
    """Leaves a message to the library if a field comes again, and so would overwrite or merge."""
    if seen & field.bit and (field.is_member or field.number < highest + (0 if field.is_repeated else 1)):
        raise UnusualMessage


def _check_utf8(data: bytes, start: i64, end: i64) -> None:
    bits: u64 = 0
    at = start
    while at + 8 <= end:
        bits |= read_u64_le(data, at)
        at += 8
    while at < end:
        bits |= u64(data[at])
        at += 1
    if bits & _TOP_BITS:
        data[start:end].decode()


def _may_hold_json(data: bytes, at: i64, end: i64) -> bool:
    """Whether a string starts with a blank, a quote, a bracket or a byte order mark."""
    if at == end:
        return False
    first = i64(data[at])
    return first <= 34 or first == 91 or first == 123 or first == 0xEF


def varint(number: int) -> bytes:
    out = BytesWriter()
    _write_varint(number, out)
    return out.getvalue()


def _write_varint(number: i64, out: BytesWriter) -> None:
    while number > 127:
        out.append(u8(number & 127 | 128))
        number >>= 7
    out.append(u8(number))


def write_sparse(record: Record, layout: MessageLayout) -> bytes:
    out = BytesWriter()
    members: i64 = 0
    for name, value in record.items():
        if isinstance(value, bytes):
            out.write(value)
            continue
        if (field := layout.by_name.get(name)) is None:
            raise UnusualMessage
        if value is None:
            continue
        if field.is_member:
            if members & field.bit:
                raise UnusualMessage
            members |= field.bit
        if field.action == STRING and isinstance(value, str):
            if value or not field.omits_zero:
                _write_sized(field, value.encode(), out)
        elif field.action == DOUBLE and isinstance(value, float):
            if value or math.copysign(1.0, value) < 0 or not field.omits_zero:
                out.write(field.tag)
                write_f64_le(out, value)
        elif field.action == OPEN and not field.is_repeated:
            _write_inner(value, field, out)
        elif field.action == OPEN and isinstance(value, list):
            for element in value:
                _write_inner(element, field, out)
        else:
            out.write(layout.others({name: value}))
    return out.getvalue()


def _write_inner(value: Value, field: FieldLayout, out: BytesWriter) -> None:
    if field.message is None or not isinstance(value, dict):
        raise UnusualMessage
    _write_sized(field, write_sparse(value, field.message), out)


def _write_sized(field: FieldLayout, data: bytes, out: BytesWriter) -> None:
    out.write(field.tag)
    _write_varint(len(data), out)
    out.write(data)
