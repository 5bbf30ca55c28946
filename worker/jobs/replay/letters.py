"""Reads dead letters, and finds the records that they are about."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import msgspec
from confluent_kafka import TIMESTAMP_CREATE_TIME, Message

from worker.config.spec import Batching, Pipeline
from worker.delivery.dead_letters import GROUP_HEADER, TIMESTAMP_HEADER, Letter, ResultLetter
from worker.delivery.interfaces import MicroBatch
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import records_at
from worker.delivery.source import GroupSource
from worker.engine.batch import Headers
from worker.kafka.messages import read_headers
from worker.kafka.offsets import Commit, Offsets, Partition, commits_after, offset_of, partition_of

# A topic, a partition and an offset.
Place: TypeAlias = tuple[str, int, int]

# Its value is the offset before which the letters of that message's partition have been replayed.
REPLAYED_HEADER = "tailrace.replayed"
# Dead letters are small, and say nothing of the size of their records, so a batch takes few.
LETTERS_IN_A_BATCH = 200


def own_letter(pipeline: Pipeline, message: Message, headers: Headers) -> Letter | None:
    """Decodes a dead letter of this pipeline.

    Any other message gives None, since pipelines may share the topic.
    """
    try:
        letter = msgspec.json.decode(message.value() or b"", type=Letter)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    group = pipeline.group.encode()
    is_ours = dict(headers or ()).get(GROUP_HEADER, group) == group and pipeline.topic_names.is_input(
        letter.topic
    )
    return letter if is_ours else None


def _is_for_result(message: Message) -> bool:
    try:
        msgspec.json.decode(message.value() or b"", type=ResultLetter)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False
    return True


class OriginalRecords:
    """Finds the record of each dead letter: in the letter itself, or else in the input topic."""

    def __init__(self, runtime: Runtime, pipeline: Pipeline, input_partitions: list[Partition]) -> None:
        self._runtime = runtime
        self._pipeline = pipeline
        self._partitions = set(input_partitions)
        # For each letter whose record the input no longer has, where that record was.
        self.gone: dict[Place, Place] = {}
        # The messages that are not this pipeline's letters.
        self.foreign: set[Place] = set()
        self.results: set[Place] = set()  # The letters for an aggregate's results, which have no record.

    def of(self, messages: Sequence[Message]) -> MicroBatch:
        letters = []
        wanted: dict[Partition, set[int]] = defaultdict(set)
        for message, headers in zip(messages, read_headers(messages)[0], strict=True):
            named = dict(headers or ())
            if letter := own_letter(self._pipeline, message, headers):
                letters.append((message, letter, named.get(TIMESTAMP_HEADER)))
                if letter.value is msgspec.UNSET and (letter.topic, letter.partition) in self._partitions:
                    wanted[letter.topic, letter.partition].add(letter.offset)
            elif named.get(GROUP_HEADER) == self._pipeline.group.encode() and _is_for_result(message):
                self.results.add((*partition_of(message), offset_of(message)))
            elif REPLAYED_HEADER not in named:
                self.foreign.add((*partition_of(message), offset_of(message)))

        found = records_at(self._runtime.input_cluster, self._runtime.retrier, self._pipeline.group, wanted)
        batch = MicroBatch()
        for message, letter, timestamp in letters:
            place = (letter.topic, letter.partition, letter.offset)
            record = found.get(place) if letter.value is msgspec.UNSET else _included_record(letter)
            # The outputs of a topic that has been deleted are not known to exist.
            if (
                record is None
                or (letter.topic, 0) not in self._partitions
                or timestamp not in (None, b"%d" % record.timestamp()[1])
            ):
                self.gone[(*partition_of(message), offset_of(message))] = place
            else:
                batch.records.append(record)
                batch.receipts.append(message)
        return batch


def _included_record(letter: Letter) -> Message:
    return Message(
        topic=letter.topic,
        partition=letter.partition,
        offset=letter.offset,
        key=None if letter.key is msgspec.UNSET else letter.key,
        value=None if letter.value is msgspec.UNSET else letter.value,
        headers=[(header.name, header.value) for header in letter.headers or ()] or None,
        timestamp=(TIMESTAMP_CREATE_TIME, letter.timestamp or 0),
    )


class LetterSource(GroupSource):
    """A source that reads dead letters and gives their records.

    A record that fails again gets a new letter past `ends`, for the next replay.
    """

    def __init__(self, runtime: Runtime, group: str, ends: Offsets, originals: OriginalRecords) -> None:
        topics = list({topic for topic, _ in ends})
        batching = Batching.model_construct(max_records=LETTERS_IN_A_BATCH)
        super().__init__(runtime, runtime.output_cluster, group, topics, batching)
        self._ends = ends
        self._originals = originals

    def read(self, max_records: int) -> MicroBatch:
        read, ends = super().read(max_records), self._ends
        due = [letter for letter in read.records if offset_of(letter) < ends.get(partition_of(letter), 0)]
        batch = self._originals.of(due)
        batch.membership, batch.is_rewound = read.membership, read.is_rewound
        for partition, reached in (*commits_after(read.records).items(), *read.ends.items()):
            offset = max(reached.offset, batch.ends.get(partition, reached).offset)
            batch.ends[partition] = Commit(min(offset, ends.get(partition, 0)))
        return batch
