"""The `explode` step: makes one record for each element of an array, or field of an object."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, FieldSelection, Verdict
from worker.operations.exploding import Exploding
from worker.operations.moves import EntryMove, Move, WholeMove
from worker.operations.options import OnePath, Options
from worker.operations.scope import Scope
from worker.processors.explode_compiled import Splitter
from worker.records.editing import Assumes, Creates, RecordFunction
from worker.records.paths import FieldPath
from worker.records.values import Record


class ExplodeOptions(Options):
    field: OnePath = Field(description="the array or object")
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


class Explode(Exploding):
    """Makes a record of each of an array's elements or an object's entries, beside all the other fields."""

    def __init__(self, field: FieldPath, into: FieldPath, context: StepContext) -> None:
        self._case_sensitive = context.case_sensitive
        self.step = context.step
        self.text = f"explode {field}" + ("" if field == into else f" into {into}")
        self.rules = (context.rule(str(field), field),)
        self.effects = Effects(
            moves=(Move(field, into),),
            creates=Creates.MISSING_OR_NULL,
            multiplies=True,
            stops=Verdict.SKIPPED,
        )
        self._guarded: FieldSelection | str | None = None
        self._split = self.shortcut(Assumes.NOTHING)

    def admit_objects(self, guarded: FieldSelection, *, is_entered: bool) -> None:
        self._guarded = guarded
        move = EntryMove if is_entered else WholeMove
        self.effects = replace(self.effects, moves=(move(*self.effects.moves[0]),))
        self._split = self.shortcut(Assumes.NOTHING)

    def refuse_objects(self, miss: str) -> None:
        self._guarded = miss
        self._split = self.shortcut(Assumes.NOTHING)

    def apply(self, record: Record, scope: Scope) -> list[Record] | Verdict:
        records: list[Record] | Verdict = self._split.apply(record, scope)
        return records

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        [move] = self.effects.moves
        return Splitter(self, move.old, move.new, self._guarded, self._case_sensitive, assumes)


EXPLODE = Processor(
    name="explode",
    summary="Makes one record for each element of an array.",
    details="""
Each record has the element at `into` and all the other fields, but not the array. An empty, null or missing
array gives no record, and is counted as skipped. An object gives `{key, value}` for each field. Any other
value fails. If one of a message's records fails, none of them is written.

One message may become 100,000 records. For an array within an array, explode the outer one first.
[The manual](../streams.md) has the details.
""",
    options=ExplodeOptions,
    example=Example(
        step="explode: {field: readings, into: reading}",
        before='{"gateway":"g1","readings":[{"celsius":20.5},{"celsius":21.0}]}',
        after='{"gateway":"g1","reading":{"celsius":20.5}}\n{"gateway":"g1","reading":{"celsius":21.0}}',
    ),
    build=lambda options, context: [Explode(options.field, options.into or options.field, context)],
)
