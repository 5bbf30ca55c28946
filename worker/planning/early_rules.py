"""Finds the rules that stand above the `merge`, `flatten` or `explode` which gives a field their name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from worker.operations.effects import Effects, FieldSelection, Verdict
from worker.operations.operation import Operation
from worker.operations.path_checks import PathCheck
from worker.operations.spread_checks import Miss
from worker.planning.field_flow import earlier_names, input_paths, moved_to
from worker.records.paths import FieldPath

ENTRY_FIELDS = (("key",), ("value",))


class RulesAbove:
    """The rules that hide or erase above one step that takes objects apart, on the way to one output."""

    def __init__(self, above: Sequence[Operation], below: Sequence[Operation], case_sensitive: bool) -> None:
        self._above, self._below, self._case_sensitive = above, below, case_sensitive
        self.rules = [
            (position, rule, selection)
            for position, rule in enumerate(above)
            if (selection := _taken_by(rule.effects)).names or selection.patterns
        ]

    def misses(self, old: FieldPath, new: FieldPath) -> list[Miss]:
        """The rules that would take a field under its new name, and have not seen it under the old one."""
        misses = []
        for position, rule, selection in self.rules:
            erases = _erases(rule.effects)
            is_matched = selection.matches(new.names[-1]) and (selection.nested or not new.names[1:])
            if is_matched and not self._is_taken(old, new, erases=False):
                problem = f"a field gets a name that a pattern of {rule.step} matches, after that has run"
                misses.append(Miss(f"{problem}; move the rule below this step, or repeat it there", None))
            for path in selection.names:
                if path.is_quoted or len(path.names) < len(new.names) or not path.overlaps(new):
                    continue
                rest = path.below(len(new.names))
                was, will_be = FieldPath(old.parts + rest.parts), FieldPath(new.parts + rest.parts)
                if self._makes_room(position, path, was, will_be) or self._is_taken(was, will_be, erases):
                    continue
                message = (
                    f"a field gets the name {path} only in this step, after {rule.step} has run; move that "
                    f"rule below this step, or write {path.quoted()} if just the earlier field is meant"
                )
                misses.append(Miss(message, PathCheck(rest, 0, self._case_sensitive) if rest.names else None))
        return misses

    def _makes_room(self, position: int, path: FieldPath, old: FieldPath, new: FieldPath) -> bool:
        """Whether the rule's field has made way for one of its very name.

        The other field must have been there for the rule to see, which fails a record that has only that.
        """
        onward = self._above[position:]
        is_gone = any(replace(step.effects, when=None).discards(path, True) for step in onward)
        return is_gone and path.names == new.names and input_paths(old, onward[1:]) == [old]

    def _is_taken(self, old: FieldPath, new: FieldPath, erases: bool) -> bool:
        """Whether a rule of the same kind takes the field, under either name."""
        case_sensitive = self._case_sensitive
        for position, rule, selection in self.rules:
            paths = input_paths(old, self._above[position + 1 :]) if _erases(rule.effects) == erases else None
            # A rule that has computed the whole object has hidden no field in it.
            names = tuple(name for name in selection.names if not _holds(name, old))
            if any(replace(selection, names=names).lists(path, case_sensitive) for path in paths or ()):
                return True
        for position, effects in enumerate(step.effects for step in self._below):
            taken = _taken_by(effects)
            paths = moved_to(new, self._below[:position])
            if effects.when or _erases(effects) != erases:
                continue
            if any(taken.lists(path, case_sensitive) for path in paths) or (
                effects.removal and all(effects.discards(path, case_sensitive) for path in paths)
            ):
                return True
        return False


def rules_on_entries(field: FieldPath, above: Sequence[Operation], case_sensitive: bool) -> Iterator[str]:
    """Yields a message for each rule that names the `key` or `value` which an `explode` below it makes."""
    for position, rule in enumerate(above):
        for holder in earlier_names(field, above[position + 1 :]):
            for path in _taken_by(rule.effects).names:
                inner = FieldPath(path.names[len(holder.names) :][:1]).folded(case_sensitive)
                if not path.is_quoted and path.lies_in(holder) and inner in ENTRY_FIELDS:
                    yield (
                        f"{field} is an object, whose entries get {path} only after {rule.step} has run; "
                        f"move that rule below this step, or write {path.quoted()} for the object's own field"
                    )


def _holds(name: FieldPath, path: FieldPath) -> bool:
    return len(name.names) < len(path.names) and path.lies_in(name)


def _erases(effects: Effects) -> bool:
    return effects.stops is Verdict.DELETED


def _taken_by(effects: Effects) -> FieldSelection:
    """The fields that an operation hides, or erases by."""
    if _erases(effects):
        return FieldSelection(effects.named_reads if effects.is_rule else ())
    patterns = effects.hiding_patterns or FieldSelection(())
    return replace(patterns, names=tuple(path for path in effects.hides if path.parts))
