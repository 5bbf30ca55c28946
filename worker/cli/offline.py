"""Builds an engine, and finds its schemas, for the commands that need no broker."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from worker.authoring.cases import is_cases_file
from worker.config.includes import read_pipeline
from worker.config.mistakes import PipelineMistakes
from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.encryption.keys import ThrowawayKeys
from worker.engine.codecs import input_options
from worker.engine.engine import Engine
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.planning.services import Services
from worker.schemas.registry import ReadOnlyRegistry, Registry
from worker.tables.table import Tables

SchemaFile: TypeAlias = Annotated[
    Path | None,
    typer.Option(help="The input's schema. By default input.schema, or else the registry's."),
]


def pipelines_among(files: list[Path]) -> list[Path]:
    """Returns the pipeline files, each once.

    A file of test cases, which `*.yaml` takes too, stands for its pipeline. A file that another of
    them includes is no pipeline.
    """
    named = [f.with_stem(f.stem.removesuffix(".test")) if is_cases_file(f) else f for f in files]
    others: list[Path] = []
    for file in named if named[1:] else ():
        with suppress(PipelineMistakes):  # Loading it reports them.
            others += read_pipeline(file, os.environ).included
    pipelines = {os.path.realpath(file): file for file in named}
    return [pipelines[path] for path in pipelines if path not in map(os.path.realpath, others)]


def offline_engine(
    pipeline: Pipeline,
    *,
    secret: bytes | None = None,
    previous_secrets: tuple[bytes, ...] = (),
    registry: Registry | None = None,
    schema: Path | None = None,
    key_schema: Path | None = None,
    tables: Tables | None = None,
    repeatable: bool = False,
) -> Engine:
    """Builds an engine that reads from the registry, if there is one, and never writes to it.

    Its encryption keys are throwaway ones, which give the same ciphertexts each time if `repeatable`.
    """
    source, read_only, files = pipeline.input, ReadOnlyRegistry(registry), {}
    if schema:
        files["schema_file"] = FORMATS[source.format].read_schema_file(schema)
    if key_schema:
        files["key_schema_file"] = KEY_FORMATS[source.key_format].read_schema_file(key_schema)
    pipeline = pipeline.model_copy(update={"input": source.model_copy(update=files)})
    for options in (input_options(pipeline, "value"), input_options(pipeline, "key")):
        if options.schema_file:
            for subject in options.subjects:
                read_only.add(subject, options.schema_file)
    keys = ThrowawayKeys(repeatable=repeatable).source
    services = Services(
        secret, registry=read_only, tables=tables or Tables(), keys=keys, known_secrets=previous_secrets
    )
    return Engine(pipeline, services)


def input_registry(
    pipeline: Pipeline, settings: Settings, schema: Path | None = None, key_schema: Path | None = None
) -> Registry | None:
    """The registry of the settings, if it is set and no file gives the input's schemas."""
    source = pipeline.input
    lacks_value = FORMATS[source.format].uses_registry and not (schema or source.schema_file)
    lacks_key = KEY_FORMATS[source.key_format].uses_registry and not (key_schema or source.key_schema_file)
    if (lacks_value or lacks_key) and settings.schema_registry_url:
        from worker.schemas.registry_client import SchemaRegistry  # Slow to import, and large.

        return SchemaRegistry(settings)
    return None
