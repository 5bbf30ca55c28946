"""The `field_renamer` step: renames or moves fields."""

from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, Field

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects
from worker.operations.moves import Move
from worker.operations.moving import Mover
from worker.operations.operation import Operation
from worker.operations.options import Path
from worker.operations.path_syntax import check_destination
from worker.operations.scope import Scope
from worker.records.editing import Assumes, Creates, RecordFunction, in_common_parent
from worker.records.paths import FieldPath
from worker.records.values import Record, Value


def _unambiguous(renames: dict[FieldPath, FieldPath]) -> dict[FieldPath, FieldPath]:
    new_paths: set[FieldPath] = set()
    for old, new in renames.items():
        if old in new_paths:
            raise ValueError(
                f"{old} is a new name and then an old one, which can be read two ways; use two steps"
            )
        check_destination([old], new)
        new_paths.add(new)
    return renames


class Rename(Operation):
    """Moves one field."""

    def __init__(self, old: FieldPath, new: FieldPath, context: StepContext) -> None:
        self._case_sensitive = context.case_sensitive
        self.step = context.step
        self.text = f"rename {old} to {new}"
        self.rules = (context.rule(str(old), old),)
        self.effects = Effects(moves=(Move(old, new),), creates=Creates.MISSING_OR_NULL)
        self._edit = self.shortcut(Assumes.NOTHING)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit.apply(record, scope)
        return edited

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        def build(paths: list[FieldPath]) -> Callable[[Record, Scope], Value]:
            mover = Mover(paths[0], paths[1], self.rules[0], self._case_sensitive, assumes)
            return mover.shortcut if assumes else mover.apply

        return in_common_parent([*self.effects.moves[0]], self._case_sensitive, build, assumes)


FIELD_RENAMER = Processor(
    name="field_renamer",
    summary="Renames or moves fields.",
    details="""
It takes a mapping from old paths to new ones. A field that stays in its object keeps its place, and one
that moves goes last, creating the parents that are missing or null. A field that already has the new
name is overwritten. When both paths lie in one array, each element's field is renamed.
""",
    options=Annotated[dict[Path, Path], Field(min_length=1), AfterValidator(_unambiguous)],
    example=Example(
        step="field_renamer: {sensorId: sensor_id, site.city: city}",
        before='{"sensorId":"a7","site":{"id":4,"city":"Lyon"}}',
        after='{"sensor_id":"a7","site":{"id":4},"city":"Lyon"}',
    ),
    build=lambda renames, context: [Rename(old, new, context) for old, new in renames.items()],
    data_keys=("field_renamer",),
)
