"""Declares what an operation reads, writes, moves and removes: all that the planner knows of a step."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from worker.encryption.keys import KeyUse
from worker.operations.formula import Formula
from worker.operations.moves import Move
from worker.operations.scope import Computation
from worker.operations.spreads import Spread
from worker.records.editing import Creates
from worker.records.names import EVERY_FIELD
from worker.records.paths import EVERY_TOP_FIELD, FieldPath
from worker.records.values import Value
from worker.tables.lists import ListTable
from worker.tables.table import TableSource


class Verdict(Enum):
    """Why a record went no further."""

    DROPPED = auto()
    DELETED = auto()  # Its key's history is erased too.
    NOT_WANTED = auto()  # By an output's `when`, which leaves it to `otherwise`.
    SKIPPED = auto()  # It held no record, as a heartbeat or an empty batch does.
    ABSORBED = auto()  # By a step with state. It is no condition, and says nothing about the record's key.


class NamePattern(NamedTuple):
    """A test of a field's own name."""

    text: str  # Such as "prefix debug_".
    matches: Callable[[str], bool]
    example: str  # A name that it probably matches. Unless it is a regex, every match holds this.
    # A regex sees the record's spelling of a name, which may differ in letter case from a path's.
    is_regex: bool = False
    matches_any_case: Callable[[str], bool] | None = None  # For a regex, if letter case is not to count.

    @property
    def has_dot(self) -> bool:
        return bool(re.search(r"\\\.|\[\.\]|\w\.\w", self.text)) if self.is_regex else "." in self.text


@dataclass(frozen=True)
class FieldSelection:
    """The fields that go or, with `keeps`, the only ones that stay."""

    names: tuple[FieldPath, ...]
    patterns: tuple[NamePattern, ...] = ()
    keeps: bool = False
    nested: bool = False  # Whether the patterns apply below the top level.
    plain: tuple[FieldPath, ...] = ()  # The names that are kept only as plain values, or arrays of them.

    def matches(self, name: str) -> bool:
        """Whether a pattern matches the name."""
        return any(pattern.matches(name) for pattern in self.patterns)

    def matches_path(self, path: FieldPath) -> bool:
        """Whether a pattern matches the field, or one that holds it."""
        return any(map(self.matches, path.names if self.nested else path.names[:1]))

    def may_match(self, path: FieldPath) -> bool:
        """As `matches_path`, however a record spells the path's names, and whatever its `*` stands for."""
        tests = [pattern.matches_any_case or pattern.matches for pattern in self.patterns]
        return any(name == EVERY_FIELD or test(name) for test in tests for name in path.names)

    def lists(self, path: FieldPath, case_sensitive: bool) -> bool:
        return self.matches_path(path) or any(name.covers(path, case_sensitive) for name in self.names)

    def affects(self, path: FieldPath) -> bool:
        return self.keeps or bool(self.patterns) or any(name.overlaps(path) for name in self.names)

    def discards(self, path: FieldPath, case_sensitive: bool) -> bool:
        plain = [pattern for pattern in self.patterns if not pattern.is_regex]
        tested = path.names if self.nested else path.names[:1]
        is_matched = any(pattern.matches(name) for pattern in plain for name in tested)
        if not self.keeps:
            return is_matched or any(name.covers(path, case_sensitive) for name in self.names)
        may_match = is_matched or self.nested or len(plain) < len(self.patterns)
        # A path that starts with `*` stands for names that any pattern may match.
        may_match |= bool(plain) and str(path).startswith("*")
        return bool(path.parts) and not may_match and not any(map(path.overlaps, self.names))


class Digest(NamedTuple):
    """What is written is a hash of one field alone, so a purge can find a value by its digest."""

    source: FieldPath
    of: Callable[[str], Value]


class ValueList(NamedTuple):
    """The values of one field that stop a record."""

    field: FieldPath
    texts: Collection[str]
    is_exact: bool  # If not, a text may be any part of the value.
    matches: Callable[[Value], bool]
    # The listed texts that a value which matches is equal to, or holds.
    found_in: Callable[[Value], Iterable[str]]
    table: ListTable | None = None  # If the values come from a file or a topic.
    is_of_key: bool = False  # If so, `field` is `_kafka.key` or lies in it, and is no field of the record.


class JsonText(Enum):
    """What an operation does between a field's value and its JSON text."""

    PARSES = auto()
    WRITES = auto()


class Envelope(NamedTuple):
    """What lies around the row in a database's change event."""

    names: tuple[str, ...]  # The names of all the event's fields.
    # The fields of which an operation asks only whether they are there, and whether any others are.
    sensed: tuple[str, ...]


class Cipher(NamedTuple):
    """How an operation encrypts or decrypts the fields that it writes."""

    keys: KeyUse
    subject: FieldPath | None = None  # The field that chooses the key to encrypt with.
    # What decrypts. Only each record shows its result's schema, which the operation tells `Scope.retype`.
    decryption: Computation | None = None


