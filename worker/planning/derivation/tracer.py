"""Follows a specimen through the steps, and gives each computed value its type."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice, product
from typing import TypeAlias

from worker.planning.derivation.specimens import ANY_KEY, Leaf, World, schema_of
from worker.planning.trace import Tracer
from worker.processors.effects import Verdict
from worker.processors.operation import Computation, Operation
from worker.records import types
from worker.records.errors import RecordError
from worker.records.types import DataType
from worker.records.values import Record, Value
from worker.schemas.combining import merged
from worker.schemas.model import NOTHING, NULL, STRING, Map, Schema, is_nullable, nullable
from worker.schemas.pruning import field_names, may_hold, pruned
from worker.schemas.sql_types import possible_types, schema_for
from worker.sql.expression import Expression

MOST_TYPE_COMBINATIONS = 256

Signature: TypeAlias = tuple[DataType, ...]

_METADATA: dict[str, Schema] = {
    "topic": STRING,
    "partition": schema_for(types.INT),
    "offset": schema_for(types.BIGINT),
    "timestamp": nullable(schema_for(types.TIMESTAMP)),
    "headers": Map(nullable(STRING)),
}


class _Probe(dict[str, Value]):
    """Shows a remover all the names within a leaf at once, to learn which of them it takes."""

    leaf: Leaf

    def copy(self) -> "_Probe":
        copy = _Probe(self)
        copy.leaf = self.leaf
        return copy

    def __bool__(self) -> bool:
        """`keep` drops a parent with nothing left in it, but a map may have keys that are kept."""
        return may_hold(self.leaf.schema, self)


class _Computed(Leaf):
    """Its types are kept beside its schema, which may have no equal for them or not tell them apart."""

    def __init__(self, kinds: list[DataType], may_be_null: bool, sources: list[Schema]) -> None:
        self.kinds = kinds
        self.sources = sources
        self.may_be_null = may_be_null

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        schema: Schema = NULL if self.may_be_null else NOTHING
        for kind in self.kinds:
            schema = merged(schema, schema_for(kind, self.sources))
        return schema


class SchemaTracer(Tracer):
    world: World

    def __init__(self, key: Schema) -> None:
        self._key = key
        self._pruned: dict[tuple[Operation, Schema], Schema] = {}
        self.signatures: dict[Computation, set[Signature]] = defaultdict(set)
        self.settled: dict[Computation, Signature] = {}

    def metadata(self, names: tuple[str, ...]) -> Value:
        if names == ("key",):
            return self.world.field(self._key, "key", ("_kafka",))
        return Leaf(nullable(STRING) if names[1:] else _METADATA[names[0]])

    def exists(self, value: Value) -> bool:
        return not self.world.choose((self.operation, "found"), 2)

    def compute(self, computation: Computation, *values: Value) -> Value:
        result = self._result(computation, values)
        operation = self.operation
        target = operation.effects.writes[0] if operation and operation.effects.writes else None
        is_placed = not (operation and operation.effects.tables and isinstance(computation, Expression))
        if not (target and is_placed and self.world.enters(target.names[-1])):
            return result
        return self.world.field(result.schema, target.names[-1], (operation,))

    def _result(self, computation: Computation, values: tuple[Value, ...]) -> _Computed:
        nulls = tuple(map(_may_be_null, values))
        kinds, may_be_null, errors = [], False, []
        for signature in islice(product(*map(_possible_types, values)), MOST_TYPE_COMBINATIONS):
            if isinstance(computation, Expression):
                self.signatures[computation].add(signature)
                try:
                    kind, is_null = computation.result_type(self.settled.get(computation, signature), nulls)
                except RecordError as error:
                    errors.append(error)
                    continue
            else:
                self.signatures[computation] = {()}
                kind, is_null = computation.result_type(signature, nulls)
            kinds.append(kind)
            may_be_null |= is_null
        if not kinds:
            raise errors[0]
        return _Computed(list(dict.fromkeys(kinds)), may_be_null, [*map(schema_of, values)])

    def apply(self, operation: Operation, record: Record) -> Record | list[Record] | Verdict:
        if not ((removal := operation.effects.removal) and removal.nested):
            return operation.apply(record, self)
        if removal.keeps and self.world.choose((operation, "finds nothing"), 2):
            return operation.apply(record, self)
        probed = _mapped(record, _probe)
        result: Record = _mapped(
            operation.apply(probed, self), lambda each: self._read_probe(each, operation)
        )
        return result

    def _read_probe(self, probe: Value, remover: Operation) -> Value:
        keeps = bool(remover.effects.removal and remover.effects.removal.keeps)
        if not isinstance(probe, _Probe):
            return probe
        schema = probe.leaf.schema
        names = field_names(schema)
        if probe.keys() >= names | {ANY_KEY}:
            return probe.leaf
        if (remover, schema) not in self._pruned:
            listed = probe.keys() if keeps else names - probe.keys()
            self._pruned[remover, schema] = pruned(schema, listed, keeps, {})
        # Under `keep` it is gone from the records where nothing in it is kept.
        return Leaf(nullable(self._pruned[remover, schema]) if keeps else self._pruned[remover, schema])


def _probe(leaf: Value) -> Value:
    if not isinstance(leaf, Leaf) or (
        isinstance(leaf, _Computed) and not any(map(types.is_nested, leaf.kinds))
    ):
        return leaf
    names = field_names(leaf.schema)
    if not may_hold(leaf.schema, names):
        return leaf
    probe = _Probe(dict.fromkeys([*names, ANY_KEY], True))
    probe.leaf = leaf
    return probe


def _mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, list):
        return [_mapped(each, change) for each in value]
    if isinstance(value, dict) and not isinstance(value, _Probe):
        copy = value.copy()
        copy.update({name: _mapped(each, change) for name, each in value.items()})
        return copy
    return change(value)


def _may_be_null(value: Value) -> bool:
    if isinstance(value, _Computed):
        return value.may_be_null
    return value is None or (isinstance(value, Leaf) and is_nullable(value.schema))


def _possible_types(value: Value) -> list[DataType]:
    if isinstance(value, _Computed):
        return value.kinds
    return possible_types(schema_of(value))
