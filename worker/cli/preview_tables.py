"""Opens the lookup tables for `tailrace preview` on a file of samples."""

from contextlib import ExitStack, closing

from worker.cli.flags import Flags
from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.tables.lists import ListSource
from worker.tables.table import Table, Tables, TableSource
from worker.tables.topic import TopicSource


class PreviewTables(Tables):
    """Reads a topic from the broker that the settings name, if any. Without a topic it connects to none."""

    def __init__(self, pipeline: Pipeline, settings: Settings, flags: Flags, stack: ExitStack) -> None:
        """The connection lasts as long as `stack`."""
        super().__init__(settings.named_connections())
        self._pipeline, self._settings, self._flags, self._stack = pipeline, settings, flags, stack
        self._live: Tables | None = None

    def _open(self, source: TableSource) -> Table:
        is_topic = isinstance(source, TopicSource) or (isinstance(source, ListSource) and not source.file)
        if not (is_topic and self._settings.names_broker):
            return super()._open(source)
        self._live = self._live or self._connect(source.name)
        return self._live.table(source)

    def _connect(self, topic: str) -> Tables:
        from worker.cli.online import connect  # Kafka's clients are slow to import.
        from worker.jobs.services import open_registry
        from worker.jobs.tables.live import LiveTables

        runtime = self._stack.enter_context(connect(self._flags | {"log_level": "warning"}))
        # Loading a table would wait for ever for a broker that is not there.
        runtime.retrier.retry(lambda: runtime.input_cluster.topics([topic]))
        has_registry = self._pipeline.needs_registry and self._settings.schema_registry_url
        registry = open_registry(self._settings) if has_registry else None
        tables = LiveTables(runtime, self._pipeline, registry, follows_lists=False)
        return self._stack.enter_context(closing(tables))
