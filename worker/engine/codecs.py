"""Sets up the decoders of a plan's input and the encoders of its outputs, for each input schema."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial

from worker.config.outputs import Output
from worker.config.spec import Pipeline
from worker.config.topic_names import ANY_TOPIC, is_computed
from worker.encryption.plaintexts import described_schema
from worker.engine.aliases import Aliases, knowing_aliases
from worker.engine.binding import Binding
from worker.engine.decrypted_types import published_type
from worker.engine.output_codecs import JsonKey, OutputCodec, has_subject_for_each_topic
from worker.formats.base import FormatOptions, Headers, Part, Reader, Registration, Writer
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.framing import MOST_SCHEMAS
from worker.formats.json import decode_value
from worker.formats.message_keys import read_key
from worker.formats.root import RootReader, at_root
from worker.operations.operation import Operation
from worker.operations.scope import Computation
from worker.planning.derivation.derive import Derived, Problem, derive
from worker.planning.plan import Branch, Plan
from worker.planning.services import Services
from worker.records.errors import RecordError
from worker.records.projection import Projection
from worker.records.values import Record, Value
from worker.schemas.combining import without_attributes
from worker.schemas.model import NOTHING, NULL, Schema, nullable
from worker.schemas.registry import ReadOnlyRegistry, context_of


def input_options(pipeline: Pipeline, part: Part, topic: str | None = None) -> FormatOptions:
    """The format options of the input's keys or values. With `topic`, they are for that topic alone."""
    source = pipeline.input
    # Without a registry, a file's schema stands for every topic's.
    has_file = source.key_schema_file if part == "key" else source.schema_file
    topics = (topic,) if topic and not has_file else tuple(source.topics) or (source.first_topic,)
    framed, counting = source.framing != "none", source.message_indexes
    options = FormatOptions(part, topics, counting=counting, framed=framed, timezone=pipeline.timezone)
    if part == "key":
        subject = f"{context_of(source.subject)}{topics[0]}-key"
        return replace(
            options, subject=subject, schema_file=source.key_schema_file, message=source.key_message
        )
    return replace(options, subject=source.subject, schema_file=source.schema_file, message=source.message)


