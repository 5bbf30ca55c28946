"""The `field_replacer` step: replaces the values of existing fields with constants or expressions."""

from worker.operations.assignment import Assignment, AssignmentRule, AssignmentRules
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.operation import Operation
from worker.records.editing import Creates


def _build(rules: list[AssignmentRule], context: StepContext) -> list[Operation]:
    return [Assignment(rule, context, Creates.NOTHING) for rule in rules]


FIELD_REPLACER = Processor(
    name="field_replacer",
    summary="Replaces the values of fields that exist.",
    details="""
It takes a list of rules. They apply in order, and each sees the values and types left by those before.
A path through an array applies to every element, with that element's own `_value`.

| Written | Result |
|---|---|
| `expression: salary*2` | twice the salary |
| `value: MyCompany` or `expression: '"MyCompany"'` | the text `MyCompany` |
| `value: "012345"` or `expression: '"012345"'` | the text `012345` |
| `value: 100` or `expression: 100` | the number 100 |
| `expression: "MyCompany"` or `expression: '012345'` | refused: YAML would take the quotes off |
""",
    options=AssignmentRules,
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
