"""What `flatten` does for each record. Written for mypyc."""

from typing import Final, final

from mypy_extensions import i64

from worker.operations.evaluation import ComputationCall
from worker.operations.rule import Rule
from worker.operations.scope import Computation, Scope
from worker.operations.spreads import Flattening
from worker.records.editing import emptied
from worker.records.errors import RecordError
from worker.records.getters import MISSING
from worker.records.names import EVERY_FIELD, NameTest
from worker.records.values import Record, Value

# Every field repeats the names of its parents, so a small message could otherwise fill the memory.
MAX_NAME_CHARACTERS: Final = 16 << 20
# Records can bring ever-new names, so what is remembered of them is bounded, in characters.
_MEMORY: Final = 200_000
_OVERHEAD: Final = 100


@final
class _FlatName:
    """A field's flat name, and those of the fields met in it so far. Finding one beats joining it again."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.inside: dict[str, _FlatName] = {}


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
        self._top = _FlatName("")
        self._remembered: i64 = 0

    def apply(self, holder: Record, scope: Scope) -> Record:
        chosen = None if self._spellings is None else self._spellings.among(holder)
        if chosen is not None and not chosen:
            return holder
        self._rule.matched, self._characters = True, 0
        if self._remembered > _MEMORY:
            self._top, self._remembered = _FlatName(""), 0
        objects = self._objects.of(scope, [holder])
        if not isinstance(objects, frozenset):
            objects = None
        flat = emptied(holder)
        for name, value in holder.items():
            if chosen is None or name in chosen:
                self._add(flat, self._name_in(self._top, name), value, objects, scope)
            else:
                _put(flat, name, value, scope)
        return flat

    def _name_in(self, parent: _FlatName, name: str) -> _FlatName:
        known = parent.inside.get(name)
        if known is None:
            known = _FlatName(name if parent is self._top else parent.text + self._separator + name)
            if self._remembered <= _MEMORY:
                parent.inside[name] = known
                self._remembered += len(known.text) + _OVERHEAD
        return known

    def _add(self, flat: Record, name: _FlatName, value: Value, objects: Value, scope: Scope) -> None:
        if isinstance(value, dict):
            self._characters += (len(name.text) + len(self._separator)) * len(value)
            if self._characters > MAX_NAME_CHARACTERS:
                problem = f"the flat names would take more than {MAX_NAME_CHARACTERS:,} characters"
                raise RecordError("LIMIT_EXCEEDED", problem)
            for inner_name, inner in value.items():
                self._add(flat, self._name_in(name, inner_name), inner, objects, scope)
        elif value is not None or objects is None or name.text not in objects:
            _put(flat, name.text, value, scope)


def _put(flat: Record, name: str, value: Value, scope: Scope) -> None:
    size = len(flat)
    taken = flat.setdefault(name, value)
    if len(flat) == size:
        value = scope.either(name, taken, value)
        if value is MISSING:
            problem = "two fields would get the same flat name"
            raise RecordError("NAME_TAKEN", f"{problem}; choose another separator, or rename one first")
        flat[name] = value
