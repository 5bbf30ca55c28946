"""`tailrace purge`: finds and erases the published records that the delete rules match."""

from typing import Annotated

import msgspec
import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect
from worker.delivery import scanning
from worker.jobs.purge.job import purge_history
from worker.jobs.purge.receipt import lines
from worker.planning.loader import load_pipeline


@settings_flags(*CONNECTION, "log_level")
def purge(
    pipeline_file: PipelineFile,
    yes: Annotated[bool, typer.Option("--yes", help="Write the tombstones, and read them back.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a receipt, without record contents.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="End only when the erased bytes are out of the log.")
    ] = False,
    request: Annotated[
        str | None, typer.Option(metavar="ID", help="The request's id, for the receipt.")
    ] = None,
    *,
    flags: Flags,
) -> None:
    """Report what the delete rules match in the outputs' history. With --yes, erase it.

    Exits 1 unless every record could be tested, and every match can be erased.

    Example: tailrace purge pipelines/customer-directory.yaml --yes
    """
    pipeline = load_pipeline(pipeline_file)
    console = Console(stderr=True)
    with (
        connect(flags) as runtime,
        Progress(console=console, transient=True, disable=not console.is_terminal) as bars,
    ):

        def bar(topic: str) -> scanning.ScanProgress:
            task = bars.add_task(escape(topic), total=None, visible=False)
            return lambda done, total: bars.update(task, completed=done, total=total, visible=done < total)

        receipt = purge_history(runtime, pipeline, bar, act=yes, wait=wait, request=request)
    print(msgspec.json.format(msgspec.json.encode(receipt)).decode() if json else "\n".join(lines(receipt)))
    raise typer.Exit(1 if receipt.has_problems else 0)
