"""Keeps a derived schema as close to the input's as it can be, so that the input's consumers can read it."""

from dataclasses import replace

from worker.schemas.combining import alike, branch_name
from worker.schemas.model import (
    NOTHING,
    STRING,
    UNSEEN,
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    nodes_of,
    null_first,
    nullable,
    records_by_name,
)


def aligned(schema: Schema, source: Schema | None) -> Schema:
    """Returns the schema, brought close to `source`.

    Fields of `source` keep their attributes and the order of their branches. Fields that are new, or newly
    optional, are nullable. Each record of the result is either the source's own or a new object.
    """
    return _Aligner(source).schema(schema)


class _Aligner:
    def __init__(self, source: Schema | None) -> None:
        self._originals = records_by_name(source)
        self._made: dict[Schema, Record] = {}

    def schema(self, schema: Schema, original: Schema | None = None) -> Schema:
        if original and (schema is original or not branches_of(schema)):
            return original
        if branches_of(schema) == [UNSEEN]:
            return UNSEEN
        before = {branch_name(branch): branch for branch in branches_of(original or NOTHING)}
        branches = {
            branch_name(branch): self._branch(branch, before.get(branch_name(branch)))
            for branch in branches_of(schema)
        }
        nulled = branches.keys() <= {"null"} and not before.keys() <= {"null"}
        if branches.keys() <= {"null"}:
            # A field that is now always null keeps its type, so that its consumers go on working.
            branches = (before or {"string": STRING}) | branches
        if "null" in before:
            branches.setdefault("null", before["null"])
        order = [*before] if "null" in before else ["null", *before]
        names = sorted(branches, key=lambda name: order.index(name) if name in order else len(order))
        if len(names) == 1 and not (isinstance(original, Union) and len(original.branches) == 1):
            return branches[names[0]]
        return Union([branches[name] for name in names], nulled)

    def _branch(self, branch: Schema, original: Schema | None) -> Schema:
        if isinstance(branch, Array | Map):
            before = original.items if isinstance(original, Array | Map) else None
            attributes = branch.attributes
            if isinstance(original, Map) or (isinstance(original, Array) and not original.restricted):
                attributes = original.attributes
            return replace(branch, items=self.schema(branch.items, before), attributes=attributes)
        if isinstance(branch, Record):
            return self._made.get(branch) or self._record(branch)
        if isinstance(original, Scalar) and isinstance(branch, Scalar) and original.type == branch.type:
            # Hints such as `avro.java.string` stay, where the type is the same.
            return branch if original.restricted or branch.restricted else original
        return branch

    def _record(self, record: Record) -> Record:
        original = self._originals.get(record.name)
        if record is original:
            return record
        result = self._made[record] = Record(record.name, [], record.attributes)
        before = {field.name: field for field in original.fields} if original else {}
        for field in record.fields:
            if field.name in before:
                result.fields.append(self._changed(field, before[field.name]))
            else:
                schema = null_first(self.schema(nullable(field.schema)))
                result.fields.append(Field(field.name, schema, optional=field.optional))
        result.others = record.others and self.schema(record.others, original and original.others)
        return result

    def _changed(self, field: Field, original: Field) -> Field:
        if field.optional and not original.optional:
            return replace(
                original, schema=self.schema(nullable(field.schema), original.schema), optional=True
            )
        schema = self.schema(field.schema, original.schema)
        # A record may still be in the making, and so cannot be compared yet.
        is_finished = not any(isinstance(node, Record) for node in nodes_of(schema))
        if alike(field.schema, original.schema) or (is_finished and alike(schema, original.schema)):
            return original
        return replace(original, schema=schema)
