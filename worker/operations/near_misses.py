"""Notices a field that a record has under nearly the name that a rule gives it."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Final

from worker.operations.effects import FieldSelection
from worker.operations.embedded_json import json_text, text_holds
from worker.operations.path_checks import PathCheck, missed
from worker.records.names import EVERY_FIELD, NameTest, differ_in_separators, fold
from worker.records.paths import FieldPath, Part
from worker.records.values import Record, Value

# The fields of a change event that hold a row.
ROWS: Final = ("before", "after")
# An object with two of these is a change event.
_EVENT_SIGNS: Final = (*ROWS, "op", "source")
_EVENT_FIELDS: Final = (*_EVENT_SIGNS, "transaction", "ts_ms", "ts_us", "ts_ns")

Parts = tuple[Part, ...]


class EarlierRow(Enum):
    """What a change event's `before` means to a rule that names a field in its `after`."""

    IGNORED = auto()
    LEAKS = auto()  # The rule hides the field, and its earlier value would leave.
    DECIDES = auto()  # The rule erases by the field, which a delete's event has only there.


def in_earlier_row(path: FieldPath) -> FieldPath | None:
    """`before.email` for `after.email`. None for a path that does not lead into an `after`."""
    if "after" not in path.parts[:-1]:
        return None
    at = path.parts.index("after")
    return FieldPath((*path.parts[:at], "before", *path.parts[at + 1 :]))


def _is_event(node: Record) -> bool:
    return sum(sign in node for sign in _EVENT_SIGNS) > 1


class TakenFields:
    """The fields that the pipeline's rules hide or erase by, so that none of them counts as a miss."""

    def __init__(self, selections: Sequence[FieldSelection], case_sensitive: bool) -> None:
        """`selections` has one for each output, and a field is taken only if all of them list it."""
        self._selections = selections
        self._case_sensitive = case_sensitive
        self.has_regex = any(pattern.is_regex for selection in selections for pattern in selection.patterns)

    def has(self, parts: Parts) -> bool:
        path = FieldPath(parts)
        return all(self._lists(selection, path) for selection in self._selections)

    def has_name(self, name: str) -> bool:
        """Whether a field of this name is taken, wherever it lies."""
        folded = fold(name, self._case_sensitive)
        return all(
            selection.matches(name)
            or any(folded in path.folded(self._case_sensitive)[-1:] for path in selection.names)
            for selection in self._selections
        )

    def _lists(self, selection: FieldSelection, path: FieldPath) -> bool:
        folded = path.folded(self._case_sensitive)
        return any(selection.matches(name) for name in path.names) or any(
            listed.covers(path, self._case_sensitive) or listed.folded(self._case_sensitive) == folded
            for listed in selection.names
        )


