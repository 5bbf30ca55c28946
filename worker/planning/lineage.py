"""Where each field of an output comes from, and what becomes of each field of the input."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from worker.formats.json import encode_value
from worker.planning.plan import Branch, Plan
from worker.planning.trace import Computed, Placeholder, Tracer
from worker.processors.operation import Calculation, Computation, Operation
from worker.records.paths import FieldPath, Part, leaves
from worker.records.values import Record, Value
from worker.schemas import model
from worker.sql.expression import Expression

# Stands for the fields of an object that nothing names.
OTHERS = "\0"
_LONGEST_ARRAY = 20


@dataclass(eq=False)
class InputField(Placeholder):
    path: FieldPath
    value: Value = None


class Fate(NamedTuple):
    path: FieldPath
    what: Literal["kept", "renamed", "replaced", "hashed", "added", "removed"]
    how: str = ""


@dataclass
class _Outline:
    """What is known of a field: the fields within it, and how many elements are told apart."""

    fields: "dict[str, tuple[str, _Outline]]" = field(default_factory=dict)
    length: int = 0
    is_open: bool = True  # It may have fields that are not known.

    def child(self, name: str) -> "_Outline":
        return self.fields.setdefault(name.lower(), (name, _Outline()))[1]

    def add(self, parts: tuple[Part, ...]) -> None:
        if parts and isinstance(parts[0], int):
            self.length = min(_LONGEST_ARRAY, max(self.length, parts[0] + 2))
            self.add(parts[1:])
        elif parts and (self.is_open or str(parts[0]).lower() in self.fields):
            self.child(str(parts[0])).add(parts[1:])

    def describe(self, schema: model.Schema, within: tuple[model.Schema, ...] = ()) -> None:
        self.is_open = schema in within or any(
            isinstance(each, model.Map) for each in model.branches_of(schema)
        )
        for branch in () if schema in within else model.branches_of(schema):
            if isinstance(branch, model.Array):
                self.describe(branch.items, (*within, schema))
            elif isinstance(branch, model.Record) and branch in within:
                self.is_open = True
            elif isinstance(branch, model.Record):
                for each in branch.fields:
                    self.child(each.name).describe(each.schema, (*within, branch))

    def specimen(self, leaf: Callable[[FieldPath], Value], parts: tuple[Part, ...] = ()) -> Value:
        if self.length and not (parts and isinstance(parts[-1], int)):
            return [self.specimen(leaf, (*parts, index)) for index in range(self.length)]
        if parts and not self.fields:
            return leaf(FieldPath(parts))
        record = {name: inner.specimen(leaf, (*parts, name)) for name, inner in self.fields.values()}
        return record | ({OTHERS: leaf(FieldPath((*parts, OTHERS)))} if self.is_open else {})


def outlined_input(branch: Branch, schema: model.Schema | None) -> Record:
    """The schema's fields, or without one all those that the steps on the way to an output name."""
    outline, made = _Outline(), list[FieldPath]()
    if schema:
        outline.describe(schema)
    for operation in [*branch.chain, None]:
        named = _named(operation) if operation else branch.key.reads if branch.key else ()
        for path in named:
            if not any(map(path.lies_in, made)):
                outline.add(path.parts)
        made += _made(operation) if operation else []
    record: Record = outline.specimen(InputField)
    return record


def sampled_input(value: Value, parts: tuple[Part, ...] = ()) -> Value:
    if isinstance(value, dict):
        return {name: sampled_input(each, (*parts, name)) for name, each in value.items()}
    if isinstance(value, list):
        return [sampled_input(each, (*parts, index)) for index, each in enumerate(value)]
    return None if value is None else InputField(FieldPath(parts), value)


def _named(operation: Operation) -> tuple[FieldPath, ...]:
    effects = operation.effects
    removed = effects.removal.names if effects.removal else ()
    return (*effects.sources, *removed, *(() if effects.creates else effects.writes))


def _made(operation: Operation) -> tuple[FieldPath, ...]:
    return operation.effects.targets


class _LineageTracer(Tracer):
    def __init__(self, plan: Plan) -> None:
        self._paths = [path for each in plan.operations for path in (*_named(each), *_made(each))]
        self._paths += [path for formula in plan.formulas for path in formula.reads]

    def compute(self, computation: Computation, *values: Value) -> Value:
        computed = super().compute(computation, *values)
        outline = _Outline()
        for target in _made(self.operation) if self.operation else ():
            for path in self._paths:
                if path.lies_in(target):
                    outline.add(path.names[len(target.names) :])
        return outline.specimen(lambda path: computed) if outline.fields else computed

    def metadata(self, names: tuple[str, ...]) -> Value:
        return None  # Which, unlike a placeholder, any field can be read from.


@dataclass
class Lineage:
    fates: list[Fate]
    # The input's fields that do not arrive as themselves.
    hidden: list[InputField]


def lineage(plan: Plan, branch: Branch, specimen: Record) -> Lineage:
    """Raises RecordError if a record like the specimen would fail."""
    result = _LineageTracer(plan).trace_branch(branch, specimen, branch.chain).record
    before = {path for path, _ in leaves(specimen)}
    fates = [_fate(path, leaf, path in before) for path, leaf in _all_leaves(result)]
    arrived = [leaf for _, leaf in _all_leaves(result)]
    present = {id(leaf) for leaf in arrived}
    hidden = [
        leaf for _, leaf in _all_leaves(specimen) if isinstance(leaf, InputField) and id(leaf) not in present
    ]
    listed = {fate.path: _inputs(leaf) for fate, leaf in zip(fates, arrived, strict=True)}
    for each in hidden:
        if each.path not in listed:
            users = [str(path) for path, inputs in listed.items() if each in inputs]
            fates.append(Fate(each.path, "removed", f"but goes into {', '.join(users)}" if users else ""))
    return Lineage(fates, hidden)


def _all_leaves(record: Record) -> Iterator[tuple[FieldPath, Value]]:
    for path, leaf in leaves(record):
        if isinstance(leaf, list) and any(isinstance(each, Placeholder) for each in leaf):
            yield from ((FieldPath((*path.parts, index)), each) for index, each in enumerate(leaf))
        else:
            yield path, leaf


def _fate(path: FieldPath, leaf: Value, was_there: bool) -> Fate:
    if isinstance(leaf, InputField):
        return (
            Fate(path, "kept")
            if leaf.path.names == path.names
            else Fate(path, "renamed", f"from {leaf.path}")
        )
    what: Literal["replaced", "added"] = "replaced" if was_there else "added"
    if not isinstance(leaf, Computed):
        return Fate(path, what, encode_value(leaf).decode())
    computation = leaf.computation
    if isinstance(computation, Calculation) and computation.treatment.hidden:
        return Fate(
            path,
            "hashed",
            f"{computation.text} of {', '.join(str(each.path) for each in _inputs(leaf))}",
        )
    return Fate(
        path,
        "hashed" if isinstance(computation, Expression) and computation.digest_of else what,
        computation.text,
    )


def _inputs(value: Value) -> list[InputField]:
    if isinstance(value, Computed):
        is_row = not isinstance(value.computation, Calculation | Expression)
        return [] if is_row else _inputs(list(value.arguments))
    if isinstance(value, dict | list):
        return [
            each for part in (value.values() if isinstance(value, dict) else value) for each in _inputs(part)
        ]
    return [value] if isinstance(value, InputField) else []
