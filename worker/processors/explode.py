from typing import Self

from pydantic import Field, model_validator

from worker.processors.declaration import Example, Processor, StepContext
from worker.processors.effects import Effects, Move, Verdict
from worker.processors.field_renamer import Rename
from worker.processors.operation import Operation, Scope
from worker.processors.options import OnePath, Options
from worker.processors.wrong_shapes import way_out
from worker.records.editing import Assumes, Creates, Put, edit_at
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record, Value


class ExplodeOptions(Options):
    field: OnePath = Field(description="the array")
    into: OnePath | None = Field(None, description="the field that gets the element; the array's by default")

    @model_validator(mode="after")
    def _names_fields(self) -> Self:
        for path in (self.field, self.into):
            if path and path.has_positions:
                raise ValueError(
                    f"{path} names one element of an array; leave the position out, "
                    "or first move that element to a field of its own with a field_renamer"
                )
        return self


class Explode(Operation):
    """Makes a record of each of an array's elements, beside all the other fields."""

    def __init__(self, field: FieldPath, into: FieldPath, context: StepContext) -> None:
        self._field, self._into = field, into
        self._case_sensitive = case_sensitive = context.case_sensitive
        self._steps_down = [finder((name,), case_sensitive) for name in field.names]
        self._parents = [finder((name,), case_sensitive) for name in into.parent.names]
        self._rename = None if field == into else Rename(field, into, context).apply
        self._put = edit_at(into.parts, case_sensitive, Put(), Creates.NOTHING, Assumes.NOTHING).apply
        self.step = context.step
        self.text = f"explode {field}" + (f" into {into}" if self._rename else "")
        self.rules = (context.rule(str(field), field),)
        self.effects = Effects(
            moves=(Move(field, into),),
            creates=Creates.MISSING_OR_NULL,
            multiplies=True,
            stops=Verdict.SKIPPED,
        )

    def apply(self, record: Record, scope: Scope) -> list[Record] | Verdict:
        if (array := self._array(record)) is None:
            return Verdict.SKIPPED
        if (elements := scope.elements(array)) is None:
            advice = way_out(record, self._field, self._case_sensitive)
            raise RecordError("NOT_AN_ARRAY", f"{self._field} is not an array{advice}")
        if not elements:
            return Verdict.SKIPPED
        put = self._put
        shared = put(self._rename(record, scope) if self._rename else record, None)
        scope.count_copies(self, len(elements), self._copied_fields(shared), shared)
        return [put(shared, element) for element in elements]

    def _array(self, record: Record) -> Value:
        node: Value = record
        for depth, step_down in enumerate(self._steps_down):
            if not isinstance(node, dict):
                parent = FieldPath(self._field.parts[:depth])
                advice = way_out(record, parent, self._case_sensitive)
                if isinstance(node, list):
                    advice = f"; it is an array, so explode {parent} first"
                raise RecordError("NOT_AN_OBJECT", f"{parent} is not an object{advice}")
            if (node := step_down(node)) is MISSING:
                if advice := way_out(record, self._field, self._case_sensitive):
                    raise RecordError("NOT_AN_ARRAY", f"{self._field} is not where the step looks{advice}")
                return None
            if node is None:
                return None
        self.rules[0].matched = True
        return node

    def _copied_fields(self, record: Record) -> int:
        """Each result has its own copy of the objects on the way to the element."""
        count = len(node := record)
        for step_down in self._parents:
            if not isinstance(node := step_down(node), dict):
                raise RecordError("NOT_AN_OBJECT", f"{self._into.parent} is not an object; change `into`")
            count += len(node)
        return count


EXPLODE = Processor(
    name="explode",
    summary="Makes one record for each element of an array.",
    details="""
Each record has the element at `into` and all the other fields, but not the array. An empty, null or missing
array gives no record, and is counted as skipped. Any other value fails. If one of a message's records fails,
none of them is written.

One message may become 100,000 records. For an array within an array, explode the outer one first.
[Streams as they come](../streams.md) has the details.
""",
    options=ExplodeOptions,
    example=Example(
        step="explode: {field: readings, into: reading}",
        before='{"gateway":"g1","readings":[{"celsius":20.5},{"celsius":21.0}]}',
        after='{"gateway":"g1","reading":{"celsius":20.5}}\n{"gateway":"g1","reading":{"celsius":21.0}}',
    ),
    build=lambda options, context: [Explode(options.field, options.into or options.field, context)],
)
