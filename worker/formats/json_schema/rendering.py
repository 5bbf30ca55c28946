"""Writes a derived schema as a JSON Schema of draft 7 that refers to no other."""

from collections import Counter
from typing import Any

from worker.formats.json_schema.keywords import NOTES, SCALARS
from worker.records import types
from worker.records.paths import MISSING
from worker.schemas.model import (
    NOTHING,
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
    types.NULL: {"type": "null"},
    types.FLOAT: {"type": "number"},
    types.BINARY: {"type": "string", "contentEncoding": "base64"},
    types.DATE: {"type": "string", "format": "date"},
    types.TIMESTAMP: {"type": "string", "format": "date-time"},
}


def render(schema: Schema, source: Schema | None) -> Attributes:
    renderer = _JsonSchemaRenderer(schema, source)
    root = renderer.definition(schema, is_root=True)
    title = {"title": schema.name} if isinstance(schema, Record) and schema.name else {}
    shared = {"definitions": renderer.definitions} if renderer.definitions else {}
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | title | root | shared


class _JsonSchemaRenderer:
    def __init__(self, root: Schema, source: Schema | None) -> None:
        self._originals = records_by_name(source)
        self._uses = Counter(child for node in nodes_of(root) for child in children_of(node))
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
                return {"type": "object", "additionalProperties": self.definition(schema.items) or True}
        return self._union(schema)

    def _union(self, schema: Union) -> Attributes:
        if any(map(is_any, schema.branches)):
            return {}
        if schema.nulled:
            # Its old type stays, so that the registry finds the schemas compatible.
            return {"type": list(dict.fromkeys(_type_name(each) for each in schema.branches))}
        branches = [self.definition(each) for each in schema.branches]
        if len(branches) < 2:
            return branches[0] if branches else {"not": {}}
        others = [each for each in branches if each != {"type": "null"}]
        if len(others) == 1 and "type" in others[0] and not others[0].keys() & {"enum", "const"}:
            return others[0] | {"type": [others[0]["type"], "null"]}
        # Never oneOf: the field that told two branches apart may have gone.
        return {"anyOf": branches}

    def _array(self, schema: Array) -> Attributes:
        kept = {word: each for word, each in schema.attributes.items() if word in (*NOTES, "maxItems")}
        # Removing fields can make elements equal, and `keep` can take elements out.
        if all(isinstance(each, Scalar) and not is_any(each) for each in branches_of(schema.items)):
            kept = schema.attributes
        return kept | {"type": "array", "items": self.definition(schema.items)}

    def _record(self, record: Record) -> Attributes:
        definition = {word: each for word, each in record.attributes.items() if word in NOTES}
        definition |= {
            "type": "object",
            "properties": {each.name: self._field(each) for each in record.fields},
        }
        if required := [each.name for each in record.fields if _is_required(each)]:
            definition["required"] = required
        others = self.definition(record.others) if record.others else False
        if others != {}:
            definition["additionalProperties"] = others
        original, samples = self._originals.get(record.name, NOTHING), record.attributes.get("examples", ())
        if examples := [
            kept for each in samples if (kept := self._untouched(each, record, original)) is not MISSING
        ]:
            definition["examples"] = examples
        if (default := self._untouched(record.attributes.get("default"), record, original)) not in (
            MISSING,
            None,
        ):
            definition["default"] = default
        return definition

    def _field(self, field: Field) -> Attributes:
        definition = self.definition(field.schema)
        return definition if "$ref" in definition else field.attributes.get("notes", {}) | definition

    def _untouched(self, sample: Any, schema: Schema, original: Schema) -> Any:
        """A default or an example without what steps have removed or replaced, or else MISSING."""
        now, before = ([each for each in branches_of(one) if not is_null(each)] for one in (schema, original))
        if len(now) != 1 or len(before) != 1 or (isinstance(schema, Union) and schema.nulled):
            return MISSING
        match now[0], before[0], sample:
            case Record() as record, Record() as old, dict():
                new, was = ({each.name: each.schema for each in one.fields} for one in (record, old))
                parts = {
                    name: self._untouched(sample[name], new[name], was[name])
                    for name in sample
                    if name in new and name in was
                }
                return {name: each for name, each in parts.items() if each is not MISSING}
            case Array() as array, Array() as earlier, list() if array.restricted:
                items = [self._untouched(each, array.items, earlier.items) for each in sample]
                return MISSING if MISSING in items else items
            case Scalar() as scalar, same, _ if scalar is same and not isinstance(sample, dict | list):
                return MISSING if is_any(scalar) else sample
        return MISSING


def _is_required(field: Field) -> bool:
    """A new field is not, so that the records from before it was added still fit."""
    return not field.optional and bool(field.attributes or not is_nullable(field.schema))


def _scalar(schema: Scalar) -> Attributes:
    if is_any(schema):
        return {}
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
