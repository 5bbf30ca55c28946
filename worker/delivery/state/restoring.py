"""Reads shards back from the state topic, and refuses what does not fit the pipeline or its offsets."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.delivery.limits import message_size
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Commits, Offsets, Partition, offset_of, partition_name
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable
from worker.state.changelog import Changelog, Header, LogPosition, SegmentReader, StoredStep, parse_key
from worker.state.pages import PagedTable
from worker.state.sealing import Sealer, UnreadableState
from worker.state.steps import NO_WINDOW, StepState
from worker.state.store import Shard

# In a commit's metadata: the version of the shard's state that goes with the offset.
STATE_VERSION = "state"
_LONGEST_KEY = b"0000000000/0000000000"
_LARGEST_MESSAGE_BYTES = 1_000_000


def committed_version(commits: Commits, partitions: Collection[Partition]) -> int:
    """0 if the offsets go with no state, or were set by hand."""
    texts = [commits[place].metadata.get(STATE_VERSION, "") for place in partitions if place in commits]
    return max((int(text) for text in texts if text.isdecimal()), default=0)


@dataclass
class _LiveMessages:
    """The latest message of each of a shard's keys, unless that is a tombstone."""

    header: Message | None = None
    slots: dict[int, tuple[int, int]] = field(default_factory=dict)  # The offset and the size of each.


