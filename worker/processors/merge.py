"""The `merge` step: puts an object's fields in the object's place."""

from pydantic import Field

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects
from worker.operations.operation import Operation
from worker.operations.options import Flag, ObjectPath, Options, Text
from worker.operations.scope import Scope
from worker.operations.spreads import Merging
from worker.processors.merge_compiled import Merger
from worker.records.editing import Assumes, RecordFunction, in_common_parent
from worker.records.values import Record


class MergeOptions(Options):
    field: ObjectPath = Field(description="the object whose fields take its place")
    prefix: Text | None = Field(None, description="text to put before each of their names")
    overwrite: Flag = Field(default=False, description="they replace the fields that have their names")


class Merge(Operation):
    """Puts an object's fields in the place of that object."""

    def __init__(self, options: MergeOptions, context: StepContext) -> None:
        field, case_sensitive = options.field, context.case_sensitive
        move = Merging.of(field, options.prefix or "", overwrites=options.overwrite)
        self.step = context.step
        self.text = f"merge {field}" + (f" with the prefix {move.prefix}" if move.prefix else "")
        self.text += ", overwriting" if move.overwrites else ""
        self.rules = (context.rule(str(field), field),)
        self.effects = Effects(moves=(move,))
        merger = Merger(move, self.rules[0], case_sensitive)
        self._edit = in_common_parent([field], case_sensitive, lambda _: merger.apply)

    def apply(self, record: Record, scope: Scope) -> Record:
        merged: Record = self._edit.apply(record, scope)
        return merged

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return self._edit


MERGE = Processor(
    name="merge",
    summary="Puts an object's fields in its place, in the object that holds it.",
    details="""
A name that is already taken there fails the record with `NAME_TAKEN`, unless `overwrite` is true. A field
that is missing is no error, one that is null goes, and any other value that is not an object fails. A path
through an array merges in each element.

The steps below use the new names: `ip`, not `line.ip`.
""",
    options=MergeOptions,
    example=Example(
        step="merge: {field: site, prefix: site_}",
        before='{"id":7,"site":{"city":"Lyon","geo":{"lat":45.76}},"ok":true}',
        after='{"id":7,"site_city":"Lyon","site_geo":{"lat":45.76},"ok":true}',
    ),
    build=lambda options, context: [Merge(options, context)],
)
