"""The `unwrap` step: makes one object in the record, or the row of a Debezium event, the record."""

from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects
from worker.operations.moves import Move
from worker.operations.operation import Operation
from worker.operations.options import OnePath, Options
from worker.operations.scope import Scope
from worker.operations.shape_errors import way_out
from worker.processors.unwrap_debezium import ChangedRow, DebeziumOptions, DeleteEvent
from worker.records.errors import RecordError
from worker.records.paths import MISSING, RECORD, FieldPath, finder
from worker.records.values import Record


class UnwrapOptions(Options):
    field: OnePath | None = Field(None, description="the object that becomes the record")
    debezium: DebeziumOptions = Field(
        DebeziumOptions(), description="in place of `field`: as `unwrap: debezium`, with options"
    )

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.exactly_one_of("field", "debezium")
        if "field" in self.model_fields_set and self.field is None:
            raise ValueError("there is nothing to unwrap; fill in 'field'")
        return self


class Unwrap(Operation):
    """Makes one of a record's objects the record."""

    def __init__(self, field: FieldPath, context: StepContext) -> None:
        self._field = field
        self._case_sensitive = context.case_sensitive
        self._find = finder(field.parts, context.case_sensitive)
        self.step = context.step
        self.text = f"unwrap {field}"
        self.effects = Effects(moves=(Move(field, RECORD),))

    def apply(self, record: Record, scope: Scope) -> Record:
        if isinstance(inner := self._find(record), dict):
            return inner
        state = "missing" if inner is MISSING else "null" if inner is None else "not an object"
        advice = way_out(record, self._field, self._case_sensitive)
        if not advice and isinstance(inner, list):
            advice = "; for a record from each element of an array, add an explode step above this one"
        raise RecordError(
            "NOT_AN_OBJECT", f"{self._field} is {state}, so it cannot become the record{advice}"
        )


def _build(options: UnwrapOptions | str, context: StepContext) -> list[Operation]:
    if isinstance(options, UnwrapOptions) and options.field is not None:
        return [Unwrap(options.field, context)]
    debezium = DebeziumOptions() if isinstance(options, str) else options.debezium
    return [DeleteEvent(debezium, context), ChangedRow(context)]


UNWRAP = Processor(
    name="unwrap",
    summary="Takes the envelope off: one object in the record becomes the record.",
    details="""
`unwrap: {field: PATH}` fails a record that has anything but an object there.

`unwrap: debezium` makes `after` the record. A delete event erases as `delete_record` does, with `before` as
the record. An event without a row, such as a heartbeat, is skipped and counted. A truncate fails where an
output is compacted. `unwrap: {debezium: {full_rows: true, unavailable: pass}}` lets a computed key use any
column, and publishes the placeholder for an unchanged large value. [The manual](../streams.md) has the
details.

The steps below name fields from the new record: `email`, not `after.email`.
""",
    options=Annotated[
        Annotated[Literal["debezium"], Tag("word")] | Annotated[UnwrapOptions, Tag("mapping")],
        Discriminator(lambda stated: "mapping" if isinstance(stated, dict | Options) else "word"),
    ],
    example=Example(
        step="unwrap: debezium",
        before='{"before":null,"after":{"id":7,"city":"Lyon"},"op":"c","ts_ms":1767225600000}',
        after='{"id":7,"city":"Lyon"}',
    ),
    build=_build,
)
