from pathlib import Path
from typing import Annotated

import typer

from worker.cli.online import (
    BootstrapServers,
    ClientProperties,
    LogLevel,
    PipelineFile,
    SchemaRegistryUrl,
    operating,
    setting,
)
from worker.jobs.run import run_worker
from worker.planning.loader import load_pipeline


def run(
    pipeline_file: PipelineFile,
    until_caught_up: Annotated[
        bool,
        typer.Option("--until-caught-up", help="Exit once all that was there at the start is committed."),
    ] = False,
    create_topics: Annotated[
        bool, typer.Option("--create-topics", help="Create the outputs that are missing.")
    ] = False,
    bootstrap_servers: BootstrapServers = None,
    schema_registry_url: SchemaRegistryUrl = None,
    client_properties: ClientProperties = None,
    secrets_dir: Annotated[Path | None, setting("secrets_dir")] = None,
    guarantee: Annotated[str | None, setting("guarantee")] = None,
    instance_id: Annotated[str | None, setting("instance_id")] = None,
    accept_data_loss: Annotated[bool | None, setting("accept_data_loss")] = None,
    http_host: Annotated[str | None, setting("http_host")] = None,
    http_port: Annotated[int | None, setting("http_port")] = None,
    log_level: LogLevel = None,
    log_format: Annotated[str | None, setting("log_format")] = None,
) -> None:
    """Run a pipeline against Kafka, exactly once.

    Example: tailrace run pipelines/order-fan-out.yaml -b localhost:9092 --create-topics
    """
    pipeline = load_pipeline(pipeline_file)
    with operating(
        stopped_status=0,
        bootstrap_servers=bootstrap_servers,
        schema_registry_url=schema_registry_url,
        client_properties=client_properties,
        secrets_dir=secrets_dir,
        guarantee=guarantee,
        instance_id=instance_id,
        accept_data_loss=accept_data_loss,
        http_host=http_host,
        http_port=http_port,
        log_level=log_level,
        log_format=log_format,
    ) as context:
        run_worker(context, pipeline, create_topics=create_topics, until_caught_up=until_caught_up)
