"""Derives the schema of each output, by taking the input's schema through the plan's operations.

An operation's effects tell which fields it enters. It runs on records of placeholders that are open along
those paths, and all that comes out is merged into the schema that the next operation gets.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

from worker.encryption.plaintexts import describe_schema, described_schema
from worker.formats.catalog import FORMATS
from worker.operations.aggregating import Aggregating
from worker.operations.effects import Effects, Verdict
from worker.operations.formula import Formula
from worker.operations.operation import Gate, Operation
from worker.operations.scope import Computation
from worker.operations.spreads import Flattening, Merging
from worker.planning.derivation.patterns import after_keeping, after_removing, entered
from worker.planning.derivation.placeholders import ANY_KEY, Paths, all_choices, schema_of
from worker.planning.derivation.scope import SchemaScope, holds_open_record
from worker.planning.derivation.unnamed import flattened_paths, matched_paths, without_null_objects
from worker.planning.outline import Outline
from worker.planning.plan import Branch, Plan
from worker.records.editing import emptied
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD
from worker.records.paths import reader
from worker.records.values import Value
from worker.schemas.alignment import aligned
from worker.schemas.combining import merged
from worker.schemas.model import (
    NOTHING,
    NULL,
    STRING,
    Map,
    Record,
    Schema,
    Union,
    branches_of,
    is_any,
    nodes_of,
    nullable,
)

_JSON_KEY = Union([Map(nullable(STRING)), NULL, STRING])


class Problem(NamedTuple):
    """An error that a step gave for some of a schema's records."""

    step: str
    error: RecordError


@dataclass
class Derived:
    """An output's schemas, if any record can reach it."""

    value: Schema | None = None
    key: Schema | None = None
    # Why full records would fail, whichever branches their unions take. Those with nulls may pass.
    problem: Problem | None = None


@dataclass
class Derivation:
    """What one input schema becomes in each output."""

    outputs: list[Derived]
    # The code for each computation whose arguments always have the same types, even when they are null.
    functions: dict[Computation, Callable[..., Value]]
    # For each aggregate, the schema of its results in the form that the state stores.
    result_schemas: dict[object, bytes]


class _Records(NamedTuple):
    """The schema of the records that get as far as some operation, and the first problem on their way."""

    schema: Schema
    problem: Problem | None = None


def derive(
    plan: Plan,
    value: Schema | None,
    key: Schema | None,
    results: Mapping[Computation, Schema] | None = None,
    below: Operation | None = None,
) -> Derivation:
    """Derives the outputs' schemas.

    Without a schema for the value, it maps only a tombstone's key.

    Without one for the key, expressions are left to be typed record by record. `results` has the schemas
    that a record has shown for the computations which are typed by record. With `below`, `value` is the
    schema of that aggregate's results, and only what follows it is derived.
    """
    scope = SchemaScope(
        value or NULL,
        key or _JSON_KEY,
        results or {},
        static=key is not None,
        case_sensitive=plan.pipeline.case_sensitive,
    )
    # A condition that has moved ahead of a remover applies that remover to what it reads.
    removals = [planned.effects.removal for planned in plan.operations if planned.effects.removal]
    removed = [path.parts for removal in removals for path in removal.names]
    named = [path for planned in plan.operations for path in _paths(planned.effects)]
    named += [(*move.old.parts, ANY_KEY) for planned in plan.operations for move in planned.effects.moves]
    named += [path.parts for formula in plan.formulas for path in formula.reads]
    named += [branch.output.root.parts for branch in plan.branches if branch.output.root]

    result_schemas: dict[object, bytes] = {}

    def through(operations: Sequence[Operation], records: _Records) -> _Records:
        for operation in operations if value else ():
            if below and value and records.schema is NOTHING:
                records = _Records(value) if operation is below else records
                continue
            records = records._replace(problem=records.problem or _left_outside(operation, records, plan))
            after = _after(operation, records, scope, removed, named)
            records = _either(after, records) if operation.effects.when else after
            if isinstance(operation, Aggregating) and records.schema is not NOTHING:
                # A window may close in another process, and its results must get the same schema there.
                result_schemas[operation] = describe_schema(records.schema)
                records = records._replace(schema=described_schema(result_schemas[operation]) or NOTHING)
        return records

    first = _Records(NOTHING if below else value or Record(None, []))
    shared = {trunk: through(trunk.operations, first) for trunk in plan.trunks}
    outputs = [
        _output(output_branch, through(output_branch.operations, shared[output_branch.trunk]), value, scope)
        for output_branch in plan.branches
    ]
    functions = scope.functions(FORMATS[plan.pipeline.input.format].doubles_may_be_integers)
    return Derivation(outputs, functions, result_schemas)


