"""The one place where a pipeline's engine gets what it needs from outside."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from worker.formats.avro.registry import Registry, RehearsalRegistry
from worker.pipeline.engine import Engine
from worker.pipeline.services import Services
from worker.pipeline.spec import Pipeline
from worker.runtime.context import Context
from worker.runtime.settings import Settings
from worker.runtime.tables.live import LiveTables


@contextmanager
def open_engine(
    context: Context,
    pipeline: Pipeline,
    compacted: frozenset[str] = frozenset(),
    *,
    rehearsal: bool = False,
    needs_secret: bool = True,
) -> Iterator[Engine]:
    """Connects only to what the pipeline uses. Services last as long as the block.

    `compacted` holds the outputs that a broker says are compacted. A rehearsal registers no schema.
    """
    settings = context.settings
    secret = settings.secret(required=needs_secret and pipeline.needs_secret)
    registry = open_registry(settings) if pipeline.needs_registry else None
    if rehearsal:
        registry = RehearsalRegistry(registry)
    with closing(LiveTables(context, pipeline.group, registry)) as tables:
        yield Engine(pipeline, Services(secret, compacted, registry, tables, settings.fast_path))


def open_registry(settings: Settings) -> Registry:
    from worker.runtime.registry import SchemaRegistry  # Slow to import, and large.

    return SchemaRegistry(settings)
