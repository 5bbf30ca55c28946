"""Finds the placeholder that Debezium sends for a large value which an update did not change."""

import json
import uuid
from base64 import b64encode
from collections.abc import Iterator
from hashlib import md5

from stringzilla import contains

from worker.records.paths import FieldPath
from worker.records.values import Record, Typed, Value

PLACEHOLDER = "__debezium_unavailable_value"


class UnavailableValue:
    """A connector's `unavailable.value.placeholder`, in each form that a column's type gives it."""

    def __init__(self, text: str) -> None:
        self._text, self._bytes = text, text.encode()
        as_uuid = str(uuid.UUID(bytes=md5(self._bytes, usedforsecurity=False).digest(), version=3))
        # As text, as bytes under each `binary.handling.mode`, and in an array of UUIDs.
        texts = (text, b64encode(self._bytes).decode(), self._bytes.hex(), as_uuid)
        self._texts = frozenset([*texts, f'{{"{text}":"{text}"}}'])
        # In an array of numbers the placeholder is its bytes. Such an array starts like this in JSON, in
        # Avro, and in Avro with nullable elements.
        in_json = [str(byte).encode() for byte in self._bytes[:4]]
        in_avro = [bytes([2 * byte] if byte < 64 else [2 * byte | 128, 1]) for byte in self._bytes[:4]]
        numbers = (b",".join(in_json), b", ".join(in_json), b"".join(in_avro), b"\2".join(in_avro))
        self._traces = {*(form.encode() for form in texts), json.dumps(text)[1:-1].encode(), *numbers}

    def may_be_in(self, message: bytes) -> bool:
        """Whether a message of any format may hold the placeholder. This is far quicker than decoding it."""
        return any(contains(message, trace) for trace in self._traces)

    def columns(self, record: Record, parents: tuple[str, ...] = ()) -> Iterator[FieldPath]:
        """The columns that hold the placeholder in place of their value."""
        for name, value in record.items():
            if parents[-1:] in (("before",), ("after",)) and self._is_placeholder(value):
                yield FieldPath((*parents, name))
            elif isinstance(value, dict):
                yield from self.columns(value, (*parents, name))

    def _is_placeholder(self, value: Value) -> bool:
        if isinstance(value, dict):
            return value.keys() == {self._text}
        if isinstance(value, list):
            is_wrapped = len(value) == 1 and self._is_placeholder(value[0])
            return is_wrapped or [*map(_bare, value)] == [*self._bytes]
        return isinstance(value := _bare(value), str | bytes) and (
            value == self._bytes or value in self._texts
        )


def _bare(value: Value) -> Value:
    return value.value if isinstance(value, Typed) else value
