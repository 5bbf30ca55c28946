"""Takes a few messages through a pipeline without a broker, and tells what became of each."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from worker.formats import json
from worker.pipeline.batch import Batch, Failure, Headers
from worker.pipeline.codecs import JsonKey
from worker.pipeline.engine import Engine
from worker.pipeline.spec import Pipeline
from worker.records.errors import RecordError
from worker.records.values import Value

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
    position: Position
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
    sent: list[Shown] = field(default_factory=list)
    deleted: bool = False
    failure: Failure | None = None


class _Envelope(msgspec.Struct):
    value: msgspec.Raw
    key: msgspec.Raw = msgspec.Raw(b"null")
    headers: dict[str, str | None] | None = None
    timestamp: int | None = None


def sample_from_line(pipeline: Pipeline, line: int, text: bytes, envelope: bool, now: int) -> Sample:
    position = Position(pipeline.input.topics[0], 0, line - 1)
    if not envelope:
        return Sample(line, position, None, text, None, now)
    try:
        opened = msgspec.json.decode(text, type=_Envelope)
        key = _unless_null(opened.key)
        if key is not None and pipeline.input.key_format in ("text", "bytes"):
            written = msgspec.json.decode(key, type=str)
            is_text = pipeline.input.key_format == "text"
            key = written.encode() if is_text else base64.b64decode(written, validate=True)
    except (ValueError, RecursionError):
        problem = RecordError(
            "INVALID_ENVELOPE", 'the line is not {"key": …, "value": …}, with a string or null for a text key'
        )
        return Sample(line, position, None, text, None, now, problem)
    named = (opened.headers or {}).items()
    headers = [(name, None if value is None else value.encode()) for name, value in named]
    timestamp = now if opened.timestamp is None else opened.timestamp
    return Sample(line, position, key, _unless_null(opened.value), headers or None, timestamp)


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
    topics = [output.topic for output in pipeline.outputs]
    for emitted in sorted(outcome.emitted, key=lambda emitted: topics.index(emitted.topic)):
        for row, key, value, headers in zip(
            emitted.rows, emitted.keys, emitted.values, emitted.headers, strict=True
        ):
            shown_key = show_key(key, pipeline.input.key_format if key is samples[row].key else "text")
            shown_value = None if value is None else json.decode_value(value)
            results[row].sent.append(Shown(emitted.topic, shown_key, shown_value, headers))
    for row in outcome.deleted_rows:
        results[row].deleted = True
    for failure in outcome.failures:
        results[failure.row].failure = failure


def show_key(key: bytes | None, key_format: str) -> Value:
    """Text as a string, JSON as itself, and anything else in base64."""
    if key is None:
        return None
    try:
        if key_format == "json" or isinstance(key, JsonKey):
            return json.decode_value(key)
        if key_format == "text":
            return key.decode()
    except (RecordError, UnicodeDecodeError):
        pass
    return base64.b64encode(key).decode()
