"""Takes a few messages through a pipeline without a broker, and tells what became of each."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

import msgspec

from worker.engine.batch import Batch, Emitted, Failure, Headers, Origin, Outcome
from worker.engine.engine import Engine
from worker.engine.output_codecs import EncodedKey, JsonKey
from worker.formats import json
from worker.formats.catalog import FORMATS
from worker.formats.root import at_root
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.state.store import ClosingGroups
from worker.state.windows import bounds_as_text

_BATCH_RECORDS, _BATCH_BYTES = 500, 1 << 20


@dataclass(frozen=True)
class Position:
    """Where a sample would lie in Kafka."""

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
    """An input message, in the input's formats."""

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
    """An output message, whatever its format. The value stays JSON text, which takes least memory."""

    topic: str
    key: Value
    value: bytes | None
    headers: Headers
    timestamp: int
    root: FieldPath | None = None  # The record's field that the value is, unless it is the whole record.

    @property
    def record(self) -> bytes | None:
        """The value as JSON text, with its fields at the paths that the steps know them by."""
        if self.value is None or not self.root:
            return self.value
        return json.encode_value(at_root(msgspec.Raw(self.value), self.root))

    @property
    def header_texts(self) -> dict[str, str | None]:
        return {
            name: None if data is None else data.decode(errors="replace") for name, data in self.headers or ()
        }


@dataclass
class Result:
    """What became of a sample. `before` is its value as JSON text."""

    sample: Sample
    key: Value = None
    before: bytes | None = None
    sent: list[Shown] = field(default_factory=list)
    deleted: bool = False
    skipped: bool = False
    failure: Failure | None = None
    schema: Schema | None = None  # The schema of the sample's value.
    has_met_state: bool = False
    window: str | None = None  # Its start and end, if this is a group's result and no sample's.


class Envelope(msgspec.Struct):
    """A line that gives more of a message than its value."""

    value: msgspec.Raw
    key: msgspec.Raw = msgspec.Raw(b"null")
    topic: str | None = None
    headers: dict[str, str | None] | None = None
    timestamp: int | None = None


class _SampleEnvelope(Envelope, forbid_unknown_fields=True):
    """A mistyped name would keep its part from the audit. A dump of a topic also has these two."""

    partition: object = None
    offset: object = None


_ENVELOPE_RULES = {
    "topic": "`topic` is a string",
    "headers": '`headers` holds text by name, as in {"trace": "7"}',
    "timestamp": "`timestamp` is a whole number of milliseconds since 1970",
}


def open_envelope(text: bytes, kind: type[Envelope] = Envelope) -> Envelope:
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError) as error:
        json.decode_value(text)  # It names the cause, if the line is not JSON at all.
        wrong = re.search(r"at `\$\.(topic|headers|timestamp)", str(error))
        shape = 'a line is {"value": …}, and may also have "key", "topic", "headers" and "timestamp"'
        rule = _ENVELOPE_RULES[wrong[1]] if wrong else shape
        raise RecordError("INVALID_ENVELOPE", f"with --envelope, {rule}") from None


class Sampler:
    """Makes lines of JSON, or of plain values, into messages in the input's own formats."""

    def __init__(self, engine: Engine, now: int) -> None:
        self._engine = engine
        self._pipeline = engine.plan.pipeline
        self._now = now
        self.takes_plain_lines = FORMATS[self._pipeline.input.format].is_plain

    def sample(self, line: int, text: bytes, *, envelope: bool) -> Sample:
        sample = Sample(
            line, Position(self._pipeline.input.first_topic, 0, line - 1), None, text, None, self._now
        )
        try:
            sample = self._opened(sample, text) if envelope else sample
            if sample.value is not None and (envelope or not self.takes_plain_lines):
                codecs = self._engine.for_topic(str(sample.position.topic())).codecs
                sample = replace(sample, value=codecs.values.sample(sample.value))
        except RecordError as error:
            return replace(sample, problem=error)
        return sample

    def _opened(self, sample: Sample, text: bytes) -> Sample:
        opened = open_envelope(text, _SampleEnvelope)
        topic = opened.topic or self._pipeline.input.first_topic
        if opened.topic is not None:
            self._check_topic(opened.topic)
        if (key := unless_null(opened.key)) is not None:
            key = self._engine.for_topic(topic).codecs.keys.sample(key)
        named = (opened.headers or {}).items()
        return replace(
            sample,
            position=Position(topic, 0, sample.line - 1),
            key=key,
            value=unless_null(opened.value),
            headers=[(name, None if value is None else value.encode()) for name, value in named] or None,
            timestamp=self._now if opened.timestamp is None else opened.timestamp,
        )

    def _check_topic(self, topic: str) -> None:
        names = self._pipeline.topic_names
        if not names.is_input(topic):
            choices = " or ".join(names.listed) or "one that input.pattern takes"
            raise RecordError("INVALID_ENVELOPE", f"the topic is not the input; use {choices}")
        if problem := names.why_illegal(topic, self._engine.plan.outputs_taking(topic)):
            raise RecordError("INVALID_ENVELOPE", problem)


