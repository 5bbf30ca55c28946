"""Lists what each operation needs of the input's fields, so that a reader can skip the other fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

from worker.operations.aggregating import Aggregating
from worker.operations.effects import Effects, FieldSelection, NamePattern
from worker.operations.misses import ENVELOPE, MissCheck
from worker.operations.moves import Move
from worker.operations.near_misses import NearMissCheck
from worker.operations.operation import Operation
from worker.operations.rule import Rule
from worker.planning.plan import Branch, Plan
from worker.planning.shortcuts import OTHERS, Shortcut, can_follow_moves, has_plain_moves, is_plain
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import FieldPath

Names = tuple[str, ...]  # What is left of a path at some place in a record.


class Use(Enum):
    """What an operation does with a field."""

    READ = auto()
    CHANGE = auto()
    MOVE = auto()
    NO_OBJECT = auto()  # Only that it holds no object.
    SENSE = auto()  # Only whether it is there.
    CHECK = auto()  # That a rule would not miss it.
    SPELLING = auto()  # Only whether the record spells its name as the rule does.


@dataclass(frozen=True)
class Need:
    """Something that one operation wants of the objects at some place."""

    bit: int  # The operation's bit among the shortcuts.

    def heads(self, case_sensitive: bool) -> list[str]:
        """How every name starts that it could mean, patterns aside."""
        return []


# An operation removes the object in which the field lies.
GONE = Need(0)

Needs = tuple[Need, ...]  # All the needs on the way to one output.
_PAYLOAD = FieldPath(ENVELOPE[1:])


@dataclass(frozen=True)
class EnvelopeNeed(Need):
    """A need to know whether an object is Kafka Connect's envelope."""


@dataclass(frozen=True)
class NearMissNeed(Need):
    """A need to see the names that a rule may have meant in place of its own."""

    check: NearMissCheck

    def heads(self, case_sensitive: bool) -> list[str]:
        return [_head((str(self.check.part),), case_sensitive)]

    def inside(self, name: str, case_sensitive: bool) -> "NearMissNeed | None":
        if not _starts_with((str(self.check.part),), name, case_sensitive):
            return None
        check = self.check.next
        while check and isinstance(check.part, int):
            check = check.next
        return replace(self, check=check) if check else None


@dataclass(frozen=True)
class RowNeed(Need):
    """A need to know whether a `before` or `after` holds fields, as the row of a change event does."""


@dataclass(frozen=True)
class NoObjectNeed(Need):
    """In whether there is an object at all, where only plain values may be."""


@dataclass(frozen=True, eq=False)
class Destination:
    """Where a value is moved to, and the needs of the operations after that."""

    names: Names
    later: Needs
    is_opened: bool  # The move takes an object or array apart.


@dataclass(frozen=True)
class PathNeed(Need):
    """A need for one field."""

    use: Use
    names: Names
    rule: Rule | None = None
    destination: Destination | None = None

    def heads(self, case_sensitive: bool) -> list[str]:
        return [_head(self.names, case_sensitive)]

    def starts_with(self, name: str, case_sensitive: bool) -> bool:
        return _starts_with(self.names, name, case_sensitive)

    def may_be_flattened_to(self, name: str, case_sensitive: bool) -> bool:
        head = _head(self.names, case_sensitive)
        return fold(name, case_sensitive).startswith((f"{head}.", f"{head}["))


@dataclass(frozen=True)
class SelectionNeed(Need):
    """The need of an operation that only removes fields."""

    selection: FieldSelection
    paths: tuple[tuple[Names, Rule | None], ...]
    patterns: tuple[tuple[NamePattern, Rule | None], ...]
    removal_bit: int

    @property
    def checks_text(self) -> bool:
        return self.selection.nested and not self.selection.keeps

    @property
    def keeps_every_object(self) -> bool:
        """Whether an object at this place stays even if nothing in it does, as a listed field's parent."""
        return self.selection.keeps and not self.selection.nested

    @property
    def removes(self) -> object:
        """A value that is equal for the needs that remove the same fields."""
        texts = frozenset(pattern.text for pattern, _ in self.patterns)
        return self.selection.keeps, frozenset(names for names, _ in self.paths), texts

    def heads(self, case_sensitive: bool) -> list[str]:
        return [_head(names, case_sensitive) for names, _ in self.paths]

    def rules_listing(self, name: str, case_sensitive: bool) -> list[Rule | None]:
        return [
            *(
                rule
                for names, rule in self.paths
                if not names[1:] and _starts_with(names, name, case_sensitive)
            ),
            *(rule for pattern, rule in self.patterns if pattern.matches(name)),
        ]

    def inside(self, name: str, case_sensitive: bool) -> "SelectionNeed | None":
        paths = tuple(
            (names[1:], rule)
            for names, rule in self.paths
            if names[1:] and _starts_with(names, name, case_sensitive)
        )
        patterns = self.patterns if self.selection.nested else ()
        return replace(self, paths=paths, patterns=patterns) if paths or patterns else None


