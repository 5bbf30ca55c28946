"""Opens a pipeline's engine with what it needs from outside: secrets, registries, tables and keys."""

from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.delivery.encryption_keys import LiveKeys
from worker.delivery.runtime import Runtime
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.formats.catalog import KEY_FORMATS
from worker.jobs.tables.live import LiveTables
from worker.planning.services import Services
from worker.planning.topic_directory import TopicDirectory
from worker.records.errors import SetupError
from worker.schemas.registry import ReadOnlyRegistry, Registry


@contextmanager
def open_engine(
    runtime: Runtime,
    pipeline: Pipeline,
    compacted: Container[str] = frozenset(),
    *,
    read_only: bool = False,
    checking: bool = False,
    keys: LiveKeys | None = None,
    topics: TopicDirectory | None = None,
) -> Iterator[Engine]:
    """Yields an engine that is connected to what the pipeline uses, until the block ends.

    `compacted` holds the outputs that a broker says are compacted. `read_only` registers no schema,
    and takes the values of `values_from` as they are at the start.
    With `checking` it needs no secret, and does not wait for a lookup's server.
    Without `keys` it encrypts with throwaway ones. Without `topics`, every computed topic seems to exist.
    """
    settings = runtime.settings
    secret = settings.secret(required=pipeline.needs_secret and not checking)
    registry, output_registry = _registries(settings, pipeline)
    if read_only:
        registry = ReadOnlyRegistry(registry)
        output_registry = output_registry and ReadOnlyRegistry(output_registry)
    previous = settings.previous_secrets() if pipeline.needs_secret else ()
    tables = LiveTables(runtime, pipeline, registry, checking=checking, follows_lists=not read_only)
    with closing(tables):
        key_source = (keys or ThrowawayKeys()).source
        services = Services(secret, compacted, registry, tables, key_source, output_registry, previous)
        yield Engine(pipeline, replace(services, topics=topics) if topics else services)


def _registries(settings: Settings, pipeline: Pipeline) -> tuple[Registry | None, Registry | None]:
    """Opens the input's schema registry, and the outputs' if they have their own."""
    if not pipeline.needs_registry:
        return None, None
    if not (output_settings := settings.for_output_registry()):
        return open_registry(settings), None
    if KEY_FORMATS[pipeline.input.key_format].uses_registry:
        for output in (candidate for candidate in pipeline.outputs if candidate.key == "keep"):
            raise SetupError(
                f"{pipeline.file}: output {output.topic!r} keeps keys that name their schema by its id "
                "in the input's registry, but has another registry; add key: {expression: _kafka.key}"
            )
    inputs_need_one = pipeline.model_copy(update={"outputs": []}).needs_registry
    return open_registry(settings) if inputs_need_one else None, open_registry(output_settings)


def open_registry(settings: Settings) -> Registry:
    from worker.schemas.registry_client import SchemaRegistry  # Slow to import, and large.

    return SchemaRegistry(settings)