def unless_null(raw: msgspec.Raw) -> bytes | None:
    return None if bytes(raw) == b"null" else bytes(raw)


def try_out(engine: Engine, samples: Iterable[Sample]) -> Iterator[Result]:
    """Yields each sample's result. It works in batches, so a long file needs no more memory."""
    waiting, size, store = list[Sample](), 0, engine.use_new_store()
    for sample in samples:
        if not sample.problem:
            waiting.append(sample)
            size += len(sample.value or b"")
        if sample.problem or len(waiting) == _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield from _results(engine, waiting)
            waiting, size = [], 0
        if problem := sample.problem:
            yield Result(sample, failure=Failure(0, "decode", problem.code, problem.message))
    yield from _results(engine, waiting)
    for groups in store.remaining_groups(_BATCH_RECORDS) if store else ():
        yield from _window_results(engine, groups)


def _window_results(engine: Engine, groups: ClosingGroups) -> Iterator[Result]:
    outcome = engine.close(groups)
    blank = Sample(0, Position(*groups.shard.partitions[0], -1), None, None, None, groups.window[1])
    for result in _by_sample(engine, [blank] * outcome.done, outcome):
        result.before = b"{}" if result.sent else None  # So that the audit looks at what is sent.
        result.window = "{} to {}".format(*bounds_as_text(groups.window))
        yield result


def _results(engine: Engine, samples: list[Sample]) -> Iterator[Result]:
    while samples:
        outcome = engine.process(
            Batch(
                [sample.position for sample in samples],
                [sample.key for sample in samples],
                [sample.value for sample in samples],
                [sample.headers for sample in samples],
                [sample.timestamp for sample in samples],
            )
        )
        # The engine stops early where the results grow large.
        yield from _by_sample(engine, samples[: outcome.done], outcome)
        samples = samples[outcome.done :]


def _by_sample(engine: Engine, samples: list[Sample], outcome: Outcome) -> Iterator[Result]:
    failures, deleted = {failure.row: failure for failure in outcome.failures}, set(outcome.deleted_rows)
    if outcome.state_writes:
        outcome.state_writes.apply()
    messages: list[list[tuple[Emitted, int]]] = [[] for _ in samples]
    for emitted in outcome.emitted:
        for index, row in enumerate(emitted.rows):
            messages[row].append((emitted, index))
    decoder_for = cache(partial(_Decoder, engine))
    for row, sample in enumerate(samples):
        show = decoder_for(str(sample.position.topic()))
        # The file's order of outputs, which the plan may have changed.
        messages[row].sort(key=lambda message: show.position(message[0].topic))
        result = show.input(sample, failures.get(row))
        result.deleted, result.skipped = row in deleted, row in outcome.skipped_rows
        result.has_met_state = outcome.state_writes is not None
        result.sent = [show.output(result, emitted, index) for emitted, index in messages[row]]
        yield result


class _Decoder:
    """Reads messages back from their formats, as JSON."""

    def __init__(self, engine: Engine, input_topic: str) -> None:
        topic_engine = engine.for_topic(input_topic)
        self._codecs = topic_engine.codecs
        self._as_stated = {name: output for output, name in topic_engine.outputs.items()}
        names, outputs = engine.plan.pipeline.topic_names, list(topic_engine.outputs)
        self.position = cache(lambda topic: outputs.index(names.stated_as(topic, input_topic)[0]))
        self._encode = json.encoder(engine.plan.pipeline.timezone)

    def input(self, sample: Sample, failure: Failure | None) -> Result:
        result = Result(sample, failure=failure)
        if sample.key is not None:
            result.key = self._key(sample.key, partial(self._codecs.decode_key, sample.key, sample.headers))
        if sample.value is not None and not (failure and failure.step == "decode"):
            value, result.schema = self._codecs.values.read(sample.value, sample.headers)
            result.before = self._json(value)
        return result

    def output(self, result: Result, emitted: Emitted, index: int) -> Shown:
        read = partial(
            self._codecs.read_message, self._as_stated.get(emitted.topic, emitted.topic), headers=None
        )
        key, value = emitted.keys[index], emitted.values[index]
        if isinstance(key, EncodedKey | JsonKey):
            shown_key = self._key(key, lambda: read(key, part="key")[1])
        elif key == result.sample.key:
            shown_key = result.key
        else:
            shown_key = None if key is None else self._key(key, key.decode)
        shown = Shown(emitted.topic, shown_key, None, emitted.headers[index], emitted.timestamps[index])
        if value is None:
            return shown
        output, written = read(value, part="value")
        return replace(shown, value=self._json(written), root=output.root)

    def _json(self, value: Value) -> bytes:
        try:
            return self._encode(value)
        except RecordError:
            return b'{"(not shown)":"JSON cannot hold one of its values"}'

    def _key(self, key: bytes, decode: Callable[[], Value]) -> Value:
        """Decodes a message key for display, or gives it in base64 if it cannot be decoded."""
        try:
            return json.decode_value(self._json(decode()))
        except (RecordError, UnicodeDecodeError):
            return base64.b64encode(key).decode()
