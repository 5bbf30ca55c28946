"""Makes the encoders of one output's values and keys, and the readers that read them back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from worker.config.outputs import KeyExpression, Output
from worker.config.topic_names import is_computed
from worker.engine.binding import Encoders
from worker.formats.base import Format, FormatOptions, Part, Reader, Writer
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.framing import MOST_SCHEMAS
from worker.formats.json import encoder
from worker.formats.message_keys import scalar_key
from worker.formats.root import writing_root
from worker.planning.derivation.derive import Derived
from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.types import DataType
from worker.records.values import Value
from worker.schemas.alignment import aligned
from worker.schemas.combining import without_attributes
from worker.schemas.model import Schema
from worker.schemas.registry import ReadOnlyRegistry
from worker.schemas.sql_types import schema_for


class JsonKey(bytes):
    """A key that is an array or a map, not text that happens to look like one."""


class EncodedKey(bytes):
    """A key that is a struct in its output's format, or a number in binary."""


class OutputCodec:
    """Makes the writers and readers of one output."""

    def __init__(
        self,
        output: Output,
        common: FormatOptions,
        input_format: Format,
        schemaless_writers: dict[str, Writer],
        case_sensitive: bool,
    ) -> None:
        """`common` has the output's topic, and what all outputs share.

        Outputs also share `schemaless_writers`, so that those with one format encode a record only once.
        """
        self.output = output
        self._common = common
        self._input_format = input_format
        self._schemaless_writers = schemaless_writers
        self._case_sensitive = case_sensitive
        self._format = FORMATS[str(output.format)]
        self._number_format = output.key.format if isinstance(output.key, KeyExpression) else None

    def format_of(self, part: Part) -> Format:
        return KEY_FORMATS[self._number_format] if part == "key" and self._number_format else self._format

    def encoders(self, derived: Derived, source: Schema | None, topic: str | None = None) -> Encoders:
        """Makes the encoders, or raises RecordError if the format cannot express the schema.

        `topic` is a name that was computed.
        """
        values = self._value_writer(derived, source, topic)
        has_key_schema = derived.key and not _is_bare(self.output) and not self._number_format
        return self._encoders(
            values, self._writer("key", derived.key, topic) if has_key_schema else None, topic
        )

    def failing(self, error: RecordError) -> Encoders:
        """Makes encoders for an output that has no schema. They fail only the records that reach it."""
        return self._encoders(_failing(error), None, None)

    def reader(self, part: Part) -> Reader:
        # The topic may hold both countings, and the output's own message decides between them.
        return self.format_of(part).reader(replace(self._options(part), counting=None))

    def latest_schemas(self) -> list[Schema]:
        """The latest schemas that the output has registered, unless a file gives its schema."""
        if not self._format.uses_registry or self.output.schema_file or _is_bare(self.output):
            return []
        with suppress(RecordError):
            return self._format.reader(self._options("value")).latest_schemas()
        return []

    def _encoders(self, values: Writer, keys: Writer | None, topic: str | None) -> Encoders:
        root, writers = self.output.root, {"value": values} | ({"key": keys} if keys else {})
        return Encoders(
            writing_root(values.write, root, self._case_sensitive) if root else values.write,
            self._key_encoder(keys, topic),
            [writer.registration for writer in writers.values() if writer.registration],
            {
                f"{self.output.topic}-{part}": writer.embedded
                for part, writer in writers.items()
                if writer.embedded
            },
        )

    def _value_writer(self, derived: Derived, source: Schema | None, topic: str | None) -> Writer:
        format = self._format
        if not format.has_schema:
            return self._schemaless_writers.setdefault(format.name, self._writer("value", None, topic))
        came_without = format is self._input_format and format.schema_is_optional and source is None
        if derived.value or self.output.schema_file or came_without:
            return self._writer("value", derived.value, topic, source)
        no_schema = RecordError(f"{format.code}_TYPE", "no schema could be derived for this record")
        return _failing(derived.problem.error if derived.problem else no_schema)

    def _key_encoder(self, derived: Writer | None, topic: str | None) -> Callable[[Value], bytes | None]:
        if self._number_format:
            write = self._writer("key", None, topic).write
            return lambda key: None if key is None else EncodedKey(write(key))
        has_schema, is_json = self._format.has_schema, self._format.is_plain or _is_bare(self.output)
        encode_json = encoder(self._common.timezone)

        @lru_cache(MOST_SCHEMAS)
        def writer_for(kind: DataType | None) -> Writer:
            return self._writer("key", aligned(schema_for(kind), None) if kind else None, topic)

        def encode_key(key: Value) -> bytes | None:
            if type(key) is str:
                return key.encode()
            if not isinstance(key, dict | list):
                return None if key is None else scalar_key(key)
            if type(key) is not dict or is_json:
                return JsonKey(encode_json(key))
            return EncodedKey((derived or writer_for(type_of(key) if has_schema else None)).write(key))

        return encode_key

    def _writer(
        self, part: Part, schema: Schema | None, topic: str | None, source: Schema | None = None
    ) -> Writer:
        format = self.format_of(part)
        if schema and format is not self._input_format:
            schema, source = without_attributes(schema), None
        options = replace(self._options(part), topics=(topic,) if topic else self._common.topics)
        if topic is None and has_subject_for_each_topic(self.output):
            options = replace(options, registry=ReadOnlyRegistry())  # It only shows the schema's mistakes.
        return format.writer(options, schema, source)

    def _options(self, part: Part) -> FormatOptions:
        output, is_value = self.output, part == "value"
        return replace(
            self._common,
            part=part,
            topics=() if is_computed(output.topic) else self._common.topics,
            subject_strategy=output.subject_strategy,
            schema_file=output.schema_file if is_value else None,
            message=output.message if is_value else None,
            counting=output.message_indexes,
            framed=output.framing != "none" or not is_value,
            is_field=output.root is not None and is_value,
            projected=self._common.projected and is_value,
        )


def has_subject_for_each_topic(output: Output) -> bool:
    """Whether the output computes its topic, and names its schemas' subjects after that."""
    is_registered = FORMATS[str(output.format)].uses_registry and not _is_bare(output)
    return is_computed(output.topic) and is_registered and output.subject_strategy != "record"


def _is_bare(output: Output) -> bool:
    """Whether an output writes no schema ids. It cannot publish a key's schema, so its keys are JSON."""
    return output.framing == "none" and FORMATS[str(output.format)].uses_registry


def _failing(error: RecordError) -> Writer:
    def fail(value: Value) -> bytes:
        raise RecordError(error.code, error.message)

    return Writer(fail)