class Codecs:
    def __init__(
        self, plan: Plan, services: Services, projection: Projection | None = None, topic: str | None = None
    ) -> None:
        """With `topic`, the codecs use the subjects of that input topic and of its outputs."""
        self._plan = plan
        self._topics = services.topics
        pipeline = plan.pipeline
        self._names = pipeline.topic_names.outputs_for(topic or ANY_TOPIC)
        registry = services.registry or ReadOnlyRegistry()
        self.registry = services.output_registry or registry  # The outputs' registry.
        self.format, self.key_format = FORMATS[pipeline.input.format], KEY_FORMATS[pipeline.input.key_format]
        unpacks = _reaches_into_any(plan)
        options = replace(input_options(pipeline, "value", topic), registry=registry, unpacks=unpacks)
        self.values = self.format.reader(replace(options, is_field=pipeline.input.root is not None))
        if pipeline.input.root is not None:
            self.values = RootReader(self.values, pipeline.input.root)
        self.keys = self.key_format.reader(replace(input_options(pipeline, "key", topic), registry=registry))
        # Few writers understand what a reader leaves unbuilt.
        can_copy = all(
            str(output.format) in (self.format.name, *self.format.copies_to) and not output.schema_file
            for output in pipeline.outputs
        )
        # Plain values have a schema too, but only an output that derives its own has a use for it.
        self.is_typed = self.format.has_schema or (
            self.format.is_plain
            and any(FORMATS[str(output.format)].has_schema for output in pipeline.outputs)
        )
        projection = None if self.is_typed and self.format.is_plain else projection
        self.projecting = self.values.projecting(projection, can_copy) if projection else None
        self._reads_key = any("key" in formula.metadata for formula in plan.formulas)
        copies = can_copy and self.projecting is not None
        common = FormatOptions(
            "value", (), self.registry, unpacks=unpacks, projected=copies, timezone=pipeline.timezone
        )
        shared: dict[str, Writer] = {}
        self._outputs = [
            OutputCodec(
                branch.output,
                replace(common, topics=(self._names[branch.output.topic],)),
                self.format,
                shared,
                pipeline.case_sensitive,
            )
            for branch in plan.branches
        ]
        self._output_readers = lru_cache(None)(self._readers_of)
        self._untyped = lru_cache(None)(self._untyped_binding)
        self._last_input: tuple[bytes, Headers, Value] | None = None
        self._published_types: dict[Computation, Schema] = {}
        self.for_schemas: Callable[..., Binding] = lru_cache(MOST_SCHEMAS)(self._typed_binding)

    @property
    def reads_headers(self) -> bool:
        """Whether a header may name the schema of an input's key or value."""
        return self.format.uses_registry or self.key_format.uses_registry

    @cached_property
    def untyped(self) -> Binding:
        """The binding for records that have no schema, and for those that are read back from an output."""
        return self._untyped(bool(self.latest_aliases))

    @cached_property
    def latest_aliases(self) -> Aliases:
        """The enum aliases in the input's latest schemas."""
        with suppress(RecordError):
            return Aliases(self.values.latest_schemas() if self.format.has_messages else ())
        return Aliases(())

    def _untyped_binding(self, has_aliases: bool) -> Binding:
        functions = knowing_aliases(self._plan, {}) if has_aliases else {}
        return self._binding(functions, [Derived() for _ in self._plan.branches], None)

    def decode(self, data: bytes, key: bytes | None, headers: Headers) -> tuple[Record, Binding]:
        record, schema = self.values.read(data, headers)
        if not isinstance(record, dict):
            raise self.format.not_a_record()
        return record, self.for_record(schema, key, headers)

    def for_record(self, schema: Schema | None, key: bytes | None, headers: Headers) -> Binding:
        if schema is None or not self.is_typed:
            return self.untyped
        return self.for_schemas(schema, self._key_schema(key, headers))

    def with_advice(self, error: Exception) -> Exception:
        """Adds a hint about `input.root` to the error for a value that is no record."""
        if isinstance(error, RecordError) and error.message == self.format.not_a_record().message:
            return RecordError(error.code, f"{error.message}; input.root reads it as a field")
        return error

    def for_tombstone(self, key: bytes | None, headers: Headers) -> Binding:
        if not self.is_typed:
            return self.untyped
        return self.for_schemas(None, self._key_schema(key, headers))

    def for_results(self, aggregate: Operation, description: bytes | None) -> Binding:
        """For the results of a window, by the schema that their group has stored."""
        schema = description and described_schema(description)
        return self.for_schemas(schema, None, (), aggregate) if schema else self.untyped

    def decode_key(self, key: bytes, headers: Headers) -> Value:
        return read_key(self.keys, key, headers)

    def _decode_input(self, data: bytes, headers: Headers) -> Value:
        """Reads `_input` afresh, since steps may change a record in place, and a reader may skip fields."""
        last = self._last_input
        if last is None or last[0] is not data or last[1] is not headers:
            last = self._last_input = data, headers, self.values.read(data, headers)[0]
        return last[2]

    def read_output(self, topic: str, data: bytes, headers: Headers, part: Part = "value") -> Value:
        """Reads back what an output wrote. A value is put back at the output's `root`, if it has one."""
        output, value = self.read_message(topic, data, headers, part)
        return at_root(value, output.root) if part == "value" else value

    def read_message(self, topic: str, data: bytes, headers: Headers, part: Part) -> tuple[Output, Value]:
        """Returns a message's key or value as a consumer sees it, and the output that can have written it."""
        output, value = self._read_message(topic, data, headers, part)
        return output, self.latest_aliases.restore(value) if self.latest_aliases else value

    def _read_message(self, topic: str, data: bytes, headers: Headers, part: Part) -> tuple[Output, Value]:
        *others, (last, last_reader) = self._output_readers(topic, part)
        if isinstance(data, JsonKey):
            return last, decode_value(data)
        # Outputs that share a topic may differ in format.
        for output, reader in others:
            with suppress(RecordError):
                return output, reader.read(data, headers)[0]
        return last, last_reader.read(data, headers)[0]

    def _readers_of(self, topic: str, part: Part) -> list[tuple[Output, Reader]]:
        """The readers of the outputs that may write a topic, whose name is as stated or was computed."""
        pipeline = self._plan.pipeline
        stated = [topic] if topic in self._names else pipeline.topic_names.stated_as(topic, ANY_TOPIC)
        outputs = [codec for codec in self._outputs if codec.output.topic in stated]
        # A plain format reads almost anything, so it is tried last.
        outputs.sort(key=lambda codec: codec.format_of(part).is_plain)
        return [(codec.output, codec.reader(part)) for codec in outputs]

    def _latest_of(self, output: Output) -> list[Schema]:
        return next(codec for codec in self._outputs if codec.output is output).latest_schemas()

    def _key_schema(self, key: bytes | None, headers: Headers) -> Schema | None:
        if key is None or not self._reads_key:
            return None
        try:
            return self.keys.schema_of(key, headers)
        except RecordError:
            return None  # The record fails if a step comes to read its key.

    def _typed_binding(
        self,
        source: Schema | None,
        key_schema: Schema | None,
        results: tuple[tuple[Computation, Schema], ...] = (),
        below: Operation | None = None,
    ) -> Binding:
        has_aliases = bool(Aliases([source, key_schema]))
        needs_schemas = any(FORMATS[str(output.format)].has_schema for output in self._plan.pipeline.outputs)
        if self._plan.has_lookups and not needs_schemas:
            return self._untyped(has_aliases)  # A table's rows need no common type then, and may have none.
        derivation = derive(self._plan, source, self._key_as_steps_see_it(key_schema), dict(results), below)
        functions = knowing_aliases(self._plan, derivation.functions) if has_aliases else derivation.functions
        binding = self._binding(functions, derivation.outputs, source)

        def retyped(computation: Computation, schema: Schema) -> Binding:
            if schema is NOTHING:
                if computation not in (known := self._published_types):
                    known[computation] = published_type(self._plan, computation, self._latest_of)
                schema = known[computation]
            return self.for_schemas(source, key_schema, (*results, (computation, schema)), below)

        return replace(binding, retyped=retyped, result_schemas=derivation.result_schemas)

    def _key_as_steps_see_it(self, key_schema: Schema | None) -> Schema | None:
        """The message key's schema as expressions see it, or None if each key has a type of its own."""
        if not self._reads_key:
            return NULL
        # A null key has the type of the topic's other keys, or the output's schema would differ for it.
        with suppress(RecordError):
            key_schema = key_schema or next(iter(self.keys.latest_schemas()), None)
        if key_schema is None:
            return NULL if self.key_format.has_schema and not self.key_format.schema_is_optional else None
        return nullable(key_schema if self.key_format is self.format else without_attributes(key_schema))

    def _binding(
        self,
        functions: dict[Computation, Callable[..., Value]],
        outputs: list[Derived],
        source: Schema | None,
    ) -> Binding:
        binding = Binding(self.decode_key, self._decode_input, functions, self.key_format.name == "text")
        for index, (branch, derived) in enumerate(zip(self._plan.branches, outputs, strict=True)):
            codec, problem = self._outputs[index], derived.problem
            original = None if branch.aggregate else source  # A result is no version of the input's record.
            if has_subject_for_each_topic(branch.output):
                binding.topic_encoders[index] = cache(partial(codec.encoders, derived, original))
            try:
                encoders = codec.encoders(derived, original)
            except RecordError as error:
                problem, encoders = Problem(f"{branch.output.topic} encode", error), codec.failing(error)
            binding.value_encoders.append(encoders.value)
            binding.key_encoders.append(encoders.key)
            if _is_typed_early(branch):
                binding.registrations += encoders.registrations
                binding.embedded_schemas |= encoders.embedded_schemas
            binding.problems.extend(filter(None, [problem if _is_typed_early(branch) else derived.problem]))
        return binding

    def registrations(self, binding: Binding) -> list[Registration]:
        """What a binding would register, also for each topic that is known of those that are computed."""
        found = [
            registration for registration in binding.registrations if not is_computed(registration.subject)
        ]
        for index, encoders in binding.topic_encoders.items():
            branch = self._plan.branches[index]
            for topic in sorted(self._topics.usable[branch.output.topic]) if _is_typed_early(branch) else ():
                found += encoders(topic).registrations
        return found


def _reaches_into_any(plan: Plan) -> bool:
    """Whether a rule may look inside the `value` of Protobuf's Any, which otherwise stays bytes."""
    paths = [path for formula in plan.formulas for path in (*formula.reads, *formula.input_reads)]
    paths += [branch.output.root for branch in plan.branches if branch.output.root]
    for effects in (operation.effects for operation in plan.operations):
        removal, patterns = effects.removal, effects.hiding_patterns
        if patterns and patterns.nested:
            return True
        paths += [*effects.sources, *effects.targets, *(removal.names if removal else ())]
    return any(name.lower() == "value" for path in paths for name in path.names[:-1])


def _is_typed_early(branch: Branch) -> bool:
    """Whether an output's schema is known before there is a record."""
    return bool(branch.output.schema_file) or not any(
        operation.effects.decryption for operation in branch.chain
    )
