"""Records of placeholders that stand for all the records of a schema.

No one record can: a union takes one branch, and an array may be empty. Each such choice that steps could
notice gets a specimen of its own. What no path enters stays one placeholder, which also ends recursion.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Self, TypeAlias

from worker.planning.plan import Plan
from worker.planning.trace import Placeholder
from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.values import MapValue, Value
from worker.schemas.combining import merged
from worker.schemas.model import NOTHING, Array, Field, Map, Record, Schema, Union, branches_of, is_null
from worker.schemas.sql_types import schema_for

MOST_SPECIMENS = 2_000
MOST_COMBINATIONS = 500
LONGEST_ARRAY = 50
# A map's entries that no step names.
ANY_KEY = "\0"

Position: TypeAlias = tuple[Hashable, ...]


@dataclass(eq=False)
class Leaf(Placeholder):
    schema: Schema


class RecordSpecimen(dict[str, Value]):
    schema: Record

    def copy(self) -> Self:
        copy = type(self)(self)
        copy.schema = self.schema
        return copy


class Entering:
    """Which fields a plan's paths go through. It goes by name alone, since steps can move fields."""

    def __init__(self, plan: Plan) -> None:
        effects = [each.effects for each in plan.operations]
        removals = [each.removal for each in effects if each.removal]
        paths = [path.parts for each in effects for path in (*each.sources, *each.targets)]
        paths += [path.parts for removal in removals for path in removal.names]
        paths += [names for formula in plan.formulas for names in formula.expression.references]
        # What is renamed is entered under another name.
        moved = [
            (*parts, "")
            for each in effects
            for old, new in each.moves
            for parts in (old.parts, new.parts[:-1])
        ]
        everything = paths + moved
        self.parents = {part.lower() for parts in everything for part in parts[:-1] if isinstance(part, str)}
        self.keys = list(
            dict.fromkeys(
                part for parts in everything for part in parts[1:] if isinstance(part, str) and part
            )
        )
        self.keys += [pattern.example for each in removals if each.keeps for pattern in each.patterns]
        self.depth = max(map(len, paths), default=0) + sum(map(len, moved))
        indexes = [part for parts in everything for part in parts if isinstance(part, int)]
        self.length = min(LONGEST_ARRAY, sum(index + 1 for index in indexes) + 1)


class World:
    """One set of choices. Where it has made none, it takes the first option, or else the last."""

    def __init__(self, entering: Entering, choices: dict[Position, int], emptiest: bool = False) -> None:
        self._entering = entering
        self.choices = choices
        self._emptiest = emptiest
        self.met: dict[Position, int] = {}

    def choose(self, position: Position, options: int) -> int:
        self.met[position] = options
        return self.choices.get(position, options - 1 if self._emptiest else 0)

    def variants(self, positions: list[Position]) -> "list[World]":
        others = [{position: option} for position in positions for option in range(1, self.met[position])]
        return [World(self._entering, self.choices | each) for each in others]

    def later_choices(self) -> list[Position]:
        """Those met after the last that it was given. Varying only these, no combination comes twice."""
        return list(takewhile(lambda position: position not in self.choices, reversed(self.met)))

    def enters(self, name: str) -> bool:
        return name.lower() in self._entering.parents

    def field(self, schema: Schema, name: str, position: Position, depth: int = 0) -> Value:
        if not self.enters(name) or depth >= self._entering.depth:
            return Leaf(schema)
        return self.specimen(schema, (*position, name), depth + 1)

    def specimen(self, schema: Schema, position: Position = (), depth: int = 0) -> Value:
        match schema:
            case Union() if schema.branches:
                branches = sorted(schema.branches, key=is_null)
                chosen = self.choose(position, len(branches))
                return self.specimen(branches[chosen], (*position, chosen), depth)
            case Record():
                record = RecordSpecimen(
                    {each.name: self.field(each.schema, each.name, position, depth) for each in schema.fields}
                )
                record.schema = schema
                return record
            case Array():
                return self._array(schema.items, position, depth)
            case Map():
                keys = [ANY_KEY, *self._entering.keys]
                # All the keys, all but one, or none.
                lacking = self.choose(position, len(keys) + 1)
                present = (
                    [] if lacking == len(keys) else [k for n, k in enumerate(keys) if not 0 < n == lacking]
                )
                return MapValue({key: self.field(schema.items, key, position, depth) for key in present})
        return None if is_null(schema) else Leaf(schema)

    def _array(self, items: Schema, position: Position, depth: int) -> list[Value]:
        """Elements that are alike, elements that differ as much as they can, or ever fewer elements."""
        longest, inner = self._entering.length, (*position, "[]")
        chosen = self.choose(position, longest + 2)
        elements = [self.specimen(items, inner, depth) for _ in range(min(longest, longest + 1 - chosen))]
        if chosen == 1:
            for world in (World(self._entering, {}), World(self._entering, {}, emptiest=True)):
                elements += [world.specimen(branch, inner, depth) for branch in branches_of(items)]
        return elements


def worlds(entering: Entering) -> Iterator[World]:
    """Every option of every choice, and then their combinations for as long as there is room.

    Use each world before asking for the next: what it met decides which come after it.
    """
    known: set[Position] = set()
    single = [World(entering, {})]
    for world in single:
        if len(single) > MOST_SPECIMENS:
            problem = f"the steps enter more than {MOST_SPECIMENS:,} branches of the schema"
            raise RecordError("SCHEMA_TOO_COMPLEX", problem)
        yield world
        single += world.variants([position for position in world.met if position not in known])
        known.update(world.met)
    yield World(entering, {}, emptiest=True)

    combined = [World(entering, {})]
    for world in combined:
        yield world
        if len(combined) < MOST_COMBINATIONS:
            combined += world.variants(world.later_choices())


def schema_of(value: Value) -> Schema:
    """The schema of a specimen that steps have worked on."""
    if isinstance(value, Leaf):
        return value.schema
    if isinstance(value, list | MapValue):
        items: Schema = NOTHING
        for item in value.values() if isinstance(value, MapValue) else value:
            items = merged(items, schema_of(item))
        return Map(items) if isinstance(value, MapValue) else Array(items)
    if isinstance(value, dict):
        fields = [Field(name, schema_of(each)) for name, each in value.items()]
        if isinstance(value, RecordSpecimen):
            return Record(value.schema.name, fields, value.schema.attributes)
        return Record(None, fields)
    return schema_for(type_of(value))
