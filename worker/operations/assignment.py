"""Sets a field to a literal or an expression's result, for `field_replacer` and `field_adder`."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from worker.formats.json import encode_value
from worker.operations.declaration import StepContext
from worker.operations.effects import Digest, Effects
from worker.operations.evaluation import NewValue
from worker.operations.formula import SQL_SCHEMA, Formula, checked_expression
from worker.operations.operation import Operation
from worker.operations.options import JsonValue, Options, Path, Quoted, as_list
from worker.operations.scope import Scope
from worker.records.editing import Assumes, Creates, RecordFunction, edit_at
from worker.records.paths import FieldPath
from worker.records.values import Record


def _expression(stated: Any, info: ValidationInfo) -> str:
    if isinstance(stated, Quoted):
        text = stated.strip()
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
    return checked_expression(stated, info, has_target=True)


class NewValueOptions(Options):
    """What a rule puts in its fields."""

    value: JsonValue = Field(None, description="a YAML value; `null` sets null")
    expression: Annotated[str | None, PlainValidator(_expression), SQL_SCHEMA] = Field(
        None,
        description="a Spark SQL expression, in which `_value` is the field's current value and "
        "`_parent` the object that holds it",
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.exactly_one_of("value", "expression")
        return self

    @property
    def text(self) -> str:
        return self.expression or encode_value(self.value).decode()


class AssignmentRule(NewValueOptions):
    field: Path = Field(description="the path of the field")


AssignmentRules = Annotated[
    list[AssignmentRule],
    Field(min_length=1),
    BeforeValidator(as_list, AssignmentRule | list[AssignmentRule]),
]


class Assignment(Operation):
    """Puts a literal, or an expression's result, in a field."""

    def __init__(
        self, field: FieldPath, rule: NewValueOptions, context: StepContext, creates: Creates
    ) -> None:
        self._source = field, rule, context, creates
        self.step = context.step
        verb = "set" if creates else "replace"
        self.text = f"{verb} {field} = {rule.text}"
        formula = Formula(rule.expression, context.dialect, target=field) if rule.expression else None
        twins = _hides(rule, formula, creates)
        self.effects = _effects(field, formula, creates, twins)
        watched = context.rule(str(field), field)
        if not creates:
            self.rules = (watched,)
        value = NewValue(watched, formula.evaluation if formula else None, rule.value)
        self._edit_assuming = partial(
            edit_at, field.parts, context.case_sensitive, value, creates, twins=twins
        )
        self._edit = self._edit_assuming(Assumes.NOTHING)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit.apply(record, scope)
        return edited

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return self._edit_assuming(assumes)

    def for_digest(self) -> Operation:
        field, rule, context, creates = self._source
        dialect = replace(context.dialect, feeds_digest=True)
        return Assignment(field, rule, replace(context, dialect=dialect), creates)

    def without_value(self) -> Operation:
        field, rule, context, creates = self._source
        if rule.expression is None:
            return self
        skipped = Assignment(field, rule.model_copy(update={"expression": None}), context, creates)
        skipped.text = f"skip {field} = {rule.expression}: nothing needs it"
        return skipped


def _hides(rule: NewValueOptions, formula: Formula | None, creates: Creates) -> bool:
    """Whether a rule takes information away, and so must treat every spelling of its field's name."""
    if formula is None:
        return not creates or rule.value is None
    if not formula.expression.references:
        return not creates
    return formula.expression.hides or (formula.coarsens and not creates)


def _effects(field: FieldPath, formula: Formula | None, creates: Creates, twins: bool) -> Effects:
    if formula is None:
        return Effects(writes=(field,), creates=creates, hides=() if creates else (field,))
    expression = formula.expression
    source = formula.fields.get(expression.digest_of or ())
    # Only `_value` gives each spelling of the field its own value.
    by_name = [path for names, path in formula.fields.items() if names[0].lower() != "_value"]
    return Effects(
        formulas=(formula,),
        writes=(field,),
        creates=creates,
        hides=(field, *formula.reads) if expression.hides else () if creates else (field,),
        unambiguous=(field,) if twins and any(map(field.overlaps, by_name)) else (),
        encoding=Digest(source, expression.evaluate) if source and source.names else None,
    )
