"""Chooses the schema of a decrypted field for a record that lacks it, before any record has shown one."""

from collections.abc import Callable

from worker.config.outputs import Output
from worker.encryption.plaintexts import describe_schema, described_schema
from worker.operations.scope import Computation
from worker.planning.field_flow import plain_places
from worker.planning.plan import Plan
from worker.records.names import fold
from worker.schemas.model import UNSEEN, Array, Record, Schema, branches_of, is_null


def published_type(plan: Plan, computation: Computation, latest: Callable[[Output], list[Schema]]) -> Schema:
    """Returns the type in an output's latest schema, since the registry would refuse another, or UNSEEN."""
    case_sensitive = plan.pipeline.case_sensitive
    found = (
        field_schema
        for branch in plan.branches
        for after, operation in enumerate(branch.chain, 1)
        if operation.effects.decryption is computation
        for place in plain_places(operation.effects.writes[0], branch.chain[after:], case_sensitive)
        if not place.has_positions and branch.publishes(place)
        for schema in latest(branch.output)
        for field_schema in _schemas_at(schema, place.names[_depth(branch.output) :], case_sensitive)
    )
    if not (
        published := next((schema for schema in found if not all(map(is_null, branches_of(schema)))), None)
    ):
        return UNSEEN
    # Without names and field numbers, as a ciphertext would give it.
    return described_schema(describe_schema(published)) or UNSEEN


def _depth(output: Output) -> int:
    """How many names of a path lead to the output's value."""
    return len(output.root.names) if output.root else 0


def _schemas_at(schema: Schema, names: tuple[str, ...], case_sensitive: bool) -> list[Schema]:
    if not names:
        return [schema]
    found, name = [], fold(names[0], case_sensitive)
    for branch in branches_of(schema):
        if isinstance(branch, Array):
            found += _schemas_at(branch.items, names, case_sensitive)
        for field in branch.fields if isinstance(branch, Record) else ():
            if fold(field.name, case_sensitive) == name:
                found += _schemas_at(field.schema, names[1:], case_sensitive)
    return found
