"""The one place where a pipeline's engine gets what it needs from outside."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.delivery.key_topics import LiveKeys
from worker.delivery.runtime import Runtime
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.jobs.tables.live import LiveTables
from worker.planning.services import Services
from worker.schemas.registry import ReadOnlyRegistry, Registry


@contextmanager
def open_engine(
    runtime: Runtime,
    pipeline: Pipeline,
    compacted: frozenset[str] = frozenset(),
    *,
    read_only: bool = False,
    checking: bool = False,
    keys: LiveKeys | None = None,
) -> Iterator[Engine]:
    """Connects only to what the pipeline uses. Services last as long as the block.

    `compacted` holds the outputs that a broker says are compacted. `read_only` registers no schema.
    With `checking` it needs no secret, and does not wait for a lookup's server.
    Without `keys` it encrypts with throwaway ones.
    """
    settings = runtime.settings
    secret = settings.secret(required=pipeline.needs_secret and not checking)
    registry = open_registry(settings) if pipeline.needs_registry else None
    if read_only:
        registry = ReadOnlyRegistry(registry)
    with closing(LiveTables(runtime, pipeline.group, registry, checking=checking)) as tables:
        yield Engine(
            pipeline, Services(secret, compacted, registry, tables, (keys or ThrowawayKeys()).source)
        )


def open_registry(settings: Settings) -> Registry:
    from worker.schemas.registry_client import SchemaRegistry  # Slow to import, and large.

    return SchemaRegistry(settings)
