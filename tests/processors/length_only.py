"""A whole step in one file. Run as a program, this is `tailrace` with the step in its catalog."""

from worker.cli.main import main
from worker.operations.declaration import Example, Processor
from worker.operations.effects import Effects
from worker.operations.operation import Operation
from worker.operations.options import Path
from worker.operations.scope import Calculation
from worker.processors.catalog import PROCESSORS
from worker.records.editing import Creates, editor
from worker.records.types import INT
from worker.records.values import Typed
from worker.sql.treatment import MASKED

LENGTH = Calculation("length", INT, lambda text: text and Typed(INT, len(text)), MASKED, passes_nulls=True)


class LengthOnly(Operation):
    def __init__(self, field, context):
        self.step, self.text = context.step, f"keep only the length of {field}"
        self.effects = Effects(uses=(field,), writes=(field,), hides=(field,))
        self.edit = editor(field.parts, context.case_sensitive, self.change, Creates.NOTHING)

    def change(self, value, parent, scope):
        return scope.compute(LENGTH, value)

    def apply(self, record, scope):
        return self.edit(record, scope)


LENGTH_ONLY = Processor(
    name="length_only",
    summary="Replaces a text with its length.",
    details="",
    options=Path,
    example=Example("length_only: name", '{"name":"abc"}', '{"name":3}'),
    build=lambda field, context: [LengthOnly(field, context)],
    hides_values=True,
)

if __name__ == "__main__":
    PROCESSORS[LENGTH_ONLY.name] = LENGTH_ONLY
    main()
