"""What the commands that need no broker share."""

import os
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from worker.authoring.cases import is_cases_file
from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.engine.engine import Engine
from worker.engine.schema_checks import input_subjects
from worker.formats.avro.files import read_schema_file
from worker.planning.services import Services
from worker.schemas.registry import Registry, RehearsalRegistry
from worker.tables.table import Tables

SchemaFile: TypeAlias = Annotated[
    Path | None,
    typer.Option(help="The input's Avro schema. By default input.schema, or else the registry's."),
]


def pipelines_among(files: list[Path]) -> list[Path]:
    """A pattern such as `*.yaml` takes in the files of test cases too. Each stands for its pipeline."""
    named = [f.with_stem(f.stem.removesuffix(".test")) if is_cases_file(f) else f for f in files]
    return list({os.path.realpath(file): file for file in named}.values())


def offline_engine(
    pipeline: Pipeline,
    *,
    secret: bytes | None = None,
    registry: Registry | None = None,
    schema: Path | None = None,
    key_schema: Path | None = None,
    tables: Tables | None = None,
) -> Engine:
    """It reads from the registry, if there is one, and never writes to it."""
    source, read_only = pipeline.input, RehearsalRegistry(registry)
    if value := read_schema_file(schema) if schema else source.schema_file:
        for subject in input_subjects(pipeline):
            read_only.pretend(subject, value.text)
    if key := read_schema_file(key_schema) if key_schema else source.key_schema_file:
        read_only.pretend(f"{source.topics[0]}-key", key.text)
    services = Services(secret, registry=read_only, tables=tables or Tables())
    return Engine(pipeline, services)


def input_registry(
    pipeline: Pipeline, settings: Settings, schema: Path | None = None, key_schema: Path | None = None
) -> Registry | None:
    """The registry of the settings, if it is set and no file gives the input's schemas."""
    source = pipeline.input
    lacks_value = source.format == "avro" and not (schema or source.schema_file)
    lacks_key = source.key_format == "avro" and not (key_schema or source.key_schema_file)
    if (lacks_value or lacks_key) and settings.schema_registry_url:
        from worker.schemas.registry_client import SchemaRegistry  # Slow to import, and large.

        return SchemaRegistry(settings)
    return None
