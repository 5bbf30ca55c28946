"""`tailrace export`: prints one person's records in every output."""

import sys
from typing import Annotated

import typer

from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect, progress_bars
from worker.jobs.export.job import export_subject
from worker.jobs.export.rules import for_export
from worker.monitoring.logs import log
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError


@settings_flags(*CONNECTION, "log_level")
def export(
    pipeline_file: PipelineFile,
    subject: Annotated[
        str, typer.Option(metavar="VALUE", help="The person, as a delete rule would list them.")
    ],
    field: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The input's field that holds it, in place of the rules'."),
    ] = None,
    *,
    flags: Flags,
) -> None:
    """Print one person's records in every output as JSON lines, decrypted. It writes nothing to Kafka.

    Exits 1 unless every record could be judged.

    Example: tailrace export pipelines/customer-directory.yaml --subject c-1042
    """
    if not subject:
        raise SetupError("--subject is empty; give the person's id")
    pipeline = for_export(load_pipeline(pipeline_file), subject, field)
    with connect(flags) as runtime, progress_bars() as bar:
        problems = export_subject(runtime, pipeline, bar, sys.stdout.buffer.write)
    for problem in problems:
        log.error(f"the export may be incomplete: {problem}")
    raise typer.Exit(1 if problems else 0)
