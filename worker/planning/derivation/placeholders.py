"""Builds example records of placeholders that together stand for all the records of a schema.

No one record can: a union takes one branch, a field may be absent, and an array may be empty. Each such
choice along an operation's paths gets an example of its own. What no path enters stays one placeholder, which
also ends recursion.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from typing import Self, TypeAlias

from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import Part
from worker.records.values import MapValue, Value
from worker.schemas.combining import merged
from worker.schemas.model import (
    ANY,
    NOTHING,
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    is_any,
    is_null,
)
from worker.schemas.sql_types import schema_for

MOST_EXAMPLES = 2_000
MOST_COMBINATIONS = 500
LONGEST_ARRAY = 50
# The entries of a map, or the fields of an open record, that no path names.
ANY_KEY = "\0any"

# What is left of each path at some depth. An empty one has arrived, and looks no further in.
Paths: TypeAlias = Sequence[tuple[Part, ...]]
Position: TypeAlias = tuple[Hashable, ...]


@dataclass(eq=False)
class Opaque:
    """Stands for any value of a schema."""

    schema: Schema
    optional: bool = False  # The field that holds it may be absent.


class _RecordExample(dict[str, Value]):
    schema: Record

    def copy(self) -> Self:
        copy = type(self)(self)
        copy.schema = self.schema
        return copy


class _AnyObject(MapValue):
    """Stands for any JSON value, which it still is after an operation has changed it."""


class Choices:
    """An option for each choice in an example. Where none is given it takes the first, or else the last."""

    case_sensitive = False

    def __init__(self, given: dict[Position, int], *, emptiest: bool = False) -> None:
        self.given = given
        self._emptiest = emptiest
        self.met: dict[Position, int] = {}
        self.is_full = True  # Whether nothing that was chosen is null, absent or empty.

    def choose(self, position: Position, options: int, full: int = 1) -> int:
        """Picks one of `options` at a position. The first `full` options leave nothing out."""
        self.met[position] = options
        chosen = self.given.get(position, options - 1 if self._emptiest else 0)
        self.is_full = self.is_full and chosen < full
        return chosen

    def variants(self, positions: list[Position]) -> "list[Choices]":
        return [Choices(self.given | {at: option}) for at in positions for option in range(1, self.met[at])]

    def met_later(self) -> list[Position]:
        """The choices after the last that was given. Varying only these, no combination comes twice."""
        return list(takewhile(lambda at: at not in self.given, reversed(self.met)))

    def make_example(self, schema: Schema, paths: Paths, at: Position = ()) -> Value:
        if not any(paths):
            return Opaque(schema)
        match schema:
            case Union() if schema.branches:
                branches = sorted(schema.branches, key=is_null)
                chosen = self.choose(at, len(branches), sum(not is_null(branch) for branch in branches) or 1)
                return self.make_example(branches[chosen], paths, (*at, chosen))
            case Record():
                record = _RecordExample(self._fields(schema.fields, schema.others, paths, at))
                record.schema = schema
                return record
            case Map():
                return MapValue({} if self.choose(at, 2) else self._fields([], schema.items, paths, at))
            case Array():
                return self._elements(schema.items, paths, at)
            case Scalar() if is_any(schema):
                if any(path and isinstance(path[0], int) for path in paths) and not self.choose(at, 2):
                    return self._elements(ANY, paths, (*at, "array"))
                if not self.choose((*at, "is no object"), 2):
                    return _AnyObject(self._fields([], ANY, paths, (*at, "object")))
        return None if is_null(schema) else Opaque(schema)

    def _fields(self, fields: list[Field], others: Schema | None, paths: Paths, at: Position) -> Value:
        heads = [(path[0], path[1:]) for path in paths if path and isinstance(path[0], str)]
        if others:
            known = {fold(field.name, self.case_sensitive) for field in fields} | {ANY_KEY}
            named = [n for n in dict(heads) if n != EVERY_FIELD and fold(n, self.case_sensitive) not in known]
            fields = [
                *fields,
                Field(ANY_KEY, others),
                *(Field(name, others, optional=True) for name in named),
            ]
        within: dict[str, list[tuple[Part, ...]]] = {}
        for name, rest in heads:
            within.setdefault(fold(name, False), []).append(rest)
        values: dict[str, Value] = {}
        for field in fields:
            rests = within.get(fold(field.name, False), []) + within.get(EVERY_FIELD, [])
            if not rests:
                values[field.name] = Opaque(field.schema, field.optional)
            elif not (field.optional and self.choose((*at, field.name, "absent"), 2)):
                values[field.name] = self.make_example(field.schema, rests, (*at, field.name))
        return values

    def _elements(self, items: Schema, paths: Paths, at: Position) -> list[Value]:
        """Elements that are alike, elements that differ as much as they can, or ever fewer elements."""
        if not branches_of(items):
            return []
        indexes = [path[0] for path in paths if path and isinstance(path[0], int)]
        inner = [path[1:] if path and isinstance(path[0], int) else path for path in paths]
        longest = min(LONGEST_ARRAY, sum(index + 1 for index in indexes) + 1)
        chosen = self.choose(at, longest + 2)
        elements = [
            self.make_example(items, inner, (*at, "[]")) for _ in range(min(longest, longest + 1 - chosen))
        ]
        if chosen == 1:
            for extreme in (Choices({}), Choices({}, emptiest=True)):
                elements += [extreme.make_example(branch, inner) for branch in branches_of(items)]
        return elements


def all_choices() -> Iterator[Choices]:
    """Every option of every choice, and then their combinations for as long as there is room.

    Use each before asking for the next: what it met decides which come after it.
    """
    known: set[Position] = set()
    single = [Choices({})]
    for choices in single:
        if len(single) > MOST_EXAMPLES:
            problem = f"the step enters more than {MOST_EXAMPLES:,} branches of the schema"
            raise RecordError("SCHEMA_TOO_COMPLEX", problem)
        yield choices
        single += choices.variants([position for position in choices.met if position not in known])
        known.update(choices.met)
    if len(known) < 2:
        return
    yield Choices({}, emptiest=True)
    combined = [Choices({})]
    for choices in combined:
        yield choices
        if len(combined) < MOST_COMBINATIONS:
            combined += choices.variants(choices.met_later())


def schema_of(value: Value) -> Schema:
    """The schema of an example record that an operation has worked on."""
    if isinstance(value, Opaque):
        return value.schema
    if isinstance(value, _AnyObject):
        return ANY
    if isinstance(value, MapValue):
        return Map(reduce(merged, map(schema_of, value.values()), NOTHING))
    if isinstance(value, list):
        return Array(reduce(merged, map(schema_of, value), NOTHING))
    if not isinstance(value, dict):
        return schema_for(type_of(value))
    before = value.schema if isinstance(value, _RecordExample) else Record(None, [])
    record, known = Record(before.name, [], before.attributes), {field.name for field in before.fields}
    for name, inner in value.items():
        schema = schema_of(inner)
        if ANY_KEY in name or (schema is before.others and name not in known):
            record.others = merged(record.others or NOTHING, schema)
        else:
            record.fields.append(Field(name, schema, optional=isinstance(inner, Opaque) and inner.optional))
    return record
