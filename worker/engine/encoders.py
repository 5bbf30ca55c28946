"""Writes an output's values and keys as Avro, under the id that the registry gives their schema."""

from collections.abc import Callable
from functools import cached_property

from worker.config.spec import Output
from worker.formats.avro.schema import Record, Schema
from worker.formats.avro.wire import prefix_for
from worker.formats.avro.writing import Writer
from worker.records.errors import RecordError
from worker.records.values import Value
from worker.schemas.registry import Registry


class AvroEncoder:
    """Registers its schema with the first record, so that a type which is filtered out leaves no trace."""

    def __init__(
        self, registry: Registry, output: Output, part: str, schema: Schema, text: str, writer: Writer
    ) -> None:
        self.text = text
        self.subject = _subject(output, part, schema)
        self._registry = registry
        self._write = writer.write

    @cached_property
    def _prefix(self) -> bytes:
        return prefix_for(self._registry.identify(self.subject, self.text))

    def __call__(self, value: Value) -> bytes:
        body = self._write(value)
        return self._prefix + body


def failing(error: RecordError) -> Callable[[Value], bytes]:
    """For an output that has no schema. Only the records that reach it fail."""

    def fail(value: Value) -> bytes:
        raise RecordError(error.code, error.message)

    return fail


def _subject(output: Output, part: str, schema: Schema) -> str:
    if output.subject_strategy == "topic":
        return f"{output.topic}-{part}"
    if not isinstance(schema, Record):
        raise RecordError(
            "AVRO_NAME", "the schema is not one record, so only subject_strategy: topic can name it"
        )
    name = schema.name or part.title()
    return name if output.subject_strategy == "record" else f"{output.topic}-{name}"