def needs_of(plan: Plan, branch: Branch, shortcuts: Mapping[Operation, Shortcut]) -> Needs:
    """Lists a branch's needs. It works from the last operation back, since a move must know the rest."""
    later: Needs = tuple(_need(OTHERS, Use.READ, path) for path in branch.reads)
    follows_moves = can_follow_moves(branch)
    for operation in reversed(branch.chain):
        bit = shortcuts[operation].bit if operation in shortcuts else OTHERS
        effects = operation.effects
        checks = tuple(_checking(bit, check)) if (check := plan.miss_checks.get(operation)) else ()
        if isinstance(operation, Aggregating):  # Nothing below it sees the record.
            later = (*checks, *(_need(bit, Use.READ, path) for path in effects.reads), GONE)
        elif effects.only_removes:
            # A near miss is looked for before the fields go, and any other in what is left.
            before: list[Need] = [near for near in checks if isinstance(near, NearMissNeed)]
            if check and check.meets_made_names:
                before.append(_need(bit, Use.READ, FieldPath(())))
            after = [need for need in checks if need not in before]
            removal_bit = shortcuts[operation].removal_bit if operation in shortcuts else OTHERS
            later = (*before, *_removing(bit, removal_bit, operation), *after, *later)
        elif effects.only_refuses_objects and operation in shortcuts:
            later = (*(_need(bit, Use.NO_OBJECT, path) for path in effects.uses), *later)
        elif effects.moves and follows_moves and has_plain_moves(effects):
            later = (*checks, *_using(bit, operation, effects.writes), *_moving(bit, effects, later))
        else:
            changed = (*effects.targets, *(move.old for move in effects.moves))
            later = (*checks, *_using(bit, operation, changed), *later)
    return later


def _checking(bit: int, check: MissCheck) -> Iterator[Need]:
    yield from (_need(bit, Use.CHECK, path) for path in check.paths)
    # A check cannot be left to the reader where it depends on an array's length or on its neighbours.
    yield from (_need(bit, Use.READ, _plain_start(path)) for path in check.paths if not is_plain(path))
    for mixup in check.mixups:
        if mixup.is_flattened:
            yield _need(bit, Use.CHECK, mixup.named)
        else:
            yield from (_need(bit, Use.READ, path) for path in (mixup.named, mixup.meant))
    yield from (NearMissNeed(bit, near) for near in check.near_misses)
    yield from (_need(bit, Use.SPELLING, path) for path in check.twins.paths)
    if check.needs_whole_record:
        yield _need(bit, Use.READ, FieldPath(()))
    if check.looks_in_envelope:
        yield EnvelopeNeed(bit)


def _using(bit: int, operation: Operation, changed: Sequence[FieldPath]) -> Iterator[Need]:
    effects = operation.effects
    yield from (_need(bit, Use.READ, path) for path in effects.reads)
    if effects.listed:  # It is compared with every spelling of its field.
        yield from (_need(bit, Use.SPELLING, path) for path in effects.uses)
    if effects.envelope:
        yield from (PathNeed(bit, Use.SENSE, (name,)) for name in effects.envelope.sensed)
    yield from (_need(bit, Use.CHANGE, path) for path in changed)
    if effects.creates and any(path.names[0] in ENVELOPE for path in effects.targets if path.parts):
        yield from (PathNeed(bit, Use.READ, (name,)) for name in ENVELOPE)
    if removal := effects.removal:
        paths = [FieldPath(())] if removal.keeps or removal.patterns else removal.names
        yield from (_need(bit, Use.CHANGE, path, _rule(operation, str(path))) for path in paths)
    # If unwrap or explode finds no field, its error checks for a Connect envelope, so read that too.
    if (effects.unwraps or effects.multiplies) and effects.moves[:1] != (Move(_PAYLOAD, FieldPath(())),):
        yield EnvelopeNeed(bit)


def _moving(bit: int, effects: Effects, later: Needs) -> Iterator[Need]:
    opens = effects.unwraps or effects.multiplies
    for old, new in effects.moves:
        if new.parts and new != old:
            yield _need(bit, Use.CHANGE, new)
        if new.parts and new.names[0] in ENVELOPE:
            yield _need(bit, Use.READ, old)
        yield PathNeed(bit, Use.MOVE, old.names, destination=Destination(new.names, later, opens))
    if not effects.unwraps:
        yield from later
    elif not effects.envelope:
        yield GONE


def _removing(bit: int, removal_bit: int, operation: Operation) -> Iterator[Need]:
    selection = operation.effects.removal
    assert selection is not None
    # An array whose elements go or stay by their position is left to the operation.
    yield from (_need(bit, Use.READ, path) for path in selection.names if path.has_positions)
    named = [path for path in selection.names if selection.keeps or not path.has_positions]
    yield SelectionNeed(
        bit,
        selection,
        tuple((_before_positions(path), _rule(operation, str(path))) for path in named),
        tuple((pattern, _rule(operation, pattern.text)) for pattern in selection.patterns),
        removal_bit,
    )


def _need(bit: int, use: Use, path: FieldPath, rule: Rule | None = None) -> PathNeed:
    return PathNeed(bit, use, _before_positions(path) or (EVERY_FIELD,), rule)


def _before_positions(path: FieldPath) -> Names:
    return FieldPath(tuple(takewhile(lambda part: isinstance(part, str), path.parts))).names


def _plain_start(path: FieldPath) -> FieldPath:
    return FieldPath(tuple(takewhile(lambda part: is_plain(FieldPath((part,))), path.parts)))


def _rule(operation: Operation, text: str) -> Rule | None:
    return next((rule for rule in operation.rules if rule.text == text), None)


def _head(names: Names, case_sensitive: bool) -> str:
    return "" if names[0] == EVERY_FIELD else fold(names[0], case_sensitive)


def _starts_with(names: Names, name: str, case_sensitive: bool) -> bool:
    return names[0] == EVERY_FIELD or fold(names[0], case_sensitive) == fold(name, case_sensitive)
