"""Reads the sample records of `init` from a file or a topic, and finds their format by trying each."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from worker.authoring.audit import MOST_RECORDS
from worker.authoring.lines import record_lines
from worker.authoring.samples import Sample, open_envelope, unless_null
from worker.formats.base import Format, FormatOptions, Headers, Reader
from worker.formats.catalog import FORMATS, RECORD_FORMATS
from worker.formats.json import encode_value
from worker.records.errors import RecordError, SetupError
from worker.records.values import Record, Value
from worker.schemas import model
from worker.schemas.registry import ReadOnlyRegistry, Registry

# The messages that each format is tried on, and the bytes after which large records are enough.
_TRIED, _MOST_BYTES = 20, 256 << 20
_ROOT = "items"


class SampledInput(NamedTuple):
    records: Iterator[Record]
    # The keys of the pipeline's `input`.
    source: dict[str, str]
    # The schemas of the records that have been read so far.
    schemas: set[model.Schema | None]


class _Encoded(NamedTuple):
    """A key or a value as it lies in a topic or a file."""

    data: bytes
    headers: Headers = None


_Read = Callable[[_Encoded], tuple[Value, model.Schema | None]]


def file_input(file: Path | None, schema: Path | None, *, envelope: bool) -> SampledInput:
    """Reads samples from a file. The input topic is named after the file."""
    topic = re.sub(r"[^A-Za-z0-9._-]", "_", file.stem[:200]).strip("._-") if file else ""
    source = {"topic": topic or "events"}
    lines = (_value_in(text) if envelope else text for _, text in record_lines(file))
    messages = (_Encoded(data) for data in lines if data is not None)
    options = FormatOptions("value", (source["topic"],))
    if schema:
        first = list(islice(messages, _TRIED))
        format, message, reader = _reader_for(schema, options, first)
        source |= {"format": format.name, "schema": str(schema)} | ({"message": message} if message else {})
        return _sampled(
            chain(first, messages), lambda encoded: reader.read(reader.sample(encoded.data), None), source
        )
    first = list(islice(messages, _TRIED))
    # A line has no schema id in front of it.
    format = _recognise(
        first, options, [format for format in RECORD_FORMATS.values() if not format.uses_registry]
    )
    reader = format.reader(options)
    return _sampled(
        chain(first, messages), lambda encoded: reader.read(*encoded), source | {"format": format.name}
    )


def topic_input(topic: str, samples: Sequence[Sample], registry: Registry | None) -> SampledInput:
    values = [
        _Encoded(sample.value, sample.headers) for sample in reversed(samples) if sample.value is not None
    ]
    keys = [_Encoded(sample.key, sample.headers) for sample in reversed(samples) if sample.key is not None]
    options = FormatOptions("value", (topic,), ReadOnlyRegistry(registry))
    format = _recognise(values[:_TRIED], options, list(RECORD_FORMATS.values()))
    source = {"topic": topic, "format": format.name}
    if keys:
        # A key in JSON is hashed as the text that it is.
        formats = [format for format in FORMATS.values() if format.has_schema or format.is_plain]
        source["key_format"] = _recognise(keys, replace(options, part="key"), formats).name
    reader = format.reader(options)
    if format.has_messages:
        with suppress(RecordError):
            if isinstance(schema := reader.schema_of(*values[0]), model.Record) and schema.name:
                source["message"] = schema.name
    return _sampled(values, lambda encoded: reader.read(*encoded), source)


def _sampled(messages: Iterable[_Encoded], read: _Read, source: dict[str, str]) -> SampledInput:
    """Decodes messages into records. An array, as in SenML, is read as the one field of a record."""
    schemas = set[model.Schema | None]()
    values = _records(messages, read, schemas)
    first = list(islice(values, _TRIED))
    if 2 * sum(isinstance(early_value, list) for early_value in first) > len(first):
        records = ({_ROOT: value} for value in chain(first, values))
        return SampledInput(records, source | {"root": _ROOT}, schemas)
    return SampledInput((value for value in chain(first, values) if isinstance(value, dict)), source, schemas)


def _value_in(line: bytes) -> bytes | None:
    try:
        return unless_null(open_envelope(line).value)
    except RecordError as error:
        raise SetupError(f"A line cannot be read: {error.message}.") from None


def _reader_for(
    file: Path, options: FormatOptions, lines: list[_Encoded]
) -> tuple[Format, str | None, Reader]:
    """Finds a schema file's format and reader. Of several messages, it takes the one that most lines fit."""
    problems = []
    for format in [candidate for candidate in FORMATS.values() if candidate.has_schema]:
        try:
            text = format.read_schema_file(file)
        except SetupError as error:
            problems.append(str(error))
        else:
            (registry := ReadOnlyRegistry()).add(options.subjects[0], text)
            options = replace(options, registry=registry, schema_file=text)
            names: Sequence[str | None] = format.likely_messages(text) or (None,)
            readers = {name: format.reader(replace(options, message=name)) for name in names}
            return format, *max(readers.items(), key=lambda named_reader: _fitting(lines, named_reader[1]))
    raise SetupError("\n".join(dict.fromkeys(problems)))


def _fitting(lines: list[_Encoded], reader: Reader) -> int:
    count = 0
    for line in lines:
        with suppress(RecordError):
            reader.sample(line.data)
            count += 1
    return count


def _recognise(messages: list[_Encoded], options: FormatOptions, formats: list[Format]) -> Format:
    """Returns the format that reads the most messages. In a tie, one with a schema wins."""
    if not messages:
        raise SetupError("There are no records to draft a pipeline from.")
    problems: dict[Format, list[str]] = {}
    for format in sorted(formats, key=lambda candidate: not candidate.has_schema):
        reader, problems[format] = format.reader(options), []
        for message in messages:
            try:
                reader.read(*message)
            except RecordError as error:
                problems[format].append(error.message)
    best = min(problems, key=lambda format: len(problems[format]))
    if 2 * len(problems[best]) > len(messages):
        causes = [f"  as {format.title}: {max(found, key=found.count)}" for format, found in problems.items()]
        hint = "If their schemas are in a registry, set TAILRACE_SCHEMA_REGISTRY_URL."
        needs_hint = any(candidate.uses_registry for candidate in formats)
        raise SetupError("\n".join(["No format reads these records:", *causes, *[hint] * needs_hint]))
    return best


def _records(messages: Iterable[_Encoded], read: _Read, schemas: set[model.Schema | None]) -> Iterator[Value]:
    """The messages as plain JSON values, which is how the audit sees them. It adds to `schemas`."""
    problems, count, size = [], 0, 0
    for message in messages:
        try:
            value, schema = read(message)
            schemas.add(schema)
            record = msgspec.json.decode(encode_value(value), type=dict | list)
        except RecordError as error:
            problems.append(error.message)
        except msgspec.ValidationError:
            problems.append("the value is not an object, or has a number that is too large")
        else:
            count += 1
            yield record
        size += len(message.data)
        if count == MOST_RECORDS or size > _MOST_BYTES:
            break
    if not count:
        raise SetupError(f"No record could be read: {problems[0] if problems else 'there are none'}.")
    if problems:
        print(
            f"{len(problems):,} of the records could not be read. In the first, {problems[0]}.",
            file=sys.stderr,
        )
