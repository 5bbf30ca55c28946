import sys
from contextlib import suppress
from typing import Annotated

import typer

from worker.cli.offline import PipelineFiles, offline_engine, pipelines_among
from worker.cli.online import BootstrapServers, ClientProperties, SchemaRegistryUrl, operating
from worker.engine.schema_checks import check_schemas
from worker.jobs.check import check_connection
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError
from worker.tables.table import NoRowsYet


def check(
    files: PipelineFiles,
    connect: Annotated[
        bool, typer.Option("--connect", help="Also verify the topics, permissions and schemas.")
    ] = False,
    bootstrap_servers: BootstrapServers = None,
    schema_registry_url: SchemaRegistryUrl = None,
    client_properties: ClientProperties = None,
) -> None:
    """Find every mistake in pipeline files. Needs no broker and no secret.

    Example: tailrace check pipelines/*.yaml
    """
    sound, has_mistakes = [], False
    for file in pipelines_among(files):
        try:
            pipeline = load_pipeline(file)
            with suppress(NoRowsYet):  # Only a broker can give the fields of a lookup's topic.
                check_schemas(pipeline, offline_engine(pipeline).codecs)
        except SetupError as mistakes:
            print(mistakes, file=sys.stderr)
            has_mistakes = True
        else:
            sound.append(pipeline)
            if not connect:
                print(f"{file}: ok")
    if has_mistakes:
        raise typer.Exit(2)
    if connect:
        with operating(
            bootstrap_servers=bootstrap_servers,
            schema_registry_url=schema_registry_url,
            client_properties=client_properties,
            log_format="text",
        ) as context:
            for pipeline in sound:
                check_connection(context, pipeline)
                print(f"{pipeline.file}: ok, and so are its topics, permissions and schemas")
