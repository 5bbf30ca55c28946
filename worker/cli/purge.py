"""`tailrace purge`: finds and erases the published records that the delete rules match."""

from typing import Annotated

import msgspec
import typer

from worker.cli.arguments import PipelineFiles
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect, progress_bars
from worker.jobs.purge.job import purge_history
from worker.jobs.purge.receipt import Receipt, lines
from worker.kafka.errors import CannotContinue
from worker.monitoring.logs import log
from worker.operations.declaration import Subject
from worker.planning.loader import load_pipeline
from worker.records.errors import ServiceRefused, ServiceUnavailable, SetupError


@settings_flags(*CONNECTION, "log_level")
def purge(
    pipeline_files: PipelineFiles,
    yes: Annotated[bool, typer.Option("--yes", help="Write the tombstones, and read them back.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a receipt, without record contents.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="End only when the erased bytes are out of the log.")
    ] = False,
    request: Annotated[
        str | None, typer.Option(metavar="ID", help="The request's id, for the receipt.")
    ] = None,
    subject: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Purge only this one of the listed values.")
    ] = None,
    *,
    flags: Flags,
) -> None:
    """Report what the delete rules match in the outputs' history. With --yes, erase it.

    Exits 1 unless every record could be tested, and every match can be erased.

    Example: tailrace purge pipelines/customer-directory.yaml --yes
    """
    if subject == "":
        raise SetupError("--subject is empty; give one of the listed values")
    pipelines = [load_pipeline(file) for file in pipeline_files]
    if subject is not None:
        pipelines = [pipeline.for_subject(Subject(subject)) for pipeline in pipelines]
    status, is_alone = 0, len(pipelines) == 1
    with connect(flags) as runtime:
        for pipeline in pipelines:
            try:
                with progress_bars() as bar:
                    receipt = purge_history(runtime, pipeline, bar, act=yes, wait=wait, request=request)
            except (SetupError, CannotContinue, ServiceRefused, ServiceUnavailable) as error:
                if is_alone:
                    raise
                # One pipeline's trouble must not keep a person in the outputs of the others.
                log.error(str(error), pipeline=pipeline.name)
                status = max(status, 2 if isinstance(error, SetupError) else 1)
            else:
                print(_text(receipt, json, is_alone), flush=True)
                status = max(status, int(receipt.has_problems))
    raise typer.Exit(status)


def _text(receipt: Receipt, as_json: bool, is_alone: bool) -> str:
    if as_json:
        encoded = msgspec.json.encode(receipt)
        return (msgspec.json.format(encoded) if is_alone else encoded).decode()
    return "\n".join(lines(receipt) if is_alone else [f"Pipeline {receipt.pipeline}", *lines(receipt), ""])
