"""A whole step that moves fields, in one file. Run as a program, this is `tailrace` with the step."""

from worker.cli.main import main
from worker.operations.declaration import Example, Processor
from worker.operations.effects import Effects
from worker.operations.moves import Move
from worker.operations.operation import Operation
from worker.processors.catalog import PROCESSORS
from worker.records.editing import Creates, setter
from worker.records.paths import FieldPath


class Nest(Operation):
    def __init__(self, into, names, context):
        self.step, self.text = context.step, f"nest {', '.join(names)} in {into}"
        moves = tuple(Move(FieldPath((name,)), FieldPath((into, name))) for name in names)
        self.effects = Effects(moves=moves, creates=Creates.MISSING_OR_NULL)
        self.setters = {name: setter((into, name), context.case_sensitive) for name in names}

    def apply(self, record, scope):
        record = record.copy()
        for name, put in self.setters.items():
            if name in record:
                value = record.pop(name)
                record = put(record, value)
        return record


NEST = Processor(
    name="nest",
    summary="Gathers top-level fields in an object.",
    details="",
    options=dict[str, list[str]],
    example=Example("nest: {who: [id, name]}", '{"id":7,"name":"Ada"}', '{"who":{"id":7,"name":"Ada"}}'),
    build=lambda groups, context: [Nest(into, names, context) for into, names in groups.items()],
)

if __name__ == "__main__":
    PROCESSORS[NEST.name] = NEST
    main()
