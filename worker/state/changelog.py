"""The messages that store one shard in a compacted topic. Their layout must never change.

A transaction writes the shard's header, under the key `SHARD`, and all its changed entries as one segment,
under `SHARD/SLOT` for the lowest free slot. A segment that is too large for a message takes several slots.

Later segments replace the entries of earlier ones, so the log gathers garbage. Once there is much of it, or
it is old, a sweep writes all live entries again, a part with each transaction, and then gives the earlier
segments tombstones. Their slots are used again, so neither the topic nor its set of keys keeps growing.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

import msgspec

from worker.state.sealing import OVERHEAD_BYTES, Sealer
from worker.state.steps import NEVER, NO_WINDOW, Clock, Partition
from worker.state.store import Lines, Shard
from worker.state.windows import Window

# With each transaction, a sweep writes this much, or twice the changes.
SWEPT_BYTES = 1 << 20
# So much garbage, or so many segments beyond what the entries need, are not worth a sweep.
TOLERATED_BYTES = 256 << 10
_BYTES_FOR_A_SEGMENT = 1 << 10
_LARGE_BYTES = 32 << 20

Message = tuple[bytes, bytes | None]
# A step's id, a window, and lines.
Part = tuple[str, Window, bytes]


class StoredStep(msgspec.Struct):
    label: str
    clock: Clock
    subject_fields: tuple[str, ...]
    entries: int
    swept_at: int  # The step's time when the last finished sweep began.


class Header(msgspec.Struct):
    """What a shard is beside its entries."""

    group: str
    version: int  # It grows with each transaction, and the group's offsets name it.
    partition_count: int | None  # The input's, if each partition has a shard.
    offsets: dict[Partition, int]  # Up to which the input is in the state.
    slots: int  # How many are in use.
    steps: dict[str, StoredStep]


@dataclass(frozen=True)
class Sweep:
    """A sweep that is under way."""

    old_slots: frozenset[int]
    began_at: Mapping[str, int]  # Each step's time.
    tables: tuple[tuple[str, Window], ...]  # Those that are still to be written.
    page: int = 0  # The next one of the first table.


@dataclass(frozen=True)
class LogPosition:
    """What a shard's log is like after some transaction."""

    header: Header
    slots: Mapping[int, int]  # The bytes in each.
    sweep: Sweep | None = None
    is_outdated: bool = False  # Some segment is under another secret, or has entries of no step.

    def outdated_if(self, condition: bool) -> "LogPosition":
        return replace(self, is_outdated=self.is_outdated or condition)


