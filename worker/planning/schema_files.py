"""Finds the mistakes in the options `framing` and `message`, by the format and the schema's file."""

from collections.abc import Iterator

from worker.config.mistakes import Mistake
from worker.config.spec import Pipeline
from worker.formats.base import Format
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.records.errors import RecordError
from worker.schemas.registry import SchemaText


def schema_file_mistakes(pipeline: Pipeline) -> Iterator[Mistake]:
    source = pipeline.input
    values, keys, is_bare = FORMATS[source.format], KEY_FORMATS[source.key_format], source.framing == "none"
    problems = [
        *_problems(values, source.schema_file, source.message, is_bare, must_be_sure=is_bare),
        *_problems(keys, source.key_schema_file, source.key_message, is_bare, is_bare, prefix="key_"),
    ]
    if is_bare and not (values.uses_registry or keys.uses_registry):
        problems.append(f"{values.title} has no framing; state the format, or remove framing")
    if source.message_indexes and not (values.has_messages or keys.has_messages):
        problems.append(f"{values.title} has no message indexes; remove message_indexes")
    for message, format, option in (
        (source.message, values, "message"),
        (source.key_message, keys, "key_message"),
    ):
        if message and not format.has_messages:
            problems.append(f"{format.title} has no messages to choose from; remove {option}")
    yield from (Mistake(source.line, f"the input: {problem}") for problem in problems)
    for output in pipeline.outputs:
        format = FORMATS[str(output.format)]
        problems = [*_problems(format, output.schema_file, output.message, output.framing == "none", True)]
        if output.message and format.has_messages and not output.schema_file:
            problems.append("message picks from a file; add schema: FILE, or remove message")
        yield from (Mistake(output.line, f"output {output.topic!r}: {problem}") for problem in problems)


def _problems(
    format: Format,
    schema: SchemaText | None,
    message: str | None,
    is_bare: bool,
    must_be_sure: bool,
    prefix: str = "",
) -> Iterator[str]:
    if is_bare and format.uses_registry and not schema:
        yield f"with framing: none, only a file can give the schema; add {prefix}schema: FILE"
    elif schema and message:
        try:
            format.check_message(schema, message)
        except RecordError as error:
            yield error.message
    elif schema and must_be_sure and len(names := format.likely_messages(schema)) > 1:
        choices = " or ".join(f"{prefix}message: {name}" for name in names)
        yield f"the schema has several messages; add {choices}"
