"""Makes one output's messages from the records and tombstones that reach it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Final

from worker.engine.batch import NOW, Batch, Emitted, Headers
from worker.engine.headers import HeaderFilter, key_headers
from worker.engine.outgoing import Outgoing, as_columns, by_computed_topic, in_input_order
from worker.engine.output_codecs import has_subject_for_each_topic
from worker.engine.rehearsal import of_formulas
from worker.engine.scope import MessageScope
from worker.engine.stages import MAX_BATCH_GROWTH, BatchProgress, Records, Runner, Stage, Stopped, run_stages
from worker.engine.topic_choice import TopicChooser
from worker.formats.message_keys import scalar_key
from worker.operations.effects import Verdict
from worker.operations.gates import ChangeEventGate
from worker.operations.operation import Operation
from worker.planning.plan import Plan
from worker.planning.topic_directory import InvalidTopicName, TopicDirectory
from worker.records.errors import RecordError
from worker.records.types import BIGINT, DATE, INT, TIMESTAMP
from worker.records.values import Record, Typed, Value

# By the identities of a record and an encoder. The record is held, so that its identity is not used again.
Encoded = dict[tuple[int, int], tuple[Record, bytes]]

# About the memory that a message takes beside its bytes.
_MESSAGE_BYTES: Final = 170
# Up to this size in each output, a record's results are not added up over the outputs.
_UNCOUNTED_BYTES: Final = 1 << 18
# Beyond this many, the encoded records that no other output can have are forgotten.
_MANY_ENCODED: Final = 10_000

_MILLISECONDS = {TIMESTAMP: (1, 1000), DATE: (86_400_000, 1), INT: (1, 1), BIGINT: (1, 1)}
_NULL_KEY = (
    "the key of a deleted row comes out null, so the row cannot be erased; compute the key from the primary "
    "key or from _kafka.key, or have the database log whole rows"
)


class OutputWriter:
    def __init__(self, plan: Plan, index: int, stages: list[Runner], topics: TopicDirectory) -> None:
        self.branch = branch = plan.branches[index]
        self.topic = branch.output.topic
        self.headers = HeaderFilter(branch.output, plan.pipeline.case_sensitive)
        self.keeps_partition = branch.output.partition == "keep"
        names = plan.pipeline.topic_names
        self._chooser = TopicChooser(self.topic, branch.topic, names, topics) if branch.topic else None
        self._has_subjects = has_subject_for_each_topic(branch.output)
        self._index = index
        self._stages = stages
        self._is_alone = len(plan.branches) == 1
        self._key_formula, self._timestamp_formula = branch.key, branch.timestamp
        self._header_formulas = branch.headers
        self._rehearsal = of_formulas(branch.formulas)
        self._keeps_key = branch.output.key == "keep"
        self._keeps_timestamp = branch.output.timestamp == "keep"
        causes = [Verdict.DELETED] * branch.erases
        if branch.erases and branch.output.unmatched == "erase":
            causes += [Verdict.DROPPED, Verdict.NOT_WANTED]
        # For each operation whose stopped records get a tombstone, what must still run to find their key.
        self._erasing = {
            operation: [*map(Stage, branch.key_operations(operation))]
            for operation in branch.below_aggregates
            if operation.effects.stops in causes
        }
        self._key_reads = {operation: branch.key_reads(operation) for operation in self._erasing}
        self._updating = branch.change_events if plan.erases_old_keys and branch.can_move_rows else []

    def messages(
        self,
        shared: Records,
        tombstones: list[MessageScope],
        encoded: Encoded,
        progress: BatchProgress,
    ) -> tuple[list[Outgoing], Records]:
        """The messages in input order, and what became of the records.

        `encoded` holds what other outputs have written, so that a shared record is encoded once.
        """
        arrived = run_stages(self._stages, shared, progress)
        if (guard := progress.guards.get(self.branch)) is not None:
            guard.before(arrived, progress)
        known = len(encoded)
        if self._rehearsal is None:
            messages = self._values(arrived, encoded, progress)
        else:
            with self._rehearsal.over(arrived.records, arrived.scopes, progress.is_live):
                messages = self._values(arrived, encoded, progress)
        if len(encoded) > _MANY_ENCODED and arrived is not shared:
            _forget_unshared(encoded, known, shared)
        erasures = (
            list(self._passed_tombstones(tombstones, progress))
            if tombstones and self.branch.passes_tombstones
            else []
        )
        for operation, stopped in arrived.stopped.items():
            if operation in self._erasing:
                erasures += self._new_tombstones(operation, stopped, progress)
        for gate in self._updating:
            erasures += self._old_keys(gate, progress)
        return in_input_order(messages + erasures) if erasures else messages, arrived

    def _values(self, arrived: Records, encoded: Encoded, progress: BatchProgress) -> list[Outgoing]:
        messages = []
        row = size = known = 0
        for index, scope in enumerate(arrived.scopes):
            record = arrived.records[index]
            if progress.has_gaps and not progress.is_live(scope.row):
                continue
            part = "topic"
            try:
                topic = "" if self._chooser is None else self._chooser.for_record(record, scope)
                part = "key"
                key = self._key(record, scope, topic)
                part = "timestamp"
                timestamp = self._timestamp(record, scope)
                part = "headers"
                headers = self._headers(record, scope) if self._header_formulas else None
                part, encode = "encode", scope.binding.value_encoders[self._index]
                if self._has_subjects:
                    encode = scope.binding.topic_encoders[self._index](topic).value
                value = encode(record) if self._is_alone else _encoded_once(record, encode, encoded)
                added = len(value) + (len(key) if key else 0)
                if headers:
                    added += sum([len(data or b"") for _, data in headers])
                row, size = scope.row, added + (size if scope.row == row else 0)
                if size > _UNCOUNTED_BYTES or scope.copies is not None:
                    if size > 2 * MAX_BATCH_GROWTH:
                        problem = f"the record's results take more than {MAX_BATCH_GROWTH >> 19} MiB"
                        raise RecordError("LIMIT_EXCEEDED", problem)
                    reused = len(value) if len(encoded) == known else 0  # Another output has encoded it.
                    reused += len(key) if key and self._keeps_key else 0
                    known = len(encoded)
                    progress.hold_result(scope, _MESSAGE_BYTES + added - reused)
                    added += _MESSAGE_BYTES
            except Exception as error:
                progress.fail(scope.row, f"{self.topic} {part}", error)
            else:
                progress.grow(row, added)
                messages.append(Outgoing(scope, key, value, timestamp, None, headers, topic))
        return messages

    def _passed_tombstones(self, scopes: list[MessageScope], progress: BatchProgress) -> Iterator[Outgoing]:
        computed = self.branch.timestamp
        for scope in self._routed(scopes, progress):
            part = "topic"
            try:
                topic = "" if self._chooser is None else self._chooser.for_tombstone({}, scope)
                part = "key"
                if topic is not None:
                    timestamp = NOW if computed and computed.needs_value else self._timestamp({}, scope)
                    key, headers = self._key({}, scope, topic), self._headers(None, scope)
                    yield Outgoing(scope, key, None, timestamp, None, headers, topic)
            except Exception as error:
                progress.fail(scope.row, f"{self.topic} {part}", error)

    def _new_tombstones(
        self, operation: Operation, stopped: list[Stopped], progress: BatchProgress
    ) -> Iterator[Outgoing]:
        """Yields a tombstone for each stopped record, under the key that it would have had in this output."""
        records = {scope: record for record, scope in stopped}
        scopes = list(self._routed(records, progress))
        if isinstance(operation, ChangeEventGate) and self._key_reads[operation]:
            for scope in scopes:
                try:
                    operation.check_key(records[scope], scope, self._key_reads[operation])
                except Exception as error:
                    progress.fail(scope.row, f"{self.topic} key", error)
        keyed = run_stages(
            self._erasing[operation],
            Records([records[stopped_scope] for stopped_scope in scopes], scopes),
            progress,
        )
        for record, scope in zip(keyed.records, keyed.scopes, strict=True):
            try:
                if (topic := self._topic_to_erase_in(record, scope)) is None:
                    continue
                if (key := self._key(record, scope, topic)) is not None:
                    yield Outgoing(scope, key, None, NOW, operation.effects.stops, None, topic)
                elif self._key_formula and not operation.effects.is_rule:
                    raise RecordError("DELETE_WITHOUT_KEY", _NULL_KEY)
            except Exception as error:
                progress.fail(scope.row, f"{self.topic} key", error)

    def _old_keys(self, operation: ChangeEventGate, progress: BatchProgress) -> Iterator[Outgoing]:
        """A tombstone for each key that a row had before an update, and no longer has."""
        events = progress.change_events[operation]
        records = dict(zip(events.scopes, events.records, strict=True))
        old, new = Records([], []), Records([], [])
        for scope in self._routed(records, progress):
            try:
                delete = operation.as_delete(records[scope], scope, self._key_reads[operation])
            except Exception as error:
                progress.fail(scope.row, f"{self.topic} key", error)
                continue
            if delete is not None:
                old.add(delete, scope)
                new.add(records[scope], scope)
        old_keys, new_keys = self._keys_of(operation, old, progress), self._keys_of(operation, new, progress)
        for (row, topic, key), scope in old_keys.items():
            if (row, topic, key) not in new_keys:
                yield Outgoing(scope, key, None, NOW, Verdict.DELETED, None, topic)

    def _keys_of(
        self, operation: Operation, events: Records, progress: BatchProgress
    ) -> dict[tuple[int, str, bytes], MessageScope]:
        """Computes the events' keys, with row and topic.

        One without a key was never published, and is left out.
        """
        trial = BatchProgress(len(events.scopes[0].batch.values) if events.scopes else 0)
        keyed = run_stages(self._erasing[operation], events, trial)
        if events.scopes and trial.end <= events.scopes[-1].row:
            progress.end, progress.has_gaps = min(progress.end, trial.end), True
            progress.waits.update(trial.waits)
        keys: dict[tuple[int, str, bytes], MessageScope] = {}
        for record, scope in zip(keyed.records, keyed.scopes, strict=True):
            with suppress(RecordError):
                topic = self._topic_to_erase_in(record, scope)
                if topic is not None and (key := self._key(record, scope, topic)) is not None:
                    keys[scope.row, topic, key] = scope
        return keys

    def _routed(self, scopes: Iterable[MessageScope], progress: BatchProgress) -> Iterator[MessageScope]:
        for scope in scopes:
            try:
                if self.branch.route.takes(scope):
                    yield scope
            except Exception as error:
                progress.fail(scope.row, f"{self.topic} when", error)

    def _topic_to_erase_in(self, record: Record, scope: MessageScope) -> str | None:
        """The topic for a record's tombstone, or None if it names none.

        Failing would keep it in a dead letter.
        """
        if self._chooser is None:
            return ""
        with suppress(InvalidTopicName):
            return self._chooser.for_tombstone(record, scope)
        return None

    def _key(self, record: Record, scope: MessageScope, topic: str) -> bytes | None:
        if formula := self._key_formula:
            if self._has_subjects:
                return scope.binding.topic_encoders[self._index](topic).key(formula.of(record, scope))
            return scope.binding.key_encoders[self._index](formula.of(record, scope))
        return scope.batch.keys[scope.row] if self._keeps_key else None

    def _headers(self, record: Record | None, scope: MessageScope) -> Headers:
        """Computes the headers that the output sets. A tombstone gets only those that need no record."""
        headers: list[tuple[str, bytes | None]] = []
        for name, formula in self._header_formulas.items():
            if record is not None or not formula.needs_value:
                value = formula.of(record or {}, scope)
                if value is not None:
                    headers.append((name, scalar_key(value)))
        return headers or None

    def _timestamp(self, record: Record, scope: MessageScope) -> int:
        if formula := self._timestamp_formula:
            return _milliseconds(formula.of(record, scope))
        return scope.batch.timestamps[scope.row] if self._keeps_timestamp else NOW


def _encoded_once(record: Record, encode: Callable[[Record], bytes], encoded: Encoded) -> bytes:
    if not (known := encoded.get(identities := (id(record), id(encode)))):
        known = encoded[identities] = record, encode(record)
    return known[1]


def _forget_unshared(encoded: Encoded, start: int, shared: Records) -> None:
    """Lets go of the records that one output's own steps have made, among the entries from `start` on."""
    identities = {id(record) for record in shared.records}
    for cache_key in list(encoded)[start:]:
        if cache_key[0] not in identities:
            del encoded[cache_key]