def _output(branch: Branch, records: _Records, source: Schema | None, scope: SchemaScope) -> Derived:
    keys = _Records(NOTHING, records.problem)
    if formula := branch.key:
        effects, step = Effects(formulas=(formula,)), f"{branch.output.topic} key"
        keys = _run(step, effects, _paths(effects), partial(_result_of, formula, scope), records, scope)
    derived = Derived(problem=keys.problem)
    parts = {f"header {name}": header for name, header in branch.headers.items()}
    for name, part in (parts | ({"topic": branch.topic} if branch.topic else {})).items():
        effects, step = Effects(formulas=(part,)), f"{branch.output.topic} {name}"
        typed = _run(step, effects, _paths(effects), partial(_result_of, part, scope), records, scope)
        derived.problem = derived.problem or typed.problem
    if FORMATS[str(branch.output.format)].has_schema:
        written = _at_root(branch, records, scope)
        derived.problem = derived.problem or written.problem
        if written.schema is not NOTHING and not branch.output.schema_file:
            derived.value = aligned(written.schema, None if branch.aggregate else source)
            derived.problem = derived.problem or _spread_map(branch, derived.value, source)
        structs = (
            aligned(alternative, None)
            for alternative in branches_of(keys.schema)
            if isinstance(alternative, Record)
        )
        derived.key = next(structs, None)
    return derived


def _spread_map(branch: Branch, written: Schema, source: Schema | None) -> Problem | None:
    """The failure of each record whose map has become fields that the output's schema cannot name."""
    format = FORMATS[str(branch.output.format)]
    steps = [operation.step for operation in branch.chain if operation.effects.spread]
    if not steps or format.has_open_records or holds_open_record(source or NULL):
        return None
    message = (
        f"it makes fields of a map's keys, and {format.title} needs each field's name in its schema; "
        "above this step, turn the map into text with write_json, or copy out its entries and remove it"
    )
    error = RecordError(f"{format.code}_MISMATCH", message)
    return Problem(" or ".join(steps), error) if holds_open_record(written) else None


def _at_root(branch: Branch, records: _Records, scope: SchemaScope) -> _Records:
    """What the output writes of the records. A null root fails its record, and so is left out."""
    if not (root := branch.output.root):
        return records
    find = reader(root.parts, scope.case_sensitive)
    paths, step = [(ANY_KEY,), root.parts], f"{branch.output.topic} root"
    found = _run(step, Effects(), paths, lambda example: [find(example)], records, scope)
    kinds = [schema for schema in branches_of(found.schema) if schema is not NULL]
    return found._replace(schema=reduce(merged, kinds, NOTHING))


def _left_outside(unwrap: Operation, records: _Records, plan: Plan) -> Problem | None:
    """The failure of every record, if a field that is read below an unwrap lies only in the envelope."""
    if not (unwrap.effects.unwraps and (check := plan.miss_checks.get(unwrap))):
        return None
    if any(map(is_any, nodes_of(records.schema))):
        return None  # Such a value may have any field.
    (outline := Outline()).describe(records.schema)
    for mixup in check.mixups:
        if outline.has(mixup.meant.names) and outline.has(mixup.named.names) is False:
            return Problem(unwrap.step, RecordError("RULE_WOULD_MISS", mixup.message))
    return None


def _either(applied: _Records, skipped: _Records) -> _Records:
    """The records after an operation under `when`. Its condition may keep out just those that it fails."""
    problem = applied.problem if applied.schema is NOTHING else skipped.problem
    return _Records(merged(applied.schema, skipped.schema), problem)


