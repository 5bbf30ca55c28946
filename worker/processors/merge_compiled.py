"""What `merge` does for each record. Written for mypyc."""

from typing import final

from worker.operations.rule import Rule
from worker.operations.scope import Scope
from worker.operations.spreads import Merging
from worker.records.editing import emptied
from worker.records.errors import RecordError
from worker.records.getters import MISSING
from worker.records.names import NameTest, exact_twin
from worker.records.values import Record, Value


@final
class Merger:
    """Merges one field of an object into that object."""

    def __init__(self, move: Merging, rule: Rule, case_sensitive: bool) -> None:
        self._field, self._name = str(move.old), move.old.names[-1]
        self._prefix, self._overwrites = move.prefix, move.overwrites
        self._rule = rule
        self._spellings = NameTest.equal_to(self._name, case_sensitive)

    def apply(self, holder: Record, scope: Scope) -> Record:
        found = self._spellings.among(holder)
        if not found:
            return holder
        self._rule.matched = True
        own = found[0] if len(found) == 1 else exact_twin(self._name, found)
        inner = holder[own]
        if not isinstance(inner, dict):
            if inner is not None and scope.is_known(inner):
                raise RecordError("NOT_AN_OBJECT", f"{self._field} is not an object, so it cannot be merged")
            inner = {}
        merged = emptied(holder)
        for name, value in holder.items():
            if name == own:
                self._add_all(merged, inner, holder, own, scope)
            elif name not in merged:
                merged[name] = value
        return merged

    def _add_all(self, merged: Record, inner: Record, holder: Record, own: str, scope: Scope) -> None:
        for old_name, value in inner.items():
            name = self._prefix + old_name if self._prefix else old_name
            is_taken = name in holder and name != own
            merged[name] = self._in_place_of(name, holder[name], value, scope) if is_taken else value

    def _in_place_of(self, name: str, taken: Value, value: Value, scope: Scope) -> Value:
        if (either := scope.either(name, taken, value)) is not MISSING:
            return either
        if self._overwrites:
            return value
        raise RecordError(
            "NAME_TAKEN",
            f"a field of {self._field} has the name of a field beside it; add a prefix, or overwrite: true",
        )
