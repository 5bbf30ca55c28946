"""The rules that `field_replacer` and `field_adder` share: a field, and what to put there."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from worker.formats.json import decode_value, encode_value
from worker.processors.declaration import Context
from worker.processors.formula import SQL_SCHEMA, Formula, checked_expression
from worker.processors.operation import Operation, Scope
from worker.processors.options import Number, Options, Path, Quoted, as_list
from worker.records.editing import Creates, editor
from worker.records.paths import FieldPath
from worker.records.values import Record, Value

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def _literal(given: Any) -> Value:
    if isinstance(given, Number):
        if isinstance(given.value, float) and not math.isfinite(given.value):
            raise ValueError(f"JSON has no number {given}; for the text, put it in quotes")
        spelling = given.spelling if _JSON_NUMBER.fullmatch(given.spelling) else repr(given.value)
        return decode_value(spelling.encode())
    if isinstance(given, dict):
        return {name: _literal(value) for name, value in given.items()}
    if isinstance(given, list):
        return [_literal(element) for element in given]
    return str(given) if isinstance(given, str) else given


JsonValue = Annotated[Any, BeforeValidator(_literal)]


def _expression(given: Any) -> str:
    if isinstance(given, Quoted):
        text = given.strip()
        as_string = f'for the text, write value: "{text}" or expression: \'"{text}"\''
        if re.fullmatch(r"[^\W\d]\w*", text):
            raise ValueError(
                f"YAML takes the quotes off, so this would be the bare word {text}, not a string; "
                f"{as_string}; for the field, write expression: {text}"
            )
        if re.fullmatch(r"[-+]?0[0-9]+(\.[0-9]*)?", text):
            raise ValueError(
                f"YAML takes the quotes off, so {text} would be a number and lose its zero; {as_string}"
            )
    return checked_expression(given, has_current=True)


class AssignmentRule(Options):
    field: Path = Field(description="the path of the field")
    value: JsonValue = Field(None, description="a YAML value; `null` sets null")
    expression: Annotated[str | None, PlainValidator(_expression), SQL_SCHEMA] = Field(
        None, description="a Spark SQL expression, in which `_value` is the field's current value"
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.exactly_one_of("value", "expression")
        return self


AssignmentRules = Annotated[
    list[AssignmentRule],
    Field(min_length=1),
    BeforeValidator(as_list, AssignmentRule | list[AssignmentRule]),
]


class Assignment(Operation):
    target: FieldPath

    def __init__(self, rule: AssignmentRule, context: Context, creates: Creates) -> None:
        self._source = rule, context, creates
        self.step = context.step
        self.target = rule.field
        self.creates = creates is not Creates.NOTHING
        self.writes = (rule.field,)
        verb = "replace" if creates is Creates.NOTHING else "set"
        self.text = f"{verb} {rule.field} = {rule.expression or encode_value(rule.value).decode()}"

        formula = None if rule.expression is None else Formula(rule.expression, context.dialect)
        if formula:
            self.formulas = (formula,)
            self.reads = formula.reads + ((rule.field,) if formula.reads_current else ())
        watched = context.rule(str(rule.field), rule.field)
        if creates is Creates.NOTHING:
            self.rules = (watched,)
        literal = rule.value

        def assign(current: Value, passed: tuple[Record, Scope]) -> Value:
            watched.matched = True
            return formula.of(passed[0], passed[1], current) if formula else literal

        self._edit = editor(rule.field.parts, context.case_sensitive, assign, creates)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit(record, (record, scope))
        return edited

    def without_value(self) -> Operation:
        rule, context, creates = self._source
        if rule.expression is None:
            return self
        skipped = Assignment(rule.model_copy(update={"expression": None}), context, creates)
        skipped.text = f"skip {rule.field} = {rule.expression}: nothing needs it"
        return skipped