class StateTopic:
    """A pipeline's state topic. Shard N lies in partition N, or in what remains of N if there are fewer."""

    def __init__(self, runtime: Runtime, pipeline: Pipeline, max_message_bytes: int) -> None:
        self.name = pipeline.state_topic
        self._runtime, self._pipeline = runtime, pipeline
        self._cluster = runtime.output_cluster
        self._max_bytes = min(max_message_bytes, _LARGEST_MESSAGE_BYTES) - message_size(
            _LONGEST_KEY, None, None
        )
        settings, needs = runtime.settings, pipeline.state_needs
        assert needs
        secret = settings.secret(required=needs.is_secret)
        known = [*filter(None, [secret]), *settings.previous_secrets()]
        self._sealer = Sealer(secret if needs.is_secret or needs.has_small_groups else None, known)
        self.partition_of: dict[int, int] = {}  # For each shard that has been restored.

    def restore(self, shards: Mapping[int, Shard], commits: Commits, count: int | None) -> list[Changelog]:
        """Fills empty shards. `count` is that of the input's partitions, if each has a shard."""
        if not (topic := self._cluster.topics([self.name]).get(self.name)):
            raise ServiceUnavailable(f"topic {self.name} does not exist")
        # An open transaction may hide what the last owner has committed, so the reading waits for its end.
        ends = self._cluster.ends(topic.partitions, committed_only=False)
        places = {number: (self.name, number % topic.partition_count) for number in shards}
        found = self._live_messages(self._cluster.beginnings(set(places.values())), ends, shards.keys())
        self.partition_of |= {number: place[1] for number, place in places.items()}

        positions, wanted, starts = {}, dict[int, set[int]](), dict[Partition, int]()
        for number, shard in shards.items():
            header, is_current = self._checked_header(shard, found[number], commits, count)
            slots = {slot: size for slot, (_, size) in found[number].slots.items()}
            new = Header(self._pipeline.group, committed_version(commits, shard.partitions), count, {}, 0, {})
            positions[number] = LogPosition(
                header or new, slots, None, bool(slots or header) and not is_current
            )
            if header and slots:
                wanted[number] = {offset for offset, _ in found[number].slots.values()}
                starts[places[number]] = min(
                    starts.get(places[number], ends[places[number]]), *wanted[number]
                )
        outdated = self._read_segments(shards, wanted, starts, ends)
        return [
            Changelog(shards[number], position.outdated_if(number in outdated), self._sealer, self._max_bytes)
            for number, position in positions.items()
        ]

    def _messages(self, starts: Offsets, ends: Offsets) -> Iterator[tuple[int, int | None, Message]]:
        for records in scan(self._cluster, self._runtime.retrier, self._pipeline.group, starts, ends):
            for record in records:
                if not (parsed := parse_key(record.key())):
                    raise CannotContinue(
                        f"topic {self.name} holds messages that are not state; "
                        "give the state a topic of its own, with state: {topic: NAME}"
                    )
                yield *parsed, record

    def _live_messages(
        self, starts: Offsets, ends: Offsets, shards: Collection[int]
    ) -> dict[int, _LiveMessages]:
        """A first pass, so that what compaction has not removed yet takes neither time nor memory."""
        found = defaultdict[int, _LiveMessages](_LiveMessages)
        for number, slot, record in self._messages(starts, ends):
            if number not in shards:
                continue
            if slot is None:
                found[number].header = None if record.value() is None else record
            elif record.value() is None:
                found[number].slots.pop(slot, None)
            else:
                found[number].slots[slot] = offset_of(record), len(record)
        return found

    def _read_segments(
        self, shards: Mapping[int, Shard], wanted: Mapping[int, set[int]], starts: Offsets, ends: Offsets
    ) -> set[int]:
        """Returns the shards that have a segment under another secret."""
        readers, outdated = {number: SegmentReader(shards[number]) for number in wanted}, set()
        for number, _, record in self._messages(starts, ends):
            if offset_of(record) in wanted.get(number, ()):
                wanted[number].remove(offset_of(record))
                piece, is_current = self._opened(record)
                readers[number].take(piece)
                self._runtime.retrier.check()
                if not is_current:
                    outdated.add(number)
        if any(wanted.values()):
            raise ServiceUnavailable(f"topic {self.name} has changed while it was read")
        return outdated

    def _opened(self, record: Message) -> tuple[bytes, bool]:
        try:
            return self._sealer.open(record.key() or b"", record.value() or b"")
        except UnreadableState:
            raise CannotContinue(
                f"the state in {self.name} is encrypted under another TAILRACE_HASH_SECRET. Restore that "
                f"secret, or add it to TAILRACE_PREVIOUS_HASH_SECRETS. If it is lost, {self.how_to_reset}"
            ) from None

    @property
    def how_to_reset(self) -> str:
        return (
            f"stop the workers and start afresh with `tailrace offsets {self._pipeline.file} --to WHERE "
            "--yes`, which resets the state"
        )

    def _checked_header(
        self, shard: Shard, found: _LiveMessages, commits: Commits, count: int | None
    ) -> tuple[Header | None, bool]:
        """Gives the shard its clocks. Returns the header, and whether all that is stored is still of use."""
        header, is_current = None, False
        if found.header is not None:
            plain, is_current = self._opened(found.header)
            with suppress(msgspec.DecodeError):
                header = msgspec.msgpack.decode(plain, type=Header)
        version, slots = (header.version, header.slots) if header else (0, 0)
        if header and header.group != self._pipeline.group:
            raise CannotContinue(
                f"topic {self.name} holds the state of group {header.group}; "
                "give this pipeline a topic of its own, with state: {topic: NAME}"
            )
        if version < committed_version(commits, shard.partitions) or slots != len(found.slots):
            self._accept_loss(f"topic {self.name} has lost state that the offsets of the group depend on")
            return None, False
        if header is None:
            return None, False
        self.check_partition_count(header.partition_count, count)
        for place, offset in header.offsets.items():
            if place in commits and commits[place].offset < offset:
                self._accept_loss(
                    f"the offset of {partition_name(place)} is before {offset}, up to which the records are "
                    "in the state already",
                    "count the records again",
                )
        for name, stored in header.steps.items():
            is_current &= self._take_step(shard.steps.get(name), stored)
        return header, is_current

    def check_partition_count(self, stored: int | None, count: int | None) -> None:
        if stored != count:
            change = (
                f"the input has {count} partitions, and had {stored} for this state, so keys have moved"
                if stored and count
                else f"the state was made for {'each partition' if stored else 'all partitions at once'}, "
                "and the pipeline now shares its work otherwise"
            )
            raise CannotContinue(f"{change}. To go on, {self.how_to_reset}")

    def _take_step(self, step: StepState | None, stored: StoredStep) -> bool:
        if step is None:
            self._accept_loss(f"{stored.label} has been changed or removed, so its state no longer fits")
            return False
        if stored.entries and (unknown := set(step.layout.subject_fields) - set(stored.subject_fields)):
            self._accept_loss(
                f"a delete rule on {min(unknown)} is new, and the state of {stored.label} does not know that "
                "field, so it could publish an erased subject"
            )
            return False
        step.committed_clock = step.clock = stored.clock
        step.is_restored = True
        if step.layout.windows is None:
            step.tables[NO_WINDOW] = PagedTable(stored.entries)
        return True

    def _accept_loss(self, loss: str, remedy: str = "go on without that state") -> None:
        if not self._runtime.settings.accept_data_loss:
            raise CannotContinue(
                f"{loss}. Undo that, or {self.how_to_reset}. To keep the offsets and {remedy}, "
                "run once with --accept-data-loss or TAILRACE_ACCEPT_DATA_LOSS=true"
            )
        log.warning("data loss accepted", loss=loss)
