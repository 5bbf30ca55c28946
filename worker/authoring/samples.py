"""Takes a few messages through a pipeline without a broker, and tells what became of each."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import msgspec

from worker.engine.batch import Batch, Failure, Headers, Origin
from worker.engine.engine import Engine
from worker.engine.schema_checks import input_subjects
from worker.formats import json
from worker.formats.avro.wire import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER, prefix_for
from worker.formats.avro.writing import Writer
from worker.formats.keys import AvroKey, JsonKey
from worker.records.errors import RecordError, SetupError
from worker.records.values import Record, Value

_BATCH_SIZE = 500


@dataclass(frozen=True)
class Position:
    topic_name: str
    partition_number: int
    offset_number: int

    def topic(self) -> str:
        return self.topic_name

    def partition(self) -> int:
        return self.partition_number

    def offset(self) -> int:
        return self.offset_number


@dataclass(frozen=True)
class Sample:
    line: int
    position: Origin
    key: bytes | None
    value: bytes | None
    headers: Headers
    timestamp: int
    # Why the line is not a message at all.
    problem: RecordError | None = None


@dataclass(frozen=True)
class Shown:
    """A message for people and programs: key and value as JSON values, whatever their format."""

    topic: str
    key: Value
    value: Value
    headers: Headers


@dataclass
class Result:
    sample: Sample
    key: Value = None
    before: Record | None = None
    sent: list[Shown] = field(default_factory=list)
    deleted: bool = False
    failure: Failure | None = None


class _Envelope(msgspec.Struct):
    value: msgspec.Raw
    key: msgspec.Raw = msgspec.Raw(b"null")
    headers: dict[str, str | None] | None = None
    timestamp: int | None = None


class Sampler:
    """Makes lines of JSON into messages in the input's own formats."""

    def __init__(self, engine: Engine, now: int) -> None:
        self._engine = engine
        self._pipeline = engine.plan.pipeline
        self._now = now
        self._writers: dict[str, tuple[bytes, Writer]] = {}

    def sample(self, line: int, text: bytes, *, envelope: bool) -> Sample:
        sample = Sample(
            line, Position(self._pipeline.input.topics[0], 0, line - 1), None, text, None, self._now
        )
        try:
            sample = self._opened(sample, text) if envelope else sample
            if sample.value is not None and self._pipeline.input.format == "avro":
                subject = input_subjects(self._pipeline)[0]
                sample = replace(
                    sample, value=self._avro(subject, json.decode_record(sample.value), "schema")
                )
        except RecordError as error:
            return replace(sample, problem=error)
        return sample

    def _opened(self, sample: Sample, text: bytes) -> Sample:
        source = self._pipeline.input
        try:
            opened = msgspec.json.decode(text, type=_Envelope)
            key = _unless_null(opened.key)
            if key is not None and source.key_format in ("text", "bytes"):
                written = msgspec.json.decode(key, type=str)
                key = (
                    written.encode()
                    if source.key_format == "text"
                    else base64.b64decode(written, validate=True)
                )
        except (ValueError, RecursionError):
            problem = 'the line is not {"key": …, "value": …}, with a string or null for a text key'
            raise RecordError("INVALID_ENVELOPE", problem) from None
        if key is not None and source.key_format == "avro":
            key = self._avro(f"{source.topics[0]}-key", json.decode_value(key), "key-schema")
        named = (opened.headers or {}).items()
        return replace(
            sample,
            key=key,
            value=_unless_null(opened.value),
            headers=[(name, None if value is None else value.encode()) for name, value in named] or None,
            timestamp=self._now if opened.timestamp is None else opened.timestamp,
        )

    def _avro(self, subject: str, value: Value, option: str) -> bytes:
        if subject not in self._writers:
            codecs = self._engine.codecs
            if (id := codecs.registry.latest(subject)) is None:
                raise SetupError(
                    f"the input is Avro, and subject {subject} is not to be had; name its schema's file with "
                    f"input.{option.replace('-', '_')} or --{option}, or set TAILRACE_SCHEMA_REGISTRY_URL"
                )
            schema = codecs.schemas.named(prefix_for(id))[0]
            self._writers[subject] = prefix_for(id), Writer(schema, self._pipeline.timezone)
        prefix, writer = self._writers[subject]
        return writer.write(value, prefix)


def _unless_null(raw: msgspec.Raw) -> bytes | None:
    return None if bytes(raw) == b"null" else bytes(raw)


def try_out(engine: Engine, samples: Iterable[Sample]) -> Iterator[Result]:
    remaining = iter(samples)
    while results := [Result(sample) for sample in islice(remaining, _BATCH_SIZE)]:
        for result in results:
            if problem := result.sample.problem:
                result.failure = Failure(0, "decode", problem.code, problem.message)
        _process(engine, [result for result in results if not result.failure])
        yield from results


def _process(engine: Engine, results: list[Result]) -> None:
    samples = [result.sample for result in results]
    outcome = engine.process(
        Batch(
            [sample.position for sample in samples],
            [sample.key for sample in samples],
            [sample.value for sample in samples],
            [sample.headers for sample in samples],
            [sample.timestamp for sample in samples],
        )
    )
    pipeline = engine.plan.pipeline
    for failure in outcome.failures:
        results[failure.row].failure = failure
    for row in outcome.deleted_rows:
        results[row].deleted = True
    for sample, result in zip(samples, results, strict=True):
        result.key = _shown_key(engine, sample.key, sample.headers, pipeline.input.key_format)
        if not (result.failure and result.failure.step == "decode"):
            result.before = _shown_value(engine, sample.value, sample.headers, pipeline.input.format)
    outputs = {output.topic: output for output in pipeline.outputs}
    for emitted in sorted(outcome.emitted, key=lambda emitted: list(outputs).index(emitted.topic)):
        output = outputs[emitted.topic]
        for row, key, value, headers in zip(
            emitted.rows, emitted.keys, emitted.values, emitted.headers, strict=True
        ):
            key_format = (
                "json" if isinstance(key, JsonKey) else "avro" if isinstance(key, AvroKey) else "text"
            )
            shown_key = (
                results[row].key if output.key == "keep" else _shown_key(engine, key, None, key_format)
            )
            is_avro = value is not None and not value.startswith(b"{")
            shown_value = _shown_value(engine, value, None, "avro" if is_avro else "json")
            results[row].sent.append(Shown(emitted.topic, shown_key, shown_value, headers))


def _shown_value(
    engine: Engine, data: bytes | None, headers: Headers, format: str, header: str = VALUE_SCHEMA_HEADER
) -> Value:
    if data is not None and format == "avro":
        value = engine.codecs.schemas.read(data, headers, header)
        try:
            data = json.encoder(engine.plan.pipeline.timezone)(value)
            return json.decode_value(data)
        except RecordError:
            return {"(not shown)": "JSON cannot hold one of its values"}
    return None if data is None else json.decode_value(data)


def _shown_key(engine: Engine, key: bytes | None, headers: Headers, key_format: str) -> Value:
    """Text as a string, JSON and Avro as themselves, and anything else in base64."""
    if key is None:
        return None
    try:
        if key_format in ("json", "avro"):
            return _shown_value(engine, key, headers, key_format, KEY_SCHEMA_HEADER)
        if key_format == "text":
            return key.decode()
    except (RecordError, UnicodeDecodeError):
        pass
    return base64.b64encode(key).decode()
