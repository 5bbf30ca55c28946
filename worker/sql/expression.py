"""A Spark SQL expression: checked once, then compiled to Python for each combination of types it meets."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from worker.records.conversion import TYPE_OF_CLASS, type_of
from worker.records.types import DataType
from worker.records.values import Value
from worker.sql.calendar.zones import zone_named
from worker.sql.code import Program
from worker.sql.dialect import Dialect
from worker.sql.emit import Emitter, Specialised, check_condition
from worker.sql.survey import Survey
from worker.sql.syntax.parser import parse

__all__ = ["Dialect", "Expression", "Specialised"]

_MOST_SPECIALISATIONS = 256
_DEFAULT_DIALECT = Dialect()


class Expression:
    """Creating one raises ExpressionError for every mistake that does not depend on the fields' types."""

    text: str
    # Each chain of names that it reads, as spelled. `legs[0].gps` reads ("legs",).
    references: tuple[tuple[str, ...], ...]
    functions: frozenset[str]
    deterministic: bool
    # Takes one record value for each reference.
    evaluate: Callable[..., Value]
    specialise: Callable[[tuple[DataType, ...]], Specialised]

    def __init__(self, text: str, dialect: Dialect = _DEFAULT_DIALECT, *, condition: bool = False) -> None:
        zone_named(dialect.timezone)
        tree = parse(text, dialect.timezone)
        survey = Survey(tree, dialect)
        if condition and survey.type:
            check_condition(survey.type)
        self.text = text
        self.references = tuple(survey.references)
        self.functions = frozenset(survey.functions)
        self.deterministic = survey.deterministic
        emitter = Emitter(tree, self.references, dialect, condition)
        self.specialise = specialise = lru_cache(_MOST_SPECIALISATIONS)(emitter.for_types)

        def evaluate_any(*values: Value) -> Value:
            return specialise(tuple(map(type_of, values))).function(*values)

        if self.references:
            self.evaluate = _dispatcher(len(self.references), _ByClasses(emitter, evaluate_any))
        else:
            self.evaluate = specialise(()).function


class _ByClasses(dict[Any, Callable[..., Value]]):
    """The function for values of some classes. For scalars, their classes tell their types."""

    def __init__(self, emitter: Emitter, evaluate_any: Callable[..., Value]) -> None:
        self._emitter = emitter
        self._evaluate_any = evaluate_any

    def __missing__(self, key: type | tuple[type, ...]) -> Callable[..., Value]:
        classes = key if isinstance(key, tuple) else (key,)
        if len(self) >= _MOST_SPECIALISATIONS:
            return self._evaluate_any
        function = self._evaluate_any
        if all(kind is int or kind in TYPE_OF_CLASS for kind in classes):
            function = self._emitter.for_classes(classes, function).function
        self[key] = function
        return function


def _dispatcher(count: int, functions: _ByClasses) -> Callable[..., Value]:
    """Written out for its number of arguments, which takes a third of the time of `*values`."""
    names = [f"field_{number}" for number in range(1, count + 1)]
    values, classes = ", ".join(names), ", ".join(f"type({name})" for name in names)
    program = Program()
    source = f"def evaluate({values}):\n    return {program.bind(functions)}[{classes}]({values})\n"
    return program.define("evaluate", source)
