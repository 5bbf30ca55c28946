from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from worker.cli.online import (
    BootstrapServers,
    ClientProperties,
    LogLevel,
    PipelineFile,
    SchemaRegistryUrl,
    operating,
)
from worker.jobs.purge.job import purge_history
from worker.jobs.purge.receipt import lines
from worker.kafka import scanning
from worker.planning.loader import load_pipeline


def purge(
    pipeline_file: PipelineFile,
    yes: Annotated[bool, typer.Option("--yes", help="Write the tombstones, and read them back.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a receipt, without record contents.")] = False,
    bootstrap_servers: BootstrapServers = None,
    schema_registry_url: SchemaRegistryUrl = None,
    client_properties: ClientProperties = None,
    log_level: LogLevel = None,
) -> None:
    """Report what the delete rules match in the outputs' history. With --yes, erase it.

    Exits 1 if some records cannot be judged or cannot be erased.

    Example: tailrace purge pipelines/customer-directory.yaml --yes
    """
    pipeline = load_pipeline(pipeline_file)
    console = Console(stderr=True)
    with (
        operating(
            bootstrap_servers=bootstrap_servers,
            schema_registry_url=schema_registry_url,
            client_properties=client_properties,
            log_level=log_level,
        ) as context,
        Progress(console=console, transient=True, disable=not console.is_terminal) as bars,
    ):

        def bar(topic: str) -> scanning.Progress:
            task = bars.add_task(escape(topic), total=None, visible=False)
            return lambda done, total: bars.update(task, completed=done, total=total, visible=done < total)

        receipt = purge_history(context, pipeline, bar, act=yes)
    print(msgspec.json.format(msgspec.json.encode(receipt)).decode() if json else "\n".join(lines(receipt)))
    raise typer.Exit(1 if receipt.has_problems else 0)
