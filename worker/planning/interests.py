"""What the operations on the way to one output want of the input's fields, in their order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile

from worker.planning.plan import Branch, Plan
from worker.planning.shortcuts import OTHERS, Shortcut, is_plain
from worker.processors.effects import Effects, FieldSelection, Move, NamePattern
from worker.processors.misses import ENVELOPE
from worker.processors.operation import Operation, Rule
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import FieldPath

Names = tuple[str, ...]  # What is left of a path at some place in a record.


class Use(Enum):
    READ = auto()
    CHANGE = auto()
    MOVE = auto()  # To where nothing else happens to it.
    CHECK = auto()  # That a rule would not miss it.


@dataclass(frozen=True)
class Interest:
    bit: int  # Of the operation.

    def heads(self, case_sensitive: bool) -> list[str]:
        """How every name starts that it could mean, patterns aside."""
        return []


# An operation removes the object in which the field lies.
GONE = Interest(0)


@dataclass(frozen=True)
class PathInterest(Interest):
    """In one field."""

    use: Use
    names: Names
    rule: Rule | None = None

    def heads(self, case_sensitive: bool) -> list[str]:
        return [_head(self.names, case_sensitive)]

    def starts_with(self, name: str, case_sensitive: bool) -> bool:
        return _starts_with(self.names, name, case_sensitive)

    def may_be_flattened_to(self, name: str, case_sensitive: bool) -> bool:
        head = _head(self.names, case_sensitive)
        return fold(name, case_sensitive).startswith((f"{head}.", f"{head}["))


@dataclass(frozen=True)
class SelectionInterest(Interest):
    """Of an operation that only removes fields."""

    selection: FieldSelection
    paths: tuple[tuple[Names, Rule | None], ...]
    patterns: tuple[tuple[NamePattern, Rule | None], ...]

    @property
    def checks_text(self) -> bool:
        return self.selection.nested and not self.selection.keeps

    @property
    def removes(self) -> object:
        """Equal for those that do the same."""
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

    def inside(self, name: str, case_sensitive: bool) -> "SelectionInterest | None":
        paths = tuple(
            (names[1:], rule)
            for names, rule in self.paths
            if names[1:] and _starts_with(names, name, case_sensitive)
        )
        patterns = self.patterns if self.selection.nested else ()
        return replace(self, paths=paths, patterns=patterns) if paths or patterns else None


def interests_of(plan: Plan, branch: Branch, shortcuts: Mapping[Operation, Shortcut]) -> Iterator[Interest]:
    chain = branch.chain
    for position, operation in enumerate(chain):
        bit = shortcuts[operation].bit if operation in shortcuts else OTHERS
        effects = operation.effects
        checked = check.paths if (check := plan.miss_checks.get(operation)) else ()
        checks = [_interest(bit, Use.CHECK, path) for path in checked]
        # A check cannot be left to the reader where it depends on an array's length or on its neighbours.
        checks += [_interest(bit, Use.READ, _plain_start(path)) for path in checked if not is_plain(path)]
        if effects.only_removes:
            yield from _removing(bit, operation)
            yield from checks
            continue
        yield from checks
        yield from (_interest(bit, Use.READ, path) for path in effects.reads)
        yield from (PathInterest(bit, Use.READ, (name,)) for name in effects.senses)
        yield from (_interest(bit, Use.CHANGE, path) for path in effects.targets)
        if effects.creates and any(
            path.parts[:1] == (name,) for path in effects.targets for name in ENVELOPE
        ):
            yield from (PathInterest(bit, Use.READ, (name,)) for name in ENVELOPE)
        if removal := effects.removal:
            paths = [FieldPath(())] if removal.keeps or removal.patterns else removal.names
            yield from (_interest(bit, Use.CHANGE, path, _rule(operation, str(path))) for path in paths)
        for move in effects.moves:
            use = (
                Use.MOVE
                if not effects.multiplies and _is_left_alone(move, chain[position + 1 :], branch)
                else Use.CHANGE
            )
            yield _interest(bit, use, move.old)
    yield from (_interest(OTHERS, Use.READ, path) for formula in branch.formulas for path in formula.reads)


def _removing(bit: int, operation: Operation) -> Iterator[Interest]:
    selection = operation.effects.removal
    assert selection is not None
    # An array whose elements go or stay by their position is left to the operation.
    yield from (_interest(bit, Use.READ, path) for path in selection.names if path.has_positions)
    named = [path for path in selection.names if selection.keeps or not path.has_positions]
    yield SelectionInterest(
        bit,
        selection,
        tuple((_before_positions(path), _rule(operation, str(path))) for path in named),
        tuple((pattern, _rule(operation, pattern.text)) for pattern in selection.patterns),
    )


def _is_left_alone(move: Move, later: Sequence[Operation], branch: Branch) -> bool:
    def touches(effects: Effects) -> bool:
        return any(effects.affects(path) or any(map(path.overlaps, effects.reads)) for path in move)

    return (
        all(map(is_plain, move))
        and move.new.names[0] not in ENVELOPE
        and not any(name for name in move.new.names if "." in name or "[" in name)
        and not any(touches(operation.effects) for operation in later)
        and not touches(Effects(formulas=tuple(branch.formulas)))
    )


def _interest(bit: int, use: Use, path: FieldPath, rule: Rule | None = None) -> PathInterest:
    return PathInterest(bit, use, _before_positions(path) or (EVERY_FIELD,), rule)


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
