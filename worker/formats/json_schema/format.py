"""JSON Schema behind the format interface."""

import json
from collections.abc import Callable
from typing import TypeAlias
from weakref import WeakKeyDictionary

from worker.formats.base import FormatOptions
from worker.formats.framing import Decode, Encode, RegistryFormat
from worker.formats.json import decode_value, encoder
from worker.formats.json_schema.integers import may_hold_whole_double, with_integers
from worker.formats.json_schema.rendering import render
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.schemas.registry import SchemaText

# Raises RecordError, with the given code, for JSON text that does not fit a schema.
_Check: TypeAlias = Callable[[bytes, str], None]


class JsonSchema(RegistryFormat):
    name, title, code = "json-schema", "JSON Schema", "JSON_SCHEMA"
    schema_type = "JSON"
    doubles_may_be_integers = True

    def __init__(self) -> None:
        # The neutral model leaves constraints out, so records are checked against what it was parsed from.
        self._checks: WeakKeyDictionary[Schema, _Check] = WeakKeyDictionary()

    def parse(self, schema: SchemaText, message: str | bytes | None) -> Schema:
        from worker.formats.json_schema.documents import Documents  # Its libraries are slow to import.
        from worker.formats.json_schema.parsing import parse_schema

        parsed = parse_schema(documents := Documents(schema))
        self._checks[parsed] = documents.checker()
        return parsed

    def render(self, schema: Schema, source: Schema | None, options: FormatOptions) -> SchemaText:
        return SchemaText(self.schema_type, json.dumps(render(schema, source), separators=(",", ":")))

    def decoder(self, schema: Schema, options: FormatOptions) -> Decode:
        check = self._checks[schema]

        def decode(data: bytes, start: int) -> Value:
            value = decode_value(body := data[start:])
            check(body, "INVALID_JSON_SCHEMA")
            return with_integers(value, [schema]) if may_hold_whole_double(body) else value

        return decode

    def encoder(self, schema: Schema, options: FormatOptions, *, derived: bool) -> Encode:
        parsed = self.parse(self.render(schema, None, options), None) if derived else schema
        encode, check = encoder(options.timezone), self._checks[parsed]

        def encode_checked(value: Value) -> bytes:
            check(body := encode(value), "JSON_SCHEMA_MISMATCH")
            return body

        return encode_checked
