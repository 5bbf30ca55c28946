"""Reads the input and the compacted outputs, so that a replay skips keys that are newer or erased.

The input says which record is the newest for a key. The output adds what the input cannot show: a purge's
tombstones, and the results of records that the input has lost or that fail today.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from confluent_kafka import Message

from worker.delivery.runtime import Runtime
from worker.delivery.scanning import Scanner
from worker.delivery.transformer import PendingBatch, Transformer
from worker.engine.batch import Batch, Outcome
from worker.jobs.open_transactions import wait_for_open_transactions
from worker.jobs.topics import Topics, partitions_of
from worker.kafka.offsets import Offsets, Partition, offset_of, partition_of

# An output's topic, and a key in it.
OutputKey: TypeAlias = tuple[str, bytes | None]


class InputPlace(NamedTuple):
    """Where and when a record came in."""

    partition: Partition
    offset: int
    timestamp: int
    key: bytes | None

    def follows(self, other: "InputPlace") -> bool:
        """Whether this record is the later one. Between partitions, the timestamps decide."""
        if self.partition == other.partition:
            return self.offset > other.offset
        return self.timestamp > other.timestamp


class NewerRecords:
    """Knows which replayed records have a newer record for their key.

    The transformer must have no effect outside, and go on past a record that fails.
    """

    def __init__(
        self, runtime: Runtime, transformer: Transformer, topics: Topics, compacted: set[str]
    ) -> None:
        self._runtime, self._transformer, self._topics = runtime, transformer, topics
        self._compacted = compacted
        group = transformer.engine.plan.pipeline.group
        # For each output key of a replayed record: the input records that give it, and if as a tombstone.
        self._versions: dict[OutputKey, dict[InputPlace, bool]] = {}
        # The input records that fail today, by input key, for the input keys of the replayed records.
        self._failing: dict[bytes | None, list[InputPlace]] = {}
        # The timestamp of each key's latest message in the output, and whether that is a tombstone.
        self._published: dict[OutputKey, tuple[int, bool]] = {}
        self._inputs = Scanner(runtime.input_cluster, runtime.retrier, group)
        self._outputs = Scanner(runtime.output_cluster, runtime.retrier, group)
        self._whole_from: Offsets = {}  # The offset from which each input partition has no gaps.
        self._sent: list[tuple[OutputKey, InputPlace]] = []
        self.skipped: set[InputPlace] = set()  # The records that at least one output did not get.
        self.unsent: set[InputPlace] = set()  # The records that none of their outputs got.

    def expect(self, letters: Iterable[list[Message]]) -> None:
        """Notes the records to be replayed beforehand, so that one read serves all their keys."""
        for records in letters:
            self._note(records, is_wanted=True)
        self._read_on()

    def filter(self, batch: Batch, outcome: Outcome) -> None:
        """Takes out the messages whose keys have newer ones."""
        due = {row for emitted in outcome.emitted for row in emitted.rows}
        for index, emitted in enumerate(outcome.emitted):
            if emitted.topic not in self._compacted:
                continue
            places = [(emitted.topic, key) for key in emitted.keys]
            messages = list(zip(places, (_place(batch, row) for row in emitted.rows), strict=True))
            if unexpected := [output_key for output_key in places if output_key not in self._versions]:
                self._versions |= {output_key: {} for output_key in unexpected}
                self._inputs.forget()
                self._outputs.forget()
                self._read_on()
            kept = [not self._has_newer(*candidate) for candidate in messages]
            for message, is_kept in zip(messages, kept, strict=True):
                if is_kept:
                    self._sent.append(message)
                else:
                    self.skipped.add(message[1])
            outcome.emitted[index] = emitted.only(kept)
        sent = {row for emitted in outcome.emitted for row in emitted.rows}
        self.unsent.update(_place(batch, row) for row in due - sent)

    def were_overtaken(self) -> bool:
        """Whether what was let through since the last call has a newer record by now. Flush it first."""
        sent, self._sent = self._sent, []
        if sent:
            self._read_on()
        return any(self._has_newer(*message) for message in sent)

    def _has_newer(self, output_key: OutputKey, record: InputPlace) -> bool:
        versions = self._versions[output_key]
        if any(version.follows(record) for version in versions):
            return True
        timestamp, is_tombstone = self._published.get(output_key, (-1, False))
        if is_tombstone:
            # A delete's tombstone is stamped when it is written, so it may come from an earlier record.
            earlier = [erases for version, erases in versions.items() if record.follows(version)]
            return timestamp >= record.timestamp and earlier[-1:] != [True]
        is_shown = self._whole_from.get(record.partition, record.offset + 2) <= record.offset + 1 and not any(
            version.follows(record) for version in self._failing.get(record.key, ())
        )
        return not is_shown and timestamp > record.timestamp

    def _read_on(self) -> None:
        if not self._versions:
            return
        runtime, retry = self._runtime, self._runtime.retrier.retry
        inputs, outputs = runtime.input_cluster, runtime.output_cluster
        partitions = partitions_of(retry(lambda: outputs.topics(self._compacted)))
        if not self._outputs.positions:
            wait_for_open_transactions(outputs, runtime.retrier, partitions)
        for records in self._outputs.read_on(partitions):
            for record in records:
                if (output_key := (str(record.topic()), record.key())) in self._versions:
                    self._published[output_key] = record.timestamp()[1], record.value() is None
        is_first = not self._inputs.positions
        for records in self._inputs.read_on(self._topics.input_partitions):
            self._note(records, is_wanted=False)
        if is_first:
            configs = retry(lambda: {name: inputs.config(name) for name in self._topics.inputs})
            plain = {
                name
                for name, config in configs.items()
                if config and "compact" not in config["cleanup.policy"]
            }
            wanted = [partition for partition in self._topics.input_partitions if partition[0] in plain]
            self._whole_from = retry(lambda: inputs.beginnings(wanted))

    def _note(self, records: list[Message], *, is_wanted: bool) -> None:
        pending, rows = PendingBatch(self._transformer, records), range(len(records))
        places = [
            InputPlace(partition_of(record), offset_of(record), record.timestamp()[1], record.key())
            for record in records
        ]
        if is_wanted:
            self._failing |= {new_place.key: [] for new_place in places}
        while rows:
            outcome = pending.outcome(rows)
            for emitted in (output for output in outcome.emitted if output.topic in self._compacted):
                for row, key, value in zip(emitted.rows, emitted.keys, emitted.values, strict=True):
                    if is_wanted or (emitted.topic, key) in self._versions:
                        self._versions.setdefault((emitted.topic, key), {})[places[rows[row]]] = value is None
            for failure in outcome.failures:
                if (place := places[rows[failure.row]]).key in self._failing:
                    self._failing[place.key].append(place)
            rows = rows[outcome.done :]


def _place(batch: Batch, row: int) -> InputPlace:
    origin = batch.origins[row]
    partition = str(origin.topic()), origin.partition() or 0
    return InputPlace(partition, origin.offset() or 0, batch.timestamps[row], batch.keys[row])
