"""The `field_adder` step: creates or overwrites fields with constants or expressions."""

from worker.operations.assignment import Assignment, AssignmentRule, AssignmentRules
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.operation import Operation
from worker.records.editing import Creates


def _build(rules: list[AssignmentRule], context: StepContext) -> list[Operation]:
    return [Assignment(rule.field, rule, context, Creates.MISSING) for rule in rules]


FIELD_ADDER = Processor(
    name="field_adder",
    summary="Creates fields, or overwrites them.",
    details="""
It takes the same rules as `field_replacer`. A new field goes last in its object. Missing parents are
created, a null parent stays null, and a parent that is neither an object nor an array fails the record.
""",
    options=AssignmentRules,
    example=Example(
        step="""
field_adder:
  - {field: fahrenheit, expression: celsius * 9 / 5 + 32}
  - {field: meta.source, value: plant-7}
""",
        before='{"celsius":20}',
        after='{"celsius":20,"fahrenheit":68.0,"meta":{"source":"plant-7"}}',
    ),
    build=_build,
)
