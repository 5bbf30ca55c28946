"""`tailrace offsets`: shows or moves a pipeline's offsets, or accepts a changed hash secret."""

from typing import Annotated

import typer

from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect
from worker.config.start import checked_start
from worker.jobs.offsets import PartitionOffsets, move_offsets
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError


@settings_flags(*CONNECTION, "secrets_dir", "log_level")
def offsets(
    pipeline_file: PipelineFile,
    to: Annotated[str | None, typer.Option(help="Show a move to earliest, latest or an ISO time.")] = None,
    accept_secret: Annotated[
        bool, typer.Option("--accept-secret", help="Let the pipeline go on under today's hash secret.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Commit the change. No worker may be running.")] = False,
    *,
    flags: Flags,
) -> None:
    """Show each input partition's offset and lag, or move the offsets.

    Example: tailrace offsets pipelines/order-fan-out.yaml --to 2027-01-31T09:00:00Z
    """
    is_change = to is not None or accept_secret
    if yes and not is_change:
        raise SetupError("--yes has nothing to commit; add --to earliest, --to latest or --to TIME")
    try:
        start = None if to is None else checked_start(to)
    except ValueError as mistake:
        raise SetupError(f"--to: {mistake}") from None
    pipeline = load_pipeline(pipeline_file)
    with connect(flags) as context:
        partitions = move_offsets(context, pipeline, start, accept_secret=accept_secret, commit=yes)
    _print_table(partitions)
    if to and pipeline.state_needs:
        print(f"Moving the offsets resets the state in {pipeline.state_topic}, open windows included.")
    if is_change:
        print("Committed." if yes else "Nothing was committed. Add --yes to commit this.")


def _print_table(partitions: list[PartitionOffsets]) -> None:
    columns = [
        [name.replace("_", " "), *("-" if cell is None else str(cell) for cell in cells)]
        for name, *cells in zip(PartitionOffsets._fields, *partitions, strict=True)
        if name != "new_offset" or None not in cells
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    for row in zip(*padded, strict=True):
        print("  ".join(row).rstrip())
