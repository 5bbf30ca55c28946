"""Makes schemas from schemas: one that holds the values of two, or one with fields taken out at any depth."""

from collections.abc import Container
from dataclasses import replace

from worker.formats.avro.defaults import fitted_default
from worker.formats.avro.schema import (
    NULL,
    STRING,
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branch_name,
    branches_of,
    children_of,
    is_null,
    is_nullable,
    nodes_of,
    nullable,
)
from worker.formats.avro.sql_types import scalar_type
from worker.records.errors import RecordError
from worker.records.paths import MISSING
from worker.records.types import describe

# The type of the items of an array that is always empty.
NOTHING = Union([])


def alike(first: Schema, second: Schema, assumed: set[tuple[Schema, Schema]] | None = None) -> bool:
    """Whether one definition will do for both."""
    assumed = set() if assumed is None else assumed
    if first is second or (first, second) in assumed:
        return True
    assumed.add((first, second))
    if type(first) is not type(second) or _outline(first) != _outline(second):
        return False
    return all(alike(*pair, assumed) for pair in zip(children_of(first), children_of(second), strict=True))


def _outline(schema: Schema) -> object:
    match schema:
        case Scalar():
            return schema.kind, schema.name, {k: v for k, v in schema.attributes.items() if k != "type"}
        case Record():
            return schema.name, [
                (each.name, each.attributes.get("default", MISSING)) for each in schema.fields
            ]
    return len(children_of(schema))


def merged(first: Schema, second: Schema, made: dict[tuple[Schema, Schema], Record] | None = None) -> Schema:
    made = {} if made is None else made
    if first is second:
        return first
    branches = {branch_name(branch): branch for branch in branches_of(first)}
    for branch in branches_of(second):
        name = branch_name(branch)
        branches[name] = _merged_branch(branches.get(name, branch), branch, made)
    return Union([*branches.values()]) if len(branches) != 1 else branches.popitem()[1]


def _merged_branch(first: Schema, second: Schema, made: dict[tuple[Schema, Schema], Record]) -> Schema:
    if first is second:
        return first
    if isinstance(first, Array | Map) and isinstance(second, Array | Map):
        return replace(first, items=merged(first.items, second.items, made))
    if isinstance(first, Record) and isinstance(second, Record):
        return made.get((first, second)) or _merged_record(first, second, made)
    assert isinstance(first, Scalar) and isinstance(second, Scalar)
    if (one := scalar_type(first)) != (other := scalar_type(second)):
        problem = f"a field would be {describe(one)} in some records and {describe(other)} in others"
        raise RecordError("AVRO_TYPE", f"{problem}, which one Avro union cannot hold; cast it to one type")
    if first.attributes.get("logicalType") == second.attributes.get("logicalType"):
        return first
    # The one that holds more: microseconds for milliseconds, any text for a UUID.
    return min(first, second, key=lambda each: str(each.attributes.get("logicalType", "")))


def _merged_record(first: Record, second: Record, made: dict[tuple[Schema, Schema], Record]) -> Record:
    record = made[first, second] = Record(first.name, [], first.attributes)
    these, those = ({field.name: field for field in each.fields} for each in (first, second))
    names = list(these)
    for before, name in zip([None, *those], those, strict=False):
        if name not in these:
            names.insert(names.index(before) + 1 if before else 0, name)
    for name in names:
        schemas = [fields[name].schema if name in fields else NULL for fields in (these, those)]
        record.fields.append(
            replace(these.get(name) or those[name], schema=merged(schemas[0], schemas[1], made))
        )
    return record


def field_names(schema: Schema) -> set[str]:
    return {field.name for node in nodes_of(schema) if isinstance(node, Record) for field in node.fields}


def pruned(schema: Schema, listed: Container[str], keeps: bool, made: dict[Schema, Record]) -> Schema:
    """Without the listed fields, or else with them and their parents alone."""
    match schema:
        case Array() | Map():
            items = pruned(schema.items, listed, keeps, made)
            # An entry that is kept for its key is kept whole.
            return replace(
                schema, items=merged(schema.items, items) if keeps and isinstance(schema, Map) else items
            )
        case Union():
            return Union([pruned(branch, listed, keeps, made) for branch in schema.branches])
        case Scalar():
            return schema
    if schema in made:
        return made[schema]
    record = made[schema] = Record(schema.name, [], schema.attributes)
    for field in schema.fields:
        if field.name in listed:
            record.fields += [field] if keeps else []
        elif not keeps:
            record.fields.append(replace(field, schema=pruned(field.schema, listed, keeps, made)))
        elif may_hold(field.schema, listed):
            # It is there only in the records where something in it is kept.
            record.fields.append(replace(field, schema=nullable(pruned(field.schema, listed, keeps, made))))
    return record


