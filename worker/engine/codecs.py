"""Joins a plan to its formats: how the input is read, and how each output is written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from worker.config.spec import Output
from worker.engine.batch import Headers
from worker.engine.encoders import AvroEncoder, failing
from worker.engine.scope import MessageScope, TypedScope
from worker.formats import json
from worker.formats.avro import schema as avro
from worker.formats.avro.algebra import Settling
from worker.formats.avro.rendering import render
from worker.formats.avro.sql_types import schema_for
from worker.formats.avro.wire import (
    KEY_SCHEMA_HEADER,
    MOST_SCHEMAS,
    VALUE_SCHEMA_HEADER,
    WriterSchemas,
    locate,
    prefix_for,
)
from worker.formats.avro.writing import Writer
from worker.formats.keys import AvroKey, JsonKey, decode_key, scalar_key
from worker.planning.derivation.derive import Derived, Problem, derive
from worker.planning.plan import Plan
from worker.planning.services import Services
from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.types import BINARY, DataType
from worker.records.values import Record, Value
from worker.schemas.registry import RehearsalRegistry

_NO_SCHEMA = RecordError("AVRO_TYPE", "no Avro schema could be derived for this record")


@dataclass(frozen=True)
class Binding:
    """How records of one kind are computed with and written. The lists follow the plan's branches."""

    scope: MessageScope
    value_encoders: list[Callable[[Record], bytes]]
    key_encoders: list[Callable[[Value], bytes | None]]
    # What would be registered, and the mistakes that the schema shows without any record.
    avro_encoders: list[AvroEncoder] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class Codecs:
    def __init__(self, plan: Plan, services: Services) -> None:
        self._plan = plan
        self._input = plan.pipeline.input
        self._is_json = self._input.format == "json"
        self._timezone = plan.pipeline.timezone
        self._encode_json = json.encoder(self._timezone)
        self._reads_key = any("key" in formula.metadata for formula in plan.formulas)
        self.reads_avro_key = self._reads_key and self._input.key_format == "avro"
        self.registry = services.registry or RehearsalRegistry()
        self.schemas = WriterSchemas(self.registry)
        self.for_schemas = lru_cache(MOST_SCHEMAS)(self._typed_binding)

    @cached_property
    def untyped(self) -> Binding:
        """For records that have no schema."""
        nothing = [Derived() for _ in self._plan.branches]
        return self._binding(MessageScope(self._decode_key), nothing, None)

    def decode(self, data: bytes, key: bytes | None, headers: Headers) -> tuple[Record, Binding]:
        if self._is_json:
            return json.decode_record(data), self.untyped
        name, start = locate(data, headers, VALUE_SCHEMA_HEADER)
        record = self.schemas.named(name)[1].read(data, start)
        if not isinstance(record, dict):
            raise RecordError("INVALID_AVRO", "the value is Avro, but not a record")
        return record, self.for_schemas(name, self._key_name(key, headers) if self.reads_avro_key else None)

    def for_tombstone(self, key: bytes | None, headers: Headers) -> Binding:
        if self._is_json:
            return self.untyped
        return self.for_schemas(None, self._key_name(key, headers) if self.reads_avro_key else None)

    def _key_name(self, key: bytes | None, headers: Headers) -> bytes | None:
        return None if key is None else locate(key, headers, KEY_SCHEMA_HEADER)[0]

    def _decode_key(self, key: bytes, headers: Headers) -> Value:
        return decode_key(key, headers, self._input.key_format, self.schemas)

    def _typed_binding(self, value_name: bytes | None, key_name: bytes | None) -> Binding:
        source = self.schemas.named(value_name)[0] if value_name else None
        writes_avro = any(branch.output.format == "avro" for branch in self._plan.branches)
        if self._plan.has_lookups and not writes_avro:
            return self.untyped  # A table's rows need no common type then, and may have none.
        reads_json_key = self._reads_key and self._input.key_format == "json"
        derivation = derive(self._plan, source, self._key_schema(key_name), static=not reads_json_key)
        return self._binding(TypedScope(self._decode_key, derivation.functions), derivation.outputs, source)

    def _key_schema(self, name: bytes | None) -> avro.Schema:
        if self.reads_avro_key:
            # A null key has the type of the topic's other keys, or the output's schema would differ for it.
            if name is None and (latest := self.registry.latest(f"{self._input.topics[0]}-key")) is not None:
                name = prefix_for(latest)
            try:
                return avro.nullable(self.schemas.named(name)[0]) if name else avro.NULL
            except RecordError:
                return avro.NULL  # The record fails if a step comes to read its key.
        text = avro.nullable(avro.STRING)
        if self._input.key_format == "json":
            return avro.Union([avro.Map(text), *avro.branches_of(text)])
        return avro.nullable(schema_for(BINARY)) if self._input.key_format == "bytes" else text

    def _binding(self, scope: MessageScope, outputs: list[Derived], source: avro.Schema | None) -> Binding:
        binding = Binding(scope, [], [])
        for branch, derived in zip(self._plan.branches, outputs, strict=True):
            try:
                value_encoder = self._value_encoder(branch.output, derived, source)
                key_encoder = self._avro_key_encoder(branch.output, derived.key) if derived.key else None
            except RecordError as error:
                derived.problem = Problem(f"{branch.output.topic} encode", error)
                value_encoder, key_encoder = failing(error), None
            binding.value_encoders.append(value_encoder)
            binding.key_encoders.append(self._key_encoder(branch.output, key_encoder))
            binding.avro_encoders.extend(
                e for e in (value_encoder, key_encoder) if isinstance(e, AvroEncoder)
            )
            binding.problems.extend(filter(None, [derived.problem]))
        return binding

    def _value_encoder(
        self, output: Output, derived: Derived, source: avro.Schema | None
    ) -> Callable[[Record], bytes]:
        if output.format == "json":
            return self._encode_json
        if given := output.schema_file:
            writer = Writer(given.schema, self._timezone)
            return AvroEncoder(self.registry, output, "value", given.schema, given.text, writer)
        if not (schema := derived.value):
            return failing(derived.problem.error if derived.problem else _NO_SCHEMA)
        writer = Writer(schema, self._timezone, derived=True)
        return AvroEncoder(self.registry, output, "value", schema, render(schema, source), writer)

    def _avro_key_encoder(self, output: Output, schema: avro.Schema) -> AvroEncoder:
        text = render(schema, root_name="Key")
        return AvroEncoder(self.registry, output, "key", schema, text, Writer(schema, derived=True))

    def _key_encoder(self, output: Output, derived: AvroEncoder | None) -> Callable[[Value], bytes | None]:
        @lru_cache(MOST_SCHEMAS)
        def for_type(kind: DataType) -> AvroEncoder:
            return self._avro_key_encoder(output, Settling(None).settled(schema_for(kind)))

        def encode_key(key: Value) -> bytes | None:
            if not isinstance(key, dict | list):
                return scalar_key(key)
            if output.format == "json" or type(key) is not dict:
                return JsonKey(self._encode_json(key))
            return AvroKey((derived or for_type(type_of(key)))(key))

        return encode_key
