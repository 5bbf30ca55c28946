"""Implements the format interface for Avro, with or without a schema registry."""

import json
from collections.abc import Callable
from pathlib import Path

from worker.formats.avro.cursor import Cursor
from worker.formats.avro.decoding import BinaryDecoder
from worker.formats.avro.defaults import complete_defaults
from worker.formats.avro.parsing import parse_schema
from worker.formats.avro.rendering import render
from worker.formats.avro.scalars import long_bytes
from worker.formats.avro.types import kind_of
from worker.formats.avro.writing import BinaryEncoder
from worker.formats.base import FormatOptions
from worker.formats.framing import Decode, DecodeProjected, Encode, RegistryFormat
from worker.records.errors import RecordError
from worker.records.projection import Projection
from worker.records.values import Value
from worker.schemas.model import Scalar, Schema
from worker.schemas.registry import SchemaText


class Avro(RegistryFormat):
    name, title, code = "avro", "Avro", "AVRO"
    schema_type = "AVRO"

    def schema_in(self, text: str, file: Path) -> SchemaText:
        try:
            return SchemaText(self.schema_type, json.dumps(json.loads(text), separators=(",", ":")))
        except json.JSONDecodeError as error:
            problem = f"this is not JSON at line {error.lineno} ({error.msg})"
        except (ValueError, RecursionError):
            problem = "this is not a valid Avro schema"
        raise RecordError("INVALID_SCHEMA", problem)

    def parse(self, schema: SchemaText, message: str | bytes | None) -> Schema:
        return parse_schema(schema.text, [reference.text for reference in schema.references])

    def render(self, schema: Schema, source: Schema | None, options: FormatOptions) -> SchemaText:
        complete_defaults(schema, source)
        return SchemaText(self.schema_type, render(schema, source, options.part.title()))

    def decoder(self, schema: Schema, options: FormatOptions) -> Decode:
        decode = BinaryDecoder(schema).read

        def decode_with_length(data: bytes, start: int) -> Value:
            return decode(long_bytes(len(data) - start) + data[start:])

        return decode_with_length if _has_no_length(schema, options) else decode

    def projecting_decoder(self, projection: Projection, copies: bool) -> Callable[[Schema], DecodeProjected]:
        def decoder_for(schema: Schema) -> DecodeProjected:
            if isinstance(schema, Scalar):
                raise self.not_a_record()
            return BinaryDecoder(schema, projection, copies).read_projected

        return decoder_for

    def encoder(self, schema: Schema, options: FormatOptions, *, derived: bool) -> Encode:
        encode = BinaryEncoder(schema, options.timezone, derived=derived).write

        def encode_without_length(value: Value) -> bytes:
            data = encode(value)
            return data[Cursor(data, 0).span(-1) :]

        return encode_without_length if _has_no_length(schema, options) else encode


def _has_no_length(schema: Schema, options: FormatOptions) -> bool:
    """Whether the whole schema is `bytes`, which Confluent's serializers write without a length."""
    return options.framed and isinstance(schema, Scalar) and kind_of(schema) == "bytes"
