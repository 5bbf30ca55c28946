"""Writes a schema as the JSON text of an Avro schema, with one definition for each name."""

import json
import re
from typing import Any

from worker.formats.avro.parsing import full_name, namespace_of
from worker.formats.avro.types import definition_of, kind_of, union_tag
from worker.formats.unsupported_types import naming_field
from worker.records.errors import RecordError
from worker.records.types import describe
from worker.schemas.combining import alike
from worker.schemas.model import (
    Array,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    nodes_of,
    records_by_name,
)

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def render(schema: Schema, source: Schema | None = None, root_name: str = "Value") -> str:
    """Returns the text of the Avro schema.

    Where steps have made several types from one type of `source`, the unchanged one keeps its name. The
    others move to a namespace that is named after their field. Avro matches records by their short names, so
    old data stays readable.
    """
    return json.dumps(
        _AvroRenderer(schema, source).definition(schema, "", (root_name,)), separators=(",", ":")
    )


class _AvroRenderer:
    def __init__(self, root: Schema, source: Schema | None) -> None:
        originals = records_by_name(source)
        self._owners: dict[str, Schema] = {root.name: root} if isinstance(root, Record) and root.name else {}
        for node in nodes_of(root):
            if isinstance(node, Record) and node.name in originals and alike(node, originals[node.name]):
                self._owners.setdefault(str(node.name), node)
        self._defined: list[tuple[Schema, str]] = []

    def definition(self, schema: Schema, namespace: str, path: tuple[str, ...]) -> Any:
        match schema:
            case Union():
                with naming_field(path[1:]):
                    _check_branches(schema)
                return [self.definition(branch, namespace, path) for branch in schema.branches]
            case Array():
                items = self.definition(schema.items, namespace, path)
                return schema.attributes | {"type": "array", "items": items}
            case Map():
                return schema.attributes | {
                    "type": "map",
                    "values": self.definition(schema.items, namespace, path),
                }
            case Scalar(name=None):
                with naming_field(path[1:]):
                    return kind_of(schema) if len(definition_of(schema)) == 1 else definition_of(schema)
        known = [name for node, name in self._defined if schema.name and alike(node, schema)]
        # From inside a namespace there is no way to refer to a name that has none.
        if usable := [name for name in known if "." in name or not namespace]:
            return usable[0]
        name = self._name(schema, namespace, path, is_taken=bool(known))
        self._defined.append((schema, name))
        definition = {"type": "record"} | schema.attributes
        if "name" not in definition or full_name(definition, namespace) != name:
            definition |= {"name": name.rpartition(".")[2], "namespace": namespace_of(name)}
        if isinstance(schema, Record):
            definition["fields"] = [
                {"name": _checked(field.name), "type": None}
                | field.attributes
                | {"type": self.definition(field.schema, namespace_of(name), (*path, field.name))}
                for field in schema.fields
            ]
        return definition

    def _name(self, schema: Record | Scalar, namespace: str, path: tuple[str, ...], is_taken: bool) -> str:
        if schema.name and not is_taken and alike(self._owners.setdefault(schema.name, schema), schema):
            return schema.name
        if schema.name:
            parts = [namespace_of(schema.name), *path[1:], schema.name.rpartition(".")[2]]
        else:
            parts = [namespace, "_".join(part[:1].upper() + part[1:] for part in path[1:] or path)]
        name = ".".join(filter(None, parts))
        while name in self._owners:
            name += "_"
        self._owners[name] = schema
        return name


def _check_branches(union: Union) -> None:
    seen: dict[str, Scalar] = {}
    for branch in union.branches:
        if (
            isinstance(branch, Scalar)
            and (earlier := seen.setdefault(union_tag(branch), branch)) is not branch
        ):
            raise RecordError(
                "AVRO_TYPE",
                f"a field would be {describe(earlier.type)} in some records and {describe(branch.type)} in "
                "others, which one Avro union cannot hold; cast it to one type",
            )


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        problem = f"{name!r} cannot be the name of an Avro field; use letters, digits and '_'"
        raise RecordError("AVRO_NAME", problem)
    return name
