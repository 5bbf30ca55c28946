"""An expression tied to a record: where each of its names is read from."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, TypeAlias

import regex
from pydantic import PlainValidator, WithJsonSchema

from worker.processors.operation import Gate, Scope, Verdict
from worker.processors.options import as_text
from worker.records.paths import FieldPath, reader
from worker.records.values import Record, Value
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.expression import Expression

_HASH_CALL = regex.compile(r"(?i)\s*(?:pseudonym|md5|sha[12]?|hmac)\s*(\((?:[^()]++|(?1))*+\))\s*")
METADATA = ("key", "topic", "partition", "offset", "timestamp", "headers")

# From the record, the scope and the current value of the rule's own field.
Argument: TypeAlias = Callable[[Record, Scope, Value], Value]


def is_hash(expression: Expression) -> bool:
    """Whether all of it is one call of a hash function."""
    return _HASH_CALL.fullmatch(expression.text) is not None


class Formula:
    def __init__(self, text: str, dialect: Dialect, *, condition: bool = False) -> None:
        self.expression = Expression(text, dialect, condition=condition)
        self.uses_secret = "pseudonym" in self.expression.functions
        self.reads: tuple[FieldPath, ...] = ()
        self.reads_current = False
        self.metadata: set[str] = set()
        self._arguments = [self._argument(names, dialect) for names in self.expression.references]

    @property
    def is_hash(self) -> bool:
        return is_hash(self.expression)

    def of(self, record: Record, scope: Scope, current: Value = None) -> Value:
        arguments = self._arguments
        if len(arguments) == 1:
            return scope.compute(self.expression, arguments[0](record, scope, current))
        return scope.compute(self.expression, *[argument(record, scope, current) for argument in arguments])

    def _argument(self, names: tuple[str, ...], dialect: Dialect) -> Argument:
        root = names[0].lower()
        if root == "_kafka":
            return self._metadata_argument(names[1:], dialect)
        if root == "_value":
            self.reads_current = True
            read_within = reader(names[1:], dialect.case_sensitive)
            return lambda record, scope, current: read_within(current)
        self.reads += (FieldPath(names),)
        read = reader(names, dialect.case_sensitive)
        return lambda record, scope, current: read(record)

    def _metadata_argument(self, names: tuple[str, ...], dialect: Dialect) -> Argument:
        part = names[0].lower() if names else ""
        if part not in METADATA:
            fix = " or ".join(f"_kafka.{name}" for name in get_close_matches(part, METADATA, 1) or METADATA)
            wrong = ".".join(("_kafka", *names[:1]))
            raise ExpressionError("FIELD_NOT_FOUND", f"{wrong} is not a part of the message; use {fix}")
        self.metadata.add(part)
        depth = 2 if part == "headers" else 1
        wanted = (part, *names[1:depth])
        read = reader(names[depth:], dialect.case_sensitive)
        return lambda record, scope, current: read(scope.metadata(wanted))


class ExpressionGate(Gate):
    """A gate whose condition is an expression."""

    def __init__(self, step: str, action: str, text: str, dialect: Dialect, verdict: Verdict) -> None:
        self._formula = Formula(text, dialect, condition=True)
        self.step = step
        self.text = f"{action} {text}"
        self.formulas = (self._formula,)
        self.reads = self._formula.reads
        self.verdict = verdict

    def condition(self, record: Record, scope: Scope) -> Value:
        return self._formula.of(record, scope)


def checked_expression(given: Any, *, condition: bool = False, has_current: bool = False) -> str:
    """The text of an expression, once everything is checked that can be without a record."""
    text = "NULL" if given is None else as_text(given)
    try:
        formula = Formula(text, Dialect(), condition=condition)
    except ExpressionError as error:
        raise ValueError(f"{error.message}\n{error.pointer(text)}".rstrip()) from None
    if formula.reads_current and not has_current:
        raise ValueError("_value exists only in the rules of field_replacer and field_adder; name the field")
    return text


SQL_SCHEMA = WithJsonSchema({"type": ["string", "number", "boolean", "null"]})

Sql = Annotated[str, PlainValidator(lambda given: checked_expression(given)), SQL_SCHEMA]
Condition = Annotated[
    str, PlainValidator(lambda given: checked_expression(given, condition=True)), SQL_SCHEMA
]
