"""Checks each schema for a tagged field that would leave, when the first message of that schema comes."""

from functools import lru_cache

from worker.engine.batch import Batch
from worker.engine.binding import Binding
from worker.engine.codecs import Codecs
from worker.formats.base import Reader
from worker.formats.framing import MOST_SCHEMAS
from worker.operations.operation import Operation
from worker.operations.scope import Computation
from worker.planning.plan import Plan
from worker.planning.schema_leaks import check_tags, guards_tags
from worker.planning.services import Services
from worker.records.errors import RecordError
from worker.records.projection import Projection
from worker.schemas.model import Schema


def codecs_for(
    plan: Plan, services: Services, projection: Projection | None, topic: str | None = None
) -> Codecs:
    return (_TagCheckingCodecs if guards_tags(plan) else Codecs)(plan, services, projection, topic)


class _TagCheckingCodecs(Codecs):
    def _typed_binding(
        self,
        source: Schema | None,
        key_schema: Schema | None,
        results: tuple[tuple[Computation, Schema], ...] = (),
        below: Operation | None = None,
    ) -> Binding:
        if not (results or below):
            check_tags(self._plan, source, None)
        return super()._typed_binding(source, key_schema, results, below)


class KeyTagCheck:
    """Checks the schemas of keys, which may leave though no step reads them."""

    def __init__(self, plan: Plan) -> None:
        self._check = lru_cache(MOST_SCHEMAS)(lambda schema: check_tags(plan, None, schema))

    def inspect(self, batch: Batch, keys: Reader) -> None:
        for key, headers in zip(batch.keys, batch.headers, strict=True):
            try:
                schema = None if key is None else keys.schema_of(key, headers)
            except RecordError:
                continue  # It has no schema, and so no tags.
            self._check(schema)