class NearMissCheck:
    """Fails a record that lacks a rule's field, and has it with other separators or in a change event.

    One instance checks the path from the part at `depth` on.
    """

    def __init__(
        self,
        path: FieldPath,
        depth: int,
        taken: TakenFields,
        looks_in_events: bool,
        case_sensitive: bool,
        earlier_row: EarlierRow = EarlierRow.IGNORED,
    ) -> None:
        self.path = path
        self.part = part = path.parts[depth]
        self._before, self._after = path.parts[:depth], path.parts[depth + 1 :]
        self._taken = taken
        self._is_literal = isinstance(part, int) or part == EVERY_FIELD or part in path.quoted_names
        self._looks_in_events = looks_in_events and not self._is_literal and part not in _EVENT_FIELDS
        self._earlier_row = earlier_row if part == "after" and not self._is_literal else EarlierRow.IGNORED
        self._field = PathCheck(path, depth, case_sensitive)
        self._spellings = NameTest.equal_to(str(part), case_sensitive)
        self._near_names = NameTest(self.is_near)
        self._suspects = NameTest(self.suspects)
        self.next = (
            NearMissCheck(
                path, depth + 1, taken, looks_in_events and part not in ROWS, case_sensitive, earlier_row
            )
            if self._after
            else None
        )

    def is_near(self, name: str) -> bool:
        """Whether the name differs from this part's in its separators."""
        return not self._is_literal and differ_in_separators(name, str(self.part))

    def suspects(self, name: str) -> bool:
        """Whether a field of this name may hold what the rule would miss."""
        if self.is_near(name):
            return not self._taken.has((*self._before, name, *self._after))
        if name == "before" and self._earlier_row is not EarlierRow.IGNORED:
            return not self._taken.has((*self._before, name, *self._after))
        is_row = self._looks_in_events and name in ROWS
        return is_row and not self._taken.has((*self._before, name, self.part, *self._after))

    def suspects_any(self, names: Sequence[str]) -> bool:
        """Whether this part or a later one suspects any of the names."""
        return any(self.suspects(name) for name in names) or bool(self.next and self.next.suspects_any(names))

    def has_field(self, node: Value) -> bool:
        return self._field.has_field(node)

    def inspect(self, node: Value) -> None:
        if isinstance(node, list):
            if not isinstance(self.part, int):
                for element in node:
                    self.inspect(element)
            elif self.next is not None and self.part < len(node):
                self.next.inspect(node[self.part])
        elif isinstance(node, dict) and not isinstance(self.part, int):
            if suspects := self._suspects.among(node):
                for name in sorted(suspects):  # So the message does not depend on earlier records.
                    self._inspect_suspect(node, name)
            if self.next is not None:
                for name in self._spellings.among(node):
                    self.next.inspect(node[name])

    def _inspect_suspect(self, node: Record, name: str) -> None:
        path, parts = self.path, (*self._before, name)
        if name == "before" and self._earlier_row is not EarlierRow.IGNORED:
            self._inspect_earlier_row(node, parts)
            return
        if self.has_field(node):
            return
        if self.is_near(name):
            if self._has_untaken(self._below(node[name], parts)):
                raise missed(
                    f"the record lacks {path}, and has a name that differs from it only in separators; name "
                    f"that field too, or write {path.quoted()} if just that name is meant"
                )
        elif _is_event(node) and self._has_untaken(self._find(node[name], parts)):
            raise missed(
                f"{path} lies inside a change event; add the step unwrap: debezium above this one, or name "
                f"the field in both before and after, or write {path.quoted()} if the event's own is meant"
            )

    def _inspect_earlier_row(self, node: Record, parts: Parts) -> None:
        if not _is_event(node) or (self._earlier_row is EarlierRow.DECIDES and self.has_field(node)):
            return
        if self._has_untaken(self._below(node["before"], parts)):
            raise missed(
                f"the change event has {self.path} in before too; add a rule for "
                f"{FieldPath((*parts, *self._after))} or the step unwrap: debezium, or write "
                f"{self.path.quoted()} if just that field is meant"
            )

    def _has_untaken(self, found: list[Parts]) -> bool:
        return not all(self._taken.has(parts) for parts in found)

    def _below(self, value: Value, parts: Parts) -> list[Parts]:
        return [parts] if self.next is None else self.next._find(value, parts)

    def _find(self, node: Value, parts: Parts) -> list[Parts]:
        """The paths of the fields that this would name, if separators did not count."""
        if isinstance(node, list):
            if not isinstance(self.part, int):
                return [found for element in node for found in self._find(element, parts)]
            return self._below(node[self.part], (*parts, self.part)) if self.part < len(node) else []
        if isinstance(node, dict):
            names = self._spellings.among(node) + self._near_names.among(node)
            return [found for name in names for found in self._below(node[name], (*parts, name))]
        if (text := json_text(node)) is None:
            return []
        holds = text_holds(text, lambda parsed: bool(self._find(parsed, parts)), self._field.is_named_in)
        return [parts] if holds else []


class TwinCheck:
    """Fails a record with fields whose names differ only in letter case, of which a rule takes just one."""

    def __init__(self, paths: Sequence[FieldPath], case_sensitive: bool) -> None:
        self.paths = [] if case_sensitive else list(paths)
        spelled = frozenset(name for path in paths for name in path.names)
        self._levels = [_TwinLevel(path, 0, spelled) for path in self.paths]

    def inspect(self, record: Record) -> None:
        for level in self._levels:
            level.inspect(record)


class _TwinLevel:
    """Checks a path from its name at `depth` on. `spelled` has the names that the rule takes."""

    def __init__(self, path: FieldPath, depth: int, spelled: frozenset[str]) -> None:
        self._path = path
        self._name = path.names[depth]
        self._spelled = spelled
        self._spellings = NameTest.equal_to(self._name, False)
        self._field = PathCheck(FieldPath(path.names), depth, False)
        self._next = _TwinLevel(path, depth + 1, spelled) if path.names[depth + 1 :] else None

    def inspect(self, node: Value) -> None:
        if isinstance(node, list):
            for element in node:
                self.inspect(element)
        elif isinstance(node, dict):
            names = self._spellings.among(node)
            if len(names) > 1 and self._name != EVERY_FIELD:
                self._inspect_twins({name: node[name] for name in names if name not in self._spelled})
            if self._next is not None:
                for name in names:
                    self._next.inspect(node[name])

    def _inspect_twins(self, others: Record) -> None:
        if self._field.has_field(others):
            raise missed(
                f"several fields differ from {self._path} only in letter case, and the rule takes just one; "
                "set case_sensitive: true, and give each its own rule"
            )
