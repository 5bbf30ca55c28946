"""Applies the tags in a schema's registry metadata to the fields whose names match their patterns."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from worker.schemas.model import Field, Record, Schema, children_of, nodes_of

# Types that use one another can have exponentially many paths.
_MOST_PATHS = 100_000
_WILDCARDS = {"**": ".*", "*": "[^.]*", "?": "[^.]"}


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
