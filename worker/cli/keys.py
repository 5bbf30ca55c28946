"""`tailrace keys`: counts a pipeline's encryption keys, and moves them to a new wrapping."""

from typing import Annotated

import msgspec
import typer

from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect
from worker.jobs.keys.job import report_keys
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError


@settings_flags(*CONNECTION, "log_level")
def keys(
    pipeline_file: PipelineFile,
    rewrap: Annotated[
        bool, typer.Option("--rewrap", help="Move the keys from the previous wrapping to today's.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="With --rewrap: write them, and read them back.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="End only when the old wrapping is out of the log.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each key topic.")] = False,
    *,
    flags: Flags,
) -> None:
    """Count the live and the destroyed encryption keys. With --rewrap --yes, move them to a new wrapping.

    Example: tailrace keys seal-customers.yaml --rewrap --yes
    """
    if yes and not rewrap:
        raise SetupError("--yes has nothing to confirm; add --rewrap")
    pipeline = load_pipeline(pipeline_file)
    with connect(flags) as runtime:
        reports = report_keys(runtime, pipeline, opens=rewrap or wait, act=yes, wait=wait)
    for report in reports:
        print(msgspec.json.encode(report).decode() if json else "\n".join(report.lines()))
    if rewrap and not (yes or json):
        print("Nothing was written. Add --yes to rewrap.")
    raise typer.Exit(1 if any(report.problems for report in reports) else 0)
