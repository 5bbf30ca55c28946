"""Looks up JSON field names by their bytes, so that the sparse reader builds no `str`. Written for mypyc."""

from collections.abc import Callable
from sys import intern
from typing import Final, TypeVar, final

from librt.strings import read_u64_le
from librt.vecs import vec
from mypy_extensions import i64, u64

from worker.formats.json.scanning import BACKSLASH, PADDING, Unusual, first_bytes
from worker.formats.json.whole import decode_value
from worker.records.projection import ALL_PENDING, Action, Projection
from worker.sql.budget import Budget

T = TypeVar("T")

_ALL_BITS: Final[u64] = 0xFFFFFFFFFFFFFFFF  # Costs nothing compiled, and keeps the interpreter in step.
_MIXER: Final[u64] = 0x9E3779B97F4A7C15
# A table is at most a quarter full, so only names that were made to collide need more probes.
_MOST_PROBES: Final = 64
_MOST_NAMES: Final = 1 << 18  # In one object.
_OBJECT_WIDTH: Final = 22
_OBJECT_BITS: Final = (1 << _OBJECT_WIDTH) - 1
# Records can bring ever-new names, so what is remembered of them is bounded, in bytes.
_MEMORY: Final = 16_000_000
_FIELD_SIZE: Final = 300


def name_hash(text: bytes, start: i64, end: i64) -> i64:
    mixed = _mix(first_bytes(text, start, end - start))
    if end - start > 8:
        for at in range(start + 8, end - 8, 8):
            mixed = _mix(mixed ^ read_u64_le(text, at))
        mixed = _mix(mixed ^ read_u64_le(text, end - 8) ^ _mix(u64(end - start)))
    return i64((mixed ^ mixed >> 32) >> 2)


def _mix(word: u64) -> u64:
    """Scrambles a word. A product carries a difference only upwards, so the last bytes are folded down."""
    return (word ^ word >> 29) * _MIXER & _ALL_BITS


@final
class SeenNames:
    """The hashes of one object's names, to notice a name that is repeated."""

    def __init__(self, depth: int) -> None:
        # There is a table for each depth, and it never shrinks, so only the outer ones may grow large.
        self._most = max(_MOST_NAMES >> depth, _MOST_NAMES >> 6)
        # Each slot has part of a hash and the number of the object that had it, so none ever needs clearing.
        # Where either recurs by chance, the worst is that a record is read whole.
        self._slots = vec[i64]([0] * 128)
        self._object: i64 = 0
        self._count: i64 = 0

    def start_object(self) -> None:
        self._object = self._object % _OBJECT_BITS + 1
        self._count = 0

    def add(self, hashed: i64) -> None:
        if self._count * 4 > len(self._slots):
            self._grow()
        self._count += 1
        entry = hashed & ~_OBJECT_BITS | self._object
        first = hashed >> _OBJECT_WIDTH
        for probe in range(first, first + _MOST_PROBES):
            slot = probe & i64(len(self._slots)) - 1
            held = self._slots[slot]
            if held & _OBJECT_BITS != self._object:
                self._slots[slot] = entry
                return
            if held == entry:
                break
        raise Unusual

    def _grow(self) -> None:
        if self._count > self._most:
            raise Unusual
        old = self._slots
        self._slots, self._count = vec[i64]([0] * (len(old) * 2)), 0
        for held in old:
            if held & _OBJECT_BITS == self._object:
                self.add(held)


@final
class KnownField:
    """A projection's choice for one name, in the form that is quickest to test."""

    def __init__(self, spelling: bytes, hashed: i64, name: str) -> None:
        self.spelling = spelling + PADDING
        self.length: i64 = len(spelling)
        # Most names are no longer than these two words, which may overlap.
        self._head = first_bytes(self.spelling, 0, self.length)
        self._tail = read_u64_le(self.spelling, max(len(spelling) - 8, 0))
        self.hashed = hashed
        self.name = name
        self.is_copied = self.is_moved = self.is_dropped = self.is_opened = False
        self.inside: Place | None = None
        self.pending: i64 = 0
        self.together: i64 = 0  # 1 if it is one of the names that may not come together.
        self.is_out_of_date: Callable[[], bool] | None = None

    def is_spelled(self, text: bytes, start: i64, end: i64) -> bool:
        length = end - start
        if length != self.length or first_bytes(text, start, length) != self._head:
            return False
        for at in range(8, length - 8, 8):
            if read_u64_le(text, start + at) != read_u64_le(self.spelling, at):
                return False
        return length <= 8 or read_u64_le(text, end - 8) == self._tail