def _result_of(formula: Formula, scope: SchemaScope, example: Value) -> list[Value]:
    return [formula.of(example, scope)]


def _after(
    operation: Operation, records: _Records, scope: SchemaScope, removed: Paths, named: Paths
) -> _Records:
    effects, paths = operation.effects, _paths(operation.effects)
    if isinstance(operation, Gate):
        roots = {name.lower() for path in effects.reads for name in path.names[:1]} | {EVERY_FIELD}
        paths = [*paths, *(path for path in removed if str(path[0]).lower() in roots)]
        tested = _run(
            operation.step, effects, paths, lambda r: [operation.condition(r, scope)], records, scope
        )
        return records._replace(problem=tested.problem)
    nested = (
        effects.removal if effects.removal and effects.removal.nested and effects.removal.patterns else None
    )

    if nested and nested.keeps:
        paths = _paths(effects, entered(records.schema, named))

    if effects.rewrites:
        paths = [*paths, *matched_paths(records.schema, effects.rewrites)]
    if isinstance(flattening := effects.spread, Flattening):
        paths = [*paths, *flattened_paths(records.schema, flattening)]

    def results(example: Value) -> list[Value]:
        if isinstance(flattening, Flattening):
            example = without_null_objects(example, flattening)
        result = operation.apply(example, scope)
        if nested and nested.keeps:
            fullest = after_keeping(example, lambda shown: operation.apply(shown, scope))
            return [fullest or emptied(example), result or emptied(example)]
        return [] if isinstance(result, Verdict) else result if isinstance(result, list) else [result]

    after = _run(operation.step, effects, paths, results, records, scope)
    if not (effects.targets or effects.removal or effects.multiplies):
        return records._replace(problem=after.problem)
    return (
        after._replace(schema=after_removing(after.schema, nested)) if nested and not nested.keeps else after
    )


def _paths(effects: Effects, more: Paths = ()) -> Paths:
    """The paths along which an example must be open for an operation with these effects."""
    named = [*effects.sources, *effects.targets, *effects.hides]
    named += effects.removal.names if effects.removal else ()
    if effects.spread or effects.rewrites:
        # A `*` would make a choice of each optional field, though most are only carried along.
        named = [path for path in named if path.parts[-1:] != (EVERY_FIELD,) or path in effects.writes]
    paths = [(ANY_KEY,), *(path.parts for path in named), *more]  # The record itself is always open.
    # So is an object that becomes the record or is merged, and an array whose elements become records.
    paths += [
        (*move.old.parts, ANY_KEY)
        for move in effects.moves
        if not move.new.parts or isinstance(move, Merging)
    ]
    paths += [(*path.parts, 0) for path in effects.sources if effects.multiplies]
    if effects.removal and effects.removal.keeps:
        # In a map or an open record, a pattern may keep entries that no path names.
        parents = dict.fromkeys(path[:end] for path in paths for end in range(len(path)))
        paths += [(*parent, pattern.example) for parent in parents for pattern in effects.removal.patterns]
    return paths


def _run(
    step: str,
    effects: Effects,
    paths: Paths,
    results: Callable[[Value], list[Value]],
    records: _Records,
    scope: SchemaScope,
) -> _Records:
    """The schema of all that `results` gives for the examples of these records."""
    scope.effects = effects
    while True:
        schema: Schema = NOTHING
        problem, some_pass = None, False
        try:
            for number, scope.choices in enumerate(all_choices()):
                scope.choices.case_sensitive = scope.case_sensitive
                try:
                    example = scope.choices.make_example(records.schema, paths)
                    for result in results(example) if isinstance(example, dict) else ():
                        schema = merged(schema, schema_of(result))
                    some_pass = some_pass or (scope.choices.is_full and isinstance(example, dict))
                except RecordError as error:
                    problem = problem or (None if number else Problem(step, error))
        except RecordError as error:
            return _Records(NOTHING, records.problem or problem or Problem(step, error))
        if not scope.update_signatures():
            return _Records(schema, records.problem or (None if some_pass else problem))
