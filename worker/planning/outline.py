"""Outlines a record's shape before any is read, from a schema's fields and those that steps name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from worker.operations.effects import Effects, JsonText, Verdict
from worker.operations.operation import Operation
from worker.operations.spreads import Flattening
from worker.planning.plan import Branch
from worker.records.names import EVERY_FIELD
from worker.records.paths import EVERY_TOP_FIELD, FieldPath, Part
from worker.records.values import Value
from worker.schemas import model

# Stands for the fields of an object that nothing names.
OTHERS = "(any other)"
# Ends the path of a field whose text is parsed, and so may have any fields whatever its schema says.
_PARSED = "\0parsed"
# Ends the path of a field that a step adds to. If it is there at all, it is an object.
_OBJECT = "\0object"
_LONGEST_ARRAY = 20


class Element(dict[str, Value]):
    """In an example, an object that stands for each element of what a schema says is an array."""

    def copy(self) -> "Element":
        return Element(self)


@dataclass
class Outline:
    """A field: the fields within it, and how many of its elements are told apart."""

    # By the name in lower case, with its first spelling.
    fields: "dict[str, tuple[str, Outline]]" = field(default_factory=dict)
    length: int = 0
    is_open: bool = True  # It may have fields that are not known.
    is_array: bool = False  # Its schema allows arrays, and no object.

    def child(self, name: str) -> "Outline":
        return self.fields.setdefault(name.lower(), (name, Outline()))[1]

    def add_all(self, paths: Iterable[FieldPath]) -> None:
        # A `*` reaches the fields that the other paths name, so it comes after them.
        for path in sorted(
            paths,
            key=lambda path: (
                _OBJECT in path.parts,
                _PARSED not in path.parts,
                path.parts.count(EVERY_FIELD),
            ),
        ):
            self._add(path.parts)

    def _add(self, parts: tuple[Part, ...]) -> None:
        if not parts:
            return
        if isinstance(head := parts[0], int):
            self.length = min(_LONGEST_ARRAY, max(self.length, head + 2))
            self._add(parts[1:])
        elif head == _PARSED:
            self.is_open = True
        elif head == _OBJECT:
            self._add(() if self.fields else (OTHERS,))
        elif head == EVERY_FIELD:
            if self.is_open:
                self.child(OTHERS)
            for _, inner in self.fields.values():
                inner._add(parts[1:])
        elif (self.is_open and _OBJECT not in parts) or head.lower() in self.fields:
            self.child(head)._add(parts[1:])

    def describe(self, schema: model.Schema, within: tuple[model.Schema, ...] = ()) -> None:
        self.is_open = schema in within
        for branch in () if schema in within else model.branches_of(schema):
            if isinstance(branch, model.Array):
                self.describe(branch.items, (*within, schema))
            elif isinstance(branch, model.Map) or branch in within:
                self.is_open = True
            elif isinstance(branch, model.Record):
                self.is_open |= branch.others is not None
                for declared in branch.fields:
                    self.child(declared.name).describe(declared.schema, (*within, branch))
        kinds = set(map(type, model.branches_of(schema)))
        self.is_array = model.Array in kinds and not kinds & {model.Map, model.Record}

    def has(self, names: tuple[str, ...]) -> bool | None:
        """Whether a field lies at this path. None if it may be one of those that are not known."""
        if not names:
            return True
        if known := self.fields.get(names[0].lower()):
            return known[1].has(names[1:])
        return None if self.is_open else False

    def make_example(self, leaf: Callable[[FieldPath], Value], parts: tuple[Part, ...] = ()) -> Value:
        """A record of this shape, with what `leaf` makes of each path."""
        if self.length and not (parts and isinstance(parts[-1], int)):
            return [self.make_example(leaf, (*parts, index)) for index in range(self.length)]
        if parts and not self.fields:
            return leaf(FieldPath(parts))
        record = {name: inner.make_example(leaf, (*parts, name)) for name, inner in self.fields.values()}
        if self.is_open and OTHERS not in record:
            record[OTHERS] = leaf(FieldPath((*parts, OTHERS)))
        return Element(record) if self.is_array else record


class NamedFields:
    """The fields that the steps of some outputs name, followed back to where each comes from."""

    def __init__(self, branches: Iterable[Branch]) -> None:
        self.of_input: list[FieldPath] = []
        # By an operation's text, the fields that later steps name within the value that it writes.
        self.of_result: dict[str, Outline] = defaultdict(Outline)
        for branch in branches:
            self._follow_back(branch)

    @property
    def parsed(self) -> list[FieldPath]:
        """The input's fields whose text is parsed, each after those that hold it."""
        return [path.parent for path in self.of_input if path.parts[-1] == _PARSED]

    def input_outline(self, schema: model.Schema | None) -> Outline:
        outline = Outline()
        if schema:
            outline.describe(schema)
        outline.add_all(self.of_input)
        return outline

    def _follow_back(self, branch: Branch) -> None:
        # By their first names, since a thousand steps may name a thousand fields.
        wanted: dict[str, dict[FieldPath, None]] = defaultdict(dict)
        order: dict[FieldPath, int] = {}

        def want(paths: Iterable[FieldPath], step: int) -> None:
            for path in paths:
                if path.parts:
                    wanted[path.names[0].lower()][path] = None
                    order.pop(path, None)
                    order[path] = step

        def within(target: FieldPath) -> list[FieldPath]:
            is_named = target.parts and target.parts[0] != EVERY_FIELD
            groups = [wanted[target.names[0].lower()]] if is_named else wanted.values()
            return [path for group in groups for path in group if path.lies_in(target)]

        chain = branch.chain
        want(branch.reads, len(chain))
        for step, operation in reversed(list(enumerate(chain))):
            effects = operation.effects
            earlier = [
                old for move in effects.usual_moves for path in within(move.new) for old in move.before(path)
            ]
            if isinstance(flattening := effects.spread, Flattening):
                earlier = []
                for path in within(flattening.new):
                    if nested := _nested_forms(path, flattening, chain[:step]):
                        del wanted[path.names[0].lower()][path]
                        earlier += nested
            if effects.encoding is JsonText.PARSES:
                earlier += [FieldPath((*target.parts, _PARSED)) for target in effects.writes]
            elif effects.encoding is not JsonText.WRITES:
                for target in effects.writes:
                    inner = [path.below(len(target.names)) for path in within(target)]
                    self.of_result[operation.text].add_all(inner)
                for path in {path for target in effects.targets for path in within(target)}:
                    if effects.replaces(path):
                        del wanted[path.names[0].lower()][path]
            want(earlier, step)
            if effects.unwraps or (effects.spread and effects.spread.old != EVERY_TOP_FIELD):
                want([FieldPath((*effects.moves[0].old.parts, OTHERS))], step)
            want(_named(effects), step)
            parents = [path.parent for path in effects.targets if effects.creates and path.names[1:]]
            want([FieldPath((*parent.names, _OBJECT)) for parent in parents], step)
        left = {path for group in wanted.values() for path in group}
        self.of_input += [path for path in branch.input_reads if path.parts]
        self.of_input += sorted(filter(left.__contains__, order), key=order.__getitem__)


def _nested_forms(path: FieldPath, flattening: Flattening, above: Sequence[Operation]) -> list[FieldPath]:
    """Of the many paths that give one flat name, those of which the pipeline speaks."""
    forms = flattening.before(path)
    named = [field for step in above for field in (*_named(step.effects), *step.effects.targets)]
    named = [field for field in (*named, flattening.old) if field.parts and EVERY_FIELD not in field.parts]
    # The form that goes deepest into a named field, and of those the one with the fewest objects.
    depths = {
        form: max((len(field.names) for field in named if form.lies_in(field)), default=0) for form in forms
    }
    deepest = max(depths.values(), default=0)
    is_spoken_of = deepest > len(flattening.holder.names)
    return [form for form in forms if depths[form] == deepest][:1] if is_spoken_of else []


def _named(effects: Effects) -> tuple[FieldPath, ...]:
    # An aggregate keeps only the fields that it makes, which are not the input's.
    removed = effects.removal.names if effects.removal and effects.stops is not Verdict.ABSORBED else ()
    return (*effects.sources, *removed, *(() if effects.creates else effects.writes))
