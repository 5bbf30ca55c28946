"""Traces a plan over the specimens of a schema, and merges what each becomes."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, cast

from worker.formats.catalog import FORMATS
from worker.planning.derivation.specimens import Entering, schema_of, worlds
from worker.planning.derivation.tracer import SchemaTracer, Signature
from worker.planning.plan import Branch, Plan
from worker.processors.operation import Computation
from worker.records.errors import RecordError
from worker.records.values import Value
from worker.schemas.alignment import aligned
from worker.schemas.combining import merged
from worker.schemas.model import NOTHING, NULL, STRING, Map, Record, Schema, Union, branches_of, nullable
from worker.schemas.sql_types import has_gaps, same_type

_JSON_KEY = Union([Map(nullable(STRING)), NULL, STRING])


class Problem(NamedTuple):
    step: str
    error: RecordError


@dataclass
class Derived:
    """An output's schemas, if any record can reach it."""

    value: Schema | None = None
    key: Schema | None = None
    # Why the fullest record would fail. Others, such as those where a parent is null, may pass.
    problem: Problem | None = None


@dataclass
class Derivation:
    outputs: list[Derived]
    # The code for each computation whose arguments always have the same types, even when they are null.
    functions: dict[Computation, Callable[..., Value]]


def derive(plan: Plan, value: Schema | None, key: Schema | None) -> Derivation:
    """Without a schema for the value, it is for tombstones, which have only their keys mapped.

    Without one for the key, expressions are left to be typed record by record.
    """
    entering, tracer = Entering(plan), SchemaTracer(key or _JSON_KEY)
    outputs = [_derived(tracer, entering, branch, value) for branch in plan.branches]
    if key is None:
        return Derivation(outputs, {})
    # A null has its field's type, which is known only now. That can change a result, and so the next.
    for _ in plan.formulas:
        settled = {
            computation: signature
            for computation, signature in _one_signature_each(tracer.signatures).items()
            if len(tracer.signatures[computation]) > 1
        }
        if settled == tracer.settled:
            break
        tracer.settled, tracer.signatures = settled, defaultdict(set)
        outputs = [_derived(tracer, entering, branch, value) for branch in plan.branches]
    functions = {}
    for computation, signature in _one_signature_each(tracer.signatures).items():
        with suppress(RecordError):  # The records that reach it will say so.
            functions[computation] = computation.specialise(signature).function
    return Derivation(outputs, functions)


def _one_signature_each(signatures: dict[Computation, set[Signature]]) -> dict[Computation, Signature]:
    settled = {}
    for computation, seen in signatures.items():
        kinds = [reduce(same_type, each) for each in zip(*seen, strict=True)]
        if not any(kind is None or has_gaps(kind) for kind in kinds):
            settled[computation] = cast(Signature, tuple(kinds))
    return settled


def _derived(tracer: SchemaTracer, entering: Entering, branch: Branch, source: Schema | None) -> Derived:
    derived = Derived()
    try:
        _trace_all(tracer, entering, branch, source, derived)
    except RecordError as error:
        return Derived(problem=Problem(f"{branch.output.topic} encode", error))
    return derived


def _trace_all(
    tracer: SchemaTracer, entering: Entering, branch: Branch, source: Schema | None, derived: Derived
) -> None:
    has_schema = FORMATS[str(branch.output.format)].has_schema
    values: Schema = NOTHING
    keys: Schema = NOTHING
    for number, world in enumerate(worlds(entering)):
        tracer.world = world
        record = world.specimen(source) if source else {}
        if not isinstance(record, dict):
            continue
        try:
            stretch = tracer.trace_branch(branch, record, branch.chain if source else [])
        except RecordError as error:
            derived.problem = derived.problem if number else Problem(tracer.step, error)
            continue
        if has_schema:
            values = values if branch.output.schema_file else merged(values, schema_of(stretch.record))
            keys = merged(keys, schema_of(stretch.key))
    if values is not NOTHING:
        derived.value = aligned(values, source)
    if structs := [each for each in branches_of(keys) if isinstance(each, Record)]:
        derived.key = aligned(structs[0], None)
