"""Implements the format interface for JSON Schema."""

import json
from collections.abc import Callable
from typing import TypeAlias
from weakref import WeakKeyDictionary

from worker.formats.base import FormatOptions
from worker.formats.framing import Decode, DecodeProjected, Encode, RegistryFormat
from worker.formats.json import decode_value, encoder, projecting_reader
from worker.formats.json_schema.evolution import successor
from worker.formats.json_schema.numbers import (
    decimal_reader,
    decimal_writer,
    integer_checker,
    integer_reader,
    may_hold_whole_double,
    time_reader,
    time_writer,
)
from worker.formats.json_schema.rendering import render
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING, Projection
from worker.records.values import Value
from worker.schemas.model import Attributes, Schema
from worker.schemas.registry import SchemaText

# Raises RecordError, with the given code, for JSON text that does not fit a schema. See `Documents.checker`.
_Check: TypeAlias = Callable[[bytes, str], object]


class JsonSchema(RegistryFormat):
    name, title, code = "json-schema", "JSON Schema", "JSON_SCHEMA"
    schema_type = "JSON"
    doubles_may_be_integers = evolves = has_open_records = True
    copies_to = ("json",)

    def __init__(self) -> None:
        # The shared schema model leaves constraints out, so each parsed schema keeps its original's
        # validator.
        self._checks: WeakKeyDictionary[Schema, _Check] = WeakKeyDictionary()

    def parse(self, schema: SchemaText, message: str | None) -> Schema:
        return self._parse(schema, is_field=False)

    def parse_read(self, schema: SchemaText, indexes: bytes | None, options: FormatOptions) -> Schema:
        return self._parse(schema, is_field=options.is_field)

    def _parse(self, schema: SchemaText, *, is_field: bool) -> Schema:
        from worker.formats.json_schema.documents import Documents  # Its libraries are slow to import.
        from worker.formats.json_schema.parsing import parse_schema

        parsed = parse_schema(documents := Documents(schema), is_field)
        self._checks[parsed] = documents.checker()
        return parsed

    def render(self, schema: Schema, source: Schema | None, options: FormatOptions) -> SchemaText:
        return self._text(render(schema, source))

    def successor(
        self, schema: SchemaText, latest: SchemaText, accepts: Callable[[SchemaText], bool]
    ) -> SchemaText:
        """Returns the first spelling that the subject accepts, as a registry may tell spellings apart."""
        if accepts(schema):
            return schema
        parsed, before = self.parse(schema, None), json.loads(latest.text)
        spelled, plain = (
            self._text(successor(version, before))
            for version in (json.loads(schema.text), render(parsed, parsed, plain=True))
        )
        likeliest = plain if '"oneOf"' in schema.text and '"oneOf"' not in latest.text else spelled
        return next(filter(accepts, (spelled, plain)), likeliest)

    def _text(self, document: Attributes) -> SchemaText:
        return SchemaText(self.schema_type, json.dumps(document, separators=(",", ":")))

    def sampler(self, schema: Schema, options: FormatOptions) -> Callable[[bytes], bytes]:
        """A producer can send JSON that breaks its schema, so only the reader checks a sample."""
        return bytes

    def decoder(self, schema: Schema, options: FormatOptions) -> Decode:
        return self._whole_decoder(schema)

    def _whole_decoder(self, schema: Schema) -> Decode:
        check, has_plain_integers = self._checks[schema], integer_checker(schema)
        integers, decimals, times = integer_reader(schema), decimal_reader(schema), time_reader(schema)

        def decode(data: bytes, start: int) -> Value:
            value = decode_value(body := data[start:])
            parsed = check(body, "INVALID_JSON_SCHEMA")
            if not has_plain_integers(parsed) and (decimals.is_needed or may_hold_whole_double(body)):
                value = integers.converted(value)
            return times.converted(decimals.converted(value))

        return decode

    def projecting_decoder(
        self, projection: Projection, copies: bool
    ) -> Callable[[Schema], DecodeProjected] | None:
        """Reads a valid message as plain JSON, unless its schema gives some value another type."""
        if not copies:
            return None
        reader = projecting_reader(projection, None, shapes=True)

        def decoder_for(schema: Schema) -> DecodeProjected:
            decode_whole = self._whole_decoder(schema)
            if decimal_reader(schema).is_needed or time_reader(schema).is_needed:
                return lambda data, start: (decode_whole(data, start), ALL_PENDING)
            check, has_plain_integers = self._checks[schema], integer_checker(schema)

            def decode(data: bytes, start: int) -> tuple[Value, int]:
                try:
                    record = reader.read(body := data[start:])
                    if has_plain_integers(check(body, "INVALID_JSON_SCHEMA")):
                        return record, reader.pending
                except RecordError:
                    pass  # The error is reported below, as it is without a projection.
                return decode_whole(data, start), ALL_PENDING

            return decode

        return decoder_for

    def encoder(self, schema: Schema, options: FormatOptions, *, derived: bool) -> Encode:
        parsed = self.parse(self.render(schema, None, options), None) if derived else schema
        encode, check = encoder(options.timezone), self._checks[parsed]
        decimals, times = decimal_writer(parsed), time_writer(parsed)

        def encode_checked(value: Value) -> bytes:
            value = times.converted(value) if times.is_needed else value
            body = encode(decimals.converted(value) if derived and decimals.is_needed else value)
            check(body, "JSON_SCHEMA_MISMATCH")
            return body

        return encode_checked
