"""Takes a few messages through a pipeline without a broker, and tells what became of each."""

import base64
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import msgspec

from worker.engine.batch import Batch, Failure, Headers, Origin
from worker.engine.codecs import JsonKey, StructKey
from worker.engine.engine import Engine
from worker.formats import json
from worker.records.errors import RecordError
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

    def sample(self, line: int, text: bytes, *, envelope: bool) -> Sample:
        sample = Sample(
            line, Position(self._pipeline.input.topics[0], 0, line - 1), None, text, None, self._now
        )
        try:
            sample = self._opened(sample, text) if envelope else sample
            if sample.value is not None:
                sample = replace(sample, value=self._engine.codecs.values.sample(sample.value))
        except RecordError as error:
            return replace(sample, problem=error)
        return sample

    def _opened(self, sample: Sample, text: bytes) -> Sample:
        try:
            opened = msgspec.json.decode(text, type=_Envelope)
        except (ValueError, RecursionError):
            problem = 'the line is not {"key": …, "value": …}, with a string or null for a text key'
            raise RecordError("INVALID_ENVELOPE", problem) from None
        if (key := _unless_null(opened.key)) is not None:
            key = self._engine.codecs.keys.sample(key)
        named = (opened.headers or {}).items()
        return replace(
            sample,
            key=key,
            value=_unless_null(opened.value),
            headers=[(name, None if value is None else value.encode()) for name, value in named] or None,
            timestamp=self._now if opened.timestamp is None else opened.timestamp,
        )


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
    pipeline, codecs = engine.plan.pipeline, engine.codecs
    for failure in outcome.failures:
        results[failure.row].failure = failure
    for row in outcome.deleted_rows:
        results[row].deleted = True
    for sample, result in zip(samples, results, strict=True):
        if sample.key is not None:
            result.key = _shown_key(
                engine, sample.key, partial(codecs.decode_key, sample.key, sample.headers)
            )
        if sample.value is not None and not (result.failure and result.failure.step == "decode"):
            result.before = _shown(engine, codecs.values.read(sample.value, sample.headers)[0])
    outputs = {output.topic: output for output in pipeline.outputs}
    for emitted in sorted(outcome.emitted, key=lambda emitted: list(outputs).index(emitted.topic)):
        read = partial(codecs.read_output, emitted.topic, headers=None)
        for row, key, value, headers in zip(
            emitted.rows, emitted.keys, emitted.values, emitted.headers, strict=True
        ):
            if outputs[emitted.topic].key == "keep":
                shown_key = results[row].key
            elif isinstance(key, JsonKey | StructKey):
                shown_key = _shown(engine, read(key, part="key"))
            else:
                shown_key = None if key is None else _shown_key(engine, key, key.decode)
            shown_value = None if value is None else _shown(engine, read(value))
            results[row].sent.append(Shown(emitted.topic, shown_key, shown_value, headers))


def _shown(engine: Engine, value: Value) -> Value:
    try:
        return json.decode_value(json.encoder(engine.plan.pipeline.timezone)(value))
    except RecordError:
        return {"(not shown)": "JSON cannot hold one of its values"}


def _shown_key(engine: Engine, key: bytes, decode: Callable[[], Value]) -> Value:
    """In base64 if it cannot be decoded."""
    try:
        return _shown(engine, decode())
    except (RecordError, UnicodeDecodeError):
        return base64.b64encode(key).decode()
