"""Fails a record in which `merge` or `flatten` would take a field out of the reach of a rule."""

from collections.abc import Callable, Sequence
from typing import Final, final

from worker.operations.effects import FieldSelection
from worker.operations.path_checks import PathCheck, missed
from worker.operations.spreads import Flattening, Spread
from worker.records.editing import in_common_parent
from worker.records.names import NameTest
from worker.records.paths import FieldPath
from worker.records.values import Record, Value

# Records can bring ever-new names, so what is remembered of them is bounded, in characters.
_MEMORY: Final = 200_000


@final
class Miss:
    """Why a rule would miss a moved value, or with `inner` only a field within that value."""

    def __init__(self, message: str, inner: PathCheck | None) -> None:
        self.message = message
        self.inner = inner


@final
class SpreadCheck:
    """Looks at a record before it is spread.

    In each of the `groups`, one rule may make up for another. A group misses a field that it lists under the
    old name and not under the new one. Each of `above` gives the misses of the rules that have already run,
    for a field's old and new path.
    """

    def __init__(
        self,
        spread: Spread,
        groups: Sequence[Sequence[FieldSelection]],
        above: Sequence[Callable[[FieldPath, FieldPath], list[Miss]]],
        case_sensitive: bool,
    ) -> None:
        self._spread = spread
        self._groups = groups
        self._above = above
        self._case_sensitive = case_sensitive
        self._goes_deep = isinstance(spread, Flattening)
        self._is_spread = NameTest.equal_to(spread.old.names[-1], case_sensitive)
        self._concerns_all = bool(above) or any(selection.patterns for group in groups for selection in group)
        self._objects = NameTest(self._may_concern_a_rule)
        self._in_holders = in_common_parent([spread.old], case_sensitive, lambda _: self._inspect_holder)
        self._misses: dict[tuple[str, ...], list[Miss]] = {}
        self._remembered = 0

    def inspect(self, record: Record) -> None:
        self._in_holders.apply(record, None)

    def _may_concern_a_rule(self, name: str) -> bool:
        path = FieldPath((*self._spread.holder.names, name))
        return bool(self._is_spread.among({name: None})) and (
            self._concerns_all
            or any(path.overlaps(named) for group in self._groups for rule in group for named in rule.names)
        )

    def _inspect_holder(self, holder: Value, passed: None) -> Value:
        for name in self._objects.among(holder):
            if isinstance(inner := holder[name], dict):
                self._inspect_object(inner, (name,))
        return holder

    def _inspect_object(self, node: Record, outer: tuple[str, ...]) -> None:
        for name, value in node.items():
            names = (*outer, name)
            if self._goes_deep and isinstance(value, dict):
                self._inspect_object(value, names)
                continue
            misses = self._misses.get(names)
            for miss in self._learn(names) if misses is None else misses:
                if miss.inner is None or miss.inner.is_in(value):
                    raise missed(miss.message)

    def _learn(self, names: tuple[str, ...]) -> list[Miss]:
        if self._remembered > _MEMORY:
            self._misses, self._remembered = {}, 0
        holder = self._spread.holder.names
        old, new = FieldPath((*holder, *names)), FieldPath((*holder, self._spread.new_name(names)))
        misses: list[Miss] = []
        for group in self._groups:
            if not self._lists(group, new):
                misses += self._missed_by(group, old, new)
        for misses_above in self._above:
            misses += misses_above(old, new)
        self._remembered += len(new.names[-1]) + 50
        self._misses[names] = misses
        return misses

    def _missed_by(self, group: Sequence[FieldSelection], old: FieldPath, new: FieldPath) -> list[Miss]:
        misses: list[Miss] = []
        for selection in group:
            if selection.matches_path(old):
                problem = "a field that a pattern below matches gets a name that the pattern does not match"
                cure = "move the rule above this step, or add a pattern under `contains`"
                misses.append(Miss(f"{problem}; {cure}", None))
            for path in selection.names:
                if path.is_quoted or not (path.lies_in(self._spread.old) and path.overlaps(old)):
                    continue
                rest = path.below(min(len(path.names), len(old.names)))
                if not rest.names:
                    misses.append(Miss(self._renamed(path), None))
                elif not self._lists(group, FieldPath(new.parts + rest.parts)):
                    misses.append(Miss(self._renamed(path), PathCheck(rest, 0, self._case_sensitive)))
        return misses

    def _lists(self, group: Sequence[FieldSelection], path: FieldPath) -> bool:
        return any(selection.lists(path, self._case_sensitive) for selection in group)

    def _renamed(self, path: FieldPath) -> str:
        others = [place for place in self._spread.after(path) if place != path]
        new_name = f"write {others[0]}" if others else "name the fields as this step does"
        return (
            f"a rule below looks for {path}, which this step renames; move that rule above this step, or "
            f"{new_name}, or write {path.quoted()} if only what stays there is meant"
        )
