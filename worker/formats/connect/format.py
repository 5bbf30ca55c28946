"""Implements the format interface for Kafka Connect's JSON, whose messages carry their own schemas."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec

from worker.formats.base import Format, FormatOptions, Headers, Reader, Writer
from worker.formats.connect.payloads import payload_reader, payload_writer
from worker.formats.connect.schemas import parse_schema, render
from worker.formats.connect.sparse import SparsePayloads
from worker.formats.fitting import Misfit
from worker.formats.json import decode_value, encode_value, encoder, projecting_reader
from worker.formats.struct_types import UNUSUAL
from worker.records.errors import RecordError, SetupError
from worker.records.projection import ALL_PENDING, ProjectingReader, Projection
from worker.records.values import Record, Value
from worker.schemas.files import read_schema_text
from worker.schemas.model import Schema
from worker.schemas.registry import SchemaText

MOST_SCHEMAS = 256  # Fewer than for other formats, since each schema is kept as text too.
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
        """Reads the schema from a file that holds either a schema or a whole message."""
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


class _KnownSchema:
    """A schema that a message has carried, and how to read payloads of it."""

    def __init__(self, text: bytes) -> None:
        self.schema = None if text == _NULL else parse_schema(text)
        self.read = payload_reader(self.schema) if self.schema else decode_value


class _ConnectReader(Reader):
    def __init__(self, format: ConnectJson, options: FormatOptions) -> None:
        self._format = format
        self._options = options
        self._known = lru_cache(MOST_SCHEMAS)(_KnownSchema)
        # The last message up to its payload, which the next most likely shares.
        self._start = b""
        self.last = self._known(_NULL)

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema | None]:
        if payload := self.like_the_last(data):
            try:
                return self.last.read(payload), self.last.schema
            except RecordError:
                pass  # The error is reported below, for the whole message.
        if not (parts := _split(data)):
            decode_value(data)
            raise self._format.invalid(
                'it is not {"schema": …, "payload": …}; with schemas.enable=false, the format is json'
            )
        text, payload = parts
        known = self._known(text)
        if data.endswith(payload + b"}") and _ends_before_payload(start := data[: -len(payload) - 1]):
            self._start, self.last = start, known
        return known.read(payload), known.schema

    def like_the_last(self, data: bytes) -> bytes | None:
        """The payload, if the message has the same schema as the last, byte for byte."""
        start = self._start
        return data[len(start) : -1] if start and data.startswith(start) and data.endswith(b"}") else None

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        return None if root or not copies else _ProjectingConnectReader(self, projection)

    def latest_schemas(self) -> list[Schema]:
        file = self._options.schema_file
        return [schema] if file and (schema := self._known(file.text.encode()).schema) else []

    def sample(self, json: bytes) -> bytes:
        """Returns a whole message as it is, and wraps a bare payload with the schema file's schema."""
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


class _ProjectingConnectReader(ProjectingReader):
    """Reads only what a projection asks for. An unusual message, or a new schema, is read whole."""

    def __init__(self, whole: _ConnectReader, projection: Projection) -> None:
        super().__init__()
        self._whole = whole
        self._json = projecting_reader(projection, None)
        self._payloads = lru_cache(MOST_SCHEMAS)(lambda schema: SparsePayloads(schema, projection))

    def read(self, data: bytes, headers: Headers = None) -> Record:
        if (payload := self._whole.like_the_last(data)) and (schema := self._whole.last.schema):
            try:
                if (payloads := self._payloads(schema)).finish:
                    payloads.check(payload)
                    record: Record = payloads.finish(self._json.read(payload))
                    self.schema, self.pending = schema, self._json.pending
                    return record
            except (*UNUSUAL, Misfit, RecordError):
                pass
        record, self.schema = self._whole.read(data, None)
        self.pending = ALL_PENDING
        if not isinstance(record, dict):
            raise ConnectJson().not_a_record()
        return record


def _split(data: bytes) -> tuple[bytes, bytes] | None:
    """Returns the texts of a message's schema and payload, or None if the data is no Connect message."""
    try:
        message = _decode_message(data.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError):
        return None
    return bytes(message.schema), bytes(message.payload)
