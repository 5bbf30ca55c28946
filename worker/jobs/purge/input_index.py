"""An index of the input for a purge: what the delete rules say of each record, by its key in each output.

The index lies in a temporary SQLite file, so that memory does not grow with the topic. It holds only digests
of message keys.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from hashlib import blake2b
from typing import TypeVar
from zlib import crc32

from confluent_kafka import Message

from worker.delivery.runtime import Runtime
from worker.delivery.scanning import Scanner, ScanProgress
from worker.engine.batch import Batch, Headers
from worker.engine.engine import Engine
from worker.engine.scope import MessageScope
from worker.jobs.purge.fields import has_field, has_message_field
from worker.jobs.topics import partitions_of
from worker.kafka.messages import as_batch, read_headers
from worker.kafka.offsets import Partition
from worker.operations.operation import Gate
from worker.planning.output_delete_rules import delete_rules, listed_in_input, records_at_rule
from worker.planning.plan import Branch
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Record

T = TypeVar("T")

_SETUP = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE versions (
    key BLOB, timestamp INTEGER, arrival INTEGER, result INTEGER, ever INTEGER, PRIMARY KEY (key, timestamp)
) WITHOUT ROWID;
CREATE TABLE failures (timestamp INTEGER PRIMARY KEY);
CREATE TABLE absences (rule INTEGER, timestamp INTEGER, PRIMARY KEY (rule, timestamp)) WITHOUT ROWID;
"""
# `result` is a checksum of what the last record with that key and timestamp becomes, or null if it matches.
# `ever` says whether any of them has matched.
_ADD = """
INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?4 IS NULL)
ON CONFLICT DO UPDATE SET arrival = ?3, result = ?4, ever = ever OR ?4 IS NULL
"""
_ADD_FAILURE = "INSERT OR IGNORE INTO failures VALUES (?)"
_ADD_ABSENCE = "INSERT OR IGNORE INTO absences VALUES (?, ?)"
_SAME_VERSION = "SELECT result, ever FROM versions WHERE key = ? AND timestamp = ?"
_LATEST_VERSION = "SELECT result, timestamp FROM versions WHERE key = ? ORDER BY arrival DESC LIMIT 1"
_ALL_VERSIONS = "SELECT max(ever), max(result = ?2) FROM versions WHERE key = ?1"


class RuleResult(Enum):
    """What the delete rules say of a published record."""

    CLEAN = auto()
    MATCHES = auto()
    # The input has a matching version and then a valid one with the same timestamp, and the record's value is
    # not the valid one's.
    MAY_BE_REPLACED = auto()
    UNKNOWN = auto()


_BY_CERTAINTY = (RuleResult.MATCHES, RuleResult.CLEAN, RuleResult.MAY_BE_REPLACED, RuleResult.UNKNOWN)


