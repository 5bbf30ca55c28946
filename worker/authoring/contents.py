"""Gathers the values of a record by field for the audit, with all of an array's elements together."""

import json
from functools import lru_cache
from typing import TypeAlias

from worker.records.paths import FieldPath, Part
from worker.records.values import Value

# Where a value lies. Every position in an array is written as 0.
Place: TypeAlias = tuple[Part, ...]

MOST_FIELDS = 5_000
# The name under which a record's fields beyond MOST_FIELDS are gathered.
OVERFLOW = "*"


class Contents:
    def __init__(self, record: bytes) -> None:
        # Text, numbers and booleans. Nulls are left out.
        self.values: dict[Place, list[Value]] = {}
        # The names of the fields of each object.
        self.names: dict[Place, dict[str, None]] = {}
        self._fields = 0
        self._gather([json.loads(record)], ())

    def _gather(self, nodes: list[Value], place: Place) -> None:
        if values := [node for node in nodes if node is not None and type(node) not in (dict, list)]:
            self.values[place] = values
            if len(values) == len(nodes):
                return
        fields: dict[str, list[Value]] = {}
        elements: list[Value] = []
        for node in nodes:
            if type(node) is list:
                elements += node
            elif type(node) is dict and node:
                self.names.setdefault(place, {}).update(dict.fromkeys(node))
                for name, value in node.items():
                    if name not in fields and self._fields < MOST_FIELDS:
                        self._fields += 1
                        fields[name] = []
                    fields.setdefault(name if name in fields else OVERFLOW, []).append(value)
        for name, inside in fields.items():
            self._gather(inside, (*place, name))
        if elements:
            self._gather(elements, (*place, 0))


@lru_cache(4 * MOST_FIELDS)
def names_in(place: Place) -> tuple[str, ...]:
    return tuple(part for part in place if isinstance(part, str))


@lru_cache(4 * MOST_FIELDS)
def spelled(parts: tuple[Part, ...]) -> str:
    return str(FieldPath(parts))
