"""Loads a pipeline's test cases from the file beside it, runs them, and lists the differences."""

import json
import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Self

import msgspec
from pydantic import Field, model_validator

from worker.authoring.render import cut
from worker.authoring.samples import Result, Sample, Sampler, Shown, try_out
from worker.config.document import Section, read_document
from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.outputs import OutputTopic
from worker.config.validation import validate
from worker.engine.engine import Engine
from worker.formats.json import encode_value
from worker.operations.options import Count, JsonValue, Options, Text, Topic
from worker.operations.stateful import StatefulOperation
from worker.records.paths import leaves
from worker.records.values import Value
from worker.tables.file import FileSource
from worker.tables.layout import BadRow, TableError
from worker.tables.lists import ListSource, ListTable
from worker.tables.memory import MemoryTable
from worker.tables.networks import new_rows
from worker.tables.objects import shaper
from worker.tables.remote import RemoteSource
from worker.tables.table import Table, Tables, TableSource, UnreachableTable
from worker.tables.topic import TopicSource
from worker.tables.versions import Stamp, VersionedRows

# 2020-04-08T21:08:24.915Z, so that a case which reads `_kafka.timestamp` has one answer.
DEFAULT_TIMESTAMP = 1_586_380_104_915
MOST_DIFFERENCES = 100


class Message(Options):
    key: JsonValue = Field(None, description="the key; in an output it is compared only if given")
    value: JsonValue = Field(description="the record, or null for a tombstone")
    headers: dict[str, Text | None] | None = Field(None, description="likewise, as text by name")


class InputMessage(Message):
    topic: Topic | None = Field(
        None, description="the topic that it comes from; the input's first by default"
    )
    timestamp: Count = Field(
        DEFAULT_TIMESTAMP, description="in milliseconds since 1970; now, where a step states `time`"
    )


class OutputMessage(Message):
    topic: OutputTopic = Field(description="the output's topic")
    timestamp: Count | None = Field(None, description="in milliseconds since 1970; compared only if given")


class Case(Options):
    name: Text = Field(description="what the case shows")
    input: InputMessage | None = Field(None, description="one message, as in `input: {value: {id: 7}}`")
    inputs: list[InputMessage] = Field(
        [],
        min_length=1,
        description="in place of `input`: messages in order; all windows close after the last",
    )
    outputs: list[OutputMessage] = Field([], description="every message that it becomes; `[]` for none")
    error: Text | None = Field(
        None,
        description="in place of `outputs`, or beside them with `inputs`: the error class that it fails with",
    )

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        self.exactly_one_of("input", "inputs")
        if not (self.input or self.inputs):
            raise ValueError("there is no message; write one, as in input: {value: {id: 7}}")
        if self.input or not {"outputs", "error"} <= self.model_fields_set:
            self.exactly_one_of("outputs", "error")
        return self


class Row(Options):
    key: JsonValue = Field(description="the row's key, a list with one for each column, or what is posted")
    value: JsonValue = Field(None, description="the row; `values_from` needs none")
    timestamp: Count = Field(0, description="for `as_of`: when this version came, in milliseconds since 1970")


class Cases(Options):
    hash_secret: Text | None = Field(None, description="a secret for the cases; never the real one")
    tables: dict[str, list[Row]] = Field(
        {}, description="the rows of each topic, database table or connection that a step reads"
    )
    cases: list[Case] = Field(min_length=1, description="the cases")


class CaseTables(Tables):
    """Reads files, and takes the rows of topics and servers from the test file."""

    def __init__(self, cases: Cases) -> None:
        super().__init__()
        self._given = cases.tables

    def _open(self, source: TableSource) -> Table:
        if isinstance(source, ListSource):
            return self._list(source)
        if isinstance(source, FileSource):
            return super()._open(source)
        names = [
            source.name,
            *([source.target, source.connection] if isinstance(source, RemoteSource) else []),
        ]
        if (stated_rows := next((self._given[name] for name in names if name in self._given), None)) is None:
            fix = f"add `tables: {{{source.name}: [{{key: 1, value: {{}}}}]}}`"
            return UnreachableTable(
                source.name, source.layout, f"the test file has no rows for a lookup; {fix}"
            )
        has_versions = isinstance(source, TopicSource) and source.history
        rows = VersionedRows(source.layout, math.inf) if has_versions else new_rows(source.layout)
        shaped = shaper(source.layout)
        try:
            for row in stated_rows:
                if row.value is None or row.key is None:
                    continue
                if isinstance(rows, VersionedRows):
                    rows.add(_filed_key(source, row.key), shaped(row.value), Stamp(row.timestamp))
                else:
                    rows.put(_filed_key(source, row.key), shaped(row.value))
        except BadRow as problem:
            raise TableError(f"in the test file's rows for {source.name}, {problem}") from None
        return MemoryTable(source.name, rows)

    def _list(self, source: ListSource) -> Table:
        if source.name not in self._given:
            problem = f"the test file has no values for a rule; add `tables: {{{source.name}: [{{key: 1}}]}}`"
            return super()._open(source) if source.file else ListTable(source, problem)
        table = ListTable(source)
        for row in self._given[source.name]:
            table.add("" if row.key is None else row.key)
        return table