class InputIndex:
    """Judges published records by the input records that they came from.

    The engine must give a tombstone to every deleted record, and to no other.
    """

    def __init__(
        self, runtime: Runtime, engine: Engine, progress: Callable[[str], ScanProgress], topics: list[str]
    ) -> None:
        self._runtime = runtime
        self._engine = engine
        self._progress = progress
        self._topics = topics
        # A record may have been published under any of the secrets, so each has entries of its own.
        self._engines = [engine, *engine.previous]
        self._has_message_field: dict[tuple[str, ...], bool] = {}
        # The listed values in deleted records, by their entries' keys and timestamps.
        self._subjects: dict[bytes, dict[int, set[str]]] = {}
        self._finders = [
            listed_in_input(rule, branch, engine.plan.pipeline.case_sensitive)
            for branch in engine.plan.branches
            for rule in delete_rules(branch)
            if rule.effects.listed
        ]
        # A record that fails in one of these has not been cleared by every rule.
        self._deciding_steps = {
            operation.step
            for branch in engine.plan.branches
            for rule in delete_rules(branch)
            for operation in branch.chain[: branch.chain.index(rule) + 1]
        }
        self._has_field: dict[tuple[FieldPath, ...], bool] = {}
        self._absences_noted: set[Gate] = set()  # The rules whose rows in `absences` are up to date.
        self._salt = os.urandom(16)
        self._scanner = Scanner(runtime.input_cluster, runtime.retrier, self._engine.plan.pipeline.group)
        self._arrivals = 0
        self._is_current = False
        # Whether the input still has every record that was ever written to it.
        self.is_whole = False
        self._database = sqlite3.connect("")
        self._database.executescript(_SETUP)

    def close(self) -> None:
        self._database.close()

    def expire(self) -> None:
        """Makes the next `catch_up` read on.

        Call it once an output's end is fixed, to cover all its records.
        """
        self._is_current = False
        self._absences_noted.clear()

    def catch_up(self) -> None:
        """Reads on in the input. Call it before looking up a record."""
        if self._is_current:
            return
        retry, partitions = self._runtime.retrier.retry, self._partitions()
        beginnings, ends = self._scanner.bounds(partitions)
        configs = retry(lambda: [self._runtime.input_cluster.config(name) for name in self._topics])
        is_compacted = any(not config or "compact" in config["cleanup.policy"] for config in configs)
        self.is_whole = any(ends.values()) and not any(beginnings.values()) and not is_compacted
        for records in self._scanner.read_on(partitions, self._progress_bar()):
            headers = read_headers(records)[0]
            for secret in range(len(self._engines)):
                done = 0
                while done < len(records):
                    done += retry(partial(self._add, records[done:], headers[done:], secret))
        self._is_current = True

    def has_field(self, paths: list[FieldPath]) -> bool:
        """Whether any input record has one of the paths. The answer is kept for all outputs."""
        if (asked := tuple(paths)) not in self._has_field:
            self._has_field[asked] = self._look_for(paths)
        return self._has_field[asked]

    def _look_for(self, paths: list[FieldPath]) -> bool:
        case_sensitive = self._engine.plan.pipeline.case_sensitive
        records = self.records(lambda record, _: [record])
        return any(has_field(record, path.names, case_sensitive) for record in records for path in paths)

    def records(self, through: Callable[[Record, MessageScope], list[T]]) -> Iterator[T]:
        """Reads the whole input, and gives what becomes of the records that do not fail."""
        decode = self._engine.codecs.decode
        for messages in self._whole_input():
            batch = as_batch(messages, read_headers(messages)[0])
            for row, data in enumerate(batch.values):
                if data is not None:
                    with suppress(RecordError):
                        record, binding = decode(data, batch.keys[row], batch.headers[row])
                        yield from through(record, MessageScope(batch, row, binding))

    def has_message_field(self, names: tuple[str, ...]) -> bool:
        """Whether any input record has this header, or this field in its key."""
        if names not in self._has_message_field:
            binding, case_sensitive = self._engine.codecs.untyped, self._engine.plan.pipeline.case_sensitive
            batches = (as_batch(messages, read_headers(messages)[0]) for messages in self._whole_input())
            self._has_message_field[names] = any(
                has_message_field(MessageScope(batch, row, binding), names, case_sensitive)
                for batch in batches
                for row in range(len(batch.keys))
            )
        return self._has_message_field[names]

    def subjects(self, record: Message) -> set[str]:
        """The listed values for which the record's input record, or else any with its key, is deleted."""
        for place in self._places(record):
            if versions := self._subjects.get(place):
                return versions.get(record.timestamp()[1]) or set().union(*versions.values())
        return set()

    def by_timestamp(self, record: Message) -> RuleResult:
        """Judges a record that kept its input's timestamp, which tells one version of a key from another."""
        return _surest(self._by_timestamp(record, place) for place in self._places(record))

    def by_key(self, record: Message, *, is_restamped: bool) -> RuleResult:
        """Judges a record by the latest version of its key, where the input does not show its own."""
        return _surest(self._by_key(record, place, is_restamped) for place in self._places(record))

    def _by_timestamp(self, record: Message, place: bytes) -> RuleResult:
        same = self._database.execute(_SAME_VERSION, (place, record.timestamp()[1])).fetchone()
        return _finding(record, *same) if same and record.key() is not None else RuleResult.UNKNOWN

    def _by_key(self, record: Message, place: bytes, is_restamped: bool) -> RuleResult:
        if record.key() is None or not (
            latest := self._database.execute(_LATEST_VERSION, (place,)).fetchone()
        ):
            return RuleResult.UNKNOWN
        if latest[0] is None:
            # The key is deleted, but a record from after that is someone else's, and may be valid.
            return (
                RuleResult.MATCHES
                if is_restamped or record.timestamp()[1] < latest[1]
                else RuleResult.UNKNOWN
            )
        checksum = crc32(record.value() or b"")
        has_ever_matched, has_value = self._database.execute(_ALL_VERSIONS, (place, checksum)).fetchone()
        if is_restamped and (self.is_whole or has_value):
            return _finding(record, latest[0], has_ever_matched)
        return RuleResult.UNKNOWN

    def gives_key(self, record: Message) -> bool:
        """Whether some input record gives this record's key in the output."""
        return record.key() is not None and any(
            self._database.execute(_LATEST_VERSION, (place,)).fetchone() for place in self._places(record)
        )

    def gives_value(self, record: Message) -> bool:
        """Whether some input record that no rule deletes gives this very key and value."""
        checksum = crc32(record.value() or b"")
        return any(
            self._database.execute(_ALL_VERSIONS, (place, checksum)).fetchone()[1]
            for place in self._places(record)
        )

    def may_fail(self, record: Message, *, is_restamped: bool) -> bool:
        """Whether the record may come from an input record that fails today before the rules judge it."""
        query = "SELECT 1 FROM failures" + ("" if is_restamped else " WHERE timestamp = ?")
        found = self._database.execute(query, () if is_restamped else (record.timestamp()[1],)).fetchone()
        return found is not None and not self.gives_value(record)

    def _partitions(self) -> list[Partition]:
        runtime = self._runtime
        return partitions_of(runtime.retrier.retry(lambda: runtime.input_cluster.topics(self._topics)))

    def _whole_input(self) -> Iterator[list[Message]]:
        return self._scanner.scan(*self._scanner.bounds(self._partitions()), progress=self._progress_bar())

    def _progress_bar(self) -> ScanProgress | None:
        return self._progress(self._engine.plan.pipeline.input.title)

    def may_lack_field(self, record: Message, branch: Branch, rule: Gate, *, is_restamped: bool) -> bool:
        """Whether the record may come from an input record that passes only for lack of the rule's field."""
        if rule not in self._absences_noted:
            self._note_absences(branch, rule)
        query = "SELECT 1 FROM absences WHERE rule = ? AND (? OR timestamp = ?)"
        found = self._database.execute(query, (id(rule), is_restamped, record.timestamp()[1])).fetchone()
        return found is not None

    def _note_absences(self, branch: Branch, rule: Gate) -> None:
        at_rule, case_sensitive = records_at_rule(rule, branch), self._engine.plan.pipeline.case_sensitive

        def absences(record: Record, scope: MessageScope) -> list[tuple[int, int]]:
            has_fields = all(
                has_field(seen, path.names, case_sensitive)
                for seen in at_rule(record, scope)
                for path in rule.effects.reads
            )
            return [] if has_fields else [(id(rule), scope.batch.timestamps[scope.row])]

        self._database.executemany(_ADD_ABSENCE, self.records(absences))
        self._absences_noted.add(rule)

    def _add(self, records: list[Message], headers: list[Headers], secret: int) -> int:
        """Indexes records under the secret with this number, and returns how many of them it has done."""
        batch = as_batch(records, headers)
        outcome = self._engines[secret].under_own_secret(batch)
        subjects = {row: self._listed(batch, row) for row in outcome.deleted_rows if self._finders}
        for emitted in outcome.emitted:
            versions = [
                (
                    self._digest(secret, emitted.topic, key, value),
                    batch.timestamps[row],
                    self._arrivals + row,
                    value and crc32(value),
                )
                for row, key, value in zip(emitted.rows, emitted.keys, emitted.values, strict=True)
            ]
            self._database.executemany(_ADD, versions)
            for row, (place, timestamp, _, result) in (
                zip(emitted.rows, versions, strict=True) if subjects else ()
            ):
                if result is None and subjects.get(row):
                    self._subjects.setdefault(place, {}).setdefault(timestamp, set()).update(subjects[row])
        failed = [failure.row for failure in outcome.failures if failure.step in self._deciding_steps]
        self._database.executemany(_ADD_FAILURE, [(batch.timestamps[row],) for row in failed])
        self._arrivals += outcome.done
        return outcome.done

    def _listed(self, batch: Batch, row: int) -> list[str]:
        found: list[str] = []
        message = (batch.values[row] or b"", batch.keys[row], batch.headers[row])
        for find in self._finders:
            with suppress(RecordError):
                record, binding = self._engine.codecs.decode(*message)
                found += find(record, MessageScope(batch, row, binding))
        return found

    def _places(self, record: Message) -> list[bytes]:
        message = str(record.topic()), record.key(), record.value()
        return [self._digest(secret, *message) for secret in range(len(self._engines))]

    def _digest(self, secret: int, topic: str, key: bytes | None, value: bytes | None) -> bytes:
        name = b"value %b" % (value or b"") if key is None else b"key %b" % key
        return blake2b(b"%d %b %b" % (secret, topic.encode(), name), digest_size=16, key=self._salt).digest()


def _surest(results: Iterable[RuleResult]) -> RuleResult:
    return min(results, key=_BY_CERTAINTY.index)


def _finding(record: Message, last_result: int | None, has_ever_matched: bool) -> RuleResult:
    if last_result is None:
        return RuleResult.MATCHES
    if has_ever_matched and crc32(record.value() or b"") != last_result:
        return RuleResult.MAY_BE_REPLACED
    return RuleResult.CLEAN
