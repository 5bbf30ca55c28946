"""Finds the code for a record's values in less time than working out their types would take.

A scalar's class tells its type. For a list of scalars or a `Typed` leaf, a second look does. Whatever is
left, such as an object or a mixed array, is typed in full.
"""

from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any

from worker.records.precise import precise_double
from worker.records.types import BIGINT, BOOLEAN, DOUBLE, NULL, STRING, ArrayType, DataType
from worker.records.values import Typed, Value, Verbatim, parse_double
from worker.sql.code import Program
from worker.sql.emit import Emitter, Form
from worker.sql.limits import MAX_SPECIALISATIONS

Evaluate = Callable[..., Value]

_FIRST_LOOK = "type({0})"
_SECOND_LOOK: dict[Any, str] = {list: "frozenset(map(type, {0}))", Typed: "{0}.type"}
# What either look can find. An integer that is too large for a BIGINT is typed in full.
_FORMS: dict[Any, Form] = {
    NoneType: Form(NULL, nullable=True),
    bool: Form(BOOLEAN),
    str: Form(STRING),
    int: Form(BIGINT, guard="-(2**63) <= {0} < 2**63"),
    float: Form(DOUBLE),
    Verbatim: Form(DOUBLE, convert=precise_double, round=parse_double),
    frozenset(): Form(ArrayType(NULL)),
    frozenset([str]): Form(ArrayType(STRING)),
    frozenset([int]): Form(ArrayType(BIGINT), guard="-(2**63) <= min({0}) and max({0}) < 2**63"),
    frozenset([float]): Form(ArrayType(DOUBLE)),
    frozenset([Verbatim]): Form(
        ArrayType(DOUBLE),
        convert=lambda numbers: [*map(precise_double, numbers)],
        round=lambda numbers: [*map(parse_double, numbers)],
    ),
}


class Dispatcher:
    def __init__(self, emitter: Emitter, typed: Sequence[bool], in_full: Evaluate) -> None:
        """`typed` is false for a reference whose type does not matter, as in `site IS NULL`."""
        self._emitter = emitter
        self._typed = typed
        self._in_full = in_full
        self._room = MAX_SPECIALISATIONS
        self.functions = _Functions(self._learn)
        self.evaluate = self._looking([_FIRST_LOOK] * len(typed), self.functions)

    def _looking(self, looks: Sequence[str], functions: "_Functions") -> Evaluate:
        """Written out for its number of arguments, which takes a third of the time of `*values`."""
        names = [f"field_{number}" for number in range(1, len(looks) + 1)]
        values, key = ", ".join(names), ", ".join(map(str.format, looks, names))
        program = Program()
        program.namespace["functions"] = functions
        return program.define("evaluate", f"def evaluate({values}):\n    return functions[{key}]({values})\n")

    def _learn(self, functions: "_Functions", key: Any) -> Evaluate:
        if not self._room:
            return self._in_full
        functions[key] = self.function_for(key if isinstance(key, tuple) else (key,))
        self._room -= 1
        return functions[key]

    def function_for(self, seen: Sequence[Any]) -> Evaluate:
        pairs = list(zip(seen, self._typed, strict=True))
        looks = [_SECOND_LOOK.get(seen_as, _FIRST_LOOK) if typed else _FIRST_LOOK for seen_as, typed in pairs]
        if set(looks) != {_FIRST_LOOK}:
            return self._looking(looks, _Functions(self._learn))
        forms = [form for seen_as, typed in pairs if (form := _form(seen_as, typed))]
        return self._emitter.emit(forms, self._in_full).function if len(forms) == len(seen) else self._in_full


class _Functions(dict[Any, Evaluate]):
    """A cache that makes each function when it is first asked for."""

    def __init__(self, learn: Callable[["_Functions", Any], Evaluate]) -> None:
        self._learn = learn

    def __missing__(self, key: Any) -> Evaluate:
        return self._learn(self, key)


def _form(seen: Any, typed: bool) -> Form | None:
    if not typed:
        return Form(NULL, nullable=seen is NoneType)
    return Form.of(seen) if isinstance(seen, DataType) else _FORMS.get(seen)
