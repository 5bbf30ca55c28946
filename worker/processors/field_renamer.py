from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from worker.processors.declaration import Example, Processor, StepContext
from worker.processors.effects import Effects, Move
from worker.processors.operation import Operation, Scope
from worker.processors.options import Path
from worker.processors.spelling import check_destination
from worker.records.editing import Creates, in_common_parent, setter
from worker.records.names import NameTest
from worker.records.paths import FieldPath, finder
from worker.records.pruning import Listed, Removal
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
    def __init__(self, old: FieldPath, new: FieldPath, context: StepContext) -> None:
        self._case_sensitive = context.case_sensitive
        self.step = context.step
        self.text = f"rename {old} to {new}"
        self.rules = (context.rule(str(old), old),)
        self.effects = Effects(moves=(Move(old, new),), creates=Creates.MISSING_OR_NULL)
        self._edit = in_common_parent((old, new), context.case_sensitive, self._mover)

    def apply(self, record: Record, scope: Scope) -> Record:
        edited: Record = self._edit(record, None)
        return edited

    def _mover(self, paths: list[FieldPath]) -> Callable[[Record, Any], Value]:
        old, new = paths
        case_sensitive = self._case_sensitive
        find = finder(old.parts, case_sensitive)
        remove = Removal(
            [Listed(old.folded(case_sensitive), self.rules[0].found)], None, False, case_sensitive
        )
        put = setter(new.parts, case_sensitive)
        overwritten = NameTest.equal_to(new.names[0], case_sensitive)
        stays_in_place = len(old.parts) == len(new.parts) == 1

        def move(node: Record, _: Any) -> Value:
            if (rest := remove.apply(node)) is node:
                return node
            value = find(node)
            if not stays_in_place:
                return put(rest, value)
            taken = overwritten.among(rest)
            renamed = node.copy()
            renamed.clear()
            for name in node:
                if name not in rest:
                    renamed[new.names[0]] = value
                elif name not in taken:
                    renamed[name] = node[name]
            return renamed

        return move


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
)
