"""The `flatten` step: gives the values of nested objects flat names."""

from collections.abc import Callable, Iterator

from pydantic import Field

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects
from worker.operations.operation import Operation
from worker.operations.options import ObjectPath, Options, Text
from worker.operations.scope import Calculation, Scope
from worker.operations.spreads import Flattening
from worker.processors.flatten_compiled import Flattener
from worker.records.editing import Assumes, RecordFunction, in_common_parent
from worker.records.types import NULL
from worker.records.values import Record, Value
from worker.schemas import model
from worker.sql.treatment import CONDITION


class FlattenOptions(Options):
    separator: Text = Field("_", description="the text between the names")
    field: ObjectPath | None = Field(None, description="the only object to flatten; all of them by default")


class Flatten(Operation):
    """Gives the values in nested objects flat names."""

    def __init__(self, options: FlattenOptions, context: StepContext) -> None:
        field, case_sensitive = options.field, context.case_sensitive
        self._move = move = Flattening.of(field, options.separator)
        self.step = context.step
        self.text = f"flatten {field or 'the record'}, with {options.separator} between the names"
        rule = context.rule(str(move.old), field)
        self.rules = (rule,) if field else ()
        self.effects = Effects(moves=(move,))
        objects = Calculation("the names of objects", NULL, _no_names, CONDITION, for_schema=self._objects_of)
        flattener = Flattener(move, rule, objects, case_sensitive)
        self._edit = in_common_parent([move.old], case_sensitive, lambda _: flattener.apply)

    def apply(self, record: Record, scope: Scope) -> Record:
        flat: Record = self._edit.apply(record, scope)
        return flat

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return self._edit

    def _objects_of(self, holder: model.Schema) -> Callable[[Value], frozenset[str]]:
        """Only a schema shows that a null stands for an object, whose own name is gone once it is flat."""
        names = frozenset(map(self._move.new_name, _object_paths(holder, (), ())))
        return lambda _: names


def _no_names(holder: Value) -> None:
    return None


def _object_paths(
    schema: model.Schema, names: tuple[str, ...], within: tuple[model.Schema, ...]
) -> Iterator[tuple[str, ...]]:
    for branch in model.branches_of(schema):
        if isinstance(branch, model.Record | model.Map):
            yield names
        if isinstance(branch, model.Record) and branch not in within:
            for field in branch.fields:
                yield from _object_paths(field.schema, (*names, field.name), (*within, branch))


FLATTEN = Processor(
    name="flatten",
    summary="Gives the values in nested objects flat names.",
    details="""
Arrays stay as they are, and so do the objects in them. An empty object leaves nothing. A null stays, unless
the input's schema says that it stands for an object. Two paths that give one name fail the record with
`NAME_TAKEN`. With `field`, that object's flat names take its place, in each element if it lies in an array.

The steps below use the new names: `site_city`, not `site.city`. A map is flattened as an object is, but only
JSON and JSON Schema can have fields for its keys, so `check` refuses that for other outputs. There, use
`field`, or `write_json` on the map first.
""",
    options=FlattenOptions,
    example=Example(
        step="flatten: {separator: _}",
        before='{"id":7,"site":{"city":"Lyon","geo":{"lat":45.76}},"legs":[{"km":3}]}',
        after='{"id":7,"site_city":"Lyon","site_geo_lat":45.76,"legs":[{"km":3}]}',
    ),
    build=lambda options, context: [Flatten(options, context)],
)