class Changelog:
    """Turns a shard's transactions into messages."""

    def __init__(self, shard: Shard, position: LogPosition, sealer: Sealer, max_bytes: int) -> None:
        self.shard = shard
        self.position = position
        self._sealer = sealer
        self._piece_bytes = max_bytes - OVERHEAD_BYTES - 1
        self._written: tuple[LogPosition, Lines] | None = None

    @property
    def next_version(self) -> int:
        """By the clock, so that a state which was reset repeats no version of the one before."""
        return max(self.position.header.version + 1, time.time_ns() // 1_000_000)

    @property
    def is_out_of_date(self) -> bool:
        """Whether the topic holds what it should not, so that a sweep is urgent."""
        return self.position.is_outdated

    @property
    def needs_sweeping(self) -> bool:
        position = self.position
        if position.sweep or position.is_outdated:
            return True
        logged = sum(position.slots.values()) + _BYTES_FOR_A_SEGMENT * len(position.slots)
        if (
            logged
            > 2 * self.shard.size + TOLERATED_BYTES + logged * _BYTES_FOR_A_SEGMENT // self._piece_bytes
        ):
            return True
        # Expired entries take memory until a sweep, so a large state is swept twice in their lifetime.
        sweeps = 2 if self.shard.size > _LARGE_BYTES else 1
        return bool(position.slots) and any(
            sweeps * (step.committed_time - stored.swept_at) >= step.layout.span + step.layout.grace
            for name, step in self.shard.steps.items()
            if (stored := position.header.steps.get(name)) and stored.swept_at > NEVER
        )

    def messages(self, version: int, offsets: Mapping[Partition, int]) -> list[Message]:
        """All that the open transaction must write. `offsets` are those that it commits."""
        before, lines = self.position, self.shard.pending_lines()
        changes = [(name, window, text) for name in lines for window, text in lines[name].items()]
        sweep = before.sweep or (self._new_sweep() if self.needs_sweeping else None)
        swept: list[Part] = []
        if sweep:
            sweep, swept = self._sweep_on(sweep, max(SWEPT_BYTES, 2 * sum(len(part[2]) for part in changes)))
        slots, messages = dict(before.slots), list[Message]()
        free = (slot for slot in count() if slot not in before.slots)
        for piece, slot in zip(self._pieces(swept + changes), free, strict=False):
            key = slot_key(self.shard.number, slot)
            slots[slot] = len(piece)
            messages.append((key, self._sealer.seal(key, piece)))
        finished = sweep if sweep and not sweep.tables else None
        for slot in sorted(finished.old_slots) if finished else ():
            del slots[slot]
            messages.append((slot_key(self.shard.number, slot), None))

        header = msgspec.structs.replace(
            before.header,
            version=version,
            offsets={**before.header.offsets, **offsets},
            slots=len(slots),
            steps=self._stored_steps(finished),
        )
        key = b"%d" % self.shard.number
        messages.append((key, self._sealer.seal(key, msgspec.msgpack.encode(header))))
        is_outdated = before.is_outdated and not finished
        self._written = LogPosition(header, slots, None if finished else sweep, is_outdated), lines
        return messages

    def commit(self) -> None:
        if self._written:
            (self.position, lines), self._written = self._written, None
            self.shard.commit(lines)

    def abort(self) -> None:
        self._written = None
        self.shard.abort()

    def _stored_steps(self, finished: Sweep | None) -> dict[str, StoredStep]:
        stored = {}
        for name, step in self.shard.steps.items():
            before = self.position.header.steps.get(name)
            swept_at = finished.began_at[name] if finished else before.swept_at if before else NEVER
            entries = sum(table.entries for table in step.tables.values())
            stored[name] = StoredStep(
                step.layout.label,
                step.clock,
                step.layout.subject_fields,
                entries + sum(map(len, step.pending.values())),
                step.time if swept_at == NEVER else swept_at,
            )
        return stored

    def _new_sweep(self) -> Sweep:
        steps = self.shard.steps
        tables = tuple((name, window) for name, step in steps.items() for window in step.tables)
        return Sweep(
            frozenset(self.position.slots),
            {name: step.committed_time for name, step in steps.items()},
            tables,
        )

    def _sweep_on(self, sweep: Sweep, room: int) -> tuple[Sweep, list[Part]]:
        """Writes the next pages. Their expired entries leave the memory too."""
        parts, page, done = [], sweep.page, 0
        for name, window in sweep.tables:
            step, first = self.shard.steps[name], page
            if window > step.clock.closed:
                table, expired_until = step.tables[window], step.expired_until
                while page < len(table.pages) and room > 0:
                    room -= len(table.pages[page]) + 1
                    if window == NO_WINDOW:
                        table.expire(page, expired_until)
                    page += 1
                if lines := b"".join(table.pages[first:page]):
                    parts.append((name, window, lines))
                if page < len(table.pages):
                    break
            page, done = 0, done + 1
        return replace(sweep, tables=sweep.tables[done:], page=page), parts

    def _pieces(self, parts: list[Part]) -> Iterator[bytes]:
        """A segment, cut to fit into messages. Each piece begins with 1 if another follows, or else 0."""
        segment = msgspec.msgpack.encode(parts) if parts else b""
        for start in range(0, len(segment), self._piece_bytes):
            end = start + self._piece_bytes
            yield bytes([end < len(segment)]) + segment[start:end]


def slot_key(shard: int, slot: int) -> bytes:
    return b"%d/%d" % (shard, slot)


def parse_key(key: bytes | None) -> tuple[int, int | None] | None:
    """A message's shard, and its slot unless it is the header. None for a message that is not state."""
    shard, slash, slot = (key or b"").partition(b"/")
    if not shard.isdigit() or (slash and not slot.isdigit()):
        return None
    return int(shard), int(slot) if slash else None


class SegmentReader:
    """Fills a shard from the pieces of its segments, in the order in which they were written."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._pieces: list[bytes] = []

    def take(self, piece: bytes) -> None:
        self._pieces.append(piece[1:])
        if piece[0]:
            return
        parts, self._pieces = msgspec.msgpack.decode(b"".join(self._pieces), type=list[Part]), []
        for name, window, lines in parts:
            if name in self._shard.steps and self._shard.steps[name].is_restored:
                self._shard.steps[name].put_lines(window, lines)
