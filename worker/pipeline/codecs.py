"""Joins a plan to its formats: how the input is read, and how each output is written."""

from collections.abc import Callable
from dataclasses import dataclass

from worker.formats import json
from worker.pipeline.batch import Headers
from worker.pipeline.message import MessageScope, utf8_text
from worker.pipeline.plan import Plan
from worker.pipeline.services import Services
from worker.records.errors import RecordError
from worker.records.types import BINARY
from worker.records.values import Record, Typed, Value
from worker.sql.digest import value_text


class JsonKey(bytes):
    """A key that is a struct, not text that happens to look like one."""


@dataclass(frozen=True)
class Binding:
    """How records of one kind are computed with and written. The lists follow the plan's branches."""

    scope: MessageScope
    value_encoders: list[Callable[[Record], bytes]]
    key_encoders: list[Callable[[Value], bytes | None]]


class Codecs:
    def __init__(self, plan: Plan, services: Services) -> None:
        self._key_format = plan.pipeline.input.key_format
        self._encode_json = json.encoder(plan.pipeline.timezone)
        outputs = len(plan.branches)
        self._binding = Binding(
            MessageScope(self._decode_key), [self._encode_json] * outputs, [self._encode_key] * outputs
        )

    def decode(self, data: bytes, headers: Headers) -> tuple[Record, Binding]:
        return json.decode_record(data), self._binding

    def for_tombstone(self, key: bytes | None, headers: Headers) -> Binding:
        return self._binding

    def _decode_key(self, key: bytes, headers: Headers) -> Value:
        if self._key_format == "text":
            return utf8_text(key, "the key is not UTF-8; set input.key_format to bytes, json or avro")
        if self._key_format == "bytes":
            return Typed(BINARY, key)
        try:
            return json.decode_value(key)
        except RecordError as error:
            raise RecordError(error.code, error.message.replace("the value", "the key")) from None

    def _encode_key(self, key: Value) -> bytes | None:
        if key is None:
            return None
        if isinstance(key, dict | list):
            return JsonKey(self._encode_json(key))
        if isinstance(key, Typed) and key.type is BINARY:
            return bytes(key.value)
        return value_text(key).encode()
