"""Tells which fields a pipeline's steps select by their tags, schema by schema.

A plan names its fields, so schemas that differ in those fields each get a plan of their own.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from worker.config.spec import Pipeline
from worker.engine.batch import Batch
from worker.engine.codecs import input_options
from worker.formats.base import Reader
from worker.formats.catalog import FORMATS
from worker.formats.framing import MOST_SCHEMAS
from worker.formats.root import RootReader
from worker.planning.tagged_fields import selected_fields
from worker.records.errors import RecordError, ServiceUnavailable
from worker.schemas.registry import ReadOnlyRegistry, Registry
from worker.schemas.tags import TaggedField

Tagged = tuple[TaggedField, ...]


class TagSelection:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._in_schema = lru_cache(MOST_SCHEMAS)(lambda schema: selected_fields(pipeline, [schema]))

    def in_latest_schemas(self, registry: Registry | None) -> Tagged:
        """The fields for the plan that stands for the pipeline, as in `explain`. No record depends on it."""
        source = self._pipeline.input
        options = replace(input_options(self._pipeline, "value"), registry=registry or ReadOnlyRegistry())
        reader = FORMATS[source.format].reader(options)
        with suppress(ServiceUnavailable):
            return self.in_latest_of(RootReader(reader, source.root) if source.root else reader)
        return ()

    def in_latest_of(self, reader: Reader) -> Tagged:
        with suppress(RecordError):
            return selected_fields(self._pipeline, reader.latest_schemas())
        return ()

    def first_run(self, batch: Batch, reader: Reader) -> tuple[Batch, Tagged | None]:
        """The first rows whose schemas agree in those fields, and the fields. None if no row has a schema."""
        first: Tagged | None = None
        for row, data in enumerate(batch.values):
            try:
                schema = None if data is None else reader.schema_of(data, batch.headers[row])
            except RecordError:
                continue  # It fails when it is decoded.
            if schema is None or (tagged := self._in_schema(schema)) is first:
                continue
            if first is not None and tagged != first:
                return batch.rows(0, row), first
            first = tagged
        return batch, first
