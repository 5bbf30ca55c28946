"""Applies the tags in a schema's registry metadata to its fields, and finds the fields that have a tag."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from worker.records.errors import SetupError
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath, Part
from worker.schemas.model import Array, Field, Map, Record, Schema, children_of, is_null, nodes_of

# The tags that Confluent recommends for personal data.
PERSONAL_TAGS = frozenset({"PII", "PHI", "PCI", "SENSITIVE", "PRIVATE"})

# Types that use one another can have exponentially many paths.
_MOST_PATHS = 100_000
_MOST_TAGGED = 10_000
_WILDCARDS = {"**": ".*", "*": "[^.]*", "?": "[^.]"}


class TaggedField(NamedTuple):
    path: FieldPath  # A `*` stands for the keys of a map.
    tag: str  # In upper case.
    recurs: bool  # It lies in a type that holds itself, and so at ever deeper paths too.


class _Place(NamedTuple):
    """A schema at one path, with the tags of the fields that lead there."""

    schema: Schema
    parts: tuple[Part, ...] = ()  # A 0 stands for the elements of an array.
    tags: frozenset[str] = frozenset()
    within: tuple[Schema, ...] = ()


def tag_fields(schema: Schema, tags: tuple[tuple[str, str], ...]) -> None:
    """Adds each tag to the fields that its pattern matches, as `namespace.Record.field` or as `$.a.b`."""
    if not tags:
        return
    patterns = [(_compiled(pattern), tag) for pattern, tag in tags]
    records = [node for node in nodes_of(schema) if isinstance(node, Record)]
    by_type = ((f"{record.name}.{field.name}", field) for record in records for field in record.fields)
    for name, field in chain(by_type, islice(_by_path(schema, "$", ()), _MOST_PATHS)):
        field.tags |= {tag for pattern, tag in patterns if pattern.fullmatch(name)}


def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\*\*|[*?])", pattern)
    return re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces))


def _by_path(schema: Schema, path: str, within: tuple[Schema, ...]) -> Iterator[tuple[str, Field]]:
    if schema in within:
        return
    if isinstance(schema, Record):
        for field in schema.fields:
            yield f"{path}.{field.name}", field
            yield from _by_path(field.schema, f"{path}.{field.name}", (*within, schema))
    else:
        for child in children_of(schema):
            yield from _by_path(child, path, within)


def tagged_fields(schema: Schema, tags: frozenset[str]) -> list[TaggedField]:
    """The fields that have one of these tags, and all that lie in them, by paths without positions."""
    found = _tagged(schema, tags, 0, lambda place: True)
    return list(dict.fromkeys(field._replace(path=FieldPath(field.path.names)) for field in found))


def tagged_values(schema: Schema, tags: frozenset[str], depth: int) -> list[TaggedField]:
    """The plain values under one of these tags. A type that holds itself is followed past `depth`."""
    return _tagged(schema, tags, depth, _is_value)


def value_paths(schema: Schema) -> list[FieldPath]:
    """The paths of a schema's plain values, or of very many of them."""
    places = islice(_places(_Place(schema), 0, lambda place: True), _MOST_TAGGED)
    return list(dict.fromkeys(FieldPath(place.parts) for place in places if place.parts and _is_value(place)))


def _is_value(place: _Place) -> bool:
    return not (children_of(place.schema) or is_null(place.schema))


def _tagged(
    schema: Schema, tags: frozenset[str], depth: int, is_wanted: Callable[[_Place], bool]
) -> list[TaggedField]:
    @cache
    def holds_any(node: Schema) -> bool:
        fields = (field for inner in nodes_of(node) if isinstance(inner, Record) for field in inner.fields)
        return any(tag.upper() in tags for field in fields for tag in field.tags)

    places = _places(_Place(schema), depth, lambda place: bool(place.tags & tags) or holds_any(place.schema))
    found: dict[TaggedField, None] = {}
    for count, place in enumerate(places):
        if count > _MOST_PATHS or len(found) > _MOST_TAGGED:
            raise SetupError(f"the input's schema has tagged fields at more than {_MOST_TAGGED:,} paths")
        recurs = len(set(place.within)) < len(place.within)
        for tag in sorted(place.tags & tags) if is_wanted(place) else ():
            found[TaggedField(FieldPath(place.parts), tag, recurs)] = None
    return list(found)


def _places(place: _Place, depth: int, enters: Callable[[_Place], bool]) -> Iterator[_Place]:
    schema, parts, tags, within = place
    rounds = within.count(schema)
    if not enters(place) or (rounds > 1 and len(FieldPath(parts).names) > depth) or rounds > depth + 1:
        return
    yield place
    within = (*within, schema)
    fields = schema.fields if isinstance(schema, Record) else []
    for field in fields:
        own = {tag.upper() for tag in field.tags}
        yield from _places(_Place(field.schema, (*parts, field.name), tags | own, within), depth, enters)
    inner = (*parts, EVERY_FIELD) if isinstance(schema, Record | Map) else parts
    if isinstance(schema, Array) and parts[-1:] != (0,):
        inner = (*parts, 0)
    for child in children_of(schema)[len(fields) :]:
        yield from _places(_Place(child, inner, tags, within), depth, enters)
