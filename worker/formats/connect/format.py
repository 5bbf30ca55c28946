"""Kafka Connect's JSON behind the format interface."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec

from worker.formats.base import Format, FormatOptions, Headers, Reader, Writer
from worker.formats.connect.payloads import payload_reader, payload_writer
from worker.formats.connect.schemas import parse_schema, render
from worker.formats.json import decode_value, encode_value, encoder
from worker.records.errors import RecordError, SetupError
from worker.records.values import Value
from worker.schemas.files import read_schema_text
from worker.schemas.model import Schema
from worker.schemas.registry import SchemaText

MOST_SCHEMAS = 256  # Fewer than of other formats, since each is kept as text too.
_NULL = b"null"
_ends_before_payload = re.compile(rb'"payload"\s*:\s*\Z').search


class _Message(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: msgspec.Raw


_decode_message = msgspec.json.Decoder(_Message).decode


class ConnectJson(Format):
    name, title, code = "connect-json", "Connect JSON", "CONNECT"
    has_schema = schema_is_optional = True

    def read_schema_file(self, file: Path) -> SchemaText:
        """The file holds a schema, or a whole message."""
        data = read_schema_text(file).encode()
        try:
            text = encode_value(decode_value(parts[0] if (parts := _split(data)) else data))
            parse_schema(text)
        except RecordError as error:
            raise SetupError(f"{file}: {error.message}; save a message's `schema` there") from None
        return SchemaText("CONNECT", text.decode())

    def reader(self, options: FormatOptions) -> Reader:
        return _ConnectReader(self, options)

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        file = options.schema_file
        text = file.text.encode() if file else render(schema) if schema else _NULL
        if text == _NULL:
            write = encoder(options.timezone)
        else:
            write = payload_writer(parse_schema(text), options.timezone, derived=not file)
        start = b'{"schema":%b,"payload":' % text
        embedded = SchemaText("CONNECT", text.decode())
        return Writer(lambda value: b"".join((start, write(value), b"}")), embedded=embedded)


class _ConnectReader(Reader):
    def __init__(self, format: ConnectJson, options: FormatOptions) -> None:
        self._format = format
        self._options = options
        self._known = lru_cache(MOST_SCHEMAS)(_schema_and_reader)
        # The last message up to its payload, which the next most likely shares.
        self._start = b""
        self._last = self._known(_NULL)

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema | None]:
        if self._start and data.startswith(self._start) and data.endswith(b"}"):
            schema, read = self._last
            try:
                return read(data[len(self._start) : -1]), schema
            except RecordError:
                pass  # What is wrong is told of the whole message.
        if not (parts := _split(data)):
            decode_value(data)
            raise self._format.invalid(
                'it is not {"schema": …, "payload": …}; with schemas.enable=false, the format is json'
            )
        text, payload = parts
        schema, read = known = self._known(text)
        if data.endswith(payload + b"}") and _ends_before_payload(start := data[: -len(payload) - 1]):
            self._start, self._last = start, known
        return read(payload), schema

    def latest_schemas(self) -> list[Schema]:
        file = self._options.schema_file
        return [schema] if file and (schema := self._known(file.text.encode())[0]) else []

    def sample(self, json: bytes) -> bytes:
        """A whole message stays as it is. A bare payload gets the schema of the file."""
        if _split(json):
            return json
        payload = decode_value(json)
        if not self._options.schema_file:
            option = "key_schema" if self._options.part == "key" else "schema"
            raise self._format.invalid(
                f'it is not {{"schema": …, "payload": …}}; a bare payload needs input.{option}: FILE'
            )
        return self._write_sample(payload)

    @cached_property
    def _write_sample(self) -> Callable[[Value], bytes]:
        return self._format.writer(self._options, None, None).write


def _schema_and_reader(text: bytes) -> tuple[Schema | None, Callable[[bytes], Value]]:
    if text == _NULL:
        return None, decode_value
    return (schema := parse_schema(text)), payload_reader(schema)


def _split(data: bytes) -> tuple[bytes, bytes] | None:
    """The texts of a message's schema and payload, if it is a message."""
    try:
        message = _decode_message(data.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError):
        return None
    return bytes(message.schema), bytes(message.payload)