def may_hold(schema: Schema, names: Container[str]) -> bool:
    has_map = any(isinstance(node, Map) for node in nodes_of(schema))
    return has_map or any(name in names for name in field_names(schema))


class Settling:
    """Makes a merged schema as like the input's as it can be, and gives new fields their defaults."""

    def __init__(self, source: Schema | None) -> None:
        self._originals = {node.name: node for node in nodes_of(source or NULL) if isinstance(node, Record)}
        self._made: dict[Schema, Record] = {}

    def settled(self, schema: Schema, original: Schema | None = None) -> Schema:
        if original and (schema is original or schema is NOTHING or not branches_of(schema)):
            return original
        before = {branch_name(branch): branch for branch in branches_of(original or NOTHING)}
        branches = {
            branch_name(branch): self._branch(branch, before.get(branch_name(branch)))
            for branch in branches_of(schema)
        }
        if branches.keys() <= {"null"}:
            # What is always null keeps its type, so that readers of it go on working.
            branches = (before or {"string": STRING}) | branches
        if "null" in before:
            branches.setdefault("null", before["null"])
        order = [*before] if "null" in before else ["null", *before]
        names = sorted(branches, key=lambda name: order.index(name) if name in order else len(order))
        if len(names) == 1 and not (isinstance(original, Union) and len(original.branches) == 1):
            return branches[names[0]]
        return Union([branches[name] for name in names])

    def _branch(self, branch: Schema, original: Schema | None) -> Schema:
        if isinstance(branch, Array | Map):
            before = original.items if isinstance(original, Array | Map) else None
            attributes = original.attributes if isinstance(original, Array | Map) else branch.attributes
            return replace(branch, items=self.settled(branch.items, before), attributes=attributes)
        if isinstance(branch, Record):
            return self._made.get(branch) or self._record(branch)
        if isinstance(original, Scalar) and isinstance(branch, Scalar):
            # Hints such as `avro.java.string` stay, where the type is the same.
            is_plain = "logicalType" not in original.attributes and "logicalType" not in branch.attributes
            return original if is_plain else branch
        return branch

    def _record(self, record: Record) -> Record:
        original = self._originals.get(record.name)
        if record is original:
            return record
        settled = self._made[record] = Record(record.name, [], record.attributes)
        before = {field.name: field for field in original.fields} if original else {}
        for field in record.fields:
            if field.name in before:
                settled.fields.append(self._changed(field, before[field.name]))
            else:
                schema = _null_first(self.settled(nullable(field.schema)))
                settled.fields.append(Field(field.name, schema, {"default": None}))
        return settled

    def _changed(self, field: Field, original: Field) -> Field:
        schema = self.settled(field.schema, original.schema)
        if alike(field.schema, original.schema) or (
            not any(isinstance(node, Record) for node in nodes_of(schema)) and alike(schema, original.schema)
        ):
            return original
        attributes = dict(original.attributes)
        default = attributes.pop("default", MISSING)
        has_become_nullable = is_nullable(schema) and not is_nullable(original.schema)
        if default is not MISSING and has_become_nullable:
            branches = branches_of(schema)
            null_last = Union([*branches[1:], branches[0]])
            schema = null_last if fitted_default(default, null_last) is not MISSING else schema
        if default is not MISSING and (default := fitted_default(default, schema)) is not MISSING:
            return Field(field.name, schema, original.attributes | {"default": default})
        if has_become_nullable or ("default" in original.attributes and is_nullable(schema)):
            return Field(field.name, _null_first(schema), attributes | {"default": None})
        return Field(field.name, schema, attributes)


def _null_first(schema: Schema) -> Schema:
    return (
        Union(sorted(schema.branches, key=lambda branch: not is_null(branch)))
        if isinstance(schema, Union)
        else schema
    )