@dataclass(frozen=True)
class Effects:
    """All that an operation can do to a record. A field that it does not name is left as it is."""

    # The fields whose values it computes with, besides those that its expressions read.
    uses: tuple[FieldPath, ...] = ()
    # If set, all that it does is to fail a record which has an object at one of the fields in `uses`.
    only_refuses_objects: bool = False
    formulas: tuple[Formula, ...] = ()
    # It does all this only where that holds, which an operation before it finds out.
    when: Formula | None = None
    envelope: Envelope | None = None  # If the record that it is given is a change event.

    # The fields that get a new value, and whether they are made where they are missing.
    writes: tuple[FieldPath, ...] = ()
    creates: Creates = Creates.NOTHING
    rewrites: FieldSelection | None = None  # The patterns of further fields that get a new value.
    # What it writes, if the earlier value can still be recognised in that, or be had back from it.
    encoding: Digest | JsonText | Cipher | None = None
    # If they end at the record itself, all the other fields go, and the first is the usual one.
    moves: tuple[Move, ...] = ()
    removal: FieldSelection | None = None

    # The fields whose values it is there to hide. A record in which it would miss one fails.
    hides: tuple[FieldPath, ...] = ()
    # The fields that it could not hide in two spellings. A record with names that differ only in case fails.
    unambiguous: tuple[FieldPath, ...] = ()

    # What becomes of a record that it stops, and what decides that, if it is a condition or a list alone.
    stops: Verdict | None = None
    condition: Formula | None = None
    listed: ValueList | None = None
    reads_back: tuple[FieldPath, ...] = ()  # What its formulas read only after it has written that itself.
    multiplies: bool = False  # It gives a list of records.

    keyed: bool = False  # It needs the hash secret, even if none of its expressions does.
    tables: tuple[TableSource, ...] = ()

    @property
    def digest(self) -> Digest | None:
        return self.encoding if isinstance(self.encoding, Digest) else None

    @property
    def cipher(self) -> Cipher | None:
        return self.encoding if isinstance(self.encoding, Cipher) else None

    @property
    def subject(self) -> FieldPath | None:
        """The field that chooses the encryption key, if the operation encrypts."""
        return self.cipher.subject if self.cipher else None

    @property
    def decryption(self) -> Computation | None:
        return self.cipher.decryption if self.cipher else None

    @property
    def is_rule(self) -> bool:
        """False for the delete of a change event, which is no rule that a purge could apply."""
        return not (self.envelope and self.stops is Verdict.DELETED)

    @property
    def reads(self) -> tuple[FieldPath, ...]:
        """The fields whose whole values it looks at."""
        return (*self.named_reads, EVERY_TOP_FIELD) if self.rewrites else self.named_reads

    @property
    def named_reads(self) -> tuple[FieldPath, ...]:
        """As `reads`, without the `*` that stands for the fields which its patterns may match."""
        read = [path for formula in self.formulas for path in formula.reads if path not in self.reads_back]
        paths = (*self.uses, *read)
        return tuple(path for path in paths if not (self.rewrites and path.parts[:1] == (EVERY_FIELD,)))

    @property
    def inputs(self) -> tuple[FieldPath, ...]:
        """The fields from which it computes another field, or decides to stop a record."""
        is_computing = bool(self.writes or self.stops) and not self.unwraps
        return tuple(path for path in self.reads if is_computing and not any(map(path.lies_in, self.writes)))

    @property
    def sources(self) -> tuple[FieldPath, ...]:
        """The fields whose values it reads or moves."""
        return (*self.reads, *(move.old for move in self.moves))

    @property
    def targets(self) -> tuple[FieldPath, ...]:
        """The fields that it puts a value in."""
        unnamed = (EVERY_TOP_FIELD,) if self.rewrites else ()
        return (*self.writes, *unnamed, *(move.new for move in self.moves))

    @property
    def needs_secret(self) -> bool:
        return self.keyed or any(formula.expression.needs_secret for formula in self.formulas)

    @property
    def unwraps(self) -> bool:
        return any(not move.new.parts for move in self.moves)

    @property
    def usual_moves(self) -> tuple[Move, ...]:
        """The moves of a record that goes on to the outputs."""
        return self.moves[:1] if self.unwraps else self.moves

    @property
    def spread(self) -> Spread | None:
        return next((move for move in self.moves if isinstance(move, Spread)), None)

    @property
    def hiding_patterns(self) -> FieldSelection | None:
        """The selection whose patterns say which fields it removes or rewrites."""
        removal = self.removal
        return removal if removal and removal.patterns and not removal.keeps else self.rewrites

    @property
    def is_remover(self) -> bool:
        """Whether the operation only removes fields, and so looks at no value and cannot fail."""
        return self.removal is not None and not (self.sources or self.targets or self.stops)

    @property
    def only_removes(self) -> bool:
        """Whether the operation is a remover that every record meets."""
        return self.is_remover and not self.when

    def computes(self, path: FieldPath) -> bool:
        """Whether the operation may write the field, or a part of it that has a name in the pipeline."""
        return any(map(path.overlaps, self.writes)) or bool(self.rewrites and self.rewrites.may_match(path))

    def writes_all_of(self, path: FieldPath) -> bool:
        return any(map(path.lies_in, self.writes)) or bool(self.rewrites and self.rewrites.matches_path(path))

    def replaces(self, path: FieldPath) -> bool:
        """Whether, in every record, a written or moved value takes the place of all that was at `path`."""
        return not self.when and (
            any(map(path.lies_in, self.writes)) or any(move.fills(path) for move in self.moves)
        )

    def affects(self, path: FieldPath) -> bool:
        """Whether reading `path`, or writing there, could give something else afterwards."""
        changed = [*self.targets, *(move.old for move in self.moves)]
        if self.creates is Creates.MISSING_OR_NULL:
            changed += [target.parent for target in self.targets if len(target.names) > 1]
        return any(map(path.overlaps, changed)) or bool(self.removal and self.removal.affects(path))

    def discards(self, path: FieldPath, case_sensitive: bool) -> bool:
        """Whether the field at `path` is certain to be gone afterwards."""
        if self.when or any(map(path.overlaps, self.targets)):
            return False
        if any(move.old.covers(path, case_sensitive) for move in self.moves):
            return True
        return bool(self.removal and self.removal.discards(path, case_sensitive))
