"""Writes a derived schema as a JSON Schema of draft 7 that refers to no other."""

from collections import Counter
from dataclasses import replace
from itertools import count
from typing import Any

from worker.formats.json_schema.keywords import NOTES, SCALARS, SPELLING, UNTYPED, for_connect
from worker.records import types
from worker.records.paths import MISSING
from worker.schemas.combining import alike
from worker.schemas.model import (
    NOTHING,
    UNSEEN,
    Array,
    Attributes,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    children_of,
    is_any,
    is_null,
    is_nullable,
    new_name,
    nodes_of,
    records_by_name,
)

_DEFINITIONS: dict[types.DataType, Attributes] = {
    **{kind: {"type": "integer"} for kind in types.INTEGER_BITS},
    **{kind: {"type": name} for name, kind in SCALARS.items()},
    types.FLOAT: {"type": "number"},
    types.BINARY: {"type": "string", "contentEncoding": "base64"},
    types.DATE: {"type": "string", "format": "date"},
    types.TIMESTAMP: {"type": "string", "format": "date-time"},
}
_JSON_TYPES = ("null", "boolean", "number", "string", "array", "object")


def render(schema: Schema, source: Schema | None, *, plain: bool = False) -> Attributes:
    """Writes a JSON Schema, spelled like the input's. With `plain`, each type has just one spelling."""
    renderer = _JsonSchemaRenderer(schema, source, plain)
    root = renderer.definition(schema, is_root=True)
    title = {"title": schema.name} if isinstance(schema, Record) and schema.name else {}
    shared = {"definitions": renderer.definitions} if renderer.definitions else {}
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | title | root | shared


class _JsonSchemaRenderer:
    def __init__(self, root: Schema, source: Schema | None, plain: bool) -> None:
        self._plain = plain
        self._originals = records_by_name(source)
        # A union is written out wherever it is used, so each use of it is one of its branches.
        places = [
            child for node in nodes_of(root) if not isinstance(node, Union) for child in children_of(node)
        ]
        self._uses = Counter(branch for place in (root, *places) for branch in branches_of(place))
        self._references: dict[Schema, str] = {root: "#"}
        self._names: set[str] = set()
        self.definitions: Attributes = {}

    def definition(self, schema: Schema, *, is_root: bool = False) -> Attributes:
        if isinstance(schema, Scalar):
            return _scalar(schema)
        if not is_root and schema in self._references:
            return {"$ref": self._references[schema]}
        if is_root or self._uses[schema] < 2 or isinstance(schema, Union):
            return self._container(schema)
        # What is used twice is defined once, which also ends recursion.
        name = new_name((schema.name if isinstance(schema, Record) else None) or "Type", self._names)
        self._references[schema] = f"#/definitions/{name}"
        self.definitions[name] = self._container(schema)
        return {"$ref": self._references[schema]}

    def _container(self, schema: Record | Array | Map | Union) -> Attributes:
        match schema:
            case Record():
                return self._record(schema)
            case Array():
                return self._array(schema)
            case Map():
                others = self.definition(schema.items) or True
                return self._for_connect(schema) | {"type": "object", "additionalProperties": others}
        return self._union(schema)

    def _union(self, schema: Union) -> Attributes:
        if any(map(is_any, schema.branches)):
            return {}
        nulls = [branch for branch in schema.branches if isinstance(branch, Scalar) and is_null(branch)]
        spelling = nulls[0].attributes.get(SPELLING) if nulls else None
        word = spelling if spelling != UNTYPED and len(schema.branches) == 2 and not self._plain else None
        if word:
            is_first = nulls[0].attributes["is_first"]
            schema = replace(
                schema, branches=sorted(schema.branches, key=lambda member: is_null(member) != is_first)
            )
        if schema.nulled:
            # A field that a step set to null keeps its old type, so that the schemas stay compatible.
            kinds = list(dict.fromkeys(map(_type_name, schema.branches)))
            return {word: [{"type": kind} for kind in kinds]} if word else {"type": kinds}
        branches = [self.definition(branch) for branch in schema.branches]
        if spelling == UNTYPED and (untyped := self._untyped(schema, branches)):
            return untyped
        if word:
            return {word: branches}  # Connect's converter looks for a type's name in its branch.
        if len(branches) < 2:
            return branches[0] if branches else {"not": {}}
        others = [definition for definition in branches if definition != {"type": "null"}]
        if len(others) == 1 and "type" in others[0] and not others[0].keys() & {"enum", "const"}:
            return others[0] | {"type": [others[0]["type"], "null"]}
        # Never oneOf: the field that told two branches apart may have gone.
        return {"anyOf": branches}

    def _untyped(self, schema: Union, branches: list[Attributes]) -> Attributes | None:
        """Writes an object or an array whose schema states no type, and so lets other types pass."""
        if not (
            kinds := {_type_name(branch) for branch in schema.branches if not isinstance(branch, Scalar)}
        ):
            return None
        described = [branch for branch in branches if branch != {"type": "null"}]
        if len(described) == 1 and "type" in described[0] and not self._plain:
            return {word: value for word, value in described[0].items() if word != "type"}
        rest = [{"type": kind} for kind in _JSON_TYPES if kind not in kinds]
        return {"anyOf": described + rest}

    def _for_connect(self, schema: Record | Array | Map) -> Attributes:
        return {} if self._plain else for_connect(schema.attributes)

    def _array(self, schema: Array) -> Attributes:
        kept = {word: setting for word, setting in schema.attributes.items() if word in (*NOTES, "maxItems")}
        # Removing fields can make elements equal, and `keep` can take elements out.
        if all(isinstance(branch, Scalar) and not is_any(branch) for branch in branches_of(schema.items)):
            kept = {
                word: value for word, value in schema.attributes.items() if not word.startswith("connect.")
            }
        return kept | self._for_connect(schema) | {"type": "array", "items": self.definition(schema.items)}

    def _record(self, record: Record) -> Attributes:
        definition = {word: value for word, value in record.attributes.items() if word in NOTES}
        properties = {field.name: self._field(field) for field in record.fields}
        if not self._plain:
            for name, index in _connect_indexes(record).items():
                properties[name] = properties[name] | {"connect.index": index}
        definition |= self._for_connect(record) | {"type": "object", "properties": properties}
        if required := [member.name for member in record.fields if _is_required(member)]:
            definition["required"] = required
        others = self.definition(record.others) if record.others else False
        if others != {}:
            definition["additionalProperties"] = others
        original, samples = self._originals.get(record.name, NOTHING), record.attributes.get("examples", ())
        if examples := [
            kept for example in samples if (kept := self._untouched(example, record, original)) is not MISSING
        ]:
            definition["examples"] = examples
        if (default := self._untouched(record.attributes.get("default"), record, original)) not in (
            MISSING,
            None,
        ):
            definition["default"] = default
        return definition

    def _field(self, field: Field) -> Attributes:
        schema, parsed = field.schema, field.attributes.get("parsed")
        if parsed and not self._plain:
            if "subschema" in field.attributes and alike(schema, parsed):
                return dict(field.attributes["subschema"])
            schema = _with_map_mark(schema, parsed)
        definition = self.definition(schema)
        return definition if "$ref" in definition else field.attributes.get("notes", {}) | definition

    def _untouched(self, sample: Any, schema: Schema, original: Schema) -> Any:
        """Returns a default or an example without what steps have removed or replaced, or else MISSING."""
        now, before = (
            [branch for branch in branches_of(version) if not is_null(branch)]
            for version in (schema, original)
        )
        if len(now) != 1 or len(before) != 1 or (isinstance(schema, Union) and schema.nulled):
            return MISSING
        match now[0], before[0], sample:
            case Record() as record, Record() as old, dict():
                new, was = (
                    {field.name: field.schema for field in version.fields} for version in (record, old)
                )
                parts = {
                    name: self._untouched(sample[name], new[name], was[name])
                    for name in sample
                    if name in new and name in was
                }
                return {name: part for name, part in parts.items() if part is not MISSING}
            case Array() as array, Array() as earlier, list() if array.restricted:
                items = [self._untouched(item, array.items, earlier.items) for item in sample]
                return MISSING if MISSING in items else items
            case Scalar() as scalar, same, _ if scalar is same and not isinstance(sample, dict | list):
                return MISSING if is_any(scalar) else sample
        return MISSING


