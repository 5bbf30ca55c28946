"""Finds the placeholder that Debezium sends for a large value which an update did not change."""

import uuid
from base64 import b64encode
from collections.abc import Iterator
from hashlib import md5

from stringzilla import contains

from worker.records.paths import FieldPath
from worker.records.values import Record, Typed, Value

PLACEHOLDER = "__debezium_unavailable_value"
_BYTES = PLACEHOLDER.encode()
_BASE64 = b64encode(_BYTES).decode()
_UUID = str(uuid.UUID(bytes=md5(_BYTES, usedforsecurity=False).digest(), version=3))
# As text, as bytes under each `binary.handling.mode`, and in an array of UUIDs.
_TEXTS = frozenset([PLACEHOLDER, _BASE64, _BYTES.hex(), _UUID, f'{{"{PLACEHOLDER}":"{PLACEHOLDER}"}}'])
# In an array of numbers the placeholder is its bytes. Such an array starts like this in JSON, in Avro, and in
# Avro with nullable elements.
_NUMBERS = (b"95,95,100,101,", b"95, 95, 100, 101, ", b"\xbe\1\xbe\1\xc8\1", b"\xbe\1\2\xbe\1\2\xc8\1")
_TRACES = (_BYTES, _BASE64.encode(), _BYTES.hex().encode(), _UUID.encode(), *_NUMBERS)


def may_hold_placeholder(message: bytes) -> bool:
    """Whether a message of any format may hold the placeholder. This is far quicker than decoding it."""
    return any(contains(message, trace) for trace in _TRACES)


def placeholders(record: Record, parents: tuple[str, ...] = ()) -> Iterator[FieldPath]:
    """The columns that hold Debezium's placeholder in place of their value."""
    for name, value in record.items():
        if parents[-1:] in (("before",), ("after",)) and _is_placeholder(value):
            yield FieldPath((*parents, name))
        elif isinstance(value, dict):
            yield from placeholders(value, (*parents, name))


def _is_placeholder(value: Value) -> bool:
    if isinstance(value, dict):
        return value.keys() == {PLACEHOLDER}
    if isinstance(value, list):
        return [*map(_bare, value)] == [*_BYTES] or (len(value) == 1 and _is_placeholder(value[0]))
    return isinstance(value := _bare(value), str | bytes) and (value == _BYTES or value in _TEXTS)


def _bare(value: Value) -> Value:
    return value.value if isinstance(value, Typed) else value