def _milliseconds(time: Value) -> int:
    if isinstance(time, Typed) and time.type in _MILLISECONDS:
        times, per = _MILLISECONDS[time.type]
        time = time.value * times // per
    # To Kafka's client, 0 means now.
    if type(time) is not int or not 0 < time < 2**63:
        problem = "the expression must give a timestamp, a date or milliseconds, later than 1970; cast it"
        raise RecordError("INVALID_TIMESTAMP", problem)
    return time


def topic_messages(
    topic: str | None,
    by_writer: list[tuple[OutputWriter, list[Outgoing]]],
    batch: Batch,
    first_row: int,
    progress: BatchProgress,
) -> list[Emitted]:
    """Joins the outputs that share a topic, without the rows that have failed anywhere.

    Without a `topic`, they are all the outputs that compute theirs, any two of which may come to share one.
    """
    sent: list[Outgoing] = []
    for writer, messages in by_writer:
        passing = list(writer.headers.passing(batch.headers))
        for message in messages:
            row = message.scope.row
            if not progress.has_gaps or progress.is_live(row):
                # A stopped record's headers are part of what is erased.
                kept = passing[row] if message.cause is None else key_headers(passing[row])
                message.headers = (kept or []) + message.headers if message.headers else kept
                if writer.keeps_partition:
                    message.partition = batch.origins[row].partition() or 0
                sent.append(message)
    if len(by_writer) > 1:
        sent = in_input_order(sent)
    if any(writer.branch.output.unmatched == "erase" for writer, _ in by_writer):
        # A key is not unmatched if another output, or another record of the same message, writes it here.
        written = {
            (message.scope.row, message.topic, message.key) for message in sent if message.value is not None
        }
        sent = [
            message
            for message in sent
            if message.cause in (None, Verdict.DELETED)
            or (message.scope.row, message.topic, message.key) not in written
        ]
    has_partitions = any(writer.keeps_partition for writer, _ in by_writer)
    groups = by_computed_topic(sent) if topic is None else {topic: sent}
    return [as_columns(name, group, first_row, has_partitions) for name, group in groups.items()]
