"""The `field_remover` step: removes the listed fields, or all the others."""

from functools import partial
from typing import NoReturn, Self

from pydantic import Field, model_validator

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, FieldSelection
from worker.operations.operation import Operation
from worker.operations.options import Flag, Options, Paths
from worker.operations.scope import Calculation, Scope
from worker.operations.selection import Selection
from worker.records.editing import Assumes, RecordFunction
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.pruning import Listed, ObjectSearch, Pruning, Removal, Retention
from worker.records.types import NULL
from worker.records.values import Record


class KeepSelection(Selection):
    values: Paths = Field([], description="field paths that hold plain values, or arrays of them")


class RemoverOptions(Options):
    remove: Selection = Field(Selection.model_construct(), description="the fields that go")
    keep: KeepSelection = Field(KeepSelection.model_construct(), description="the only fields that stay")
    nested: Flag | None = Field(
        None, description="whether patterns apply at every depth; by default they do only under `remove`"
    )

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        self.exactly_one_of("keep", "remove")
        return self


class Prune(Operation):
    """Removes or keeps fields by name. It reads no value, so it is cheap and needs only the record."""

    def __init__(self, options: RemoverOptions, context: StepContext) -> None:
        self.step = context.step
        case_sensitive, keeps = context.case_sensitive, "keep" in options.model_fields_set
        selection = options.keep if keeps else options.remove
        plain = tuple(options.keep.values)
        names, patterns = (*selection.names, *plain), tuple(selection.patterns(case_sensitive))
        nested = bool(patterns) and (not keeps if options.nested is None else options.nested)
        self._has_regex = bool(selection.regexes)
        removal = FieldSelection(names, patterns, keeps, nested, plain)
        self.effects = Effects(removal=removal, hides=() if keeps else names)

        named = [context.rule(str(path), path) for path in names]
        self._patterns = [(context.rule(pattern.text), pattern.matches) for pattern in patterns]
        self.rules = (*named, *(rule for rule, _ in self._patterns))
        self.text = f"{'keep only' if keeps else 'remove'} {', '.join(rule.text for rule in self.rules)}"
        listed = [
            Listed(path.folded(case_sensitive), rule.found) for path, rule in zip(names, named, strict=True)
        ]
        side = Retention if keeps else Removal
        self._side = side(listed, self._matches_pattern if patterns else None, nested, case_sensitive)

    def apply(self, record: Record, scope: Scope) -> Record:
        prune = self._side.apply
        pruned: Record = scope.within_limits(prune, record) if self._has_regex else prune(record)
        return pruned

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return super().shortcut(assumes) if self._has_regex else Pruning(self._side)

    def _matches_pattern(self, name: str) -> bool:
        matching = [rule for rule, test in self._patterns if test(name)]
        for rule in matching:
            rule.found()
        return bool(matching)


class RefuseObjects(Operation):
    """Fails a record that has an object where `keep` lists a plain value."""

    def __init__(self, paths: list[FieldPath], context: StepContext) -> None:
        self.step = context.step
        self.text = "fail if a field that is kept as a value holds an object"
        self.effects = Effects(uses=tuple(paths), only_refuses_objects=True)
        # The planner's scopes never evaluate this, so a shape that they have made up is not refused.
        self._refusal = Calculation(self.text, NULL, _refuse)
        self._found: list[str] = []
        listed = [
            Listed(path.folded(context.case_sensitive), partial(self._found.append, str(path)))
            for path in paths
        ]
        self._search = ObjectSearch(listed, None, False, context.case_sensitive).search

    def apply(self, record: Record, scope: Scope) -> Record:
        self._search(record)
        if self._found:
            path = self._found[0]
            self._found.clear()
            scope.compute(self._refusal, path)
        return record


def _refuse(path: str) -> NoReturn:
    raise RecordError(
        "NOT_A_VALUE",
        f"{path} is kept as a plain value, but holds an object; list the fields in it that may leave, "
        f"as in {path}.NAME, or move it to `names` to keep all of it",
    )


def _build(options: RemoverOptions, context: StepContext) -> list[Operation]:
    prune = Prune(options, context)
    # The check comes first, since pruning moves the elements of arrays.
    return [RefuseObjects(options.keep.values, context), prune] if options.keep.values else [prune]


FIELD_REMOVER = Processor(
    name="field_remover",
    summary="Removes the listed fields, or all the others.",
    details="""
Give exactly one of `remove` and `keep`. A field is listed if any name or pattern matches it. A
missing field is no error, unless it is [a near miss](../pipelines.md#a-rule-never-misses-in-silence).

Under `keep`, `values` lists fields as `names` does, but only plain values and arrays of them may be
there. An object fails the record with `NOT_A_VALUE`, so a field cannot grow parts that nobody has reviewed.

Patterns test a field's own name. Under `remove` they apply at every depth and through arrays, and
under `keep` at the top level only: each is the side that lets less through. `nested` changes that.
A regex matches the whole name: `employee(-|_)?.*` takes `employeeID`, not `former_employeeID`.

Keeping a nested field keeps its parents and drops their other children. Removing `legs[0]` takes that
element out of its array.
""",
    options=RemoverOptions,
    example=Example(
        step="""
field_remover:
  remove: {names: [operator_name, site.zip_code], prefixes: [debug_]}
""",
        before='{"id":7,"operator_name":"Op 12","site":{"city":"Lyon","zip_code":"69001","debug_rssi":3}}',
        after='{"id":7,"site":{"city":"Lyon"}}',
    ),
    build=_build,
    hides_values=True,
)