def _filed_key(source: TableSource, row_key: Value) -> Value:
    if isinstance(source, RemoteSource) and source.posts:
        return encode_value(row_key).decode()
    return tuple(row_key) if isinstance(row_key, list) else row_key


def cases_file(pipeline_file: Path) -> Path:
    return pipeline_file.with_suffix(f".test{pipeline_file.suffix}")


def is_cases_file(file: Path) -> bool:
    return file.stem.endswith(".test")


def load_cases(file: Path, text: bytes | None = None) -> Cases:
    document, mistakes = read_document(file, None, text)
    if not isinstance(document, Section):
        raise PipelineMistakes(file, [Mistake(1, "there is no case; list them under `cases:`")])
    cases, invalid = validate(Cases, document, file.parent)
    if cases is None or mistakes:
        raise PipelineMistakes(file, [*mistakes, *invalid])
    return cases


def case_samples(engine: Engine, cases: list[Case]) -> Iterator[Sample]:
    messages = [message for case in cases for message in ([case.input] if case.input else case.inputs)]
    return (_sample(engine, number, message) for number, message in enumerate(messages, 1))


def case_results(engine: Engine, case: Case) -> list[Result]:
    return list(try_out(engine, case_samples(engine, [case])))


def differences(engine: Engine, case: Case) -> list[str]:
    """Runs a case, and lists how its results differ from the expected ones. Empty if it passes."""
    results = case_results(engine, case)
    failures = [result.failure for result in results if result.failure]
    for failure in failures:
        if failure.error != case.error:
            return [f"failed in {failure.step}: [{failure.error}] {failure.message}"]
    if case.error and not failures:
        return [f"expected the error {case.error}, but it passed"]
    sent = [shown for result in results for shown in result.sent]
    return _first(_compare(case, sent)) if "outputs" in case.model_fields_set else []


def _sample(engine: Engine, number: int, message: InputMessage) -> Sample:
    key = message.key
    if key is not None and engine.plan.pipeline.input.key_format == "text" and not isinstance(key, str):
        key = encode_value(key).decode()
    timestamp = message.timestamp
    has_event_time = any(isinstance(step, StatefulOperation) and step.time for step in engine.plan.operations)
    if has_event_time and "timestamp" not in message.model_fields_set:
        timestamp = int(time.time() * 1000)  # A record's time may not lie far after its Kafka timestamp.
    line = encode_value(dict(message) | {"key": key, "timestamp": timestamp})
    return Sampler(engine, timestamp).sample(number, line, envelope=True)


def _first(lines: Iterator[str]) -> list[str]:
    shown = [cut(line) for line in islice(lines, MOST_DIFFERENCES)]
    return [*shown, "… and more"] if next(lines, None) else shown


def _compare(case: Case, messages: list[Shown]) -> Iterator[str]:
    unexpected = list(messages)
    for expected in case.outputs:
        if sent := next((message for message in unexpected if message.topic == expected.topic), None):
            unexpected.remove(sent)
            yield from (f"{sent.topic}: {line}" for line in _compare_message(expected, sent))
        else:
            yield f"{expected.topic}: expected a message, but got none"
    for sent in unexpected:
        yield f"{sent.topic}: expected no message, but got {(sent.value or b'a tombstone').decode()}"


def _compare_message(expected: OutputMessage, sent: Shown) -> Iterator[str]:
    value = sent.value and msgspec.Raw(sent.value)
    actual = {"key": sent.key, "value": value, "headers": sent.header_texts, "timestamp": sent.timestamp}
    compared = [part for part in actual if part in expected.model_fields_set]
    wanted = _texts({part: getattr(expected, part) for part in compared})
    got = _texts({part: actual[part] for part in compared})
    for path in wanted | got:
        expected_text, actual_text = (side.get(path, "no such field") for side in (wanted, got))
        if expected_text != actual_text:
            yield f"{path}: expected {expected_text}, got {actual_text}"


def _texts(message: Value) -> dict[str, str]:
    """Returns each leaf's JSON text by path, in which `7.25` equals `7.2500`, but `40` is not `40.0`."""
    plain = json.loads(encode_value(message))
    return {str(path): json.dumps(leaf, ensure_ascii=False) for path, leaf in leaves(plain)}
