"""What `flatten` does for each record. Written for mypyc."""

from typing import Final, final

from mypy_extensions import i64

from worker.operations.evaluation import ComputationCall
from worker.operations.rule import Rule
from worker.operations.scope import Computation, Scope
from worker.operations.spreads import Flattening
from worker.records.errors import RecordError
from worker.records.getters import MISSING
from worker.records.names import EVERY_FIELD, NameTest
from worker.records.values import Record, Value, emptied

# Every field repeats the names of its parents, so a small message could otherwise fill the memory.
MAX_NAME_CHARACTERS: Final = 16 << 20


@final
class Flattener:
    """Flattens one field of an object, or all of them. `objects` names those that a schema shows."""

    def __init__(self, move: Flattening, rule: Rule, objects: Computation, case_sensitive: bool) -> None:
        name = move.old.names[-1]
        self._spellings = None if name == EVERY_FIELD else NameTest.equal_to(name, case_sensitive)
        self._separator = move.separator
        self._rule = rule
        self._objects = ComputationCall(objects)
        self._characters: i64 = 0

    def apply(self, holder: Value, scope: Scope) -> Value:
        chosen = None if self._spellings is None else self._spellings.among(holder)
        if chosen is not None and not chosen:
            return holder
        self._rule.matched, self._characters = True, 0
        objects = self._objects.of(scope, [holder])
        if not isinstance(objects, frozenset):
            objects = None
        flat = emptied(holder)
        for name, value in holder.items():
            if chosen is None or name in chosen:
                self._add(flat, name, value, objects, scope)
            else:
                _put(flat, name, value, scope)
        return flat

    def _add(self, flat: Record, name: str, value: Value, objects: Value, scope: Scope) -> None:
        if isinstance(value, dict):
            start = name + self._separator
            self._characters += len(start) * len(value)
            if self._characters > MAX_NAME_CHARACTERS:
                problem = f"the flat names would take more than {MAX_NAME_CHARACTERS:,} characters"
                raise RecordError("LIMIT_EXCEEDED", problem)
            for inner_name, inner in value.items():
                self._add(flat, start + inner_name, inner, objects, scope)
        elif value is not None or objects is None or name not in objects:
            _put(flat, name, value, scope)


def _put(flat: Record, name: str, value: Value, scope: Scope) -> None:
    if name in flat:
        value = scope.either(name, flat[name], value)
        if value is MISSING:
            problem = "two fields would get the same flat name"
            raise RecordError("NAME_TAKEN", f"{problem}; choose another separator, or rename one first")
    flat[name] = value
