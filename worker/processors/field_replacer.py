"""The `field_replacer` step: replaces the values of existing fields with constants or expressions."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from worker.operations.assignment import Assignment, NewValueOptions
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Digest, Effects
from worker.operations.evaluation import NewValue
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.operations.options import Path, as_list
from worker.operations.scope import Scope
from worker.operations.selection import FieldsToChange, Rewriting, selected
from worker.records.editing import Creates
from worker.records.paths import EVERY_TOP_FIELD
from worker.records.values import Record


class ReplacerRule(NewValueOptions):
    field: Path | None = Field(None, description="the path of the field")
    fields: FieldsToChange = Field([], description="in place of `field`: paths, or criteria as a remover's")

    @model_validator(mode="after")
    def _names_its_fields(self) -> Self:
        self.exactly_one_of("field", "fields")
        if not (self.field or self.fields):
            raise ValueError("there is nothing to replace; fill in 'field'")
        return self


class ReplaceMatched(Operation):
    """Puts a literal, or an expression's result, in each field that a pattern matches."""

    def __init__(self, rewriting: Rewriting, rule: ReplacerRule, context: StepContext) -> None:
        self.step, self.rules = context.step, rewriting.rules
        self.text = f"replace {', '.join(pattern.text for pattern in self.rules)} = {rule.text}"
        formula = (
            Formula(rule.expression, context.dialect, target=EVERY_TOP_FIELD) if rule.expression else None
        )
        is_digest = formula and formula.fields.get(formula.expression.digest_of or ()) == EVERY_TOP_FIELD
        self.effects = Effects(
            formulas=(formula,) if formula else (),
            rewrites=rewriting.selection,
            encoding=Digest(EVERY_TOP_FIELD, formula.expression.evaluate) if formula and is_digest else None,
        )
        # Each pattern notes its own matches.
        unwatched = context.rule(self.text)
        self._fields = rewriting.by(NewValue(unwatched, formula.evaluation if formula else None, rule.value))

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._fields.edit(record, scope, scope)
        return edited


def _build(rules: list[ReplacerRule], context: StepContext) -> list[Operation]:
    operations: list[Operation] = []
    for rule in rules:
        selection = selected([rule.field] if rule.field else rule.fields)
        operations += [Assignment(field, rule, context, Creates.NOTHING) for field in selection.names]
        if (rewriting := Rewriting(selection, context)).selection:
            operations.append(ReplaceMatched(rewriting, rule, context))
    return operations


FIELD_REPLACER = Processor(
    name="field_replacer",
    summary="Replaces the values of fields that exist.",
    details="""
It takes a list of rules. They apply in order, and each sees the values and types left by those before.
A path through an array applies to every element, with that element's own `_value`.

`fields` takes the place of `field`: a list of paths, or the criteria of a `field_remover`, as in
`{fields: {suffixes: [_id], names: [email]}, expression: pseudonym(_value)}`. Patterns apply at every depth.
Each listed field is replaced once and as a whole, even if it is an object or an array.

| Written | Result |
|---|---|
| `expression: salary*2` | twice the salary |
| `value: MyCompany` or `expression: '"MyCompany"'` | the text `MyCompany` |
| `value: "012345"` or `expression: '"012345"'` | the text `012345` |
| `value: 100` or `expression: 100` | the number 100 |
| `expression: "MyCompany"` or `expression: '012345'` | refused: YAML would take the quotes off |
""",
    options=Annotated[
        list[ReplacerRule], Field(min_length=1), BeforeValidator(as_list, ReplacerRule | list[ReplacerRule])
    ],
    example=Example(
        step="""
field_replacer:
  - {field: pressure, expression: pressure * 100}
  - {field: legs.lat, expression: "round(_value, 2)"}
  - {field: pin, value: null}
""",
        before='{"pressure":1013,"legs":[{"lat":45.764},{"lat":48.8566}],"pin":"1234"}',
        after='{"pressure":101300,"legs":[{"lat":45.76},{"lat":48.86}],"pin":null}',
    ),
    build=_build,
    hides_values=True,
)