def _connect_indexes(record: Record) -> dict[str, int]:
    """Returns each field's `connect.index`, with new fields last.

    Connect orders fields by index, and loses one of two fields that share an index.
    """
    stated = {field.name: field.attributes.get("index") for field in record.fields}
    if not (known := {name: index for name, index in stated.items() if isinstance(index, int)}):
        return {}
    following = count(max(known.values()) + 1)
    return {name: known[name] if name in known else next(following) for name in stated}


def _with_map_mark(schema: Schema, parsed: Schema) -> Schema:
    """Marks an array as Connect's map again, since an array loses its attributes when a step enters it."""
    arrays = [branch for branch in branches_of(parsed) if isinstance(branch, Array)]
    if not (arrays and (mark := for_connect(arrays[0].attributes))):
        return schema

    def marked(branch: Schema) -> Schema:
        if isinstance(branch, Array) and isinstance(entry := branch.items, Record):
            is_map = {field.name for field in entry.fields} == {"key", "value"}
            return replace(branch, attributes=branch.attributes | mark) if is_map else branch
        return branch

    return (
        replace(schema, branches=[*map(marked, schema.branches)])
        if isinstance(schema, Union)
        else marked(schema)
    )


def _is_required(field: Field) -> bool:
    """Whether to list a field as required. A new nullable one is not, so that older records still fit."""
    return not field.optional and bool(field.attributes or not is_nullable(field.schema))


def _scalar(schema: Scalar) -> Attributes:
    if schema is UNSEEN:
        return {"type": ["null"]}  # As a list, to which a registry lets the real type be added.
    if is_any(schema) or is_null(schema):
        return {"type": "null"} if is_null(schema) else {}
    if isinstance(schema.type, types.DecimalType | types.MapType):
        return {"type": "number" if isinstance(schema.type, types.DecimalType) else "object"}
    return schema.attributes or _DEFINITIONS.get(schema.type) or {"type": "string"}


def _type_name(schema: Schema) -> str:
    return (
        str(_scalar(schema)["type"])
        if isinstance(schema, Scalar)
        else "array"
        if isinstance(schema, Array)
        else "object"
    )