def _no_fields(count: i64) -> vec[KnownField | None]:
    return vec[KnownField | None]([None] * count)


@final
class Place:
    """What a projection has answered so far about the objects at one place in a record."""

    def __init__(self, projection: Projection, places: "Places") -> None:
        self.projection = projection
        self.checks_text = projection.checks_text
        self.pending: i64 = projection.pending
        self.refuses_objects = projection.refuses_objects
        self.pending_for_leaf: i64 = projection.pending_for_leaf
        self._places = places
        self._slots = _no_fields(16)
        self._count = 0

    def needs_text(self, string: bytes) -> bool:
        return self._places.within_limits(self.projection.needs_text, decode_value(string))

    def forget(self) -> None:
        self._slots, self._count = _no_fields(16), 0

    def field(self, text: bytes, start: i64, end: i64, hashed: i64) -> KnownField:
        """Returns the choice for the name at `start:end`, which must be spelled as the encoder spells it."""
        for probe in range(hashed, hashed + _MOST_PROBES):
            found = self._slots[probe & i64(len(self._slots)) - 1]
            if found is None:
                return self._learn(text[start:end], hashed)
            known: KnownField = found
            if known.hashed == hashed and known.is_spelled(text, start, end):
                if known.is_out_of_date is not None and known.is_out_of_date():
                    self._ask(known)
                return known
        raise Unusual

    def _learn(self, spelling: bytes, hashed: i64) -> KnownField:
        name = decode_value(b'"%b"' % spelling) if BACKSLASH in spelling else spelling.decode()
        # Steps intern their names too, and a dictionary finds the very same object soonest. Python 3.12 never
        # frees what is interned, so only the first names are.
        known = KnownField(spelling, hashed, intern(name) if self._places.size < _MEMORY // 100 else name)
        self._ask(known)
        if not self._places.is_full():
            self._places.size += _FIELD_SIZE + 2 * len(spelling)
            self._count += 1
            if self._count * 4 > len(self._slots):
                self._grow()
            self._store(known)
        return known

    def _ask(self, known: KnownField) -> None:
        choice = self._places.within_limits(self.projection.field, known.name)
        action = Action.READ if choice.provisional else choice.action
        known.is_copied, known.is_moved = action is Action.COPY, action is Action.MOVE
        known.is_dropped, known.is_opened = action is Action.DROP, action is Action.OPEN
        known.inside = None if choice.inside is None else self._places.of(choice.inside)
        known.pending = ALL_PENDING if choice.provisional else choice.pending
        known.together = int(known.name in self.projection.together)
        known.is_out_of_date = choice.provisional

    def _grow(self) -> None:
        old, self._slots = self._slots, _no_fields(len(self._slots) * 2)
        for known in old:
            if known is not None:
                self._store(known)

    def _store(self, known: KnownField) -> None:
        slot = known.hashed
        while self._slots[slot & len(self._slots) - 1] is not None:
            slot += 1
        self._slots[slot & len(self._slots) - 1] = known


@final
class Places:
    """Every `Place` that a reader remembers. The reader starts afresh once they take too much memory."""

    def __init__(self) -> None:
        self.size = 0
        self.budget: Budget | None = None  # The current record's budget, made when it first needs one.
        self._places: dict[Projection, Place] = {}

    def within_limits(self, ask: Callable[[str], T], text: str) -> T:
        """Calls a projection within the record's budget, since it may run a user's regular expressions."""
        budget = self.budget = self.budget or Budget()
        return budget.run(ask, text)

    def of(self, projection: Projection) -> Place:
        if projection not in self._places:
            self._places[projection] = Place(projection, self)
        return self._places[projection]

    def is_full(self) -> bool:
        return self.size > _MEMORY

    def forget(self) -> None:
        self.size = 0
        for place in self._places.values():
            place.forget()
