"""A Spark SQL expression: checked once, then compiled to Python for each combination of types it meets."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from worker.records.conversion import type_of
from worker.records.types import DataType
from worker.records.values import Value
from worker.sql.calendar.zones import zone_named
from worker.sql.dialect import Dialect
from worker.sql.dispatch import Dispatcher
from worker.sql.emit import Emitter, Form, Specialised, check_condition
from worker.sql.limits import MAX_SPECIALISATIONS, within_stack
from worker.sql.survey import Survey
from worker.sql.syntax.parser import parse

__all__ = ["Dialect", "Expression", "Specialised"]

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
        with within_stack():
            tree = parse(text, dialect.timezone)
            survey = Survey(tree, dialect)
        if condition and survey.type:
            check_condition(survey.type)
        self.text = text
        self.references = tuple(survey.references)
        self.functions = frozenset(survey.functions)
        self.deterministic = survey.deterministic
        emitter = Emitter(text, tree, self.references, dialect, condition)
        self.specialise = specialise = lru_cache(MAX_SPECIALISATIONS)(emitter.for_types)

        @lru_cache(MAX_SPECIALISATIONS)
        def result_type(types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
            """The result's type and whether it can be null, given the same of the references."""
            forms = [replace(Form.of(kind), nullable=null) for kind, null in zip(types, nulls, strict=True)]
            result = emitter.emit(forms)
            return result.type, result.nullable

        self.result_type = result_type

        def typed_in_full(*values: Value) -> Value:
            return specialise(tuple(map(type_of, values))).function(*values)

        if self.references:
            self._dispatcher = Dispatcher(emitter, list(survey.references.values()), typed_in_full)
            self.evaluate = self._dispatcher.evaluate
        else:
            self.evaluate = specialise(()).function
