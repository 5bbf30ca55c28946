"""The scope in which operations run while schemas are derived: it computes types in place of values."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from itertools import islice, product
from typing import TypeAlias, cast

from worker.operations.aggregating import Withholding
from worker.operations.effects import Effects
from worker.operations.scope import Calculation, Computation, Scope
from worker.planning.derivation.placeholders import ANY_KEY, Choices, Opaque, schema_of
from worker.records import types
from worker.records.errors import RecordError
from worker.records.paths import MISSING
from worker.records.values import Value
from worker.schemas.combining import merged
from worker.schemas.model import (
    ANY,
    NOTHING,
    NULL,
    STRING,
    Map,
    Record,
    Scalar,
    Schema,
    branches_of,
    is_any,
    is_nullable,
    nodes_of,
    nullable,
)
from worker.schemas.sql_types import (
    has_gaps,
    mixed_values,
    possible_types,
    same_type,
    schema_for,
    without_mixed,
)
from worker.sql.aggregates.calls import AggregateCall
from worker.sql.expression import Expression

MOST_TYPE_COMBINATIONS = 256

# The types of a computation's arguments.
Signature: TypeAlias = tuple[types.DataType, ...]

_FOUND = object()
_METADATA: dict[str, Schema] = {
    "topic": STRING,
    "partition": Scalar(types.INT),
    "offset": Scalar(types.BIGINT),
    "timestamp": nullable(Scalar(types.TIMESTAMP)),
    "headers": Map(nullable(STRING)),
}


class SchemaScope(Scope):
    """Gives each computed value its schema, and notes the types that each computation is called with."""

    effects: Effects
    choices: Choices

    def __init__(
        self,
        value: Schema,
        key: Schema,
        results: Mapping[Computation, Schema],
        *,
        static: bool,
        case_sensitive: bool,
    ) -> None:
        self.case_sensitive = case_sensitive
        self._results = results
        # For the calculations that are told the schema of their last argument.
        self._arguments: dict[Calculation, Schema] = {}
        self._value = value
        self._key = key
        self._static = static
        self._seen: dict[Computation, set[Signature]] = {}
        self._called: set[Computation] = set()
        self._untyped: set[Computation] = set()
        # For the computations whose arguments always have the same types, even when they are null.
        self._signatures: dict[Computation, Signature] = {}

    def metadata(self, names: tuple[str, ...]) -> Value:
        if names == ("key",):
            paths = [path.parts for formula in self.effects.formulas for path in formula.key_reads]
            return self.choices.make_example(self._key, paths, ("_kafka",))
        if names == ("input",):
            paths = [path.parts for formula in self.effects.formulas for path in formula.input_reads]
            return self.choices.make_example(self._value, paths, ("_input",))
        return Opaque(nullable(STRING) if names[1:] else _METADATA[names[0]])

    def exists(self, value: Value) -> bool:
        asked = sum(at[:1] == (_FOUND,) for at in self.choices.met)
        return not self.choices.choose((_FOUND, asked), 2)

    def is_known(self, value: Value) -> bool:
        return not isinstance(value, Opaque)

    def is_matched(self, name: str) -> bool:
        return name == ANY_KEY and bool(self.choices.choose(("_matched",), 2, full=2))

    def either(self, name: str, first: Value, second: Value) -> Value:
        may_be_absent = [isinstance(value, Opaque) and value.optional for value in (first, second)]
        if ANY_KEY not in name and not any(may_be_absent):
            return MISSING
        return Opaque(merged(schema_of(first), schema_of(second)), all(may_be_absent))

    def compute(self, computation: Computation, *values: Value) -> Value:
        if computation in self._results:
            return Opaque(nullable(self._results[computation]))
        schemas = [schema_of(value) for value in values]
        if isinstance(computation, Calculation) and computation.for_schema:
            self._arguments[computation] = merged(self._arguments.get(computation, NOTHING), schemas[-1])
        nulls = tuple(is_nullable(schema) or is_any(schema) for schema in schemas)
        # Any other computation, such as a digest or a table's row, has one type whatever it is given.
        is_expression = isinstance(computation, Expression | AggregateCall | Withholding)
        mixed = mixed_values(schemas) if is_expression else ANY
        if reads_any := is_expression and any(map(is_any, branches_of(mixed))):
            self._untyped.add(computation)
        # A struct's type has only the fields that its schema names, and the others must not get lost.
        if reads_open := is_expression and any(map(holds_open_record, schemas)):
            self._untyped.add(computation)
        self._called.add(computation)
        result: Schema = NOTHING
        errors = []
        for signature in islice(product(*map(possible_types, schemas)), MOST_TYPE_COMBINATIONS):
            self._seen.setdefault(computation, set()).add(signature if is_expression else ())
            try:
                typed = None if reads_any else self._signatures.get(computation)
                result = merged(result, _result(computation, typed or signature, nulls, mixed))
            except RecordError as error:
                errors.append(error)
        for node in nodes_of(result) if reads_open else ():
            if isinstance(node, Record) and node.name is None:
                node.others = ANY
        if reads_any and len(possible_types(result)) > 1:
            result = nullable(ANY)
        # A type that the computation refuses does no harm in the records where the value is null.
        nulled = [None if is_null else value for value, is_null in zip(values, nulls, strict=True)]
        if errors and nulled != [*values] and self.choices.choose(("_nulls",), 2):
            return self.compute(computation, *nulled)
        if errors and result is NOTHING:
            raise errors[0]
        return Opaque(result)

    def update_signatures(self) -> bool:
        """Fixes argument types after a run, so a null gets its field's. True if that can change a result."""
        called, self._called = self._called, set()
        has_changed = False
        for computation in called if self._static else ():
            before, seen = self._signatures.pop(computation, None), self._seen[computation]
            kinds = [reduce(same_type, argument_types) for argument_types in zip(*seen, strict=True)]
            if computation not in self._untyped and not any(kind is None or has_gaps(kind) for kind in kinds):
                with suppress(RecordError):  # Left untyped, it fails only the records that it must.
                    computation.specialise(signature := cast(Signature, tuple(kinds)))
                    self._signatures[computation] = signature
            has_changed |= len(seen) > 1 and self._signatures.get(computation) != before
        return has_changed

    def functions(self, doubles_may_be_integers: bool) -> dict[Computation, Callable[..., Value]]:
        """The typed function of each computation.

        Where a DOUBLE may be an integer, each record gives the type, so that 5 does not become 5.0.
        """
        typed = {
            computation: computation.specialise(signature).function
            for computation, signature in self._signatures.items()
            if not (doubles_may_be_integers and any(map(_holds_double, signature)))
        }
        return typed | {
            computation: computation.for_schema(schema)
            for computation, schema in self._arguments.items()
            if computation.for_schema
        }


def _holds_double(kind: types.DataType) -> bool:
    return any(isinstance(node, Scalar) and node.type is types.DOUBLE for node in nodes_of(schema_for(kind)))


def holds_open_record(schema: Schema) -> bool:
    return any(isinstance(node, Record) and node.others for node in nodes_of(schema))


def _result(computation: Computation, signature: Signature, nulls: tuple[bool, ...], mixed: Schema) -> Schema:
    kind, may_be_null = computation.result_type(signature, nulls)
    schema = schema_for(kind, mixed)
    if without_mixed(kind) != kind:
        # Without the mixed values, it shows what else can stand in their place, such as a literal.
        with suppress(RecordError):
            others, _ = computation.result_type(tuple(map(without_mixed, signature)), nulls)
            schema = merged(schema, schema_for(others))
    return merged(NULL, schema) if may_be_null else schema
